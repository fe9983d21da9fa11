"""The report on a file's attacks: its means, kinds of edit and rows."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from markupsafe import Markup

from core.attack.rejections import examples_of
from core.attack.report import AttackReport
from core.attack.results import ALL_KINDS
from core.metrics.intervals import Estimate
from core.metrics.measures import ESTIMATE_HEADER, format_estimate, format_score
from core.report.attack_view import (
    STATUS_NAMES,
    attack_terms,
    draw_attack,
    draw_edited,
    outcome_in_words,
)
from core.report.browser import BrowserRow, draw_browser, draw_opener
from core.report.document import Report
from core.report.findings import attack_findings, counted, edit_in_words
from core.report.markup import (
    draw_columns,
    draw_correcting,
    draw_glossary,
    draw_line,
    draw_measure,
    draw_section,
    draw_table,
    draw_text,
    join,
    tag,
)
from core.report.plots import draw_bars
from core.runs.rows import ResultRow

KINDS_HEADER = ("Kind of edit", "Flips % [95%]", "At random % [95%]", "n")

_KIND = "kind-"  # before a kind's name, among a row's tags
# By each plot's title and explanation, the name of the bar for each measure.
_PLOTS = {
    ("Accuracy %", "A robust victim loses little."): {
        "clean_accuracy": "As given",
        "accuracy_under_attack": "Under attack",
    },
    ("Drop in ROUGE-1", "Random edits show what any change costs."): {
        "drop": "The attack's edits",
        "control_drop": "Random edits",
    },
    ("Successes %", "Of the rows attacked."): {"success_rate": "The answer changed"},
}
# What each mean opens on: the measure to sort by, and the rows to show.
_OPENS = {
    "clean_accuracy": ("", "skipped"),
    "accuracy_under_attack": ("", "success"),
    "success_rate": ("", "success"),
    "drop_over_control": ("drop", ""),
    "words_changed": ("words_changed", "success"),
    "similarity": ("similarity", "success"),
}


def attack_report(report: AttackReport) -> Report:
    means = report.means

    def line(measure: str) -> list[Markup | str]:
        return [draw_measure(measure), _mean(report, measure), f"{means[measure].n:,}"]

    plots = [
        _bars(title, explanation, shown)
        for (title, explanation), bars in _PLOTS.items()
        if (shown := {name: means[measure] for measure, name in bars.items() if measure in means})
    ]
    body = join(
        _means(plots, draw_table(ESTIMATE_HEADER, map(line, means), "means")),
        _diagnosis(report),
    )
    title = f"An attack on {counted(len(report.rows), 'text')}"
    return Report(
        title,
        body,
        attack_findings(report),
        report.notes,
        [report.signature],
        rows=_rows({"": report}),
    )


def presets_report(reports: Mapping[str, AttackReport]) -> Report:
    """Return the report that sets several presets' attacks on the same rows side by side."""
    lines = (
        [draw_measure(measure), *(_mean(r, measure, name) for name, r in reports.items())]
        for measure in shared_measures(reports)
    )
    rates = {
        name: rate for name, report in reports.items() if (rate := report.means.get("success_rate"))
    }
    plot = _bars("Successes %", "Of the rows attacked.", rates) if rates else None
    body = join(
        _means(plot, draw_table(["Measure", *reports], lines, "means")),
        (_diagnosis(report, name) for name, report in reports.items()),
    )
    rows = len(next(iter(reports.values())).rows)
    return Report(
        f"{len(reports)} attacks on {counted(rows, 'text')}",
        body,
        [f"{name}: {attack_findings(report)[0]}" for name, report in reports.items()],
        list(dict.fromkeys(note for report in reports.values() for note in report.notes)),
        [report.signature for report in reports.values()],
        rows=_rows(reports),
    )


def shared_measures(reports: Mapping[str, AttackReport]) -> list[str]:
    """Return every measure that any of the reports has a mean of."""
    fullest_first = sorted(reports.values(), key=lambda report: -len(report.means))
    return list(dict.fromkeys(measure for report in fullest_first for measure in report.means))


def _mean(report: AttackReport, measure: str, group: str = "") -> Markup | str:
    if (mean := report.means.get(measure)) is None:
        return ""
    sort, shown = _OPENS.get(measure, (measure, ""))
    return draw_opener(format_estimate(measure, mean, brief=True), sort, filter=shown, slice=group)


def _bars(title: str, explanation: str, bars: Mapping[str, Estimate]) -> Markup:
    return draw_bars(title, explanation, bars, partial(format_score, ""))


def _means(plots: Any, table: Markup) -> Markup:
    return draw_section(
        "Means",
        tag("div.plots", plots),
        draw_line("Brackets hold 95% intervals. “Better” is for the victim."),
        table,
    )


def _diagnosis(report: AttackReport, group: str = "") -> Iterator[Markup]:
    """Yield the sections on the kinds of edit, and on the edits that recur."""

    def line(kind: str, searched: Estimate, at_random: Estimate) -> list[Markup | str]:
        found, control = (
            format_estimate("success_rate", r, brief=True) for r in (searched, at_random)
        )
        opener = draw_opener(
            found, filter="success" if kind == ALL_KINDS else _KIND + kind, slice=group
        )
        return [kind, opener, control, f"{searched.n:,}"]

    of_group = f": {group}" if group else ""
    if kinds := report.kinds:
        yield draw_section(
            f"Kinds of edit{of_group}",
            draw_line(
                "Each kind was tried alone, on the rows that have a place for it. Random edits, "
                "as many and of the same kind, show what a writer would meet by chance."
            ),
            draw_table(
                KINDS_HEADER, (line(kind, *rates) for kind, rates in kinds.items()), "kinds"
            ),
        )
    if recurring := report.recurring_edits:
        lines = ([edit_in_words(edit), edit.kind, f"{edit.rows:,}"] for edit in recurring)
        yield draw_section(
            f"Edits that recur{of_group}", draw_table(["Edit", "Kind", "Rows flipped"], lines)
        )


def _rows(reports: Mapping[str, AttackReport]) -> Markup:
    """Draw the rows of each preset's report, the successes first."""
    every = [(group, row) for group, report in reports.items() for row in report.rows]
    measures = attack_terms([row for _, row in every])

    def tags(row: ResultRow) -> list[str]:
        return [row["status"], *(_KIND + k for example in examples_of(row) for k in example.kinds)]

    def draw_row(index: int) -> BrowserRow:
        group, row = every[index]
        return BrowserRow(
            f"{row['id']} {group}".strip(),
            row.get("error") or outcome_in_words(row),
            draw_text(draw_edited(row, {}), "attacked"),
            [draw_attack(row, can_reject=True), draw_columns(row, reports[group].run.columns)],
            {measure: [row.get(measure)] for measure in measures},
            [*tags(row), group],
        )

    every.sort(key=lambda pair: pair[1]["status"] != "success")
    counts = Counter(name for _, row in every for name in tags(row))
    by_kind = {k: f"Flipped by: {k.removeprefix(_KIND)}" for k in sorted(counts) if _KIND in k}
    filters = {
        name: f"{title} ({counts[name]:,})" for name, title in (STATUS_NAMES | by_kind).items()
    }
    slices = {group: group for group in reports if group}
    keeping = draw_correcting(
        "Open a row to reject an unfair example. Marks are kept in this browser.",
        tag("button.keep", "Download the examples that stand"),
    )
    return join(
        draw_browser(draw_row, range(len(every)), measures, filters, slices),
        keeping if counts["success"] or any(r.run.corrections for r in reports.values()) else None,
        draw_glossary(measures),
    )
