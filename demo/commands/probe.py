"""`summlab probe generate` and `summlab probe score`."""

import json
import sys
from collections import Counter
from typing import Annotated

import typer

import core
from core.console import Columns, Device, Language, Sample, new_command, progress_bar, with_flags
from core.data.journal import json_line
from core.metrics.measures import format_counts
from core.models.names import SHIPPED
from core.probe.probes import STRATEGIES, ProbeOptions
from core.report.probes import probe_report, report_tables
from core.text.labels import parse_label_map
from demo.commands.reports import CorrectionsFile, ReportFlags
from demo.commands.shared import (
    OTHER_MODELS,
    AsJson,
    FileFlags,
    Input,
    LabelMap,
    LineFlags,
    PromptFlag,
    Resume,
    print_table,
    row_reporter,
    wants_tables,
)

probe = new_command("Make ARTS probes of aspect sentiment, and score models on them.")

AspectColumns = Annotated[dict, Columns("sentence", "term", "from", "to", "polarity", "id")]


@probe.command()
@with_flags
def generate(
    source: Input,
    *,
    files: FileFlags,
    sample: Sample = None,
    lines: LineFlags,
    as_json: AsJson = False,
    language: Language = None,
    options: ProbeOptions,
    label_map: LabelMap = "",
    device: Device = "auto",
    columns: AspectColumns,
) -> None:
    """Make RevTgt, RevNon and AddDiff probes. Terms, polarities and opinions are all optional."""
    with progress_bar("Making probes") as progress:
        rows = core.generate_probes(
            lines.source(source),
            options=options,
            label_map=parse_label_map(label_map),
            columns=columns,
            device=device,
            on_progress=progress,
            sample=sample,
            **vars(files),
        )
    found = Counter("invalid" if "error" in row else row["strategy"] for row in rows)
    counts = {name: found[name] for name in (*STRATEGIES, "invalid")}
    if as_json:
        reasons = {
            name: Counter(row["skipped"][name] for row in rows if name in row.get("skipped", ()))
            for name in STRATEGIES[1:]
        }
        print(
            json.dumps({**counts, "skipped": reasons, "signature": options.signature()}, indent=2)
        )
        return
    if files.out is None:
        sys.stdout.writelines(map(json_line, rows))
    print(format_counts(counts), file=sys.stderr if files.out is None else sys.stdout)


@probe.command()
@with_flags
def score(
    source: Input,
    *,
    model: Annotated[
        str | None, typer.Option(help=f"{', '.join(SHIPPED['aspect'])}, {OTHER_MODELS}.")
    ] = None,
    prompt: PromptFlag = None,
    predictions: Annotated[str | None, typer.Option(help="A column, in place of a model.")] = None,
    files: FileFlags,
    sample: Annotated[
        int | None, typer.Option(min=1, help="Use N originals with their probes, drawn by --seed.")
    ] = None,
    resume: Resume = False,
    language: Language = None,
    as_json: AsJson = False,
    reporting: ReportFlags,
    corrections: CorrectionsFile = None,
    model_labels: Annotated[
        str, typer.Option(help="The model's classes in order: negative,neutral,positive.")
    ] = "",
    label_map: LabelMap = "",
    device: Device = "auto",
    seed: Annotated[int, typer.Option(help="Seeds --sample and the intervals.")] = 0,
    columns: AspectColumns,
) -> None:
    """Give accuracy, the Aspect Robustness Score and each strategy's drop."""
    with row_reporter("Scoring", echo=False) as on_row:
        report = core.score_probes(
            source,
            model=model,
            predictions=predictions,
            seed=seed,
            columns=columns,
            model_labels=model_labels.replace(",", " ").split(),
            resume=resume,
            device=device,
            label_map=parse_label_map(label_map),
            prompt=prompt,
            on_row=on_row,
            sample=sample,
            on_start=reporting.gate.check_basis,
            corrections=corrections,
            **vars(files),
        )
    conclude_probes(report, as_json, reporting)


def conclude_probes(report: core.ProbeReport, as_json: bool, reporting: ReportFlags) -> None:
    if wants_tables(report, as_json):
        for header, lines in report_tables(report):
            print_table(header, lines, sys.stdout)
            print()
        print(report.signature)
    reporting.conclude(report.to_dict, [report.run], lambda: probe_report(report))
