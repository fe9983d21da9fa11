"""Attacks as HTML: one text's, and the report on a file."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from markupsafe import Markup

from core.attack.report import AttackReport, examples_of
from core.attack.results import ALL_KINDS
from core.data.runner import ResultRow
from core.metrics.intervals import Estimate
from core.metrics.measures import ESTIMATE_HEADER, format_estimate, format_score
from core.report.browser import BrowserRow, draw_browser, draw_opener
from core.report.document import Report
from core.report.findings import attack_findings, counted, edit_in_words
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
from core.text.edits import Edit, apply_edits
from core.text.labels import unlabelled_note
from core.text.spans import Span

ROW_MEASURES = ("words_changed", "similarity", "queries", "seconds")
KINDS_HEADER = ("Kind of edit", "Flips % [95%]", "At random % [95%]", "n")

_KIND = "kind-"  # before a kind's name, among a row's tags
_SHOWN_LABELS = 6
_KEPT_FIELDS = ("id", "status", "text", "label", "side", "context")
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


def draw_attack(
    row: ResultRow,
    importance: Importance | None = None,
    activity: str = "",
    group: str | None = None,
) -> Markup:
    """`activity` is what the search is doing now, if it has not ended.

    With a `group`, the row is part of a report, and its examples can be rejected from that group's
    rates.
    """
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
        _rejector(row, 0, group) if row["status"] == "success" else None,
        draw_line(row.get("change_in_words") or "", "status"),
        draw_figures({measure: format_score(measure, row[measure]) for measure in ROW_MEASURES}),
    )
    outcome = _summaries(row) if "summary" in row else _probabilities(row)
    return tag("div.comparison", card, tag("div.cards", outcome), _other_examples(row, group))


def _other_examples(row: ResultRow, group: str | None) -> Markup | None:
    others = [
        (
            draw_line(f"Kind: {', '.join(kinds)}"),
            draw_text(_edited({**row, "edits": edits}, {}), "other-example"),
            _rejector(row, number, group),
        )
        for number, (edits, kinds) in enumerate(examples_of(row))
        if number
    ]
    return tag("section.card", tag("h3", "These flip it too"), others) if others else None


def _rejector(row: ResultRow, number: int, group: str | None) -> Markup | None:
    """The box holds its example as `--adversarial` reads one, and the rates that it counts in."""
    if group is None:
        return None
    edits, kinds = examples_of(row)[number]
    kept = {name: row[name] for name in _KEPT_FIELDS if name in row}
    kept["adversarial"] = apply_edits(row["text"], (Edit(**edit) for edit in edits))
    of_row = ["success", *[ALL_KINDS] * (ALL_KINDS in (row.get("by_kind") or ()))]
    rates = {"example": [f"{group}/{k}" for k in kinds], "row": [f"{group}/{k}" for k in of_row]}
    box = tag("input", type="checkbox", data_example=kept, data_rates=rates)
    return tag("label.reject", box, " Reject: this is no fair example")


def _weighted(word: str, weight: float) -> Markup:
    return tag("span.weight", word, style=f"--weight:{weight:.2f}")


def _edited(row: ResultRow, importance: Importance) -> Markup:
    text, top = row["text"] or "", max(importance.values(), default=0)
    marks = {s: _weighted(s.of(text), (v / top) ** 0.5) for s, v in importance.items() if v > 0}
    for edit in row["edits"]:
        span = Span(edit["start"], edit["end"])
        old = edit["old"] and tag("del", marks.get(span, edit["old"]))
        new = edit["new"] and tag("ins", edit["new"], title=edit.get("kind"))
        marks = {place: mark for place, mark in marks.items() if not place.overlaps(span)}
        marks[span] = join(old, " " * bool(old and new), new)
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
        kinds = ", ".join(dict.fromkeys(filter(None, (e.get("kind") for e in row["edits"]))))
        how = f" (edits: {kinds})" * bool(kinds)
        return draw_line(
            f"{_outcome(row)}{how}. Check that the text still means the same.", "verdict.won"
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
    means = report.means

    def line(measure: str) -> list[Markup | str]:
        return [draw_measure(measure), _mean(report, measure), f"{means[measure].n:,}"]

    def plot(title: str, explanation: str, bars: Mapping[str, str]) -> Markup | None:
        shown = {name: (means[m], _live(m, means[m])) for name, m in bars.items() if m in means}
        return _bars(title, explanation, shown) if shown else None

    plots = [
        plot("Accuracy %", "A robust victim loses little.",
             {"As given": "clean_accuracy", "Under attack": "accuracy_under_attack"}),
        plot("Drop in ROUGE-1", "Random edits show what any change costs.",
             {"The attack's edits": "drop", "Random edits": "control_drop"}),
        plot("Successes %", "Of the rows attacked.", {"The answer changed": "success_rate"}),
    ]  # fmt: skip
    body = join(
        _means(plots, draw_table(ESTIMATE_HEADER, map(line, means), "means")),
        _diagnosis(report),
        _rows({"": report}, most_characters),
    )
    title = f"An attack on {counted(len(report.rows), 'text')}"
    return Report(title, body, attack_findings(report), report.notes, [report.signature])


def presets_report(reports: Mapping[str, AttackReport]) -> Report:
    """BERT-Attack's table: several presets on the same rows, side by side."""
    lines = (
        [draw_measure(measure), *(_mean(r, measure, name) for name, r in reports.items())]
        for measure in shared_measures(reports)
    )
    rates = {
        name: (rate, _live("success_rate", rate, name))
        for name, report in reports.items()
        if (rate := report.means.get("success_rate"))
    }
    plot = _bars("Successes %", "Of the rows attacked.", rates) if rates else None
    body = join(
        _means(plot, draw_table(["Measure", *reports], lines, "means")),
        (_diagnosis(report, name) for name, report in reports.items()),
        _rows(reports, math.inf),
    )
    rows = len(next(iter(reports.values())).rows)
    return Report(
        f"{len(reports)} attacks on {counted(rows, 'text')}",
        body,
        [f"{name}: {attack_findings(report)[0]}" for name, report in reports.items()],
        list(dict.fromkeys(note for report in reports.values() for note in report.notes)),
        [report.signature for report in reports.values()],
    )


def shared_measures(reports: Mapping[str, AttackReport]) -> list[str]:
    fullest_first = sorted(reports.values(), key=lambda report: -len(report.means))
    return list(dict.fromkeys(measure for report in fullest_first for measure in report.means))


def _live(key: str, rate: Estimate, group: str = "") -> dict[str, Any] | None:
    """What the script needs to work a rate out again. A rejection raises an accuracy."""
    sign = 1 if key == "accuracy_under_attack" else -1
    if key in ("success_rate", "accuracy_under_attack"):
        key = "success"
    elif not key.startswith(_KIND):
        return None
    hits = round(rate.mean * rate.n / 100)
    return {"key": f"{group}/{key.removeprefix(_KIND)}", "hits": hits, "n": rate.n, "sign": sign}


def _mean(report: AttackReport, measure: str, group: str = "") -> Markup | str:
    if (mean := report.means.get(measure)) is None:
        return ""
    sort, shown = _OPENS.get(measure, (measure, ""))
    opener = draw_opener(
        format_estimate(measure, mean, brief=True), sort, filter=shown, slice=group
    )
    return tag("span", opener, data_rate=_live(measure, mean, group))


def _bars(title: str, explanation: str, bars: Mapping[str, tuple[Estimate, Any]]) -> Markup:
    values: dict[str, Value] = {name: value for name, (value, _) in bars.items()}
    drawn = draw_bars(title, explanation, values, partial(format_score, ""))
    return tag("div", drawn, data_bars=[live for _, live in bars.values()])


def _means(plots: Any, table: Markup) -> Markup:
    return draw_section(
        "Means",
        tag("p.note.rejections", role="status", hidden=True),
        tag("div.plots", plots),
        draw_line("Brackets hold 95% intervals. “Better” is for the victim."),
        table,
    )


def _diagnosis(report: AttackReport, group: str = "") -> Iterator[Markup]:
    def line(kind: str, searched: Estimate, at_random: Estimate) -> list[Markup | str]:
        ours, control = (
            format_estimate("success_rate", r, brief=True) for r in (searched, at_random)
        )
        opener = draw_opener(
            ours, filter="success" if kind == ALL_KINDS else _KIND + kind, slice=group
        )
        live = tag("span", opener, data_rate=_live(_KIND + kind, searched, group))
        return [kind, live, control, f"{searched.n:,}"]

    of_group = f": {group}" * bool(group)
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


def _rows(reports: Mapping[str, AttackReport], most_characters: float) -> Markup:
    every = [(group, row) for group, report in reports.items() for row in report.rows]
    measures = attack_terms([row for _, row in every])

    def tags(row: ResultRow) -> list[str]:
        return [row["status"], *(_KIND + k for _, kinds in examples_of(row) for k in kinds)]

    rows = (
        BrowserRow(
            f"{row['id']} {group}".strip(), row.get("error") or _outcome(row),
            draw_text(_edited(row, {}), "attacked"), draw_attack(row, group=group),
            {measure: [row.get(measure)] for measure in measures}, [*tags(row), group],
        )
        for group, row in sorted(every, key=lambda pair: pair[1]["status"] != "success")
    )  # fmt: skip
    counts = Counter(name for _, row in every for name in tags(row))
    by_kind = {k: f"Flipped by: {k.removeprefix(_KIND)}" for k in sorted(counts) if _KIND in k}
    filters = {name: f"{title} ({counts[name]:,})" for name, title in (_STATUSES | by_kind).items()}
    slices = {group: group for group in reports if group}
    keeping = tag(
        "p.caption",
        "Open a row to reject an example whose meaning has changed. The rates above then follow. ",
        tag("button.keep", "Download the examples that stand"),
    )
    return join(
        draw_browser(rows, measures, filters, slices, most_characters=most_characters),
        keeping if counts["success"] else None,
        draw_glossary(measures),
    )


def text_report(row: ResultRow, importance: Importance | None = None) -> Report:
    body = join(draw_attack(row, importance), draw_glossary(attack_terms([row])))
    return Report("An attack on one text", body, signatures=[row["signature"]])
