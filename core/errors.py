"""The errors that SummLab raises on purpose. Each message is one line that names the cause."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

StopCheck = Callable[[], bool]

# torch has a class for this only on CUDA, and its libraries each have their own words.
_MEMORY_SIGNS = ("out of memory", "can't allocate memory", "not enough memory", "_alloc_failed")
_STOP_CHECKS: ContextVar[tuple[StopCheck, ...]] = ContextVar("stop_checks", default=())


class SummLabError(Exception):
    """Something that the user can put right."""


class InputError(SummLabError, ValueError):
    """A text, file or setting cannot be used."""


class NotEnglish(InputError):
    """A text is in a language that the model cannot read. Other rows may still get an answer."""


class ModelError(SummLabError):
    """A model cannot be found, loaded or run."""


class FunctionFailed(ModelError):
    """A user's function raised an exception. Other rows may still get an answer."""


class Unreachable(ModelError):
    """A model is out of reach or answered nothing, so there is no verdict."""


class Stopped(SummLabError):
    """The caller asked for the work to end early."""


def first_line(error: BaseException) -> str:
    """Return the start of another library's message, to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__


def is_out_of_memory(error: BaseException | None) -> bool:
    """Return whether this error, or one that caused it, says that memory ran out."""
    if error is None or isinstance(error, MemoryError):
        return error is not None
    message = str(error).lower() if isinstance(error, RuntimeError) else ""
    says_so = any(sign in message for sign in _MEMORY_SIGNS)
    return says_so or is_out_of_memory(error.__cause__)


@contextmanager
def explained_memory() -> Iterator[None]:
    """Turn running out of memory into a `ModelError`. It also serves as a decorator."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        if any(kind in str(error) for kind in ("CUDA", "CUBLAS", "CUDNN", "MPS")):
            device, advice = "GPU", "or run on the CPU, with SUMMLAB_DEVICE=cpu"
        else:
            device, advice = "machine", "or close other programs"
        raise ModelError(
            f"The {device} ran out of memory: use a smaller batch, model or text, {advice}."
        ) from error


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
