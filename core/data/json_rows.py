"""JSON and JSON Lines, in the shapes that people and pandas write."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, starmap
from typing import Any

from core.data.columns import names_a_text
from core.data.conversations import is_conversation
from core.data.table import DEEPEST, ReadContext, Row, is_too_deep
from core.errors import InputError

_TOO_DEEP = f"It is nested more than {DEEPEST} levels deep."
_REMARK = re.compile(r"\s*(#|//|```)")
_DECODER = json.JSONDecoder(strict=False)


def json_rows(lines: Iterable[str], reading: ReadContext, by_line: bool) -> Iterable[Row]:
    """Parse JSON or JSON Lines. `by_line` says that the file's suffix suggests the latter."""
    numbered = _data_lines(lines, reading)
    if not (head := list(islice(numbered, 2))):
        return []
    is_opening = re.match(r"\s*(\[|\{\s*$)", head[0][1])
    if (by_line and not is_opening) or (len(head) > 1 and not _line_row(*head[0]).problem):
        return starmap(_line_row, chain(head, numbered))
    numbers, texts = zip(*head, *numbered, strict=True)
    try:
        return map(_row, _records(_DECODER.decode("".join(texts).rstrip()), reading))
    except RecursionError:
        raise InputError(f"{reading.name} cannot be read. {_TOO_DEEP}") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{reading.name} is not valid JSON at line {numbers[error.lineno - 1]}, column "
            f"{error.colno} ({error.msg}). Give one list of rows, or one object a line."
        ) from None


def _data_lines(lines: Iterable[str], reading: ReadContext) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if _REMARK.match(line):
            reading.skip("comment")
        elif line.strip():
            yield number, line


def _line_row(number: int, line: str) -> Row:
    try:
        return _row(_DECODER.decode(line.strip().removesuffix(",")), number)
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


def _records(whole: Any, reading: ReadContext) -> Iterable[Any]:
    """Return the rows in a JSON value: a list, or an object of rows or of columns."""
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) and not is_conversation(whole) else [whole]
    has_text = any(names_a_text(key) and isinstance(value, str) for key, value in whole.items())
    if has_text or any(map(is_conversation, whole.values())):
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
    if values and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        reading.note("each list is a column")
        return [dict(zip(whole, cells, strict=True)) for cells in zip(*values, strict=True)]
    if values and all(isinstance(v, dict) for v in values):
        if all(key.isdigit() for column in values for key in column):  # pandas' default
            return [{name: whole[name].get(key) for name in whole} for key in values[0]]
        return [
            {"id" if str(record.get("id", key)) == key else "key": key, **record}
            for key, record in whole.items()
        ]
    return [whole]
