"""Several systems, each trained on several data sets and tested on all of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from core.cross_dataset.cells import REFERENCES, Cell, Place, Sample, bootstrap, runs_by_test_set
from core.cross_dataset.matrix import Matrix, Measured
from core.data.columns import plain_name
from core.errors import InputError
from core.metrics.intervals import RESAMPLES, Estimate, bootstrap_mean
from core.metrics.measures import HIGHER, describe
from core.runs.rows import Rows
from core.runs.run import Basis, Run

if TYPE_CHECKING:
    import pandas as pd

RANKINGS = ("in_dataset", "stiffness", "stableness")
OURS = " (ours)"  # after the names of our systems, where they stand beside a user's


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
    _cells: Sequence[Cell] = field(repr=False)
    _samples: dict[str, dict[Place, Sample]] = field(default_factory=dict, repr=False)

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
                if sample := samples.get((system, train, test)) or samples.get(
                    (system, None, test)
                ):
                    draws[row, column], counts[row, column] = sample.draws, sample.n
        learned = not self.failed_to_learn(system)
        return Matrix(self.datasets, draws, counts, self.has_ratios(measure), learned)

    def has_ratios(self, measure: str) -> bool:
        """Say whether the measure's scores can be divided, which negative ones cannot."""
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
        ours, theirs = self.matrix(first, measure), self.matrix(second, measure)
        return ours.normalised() - theirs.normalised() if normalised else ours - theirs

    def rankings(self, measure: str = "rouge1") -> dict[str, dict[str, int]]:
        """Return the systems' ranks by each of `RANKINGS`, from their means and the best first."""
        matrices = {s: self.matrix(s, measure) for s in ranked_systems(self)}
        sign = describe(measure).better or HIGHER
        return {by: rank({s: getattr(m, by) for s, m in matrices.items()}, sign) for by in RANKINGS}

    def profile(self, dataset: str) -> dict[str, Estimate]:
        """Return the mean bias and faithfulness scores of a data set's reference summaries."""
        _require("data set", dataset, self.datasets)
        return {
            measure: bootstrap_mean(list(values.values()), self.seed)
            for cell in self._cells
            if cell.place == (REFERENCES, None, dataset)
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
            for row in cell_rows(system, measure, self.matrix(system, measure))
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


def ranked_systems(study: Study) -> list[str]:
    return [s for s in study.systems if s not in study.ceilings and not study.failed_to_learn(s)]


class ScoredSummary(NamedTuple):
    score: float
    texts: Mapping[str, str]  # by role


def cell_examples(
    study: Study, system: str, train: str, test: str, measure: str
) -> tuple[list[ScoredSummary], list[ScoredSummary]]:
    """Return a cell's summaries with the highest and the lowest scores, if their texts are kept."""
    for cell in study._cells:
        if cell.place in ((system, train, test), (system, None, test)):
            scores, texts = cell.by_document(measure), cell.examples
            high, low = (
                [ScoredSummary(scores[d], texts[d]) for d in ids if d in texts]
                for ids in cell.extremes(measure)
            )
            return high, low
    return [], []


def beside(ours: Study, theirs: Study) -> Study:
    """Return a user's study with our systems added, on the data sets that both studies have."""
    spelling = {plain_name(name): name for name in theirs.datasets}
    shared = {
        name: spelling[plain_name(name)] for name in ours.datasets if plain_name(name) in spelling
    }
    if not shared or not set(ours.measures) & set(theirs.measures):
        note = "Our systems are not shown, since they share no data set and measure with yours."
        return replace(theirs, notes=(*theirs.notes, note))
    names = {system: system + OURS for system in ours.systems}
    cells = [
        # Other ids, since the documents are not known to be the same, and must not be paired.
        replace(
            cell, system=names[cell.system], train=cell.train and shared[cell.train],
            test=shared[cell.test], ids=[f"ours:{document}" for document in cell.ids],
        )
        for cell in ours._cells
        if cell.system in names and cell.test in shared and cell.train in (None, *shared)
    ]  # fmt: skip
    described = {names[system]: about for system, about in ours.settings["systems"].items()}
    note = (
        "The systems marked (ours) are few-shot runs, scored on our own samples of these data "
        "sets. Unless yours has the same documents and scale, compare the two only roughly."
    )
    return replace(
        theirs,
        systems=(*names.values(), *theirs.systems),
        ceilings=(*(names[system] for system in ours.ceilings), *theirs.ceilings),
        settings={
            **theirs.settings,
            "systems": {**described, **theirs.settings.get("systems", {})},
        },
        notes=(*theirs.notes, note),
        _cells=[*theirs._cells, *cells],
        _samples={},
    )


def rank(scores: Mapping[str, Measured | None], sign: int) -> dict[str, int]:
    """Rank the scores, the highest first if `sign` is 1. Equal ones share a rank; None has none."""
    means = {name: round(sign * score.mean, 9) for name, score in scores.items() if score}
    ordered = sorted(means, key=lambda name: -means[name])
    return {name: 1 + sum(other > means[name] for other in means.values()) for name in ordered}


def cell_rows(system: str, measure: str, matrix: Matrix) -> list[dict[str, Any]]:
    return [
        {"system": system, "measure": measure, "train": train, "test": test, **_fields(cell)}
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
