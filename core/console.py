"""What both commands share: results on standard output, and all else on standard error."""

import gc
import inspect
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import typer
from pydantic.fields import FieldInfo
from tqdm import tqdm

import core
from core.errors import SummLabError, Unreachable, explained_memory
from core.text.language import assume_language

log = logging.getLogger(__name__)

REQUIREMENT_FAILED, BAD_INPUT, NO_VERDICT = 1, 2, 3  # exit statuses

# The lines on what was read. Off a terminal they wait for other news, so that a script which gives
# bad input gets one line of error and nothing else.
_preamble: list[str] = []

Limit = Annotated[int | None, typer.Option(min=1, help="Use only the first N rows.")]
Sample = Annotated[int | None, typer.Option(min=1, help="Use N rows, drawn at random by --seed.")]
Encoding = Annotated[str | None, typer.Option(help="The file's encoding, if it is guessed wrong.")]
# `with_flags` applies it around the command that takes it.
Language = Annotated[
    str | None, typer.Option(help="Every row's language, such as de. Default: detected.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]


class Columns:
    """Annotates a dictionary of columns by role, so that each role gets a --ROLE-column flag."""

    def __init__(self, *roles: str) -> None:
        self.roles = roles


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"summlab {core.__version__}")
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", help="Print the version.", callback=_print_version)
]


def new_command(description: str) -> typer.Typer:
    # Rich's boxes cut long flags off in a narrow terminal.
    return typer.Typer(
        help=description,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give typer a flag for each field of a dataclass parameter, and for each of `Columns`."""
    flags, groups = [], {}
    for name, parameter in inspect.signature(command).parameters.items():
        hint = parameter.annotation
        if is_dataclass(hint):
            members = {flag.name: flag for flag in _field_flags(hint)}
        elif isinstance(columns := getattr(hint, "__metadata__", [None])[0], Columns):
            hint, members = dict, {role: _column_flag(role) for role in columns.roles}
        else:
            flags.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
            continue
        groups[name] = hint, members
        flags += members.values()

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(**values: Any) -> None:
        _warn_of_repeats(values)
        for name, (build, members) in groups.items():
            fields = {key: values.pop(flag.name) for key, flag in members.items()}
            # A repeatable flag that is not given leaves the field's own default.
            kept = {key: v for key, v in fields.items() if v is not None or build is dict}
            values[name] = build(**kept)
        with assume_language(values.get("language")):
            command(**values)

    run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run


def _field_flags(settings: Any) -> Iterator[inspect.Parameter]:
    for name, hint in get_type_hints(settings, include_extras=True).items():
        kind, *notes = get_args(hint) if get_origin(hint) is Annotated else [hint]
        default = getattr(settings, name, None)
        if get_origin(kind) is Sequence:
            kind, default = list[str] | None, None
        for note in notes:
            if isinstance(note, typer.models.OptionInfo):
                yield _flag(name, hint, default)
            elif isinstance(note, FieldInfo) and note.description:
                yield _flag(name, Annotated[kind, typer.Option(help=note.description)], default)


def _column_flag(role: str) -> inspect.Parameter:
    about = "The column's name, if it is an unusual one."
    if role == "references":
        about = "Several references: a column of lists, or columns such as a,b."
    return _flag(f"{role}_column", Annotated[str | None, typer.Option(help=about)], None)


def _flag(name: str, hint: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=hint, default=default)


def _warn_of_repeats(values: dict[str, Any]) -> None:
    typed = [argument.partition("=")[0] for argument in sys.argv]
    for name, value in values.items():
        flag = f"--{name.replace('_', '-')}"
        if typed.count(flag) > 1 and not isinstance(value, list | bool):
            log.warning("%s takes one value, so only the last is used.", flag)


def run_command(command: typer.Typer) -> None:
    """Run a command and exit with its status. Bad input gives 2 and one line of error."""
    prepare_process()
    try:
        with explained_memory():
            status = command(standalone_mode=False)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    except Unreachable as error:
        status = _fail(str(error), NO_VERDICT)
    except (SummLabError, OSError) as error:
        status = _fail(str(error))
    except (typer.Abort, KeyboardInterrupt):
        status = 130
    except Exception as error:
        if hasattr(error, "format_message"):  # typer does not export its usage errors' base
            status = _fail(error.format_message())
        elif "(os error " in str(error):  # a full disk, as safetensors and tokenizers report it
            status = _fail(str(error))
        else:
            raise
    _print_preamble()
    sys.exit(status or 0)


def prepare_process() -> None:
    """Set up logging, streams and memory for a whole program. The library never calls it."""
    if sys.platform == "linux":
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for torch's big tensors
    if "OMP_WAIT_POLICY" not in os.environ:
        # By default torch's threads spin for long as they wait for each other. If another program
        # holds one of their cores, a search's many small steps then take over ten times as long.
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    gc.set_threshold(50_000)  # importing torch makes millions of objects, and none is garbage
    if sys.stderr is None:  # closed, as by 2>&-
        sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")
    logging.getLogger("huggingface_hub.utils._http").setLevel(logging.ERROR)  # a line a retry
    for package in ("core", "demo", "training"):
        logger = logging.getLogger(package)
        logger.handlers = [_AboveProgressBars()]
        logger.setLevel(logging.INFO)
        logger.propagate = False


@contextmanager
def progress_bar(description: str, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total) that moves a bar. Piped, a short job shows none."""
    pause = 0.2 if sys.stderr.isatty() else 30
    with tqdm(desc=description, delay=pause, mininterval=pause, disable=not shown) as bar:

        def report(done: int, total: int) -> None:
            if bar.format_dict["elapsed"] > pause:
                _print_preamble()
            bar.total = total
            bar.update(done - bar.n)

        yield report


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "is_preamble", False):
            # The page has its own place for these, and a server's log is not for visitors' files.
            if threading.current_thread() is threading.main_thread():
                _preamble.append(record.getMessage())
            if sys.stderr.isatty():
                _print_preamble()
            return
        _print_preamble()
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # Off a terminal, tqdm would draw a bar that was meant to stay hidden.
        write = tqdm.write if sys.stderr.isatty() else print
        write(prefix + record.getMessage(), file=sys.stderr)


def _print_preamble() -> None:
    while _preamble:
        tqdm.write(_preamble.pop(0), file=sys.stderr)


def _fail(message: str, status: int = BAD_INPUT) -> int:
    _preamble.clear()
    print("Error:", " ".join(message.split()), file=sys.stderr)
    return status
