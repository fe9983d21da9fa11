"""The attack on one text as HTML: its edits, and the answers before and after."""

from collections.abc import Iterator, Mapping, Sequence

from markupsafe import Markup

from core.attack.rejections import examples_of
from core.metrics.measures import format_score
from core.report.document import Report
from core.report.markup import (
    draw_busy,
    draw_card,
    draw_correction,
    draw_figures,
    draw_glossary,
    draw_line,
    draw_marks,
    draw_text,
    join,
    tag,
)
from core.runs.corrections import uncorrected
from core.runs.rows import ResultRow, text_digest
from core.text.alignment import align
from core.text.labels import unlabelled_note
from core.text.spans import Span

ROW_MEASURES = ("words_changed", "similarity", "queries", "seconds")

_SHOWN_LABELS = 6
_KEPT_FIELDS = ("id", "status", "text", "label", "side", "context")
STATUS_NAMES = {
    "success": "The answer changed",
    "stopped": "Stopped",
    "failed": "The victim held",
    "budget": "The queries ran out",
    "timeout": "The time ran out",
    "skipped": "Not attacked",
    "invalid": "Invalid",
}

Importance = Mapping[Span, float]


def draw_attack(
    row: ResultRow,
    importance: Importance | None = None,
    activity: str = "",
    can_reject: bool = False,
) -> Markup:
    """Draw one attack's result row: its verdict, its edits and the victim's answers.

    Args:
        importance: How much the victim leans on each word, which is shown as shading.
        activity: What the search is doing now, if it has not ended.
        can_reject: Whether each example gets a box that rejects it.
    """
    if "error" in row:
        return draw_line(row["error"], "note.error")
    rejected = (row.get("corrections") or ()) if can_reject else None
    row = uncorrected(row)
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
        draw_text(draw_edited(row, importance or {}), "attacked"),
        legend,
        _rejector(row, row["adversarial"], rejected) if row["status"] == "success" else None,
        draw_line(row.get("change_in_words") or "", "status"),
        draw_figures({measure: format_score(measure, row[measure]) for measure in ROW_MEASURES}),
    )
    outcome = _summaries(row) if "summary" in row else _probabilities(row)
    return tag("div.comparison", card, tag("div.cards", outcome), _other_examples(row, rejected))


def _other_examples(row: ResultRow, rejected: Sequence[str] | None) -> Markup | None:
    others = [
        (
            draw_line(f"Kind: {', '.join(example.kinds)}"),
            draw_text(draw_edited({**row, "edits": example.edits}, {}), "other-example"),
            _rejector(row, example.text, rejected),
        )
        for example in examples_of(row)[1:]
    ]
    return tag("section.card", tag("h3", "These flip it too"), others) if others else None


def _rejector(row: ResultRow, text: str, rejected: Sequence[str] | None) -> Markup | None:
    """Draw the box that rejects one example, unless `rejected`, the texts so far, is None."""
    if rejected is None:
        return None
    correction = {"id": str(row["id"]), "sentence": text, "rejected": True}
    correction["document_digest"] = text_digest(row["text"])
    example = {name: row[name] for name in _KEPT_FIELDS if name in row} | {"adversarial": text}
    label = "Reject: this is no fair example"
    return draw_correction(label, correction, text in rejected, data_example=example)


def _weighted(word: str, weight: float) -> Markup:
    return tag("span.weight", word, style=f"--weight:{weight:.2f}")


def draw_edited(row: ResultRow, importance: Importance) -> Markup:
    """Draw the row's text with its edits marked, and its words shaded by importance."""
    text, top = row["text"] or "", max(importance.values(), default=0)
    marks = {s: _weighted(s.of(text), (v / top) ** 0.5) for s, v in importance.items() if v > 0}
    for edit in row["edits"]:
        span = Span(edit["start"], edit["end"])
        old = edit["old"] and tag("del", marks.get(span, edit["old"]))
        new = edit["new"] and tag("ins", edit["new"], title=edit.get("kind"))
        marks = {word: mark for word, mark in marks.items() if not word.overlaps(span)}
        marks[span] = join(old, " " if old and new else None, new)
    return draw_marks(text, marks.items())


def outcome_in_words(row: ResultRow) -> str:
    if row["status"] != "success":
        return "Rejected by you" if row.get("corrections") else STATUS_NAMES[row["status"]]
    if after := row.get("after"):
        rival = max((label for label in after if label != row["label"]), key=after.get)
        verb = "tied with" if after[rival] == after.get(row["label"]) else "became"
        return f"Success: {row['label']} {verb} {rival}"
    return f"Success: the {'summary' if 'summary' in row else 'answer'} changed"


def _verdict(row: ResultRow) -> Markup:
    if row["status"] == "stopped":
        return draw_line("Stopped. This is the best so far.", "verdict")
    if row["status"] == "success":
        names = (edit.get(field) for edit in row["edits"] for field in ("kind", "style"))
        kinds = ", ".join(dict.fromkeys(filter(None, names)))
        how = f" (edits: {kinds})" if kinds else ""
        return draw_line(
            f"{outcome_in_words(row)}{how}. Check that the text still means the same.",
            "verdict.won",
        )
    is_open = row["status"] in ("budget", "timeout")
    open_end = " So this does not show that the victim holds." if is_open else ""
    return draw_line(f"{outcome_in_words(row)}. {row['reason']}{open_end}", "verdict")


def _probabilities(row: ResultRow) -> Iterator[Markup]:
    """Yield a card with a classifier's answer before the edits, and one with it after."""
    before, after = row.get("before") or {}, row.get("after") or {}
    peaks = {label: max(before.get(label, 0), share) for label, share in (before | after).items()}
    shown = sorted(peaks, key=lambda label: -peaks[label])[:_SHOWN_LABELS]
    for title, shares in (("Before", before), ("After", after)):
        if shares and set(shares.values()) <= {0, 1}:
            answer = next((label for label, share in shares.items() if share), "No label")
            yield draw_card(title, draw_text(answer), draw_line("The victim gives only a label."))
            continue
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
    """Yield cards with a summarizer's output before the edits, after, and after random ones."""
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
    """Return the measures that these rows show, for their glossary."""
    drops = ["drop", "control_drop"] if any("summary" in row for row in rows) else []
    return [*drops, *ROW_MEASURES]


def text_report(row: ResultRow, importance: Importance | None = None) -> Report:
    body = join(draw_attack(row, importance), draw_glossary(attack_terms([row])))
    return Report("An attack on one text", body, signatures=[row["signature"]])
