"""The part of a study that is on show, and its tables for the page and the command line."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from core.cross_dataset.matrix import Matrix, Measured
from core.cross_dataset.study import CEILING, RANKINGS, Study, cell_rows, ranked_systems
from core.metrics.intervals import FEW_ROWS
from core.metrics.measures import (
    HIGHER,
    NEITHER,
    describe,
    format_estimate,
    format_score,
    measure_title,
)
from core.report.plots import Formatter, side_of_zero, with_interval

FAILED = "†"  # after a system or a training set, where a network failed to learn

TextTable = tuple[list[str], list[list[str]]]


@dataclass(frozen=True)
class View:
    """A choice from a study: a measure, a system, and perhaps another system to subtract."""

    study: Study
    measure: str
    system: str
    against: str | None = None
    normalised: bool = False
    shows_failed: bool = True  # whether the other systems that failed to learn are on show

    @property
    def systems(self) -> list[str]:
        return [
            system
            for system in self.study.systems
            if self.shows_failed
            or system in (self.system, self.against)
            or not self.study.failed_to_learn(system)
        ]

    @property
    def matrix(self) -> Matrix:
        raw = self.study.matrix(self.system, self.measure)
        return raw.normalised() if self.normalised else raw

    @property
    def difference(self) -> Matrix | None:
        if not self.against:
            return None
        return self.study.difference(
            self.system, self.against, self.measure, normalised=self.normalised
        )

    @property
    def title(self) -> str:
        return f"{self.name(self.system)}: {self._scale}"

    @property
    def difference_title(self) -> str:
        return f"{self.system} minus {self.against}: {self._scale}"

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each cell of every system on this scale, and of the difference."""
        matrices = {s: replace(self, system=s).matrix for s in self.systems}
        if difference := self.difference:
            matrices[f"{self.system} minus {self.against}"] = difference
        measure = self._scale if self.normalised else self.measure
        return [row for s, m in matrices.items() for row in cell_rows(self.study, s, measure, m)]

    def name(self, system: str) -> str:
        """Return the system's name, marked if it failed to learn or is a ceiling."""
        if self.study.failed_to_learn(system):
            return f"{system} {FAILED}"
        return f"{system} ({CEILING})" if system in self.study.ceilings else system

    def row_names(self, of_difference: bool = False) -> list[str]:
        """Return the training sets, each marked if a system on show failed to learn from it."""
        systems = [self.system, self.against or ""] if of_difference else [self.system]
        failed = {name for system in systems for name in self.study.failed_to_learn(system)}
        return [f"{name} {FAILED}" if name in failed else name for name in self.study.datasets]

    def format(self, value: float | None) -> str:
        in_percent = self.normalised and self.study.has_ratios(self.measure)
        return format_percent(value) if in_percent else self.format_raw(value)

    def format_raw(self, value: float | None) -> str:
        return "n/a" if value is None else f"{value:z.{self._digits}f}"

    def mean(self, system: str, by: str) -> Measured | None:
        """Return the system's in-dataset mean, stiffness or stableness, as `by` names."""
        return getattr(self._matrices[system], by)

    def gap(self, first: str, second: str, by: str) -> Measured | None:
        """Return the first system's `mean` minus the second's, with a paired interval."""
        left, right = self._matrices[first], self._matrices[second]
        if by != "stableness":
            return getattr(left - right, by)
        if not (self.mean(first, by) and self.mean(second, by)):
            return None
        # Stableness is the mean of the normalised cells.
        return (left.normalised() - right.normalised()).stiffness

    def ranks(self, by: str) -> dict[str, int]:
        """Return each system's rank: one more than the number of systems that are surely better."""
        if (better := describe(self.measure).better) == NEITHER:
            return {}
        systems = ranked_systems(self.study, self.measure)
        means = {s: better * mean.mean for s in systems if (mean := self.mean(s, by))}

        def beats(first: str, second: str) -> bool:
            if round(means[first] - means[second], 9) <= 0:
                return False
            gap = self.gap(first, second, by)
            # Bare means have no interval, and are taken at their word. Too few rows are not.
            if not (gap and gap.n):
                return True
            return gap.n >= FEW_ROWS * len(self.study.datasets) and side_of_zero(gap) != 0

        ordered = sorted(means, key=lambda system: -means[system])
        return {system: 1 + sum(beats(other, system) for other in means) for system in ordered}

    def in_rank_order(self, by: str) -> list[str]:
        """Return the systems on show, the best first. Those without a rank come last."""
        better = describe(self.measure).better or HIGHER
        ranked = ranked_systems(self.study, self.measure)

        def order(system: str) -> tuple[bool, bool, float]:
            mean = self.mean(system, by)
            return mean is None, system not in ranked, -better * mean.mean if mean else 0

        return sorted(self.systems, key=order)

    @cached_property
    def _matrices(self) -> dict[str, Matrix]:
        return {system: self.study.matrix(system, self.measure) for system in self.study.systems}

    @cached_property
    def _digits(self) -> int:
        """The decimals to show, chosen by the scores' size, since ROUGE may run to 1 or to 100."""
        matrices = self._matrices.values()
        sizes = [
            abs(cell.mean) for matrix in matrices for row in matrix.cells for cell in row if cell
        ]
        return 1 if max(sizes, default=0) >= 10 else 2 if max(sizes, default=0) > 1 else 3

    @property
    def _scale(self) -> str:
        share = "% of" if self.study.has_ratios(self.measure) else "gap to"
        return measure_title(self.measure) + (f", {share} in-dataset" if self.normalised else "")


def format_percent(value: float | None) -> str:
    return format_score("", value)


def cell_table(view: View, of_difference: bool = False) -> TextTable:
    """Return the header and lines of the matrix on show, with intervals and sample sizes."""
    matrix = (of_difference and view.difference) or view.matrix
    cells = matrix.cells
    lines = [
        [train, *(with_interval(cell, view.format) for cell in row)]
        for train, row in zip(view.row_names(of_difference), cells, strict=True)
    ]
    counts = [sorted({c.n for c in column if c and c.n}) for column in zip(*cells, strict=True)]
    sizes = [" to ".join(dict.fromkeys(map(str, n[:1] + n[-1:]))) or "n/a" for n in counts]
    return ["Trained on \\ tested on", *matrix.datasets], [*lines, ["n", *sizes]]


def standings_table(view: View) -> TextTable:
    """Return the header and lines of each system's means and ranks, in rank order."""
    ranks = {by: view.ranks(by) for by in RANKINGS}

    def cell(system: str, by: str) -> str:
        text = with_interval(view.mean(system, by), formatter(view, by))
        if (rank := ranks[by].get(system)) is None:
            return text
        is_shared = list(ranks[by].values()).count(rank) > 1
        return f"#{rank} shared · {text}" if is_shared else f"#{rank} · {text}"

    def size(value: Measured | None) -> str:
        return str((value and value.n) or "n/a")

    by_mean = view.in_rank_order("stiffness")
    lines = [
        [view.name(s), *(cell(s, by) for by in RANKINGS), size(view.mean(s, "stiffness"))]
        for s in sorted(by_mean, key=lambda system: ranks["stiffness"].get(system, math.inf))
    ]
    if view.against:
        gaps = {by: view.gap(view.system, view.against, by) for by in RANKINGS}
        texts = (with_interval(gap, formatter(view, by)) for by, gap in gaps.items())
        lines.append([f"{view.system} minus {view.against}", *texts, size(gaps["stiffness"])])
    return [measure_title(view.measure), *map(measure_title, RANKINGS), "Test documents"], lines


def profile_table(study: Study) -> TextTable:
    """Return the header and lines of the measures of each data set's references."""
    profiles = {name: study.profile(name) for name in study.datasets}
    measures = dict.fromkeys(measure for profile in profiles.values() for measure in profile)
    lines = [
        [
            measure_title(measure),
            *(format_estimate(measure, profile.get(measure)) for profile in profiles.values()),
            str(min(profile[measure].n for profile in profiles.values() if measure in profile)),
        ]
        for measure in measures
    ]
    return ["The references of", *profiles, "Least n"], lines


def formatter(view: View, ranking: str) -> Formatter:
    return format_percent if ranking == "stableness" else view.format_raw


def first_view(study: Study, measure: str | None = None) -> View:
    """Return the opening view, which compares the last two systems that have all their cells."""
    measure = measure or study.measures[0]
    whole = [s for s in ranked_systems(study, measure) if study.matrix(s, measure).stiffness]
    system, *rest = (whole or ranked_systems(study, measure) or list(study.systems))[::-1]
    return View(study, measure, system, rest[0] if rest else "")
