"""`summlab compare`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import core
from core.comparison.baselines import refuse_to_replace_baseline
from core.comparison.folder import REPORT_FILE, is_comparison
from core.console import Columns, Encoding, Language, Limit, Sample, with_flags
from core.data.reader import is_table
from core.metrics.measures import format_estimate, measure_title
from core.metrics.registry import METRICS, ScoreOptions
from core.models.names import SHIPPED
from core.runs.summaries import judged_text
from demo.commands.reports import ChecksFile, CorrectionsFile, SummaryReportFlags
from demo.commands.shared import (
    OTHER_MODELS,
    AsJson,
    BatchSize,
    Input,
    PairedLineFlags,
    Resume,
    print_table,
    read_prompt,
    row_reporter,
    wants_tables,
)

_MODELS = f"{', '.join(SHIPPED['summarizer'])}, lead-K, {OTHER_MODELS}. Repeatable."
_PREDICTIONS = "Ready-made summaries: a column, or a file with one a line. Repeatable."
_METRICS = f"Any of {', '.join(METRICS)}. Default: rouge, novelty, faithfulness and omissions."


@with_flags
def compare(
    source: Input,
    *,
    model: Annotated[list[str] | None, typer.Option(help=_MODELS)] = None,
    predictions: Annotated[list[str] | None, typer.Option(help=_PREDICTIONS)] = None,
    prompt: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT_OR_FILE", help="A chat model's instruction. Repeatable."),
    ] = None,
    metrics: Annotated[str | None, typer.Option(help=_METRICS)] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the report and each system's rows.")
    ] = None,
    votes: Annotated[
        list[Path] | None, typer.Option(help="A file from a report's blind vote. Repeatable.")
    ] = None,
    checks: ChecksFile = None,
    corrections: CorrectionsFile = None,
    repeats: Annotated[
        int, typer.Option(min=1, help="Run each model N times, to find flaky rows.")
    ] = 1,
    lines: PairedLineFlags,
    limit: Limit = None,
    sample: Sample = None,
    encoding: Encoding = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Start --out afresh.")] = False,
    resume: Resume = False,
    language: Language = None,
    as_json: AsJson = False,
    reporting: SummaryReportFlags,
    batch_size: BatchSize = None,
    options: core.SummaryOptions,
    score_options: ScoreOptions,
    columns: Annotated[dict, Columns("document", "reference", "references", "id")],
) -> None:
    """Say which summarizer is better on your documents. INPUT can also be a finished --out."""
    refuse_to_replace_baseline(source if is_comparison(source) else out, reporting.baseline)
    review: dict[str, Any] = {
        "votes": votes or (),
        "corrections": corrections,
        "baseline": reporting.earlier_rows,
        "on_start": reporting.gate.check_basis,
    }
    if is_comparison(source):
        if model or predictions or out or checks:
            raise core.InputError(
                f"{source} holds a comparison. To add to it, give the documents and --out."
            )
        result = core.load_comparison(source, **review)
    else:
        prompts = [text for given in prompt or () if (text := read_prompt(given))]
        documents = lines.source(source)
        if not is_table(source) and (files := [p for p in predictions or () if Path(p).is_file()]):
            documents = core.LineFiles(source, lines.references, systems=files)
        with row_reporter("Comparing", echo=False) as on_row:
            result = core.compare_systems(
                documents,
                out,
                models=model or (),
                predictions=predictions or (),
                prompts=prompts,
                metrics=metrics,
                options=options,
                score_options=score_options,
                batch_size=batch_size,
                limit=limit,
                sample=sample,
                columns=columns,
                encoding=encoding,
                overwrite=overwrite,
                resume=resume,
                on_row=on_row,
                checks=checks,
                repeats=repeats,
                **review,
            )
    if wants_tables(result, as_json):
        _print_comparison(result)
    saved = out.expanduser() / REPORT_FILE if out else None
    reporting.conclude(result.to_dict, [result.run], lambda: result.report, saved)


def _print_comparison(result: "core.Comparison") -> None:
    print(*(f"- {finding}" for finding in result.findings), "", sep="\n")
    run = result.run

    def cell(system: str, measure: str) -> str:
        mean = result.means[system].get(measure)
        fewer = f" (n = {mean.n})" if mean and mean.n != run.size else ""
        judged = judged_text(run, system, measure)
        return (
            format_estimate(measure, mean, brief=True) + fewer + (f" ({judged})" if judged else "")
        )

    lines = [[measure_title(m), *(cell(system, m) for system in run.rows)] for m in run.measures]
    print_table([f"Mean [95%], n = {run.size}", *run.rows], lines, sys.stdout)
