"""A bound on a figure, such as `rouge1>=40`, as gates and checks write it."""

import operator
import re
from dataclasses import dataclass
from functools import lru_cache

from core.errors import InputError

CHANGE = "change."

_OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_REQUIREMENT = re.compile(r"\s*(.+?)\s*(>=|<=|==|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*%?\s*")
_DECIMALS = 9  # 0.1 + 0.2 must not fail a bound of 0.3.


@dataclass(frozen=True)
class Requirement:
    name: str
    relation: str
    bound: float
    is_change: bool  # whether it bounds the change from a baseline

    @staticmethod
    @lru_cache
    def parse(text: str) -> "Requirement":
        if not (parts := _REQUIREMENT.fullmatch(text[:1000])):
            raise InputError(
                f"Write the requirement {text!r} as 'NAME>=VALUE', in quotes, since a shell takes "
                "> and < for redirections."
            )
        name = parts[1].removeprefix(CHANGE)
        return Requirement(name, parts[2], float(parts[3]), is_change=name != parts[1])

    @property
    def bound_text(self) -> str:
        return f"{self.relation} {self.bound:g}"

    def is_met(self, value: float) -> bool:
        return bool(_OPERATORS[self.relation](round(value, _DECIMALS), self.bound))
