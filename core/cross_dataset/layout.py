"""How a user's table is laid out: a row a cell, a row a summary, or a matrix as it is printed."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from core.data.columns import chosen_columns, find_columns, plain_name, require_column
from core.data.records import TEXT_ROLES, TextColumns, cell_text
from core.data.table import Row, Table, listed
from core.errors import InputError
from core.metrics import bias, rouge

COLUMN_NAMES = {
    "system": ("system", "model", "summarizer", "method"),
    "train": ("train", "trainedon", "trainset", "traindataset", "trainingset", "training"),
    "test": ("test", "testedon", "testset", "testdataset", "evaluatedon"),
    "measure": ("measure", "metric"),
    "score": ("score", "value", "mean"),
    "id": ("id", "docid", "documentid", "articleid"),
}
HEADER_NAMES = tuple(name for names in COLUMN_NAMES.values() for name in names)
MARGINS = ("avg", "average", "mean", "total")

# Numbers that count rows or record a run's settings, in their plain spelling.
_NOT_A_MEASURE = re.compile(
    r"|n|low|high|format|inputdigest|(unnamed|column)\d+|index|idx|row|no|nr|uid|year|date|version"
    r"|(best|num)?(epoch|step|seed|fold|run|beam)s?|runid|checkpoint|lr|learningrate|batchsize"
)
_KNOWN_MEASURES = (*rouge.MEASURES, *bias.MEASURES, "bertscore", "bartscore", "faithfulness")
_SPELLINGS = {plain_name(measure): measure for measure in _KNOWN_MEASURES}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_AXIS = re.compile(r"(?i)(?<![a-z])(?:(train)|test|eval)")
_POINTER = re.compile(r"(?i)(↓|(?<![a-z])rows?\b)|→|(?<![a-z])col(?:umn)?s?\b")


class Layout:
    """Which column holds what, and `description`, which says so in one line.

    In a matrix, `names` is the column of data sets, and `measures` has the others' columns.

    Raises:
        InputError: The table is none of the three kinds.
    """

    kind: Literal["scores", "summaries", "matrix"]

    def __init__(
        self,
        table: Table,
        columns: Mapping[str, str | None] | None = None,
        must_score: bool = False,
    ) -> None:
        self.table = table
        self._chosen = {
            role: name and require_column(name, table.columns, table.name)
            for role, name in chosen_columns(columns, (*COLUMN_NAMES, *TEXT_ROLES)).items()
        }
        free = [column for column in table.columns if column not in self._chosen.values()]
        usual = {
            role: next((c for name in names for c in free if plain_name(c) == name), "")
            for role, names in COLUMN_NAMES.items()
        }
        self.columns = {r: c for r in COLUMN_NAMES if (c := self._chosen.get(r, usual[r]))}
        self.names, self.is_transposed = "", False
        self.texts: TextColumns | None = None
        self._notes: dict[str, None] = {}
        if {"train", "test"} <= self.columns.keys():
            self._find_measures(must_score or bool(self._chosen.get("prediction")))
        else:
            self._find_matrix()
        self.rows = self._unmerged(self.table.rows)

    @property
    def description(self) -> str:
        roles = {role: [column] for role, column in self.columns.items() if role != "score"}
        roles |= {"data sets": [self.names]} if self.names else {}
        roles |= self.texts.roles if self.texts else {}
        return self.table.describe({**roles, "scores": self.measures}, list(self._notes))

    def text(self, row: Row, role: str) -> str:
        return _text(row, self.columns[role]) if role in self.columns else ""

    def _find_measures(self, must_score: bool) -> None:
        others = [column for column in self.table.columns if column not in self.columns.values()]
        chosen = {role: name for role, name in self._chosen.items() if role in TEXT_ROLES}
        texts = find_columns(others, (), TEXT_ROLES, chosen, self.table.name, rows=self.table.rows)
        taken = {*texts.values(), *(c for role, c in self.columns.items() if role != "score")}
        numeric = [c for c in self.table.columns if c not in taken and self._holds_scores(c)]
        if {"measure", "score"} <= self.columns.keys():
            numeric = [self.columns["score"]]
        self.kind, self.measures = "scores", sorted(numeric, key=lambda c: not self._is_known(c))
        is_scored = any(map(self._is_known, numeric))
        can_score = "prediction" in texts and (len(texts) > 1 or not numeric)
        if (can_score and not is_scored) or (must_score and "prediction" in texts):
            self.kind = "summaries"
            self.measures = [column for column in numeric if not self._is_known(column)]
            free = replace(self.table, columns=tuple(others))
            self.texts = TextColumns(free, (), TEXT_ROLES, chosen)
            self._notes["the summaries are scored"] = None
        elif not numeric:
            raise self._unreadable("no column of scores or of predictions")

    def _is_known(self, column: str) -> bool:
        name = plain_name(column)
        is_rouge = re.fullmatch(r"r(ouge)?(\d|l|lsum)(f1?|p|r|fmeasure)?", name)
        return name in _SPELLINGS or bool(is_rouge) or column == self.columns.get("score")

    def _find_matrix(self) -> None:
        """The data sets down one column, and the same names across the top."""
        self.columns = {r: c for r, c in self.columns.items() if r in ("system", "measure")}
        free = [c for c in self.table.columns if c not in self.columns.values()] or [""]
        names = {c: {plain_name(row.values.get(c)) for row in self.table.rows} for c in free}
        self.names = max(free, key=lambda column: len(names[column] & set(map(plain_name, free))))
        self.kind, down = "matrix", names[self.names]
        self.measures = [
            column
            for column in free
            if column != self.names and plain_name(column) not in MARGINS
            if plain_name(column) in down or self._holds_scores(column)
        ]
        if not any(plain_name(column) in down for column in self.measures):
            has_test = any(plain_name(column) in COLUMN_NAMES["test"] for column in free)
            raise self._unreadable(f"no {'train' if has_test else 'test'} column")
        # pandas writes the name of the columns in the corner, and that of the rows below it.
        labels = [c for c in free[: free.index(self.names) + 1] if c not in self.measures]
        first = self.table.rows[0]
        side = [_text(row, column) for row in self.table.rows for column in labels[:-1]]
        if not any(_text(first, c) for c in self.measures) and _axes(_text(first, self.names)):
            side.append(_text(first, self.names))
            self.table = replace(self.table, rows=self.table.rows[1:])
        axis = _rows_axis([*side, *labels], self.table.titles)
        self.is_transposed = axis == "test"
        rows, columns = ("test", "training") if self.is_transposed else ("training", "test")
        verb = "are" if axis else "are not labelled, and are taken as"
        self._notes[f"its rows {verb} {rows} sets, and its columns {columns} sets"] = None

    def _unmerged(self, rows: Sequence[Row]) -> list[Row]:
        """A cell that was merged down several rows is blank in all but the first of a CSV's."""
        found: list[Row] = []
        for row in rows:
            cells = dict(row.values)
            for role in ("system", "measure", "train") if found else ():
                above, now = found[-1], Row(cells)
                # A system that learns nothing has no training set in any of its rows.
                is_new = role == "train" and self.text(now, "system") != self.text(above, "system")
                if self.text(above, role) and not self.text(now, role) and not is_new:
                    cells[self.columns[role]] = self.text(above, role)
                    self._notes[f"a blank {role} repeats the one above it"] = None
            found.append(replace(row, values=cells))
        return found

    def _holds_scores(self, column: str) -> bool:
        numbers = (parse_number(row.values.get(column)) is not None for row in self.table.rows)
        return not _NOT_A_MEASURE.fullmatch(plain_name(column)) and any(numbers)

    def _unreadable(self, lack: str) -> InputError:
        return InputError(
            f"{self.table.name} has {lack}. Give the columns system, train and test, and then one "
            "a measure, or prediction and reference; or give a matrix with the same data sets down "
            f"its side and across its top. Its columns are: {listed(self.table.columns, 30)}. "
            "Name unusual ones with --train-column and --test-column."
        )


def _rows_axis(side: Iterable[str], top: Iterable[str]) -> str | None:
    """Whether a matrix's rows are "train" or "test", by the labels beside it or else above it."""
    other = {"train": "test", "test": "train"}
    for label, is_beside in (*((s, True) for s in side), *((t, False) for t in top)):
        axes, pointer = _axes(label), _POINTER.search(label)
        if axes and pointer:  # as in "test → / train ↓" or "rows: test"
            return axes[0] if pointer[1] else other[axes[0]]
        if axes and is_beside:  # a corner such as "Test \ Train" names the rows first
            return axes[0]
        if len(set(axes)) == 1 and len(label.split()) <= 3:
            return other[axes[0]]
    return None


def _axes(label: str) -> list[str]:
    return ["train" if match[1] else "test" for match in _AXIS.finditer(label)]


def _text(row: Row, column: str) -> str:
    return (cell_text(row.values.get(column)) or "").strip()


def measure_named(name: str) -> str:
    return _SPELLINGS.get(plain_name(name), name.strip())


def parse_number(cell: Any) -> float | None:
    text = unicodedata.normalize("NFKC", str(cell)).strip().removeprefix("'").removesuffix("%")
    text = text.strip().replace("−", "-")
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return number if math.isfinite(number) else None
