"""Several systems, each trained on several data sets and tested on all of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from core.cross_dataset.cells import (
    REFERENCES,
    Cell,
    CellKey,
    Resampled,
    bootstrap,
    runs_by_test_set,
)
from core.cross_dataset.matrix import Matrix, Measured
from core.errors import InputError
from core.metrics.intervals import RESAMPLES, Estimate, bootstrap_mean
from core.metrics.measures import HIGHER, describe
from core.runs.rows import Rows
from core.runs.run import Basis, Run

if TYPE_CHECKING:
    import pandas as pd

RANKINGS = ("in_dataset", "stiffness", "stableness")
CEILING, FAILED_TO_LEARN = "a ceiling", "failed to learn"  # the remarks in a table of cells

_SURELY_NO_FRACTION = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """The scores of systems across data sets, as `load_study` returns them."""

    datasets: tuple[str, ...]
    systems: tuple[str, ...]
    ceilings: tuple[str, ...] = ()  # systems that saw the references, and so are not ranked
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    seed: int = 0
    is_unfinished: bool = False  # whether the run that wrote it has more to write
    _has_given_scores: bool = False  # whether a user computed them, on a scale that we do not know
    _cells: Sequence[Cell] = field(repr=False)
    _samples: dict[str, dict[CellKey, Resampled]] = field(default_factory=dict, repr=False)

    @property
    def measures(self) -> tuple[str, ...]:
        scored = (cell.scores for cell in self._cells if cell.system != REFERENCES)
        return tuple(dict.fromkeys(measure for scores in scored for measure in scores))

    @property
    def _scored_cells(self) -> list[Cell]:
        shown = (None, *self.datasets)
        cells = (cell for cell in self._cells if cell.system != REFERENCES)
        return [cell for cell in cells if cell.train in shown and cell.test in shown]

    @cached_property
    def runs(self) -> dict[str, Run]:
        """A run for each test set, with every cell's score on each document."""
        return runs_by_test_set(self._scored_cells, self.seed, self.is_unfinished)

    @property
    def basis(self) -> Basis:
        inputs = ((test, row["id"]) for test, run in self.runs.items() for row in run.inputs)
        return Basis.of(inputs, {})

    def matrix(self, system: str, measure: str = "rouge1") -> Matrix:
        """Return one system's matrix for one measure. An unknown name raises `InputError`."""
        _require("system", system, self.systems)
        _require("measure", measure, self.measures)
        if measure not in self._samples:
            self._samples[measure] = bootstrap(self._scored_cells, self.runs, measure)
        samples, size = self._samples[measure], len(self.datasets)
        draws, counts = np.full((size, size, 1 + RESAMPLES), np.nan), np.zeros((size, size), int)
        for row, train in enumerate(self.datasets):
            for column, test in enumerate(self.datasets):
                untrained = samples.get(CellKey(system, None, test))
                if sample := samples.get(CellKey(system, train, test), untrained):
                    draws[row, column], counts[row, column] = sample.draws, sample.n
        learned = not self.failed_to_learn(system)
        return Matrix(self.datasets, draws, counts, self.has_ratios(measure), learned)

    def has_ratios(self, measure: str) -> bool:
        """Say whether a ratio of this measure's scores makes sense: no cell's mean is negative."""
        means = ([v for v in cell.scores.get(measure, ()) if v is not None] for cell in self._cells)
        return all(sum(values) >= 0 for values in means)

    def failed_to_learn(self, system: str) -> list[str]:
        """Return the training sets from which the system learned too little to be compared."""
        failed = {c.train for c in self._cells if c.system == system and c.failed_to_learn}
        return [name for name in self.datasets if name in failed]

    def difference(
        self, first: str, second: str, measure: str = "rouge1", *, normalised: bool = False
    ) -> Matrix:
        """Return the first system's matrix minus the second's, with paired intervals."""
        left, right = self.matrix(first, measure), self.matrix(second, measure)
        return left.normalised() - right.normalised() if normalised else left - right

    def rankings(self, measure: str = "rouge1") -> dict[str, dict[str, int]]:
        """Return the systems' ranks by each of `RANKINGS`, from their means and the best first."""
        matrices = {s: self.matrix(s, measure) for s in ranked_systems(self, measure)}
        sign = describe(measure).better or HIGHER
        return {by: rank({s: getattr(m, by) for s, m in matrices.items()}, sign) for by in RANKINGS}

    def profile(self, dataset: str) -> dict[str, Estimate]:
        """Return the mean bias and faithfulness scores of a data set's reference summaries."""
        _require("data set", dataset, self.datasets)
        return {
            measure: bootstrap_mean(list(values.values()), self.seed)
            for cell in self._cells
            if cell.key == (REFERENCES, None, dataset)
            for measure in cell.scores
            if (values := cell.by_document(measure))
        }

    def only(self, datasets: Iterable[str]) -> "Study":
        """Return the same study on these data sets alone."""
        chosen = tuple(dict.fromkeys(datasets))
        if not chosen:
            raise InputError("Choose at least one data set.")
        for name in chosen:
            _require("data set", name, self.datasets)
        return replace(self, datasets=chosen, _samples={})

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each system, measure and cell. `load_study` reads these as means."""
        return [
            row
            for system in self.systems
            for measure in self.measures
            for row in cell_rows(self, system, measure, self.matrix(system, measure))
        ]

    def to_pandas(self) -> "pd.DataFrame":
        """Return a DataFrame of `rows()`, with NaN where a cell is missing."""
        return Rows(self.rows()).to_pandas().replace({"n/a": np.nan}).infer_objects()

    def to_dict(self) -> dict[str, Any]:
        """Return what `summlab matrix --json` prints."""
        return {
            **self.basis.description(sum(run.missing() for run in self.runs.values())),
            "datasets": list(self.datasets),
            "systems": {
                system: {m: self.matrix(system, m).to_dict() for m in self.measures}
                for system in self.systems
            },
            "ceilings": list(self.ceilings),
            "failed_to_learn": {s: sets for s in self.systems if (sets := self.failed_to_learn(s))},
            "rankings": {measure: self.rankings(measure) for measure in self.measures},
            "profiles": {
                name: {measure: asdict(mean) for measure, mean in self.profile(name).items()}
                for name in self.datasets
            },
            "settings": dict(self.settings),
            "notes": list(self.notes),
        }


def ranked_systems(study: Study, measure: str) -> list[str]:
    """Return the systems that learned, saw no reference, and are on the measure's main scale."""
    left_out = {*study.ceilings, *off_scale_systems(study, measure)}
    return [s for s in study.systems if s not in left_out and not study.failed_to_learn(s)]


def top_scores(study: Study, measure: str) -> dict[str, float]:
    """Return each system's highest score, if the user computed them and none is negative."""
    tops: dict[str, float] = {}
    for cell in study._cells if study._has_given_scores and study.has_ratios(measure) else ():
        for score in filter(None, cell.scores.get(measure, ())):
            tops[cell.system] = max(score, tops.get(cell.system, 0))
    return tops


def fraction_systems(study: Study, measure: str) -> list[str]:
    """Return the systems whose scores, as the user gave them, all lie between 0 and 1."""
    return [system for system, top in top_scores(study, measure).items() if top <= 1]


def off_scale_systems(study: Study, measure: str) -> list[str]:
    """Return the systems that seem to have fractions where others have percentages."""
    is_mixed = max(top_scores(study, measure).values(), default=0) > _SURELY_NO_FRACTION
    is_score = describe(measure).better == HIGHER  # A rate of faults may well be near 0.
    return fraction_systems(study, measure) if is_mixed and is_score else []


class ScoredSummary(NamedTuple):
    score: float
    texts: Mapping[str, str]  # by role


def cell_examples(
    study: Study, system: str, train: str, test: str, measure: str
) -> tuple[list[ScoredSummary], list[ScoredSummary]]:
    """Return a cell's summaries with the highest and the lowest scores, if their texts are kept."""
    for cell in study._cells:
        if cell.key in ((system, train, test), (system, None, test)):
            scores, texts = cell.by_document(measure), cell.examples
            high, low = (
                [ScoredSummary(scores[d], texts[d]) for d in ids if d in texts]
                for ids in cell.extremes(measure)
            )
            return high, low
    return [], []


def rank(scores: Mapping[str, Measured | None], sign: int) -> dict[str, int]:
    """Rank the scores, the highest first if `sign` is 1. Equal ones share a rank; None has none."""
    means = {name: round(sign * score.mean, 9) for name, score in scores.items() if score}
    ordered = sorted(means, key=lambda name: -means[name])
    return {name: 1 + sum(other > means[name] for other in means.values()) for name in ordered}


def cell_rows(study: Study, system: str, measure: str, matrix: Matrix) -> list[dict[str, Any]]:
    """Return a row for each cell, with a `remark` where the system is not to be ranked."""
    remarks = dict.fromkeys(study.failed_to_learn(system), FAILED_TO_LEARN)
    remarks |= dict.fromkeys(study.datasets if system in study.ceilings else (), CEILING)
    return [
        {"system": system, "measure": measure, "train": train, "test": test, **_fields(cell)}
        | ({"remark": remarks[train]} if train in remarks else {})
        for train, row in zip(matrix.datasets, matrix.cells, strict=True)
        for test, cell in zip(matrix.datasets, row, strict=True)
    ]


def _fields(cell: Measured | None) -> dict[str, Any]:
    known = asdict(cell) if cell else {}
    names = {"score": "mean", "low": "low", "high": "high", "n": "n"}
    return {column: "n/a" if known.get(n) is None else known[n] for column, n in names.items()}


def _require(kind: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise InputError(f"There is no {kind} {name!r} in these results: use {', '.join(known)}.")
