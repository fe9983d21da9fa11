"""A comparison's folder: the work that it resumes from, its results and its votes."""

import json
import logging
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from core.data.export import output_path, refuse_to_replace
from core.data.journal import read_journal, unfinished_marker, write_atomically, write_journal
from core.data.reader import Source, read_table
from core.errors import InputError, first_line
from core.report.comparison import Comparison
from core.report.requirements import FIGURES_FILE
from core.report.score_table import ScoreTable
from core.report.systems import comparison_report
from core.signature import Signature

log = logging.getLogger(__name__)

FORMAT = 1
REPORT_FILE = "report.html"

_VOTES_FILE = "votes.jsonl"
_WORK = "work"
_LONGEST_NAME = 60

Vote = Mapping[str, Any]
VoteFiles = str | Path | Sequence[str | Path]


class ComparisonFolder:
    def __init__(self, path: str | Path, systems: Iterable[str]) -> None:
        self.path, self.files = Path(path).expanduser(), _file_names(systems)
        self.scores = self.path / _WORK / ".scores.jsonl"  # by the texts and settings behind them
        self._held: list[Path] = []

    def claim(self, source: Source, overwrite: bool) -> None:
        """Refuse before the work to replace the input, or any file that no comparison wrote."""
        if self.path.is_file():
            raise InputError(f"The output {self.path} is a file, and a comparison needs a folder.")
        for name in self.files.values():
            output_path(self.path / name, source)
        for name in (*self.files.values(), REPORT_FILE, FIGURES_FILE):
            refuse_to_replace(self.path / name, overwrite or self.scores.exists())
        self.scores.parent.mkdir(exist_ok=True)
        self.scores.touch()

    def summaries(self, system: str) -> Path:
        return self.path / _WORK / self.files[system]

    def set_aside_if_changed(self, system: str, signature: Signature, resume: bool) -> None:
        """A system whose model or settings have changed runs again, and the others do not."""
        path = self.summaries(system)
        stored = read_journal(path)
        if not all(signature.accepts(row.get("signature"), resume) for row in stored):
            previous = path.replace(path.with_stem(f"{path.stem}.previous"))
            unfinished_marker(path).unlink(missing_ok=True)
            log.warning(
                "%s has changed, so it runs again. Its old rows are in %s.", system, previous
            )

    def warn_of_narrowing(self, size: int) -> None:
        with suppress(InputError):
            old = load_comparison(self.path)._table
            if len(old.inputs) > size or old.rows.keys() - self.files.keys():
                log.warning(
                    "This replaces a report on %s, over %d rows. Their work is kept, so the "
                    "earlier command brings it back.", ", ".join(old.rows), len(old.inputs),
                )  # fmt: skip

    def hold(self, system: str, size: int) -> None:
        """A system counts as unfinished until all are done, so that an endpoint's rows resume."""
        if not (marker := unfinished_marker(self.summaries(system))).exists():
            marker.write_text(str(size))
            self._held.append(marker)

    def save(self, table: ScoreTable) -> None:
        for system, rows in table.rows.items():
            write_journal(self.path / self.files[system], rows)
        self.save_report(table)
        for marker in self._held:
            marker.unlink(missing_ok=True)

    def save_report(self, table: ScoreTable) -> None:
        if table.votes:
            write_journal(self.path / _VOTES_FILE, table.votes)
        stored = {
            "format": FORMAT,
            **Comparison(table).to_dict(),
            "files": {system: self.files[system] for system in table.rows},
            **{name: getattr(table, name) for name in ("columns", "remarks", "command", "seed")},
        }
        write_atomically(self.path / FIGURES_FILE, json.dumps(stored, indent=1).encode())
        comparison_report(table).save(self.path / REPORT_FILE)


def _file_names(systems: Iterable[str]) -> dict[str, str]:
    """A name that is not safe on every file system gets a digest, so that no two collide."""
    names: dict[str, str] = {}
    for system in systems:
        stem = re.sub(r"[^\w.-]+", "-", system).strip(".-")[:_LONGEST_NAME]
        taken = {name.casefold() for name in (*names.values(), _VOTES_FILE)}
        if stem != system or f"{stem}.jsonl".casefold() in taken:
            stem = f"{stem}-{zlib.crc32(ascii(system).encode()):08x}".lstrip("-")
        names[system] = f"{stem}.jsonl"
    return names


def is_comparison(source: Source) -> bool:
    return isinstance(source, str | Path) and (Path(source).expanduser() / FIGURES_FILE).is_file()


def load_comparison(folder: str | Path, *, votes: VoteFiles = ()) -> Comparison:
    """Open what `compare_systems` saved. No model is loaded.

    Args:
        votes: Files that a report's blind vote exported. They are added to the folder, and its
            report is written again.

    Raises:
        InputError: The folder holds no finished comparison, or a file holds no votes.
    """
    path = Path(folder).expanduser()
    if not is_comparison(path):
        raise InputError(f"{path} holds no finished comparison.")
    try:
        stored = json.loads((path / FIGURES_FILE).read_bytes())
        if stored["format"] != FORMAT:
            raise InputError(f"{path} has format {stored['format']}, which needs a newer SummLab.")
        files = {system: Path(name).name for system, name in stored["files"].items()}
        rows = {system: read_journal(path / name) for system, name in files.items()}
        kept = ("failures", "columns", "signatures", "remarks", "command", "seed")
        table = ScoreTable(rows=rows, **{name: stored[name] for name in kept})
        short = [files[system] for system in rows if len(rows[system]) != stored["n"]]
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path / FIGURES_FILE} is damaged, at {first_line(error)}.") from error
    if short:
        raise InputError(f"{path / short[0]} is missing or has changed: run the comparison again.")
    table = replace(table, votes=read_votes(votes, path))
    if votes:
        saved = ComparisonFolder(path, ())
        saved.files = files
        saved.save_report(table)
    return Comparison(table)


def read_votes(files: VoteFiles, folder: Path | None) -> list[Vote]:
    """Those in the files, and those that the folder has. One that is in several counts once."""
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
        row.get("format") == FORMAT
        and isinstance(row.get("id"), str)
        and isinstance(summaries, dict)
        and [type(digest) for digest in summaries.values()] == [str, str]
        and row.get("winner", "") in (None, *summaries)
    )
