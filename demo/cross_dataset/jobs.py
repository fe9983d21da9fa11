"""The Cross-dataset tab's work: opening a user's results, and running a small study."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import core
from core.cross_dataset.layout import TableLayout, known_measure
from core.data.records import read_records
from core.data.table import Table
from core.runs.rows import ResultRow
from demo import hosting
from demo.jobs import Job, in_page_words, runs_a_model
from demo.previews import UploadedFile

MOST_DOCUMENTS = 200  # of each data set
_MOST_DATASETS, _MOST_SYSTEMS = 8, 40


@dataclass
class Opening(Job):
    """Reads an uploaded table of results."""

    file: UploadedFile
    columns: dict[str, str | None]
    has_choices: bool = False  # whether other columns or another sheet may help
    arguments: dict[str, Any] | None = None  # of the command that reads the same, if one does
    study: core.Study | None = None

    def gpu_seconds(self) -> float:
        return 0

    def run(self) -> None:
        try:
            table = self.file.table()
            self.has_choices = len(table.columns) >= 3 or len(table.sheets) > 1
            hosting.check_table(joined := with_like_sheets(self.file, table, self.columns))
            self.study = core.load_study(joined, columns=self.columns)
            if joined is table and not self.file.sheet:
                self.arguments = {"columns": self.columns, **self.file.flags}
        except core.InputError as error:  # It stands under the file, and needs no toast as well.
            self.problem = in_page_words(error)


def with_like_sheets(file: UploadedFile, table: Table, columns: Mapping[str, str | None]) -> Table:
    """Join the sheets that have the table's columns. Their names are the systems or the measures.

    Returns:
        `table` itself if the user chose its sheet, or if it has a column for those names.
    """
    if file.sheet or len(table.sheets) < 2:
        return table
    sheets = {}
    for name in table.sheets:
        with suppress(core.InputError):  # Workbooks often have an empty sheet.
            if (sheet := replace(file, sheet=name).table()).columns == table.columns:
                sheets[name] = sheet
    role = "measure" if all(map(known_measure, sheets)) else "system"
    if len(sheets) < 2 or role in TableLayout(table, columns).columns:
        return table
    rows = [
        replace(row, values={role: name, **row.values})
        for name, sheet in sheets.items()
        for row in sheet.rows
    ]
    note = f"each of the sheets {', '.join(sheets)} is a {role}"
    return replace(table, columns=(role, *table.columns), rows=tuple(rows), notes=(note,))


class StudySystem(NamedTuple):
    name: str
    train: str  # empty for a system that learns nothing
    model: str


def parse_systems(text: str, datasets: Sequence[str]) -> list[StudySystem]:
    """Read the box of systems, in which a line is MODEL, or else NAME, DATA SET, MODEL."""
    hosting.check_length(text)
    systems: list[StudySystem] = []
    for line in filter(str.strip, text.splitlines()):
        parts = [part.strip() for part in line.split(",", 2)]
        if len(parts) == 2 or not all(parts):
            raise core.InputError(f"“{line}” must be a model, or: name, data set, model.")
        name, train, typed = parts if len(parts) == 3 else (parts[0], "", parts[0])
        if train and train not in datasets:
            raise core.InputError(f"“{line}” must name one of your files: {', '.join(datasets)}.")
        for earlier in (s.train for s in systems if s.name.casefold() == name.casefold()):
            if earlier == train or not (earlier and train):
                raise core.InputError(f"“{line}” gives {name} a second model for a data set.")
        systems.append(StudySystem(name, train, *hosting.SUMMARIZERS.allowed([typed])))
    if not 0 < len(systems) <= _MOST_SYSTEMS:
        raise core.InputError(f"Give from 1 to {_MOST_SYSTEMS} lines of systems.")
    return systems


def dataset_files(paths: Sequence[str]) -> dict[str, UploadedFile]:
    """Return the uploaded data sets by their files' names, without the suffixes."""
    files = {Path(path).name.partition(".")[0]: UploadedFile(str(path)) for path in paths}
    if not 0 < len(files) == len(paths) <= _MOST_DATASETS:
        raise core.InputError(f"Upload from 1 to {_MOST_DATASETS} data sets, of different names.")
    return files


@dataclass
class StudyRun(Job):
    """Summarizes the first documents of every data set with every system."""

    files: Mapping[str, UploadedFile]
    systems: Sequence[StudySystem]
    limit: int
    columns: Mapping[str, str]  # by role, for the files that have such a column
    rows: list[dict[str, Any]] = field(default_factory=list)
    total: int = 0

    def gpu_seconds(self) -> float:
        needs_model = runs_a_model([system.model for system in self.systems])
        return len(self.systems) * len(self.files) * self.limit if needs_model else 0

    def run(self) -> None:
        test_sets = {}
        for test, file in self.files.items():
            hosting.check_table(table := file.table(self.limit))
            columns = {role: name for role, name in self.columns.items() if name in table.columns}
            read_records(table, required=("document", "reference"), columns=columns)
            test_sets[test] = table, columns
            self.total += len(self.systems) * len(table.rows)
        for system in self.systems:
            for test, (table, columns) in test_sets.items():
                keep = partial(self._keep, system, test, len(self.rows))
                core.summarize_file(table, model=system.model, columns=columns, on_row=keep)

    @property
    def status(self) -> str:
        return f"{len(self.rows):,} of {self.total:,} summaries" if self.total else "Starting"

    def study(self) -> core.Study:
        """Score the summaries that are done, with a note on those that are not."""
        rows = list(self.rows)
        study = core.load_study(rows, metrics="rouge,bias")
        notes = [f"It ended after {self.status}. {self.problem}"] if len(rows) < self.total else []
        failures = {row["system"]: row["error"] for row in reversed(rows) if row["error"]}
        notes += [f"Some rows of {system} failed. {error}" for system, error in failures.items()]
        return replace(study, notes=(*map(in_page_words, notes), *study.notes))

    def _keep(self, system: StudySystem, test: str, start: int, row: ResultRow, _: int) -> None:
        """Keep a row of the cell that begins at `rows[start]`. Its number there is its id."""
        cell = {"system": system.name, "train": system.train, "test": test}
        fields = {name: row.get(name) for name in ("document", "reference", "prediction", "error")}
        self.rows.append({**cell, "id": len(self.rows) - start + 1, **fields})
