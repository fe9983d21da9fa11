"""JSON Lines files that grow a row at a time, and survive being killed."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from core.errors import InputError


def json_line(row: object) -> str:
    line = json.dumps(row, ensure_ascii=False, allow_nan=False)
    # Many tools take these three for line ends.
    for character in "\x85\u2028\u2029":
        line = line.replace(character, f"\\u{ord(character):04x}")
    return line + "\n"


def read_journal(path: Path) -> list[dict[str, Any]]:
    """The rows that were written whole."""
    lines = path.read_bytes().split(b"\n") if path.exists() else [b""]
    rows = [_parse(line) for line in lines]
    if rows[-1] is None and lines[-1][:1] in (b"", b"{"):
        rows.pop()
    if None in rows:
        raise InputError(f"{path} exists, and is not a file of SummLab's results.")
    return [row for row in rows if row is not None]


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        row = json.loads(line)
    except ValueError:
        return None
    return row if isinstance(row, dict) else None


def append_to_journal(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Rows are on disk when this returns. A line that was left half written is dropped first."""
    with path.open("a+b") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        if file.read(1) not in (b"", b"\n"):
            file.seek(0)
            last = file.read().rpartition(b"\n")[2]
            if _parse(last) is None:
                file.truncate(file.tell() - len(last))
            else:
                file.write(b"\n")
        file.write("".join(map(json_line, rows)).encode())
        file.flush()
        os.fsync(file.fileno())


def write_journal(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    write_atomically(path, "".join(map(json_line, rows)).encode())


def unfinished_marker(path: Path) -> Path:
    """This file stands beside a result for as long as rows are missing from it."""
    return path.with_name(path.name + ".unfinished")


def write_atomically(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
