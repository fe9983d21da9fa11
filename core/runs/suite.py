"""A run as a test suite: which rows fail, by which checks, and what changed from the baseline."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, get_args
from weakref import WeakKeyDictionary

from core.metrics.intervals import Estimate, percentage
from core.runs.rows import ResultRow
from core.runs.run import Run, attempts

RowVerdict = Literal["passes", "fails", "flaky"]
Change = Literal["newly_failing", "newly_passing", "new_rows"]

_TAGGED: WeakKeyDictionary[Run, dict[str, dict[str, set[int]]]] = WeakKeyDictionary()


def is_suite(run: Run) -> bool:
    """Return whether the run measured anything that can fail a summary."""
    return bool(run.checks) or "any_unsupported" in run.measures


def row_verdict(run: Run, row: ResultRow) -> RowVerdict | None:
    """Return "passes", "fails", "flaky" if only some repeats fail, or None for a lost row."""
    if run.problem(row):
        return None
    failed = [bool(run.faults(attempt)) for attempt in attempts(row)]
    return "fails" if all(failed) else "flaky" if any(failed) else "passes"


def row_change(run: Run, row: ResultRow) -> Change | None:
    """Return how a row's verdict differs from its baseline's, or None if it does not."""
    if "baseline" not in row:
        return None
    if not row["baseline"]:
        return "new_rows"
    now, before = row_verdict(run, row), row_verdict(run, row["baseline"])
    if now == "fails" and before != "fails":
        return "newly_failing"
    return "newly_passing" if now == "passes" and before == "fails" else None


def row_tags(run: Run, row: ResultRow) -> set[str]:
    """Return a row's verdict, its change and, as `check:NAME`, each check that it fails."""
    results = (pair for attempt in attempts(row) for pair in (attempt.get("checks") or {}).items())
    failed = {f"check:{name}" for name, result in results if result["passed"] is False}
    return {*filter(None, [row_verdict(run, row), row_change(run, row)]), *failed}


def _tagged_rows(run: Run) -> dict[str, dict[str, set[int]]]:
    """Return the rows' indices by system and tag. Each view asks, so they are found only once."""
    if run not in _TAGGED:
        tagged: dict[str, dict[str, set[int]]] = {system: defaultdict(set) for system in run.rows}
        for system, rows in run.rows.items():
            for index, row in enumerate(rows):
                for tag in row_tags(run, row):
                    tagged[system][tag].add(index)
        _TAGGED[run] = tagged
    return _TAGGED[run]


class Suite:
    """Counts input rows by their `row_tags`. A row has a tag if any of the systems gives it."""

    def __init__(self, run: Run, systems: Iterable[str] | None = None) -> None:
        self.run, self.systems = run, list(systems or run.rows)
        self._tagged: dict[str, set[int]] = defaultdict(set)
        for system in self.systems:
            for tag, indices in _tagged_rows(run)[system].items():
                self._tagged[tag] |= indices

    def indices(self, *tags: str) -> list[int]:
        """Return the rows that have all of these tags."""
        return sorted(set.intersection(*(self._tagged[tag] for tag in tags)))

    def ids(self, tag: str) -> list[Any]:
        return [self.run.inputs[index]["id"] for index in self.indices(tag)]

    def failure_rate(self, check: str) -> Estimate | None:
        """Return the percentage of rows that fail a check, of those on which it answered."""
        answered = {
            index
            for system in self.systems
            for index, row in enumerate(self.run.rows[system])
            if (row.get("checks") or {}).get(check, {}).get("passed") is not None
        }
        failed = set(self.indices(f"check:{check}"))
        return percentage([index in failed for index in answered | failed]) if answered else None

    def failing(self) -> dict[str, Any]:
        return {"failing": len(self.indices("fails")), "failing_rows": self.ids("fails")}

    def figures(self) -> dict[str, Any]:
        """Return the suite's part of `--json`. It is empty if nothing could fail a row."""
        if not is_suite(self.run):
            return {}
        figures = self.failing()
        if any(row.get("repeats") for rows in self.run.rows.values() for row in rows):
            figures |= {"flaky": len(self.indices("flaky")), "flaky_rows": self.ids("flaky")}
        if self.run.checks:
            figures["checks"] = {name: self._check_figures(name) for name in self.run.checks}
        if self.run.removed_rows is not None:
            for change in get_args(Change):
                figures[change] = len(self.indices(change))
            figures["new_rows_failing"] = len(self.indices("new_rows", "fails"))
            figures["removed_rows"] = self.run.removed_rows
            figures["regressions"] = self.ids("newly_failing")
        return figures

    def _check_figures(self, check: str) -> dict[str, Any]:
        rate, failed = self.failure_rate(check), len(self.indices(f"check:{check}"))
        return {"failed": failed, "n": rate.n if rate else 0, "rate": rate and rate.to_dict()}
