"""The part of a study that is on show, and its tables for the page and the command line."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from core.cross_dataset.matrix import Matrix, Measured
from core.cross_dataset.study import RANKINGS, Study
from demo.labels import format_estimate, format_score, measure_title

Formatter = Callable[[float | None], str]

RANKING_TITLES = dict(zip(RANKINGS, ("In-dataset", "Stiffness", "Stableness %"), strict=True))

Table = tuple[list[str], list[list[str]]]


@dataclass(frozen=True)
class View:
    study: Study
    measure: str
    system: str
    against: str | None = None
    normalised: bool = False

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

    def name(self, system: str) -> str:
        return f"{system} (a ceiling)" if system in self.study.ceilings else system

    def format(self, value: float | None) -> str:
        in_percent = self.normalised and self.study.has_ratios(self.measure)
        return format_percent(value) if in_percent else self.format_raw(value)

    def format_raw(self, value: float | None) -> str:
        return "n/a" if value is None else f"{value:.{self._digits}f}"

    @cached_property
    def _digits(self) -> int:
        """By the scores' size, since a user's ROUGE may run to 1 or to 100."""
        matrices = (self.study.matrix(system, self.measure) for system in self.study.systems)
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


def with_interval(value: Measured | None, format_value: Formatter) -> str:
    if value is None or value.low is None:
        return format_value(value.mean if value else None)
    return f"{format_value(value.mean)} [{format_value(value.low)}, {format_value(value.high)}]"


def cell_table(matrix: Matrix, format_value: Formatter) -> Table:
    cells = matrix.cells
    lines = [
        [train, *(with_interval(cell, format_value) for cell in row)]
        for train, row in zip(matrix.datasets, cells, strict=True)
    ]
    counts = [sorted({c.n for c in column if c and c.n}) for column in zip(*cells, strict=True)]
    sizes = [
        " to ".join(dict.fromkeys(map(str, column_sizes[:1] + column_sizes[-1:]))) or "n/a"
        for column_sizes in counts
    ]
    return ["Trained on \\ tested on", *matrix.datasets], [*lines, ["n", *sizes]]


def standings_table(view: View) -> Table:
    study, ranks = view.study, view.study.rankings(view.measure)
    lines = []
    for system in study.systems:
        matrix, line = study.matrix(system, view.measure), [view.name(system)]
        for by in RANKINGS:
            text = with_interval(getattr(matrix, by), formatter(view, by))
            line.append(f"#{ranks[by][system]} · {text}" if system in ranks[by] else text)
        lines.append([*line, _test_documents(matrix)])
    if view.against:
        lines.append(_paired_line(view, view.against))
    return [measure_title(view.measure), *RANKING_TITLES.values(), "Test documents"], lines


def profile_table(study: Study) -> Table:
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


def _paired_line(view: View, against: str) -> list[str]:
    """Two systems' own intervals can overlap where that of their difference leaves out zero."""
    study, pair = view.study, (view.system, against, view.measure)
    raw = study.difference(*pair)
    # Stableness is the mean of the normalised cells.
    stableness = study.difference(*pair, normalised=True).stiffness
    return [
        f"{view.system} minus {against}",
        with_interval(raw.in_dataset, view.format_raw),
        with_interval(raw.stiffness, view.format_raw),
        with_interval(stableness if study.has_ratios(view.measure) else None, format_percent),
        _test_documents(raw),
    ]


def _test_documents(matrix: Matrix) -> str:
    return str((matrix.stiffness and matrix.stiffness.n) or "n/a")
