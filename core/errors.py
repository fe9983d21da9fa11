"""The errors that SummLab raises on purpose. Each message is one line that names the cause."""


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
