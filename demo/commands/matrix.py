"""`summlab matrix`."""

import json
import logging
import sys
from dataclasses import replace
from typing import Annotated, Any

import typer

import core
from core.console import Columns, Device, with_flags
from core.data.export import export_rows, output_path, refuse_to_replace
from core.report.published_study import verdicts_table
from core.report.studies import study_findings, study_report
from core.report.study_view import View, cell_table, first_view, profile_table, standings_table
from demo.commands.reports import ReportFlags
from demo.commands.shared import AsJson, FileFlags, print_table

log = logging.getLogger(__name__)


@with_flags
def matrix(
    results: Annotated[
        str | None,
        typer.Argument(help="A study's folder, or a table of scores or summaries. Default: ours."),
    ] = None,
    measure: Annotated[str | None, typer.Option(help="Default: the first, such as rouge1.")] = None,
    system: Annotated[str | None, typer.Option(help="Show only this system's cells.")] = None,
    against: Annotated[str | None, typer.Option(help="Subtract this system's cells.")] = None,
    normalised: Annotated[
        bool, typer.Option("--normalised", "--normalized", help="As shares of the in-dataset cell.")
    ] = False,
    datasets: Annotated[str | None, typer.Option(help="Only these, as in cnndm,xsum.")] = None,
    metrics: Annotated[str | None, typer.Option(help="What to score summaries by.")] = None,
    *,
    files: FileFlags,
    sample: Annotated[
        int | None, typer.Option(min=1, help="Use N documents of each test set, drawn by --seed.")
    ] = None,
    as_json: AsJson = False,
    reporting: ReportFlags,
    device: Device = "auto",
    seed: Annotated[int, typer.Option(min=0, help="Seeds --sample and the bootstrap.")] = 0,
    columns: Annotated[dict, Columns("system", "train", "test", "prediction", "reference", "id")],
) -> None:
    """Show how summarizers fare away from the data that they were trained on."""
    if against and not system:
        raise core.InputError("--against needs --system.")
    if out := output_path(files.out, results):
        refuse_to_replace(out, files.overwrite)
    options = core.ScoreOptions(device=device, seed=seed)
    study = core.load_study(
        results,
        metrics=metrics,
        options=options,
        limit=files.limit,
        columns=columns,
        encoding=files.encoding,
        sample=sample,
    )
    if datasets:
        study = study.only(name.strip() for name in datasets.split(","))
    reporting.gate.check_basis(study.basis)
    names = [system] if system else study.systems
    views = [View(study, measure or study.measures[0], name, against, normalised) for name in names]
    matrices = [view.difference or view.matrix for view in views]
    for note in study.notes:
        log.info("%s", note)
    if out is not None:
        export_rows(study.rows(), out)
    shown = views[0] if system else replace(first_view(study, measure), normalised=normalised)

    def figures() -> dict[str, Any]:
        return {**study.to_dict(), **({"difference": matrices[0].to_dict()} if against else {})}

    if as_json:
        print(json.dumps({**figures(), "findings": study_findings(shown)}))
    else:
        print(*(f"- {finding}" for finding in study_findings(shown)), sep="\n")
        for view in views:
            print(f"\n{view.difference_title if against else view.title}")
            print_table(*cell_table(view, bool(against)), sys.stdout)
        for header, lines in (
            standings_table(views[0]),
            verdicts_table(study),
            profile_table(study),
        ):
            if lines:
                print()
                print_table(header, lines, sys.stdout)
    reporting.conclude(
        figures, list(study.runs.values()), lambda: study_report(shown, every_system=not system)
    )
