"""Cells from a user's own table: of scores, of a matrix as it is printed, or of summaries."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from core.cross_dataset.cells import (
    REFERENCES,
    Cell,
    CellKey,
    TableCell,
    by_measure,
    draw_documents,
)
from core.cross_dataset.layout import MARGINS, TableLayout, measure_named, parse_number
from core.data.columns import plain_name
from core.data.records import TextColumns, cell_text
from core.data.table import Row
from core.errors import InputError
from core.metrics import bias
from core.metrics.registry import DETAIL_FIELDS, ScoreOptions
from core.metrics.scoring import Scorer, present_texts
from core.text.cleaning import one_line
from core.text.replies import NoAnswer, answer_in

_BLANK = ("", "na", "nan", "none", "null")
_FILL_IN = "If its cell was merged with the one above, repeat the name in each row."


class _TableEntry(NamedTuple):
    row_label: str
    key: CellKey
    document: str | None
    scores: Mapping[str, float | None]
    texts: Mapping[str, str] | None = None  # by role
    problem: str | None = None  # why its summary gives no verdict


def table_cells(
    layout: TableLayout,
    metrics: str | Sequence[str] | None,
    options: ScoreOptions,
    sample: int | None,
) -> list[Cell]:
    """Return a table's cells. Only a `sample` of each test set's summaries is scored."""
    reader = _Reader(layout)
    if layout.texts:
        return _gather(reader.outputs(layout.texts, metrics, options, sample))
    return _gather(reader.printed_matrix() if layout.names else reader.scores())


class _Reader:
    def __init__(self, layout: TableLayout) -> None:
        self.layout, self._text = layout, layout.text
        self._spellings: dict[tuple[bool, str], str] = {}
        self._learns: dict[str, bool] = {}  # by system

    def scores(self) -> Iterator[_TableEntry]:
        """Yield an entry for each row of a table that has columns of scores."""
        for row_label, row in self._rows():
            key = self._cell_key(row, row_label, self._text(row, "train"), self._text(row, "test"))
            yield _TableEntry(
                row_label, key, self._text(row, "id") or None, self._scores(row, row_label)
            )

    def printed_matrix(self) -> Iterator[_TableEntry]:
        """Yield an entry for each cell of a matrix, without its margins."""
        for row_label, row in self._rows():
            down = cell_text(row.values.get(self.layout.names)) or ""
            self._spell(down)
            for column in self.layout.measures if plain_name(down) not in MARGINS else ():
                measure = measure_named(self._text(row, "measure") or self.layout.matrix_measure)
                scores = {measure: require_number(row.values.get(column), row_label, column)}
                train, test = (column, down) if self.layout.is_transposed else (down, column)
                yield _TableEntry(
                    row_label, self._cell_key(row, row_label, train, test), None, scores
                )

    def outputs(
        self,
        found: TextColumns,
        metrics: str | Sequence[str] | None,
        options: ScoreOptions,
        sample: int | None,
    ) -> Iterator[_TableEntry]:
        """Yield an entry for each summary, which is scored here, and one for each reference."""
        needs = {"rouge": "reference", "bias": "document"}
        usual = [metric for metric, role in needs.items() if role in found.roles]
        scorer = Scorer(metrics or usual or None, found.roles.keys(), options)
        rows = []
        for row_label, row in self._rows():
            given: dict[str, Any] = {
                role: found.references(row) if role == "reference" else found.text(row, role)
                for role in found.roles
            }
            prediction = given.pop("prediction")
            texts = present_texts(**given)
            key = self._cell_key(row, row_label, self._text(row, "train"), self._text(row, "test"))
            # Without ids, rows are paired across cells by what they summarize.
            row_id = self._text(row, "id") or texts.get("document") or texts.get("reference")
            rows.append((row_label, row, prediction, texts, key, row_id or row_label))
        drawn = draw_documents(((key.test, name) for *_, key, name in rows), sample, options.seed)
        profiled: set[tuple[str, str]] = set()
        for row_label, row, prediction, texts, key, row_id in rows:
            if (key.test, row_id) not in drawn:
                continue
            try:
                if prediction is None:
                    raise NoAnswer("The prediction is missing.")
                answer = answer_in(prediction, texts.get("document", ""))
            except NoAnswer as error:
                yield _TableEntry(row_label, key, row_id, {}, problem=str(error))
            else:
                texts = {**texts, **present_texts(prediction=answer)}
                scores = {m: v for m, v in scorer.row(texts)[0].items() if m not in DETAIL_FIELDS}
                problem = None if one_line(answer) else "The summary is empty."
                yield _TableEntry(
                    row_label, key, row_id, scores | self._scores(row, row_label), texts, problem
                )
            if {"reference", "document"} <= texts.keys() and (key.test, row_id) not in profiled:
                profiled.add((key.test, row_id))
                profile = bias.BiasMeter(texts["document"]).measure(texts["reference"])
                yield _TableEntry(row_label, CellKey(REFERENCES, None, key.test), row_id, profile)

    def _scores(self, row: Row, row_label: str) -> dict[str, float | None]:
        columns = self.layout.measures
        named = self._text(row, "measure") if len(columns) == 1 else ""
        return {
            measure_named(named or c): require_number(row.values.get(c), row_label, c)
            for c in columns
        }

    def _rows(self) -> Iterator[tuple[str, Row]]:
        """Yield each row with its label. A bad row is an error, or a matrix would look whole."""
        for number, row in enumerate(self.layout.table.rows, 1):
            row_label = f"Row {number} of {self.layout.table.name}"
            if row.problem:
                raise InputError(f"{row_label}: {row.problem}")
            yield row_label, row

    def _cell_key(self, row: Row, row_label: str, train: str, test: str) -> CellKey:
        """Return a row's system, training set and test set. A missing name raises `InputError`."""
        if not one_line(test):
            raise InputError(f"{row_label} names no test set.")
        for role in ("system", "measure"):
            if role in self.layout.columns and not self._text(row, role):
                raise InputError(f"{row_label} names no {role}. {_FILL_IN}")
        system = self._spell(self._text(row, "system") or "system", is_system=True)
        train = self._spell(train)
        # A system that learns nothing has no training set in any of its rows.
        if self._learns.setdefault(system, bool(train)) != bool(train):
            raise InputError(
                f"{row_label}: only some rows of {system} name a training set. {_FILL_IN}"
            )
        return CellKey(system, train or None, self._spell(test))

    def _spell(self, name: str, is_system: bool = False) -> str:
        """Return the first spelling of a name that was met, so that XSum and xsum are one."""
        plain = unicodedata.normalize("NFKC", one_line(name)).casefold().rstrip(".")
        return self._spellings.setdefault((is_system, plain), one_line(name))


def _gather(entries: Iterator[_TableEntry]) -> list[Cell]:
    """Group the entries into cells. An entry that repeats another raises `InputError`."""
    found: dict[CellKey, dict[str | None, dict[str, float | None]]] = defaultdict(dict)
    examples: dict[CellKey, dict[str, Mapping[str, str]]] = defaultdict(dict)
    problems: dict[CellKey, dict[str, str]] = defaultdict(dict)
    for row_label, key, document, scores, texts, problem in entries:
        if texts and document:
            examples[key][document] = texts
        if problem and document:
            problems[key][document] = problem
        gathered = found[key].setdefault(document, {})
        if gathered.keys() & scores.keys():
            raise InputError(
                f"{row_label} repeats an earlier row's system, train and test. "
                "Keep one epoch or seed of each; or, to give one row a document, add a column id."
            )
        if None in found[key] and len(found[key]) > 1:
            raise InputError(f"{row_label}: of one cell's rows, some have an id and some do not.")
        gathered.update(scores)
    return [
        TableCell(
            **key._asdict(),
            scores=by_measure(list(rows.values())),
            ids=[document for document in rows if document is not None],
            problems=problems[key],
        ).with_examples(examples[key])
        for key, rows in found.items()
    ]


def require_number(cell: Any, row_label: str, column: str) -> float | None:
    """Return a cell's number, or None if it is blank. Other text raises `InputError`."""
    number = parse_number(cell)
    if number is None and plain_name(cell) not in _BLANK:
        raise InputError(
            f"{row_label} has {str(cell)[:40]!r} under {column!r}, which is not a number."
        )
    return number
