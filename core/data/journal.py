"""JSON Lines files that grow a row at a time, and survive being killed."""

import errno
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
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
    """Return a file's rows, without a last line that was left half written."""
    if not path.exists():
        return []
    with path.open("rb") as file:
        rows = [
            row
            for line in file
            if (row := _parse(line)) is not None or line[:1] != b"{" or line.endswith(b"\n")
        ]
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
    """Append rows and sync them to disk, after dropping a half-written last line."""
    with _explained(path), path.open("a+b") as file:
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
    write_atomically(path, (json_line(row).encode() for row in rows))


def unfinished_marker(path: Path) -> Path:
    """Return the path of the file that marks a result whose rows are not all written."""
    return path.with_name(path.name + ".unfinished")


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with _explained(path), draft.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = " Make room, and run the same command to resume." if is_full else ""
        raise InputError(f"Cannot write {path}: {error.strerror}.{advice}") from error
