"""Cells from a user's own table: of scores, of a matrix as it is printed, or of summaries."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from core.cross_dataset.cells import REFERENCES, Cell, Place, by_measure
from core.data.columns import find_columns, plain_name
from core.data.records import TEXT_ROLES, cell_text
from core.data.table import Row, Table
from core.errors import InputError
from core.metrics import bias, rouge
from core.metrics.registry import DETAIL_FIELDS, ScoreOptions
from core.metrics.scoring import Scorer, present_texts
from core.text.cleaning import one_line

COLUMN_NAMES = {
    "system": ("system", "model", "summarizer", "method"),
    "train": ("train", "trainedon", "trainset", "traindataset", "trainingset", "training"),
    "test": ("test", "testedon", "testset", "testdataset", "evaluatedon"),
    "measure": ("measure", "metric"),
    "score": ("score", "value", "mean"),
    "id": ("id", "docid", "documentid", "articleid"),
}
_NOT_MEASURES = ("n", "low", "high", "format", "seed", "inputdigest", "")
_MARGINS = ("avg", "average", "mean", "total")
_UNNAMED = "system"

_BLANK = ("", "na", "nan", "none", "null")
_KNOWN_MEASURES = (*rouge.MEASURES, *bias.MEASURES, "bertscore", "bartscore", "faithfulness")
_SPELLINGS = {plain_name(measure): measure for measure in _KNOWN_MEASURES}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


class _Entry(NamedTuple):
    where: str
    place: Place
    document: str | None
    scores: Mapping[str, float | None]


def table_cells(
    table: Table, metrics: str | Sequence[str] | None, options: ScoreOptions
) -> list[Cell]:
    reader = _Reader(table)
    if "test" not in reader.columns:
        return _gather(reader.printed_matrix())
    others = [column for column in table.columns if column not in reader.columns.values()]
    texts = find_columns(others, (), TEXT_ROLES, {}, table.name)
    if "prediction" in texts and (metrics or not reader.measure_columns(texts)):
        return _gather(reader.outputs(texts, metrics, options))
    return _gather(reader.scores(texts))


class _Reader:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.columns = {
            role: found[0]
            for role, names in COLUMN_NAMES.items()
            if (found := [c for name in names for c in table.columns if plain_name(c) == name])
        }
        self._spellings: dict[tuple[bool, str], str] = {}

    def measure_columns(self, texts: Mapping[str, str]) -> list[str]:
        if "measure" in self.columns and "score" in self.columns:
            return [self.columns["score"]]
        taken = {*texts.values(), *(c for role, c in self.columns.items() if role != "score")}
        return [
            column
            for column in self.table.columns
            if column not in taken and plain_name(column) not in _NOT_MEASURES
            if self._has_numbers(column)
        ]

    def scores(self, texts: Mapping[str, str]) -> Iterator[_Entry]:
        if not (columns := self.measure_columns(texts)):
            raise self._unreadable("no column of scores or of predictions")
        for where, row in self._rows():
            named = self._text(row, "measure") if len(columns) == 1 else ""
            scores = {
                measure_named(named or c): require_number(row.values.get(c), where, c)
                for c in columns
            }
            yield _Entry(where, self._place(row, where), self._text(row, "id") or None, scores)

    def printed_matrix(self) -> Iterator[_Entry]:
        """The training sets down one column, and the same names across the top."""
        taken = [self.columns.get(role) for role in ("system", "measure")]
        free = [column for column in self.table.columns if column not in taken] or [""]
        names = {c: {plain_name(row.values.get(c)) for row in self.table.rows} for c in free}
        first = max(free, key=lambda column: len(names[column] & set(map(plain_name, free))))
        trains = names[first]
        tests = [
            column
            for column in free
            if column != first and plain_name(column) not in _MARGINS
            if plain_name(column) in trains or self._has_numbers(column)
        ]
        if not any(plain_name(test) in trains for test in tests):
            raise self._unreadable("no test column")
        for where, row in self._rows():
            train = self._spell(cell_text(row.values.get(first)) or "")
            for test in tests if plain_name(train) not in _MARGINS else ():
                measure = measure_named(self._text(row, "measure") or "score")
                scores = {measure: require_number(row.values.get(test), where, test)}
                yield _Entry(
                    where, (self._system(row), train or None, self._spell(test)), None, scores
                )

    def outputs(
        self, columns: Mapping[str, str], metrics: str | Sequence[str] | None, options: ScoreOptions
    ) -> Iterator[_Entry]:
        usual = [
            name for name, role in (("rouge", "reference"), ("bias", "document")) if role in columns
        ]
        scorer = Scorer(metrics or usual or None, columns.keys(), options)
        profiled: set[tuple[str, str]] = set()
        for where, row in self._rows():
            given = {role: cell_text(row.values.get(c)) or "" for role, c in columns.items()}
            texts, place = present_texts(**given), self._place(row, where)
            # Without ids, rows are paired across cells by what they summarize.
            row_id = (
                self._text(row, "id") or texts.get("document") or texts.get("reference") or where
            )
            measures = {m: v for m, v in scorer.row(texts)[0].items() if m not in DETAIL_FIELDS}
            yield _Entry(where, place, row_id, measures)
            if {"reference", "document"} <= texts.keys() and (place[2], row_id) not in profiled:
                profiled.add((place[2], row_id))
                profile = bias.BiasMeter(texts["document"]).measure(texts["reference"])
                yield _Entry(where, (REFERENCES, None, place[2]), row_id, profile)

    def _has_numbers(self, column: str) -> bool:
        return any(parse_number(row.values.get(column)) is not None for row in self.table.rows)

    def _rows(self) -> Iterator[tuple[str, Row]]:
        """A matrix with a row left out would still look whole, so a bad row is an error."""
        for number, row in enumerate(self.table.rows, 1):
            where = f"Row {number} of {self.table.name}"
            if row.problem:
                raise InputError(f"{where}: {row.problem}")
            yield where, row

    def _place(self, row: Row, where: str) -> Place:
        if "train" not in self.columns:
            raise self._unreadable("no train column")
        if not (test := self._spell(self._text(row, "test"))):
            raise InputError(f"{where} names no test set.")
        return self._system(row), self._spell(self._text(row, "train")) or None, test

    def _system(self, row: Row) -> str:
        return self._spell(self._text(row, "system") or _UNNAMED, is_system=True)

    def _text(self, row: Row, role: str) -> str:
        cell = row.values.get(self.columns[role]) if role in self.columns else None
        return (cell_text(cell) or "").strip()

    def _spell(self, name: str, is_system: bool = False) -> str:
        """XSum and xsum are one data set, which keeps its first spelling."""
        plain = unicodedata.normalize("NFKC", one_line(name)).casefold().rstrip(".")
        return self._spellings.setdefault((is_system, plain), one_line(name))

    def _unreadable(self, lack: str) -> InputError:
        return InputError(
            f"{self.table.name} has {lack}. Give the columns system, train and test, and then one "
            "a measure, or prediction and reference. Its columns are: "
            f"{', '.join(map(repr, self.table.columns))}."
        )


def _gather(entries: Iterator[_Entry]) -> list[Cell]:
    found: dict[Place, dict[str | None, dict[str, float | None]]] = defaultdict(dict)
    for where, place, document, scores in entries:
        gathered = found[place].setdefault(document, {})
        if gathered.keys() & scores.keys():
            raise InputError(
                f"{where} repeats an earlier row's system, train and test. "
                "To give one row a document, add a column of distinct ids."
            )
        if None in found[place] and len(found[place]) > 1:
            raise InputError(f"{where}: of one cell's rows, some have an id and some do not.")
        gathered.update(scores)
    return [
        Cell(
            system=system,
            train=train,
            test=test,
            scores=by_measure(list(rows.values())),
            ids=[document for document in rows if document is not None],
        )
        for (system, train, test), rows in found.items()
    ]


def measure_named(name: str) -> str:
    return _SPELLINGS.get(plain_name(name), name.strip())


def parse_number(cell: Any) -> float | None:
    text = (
        unicodedata.normalize("NFKC", str(cell))
        .strip()
        .removeprefix("'")
        .removesuffix("%")
        .strip()
        .replace("−", "-")
    )
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return number if math.isfinite(number) else None


def require_number(cell: Any, where: str, column: str) -> float | None:
    number = parse_number(cell)
    if number is None and plain_name(cell) not in _BLANK:
        raise InputError(f"{where} has {str(cell)[:40]!r} under {column!r}, which is not a number.")
    return number
