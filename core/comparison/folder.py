"""A comparison's folder: the work that it resumes from, its results and its votes."""

import json
import logging
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from core.comparison.result import Comparison
from core.data.export import output_path, refuse_to_replace
from core.data.journal import write_atomically, write_journal
from core.data.reader import DataSource, read_table
from core.errors import InputError, first_line
from core.runs.gates import FIGURES_FILE
from core.runs.migrations import upgrade_comparison_rows, upgrade_figures
from core.runs.run import Basis, Run
from core.runs.store import locked
from core.signature import Signature

log = logging.getLogger(__name__)

REPORT_FILE = "report.html"

_VOTE_FORMAT = 1
_VOTES_FILE = "votes.jsonl"
_LONGEST_NAME = 60
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)

Vote = Mapping[str, Any]
VoteFiles = str | Path | Sequence[str | Path]


class ComparisonFolder:
    """Knows a comparison's paths. `files` names each system's file, here and in `work`."""

    def __init__(self, path: str | Path, files: Mapping[str, str]) -> None:
        self.path, self.files = Path(path).expanduser(), files
        self.work = self.path / "work"
        self.scores, self.answers = self.work / ".scored.jsonl", self.work / ".answers.jsonl"

    def summaries(self, system: str, repeat: int) -> Path:
        """Return the file that a system's summaries grow in. Repeats are counted from 0."""
        folder = self.work / f"repeat-{repeat + 1}" if repeat else self.work
        return folder / self.files[system]

    @contextmanager
    def claimed(self, source: DataSource, overwrite: bool) -> Iterator[None]:
        """Lock the folder, and refuse to replace the input or files that we did not write."""
        if self.path.is_file():
            raise InputError(f"The output {self.path} is a file, and a comparison needs a folder.")
        for name in self.files.values():
            output_path(self.path / name, source)
        with locked(self.path):
            is_ours = any(self.work.glob(".score*.jsonl"))
            for name in (*self.files.values(), REPORT_FILE, FIGURES_FILE):
                refuse_to_replace(self.path / name, overwrite or is_ours)
            yield

    def begin(self, size: int, overwrite: bool) -> None:
        """Mark the folder as ours, and warn if its report is on more rows or on other systems."""
        self.work.mkdir(exist_ok=True)
        self.scores.touch()
        with suppress(OSError, KeyError, TypeError, ValueError):
            old = json.loads((self.path / FIGURES_FILE).read_bytes())
            if not overwrite and (old["n"] > size or old["files"].keys() - self.files.keys()):
                replaced = f"a report on {', '.join(old['files'])}, over {old['n']} rows"
                log.warning("This replaces %s. The earlier command brings it back.", replaced)

    def save(self, comparison: Comparison) -> None:
        run = comparison.run
        for system, rows in run.rows.items():
            write_journal(self.path / self.files[system], rows)
        if run.votes:
            write_journal(self.path / _VOTES_FILE, run.votes)
        stored = {
            **comparison.to_dict(),
            "check_tables": run.checks,
            "files": {system: self.files[system] for system in run.rows},
            **{name: getattr(run, name) for name in ("columns", "remarks", "command", "seed")},
        }
        write_atomically(self.path / FIGURES_FILE, json.dumps(stored, indent=1).encode())
        comparison.report.save(self.path / REPORT_FILE)


def file_names(systems: Iterable[str]) -> dict[str, str]:
    """Return a distinct, portable file name for each system, with a digest where needed."""
    names: dict[str, str] = {}
    for system in systems:
        stem = re.sub(r"[^\w.-]+", "-", system).strip(".-")[:_LONGEST_NAME]
        stem = f"_{stem}" if _RESERVED_ON_WINDOWS.match(stem) else stem
        taken = {name.casefold() for name in (*names.values(), _VOTES_FILE)}
        if stem != system or f"{stem}.jsonl".casefold() in taken:
            stem = f"{stem}-{zlib.crc32(ascii(system).encode()):08x}".lstrip("-")
        names[system] = f"{stem}.jsonl"
    return names


def is_comparison(source: DataSource) -> bool:
    return isinstance(source, str | Path) and (Path(source).expanduser() / FIGURES_FILE).is_file()


def load_run(path: Path) -> tuple[Run, dict[str, str]]:
    """Return the run in a comparison's folder, and the name of each system's file."""
    try:
        stored = json.loads((path / FIGURES_FILE).read_bytes())
        figures = upgrade_figures(stored, path / FIGURES_FILE)
        rows = upgrade_comparison_rows(stored, path)
        files = {system: Path(name).name for system, name in stored["files"].items()}
        signatures = {name: Signature(fields) for name, fields in figures["measured_with"].items()}
        copied = ("failures", "columns", "remarks", "command", "seed")
        run = Run(
            rows=rows,
            basis=Basis(stored["n"], figures["inputs"], signatures),
            checks=figures["check_tables"],
            removed_rows=stored.get("removed_rows"),
            **{name: figures[name] for name in copied},
        )
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path / FIGURES_FILE} is damaged, at {first_line(error)}.") from error
    if short := [files[system] for system in rows if len(rows[system]) != run.size]:
        raise InputError(f"{path / short[0]} is missing or has changed: run the comparison again.")
    return run, files


def read_votes(files: VoteFiles, folder: Path | None) -> list[Vote]:
    """Return the distinct votes in the files and in the folder."""
    paths = [files] if isinstance(files, str | Path) else list(files)
    if folder and (folder / _VOTES_FILE).is_file():
        paths.insert(0, folder / _VOTES_FILE)
    votes = {}
    for table in map(read_table, paths):
        for number, row in enumerate(table.rows, 1):
            if not _is_vote(row.values):
                raise InputError(f"Row {number} of {table.name} is not a vote from a report.")
            votes[json.dumps(row.values, sort_keys=True)] = row.values
    return list(votes.values())


def _is_vote(row: Vote) -> bool:
    summaries = row.get("summaries")
    return (
        row.get("format") == _VOTE_FORMAT
        and isinstance(row.get("id"), str)
        and isinstance(summaries, dict)
        and [type(digest) for digest in summaries.values()] == [str, str]
        and row.get("winner", "") in (None, *summaries)
    )
