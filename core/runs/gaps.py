"""What the difference between two systems shows: a winner, a tie, or too little to tell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from core.metrics.intervals import FEW_ROWS, Estimate
from core.metrics.measures import HIGHER, describe, tie_margin

GapOutcome = Literal["sure", "tied", "unsettled"]

# A gap of this many standard errors is found four times in five, at 95% confidence.
_ERRORS_TO_DETECT = 2.8


def gap_outcome(low: float | None, high: float | None, margin: float) -> GapOutcome:
    """Return "sure" if an interval leaves out 0, "tied" if within `margin`, or "unsettled"."""
    if low is None or high is None:
        return "unsettled"
    if low > 0 or high < 0:
        return "sure"
    return "tied" if max(-low, high) <= margin else "unsettled"


@dataclass(frozen=True)
class Gap:
    """One system minus another, row by row.

    Attributes:
        wins: The number of rows on which the first system is better.
        losses: The number on which it is worse.
        spread: The standard deviation of the rows' differences.
    """

    measure: str
    estimate: Estimate
    wins: int
    losses: int
    spread: float

    @classmethod
    def of(cls, measure: str, estimate: Estimate, differences: Sequence[float]) -> "Gap":
        sign = describe(measure).better or HIGHER
        wins = sum(sign * difference > 0 for difference in differences)
        losses = sum(sign * difference < 0 for difference in differences)
        return cls(measure, estimate, wins, losses, float(np.std(differences)))

    def reversed(self) -> "Gap":
        mean = self.estimate
        opposite = Estimate(-mean.mean, -mean.high, -mean.low, mean.n)
        return replace(self, estimate=opposite, wins=self.losses, losses=self.wins)

    @property
    def outcome(self) -> GapOutcome:
        if self.estimate.n < FEW_ROWS:
            return "unsettled"
        return gap_outcome(self.estimate.low, self.estimate.high, tie_margin(self.measure))

    @property
    def rows_to_settle(self) -> int:
        """The rough number of rows that would prove this gap or, if it is tiny, a tie."""
        mean, margin = self.estimate, tie_margin(self.measure)
        size = max(abs(mean.mean), margin)
        if not size:
            return max(FEW_ROWS, 2 * mean.n)
        needed = (_ERRORS_TO_DETECT * self.spread / size) ** 2
        if math.isfinite(mean.low):
            # Where few rows differ, the interval is wider than their spread says.
            needed = max(needed, mean.n * (mean.high - mean.low) / 2 / size)
        needed = max(needed, FEW_ROWS, 1.5 * mean.n)
        unit = 10 ** math.floor(math.log10(needed))
        return int(math.ceil(needed / unit) * unit)
