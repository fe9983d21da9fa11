"""Rows as every reader returns them, and the bounds that keep them within memory."""

import gzip
import io
import os
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from core.errors import InputError

MOST_COLUMNS = 2000
DEEPEST = 100  # lists and objects inside each other

_UNPACKED_MB = 4000
_BLOCK = 1 << 24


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


def check_unpacked(size: int, name: str) -> None:
    most = float(os.environ.get("SUMMLAB_UNPACKED_MB", _UNPACKED_MB))
    if size > most * 1e6:
        raise InputError(
            f"{name} unpacks to more than {most:,.0f} MB: split it, or raise SUMMLAB_UNPACKED_MB."
        )


def gunzip(data: bytes, name: str) -> bytes:
    unpacked = io.BytesIO()
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        while block := file.read(_BLOCK):
            check_unpacked(unpacked.tell() + len(block), name)
            unpacked.write(block)
    return unpacked.getvalue()


def check_archive(data: bytes, name: str) -> None:
    """xlsx and docx are zip files, whose members are never read past their stated sizes."""
    if zipfile.is_zipfile(io.BytesIO(data)):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        check_unpacked(sum(member.file_size for member in members), name)


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST + 1):
        level = [item for item in level if isinstance(item, list | dict)]
        if not level:
            return False
        level = [
            part for item in level for part in (item.values() if isinstance(item, dict) else item)
        ]
    return True
