"""One system's scores on one test set, and their bootstrap."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from core.data.records import UNKNOWN_REST
from core.data.table import draw
from core.metrics.intervals import FEW_ROWS, RESAMPLES
from core.runs.rows import ResultRow
from core.runs.run import Basis, Run

REFERENCES = "references"  # in place of a system: a data set's own summaries
_DRAWS_AT_ONCE = 100
_EXAMPLES = 3  # at each end of each measure
_OPENING = 300  # characters of an example's document

Place = tuple[str, str | None, str]  # system, training set, test set


@dataclass(frozen=True, kw_only=True)
class Cell:
    """`scores` has a value for each of `ids`, or just the mean if there are no ids."""

    system: str
    train: str | None  # None for a system that learns nothing, and so stands in every row
    test: str
    scores: Mapping[str, Sequence[float | None]]
    ids: Sequence[str] = ()
    examples: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # texts by id and role
    failed_to_learn: bool = False  # judged at home, and then true of the whole row

    @property
    def place(self) -> Place:
        return self.system, self.train, self.test

    def by_document(self, measure: str) -> dict[str, float]:
        pairs = zip(self.ids, self.scores.get(measure, ()), strict=False)
        return {document: value for document, value in pairs if value is not None}

    def extremes(self, measure: str) -> tuple[list[str], list[str]]:
        """The ids with the highest scores, and those with the lowest. None is in both."""
        scores = self.by_document(measure)
        ordered = sorted(scores, key=lambda document: -scores[document])
        top = min(_EXAMPLES, (len(ordered) + 1) // 2)
        return ordered[:top], ordered[top:][::-1][:_EXAMPLES]

    def only(self, documents: Collection[tuple[str, str]]) -> "Cell":
        """Of the documents, by test set and id, that it has. A cell without ids stays whole."""
        kept = [n for n, name in enumerate(self.ids) if (self.test, name) in documents]
        if len(kept) == len(self.ids):
            return self
        return replace(
            self,
            ids=[self.ids[n] for n in kept],
            scores={m: [v[n] for n in kept if n < len(v)] for m, v in self.scores.items()},
            examples={d: e for d, e in self.examples.items() if (self.test, d) in documents},
        )

    def with_examples(self, texts: Mapping[str, Mapping[str, str]]) -> "Cell":
        """Of `texts`, by id and role, it keeps those of each measure's extremes."""
        wanted = {d for measure in self.scores for ids in self.extremes(measure) for d in ids}

        def shortened(role: str, text: str) -> str:
            return f"{text[:_OPENING]}…" if role == "document" and len(text) > _OPENING else text

        examples = {
            document: {role: shortened(role, text) for role, text in given.items()}
            for document, given in texts.items()
            if document in wanted
        }
        return replace(self, examples=examples)


@dataclass(frozen=True, kw_only=True)
class TableCell(Cell):
    """A cell of a user's table. `problems` says, by id, why a summary gives no verdict."""

    problems: Mapping[str, str]


def draw_documents(
    documents: Iterable[tuple[str, str]], size: int | None, seed: int
) -> set[tuple[str, str]]:
    """So many ids of each test set. All its cells get the same ones, and so stay paired."""
    by_test: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for test, name in dict.fromkeys(documents):
        by_test[test].append((test, name))
    return {document for pool in by_test.values() for document in draw(pool, size, seed)}


def by_measure(rows: Sequence[Mapping[str, float | None]]) -> dict[str, list[float | None]]:
    measures = dict.fromkeys(measure for row in rows for measure in row)
    return {measure: [row.get(measure) for row in rows] for measure in measures}


@dataclass(frozen=True)
class Sample:
    draws: np.ndarray  # the observed mean, then each resample's; NaN where there are none
    n: int  # 0 if unknown


class CellRun(Run):
    """One test set's documents, with each of its cells in the place of a system."""

    def problem(self, row: ResultRow) -> str | None:
        known = row.get("error") or row.get("problem")
        return known or (None if len(row) > 1 else "It has no score.")


def cell_name(system: str, train: str | None) -> str:
    return system if train is None else f"{system}, trained on {train}"


def runs_by_test_set(cells: Iterable[Cell], seed: int, is_unfinished: bool) -> dict[str, Run]:
    """Return a run for each test set, of its cells that have a score for each document."""
    by_test: dict[str, dict[str, dict[str, ResultRow]]] = defaultdict(dict)
    for cell in (cell for cell in cells if cell.ids):
        problems = cell.problems if isinstance(cell, TableCell) else {}
        rows: dict[str, ResultRow] = {
            document: {"problem": problems[document]} if document in problems else {}
            for document in cell.ids
        }
        for measure in cell.scores:
            for document, score in cell.by_document(measure).items():
                rows[document][measure] = score
        by_test[cell.test][cell_name(cell.system, cell.train)] = rows
    runs: dict[str, Run] = {}
    for test, found in by_test.items():
        ids = sorted(set().union(*found.values()))
        aligned = {
            name: [{**rows.get(i, {}), "id": i} for i in ids] for name, rows in found.items()
        }
        if is_unfinished and not runs:
            ids.append(str(len(ids) + 1))
            for cell_rows in aligned.values():
                cell_rows.append({"id": ids[-1], "error": UNKNOWN_REST})
        runs[test] = CellRun(rows=aligned, basis=Basis.of(ids, {}), seed=seed)
    return runs


def bootstrap(cells: Iterable[Cell], runs: Mapping[str, Run], measure: str) -> dict[Place, Sample]:
    """All cells of a test set are resampled together, so that their differences are paired."""
    samples = {}
    by_test: dict[str, dict[Place, np.ndarray]] = defaultdict(dict)
    for cell in cells:
        if cell.ids and measure in cell.scores:
            name = cell_name(cell.system, cell.train)
            by_test[cell.test][cell.place] = runs[cell.test].values(name, measure)
        elif not cell.ids and (mean := cell.scores.get(measure, [None])[0]) is not None:
            samples[cell.place] = Sample(np.array([mean, *[np.nan] * RESAMPLES]), 0)
    for test, column in by_test.items():
        generator = np.random.default_rng([runs[test].seed, *test.encode()])
        resampled = _resample(np.array(list(column.values())), generator)
        for (place, scores), draws in zip(column.items(), resampled, strict=True):
            if (count := int(np.isfinite(scores).sum())) < FEW_ROWS:
                draws[1:] = np.nan
            if count:
                samples[place] = Sample(draws, count)
    return samples


def _resample(scores: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """`scores` has a row for each cell and a column for each document."""
    scores = scores[:, np.isfinite(scores).any(0)]
    if not (size := scores.shape[1]):
        return np.full((len(scores), 1 + RESAMPLES), np.nan)
    values, present = np.nan_to_num(scores), np.isfinite(scores).astype(float)

    def means(counts: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.asarray((values @ counts.T) / (present @ counts.T))

    resampled = (
        means(generator.multinomial(size, np.full(size, 1 / size), _DRAWS_AT_ONCE))
        for _ in range(RESAMPLES // _DRAWS_AT_ONCE)
    )
    return np.hstack([means(np.ones((1, size))), *resampled])
