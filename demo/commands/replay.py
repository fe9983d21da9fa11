"""`summlab replay`."""

import json
import sys
from typing import Annotated, Any

import typer

import core
from core.console import Device, Language, Sample, with_flags
from core.data.export import output_path
from core.data.reader import read_table
from core.metrics.measures import ESTIMATE_HEADER, estimate_lines
from core.models.names import SHIPPED
from core.report.replays import replay_findings, replay_report
from core.text.labels import parse_label_map, parse_labels
from demo.commands.probe import conclude_probes
from demo.commands.reports import CorrectionsFile, ReportFlags
from demo.commands.shared import (
    OTHER_MODELS,
    AsJson,
    FileFlags,
    LabelMap,
    Labels,
    PromptFlag,
    Resume,
    print_table,
    row_reporter,
)

_MODELS = f"{', '.join([*SHIPPED['victim'], *SHIPPED['aspect']])}, {OTHER_MODELS}."


@with_flags
def replay(
    source: Annotated[
        str, typer.Argument(metavar="RESULTS", help="What `attack` or `probe` wrote.")
    ],
    *,
    victim: Annotated[str, typer.Option("--victim", "--model", help=_MODELS)],
    labels: Labels = "",
    prompt: PromptFlag = None,
    files: FileFlags,
    sample: Sample = None,
    resume: Resume = False,
    language: Language = None,
    as_json: AsJson = False,
    reporting: ReportFlags,
    corrections: CorrectionsFile = None,
    label_map: LabelMap = "",
    device: Device = "auto",
    seed: Annotated[int, typer.Option(min=0, help="Seeds --sample.")] = 0,
) -> None:
    """Try stored attacks or probes on today's model, as a test suite or to measure transfer."""
    output_path(files.out, source)
    table = read_table(source, encoding=files.encoding)
    shared: dict[str, Any] = {
        "prompt": prompt,
        "label_map": parse_label_map(label_map),
        "device": device,
        "limit": files.limit,
        "sample": sample,
        "seed": seed,
        "corrections": corrections,
        "overwrite": files.overwrite,
        "resume": resume,
        "on_start": reporting.gate.check_basis,
    }
    with row_reporter("Replaying", echo=False) as on_row:
        if "adversarial" not in table.columns and "polarity" in table.columns:
            probes = core.score_probes(
                table,
                files.out,
                model=victim,
                model_labels=parse_labels(labels),
                on_row=on_row,
                **shared,
            )
            conclude_probes(probes, as_json, reporting)
            return
        report = core.replay_file(
            table, files.out, victim=victim, labels=parse_labels(labels), on_row=on_row, **shared
        )
    if as_json:
        print(json.dumps(report.to_dict(), indent=2))
    else:
        print(*(f"- {finding}" for finding in replay_findings(report)), "", sep="\n")
        print_table(ESTIMATE_HEADER, estimate_lines(report.means), sys.stdout)
    reporting.conclude(report.to_dict, [report.run], lambda: replay_report(report))
