"""`summlab attack` and `summlab replay`."""

import json
import sys
from typing import Annotated

import typer

import core
from core.attack.options import AttackOptions
from core.console import Columns, Device, Limit, with_flags
from core.metrics.measures import ESTIMATE_HEADER, estimate_lines, format_counts
from core.models.names import SHIPPED
from core.report.attacks import attack_report
from core.text.labels import parse_label_map, parse_labels
from demo.commands.reports import ReportFlags
from demo.commands.shared import (
    OTHER_MODELS,
    AsJson,
    FileFlags,
    Input,
    LabelMap,
    Labels,
    PairedLineFlags,
    Precision,
    Prompt,
    Resume,
    print_table,
    row_reporter,
    wants_tables,
)

_NAMES = ", ".join(SHIPPED["victim"])


@with_flags
def attack(
    source: Input,
    *,
    victim: Annotated[str, typer.Option(help=f"{_NAMES}, a summarizer, {OTHER_MODELS}.")],
    task: Annotated[str, typer.Option(help="classify or summarize, if it could do both.")] = "auto",
    labels: Labels = "",
    prompt: Prompt = None,
    files: FileFlags,
    lines: PairedLineFlags,
    resume: Resume = False,
    as_json: AsJson = False,
    reporting: ReportFlags,
    label_map: LabelMap = "",
    options: AttackOptions,
    precision: Precision = "auto",
    device: Device = "auto",
    columns: Annotated[dict, Columns("text", "text_pair", "label", "reference", "id")],
) -> None:
    """Change a few words of each text so that a classifier or a summarizer changes its answer."""
    echo = files.out is None and not as_json
    with row_reporter("Attacking", echo) as on_row:
        report = core.attack_file(
            lines.source(source), victim=victim, options=options,
            label_map=parse_label_map(label_map),
            columns=columns, resume=resume, precision=precision, device=device, on_row=on_row,
            task=task, labels=parse_labels(labels), prompt=prompt, **vars(files),
        )  # fmt: skip
    if wants_tables(report, as_json):
        stream = sys.stderr if echo else sys.stdout
        print_table(ESTIMATE_HEADER, estimate_lines(report.means), stream)
        print("", format_counts(report.counts), report.signature, sep="\n", file=stream)
    reporting.conclude(report.to_dict, lambda: attack_report(report))


@with_flags
def replay(
    source: Annotated[str, typer.Argument(metavar="RESULTS", help="What `attack` wrote.")],
    victim: Annotated[str, typer.Option(help=f"{_NAMES}, {OTHER_MODELS}.")],
    labels: Labels = "",
    prompt: Prompt = None,
    as_json: AsJson = False,
    label_map: LabelMap = "",
    device: Device = "auto",
    limit: Limit = None,
    seed: Annotated[int, typer.Option(help="Has no effect: nothing here is random.")] = 0,
) -> None:
    """Try stored adversarial texts on a classifier, to verify them or to measure transfer."""
    means = core.replay_attacks(
        source, victim, label_map=parse_label_map(label_map), limit=limit, device=device,
        labels=parse_labels(labels), prompt=prompt,
    )  # fmt: skip
    if as_json:
        print(json.dumps({name: mean.to_dict() for name, mean in means.items()}, indent=2))
    else:
        print_table(ESTIMATE_HEADER, estimate_lines(means), sys.stdout)
