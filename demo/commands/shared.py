"""The flags and the reports that all batch commands have."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer
from rich.console import Console
from rich.table import Table

from core.console import Encoding, Limit, progress_bar
from core.data.decoding import decode
from core.data.journal import json_line
from core.data.line_files import LineFiles
from core.errors import InputError
from core.models.processes import is_main_process
from core.runs.rows import OnRow, ResultRow
from core.settings import flag

log = logging.getLogger(__name__)

Input = Annotated[
    str,
    typer.Argument(
        metavar="INPUT", help="A file, a folder of texts, - or hf:OWNER/NAME[:CONFIG]:SPLIT."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")]
BatchSize = Annotated[
    int | None, typer.Option(min=1, help="Documents searched at once: 4, or 32 on a GPU.")
]
LabelMap = Annotated[str, typer.Option(help="The file's labels to ours: 0=negative,1=positive.")]
Precision = Annotated[str, typer.Option(help="Of the search: auto, fp32, bf16 or int8.")]
Resume = Annotated[
    bool,
    typer.Option("--resume", help="Keep the rows in --out: the function or endpoint is the same."),
]
Labels = Annotated[str, typer.Option(help="The classes of a victim that names none: a,b.")]

OTHER_MODELS = "a Hub id, a folder, openai:MODEL[@URL] or file.py:function"


def read_prompt(given: str | None) -> str | None:
    """Return the text of the file `given`, or else `given`. A missing file is refused."""
    if given is None:
        return None
    # Unlike Path, os.path takes a text that is too long to be a file name.
    if os.path.isfile(path := os.path.expanduser(given)):  # noqa: PTH111, PTH113
        given = decode(Path(path).read_bytes(), given)
    elif re.fullmatch(r"\S+\.(txt|md|prompt)", given):
        raise InputError(f"There is no prompt file {given}.")
    if not given.strip():
        raise InputError("The prompt is empty.")
    return given


PromptFlag = Annotated[
    str | None,
    typer.Option(metavar="TEXT_OR_FILE", help="A chat model's instruction.", callback=read_prompt),
]


@dataclass(frozen=True)
class FileFlags:
    """The arguments that every file function takes."""

    out: Annotated[Path | None, flag("A .jsonl, .csv, .tsv or .xlsx file.")] = None
    limit: Limit = None
    encoding: Encoding = None
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out.")] = False


@dataclass(frozen=True)
class LineFlags:
    """How a plain text file is read."""

    lines: Annotated[bool, typer.Option("--lines", help="INPUT has one text a line.")] = False

    def source(self, path: str) -> str | LineFiles:
        return LineFiles(path) if self.lines else path


@dataclass(frozen=True)
class PairedLineFlags(LineFlags):
    """Naming a file that goes with INPUT line for line implies --lines."""

    references: Annotated[
        Sequence[str], flag("A file of references, one for each line of INPUT. Repeatable.")
    ] = ()

    def source(self, path: str) -> str | LineFiles:
        return LineFiles(path, self.references) if self.references else super().source(path)


@dataclass(frozen=True)
class ScoredLineFlags(PairedLineFlags):
    documents: Annotated[str | None, flag("A file of documents, one for each line of INPUT.")] = (
        None
    )

    def source(self, path: str) -> str | LineFiles:
        if self.documents:
            return LineFiles(path, self.references, self.documents)
        return super().source(path)


@contextmanager
def row_reporter(description: str, echo: bool) -> Iterator[OnRow]:
    """Yield a callback that counts rows on a progress bar, and with `echo` prints them."""
    done = count(1)
    with progress_bar(description) as progress:

        def on_row(row: ResultRow, total: int) -> None:
            progress(next(done), total)
            if echo:
                sys.stdout.write(json_line(row))
                sys.stdout.flush()

        yield on_row


def wants_tables(report: Any, as_json: bool) -> bool:
    """Log the notes and print any JSON. Return whether the caller is to print tables."""
    if not is_main_process():
        return False
    for note in report.notes:
        log.warning("%s", note)
    if as_json:
        print(json.dumps(report.to_dict(), indent=2))
    return not as_json


def print_table(header: Sequence[str], lines: Iterable[Sequence[str]], stream: TextIO) -> None:
    table = Table(*header, box=None)
    for line in lines:
        table.add_row(*line)
    Console(width=1000, file=stream, markup=False, emoji=False).print(table)
