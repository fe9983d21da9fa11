"""--html and --require: a command's report, and its exit status as a gate."""

import logging
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from core.console import NO_VERDICT, REQUIREMENT_FAILED
from core.errors import InputError
from core.models.processes import is_main_process
from core.report.document import Report, report_path
from core.runs.gates import FIGURES_FILE, Gate, Ruling
from core.runs.run import Run
from core.settings import flag

log = logging.getLogger(__name__)


@dataclass
class ReportFlags:
    html: Annotated[Path | None, flag("Also write a report that opens offline.")] = None
    require: Annotated[
        Sequence[str],
        flag("Exit with 1 unless a figure of --json meets this, as in 'NAME>=40'. Repeatable."),
    ] = ()
    baseline: Annotated[
        Path | None, flag("An earlier run's --json, for requirements on change.NAME.")
    ] = None
    allow_missing: Annotated[
        int,
        typer.Option(min=0, help="So many rows may lack a result before --require exits with 3."),
    ] = 0

    def __post_init__(self) -> None:
        """Mistakes are found now, before the work."""
        self.gate = Gate(self.require, self.baseline, self.allow_missing)
        self.html = report_path(self.html) if self.html else None

    def protect_baseline(self, out: Path | None) -> None:
        """Refuse an output that would replace the baseline, since the next run would then pass."""
        if out and self.baseline:
            written, baseline = out.expanduser().resolve(), self.baseline.expanduser().resolve()
            if baseline in (written, written / FIGURES_FILE):
                raise InputError(f"--out would replace the baseline {self.baseline}: name another.")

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
