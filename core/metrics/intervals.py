"""Means and percentages, with 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from core.errors import InputError, check_stop

RESAMPLES = 2000
FEW_ROWS = 10  # fewer rows than this can all be equal by chance
_Z = 1.959964
_DRAWS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Estimate:
    """A mean over `n` rows, with its 95% interval. That is infinite if the rows are too few."""

    mean: float
    low: float
    high: float
    n: int

    def to_dict(self, scale: tuple[float | None, float | None] = (None, None)) -> dict[str, Any]:
        """Plain values. JSON has no infinity, so the ends of the measure's `scale` stand for it."""
        if math.isfinite(self.low):
            return asdict(self)
        return {**asdict(self), "low": scale[0], "high": scale[1], "too_few_rows": True}


def estimate(values: Sequence[float], seed: int = 0) -> Estimate:
    """The mean, with a bootstrap interval unless a few equal rows would make it claim certainty."""
    if len(values) < FEW_ROWS and min(values) == max(values):
        return Estimate(float(values[0]), -math.inf, math.inf, len(values))
    return bootstrap_mean(values, seed)


def bootstrap_mean(values: Sequence[float], seed: int) -> Estimate:
    """A seeded percentile bootstrap."""
    if seed < 0:
        raise InputError(f"The seed must not be negative, but is {seed}.")
    sample = np.asarray(values, dtype=np.float64)
    generator = np.random.default_rng(seed)
    block, means = max(1, _DRAWS_AT_ONCE // len(sample)), []
    for done in range(0, RESAMPLES, block):
        check_stop()
        means.append(generator.choice(sample, (min(block, RESAMPLES - done), len(sample))).mean(1))
    return Estimate(float(sample.mean()), *middle_95(np.concatenate(means)), len(sample))


def format_interval(estimate: Estimate, number_format: str) -> str:
    mean, low, high = (
        format(v, number_format) for v in (estimate.mean, estimate.low, estimate.high)
    )
    return f"{mean} [{low}, {high}]" if math.isfinite(estimate.low) else f"{mean} [too few rows]"


def middle_95(resampled: ArrayLike) -> tuple[float, float]:
    low, high = np.quantile(np.asarray(resampled), [0.025, 0.975]).tolist()
    return low, high


def percentage(hits: Sequence[bool]) -> Estimate:
    """With Wilson's interval, since a bootstrap of all hits or no hits would claim certainty."""
    n, share = len(hits), sum(hits) / len(hits)
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    reach = _Z * (share * (1 - share) / n + _Z**2 / (4 * n**2)) ** 0.5 / (1 + _Z**2 / n)
    low, high = max(0, min(share, centre - reach)), min(1, max(share, centre + reach))
    return Estimate(100 * share, 100 * low, 100 * high, n)


def paired_percentage(gaps: Sequence[float]) -> Estimate:
    """The gap between two percentages of the same rows, with Bonett and Price's interval.

    Each of `gaps` is 100, 0 or -100. A bootstrap claims too much when few of them are not 0.
    """
    n = len(gaps)
    up, down = ((sum(sign * gap > 0 for gap in gaps) + 1) / (n + 2) for sign in (1, -1))
    reach = _Z * ((up + down - (up - down) ** 2) / (n + 2)) ** 0.5
    mean, low, high = sum(gaps) / n, max(-1, up - down - reach), min(1, up - down + reach)
    return Estimate(mean, min(mean, 100 * low), max(mean, 100 * high), n)
