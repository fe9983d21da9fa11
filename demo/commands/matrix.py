"""`summlab matrix`."""

import json
import logging
import sys
from typing import Annotated

import typer

import core
from core.console import Device, with_flags
from core.data.export import export_rows, output_path, refuse_to_replace
from demo.commands.shared import (
    AsJson,
    FileFlags,
    print_table,
)
from demo.cross_dataset.view import View, cell_table, profile_table, standings_table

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
    as_json: AsJson = False,
    device: Device = "auto",
    seed: Annotated[int, typer.Option(min=0, help="Seeds the bootstrap.")] = 0,
) -> None:
    """Show how summarizers fare away from the data that they were trained on."""
    if against and not system:
        raise core.InputError("--against needs --system.")
    if out := output_path(files.out, results):
        refuse_to_replace(out, files.overwrite)
    options = core.ScoreOptions(device=device, seed=seed)
    study = core.load_study(
        results, metrics=metrics, options=options, limit=files.limit, encoding=files.encoding
    )
    if datasets:
        study = study.only(name.strip() for name in datasets.split(","))
    names = [system] if system else study.systems
    views = [View(study, measure or study.measures[0], name, against, normalised) for name in names]
    matrices = [view.difference or view.matrix for view in views]
    for note in study.notes:
        log.info("%s", note)
    if out is not None:
        export_rows(study.rows(), out)
    if as_json:
        difference = {"difference": matrices[0].to_dict()} if against else {}
        print(json.dumps({**study.to_dict(), **difference}))
        return
    for view, cells in zip(views, matrices, strict=True):
        print(f"\n{view.difference_title if against else view.title}")
        print_table(*cell_table(cells, view.format), sys.stdout)
    for header, lines in (standings_table(views[0]), profile_table(study)):
        if lines:
            print()
            print_table(header, lines, sys.stdout)
