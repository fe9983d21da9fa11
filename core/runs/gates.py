"""Requirements such as `rouge1>=40`, which make a command a gate in continuous integration.

A gate passes only what it measured: while rows are missing, no requirement has a verdict.
"""

import difflib
import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from core.data.decoding import decode
from core.data.records import UNKNOWN_REST
from core.data.table import counted
from core.errors import InputError
from core.metrics.intervals import FEW_ROWS
from core.runs.migrations import upgrade_figures
from core.runs.requirement import CHANGE, Requirement
from core.runs.run import Basis, Run
from core.signature import Signature

log = logging.getLogger(__name__)

FIGURES_FILE = "comparison.json"  # in a comparison's folder

_PART = re.compile(r"\.(mean|low|high)$")
_MOST_NAMED, _MOST_IDS = 5, 20  # rows that are lost, and that fail
_IDS_OF = {"newly_failing": "regressions", "failing": "failing_rows", "flaky": "flaky_rows"}

Figures = Mapping[str, Any]


class Ruling(NamedTuple):
    status: Literal["Met", "Failed", "No verdict"]
    sentence: str


class Gate:
    """Rules on requirements. It is made before a run, so that a mistake shows early.

    Args:
        baseline: An earlier run's figures, for the requirements on changes.
        allow_missing: So many rows may lack a result.
    """

    def __init__(
        self,
        requirements: Sequence[Requirement],
        baseline: Figures | None = None,
        allow_missing: int = 0,
    ) -> None:
        self.requirements, self.allow_missing = requirements, allow_missing
        if any(requirement.is_change for requirement in requirements) and not baseline:
            raise InputError(f"A requirement on {CHANGE}NAME needs --baseline.")
        self.baseline = baseline or {}
        self._before = dict(_flattened(self.baseline))
        if baseline:
            self._check_baseline_rows()

    def _check_baseline_rows(self) -> None:
        changes = [bound.name for bound in self.requirements if bound.is_change]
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
        stored = self.baseline["measured_with"]
        measured = {name: Signature(fields) for name, fields in stored.items()}
        basis.require_settings_of(Basis(0, signatures=measured))
        if (size := self.baseline["input_rows"]) not in (0, basis.size):
            misfit = f"it has {size} rows and this run has {basis.size}"
        elif self.baseline["inputs"] not in ("", basis.inputs):
            misfit = "its rows hold other texts, from another file or another sample"
        else:
            return
        raise InputError(
            f"A change from the baseline would mean nothing: {misfit}. Store a new one."
        )

    def check(self, figures: Figures, runs: Sequence[Run]) -> list[Ruling]:
        """Rule on each requirement. `figures` is what `--json` prints of the `runs`."""
        now, rulings = dict(_flattened(figures)), []
        for requirement in self.requirements:
            path = f".{requirement.name}."
            measures = {name for run in runs for name in run.measures if f".{name}." in path}
            shortfall = self._excess_missing(runs, measures)
            names = _paths(requirement.name, figures, now)
            if not names and not _missing_rows(runs, measures):
                plain = [name for name in now if not re.search(r"\.(mean|low|high|n)$", name)]
                near = ", ".join(difflib.get_close_matches(requirement.name, plain, 5, cutoff=0))
                raise InputError(
                    f"--json has no figure {requirement.name}. The nearest are {near}."
                )
            for name in names or [requirement.name]:
                if shortfall:
                    status, sentence = Ruling("No verdict", f"{name} cannot be judged. {shortfall}")
                else:
                    status, sentence = self._rule(requirement, name, now)
                if status == "Failed" and name in _IDS_OF and (ids := figures[_IDS_OF[name]]):
                    which = f"first {_MOST_IDS} rows" if len(ids) > _MOST_IDS else "rows"
                    sentence += f" The {which}: {', '.join(map(str, ids[:_MOST_IDS]))}."
                rulings.append(Ruling(status, sentence))
        return rulings

    def _excess_missing(self, runs: Sequence[Run], measures: set[str]) -> str | None:
        """Describe the missing rows if there are more than are allowed, or return None."""
        is_open = any(row.reason == UNKNOWN_REST for run in runs for row in run.lost())
        is_allowed = sum(run.missing(measures) for run in runs) <= self.allow_missing
        return None if is_allowed and not is_open else _missing_rows(runs, measures)

    def _rule(self, requirement: Requirement, name: str, now: Figures) -> Ruling:
        value, figure = now.get(name), _PART.sub("", name)
        bound = requirement.bound_text
        if now.get(f"{figure}.self_judged") or self._before.get(f"{figure}.self_judged"):
            cause = f"{name} is by the judge that chose its sentences."
            advice = "Summarize again, or judge with another --faithfulness-model."
            return Ruling("No verdict", f"{cause} {advice}")
        if name.endswith((".low", ".high")) and now.get(f"{figure}.n", FEW_ROWS) < FEW_ROWS:
            return Ruling("Failed", f"{name} needs at least {FEW_ROWS} rows for its interval.")
        if value is None:
            return Ruling("No verdict", f"{name} has no value, and must be {bound}.")
        subject = f"{name}, before mending," if now.get(f"{figure}.before_mending") else name
        sentence = f"{subject} is {value:z.6g}, and must be {bound}."
        if requirement.is_change:
            if (old := self._before.get(name)) is None:
                raise InputError(f"The baseline has no figure {name}.")
            change = f"went from {old:z.6g} to {value:z.6g}"
            sentence = f"{subject} {change}, and its change must be {bound}."
            value -= old
        if corrections := now.get("corrections"):
            sentence += f" It rests on {counted(int(corrections), 'correction')}."
        return Ruling("Met" if requirement.is_met(value) else "Failed", sentence)


def _missing_rows(runs: Sequence[Run], measures: set[str]) -> str | None:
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
    """Return the paths of the figures that a name means. A bare measure means each system's."""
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


def read_figures(path: Path) -> Figures:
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
