"""--html and --require: a command's report, and its exit status as a gate."""

import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from core.models.processes import is_main_process
from core.report.document import Report, report_path
from core.report.requirements import Gate
from core.settings import flag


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

    def __post_init__(self) -> None:
        """Mistakes are found now, before the work, and the baseline is read before it changes."""
        self.gate = Gate(self.require, self.baseline)
        self.paths = [report_path(self.html)] if self.html else []

    def conclude(
        self, figures: Callable[[], Mapping[str, Any]], report: Callable[[], Report]
    ) -> None:
        """The report is written even if a requirement fails, or names no figure."""
        if not is_main_process():
            return
        outcomes: list[tuple[bool, str]] = []
        try:
            outcomes = self.gate.check(figures()) if self.require else []
        finally:
            for path in self.paths:
                drawn = report()
                command = shlex.join(["summlab", *sys.argv[1:]])
                command = command if self.require else drawn.command or command
                replace(drawn, command=command, requirements=outcomes).save(path)
                print(f"The report is {path}.", file=sys.stderr)
        for is_met, found in outcomes:
            print("Met:" if is_met else "Failed:", found, file=sys.stderr)
        if not all(is_met for is_met, _ in outcomes):
            raise typer.Exit(1)
