"""A user's table has a row for each cell or for each summary, or is a matrix as it is printed."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from core.data.columns import chosen_columns, plain_name, require_column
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
MARGINS = ("avg", "average", "mean", "total", "n")

# Numbers that count rows or record a run's settings, in their plain spelling.
_NOT_A_MEASURE = re.compile(
    r"|n|low|high|format|inputdigest|(unnamed|column)\d+|index|idx|row|no|nr|uid|year|date|version"
    r"|(best|num)?(epoch|step|seed|fold|run|beam)s?|runid|checkpoint|lr|learningrate|batchsize"
)
_KNOWN_MEASURES = (*rouge.MEASURES, *bias.MEASURES, "bertscore", "bartscore", "faithfulness")
_SPELLINGS = {plain_name(measure): measure for measure in _KNOWN_MEASURES}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_AXIS = re.compile(r"(?i)(?<![a-z])(train|test|eval)")
_CORNER = re.compile(r"(?i)(train|test|eval)[a-z]*([ _]?(on|(data ?)?sets?))?( ?[\\/][a-z _]*)?")


class TableLayout:
    """Which column holds what, and `description`, which says so in one line.

    In a matrix, `names` is the column of data sets, and `measures` has the others' columns.
    In a table of summaries, `texts` has their columns.

    Raises:
        InputError: The table is none of the three kinds.
    """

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
        self._notes: list[str] = []
        if {"train", "test"} <= self.columns.keys():
            self._find_measures(must_score or bool(self._chosen.get("prediction")))
        else:
            self._find_matrix()

    @property
    def description(self) -> str:
        roles = {role: [column] for role, column in self.columns.items() if role != "score"}
        roles |= {"data sets": [self.names]} if self.names else {}
        roles |= self.texts.roles if self.texts else {}
        return self.table.describe({**roles, "scores": self.measures}, self._notes)

    @property
    def matrix_measure(self) -> str:
        """The measure that a matrix's corner or title names, or else "score"."""
        return next(filter(None, map(known_measure, (self.names, *self.table.titles))), "score")

    def text(self, row: Row, role: str) -> str:
        """Return the row's text in the column that has this role, or "" if there is none."""
        return (cell_text(row.values.get(self.columns.get(role, ""))) or "").strip()

    def _find_measures(self, must_score: bool) -> None:
        """Set `measures` to the columns of scores, and `texts` if summaries are to be scored."""
        others = tuple(c for c in self.table.columns if c not in self.columns.values())
        chosen = {role: name for role, name in self._chosen.items() if role in TEXT_ROLES}
        texts = TextColumns(replace(self.table, columns=others), (), TEXT_ROLES, chosen)
        taken = {column for columns in texts.roles.values() for column in columns}
        numeric = [c for c in others if c not in taken and self._holds_scores(c)]
        known = [column for column in numeric if _is_known_measure(column)]
        unknown = [column for column in numeric if column not in known]
        if "score" in self.columns:
            known.insert(0, self.columns["score"])
        self.measures = (
            known[:1] if {"measure", "score"} <= self.columns.keys() else known + unknown
        )
        can_score = len(texts.roles) > 1 or not numeric
        if "prediction" in texts.roles and (must_score or (can_score and not known)):
            self.texts, self.measures = texts, unknown
            self._notes.append("the summaries are scored")
        elif not self.measures:
            raise self._unreadable("no column of scores or of predictions")
        elif not self.text(self.table.rows[0], "test"):
            self._skip_units(self.columns["test"])

    def _find_matrix(self) -> None:
        """Find the column of data sets whose names recur as headers, and which axis is which."""
        axes = {self.columns[role]: role for role in ("train", "test") if role in self.columns}
        self.columns = {r: c for r, c in self.columns.items() if r in ("system", "measure")}
        free = [c for c in self.table.columns if c not in self.columns.values()] or [""]
        cells = {c: {plain_name(row.values.get(c)) for row in self.table.rows} for c in free}
        self.names = max(free, key=lambda column: len(cells[column] & set(map(plain_name, free))))
        down = cells[self.names]
        others = [c for c in free if c != self.names and plain_name(c) not in MARGINS]
        self.measures = [c for c in others if plain_name(c) in down or self._holds_scores(c)]
        if not any(plain_name(column) in down for column in self.measures):
            raise self._unreadable(f"no {'train' if 'test' in axes.values() else 'test'} column")
        # pandas names the columns in the corner, and the rows in the line below it.
        if _AXIS.match(skipped := self._skip_units(self.names)):
            raise self._unclear(skipped)
        corner = _CORNER.fullmatch(self.names)
        if not (axis := axes.get(self.names) or (corner and corner[1].lower())):
            beside = (text for c in others if c not in self.measures for text in cells[c])
            for label in filter(_AXIS.search, (self.names, *self.table.titles, *beside)):
                raise self._unclear(label)
        self.is_transposed = axis in ("test", "eval")
        rows, columns = ("test", "training") if self.is_transposed else ("training", "test")
        verb = "are" if axis else "are not labelled, and are taken as"
        self._notes.append(f"its rows {verb} {rows} sets, and its columns {columns} sets")

    def _skip_units(self, name_column: str) -> str:
        """Skip a first row that has neither a score nor a data set, and return its label."""
        first, *rest = self.table.rows
        name = plain_name(first.values.get(name_column) or "")
        has_scores = any(parse_number(first.values.get(c)) is not None for c in self.measures)
        if has_scores or first.problem or name in map(plain_name, self.measures):
            return ""
        self._notes.append("skipped the row under the header, which has no scores")
        self.table = replace(self.table, rows=tuple(rest))
        return name

    def _holds_scores(self, column: str) -> bool:
        numbers = (parse_number(row.values.get(column)) is not None for row in self.table.rows)
        return not _NOT_A_MEASURE.fullmatch(plain_name(column)) and any(numbers)

    def _unclear(self, label: str) -> InputError:
        return InputError(
            f"In {self.table.name}, {label[:60]!r} may label the rows or the columns. Give the "
            "matrix one header row, and write in its corner what the rows are: train or test."
        )

    def _unreadable(self, lack: str) -> InputError:
        return InputError(
            f"{self.table.name} has {lack}. Give the columns system, train and test, and then one "
            "a measure, or prediction and reference; or give a matrix with the same data sets down "
            f"its side and across its top. Its columns are: {listed(self.table.columns, 30)}. "
            "Name unusual ones with --train-column and --test-column."
        )


def _is_known_measure(column: str) -> bool:
    """Say whether a column is named for one of our measures, or for any kind of ROUGE."""
    name = plain_name(column)
    return name in _SPELLINGS or bool(re.fullmatch(r"r(ouge)?(\d|l|lsum)(f1?|p|r|fmeasure)?", name))


def known_measure(name: str) -> str:
    """Return our name for a measure, such as rouge1 for "R-1 F1", or "" if it is none of ours."""
    plain = plain_name(name)
    rouge_f1 = re.fullmatch(r"r(?:ouge)?(1|2|l|lsum)(?:f1?|fmeasure)?(?:score)?", plain)
    return _SPELLINGS.get(f"rouge{rouge_f1[1]}" if rouge_f1 else plain, "")


def measure_named(name: str) -> str:
    """Return our spelling of a measure's name, or else the name as it is given."""
    return _SPELLINGS.get(plain_name(name), name.strip())


def parse_number(cell: Any) -> float | None:
    """Return the number in a cell such as "40,5" or "41%", or None if it holds none."""
    text = unicodedata.normalize("NFKC", str(cell)).strip().removeprefix("'").removesuffix("%")
    text = text.strip().replace("−", "-")
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return number if math.isfinite(number) else None
