"""Rows as every reader returns them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from core.errors import InputError


@dataclass(frozen=True)
class Row:
    """`problem` says why the row could not be read. `line` is its place in the file."""

    values: Mapping[str, Any] = field(default_factory=dict)
    line: int | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]


def make_table(name: str, rows: Iterable[Row], limit: int | None) -> Table:
    kept = tuple(islice(rows, limit))
    if not kept:
        raise InputError(f"{name} has no rows.")
    if all(row.problem for row in kept):
        place = f" at line {kept[0].line}" if kept[0].line else ""
        raise InputError(f"No row of {name} can be read. The first{place}: {kept[0].problem}")
    return Table(name, tuple(dict.fromkeys(key for row in kept for key in row.values)), kept)
