"""JSON and JSON Lines, in the shapes that people and pandas write."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from core.data.table import DEEPEST, Row, is_too_deep
from core.errors import InputError

_TOO_DEEP = f"It is nested more than {DEEPEST} levels deep."
_COMMENT_LINE = re.compile(r"^[ \t]*(#|//).*", re.MULTILINE)


def json_rows(text: str, name: str) -> Iterator[Row]:
    text = _COMMENT_LINE.sub("", text)
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError) as error:
        lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        if lines and lines[0][1].strip() in ("[", "{", "[{"):
            raise InputError(f"{name} is not valid JSON: {error}.") from None
        return (_line_row(number, line) for number, line in lines)
    return (_row(record) for record in _records(whole))


def _line_row(number: int, line: str) -> Row:
    try:
        return _row(
            json.loads(line.strip().lstrip("\ufeff").removesuffix(","), strict=False), number
        )
    except RecursionError:
        return Row(line=number, problem=_TOO_DEEP)
    except ValueError as error:
        return Row(line=number, problem=f"It is not valid JSON ({getattr(error, 'msg', error)}).")


def _row(record: Any, line: int | None = None) -> Row:
    if isinstance(record, str):
        return Row({"text": record}, line)
    if is_too_deep(record):
        return Row(line=line, problem=_TOO_DEEP)
    if isinstance(record, dict):
        return Row(record, line)
    return Row(line=line, problem="It is not a JSON object.")


def _records(whole: Any) -> Iterable[Any]:
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) else [whole]
    values = list(whole.values())
    tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(tables) == 1:  # {"data": [rows]}
        return tables[0]
    if values and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(whole, cells, strict=True)) for cells in zip(*values, strict=True)]
    if values and all(isinstance(v, dict) for v in values):
        if all(key.isdigit() for column in values for key in column):  # pandas' default
            return [{name: whole[name].get(key) for name in whole} for key in values[0]]
        return [_keyed(key, record) for key, record in whole.items()]
    return [whole]


def _keyed(key: str, record: dict[str, Any]) -> dict[str, Any]:
    row_id = str(record.get("id", key))
    return {"id": key, **record} if row_id == key else {"key": key, **record}
