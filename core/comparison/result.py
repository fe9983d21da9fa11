"""The public result of comparing summarizers."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from core.errors import InputError
from core.metrics.intervals import Estimate
from core.report.document import Report
from core.report.system_findings import comparison_findings, comparison_notes
from core.report.systems import comparison_report
from core.runs.rows import Rows
from core.runs.run import Run
from core.runs.suite import Suite
from core.runs.summaries import summary_figure

if TYPE_CHECKING:
    import pandas as pd


class Comparison:
    """Get one from `compare_systems` or `load_comparison`.

    Attributes:
        findings: The answer, in plain sentences.
        means: By system and measure, with 95% intervals.
        rows: By system, one for each input row: its summary and scores, or else an `error`.
        failures: Why each system that has no rows failed.
        notes: Whatever makes the figures less than they seem.
        run: The table that all of these are views of.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.rows, self.means, self.failures = run, run.rows, run.means, run.failures
        self.findings, self.notes = comparison_findings(run), comparison_notes(run)

    @cached_property
    def report(self) -> Report:
        """The HTML report, which is drawn once however often it is saved."""
        return comparison_report(self.run)

    def difference(self, first: str, second: str, measure: str = "rouge1") -> Estimate:
        """Return the first system minus the second on shared rows, with a paired interval.

        Raises:
            InputError: No row has that measure for both.
        """
        if (gap := self.run.gap(first, second, measure)) is None:
            raise InputError(f"No row has {measure} for both {first} and {second}.")
        return gap.estimate

    def to_pandas(self) -> "pd.DataFrame":
        """Return a DataFrame of every system's rows, with a column `system`."""
        return Rows(self.run.all_rows()).to_pandas()

    def to_dict(self) -> dict[str, Any]:
        """Return what `summlab compare --json` prints."""
        run = self.run

        def gaps(first: str, second: str) -> dict[str, Any]:
            shared = (measure for measure in run.measures if run.gap(first, second, measure))
            return {measure: summary_figure(run, measure, first, second) for measure in shared}

        return {
            **run.description(),
            "findings": self.findings,
            "systems": {
                system: {measure: summary_figure(run, measure, system) for measure in means}
                | Suite(run, [system]).figures()
                for system, means in self.means.items()
            },
            **Suite(run).figures(),
            "differences": {a: {b: gaps(a, b) for b in self.rows if b != a} for a in self.rows},
            "failures": dict(self.failures),
            "notes": self.notes,
            "signatures": dict(run.basis.signatures),
        }
