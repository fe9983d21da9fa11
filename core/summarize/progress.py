"""Watching a summary being written, for a page or a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    stage: str  # in words
    settled: str = ""  # the opening that all beams share
    tentative: str = ""  # how the best beam goes on from there
    sections: tuple[int, int] | None = None  # those done, and all of them


Watcher = Callable[[Progress], object]

_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Inside this block, summarizers on this thread tell `watcher` how far they are."""
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def is_watched() -> bool:
    return _WATCHER.get() is not None


def report(progress: Progress) -> None:
    if watcher := _WATCHER.get():
        watcher(progress)
