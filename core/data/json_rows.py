"""JSON and JSON Lines, in the shapes that people and pandas write."""

import json
import re
from collections.abc import Iterable
from typing import Any

from core.data.columns import names_a_text, plain_name
from core.data.conversations import is_conversation
from core.data.table import DEEPEST, ReadContext, Row, is_too_deep
from core.errors import InputError

_TOO_DEEP = f"It is nested more than {DEEPEST} levels deep."
_COMMENT_LINE = re.compile(r"^[ \t]*(#|//).*", re.MULTILINE)
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder(strict=False)


def json_rows(text: str, reading: ReadContext, by_line: bool) -> Iterable[Row]:
    """`by_line` says that the file's name promises a row a line. Its content may say otherwise."""
    text, comments = _COMMENT_LINE.subn("", text)
    reading.skip("comment", comments)
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        return []
    first = _line_row(*lines[0])
    if len(lines) > 1 and not first.problem:
        return (_line_row(number, line) for number, line in lines)
    if by_line and len(lines) == 1 and _is_one_row(first.values, reading):
        return [first]
    if not reading.is_whole and text.lstrip().startswith("["):
        return map(_row, _values(text, text.index("[") + 1))
    try:
        whole = _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        if not re.fullmatch(r"[\[{\s]+", lines[0][1]) and (by_line or _has_row_lines(lines)):
            return (_line_row(number, line) for number, line in lines)
        if not reading.is_whole:
            return []
        objects = list(_values(text, 0, to_the_end=True))  # as jq prints them, one after another
        if not objects or isinstance(error, RecursionError):
            cause = _TOO_DEEP if isinstance(error, RecursionError) else f"{error}."
            raise InputError(f"{reading.name} is not valid JSON: {cause}") from None
        return map(_row, objects)
    return map(_row, _records(whole, reading))


def _has_row_lines(lines: list[tuple[int, str]]) -> bool:
    """Whether a file is JSON Lines whose first line is damaged, and not a list without its end."""
    is_list = lines[0][1].lstrip().startswith("[")
    return not is_list and any(not _line_row(*line).problem for line in lines[1:3])


def _values(text: str, start: int, to_the_end: bool = False) -> list[Any]:
    """The values that follow each other. With `to_the_end`, none if anything else is left."""
    values: list[Any] = []
    while (start := _BETWEEN_VALUES.match(text, start).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, start = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            return [] if to_the_end else values
        values.append(value)
    return values


def _line_row(number: int, line: str) -> Row:
    try:
        return _row(_DECODER.decode(line.strip().lstrip("\ufeff").removesuffix(",")), number)
    except RecursionError:
        return Row(line=number, problem=_TOO_DEEP)
    except ValueError as error:
        return Row(line=number, problem=f"It is not valid JSON ({getattr(error, 'msg', error)}).")


def _row(record: Any, line: int | None = None) -> Row:
    if isinstance(record, str):
        return Row({"text": record}, line)
    if is_too_deep(record):
        return Row(line=line, problem=_TOO_DEEP)
    if is_conversation(record):
        return Row({"messages": record}, line)
    if isinstance(record, dict):
        return Row(record, line)
    return Row(line=line, problem="It is not a JSON object.")


def _is_one_row(values: Any, reading: ReadContext) -> bool:
    """False for a whole table that was saved on one line."""
    return any(
        is_conversation(cell) or (plain_name(name) in reading.known and not isinstance(cell, dict))
        for name, cell in values.items()
    )


def _records(whole: Any, reading: ReadContext) -> Iterable[Any]:
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) and not is_conversation(whole) else [whole]
    if any(
        is_conversation(v) or (names_a_text(k) and isinstance(v, str)) for k, v in whole.items()
    ):
        return [whole]
    values = list(whole.values())
    tables = [k for k, v in whole.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(tables) > 1:
        raise InputError(
            f"{reading.name} holds several lists of rows ({', '.join(map(repr, tables[:8]))}): "
            "save the one that you mean as a file of its own."
        )
    if tables:
        reading.note(f"the rows are those under {tables[0]!r}")
        return whole[tables[0]]
    if {"columns", "data"} <= whole.keys() <= {"columns", "data", "index"}:  # pandas' "split"
        return [dict(zip(whole["columns"], cells, strict=True)) for cells in whole["data"]]
    if values and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        reading.note("each list is a column")
        return [dict(zip(whole, cells, strict=True)) for cells in zip(*values, strict=True)]
    if values and all(isinstance(v, dict) for v in values):
        if all(key.isdigit() for column in values for key in column):  # pandas' default
            return [{name: whole[name].get(key) for name in whole} for key in values[0]]
        return [_keyed(key, record) for key, record in whole.items()]
    return [whole]


def _keyed(key: str, record: dict[str, Any]) -> dict[str, Any]:
    row_id = str(record.get("id", key))
    return {"id": key, **record} if row_id == key else {"key": key, **record}
