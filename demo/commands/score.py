"""`summlab score`."""

import sys
from typing import Annotated

import typer

import core
from core.console import Columns, Language, Sample, with_flags
from core.data.reader import is_table
from core.metrics.measures import format_estimate, measure_title
from core.metrics.registry import METRICS, ScoreOptions
from core.report.suite_view import suite_findings
from core.report.systems import comparison_report
from demo.commands.reports import ChecksFile, CorrectionsFile, SummaryReportFlags
from demo.commands.shared import (
    AsJson,
    FileFlags,
    Input,
    Resume,
    ScoredLineFlags,
    print_table,
    row_reporter,
    wants_tables,
)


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
    checks: ChecksFile = None,
    corrections: CorrectionsFile = None,
    files: FileFlags,
    sample: Sample = None,
    lines: ScoredLineFlags,
    resume: Resume = False,
    language: Language = None,
    as_json: AsJson = False,
    reporting: SummaryReportFlags,
    options: ScoreOptions,
    columns: Annotated[dict, Columns("prediction", "reference", "references", "document", "id")],
) -> None:
    """Score summaries, with 95% intervals. It reads what `summarize` wrote."""
    # A table among the others has its own texts.
    others = [name if is_table(name) else lines.source(name) for name in against or ()]
    with row_reporter("Scoring", echo=False) as on_row:
        scores = core.score_file(
            lines.source(source),
            metrics=metrics,
            against=others,
            options=options,
            checks=checks,
            corrections=corrections,
            baseline=reporting.earlier_rows,
            columns=columns,
            resume=resume,
            on_row=on_row,
            on_start=reporting.gate.check_basis,
            sample=sample,
            **vars(files),
        )
    if wants_tables(scores, as_json):
        _print_scores(scores)
    reporting.conclude(scores.to_dict, [scores.run], lambda: comparison_report(scores.run))


def _print_scores(scores: "core.Scores") -> None:
    if findings := list(suite_findings(scores.run)):
        print(*(f"- {finding}" for finding in findings), "", sep="\n")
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
