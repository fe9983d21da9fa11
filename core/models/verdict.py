"""A classifier's answer about one text, whatever kind of model gave it."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    probabilities: Mapping[str, float]  # by label
