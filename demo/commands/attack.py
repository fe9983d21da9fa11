"""`summlab attack`."""

import json
import logging
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, TextIO

import typer

import core
from core.attack.options import AttackOptions
from core.attack.recipes import RECIPES
from core.console import Columns, Device, Language, Sample, with_flags
from core.errors import InputError
from core.metrics.measures import (
    ESTIMATE_HEADER,
    describe,
    estimate_lines,
    format_counts,
    format_estimate,
)
from core.models.names import SHIPPED
from core.models.processes import is_main_process
from core.report.attacks import KINDS_HEADER, attack_report, presets_report, shared_measures
from core.settings import flag
from core.text.labels import parse_label_map, parse_labels
from demo.commands.reports import CorrectionsFile, ReportFlags
from demo.commands.shared import (
    OTHER_MODELS,
    AsJson,
    FileFlags,
    Input,
    LabelMap,
    Labels,
    PairedLineFlags,
    Precision,
    PromptFlag,
    Resume,
    print_table,
    row_reporter,
    wants_tables,
)

log = logging.getLogger(__name__)

_NAMES = ", ".join(SHIPPED["victim"])


@dataclass(frozen=True, kw_only=True)
class AttackFlags(AttackOptions):
    preset: Annotated[
        str, flag(f"{', '.join(RECIPES)}. Several, with commas, are set side by side.")
    ] = AttackOptions.preset

    def __post_init__(self) -> None:
        """Each preset's options are checked as they are made."""

    def by_preset(self) -> dict[str, AttackOptions]:
        names = map(str.strip, self.preset.split(","))
        return {name: AttackOptions(**vars(replace(self, preset=name))) for name in names}


@with_flags
def attack(
    source: Input,
    *,
    victim: Annotated[str, typer.Option(help=f"{_NAMES}, a summarizer, {OTHER_MODELS}.")],
    task: Annotated[str, typer.Option(help="classify or summarize, if it could do both.")] = "auto",
    labels: Labels = "",
    prompt: PromptFlag = None,
    files: FileFlags,
    sample: Sample = None,
    lines: PairedLineFlags,
    resume: Resume = False,
    language: Language = None,
    as_json: AsJson = False,
    reporting: ReportFlags,
    corrections: CorrectionsFile = None,
    label_map: LabelMap = "",
    options: AttackFlags,
    precision: Precision = "auto",
    device: Device = "auto",
    columns: Annotated[dict, Columns("text", "text_pair", "label", "reference", "id")],
) -> None:
    """Change a few words of each text so that a classifier or a summarizer changes its answer."""
    presets = options.by_preset()
    several = len(presets) > 1
    echo = files.out is None and not as_json and not several
    table = lines.source(source)
    if several and source == "-":
        raise InputError("Several presets need a file, since standard input can be read only once.")
    reports = {}
    check_basis = None if several else reporting.gate.check_basis
    for name, chosen in presets.items():
        out = _with_preset(files.out, name) if several and files.out else files.out
        with row_reporter(f"Attacking with {name}" if several else "Attacking", echo) as on_row:
            reports[name] = report = core.attack_file(
                table,
                victim=victim,
                options=chosen,
                label_map=parse_label_map(label_map),
                columns=columns,
                resume=resume,
                precision=precision,
                device=device,
                on_row=on_row,
                task=task,
                labels=parse_labels(labels),
                prompt=prompt,
                sample=sample,
                on_start=check_basis,
                corrections=corrections,
                **vars(replace(files, out=out)),
            )
    if several:
        _conclude_several(reports, as_json, reporting)
        return
    if wants_tables(report, as_json):
        stream = sys.stderr if echo else sys.stdout
        print_table(ESTIMATE_HEADER, estimate_lines(report.means), stream)
        _print_kinds(report, stream)
        print("", format_counts(report.counts), report.signature, sep="\n", file=stream)
    reporting.conclude(report.to_dict, [report.run], lambda: attack_report(report))


def _with_preset(out: Path, preset: str) -> Path:
    return out.with_stem(f"{out.stem}.{preset}")


def _print_kinds(report: core.AttackReport, stream: TextIO) -> None:
    lines = [
        [kind, *(format_estimate("success_rate", rate) for rate in rates), str(rates[0].n)]
        for kind, rates in report.kinds.items()
    ]
    if lines:
        print(file=stream)
        print_table(KINDS_HEADER, lines, stream)
    if report.changes:
        print(f"\nHow the successes changed: {format_counts(report.changes)}", file=stream)


def _conclude_several(
    reports: Mapping[str, core.AttackReport], as_json: bool, reporting: ReportFlags
) -> None:
    def cell(report: core.AttackReport, measure: str) -> str:
        mean = report.means.get(measure)
        return format_estimate(measure, mean, brief=True) if mean else ""

    runs = [report.run for report in reports.values()]
    settings = {name: report.run.basis.signatures["attack"] for name, report in reports.items()}
    basis = replace(runs[0].basis, signatures=settings)
    reporting.gate.check_basis(basis)
    figures = {
        "n": basis.size,
        **basis.description(sum(run.missing() for run in runs)),
        "presets": {name: report.to_dict() for name, report in reports.items()},
    }
    if as_json and is_main_process():
        print(json.dumps(figures, indent=2))
    elif is_main_process():
        lines = [
            [describe(measure).title, *(cell(report, measure) for report in reports.values())]
            for measure in shared_measures(reports)
        ]
        print_table(["Measure", *reports], lines, sys.stdout)
        for name, report in reports.items():
            print("", f"{name}: {format_counts(report.counts)}", report.signature, sep="\n")
        for note in dict.fromkeys(note for report in reports.values() for note in report.notes):
            log.warning("%s", note)
    reporting.conclude(lambda: figures, runs, lambda: presets_report(reports))
