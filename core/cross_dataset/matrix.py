"""CDEvalSumm's matrix U (Chen et al., 2020), with its stiffness and stableness."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from core.metrics.intervals import middle_95

if TYPE_CHECKING:
    import pandas as pd

_LEAST_USABLE_DRAWS = 0.95


@dataclass(frozen=True)
class Measured:
    """A mean with its 95% interval and `n`, which are None if it came without its rows."""

    mean: float
    low: float | None = None
    high: float | None = None
    n: int | None = None


@dataclass(frozen=True, eq=False)
class Matrix:
    """One system's scores, with a row for each training set and a column for each test set.

    A figure that needs a missing cell is None.
    """

    datasets: tuple[str, ...]
    _draws: np.ndarray = field(repr=False)  # [train, test, observed + resamples]
    _counts: np.ndarray = field(repr=False)  # [train, test]
    _has_ratios: bool = True  # a ratio of negative scores would rank the worse one higher
    _has_stableness: bool = True  # not if a score at home, its divisor, is next to nothing

    @property
    def cells(self) -> list[list[Measured | None]]:
        rows = zip(self._draws, self._counts, strict=True)
        return [list(map(_measured, draws, counts)) for draws, counts in rows]

    @property
    def in_dataset(self) -> Measured | None:
        """The diagonal's mean."""
        return _measured(self._diagonal.mean(0), self._documents)

    @property
    def stiffness(self) -> Measured | None:
        """The mean of all cells."""
        return _measured(self._draws.mean((0, 1)), self._documents)

    @property
    def stableness(self) -> Measured | None:
        """The mean of the cells as percentages of their columns' in-dataset cells."""
        is_defined = self._has_ratios and self._has_stableness
        return self.normalised().stiffness if is_defined else None

    def normalised(self) -> "Matrix":
        """Return the cells as percentages of their in-dataset cells, or as gaps if negative."""
        if not self._has_ratios:
            return replace(self, _draws=self._draws - self._diagonal)
        return replace(self, _draws=100 * self._draws / np.where(d := self._diagonal, d, np.nan))

    def __sub__(self, other: "Matrix") -> "Matrix":
        counts = np.minimum(self._counts, other._counts)
        return Matrix(self.datasets, self._draws - other._draws, counts, _has_ratios=False)

    def to_pandas(self) -> "pd.DataFrame":
        """Return a DataFrame of the cells' means."""
        import pandas as pd

        return pd.DataFrame(self._draws[..., 0], list(self.datasets), list(self.datasets))

    def to_dict(self) -> dict[str, Any]:
        cells = self.cells
        means = {name: getattr(self, name) for name in ("stiffness", "stableness", "in_dataset")}

        def interval(cell: Measured | None) -> list[float | None] | None:
            return None if cell is None or cell.low is None else [cell.low, cell.high]

        return {
            "cells": [[cell and cell.mean for cell in row] for row in cells],
            **{name: cell and cell.mean for name, cell in means.items()},
            "n": [[cell and cell.n for cell in row] for row in cells],
            "intervals": {
                "cells": [list(map(interval, row)) for row in cells],
                **{name: interval(cell) for name, cell in means.items()},
            },
        }

    @property
    def _diagonal(self) -> np.ndarray:
        return self._draws.diagonal().T

    @property
    def _documents(self) -> int:
        return int(self._counts.max(0).sum())


def _measured(draws: np.ndarray, count: int) -> Measured | None:
    """Return the observed value `draws[0]`, with an interval from the resamples that follow it."""
    if not np.isfinite(draws[0]):
        return None
    usable = draws[1:][np.isfinite(draws[1:])]
    if len(usable) < _LEAST_USABLE_DRAWS * len(draws[1:]):
        return Measured(float(draws[0]), n=int(count) or None)
    return Measured(float(draws[0]), *middle_95(usable), int(count))
