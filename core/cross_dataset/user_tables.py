"""Cells from a user's own table: of scores, of a matrix as it is printed, or of summaries."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from core.cross_dataset.cells import REFERENCES, Cell, Place, by_measure, draw_documents
from core.cross_dataset.layout import MARGINS, Layout, measure_named, parse_number
from core.data.columns import plain_name
from core.data.records import TextColumns, cell_text
from core.data.table import Row
from core.errors import InputError
from core.metrics import bias
from core.metrics.registry import DETAIL_FIELDS, ScoreOptions
from core.metrics.scoring import Scorer, present_texts
from core.text.cleaning import one_line

_UNNAMED = "system"
_BLANK = ("", "na", "nan", "none", "null")


class _Entry(NamedTuple):
    where: str
    place: Place
    document: str | None
    scores: Mapping[str, float | None]
    texts: Mapping[str, str] | None = None  # by role


def table_cells(
    layout: Layout, metrics: str | Sequence[str] | None, options: ScoreOptions, sample: int | None
) -> list[Cell]:
    """Summaries outside the `sample` of each test set's documents are not scored."""
    reader = _Reader(layout)
    if layout.texts:
        return _gather(reader.outputs(layout.texts, metrics, options, sample))
    return _gather(reader.printed_matrix() if layout.kind == "matrix" else reader.scores())


class _Reader:
    def __init__(self, layout: Layout) -> None:
        self.layout, self._text = layout, layout.text
        self._spellings: dict[tuple[bool, str], str] = {}

    def scores(self) -> Iterator[_Entry]:
        for where, row in self._rows():
            scores = self._given_scores(row, where)
            yield _Entry(where, self._place(row, where), self._text(row, "id") or None, scores)

    def printed_matrix(self) -> Iterator[_Entry]:
        for where, row in self._rows():
            down = self._spell(cell_text(row.values.get(self.layout.names)) or "")
            for column in self.layout.measures if plain_name(down) not in MARGINS else ():
                measure = measure_named(self._text(row, "measure") or "score")
                scores = {measure: require_number(row.values.get(column), where, column)}
                across = self._spell(column)
                train, test = (across, down) if self.layout.is_transposed else (down, across)
                if not test:
                    raise InputError(f"{where} names no test set.")
                yield _Entry(where, (self._system(row), train or None, test), None, scores)

    def outputs(
        self,
        found: TextColumns,
        metrics: str | Sequence[str] | None,
        options: ScoreOptions,
        sample: int | None,
    ) -> Iterator[_Entry]:
        columns = found.roles
        usual = [
            name for name, role in (("rouge", "reference"), ("bias", "document")) if role in columns
        ]
        scorer = Scorer(metrics or usual or None, columns.keys(), options)
        rows = []
        for where, row in self._rows():
            given: dict[str, Any] = {
                role: found.references(row) if role == "reference" else found.text(row, role) or ""
                for role in columns
            }
            texts, place = present_texts(**given), self._place(row, where)
            # Without ids, rows are paired across cells by what they summarize.
            row_id = (
                self._text(row, "id") or texts.get("document") or texts.get("reference") or where
            )
            rows.append((where, row, texts, place, row_id))
        drawn = draw_documents(((at[2], name) for *_, at, name in rows), sample, options.seed)
        profiled: set[tuple[str, str]] = set()
        for where, row, texts, place, row_id in rows:
            if (place[2], row_id) not in drawn:
                continue
            measures = {
                m: value for m, value in scorer.row(texts)[0].items() if m not in DETAIL_FIELDS
            }
            yield _Entry(where, place, row_id, measures | self._given_scores(row, where), texts)
            if {"reference", "document"} <= texts.keys() and (place[2], row_id) not in profiled:
                profiled.add((place[2], row_id))
                profile = bias.BiasMeter(texts["document"]).measure(texts["reference"])
                yield _Entry(where, (REFERENCES, None, place[2]), row_id, profile)

    def _given_scores(self, row: Row, where: str) -> dict[str, float | None]:
        columns = self.layout.measures
        named = self._text(row, "measure") if len(columns) == 1 else ""
        return {
            measure_named(named or c): require_number(row.values.get(c), where, c) for c in columns
        }

    def _rows(self) -> Iterator[tuple[str, Row]]:
        """A matrix with a row left out would still look whole, so a bad row is an error."""
        for number, row in enumerate(self.layout.rows, 1):
            where = f"Row {number} of {self.layout.table.name}"
            if row.problem:
                raise InputError(f"{where}: {row.problem}")
            yield where, row

    def _place(self, row: Row, where: str) -> Place:
        if not (test := self._spell(self._text(row, "test"))):
            raise InputError(f"{where} names no test set.")
        return self._system(row), self._spell(self._text(row, "train")) or None, test

    def _system(self, row: Row) -> str:
        return self._spell(self._text(row, "system") or _UNNAMED, is_system=True)

    def _spell(self, name: str, is_system: bool = False) -> str:
        """XSum and xsum are one data set, which keeps its first spelling."""
        plain = unicodedata.normalize("NFKC", one_line(name)).casefold().rstrip(".")
        return self._spellings.setdefault((is_system, plain), one_line(name))


def _gather(entries: Iterator[_Entry]) -> list[Cell]:
    found: dict[Place, dict[str | None, dict[str, float | None]]] = defaultdict(dict)
    examples: dict[Place, dict[str, Mapping[str, str]]] = defaultdict(dict)
    for where, place, document, scores, texts in entries:
        if texts and document:
            examples[place][document] = texts
        gathered = found[place].setdefault(document, {})
        if gathered.keys() & scores.keys():
            raise InputError(
                f"{where} repeats an earlier row's system, train and test. "
                "Keep one epoch or seed of each; or, to give one row a document, add a column id."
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
        ).with_examples(examples[system, train, test])
        for (system, train, test), rows in found.items()
    ]


def require_number(cell: Any, where: str, column: str) -> float | None:
    number = parse_number(cell)
    if number is None and plain_name(cell) not in _BLANK:
        raise InputError(f"{where} has {str(cell)[:40]!r} under {column!r}, which is not a number.")
    return number
