"""A file's bytes, fetched only when they are asked for, and unpacked if it is gzipped."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from core.data.decoding import SAMPLE_BYTES
from core.data.table import check_unpacked
from core.errors import InputError, check_stop


class _CheckedStream(io.RawIOBase):
    """Wraps a stream, and raises if the job is stopped or a gzipped file unpacks too far."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream, self._name = stream, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        check_stop()
        count = self._stream.readinto(buffer)
        if isinstance(self._stream, gzip.GzipFile):
            check_unpacked(self._stream.tell(), self._name)
        return count


def buffered(stream: Any, name: str) -> io.BufferedReader:
    """Return a reader whose `peek` shows enough of the start to find the encoding."""
    reader: io.BufferedReader = io.BufferedReader(_CheckedStream(stream, name), SAMPLE_BYTES)
    if not reader.peek():
        raise InputError(f"{name} is empty.")
    return reader


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    with path.open("rb") as file:
        is_packed = file.peek(2).startswith(b"\x1f\x8b")
        yield buffered(gzip.GzipFile(fileobj=file) if is_packed else file, path.name)
