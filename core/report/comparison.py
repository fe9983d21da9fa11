"""The public result of comparing summarizers."""

from typing import TYPE_CHECKING, Any

from core.data.runner import Rows
from core.errors import InputError
from core.metrics.intervals import Estimate
from core.metrics.measures import describe
from core.report.findings import comparison_findings
from core.report.score_table import ScoreTable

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
    """

    def __init__(self, table: ScoreTable) -> None:
        self._table = table
        self.findings, self.means, self.notes = comparison_findings(table), table.means, table.notes
        self.rows, self.failures = table.rows, table.failures

    def difference(self, first: str, second: str, measure: str = "rouge1") -> Estimate:
        """The first system minus the second, on the rows that both have, with a paired interval.

        Raises:
            InputError: No row has that measure for both.
        """
        if (found := self._table.difference(first, second, measure)) is None:
            raise InputError(f"No row has {measure} for both {first} and {second}.")
        return found

    def to_pandas(self) -> "pd.DataFrame":
        """A DataFrame of every system's rows, with a column `system`."""
        return Rows(self._table.all_rows()).to_pandas()

    def to_dict(self) -> dict[str, Any]:
        """What `summlab compare --json` prints."""
        table = self._table

        def gaps(first: str, second: str) -> dict[str, Any]:
            found = {m: table.difference(first, second, m) for m in table.scores}
            return {measure: gap.to_dict() for measure, gap in found.items() if gap}

        def figure(system: str, measure: str) -> dict[str, Any]:
            found = self.means[system][measure].to_dict(describe(measure).bounds)
            unanswered = table.unanswered(system, measure)
            return found | ({"unanswered": unanswered} if unanswered else {})

        return {
            "n": len(table.inputs),
            "findings": self.findings,
            "systems": {
                system: {measure: figure(system, measure) for measure in means}
                for system, means in self.means.items()
            },
            "differences": {a: {b: gaps(a, b) for b in self.rows if b != a} for a in self.rows},
            "failures": dict(self.failures),
            "notes": self.notes,
            "signatures": dict(table.signatures),
        }
