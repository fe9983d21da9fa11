"""Reading no more of a file than its first rows need."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from core.data.table import ReadContext, check_unpacked
from core.errors import check_stop

_FIRST_BYTES = 1 << 20
_GROWTH = 8
_BLOCK = 1 << 24

Item = TypeVar("Item")


class Bytes:
    """A stream's bytes, which are fetched only when they are asked for."""

    def __init__(self, stream: IO[bytes], name: str, is_packed: bool = False) -> None:
        self._stream, self._name, self._is_packed = stream, name, is_packed
        self._data = b""

    def first(self, count: int | None = None) -> bytes:
        """So many bytes, or all of them."""
        blocks, size = [self._data], len(self._data)
        while count is None or size < count:
            check_stop()
            if not (block := self._stream.read(min(_BLOCK, count - size) if count else _BLOCK)):
                break
            size += len(block)
            blocks.append(block)
            if self._is_packed:
                check_unpacked(size, self._name)
        self._data = b"".join(blocks)
        return self._data[:count]


@contextmanager
def opened(path: Path) -> Iterator[Bytes]:
    """The file's bytes, unpacked if it is gzipped."""
    with path.open("rb") as file:
        is_packed = file.peek(2).startswith(b"\x1f\x8b")
        stream = gzip.GzipFile(fileobj=file) if is_packed else file
        yield Bytes(stream, path.name, is_packed)  # type: ignore[arg-type]


def first_items(
    source: Bytes,
    parse: Callable[[bytes, ReadContext], Iterable[Item]],
    reading: ReadContext,
    limit: int | None,
) -> list[Item]:
    """`limit` items and one more, or all, parsed from a start of the file that grows as needed.

    Given only a start, `parse` must stop at the first item that the rest could change.
    """
    size = _FIRST_BYTES
    while limit and len(data := source.first(size)) == size:
        attempt = deepcopy(reading)
        attempt.is_whole = False
        if len(items := list(islice(parse(data, attempt), limit + 1))) > limit:
            reading.adopt(attempt)
            return items
        size *= _GROWTH
    return list(islice(parse(source.first(), reading), limit and limit + 1))
