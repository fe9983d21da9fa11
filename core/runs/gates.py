"""Requirements such as `rouge1>=40`, which make a command a gate in continuous integration.

A gate passes only what it measured: while rows are missing, no requirement has a verdict.
"""

import difflib
import json
import logging
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from core.data.decoding import decode
from core.data.records import UNKNOWN_REST
from core.errors import InputError
from core.metrics.intervals import FEW_ROWS
from core.runs.migrations import upgrade_figures
from core.runs.run import Basis, Run
from core.signature import differences

log = logging.getLogger(__name__)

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
_PART = re.compile(r"\.(mean|low|high)$")
_DECIMALS = 9  # 0.1 + 0.2 must not fail a bound of 0.3.
_MOST_NAMED = 5  # rows

Figures = Mapping[str, Any]


class Ruling(NamedTuple):
    status: Literal["Met", "Failed", "No verdict"]
    sentence: str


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

    def __init__(
        self, requirements: Sequence[str], baseline: Path | None = None, allow_missing: int = 0
    ) -> None:
        self.requirements = list(map(Requirement.parse, requirements))
        self.allow_missing = allow_missing
        if any(requirement.is_change for requirement in self.requirements) != bool(baseline):
            raise InputError(f"A requirement on {_CHANGE}NAME and --baseline need each other.")
        self.baseline = _read_figures(baseline.expanduser()) if baseline else {}
        self._before = dict(_flattened(self.baseline))
        if baseline:
            self._check_baseline_rows()

    def _check_baseline_rows(self) -> None:
        changes = [wanted.name for wanted in self.requirements if wanted.is_change]
        names = [name for change in changes for name in _paths(change, self.baseline, self._before)]
        counts = (self._before.get(f"{_PART.sub('', name)}.missing") or 0 for name in names)
        if (missing := max([self.baseline["missing"], *counts])) > self.allow_missing:
            raise InputError(
                f"The baseline lacks {missing:,} of its rows, so a change would mean nothing: "
                "store a whole one, or pass --allow-missing."
            )
        if not self.baseline["inputs"]:
            log.warning("This older baseline does not say which rows it had: store it again.")

    def check_basis(self, basis: Basis) -> None:
        """Refuse a baseline of other rows, or one that was measured another way."""
        if not self.baseline:
            return
        found = [
            f"{name} {change}"
            for name, fields in self.baseline["measured_with"].items()
            if name in basis.signatures
            if (change := differences(fields, basis.signatures[name].fields))
        ]
        if (size := self.baseline["input_rows"]) not in (0, basis.size):
            found.append(f"it has {size} rows and this run has {basis.size}")
        elif self.baseline["inputs"] not in ("", basis.inputs):
            found.append("its rows hold other texts, from another file or another sample")
        if found:
            raise InputError(
                f"The baseline does not fit this run: {'; '.join(found)}. Store a new one."
            )

    def check(self, figures: Figures, runs: Sequence[Run]) -> list[Ruling]:
        """Rule on each requirement. `figures` is what `--json` prints of the `runs`."""
        now, rulings = dict(_flattened(figures)), []
        for wanted in self.requirements:
            measures = {m for run in runs for m in run.measures if f".{m}." in f".{wanted.name}."}
            lack = self._lack(runs, measures)
            if not (names := _paths(wanted.name, figures, now)) and not _lack(runs, measures):
                plain = [name for name in now if not re.search(r"\.(mean|low|high|n)$", name)]
                near = ", ".join(difflib.get_close_matches(wanted.name, plain, 5, cutoff=0))
                raise InputError(f"--json has no figure {wanted.name}. The nearest are {near}.")
            for name in names or [wanted.name]:
                no_verdict = Ruling("No verdict", f"{name} cannot be judged. {lack}")
                rulings.append(no_verdict if lack else self._rule(wanted, name, now))
        return rulings

    def _lack(self, runs: Sequence[Run], measures: set[str]) -> str | None:
        is_open = any(row.reason == UNKNOWN_REST for run in runs for row in run.lost())
        is_allowed = sum(run.missing(measures) for run in runs) <= self.allow_missing
        return None if is_allowed and not is_open else _lack(runs, measures)

    def _rule(self, wanted: Requirement, name: str, now: Figures) -> Ruling:
        value, figure = now.get(name), _PART.sub("", name)
        bound = f"{wanted.relation} {wanted.bound:g}"
        if now.get(f"{figure}.self_judged") or self._before.get(f"{figure}.self_judged"):
            advice = "Summarize again, or judge with another --faithfulness-model."
            return Ruling(
                "No verdict", f"{name} is by the judge that chose its sentences. {advice}"
            )
        if name.endswith((".low", ".high")) and now.get(f"{figure}.n", FEW_ROWS) < FEW_ROWS:
            return Ruling("Failed", f"{name} needs at least {FEW_ROWS} rows for its interval.")
        if value is None:
            return Ruling("No verdict", f"{name} has no value, and must be {bound}.")
        subject = f"{name}, before mending," if now.get(f"{figure}.before_mending") else name
        found = f"{subject} is {value:z.6g}, and must be {bound}."
        if wanted.is_change:
            if (old := self._before.get(name)) is None:
                raise InputError(f"The baseline has no figure {name}.")
            found = (
                f"{subject} went from {old:z.6g} to {value:z.6g}, and its change must be {bound}."
            )
            value -= old
        is_met = _OPERATORS[wanted.relation](round(value, _DECIMALS), wanted.bound)
        return Ruling("Met" if is_met else "Failed", found)


def _lack(runs: Sequence[Run], measures: set[str]) -> str | None:
    """Return sentences that count the missing rows and name the first of them, if there are any."""
    if not (missing := sum(run.missing(measures) for run in runs)):
        return None
    named = [f"{name} failed. {why}" for run in runs for name, why in run.failures.items()]
    named += [
        f"{row.system}: {row}" if len(run.rows) > 1 else str(row)
        for run in runs
        for row in run.lost(measures)[:_MOST_NAMED]
    ]
    size = sum(run.size for run in runs)
    return (
        f"There is no result for {missing:,} of {size:,} rows (see --allow-missing). "
        + " ".join(named[:_MOST_NAMED])
    )


def _paths(name: str, figures: Figures, flat: Figures) -> list[str]:
    """`systems.` may be left out. A name without a system stands for every system's figure."""
    for full in (name, f"systems.{name}"):
        if full in flat:
            return [full]
    ranked = (s for s in figures.get("systems", ()) if s not in figures.get("ceilings", ()))
    paths = [f"systems.{system}.{name}" for system in (*ranked, *figures.get("failures", ()))]
    return paths if any(path in flat for path in paths) else []


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, float | None]]:
    """Yield every number by its path of keys, joined by dots. An estimate stands for its mean."""
    if isinstance(value, Mapping) and "mean" in value:
        yield from _flattened(value["mean"], path)
    if isinstance(value, Mapping | list):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flattened(part, f"{path}.{key}" if path else str(key))
    elif value is None or isinstance(value, int | float):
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
    return upgrade_figures(figures, path)
