"""One system's scores on one test set, and their bootstrap."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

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


class CellKey(NamedTuple):
    system: str
    train: str | None
    test: str


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One system's scores on one test set: one for each of `ids`, or without ids only the mean."""

    system: str
    train: str | None  # None for a system that learns nothing, and so stands in every row
    test: str
    scores: Mapping[str, Sequence[float | None]]
    ids: Sequence[str] = ()
    examples: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # texts by id and role
    failed_to_learn: bool = False  # judged at home, and then true of the whole row

    @property
    def key(self) -> CellKey:
        return CellKey(self.system, self.train, self.test)

    def by_document(self, measure: str) -> dict[str, float]:
        """Return a measure's scores by document id, without the missing ones."""
        pairs = zip(self.ids, self.scores.get(measure, ()), strict=False)
        return {document: value for document, value in pairs if value is not None}

    def extremes(self, measure: str) -> tuple[list[str], list[str]]:
        """Return the ids with the highest scores, and those with the lowest. No id is in both."""
        scores = self.by_document(measure)
        ordered = sorted(scores, key=lambda document: -scores[document])
        top = min(_EXAMPLES, (len(ordered) + 1) // 2)
        return ordered[:top], ordered[top:][::-1][:_EXAMPLES]

    def only(self, documents: Collection[tuple[str, str]]) -> "Cell":
        """Return the cell on these pairs of test set and id. A cell without ids stays whole."""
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
        """Return the cell with the `texts`, by id and role, of its best and worst summaries."""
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
    """Draw `size` pairs of test set and id from each test set, for all its cells to share."""
    by_test: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for test, name in dict.fromkeys(documents):
        by_test[test].append((test, name))
    return {document for pool in by_test.values() for document in draw(pool, size, seed)}


def by_measure(rows: Sequence[Mapping[str, float | None]]) -> dict[str, list[float | None]]:
    """Turn each document's scores by measure into each measure's list of scores."""
    measures = dict.fromkeys(measure for row in rows for measure in row)
    return {measure: [row.get(measure) for row in rows] for measure in measures}


@dataclass(frozen=True)
class Resampled:
    draws: np.ndarray  # the observed mean, then each resample's; NaN where there are none
    n: int  # 0 if unknown


class CellRun(Run):
    """A run on one test set, whose "systems" are the cells that were tested on it."""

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


def bootstrap(
    cells: Iterable[Cell], runs: Mapping[str, Run], measure: str
) -> dict[CellKey, Resampled]:
    """Return each cell's resampled means. A test set's cells share draws, so gaps are paired."""
    samples = {}
    by_test: dict[str, dict[CellKey, np.ndarray]] = defaultdict(dict)
    for cell in cells:
        if cell.ids and measure in cell.scores:
            name = cell_name(cell.system, cell.train)
            by_test[cell.test][cell.key] = runs[cell.test].values(name, measure)
        elif not cell.ids and (mean := cell.scores.get(measure, [None])[0]) is not None:
            samples[cell.key] = Resampled(np.array([mean, *[np.nan] * RESAMPLES]), 0)
    for test, column in by_test.items():
        generator = np.random.default_rng([runs[test].seed, *test.encode()])
        resampled = _resample(np.array(list(column.values())), generator)
        for (key, scores), draws in zip(column.items(), resampled, strict=True):
            if (count := int(np.isfinite(scores).sum())) < FEW_ROWS:
                draws[1:] = np.nan
            if count:
                samples[key] = Resampled(draws, count)
    return samples


def _resample(scores: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Turn scores [cell, document] into means [cell, observed + resamples], skipping NaN."""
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
