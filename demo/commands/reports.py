"""--html and --require: a command's report, and its exit status as a gate."""

import logging
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

import typer

from core.comparison.baselines import baseline_figures, holds_rows
from core.console import NO_VERDICT, REQUIREMENT_FAILED
from core.errors import InputError
from core.models.processes import is_main_process
from core.report.document import Report, report_path
from core.report.junit import write_junit
from core.runs.gates import Gate, Ruling
from core.runs.requirement import Requirement
from core.runs.run import Run
from core.settings import flag

log = logging.getLogger(__name__)

ChecksFile = Annotated[
    Path | None, typer.Option(help="A TOML file of your own checks on each row.")
]
CorrectionsFile = Annotated[Path | None, typer.Option(help="A file of verdicts that you overrule.")]


@dataclass
class ReportFlags:
    html: Annotated[Path | None, flag("Also write a report that opens offline.")] = None
    require: Annotated[
        Sequence[str],
        flag("Exit with 1 unless a figure of --json meets this, as in 'NAME>=40'. Repeatable."),
    ] = ()
    baseline: Annotated[
        Path | None, flag("An earlier run's --out, or its --json if only change.NAME is required.")
    ] = None
    junit: Annotated[Path | None, flag("Also write JUnit XML, with a test case for each row.")] = (
        None
    )
    allow_missing: Annotated[
        int,
        typer.Option(min=0, help="So many rows may lack a result before --require exits with 3."),
    ] = 0

    pairs_rows: ClassVar[bool] = False  # whether a baseline can be an earlier --out

    def __post_init__(self) -> None:
        """Check the flags before the work starts, and build the gate."""
        requirements = list(map(Requirement.parse, self.require))
        self.html = report_path(self.html) if self.html else None
        self.junit = report_path(self.junit, [".xml"]) if self.junit else None
        # An earlier --out is paired row by row. Its figures are read only to bound their change.
        self.earlier_rows = self.baseline if self.baseline and holds_rows(self.baseline) else None
        if self.earlier_rows and not self.pairs_rows:
            raise InputError("The baseline of this command is what it printed with --json.")
        figures = None
        if self.baseline and any(requirement.is_change for requirement in requirements):
            figures = baseline_figures(self.baseline.expanduser())
        elif self.baseline and not self.earlier_rows:
            raise InputError("A baseline of figures needs a requirement on change.NAME.")
        self.gate = Gate(requirements, figures, self.allow_missing)

    def conclude(
        self,
        figures: Callable[[], Mapping[str, Any]],
        runs: Sequence[Run],
        report: Callable[[], Report],
        saved_report: Path | None = None,
    ) -> None:
        """Rule on the requirements. The report is written even if one fails, or names no figure.

        `saved_report` is one that the library wrote, and that is to list the requirements too.
        """
        if not is_main_process():
            return
        rulings: list[Ruling] = []
        try:
            rulings = self.gate.check(figures(), runs) if self.require else []
        finally:
            if self.junit:
                write_junit(runs, self.junit)
            for path in filter(None, [self.html, saved_report]):
                drawn = report()
                command = shlex.join(["summlab", *sys.argv[1:]])
                command = command if self.require else drawn.command or command
                replace(drawn, command=command, requirements=rulings).save(path)
                log.info("The report is %s.", path)
        for ruling in rulings:
            log.info("%s: %s", *ruling)
        statuses = {ruling.status for ruling in rulings}
        if statuses - {"Met"}:
            raise typer.Exit(REQUIREMENT_FAILED if "Failed" in statuses else NO_VERDICT)


class SummaryReportFlags(ReportFlags):
    pairs_rows = True
