"""Requirements such as `rouge1>=40`, which make a command a gate in continuous integration."""

import difflib
import json
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.data.decoding import decode
from core.errors import InputError

FIGURES_FILE = "comparison.json"  # in a comparison's folder

_CHANGE = "change."
_OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_REQUIREMENT = re.compile(r"\s*(.+?)\s*(>=|<=|==|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*%?\s*")
_MOST_UNANSWERED = 0.1  # writing nothing must not be a way to pass
_NOISE = 9  # decimals; 0.1 + 0.2 must not fail a bound of 0.3

Figures = Mapping[str, Any]


@dataclass(frozen=True)
class Requirement:
    name: str
    relation: str
    bound: float
    is_change: bool

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        if not (parts := _REQUIREMENT.fullmatch(text)):
            raise InputError(
                f"Write the requirement {text!r} as 'NAME>=VALUE', in quotes, since a shell takes "
                "> and < for redirections."
            )
        name = parts[1].removeprefix(_CHANGE)
        return cls(name, parts[2], float(parts[3]), is_change=name != parts[1])


class Gate:
    """It is made before a run, so that a mistake in a requirement does not wait for the end."""

    def __init__(self, requirements: Sequence[str], baseline: Path | None) -> None:
        self.requirements = list(map(Requirement.parse, requirements))
        if any(requirement.is_change for requirement in self.requirements) != bool(baseline):
            raise InputError(f"A requirement on {_CHANGE}NAME and --baseline need each other.")
        self.baseline = _read_figures(baseline.expanduser()) if baseline else {}

    def check(self, figures: Figures) -> list[tuple[bool, str]]:
        """Whether each requirement is met, with a sentence that says what was found."""
        if self.baseline.get("n") not in (None, figures.get("n")):
            raise InputError(
                f"The baseline has {self.baseline['n']} rows and this run has {figures.get('n')}, "
                "so a change would mean nothing: store a new baseline on these rows."
            )
        now, before = dict(_flattened(figures)), dict(_flattened(self.baseline))
        failed = [f"systems.{name}" for name in figures.get("failures", ())]
        return [
            _outcome(requirement, name, now, before)
            for requirement in self.requirements
            for name in _named(requirement.name, now, [*_systems(figures), *failed], failed)
        ]


def _outcome(wanted: Requirement, name: str, now: Figures, before: Figures) -> tuple[bool, str]:
    value, bound = now.get(name), f"{wanted.relation} {wanted.bound:g}"
    if value is None:
        return False, f"{name} has no value, and must be {bound}."
    measure = re.sub(r"\.(mean|low|high)$", "", name)
    unanswered, scored = (now.get(f"{measure}.{key}") or 0 for key in ("unanswered", "n"))
    if unanswered > _MOST_UNANSWERED * (unanswered + scored):
        return False, f"{name} cannot be trusted: it leaves out {unanswered} rows with no summary."
    found = f"{name} is {value:z.6g}, and must be {bound}."
    if wanted.is_change:
        if (old := before.get(name)) is None:
            raise InputError(f"The baseline has no figure {name}.")
        found = f"{name} went from {old:z.6g} to {value:z.6g}, and its change must be {bound}."
        value -= old
    return _OPERATORS[wanted.relation](round(value, _NOISE), wanted.bound), found


def _named(name: str, figures: Figures, systems: Sequence[str], failed: Sequence[str]) -> list[str]:
    """`systems.` may be left out. A name without a system stands for every system's figure."""
    for full in (name, f"systems.{name}"):
        if full in figures or any(f"{system}." in f"{full}." for system in failed):
            return [full]
    if any(f"{system}.{name}" in figures for system in systems):
        return [f"{system}.{name}" for system in systems]
    plain = [known for known in figures if not known.endswith((".mean", ".low", ".high", ".n"))]
    near = difflib.get_close_matches(name, plain, 5, cutoff=0)
    raise InputError(f"--json has no figure {name}. The nearest are {', '.join(near)}.")


def _systems(figures: Figures) -> list[str]:
    unranked = figures.get("ceilings", ())
    return [f"systems.{name}" for name in figures.get("systems", ()) if name not in unranked]


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, float | None]]:
    """Every number by its path, with dots between the keys. An estimate stands for its mean."""
    if isinstance(value, Mapping) and "mean" in value:
        yield from _flattened(value["mean"], path)
    if isinstance(value, Mapping | list):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flattened(part, f"{path}.{key}" if path else str(key))
    elif value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        yield path, value


def _read_figures(path: Path) -> Figures:
    path = path / FIGURES_FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"There is no baseline {path}.")
    try:
        figures = json.loads(decode(path.read_bytes(), str(path)))
    except ValueError:
        figures = None
    if not isinstance(figures, dict) or "input_digest" in figures:
        raise InputError(f"The baseline {path} must hold what the command prints with --json.")
    return figures
