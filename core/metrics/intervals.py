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
_MOST_RESAMPLED = 2000  # rows


@dataclass(frozen=True)
class Estimate:
    """Holds a mean over `n` rows and its 95% interval, which is infinite for too few rows."""

    mean: float
    low: float
    high: float
    n: int

    def to_dict(self, scale: tuple[float | None, float | None] = (None, None)) -> dict[str, Any]:
        """Return the fields for JSON, with the ends of the measure's `scale` for infinity."""
        if math.isfinite(self.low):
            return asdict(self)
        return {**asdict(self), "low": scale[0], "high": scale[1], "too_few_rows": True}


def estimate(values: Sequence[float], seed: int = 0) -> Estimate:
    """Return the mean with a bootstrap interval, or with none if a few rows are all equal."""
    if len(values) < FEW_ROWS and min(values) == max(values):
        return Estimate(float(values[0]), -math.inf, math.inf, len(values))
    return bootstrap_mean(values, seed)


def estimate_gap(gaps: Sequence[float], seed: int, is_share: bool = False) -> Estimate:
    """Return the mean of paired differences. With few rows its interval is infinite."""
    if len(gaps) < FEW_ROWS:
        return Estimate(float(np.mean(gaps)), -math.inf, math.inf, len(gaps))
    return paired_percentage(gaps) if is_share else bootstrap_mean(gaps, seed)


def bootstrap_mean(values: Sequence[float], seed: int) -> Estimate:
    """Return the mean with a percentile bootstrap or, for many rows, a normal interval."""
    if seed < 0:
        raise InputError(f"The seed must not be negative, but is {seed}.")
    sample = np.asarray(values, dtype=np.float64)
    mean, size = float(sample.mean()), len(sample)
    if size > _MOST_RESAMPLED:
        half_width = _Z * float(sample.std()) / math.sqrt(size)
        return Estimate(mean, mean - half_width, mean + half_width, size)
    check_stop()
    resampled = np.random.default_rng(seed).choice(sample, (RESAMPLES, size)).mean(1)
    return Estimate(mean, *middle_95(resampled), size)


def format_interval(estimate: Estimate, number_format: str) -> str:
    numbers = estimate.mean, estimate.low, estimate.high
    mean, low, high = (format(number, number_format) for number in numbers)
    return f"{mean} [{low}, {high}]" if math.isfinite(estimate.low) else f"{mean} [too few rows]"


def middle_95(resampled: ArrayLike) -> tuple[float, float]:
    low, high = np.quantile(np.asarray(resampled), [0.025, 0.975]).tolist()
    return low, high


def percentage(hits: Sequence[bool]) -> Estimate:
    """Return the percentage of hits with Wilson's interval, which is sound at 0 and 100 too."""
    n, share = len(hits), sum(hits) / len(hits)
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half_width = _Z * (share * (1 - share) / n + _Z**2 / (4 * n**2)) ** 0.5 / (1 + _Z**2 / n)
    low, high = max(0, min(share, centre - half_width)), min(1, max(share, centre + half_width))
    return Estimate(100 * share, 100 * low, 100 * high, n)


def paired_percentage(gaps: Sequence[float]) -> Estimate:
    """Return the gap between two percentages of the same rows, with Bonett-Price's interval.

    Each of `gaps` is 100, 0 or -100. A bootstrap claims too much when few of them are not 0.
    """
    n = len(gaps)
    up, down = ((sum(sign * gap > 0 for gap in gaps) + 1) / (n + 2) for sign in (1, -1))
    half_width = _Z * ((up + down - (up - down) ** 2) / (n + 2)) ** 0.5
    mean, low, high = sum(gaps) / n, max(-1, up - down - half_width), min(1, up - down + half_width)
    return Estimate(mean, min(mean, 100 * low), max(mean, 100 * high), n)
