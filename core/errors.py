"""The errors that SummLab raises on purpose. Each message is one line that names the cause."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

StopCheck = Callable[[], bool]

_STOP_CHECKS: ContextVar[tuple[StopCheck, ...]] = ContextVar("stop_checks", default=())


class SummLabError(Exception):
    """Something that the user can put right."""


class InputError(SummLabError, ValueError):
    """A text, file or setting cannot be used."""


class ModelError(SummLabError):
    """A model cannot be found, loaded or run."""


class Stopped(SummLabError):
    """The caller asked for the work to end early."""


def first_line(error: BaseException) -> str:
    """Another library's message, shortened to fit inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__


@contextmanager
def stoppable(should_stop: StopCheck | None) -> Iterator[None]:
    """Inside this block, every `check_stop` on this thread asks `should_stop`."""
    token = _STOP_CHECKS.set((*_STOP_CHECKS.get(), *filter(None, [should_stop])))
    try:
        yield
    finally:
        _STOP_CHECKS.reset(token)


def check_stop(should_stop: StopCheck | None = None) -> None:
    """Raise `Stopped` if `should_stop`, or that of a `stoppable` block around the call, says so."""
    if any(check() for check in (should_stop, *_STOP_CHECKS.get()) if check):
        raise Stopped("Stopped before the work was finished.")
