"""Attacks as HTML. All text is escaped here."""

from collections.abc import Mapping, Sequence
from html import escape

import core
from core.attack.report import build_report
from core.attack.results import Attack, ClassifierAttack, SummarizerAttack
from core.data.runner import ResultRow
from core.text.alignment import align
from core.text.edits import Edit
from core.text.labels import unlabelled_note
from core.text.spans import Span
from demo.labels import ESTIMATE_HEADER, estimate_lines, format_counts
from demo.markup import draw_busy, draw_card, draw_figures, draw_line, draw_marks, draw_table

EMPTY = draw_line("The search appears here, a word at a time.", "placeholder")

_SHOWN_LABELS = 6
_LEGEND = (
    '<div class="legend"><span><span class="weight" style="--weight:0.8">shaded</span> '
    "the victim leans on it</span><span><del>old</del> <ins>new</ins> an edit</span></div>"
)

_SHOWN_ROWS = 200


def draw_attack(attack: Attack, activity: str = "", stopped: bool = False) -> str:
    """`activity` is what the search is doing now, if it has not ended."""
    headline = draw_line(activity, "status busy") if activity else _verdict(attack, stopped)
    text = draw_edits(attack.text, attack.edits, attack.importance)
    context = ""
    if isinstance(attack, ClassifierAttack) and attack.context:
        other = "Premise" if attack.side == "hypothesis" else "Hypothesis"
        context = draw_line(f"{other}, unchanged: {attack.context}", "status")
    if isinstance(attack, ClassifierAttack) and attack.unlabelled_replies:
        headline += draw_line(unlabelled_note(attack.unlabelled_replies, attack.queries), "note")
    figures = {
        "Edits": f"{len(attack.edits)} of {attack.words:,} words",
        "Similarity": f"{attack.similarity:.2f}",
        "Queries": f"{attack.queries:,}",
        "Seconds": f"{attack.seconds:.1f}",
    }
    settings = f"<details><summary>Settings</summary>{draw_line(attack.signature)}</details>"
    body = f'{context}<div class="prose-text source attacked" dir="auto">{text}</div>'
    outcome = _probabilities(attack) if isinstance(attack, ClassifierAttack) else []
    outcome = _summaries(attack) if isinstance(attack, SummarizerAttack) else outcome
    return (
        f'<div class="comparison"><section class="card">{headline}{body}{_LEGEND}'
        f"{draw_figures(figures)}{settings}</section>"
        f'<div class="cards">{"".join(outcome)}</div></div>'
    )


def draw_edits(text: str, edits: Sequence[Edit], importance: Mapping[Span, float]) -> str:
    top = max(importance.values(), default=0)
    marks = {
        span: f'<span class="weight" style="--weight:{(score / top) ** 0.5:.2f}" '
        f'title="Importance {score:.2f}">{escape(span.of(text))}</span>'
        for span, score in importance.items()
        if score > 0
    }
    for edit in edits:
        span = Span(edit.start, edit.end)
        marks[span] = (
            f"<del>{marks.get(span, escape(edit.old))}</del> <ins>{escape(edit.new)}</ins>"
        )
    return draw_marks(text, marks.items())


def _verdict(attack: Attack, stopped: bool) -> str:
    if stopped:
        return draw_line("Stopped. This is the best so far.", "verdict")
    if attack.status != "success":
        opening = "Skipped" if attack.status == "skipped" else "The victim held"
        return draw_line(f"{opening}. {attack.reason}", "verdict")
    if isinstance(attack, ClassifierAttack):
        change = f"{attack.label} became {max(attack.after, key=lambda label: attack.after[label])}"
    else:
        change = "the summary changed"
    return draw_line(f"Success: {change}. Check that the text still means the same.", "verdict won")


def _probabilities(attack: ClassifierAttack) -> list[str]:
    named = {**attack.before, **attack.after}
    peaks = {label: max(attack.before.get(label, 0), share) for label, share in named.items()}
    shown = sorted(peaks, key=lambda label: -peaks[label])[:_SHOWN_LABELS]

    def bars(shares: Mapping[str, float]) -> str:
        rows = (
            f'<span>{escape(label)}</span><span class="bar{" own" * (label == attack.label)}" '
            f'style="--share:{share:.3f}"></span><span>{share:.1%}</span>'
            for label, share in shares.items()
            if label in shown
        )
        return f'<div class="bars">{"".join(rows)}</div>'

    cards = (("Before", attack.before), ("After", attack.after))
    return [draw_card(title, bars(shares)) for title, shares in cards if shares]


def _summaries(attack: SummarizerAttack) -> list[str]:
    if attack.summary is None:
        return []
    against = "the reference" if attack.reference else "itself"
    figures = {f"ROUGE-1 against {against}": f"{attack.rouge:.1f}"}
    figures["Drop for a success"] = f"{attack.needed_drop or 0:.1f}"
    cards = [draw_card("Before", _summary(attack.summary, attack.summary) + draw_figures(figures))]
    for title, edits, text, drop in (
        ("After", attack.edits, attack.adversarial_summary, attack.drop),
        ("After random edits", attack.control_edits, attack.control_summary, attack.control_drop),
    ):
        if edits and text is not None:
            listed = draw_line(", ".join(f"{edit.old} → {edit.new}" for edit in edits))
            fall = draw_figures({"Drop in ROUGE-1": f"{drop:.1f}"})
            cards.append(draw_card(title, _summary(text, attack.summary) + listed + fall))
    return cards


def _summary(text: str, original: str) -> str:
    new = (mark.span for mark in align(text, original) if mark.kind != "copied")
    marks = ((span, f'<span class="new">{escape(span.of(text))}</span>') for span in new)
    return f'<div class="prose-text summary" dir="auto">{draw_marks(text, marks)}</div>'


def draw_rows(rows: list[ResultRow], total: int) -> str:
    report = build_report(rows)
    notes = [f"It ended after {len(rows):,} of {total:,} rows."] if len(rows) < total else []
    successes_first = sorted(rows, key=lambda row: row["status"] != "success")
    examples = "".join(map(_example, successes_first[:_SHOWN_ROWS]))
    parts = [
        *(draw_line(note, "note") for note in (*notes, *report.notes)),
        draw_table(ESTIMATE_HEADER, estimate_lines(report.means)),
        draw_line(f"{format_counts(report.counts)}. {report.signature}"),
        f'<ul class="examples" tabindex="0">{examples}</ul>',
    ]
    if len(rows) > _SHOWN_ROWS:
        parts.append(draw_line(f"{_SHOWN_ROWS} rows are shown. The download has them all."))
    return "".join(parts)


def _example(row: ResultRow) -> str:
    outcome = row.get("error") or row["reason"]
    if row["status"] == "success":
        after = row.get("after")
        outcome = (
            f"{row['label']} → {max(after, key=after.get)}" if after else f"drop {row['drop']:.1f}"
        )
    title = f"{row['id']}, {row['status']}"
    text = draw_edits(row["text"] or "", [core.Edit(**edit) for edit in row["edits"]], {})
    return (
        f"<li>{draw_line(f'{title}: {outcome}')}"
        f'<div class="prose-text attacked" dir="auto">{text}</div></li>'
    )


def draw_running(best: Attack | None, waiting: str) -> str:
    if best is None:
        return draw_busy(waiting or "Loading the models")
    if isinstance(best, SummarizerAttack):
        return draw_attack(best, "Writing summaries" if best.edits else "Trying single edits")
    return draw_attack(best, "Trying substitutes" if best.importance else "Ranking the words")
