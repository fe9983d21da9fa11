"""`summlab score`."""

import sys
from typing import Annotated

import typer

import core
from core.console import Columns, with_flags
from core.metrics.registry import METRICS, ScoreOptions
from demo.commands.shared import (
    AsJson,
    FileFlags,
    Input,
    Resume,
    print_table,
    row_reporter,
    wants_tables,
)
from demo.labels import format_estimate, measure_title


@with_flags
def score(
    source: Input,
    *,
    metrics: Annotated[
        str | None,
        typer.Option(
            help=f"Any of {', '.join(METRICS)}. Default: the first two, where they apply."
        ),
    ] = None,
    against: Annotated[
        list[str] | None, typer.Option(help="Another system's file, paired by id. Repeatable.")
    ] = None,
    files: FileFlags,
    resume: Resume = False,
    as_json: AsJson = False,
    options: ScoreOptions,
    columns: Annotated[dict, Columns("prediction", "reference", "document", "id")],
) -> None:
    """Score summaries, with 95% intervals. It reads what `summarize` wrote."""
    with row_reporter("Scoring", echo=False) as on_row:
        scores = core.score_file(
            source, metrics=metrics, against=against, options=options, columns=columns,
            resume=resume, on_row=on_row, **vars(files),
        )  # fmt: skip
    if wants_tables(scores, as_json):
        _print_scores(scores)


def _print_scores(scores: "core.Scores") -> None:
    shown = {"Mean [95%]": scores}
    for name, (theirs, difference) in scores.comparisons.items():
        shown |= {name: theirs, f"Difference from {name}": difference}
    lines = [
        [measure_title(m), *(format_estimate(m, system.means.get(m)) for system in shown.values())]
        for m in scores.means
    ]
    print_table(
        ["Measure", *(f"{t}\nn = {len(s.rows)}" for t, s in shown.items())], lines, sys.stdout
    )
    print("", *scores.signatures.values(), sep="\n")
