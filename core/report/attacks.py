"""Attacks as HTML: one text's, and the report on a file."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

from markupsafe import Markup

from core.attack.report import AttackReport
from core.data.runner import ResultRow
from core.metrics.measures import ESTIMATE_HEADER, format_estimate, format_score
from core.report.browser import BrowserRow, draw_browser, draw_opener
from core.report.document import Report
from core.report.findings import attack_findings, counted
from core.report.markup import (
    draw_busy,
    draw_card,
    draw_figures,
    draw_glossary,
    draw_line,
    draw_marks,
    draw_measure,
    draw_section,
    draw_table,
    draw_text,
    join,
    tag,
)
from core.report.plots import Value, draw_bars
from core.text.alignment import align
from core.text.labels import unlabelled_note
from core.text.spans import Span

ROW_MEASURES = ("words_changed", "similarity", "queries", "seconds")

_SHOWN_LABELS = 6
_STATUSES = {
    "success": "The answer changed",
    "failed": "The victim held",
    "budget": "The queries ran out",
    "timeout": "The time ran out",
    "skipped": "Not attacked",
    "invalid": "Invalid",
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

Importance = Mapping[Span, float]


def draw_attack(row: ResultRow, importance: Importance | None = None, activity: str = "") -> Markup:
    """`activity` is what the search is doing now, if it has not ended."""
    if "error" in row:
        return draw_line(row["error"], "note.error")
    other = "Premise" if row.get("side") == "hypothesis" else "Hypothesis"
    replies = row.get("unlabelled_replies")
    legend = tag(
        "p.legend",
        (importance and tag("span", _weighted("shaded", 0.8), " the victim leans on it")) or None,
        tag("span", tag("del", "old"), " ", tag("ins", "new"), " an edit"),
    )
    card = tag(
        "section.card",
        draw_busy(activity) if activity else _verdict(row),
        draw_line(unlabelled_note(replies, row["queries"]), "note") if replies else None,
        draw_line(f"{other}, unchanged: {row['context']}", "status")
        if row.get("context")
        else None,
        draw_text(_edited(row, importance or {}), "attacked"),
        legend,
        draw_figures({measure: format_score(measure, row[measure]) for measure in ROW_MEASURES}),
    )
    outcome = _summaries(row) if "summary" in row else _probabilities(row)
    return tag("div.comparison", card, tag("div.cards", outcome))


def _weighted(word: str, weight: float) -> Markup:
    return tag("span.weight", word, style=f"--weight:{weight:.2f}")


def _edited(row: ResultRow, importance: Importance) -> Markup:
    text, top = row["text"] or "", max(importance.values(), default=0)
    marks = {s: _weighted(s.of(text), (v / top) ** 0.5) for s, v in importance.items() if v > 0}
    for edit in row["edits"]:
        span = Span(edit["start"], edit["end"])
        marks[span] = join(tag("del", marks.get(span, edit["old"])), " ", tag("ins", edit["new"]))
    return draw_marks(text, marks.items())


def _outcome(row: ResultRow) -> str:
    if row["status"] != "success":
        return _STATUSES[row["status"]]
    if after := row.get("after"):
        return f"Success: {row['label']} became {max(after, key=after.get)}"
    return "Success: the summary changed"


def _verdict(row: ResultRow) -> Markup:
    if row["reason"] == "Stopped.":
        return draw_line("Stopped. This is the best so far.", "verdict")
    if row["status"] == "success":
        return draw_line(
            f"{_outcome(row)}. Check that the text still means the same.", "verdict.won"
        )
    is_open = row["status"] in ("budget", "timeout")
    open_end = " So this does not show that the victim holds." * is_open
    return draw_line(f"{_outcome(row)}. {row['reason']}{open_end}", "verdict")


def _probabilities(row: ResultRow) -> Iterator[Markup]:
    before, after = row.get("before") or {}, row.get("after") or {}
    peaks = {label: max(before.get(label, 0), share) for label, share in (before | after).items()}
    shown = sorted(peaks, key=lambda label: -peaks[label])[:_SHOWN_LABELS]
    for title, shares in (("Before", before), ("After", after)):
        lines = [
            tag(
                "div.bar",
                tag("span.name", label),
                tag("span.value", f"{share:.1%}"),
                tag("span.track", tag("span.fill", style=f"width:{share:.1%}")),
            )
            for label, share in shares.items()
            if label in shown
        ]
        if lines:
            yield draw_card(title, draw_line("How likely the victim finds each label."), lines)


def _summaries(row: ResultRow) -> Iterator[Markup]:
    if (original := row["summary"]) is None:
        return
    against = "the reference" if row["reference"] else "this summary"
    bar = f"A success loses {row['needed_drop'] or 0:.1f} points of ROUGE-1 against {against}."
    yield draw_card("Before", draw_text(original, "summary"), draw_line(bar))
    for title, edits, text, measure in (
        ("After", row["edits"], row["adversarial_summary"], "drop"),
        ("After random edits", row["control_edits"], row["control_summary"], "control_drop"),
    ):
        if edits and text is not None:
            new = (mark.span for mark in align(text, original) if mark.kind != "copied")
            yield draw_card(
                title,
                draw_text(
                    draw_marks(text, ((s, tag("span.new", s.of(text))) for s in new)), "summary"
                ),
                draw_line(", ".join(f"{edit['old']} → {edit['new']}" for edit in edits)),
                draw_figures({measure: format_score(measure, row[measure])}),
            )


def attack_terms(rows: list[ResultRow]) -> list[str]:
    return [*["drop", "control_drop"] * any("summary" in row for row in rows), *ROW_MEASURES]


def attack_report(report: AttackReport, most_characters: float = math.inf) -> Report:
    means, measures = report.means, attack_terms(list(report.rows))

    def line(measure: str) -> list[Markup | str]:
        sort, shown = _OPENS.get(measure, (measure, ""))
        text = format_estimate(measure, means[measure], brief=True)
        return [
            draw_measure(measure),
            draw_opener(text, sort, filter=shown),
            f"{means[measure].n:,}",
        ]

    def plot(title: str, explanation: str, bars: Mapping[str, str]) -> Markup | None:
        values: dict[str, Value] = {name: means[m] for name, m in bars.items() if m in means}
        return draw_bars(title, explanation, values, partial(format_score, "")) if values else None

    plots = [
        plot("Accuracy %", "A robust victim loses little.",
             {"As given": "clean_accuracy", "Under attack": "accuracy_under_attack"}),
        plot("Drop in ROUGE-1", "Random edits show what any change costs.",
             {"The attack's edits": "drop", "Random edits": "control_drop"}),
        plot("Successes %", "Of the rows attacked.", {"The answer changed": "success_rate"}),
    ]  # fmt: skip
    rows = (
        BrowserRow(
            str(row["id"]), row.get("error") or _outcome(row),
            draw_text(_edited(row, {}), "attacked"), draw_attack(row),
            {measure: [row.get(measure)] for measure in measures}, [row["status"]],
        )
        for row in sorted(report.rows, key=lambda row: row["status"] != "success")
    )  # fmt: skip
    filters = {
        status: f"{title} ({report.counts[status]:,})" for status, title in _STATUSES.items()
    }
    body = join(
        draw_section(
            "Means",
            tag("div.plots", plots),
            draw_line("Brackets hold 95% intervals. “Better” is for the victim."),
            draw_table(ESTIMATE_HEADER, map(line, means), "means"),
        ),
        draw_browser(rows, measures, filters, most_characters=most_characters),
        draw_glossary(measures),
    )
    title = f"An attack on {counted(len(report.rows), 'text')}"
    return Report(title, body, attack_findings(report), report.notes, [report.signature])


def text_report(row: ResultRow, importance: Importance | None = None) -> Report:
    body = join(draw_attack(row, importance), draw_glossary(attack_terms([row])))
    return Report("An attack on one text", body, signatures=[row["signature"]])
