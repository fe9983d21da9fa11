"""Means with seeded bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.errors import InputError

RESAMPLES = 2000
_DRAWS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Estimate:
    """A mean over `n` rows, with its 95% percentile interval."""

    mean: float
    low: float
    high: float
    n: int


def estimate(values: Sequence[float], seed: int = 0) -> Estimate:
    if seed < 0:
        raise InputError(f"The seed must not be negative, but is {seed}.")
    sample = np.asarray(values, dtype=np.float64)
    generator = np.random.default_rng(seed)
    block = max(1, _DRAWS_AT_ONCE // len(sample))
    means = [
        generator.choice(sample, (min(block, RESAMPLES - done), len(sample))).mean(axis=1)
        for done in range(0, RESAMPLES, block)
    ]
    low, high = np.quantile(np.concatenate(means), [0.025, 0.975])
    return Estimate(float(sample.mean()), float(low), float(high), len(sample))
