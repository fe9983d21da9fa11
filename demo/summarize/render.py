"""Summaries, their evidence and their scores as HTML. All text is escaped here."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from html import escape
from itertools import pairwise

import core
from core.data.runner import ResultRow
from core.metrics.faithfulness.results import Faithfulness, SentenceSupport
from core.summarize.summarizer import Summary
from core.text.alignment import Mark
from core.text.spans import Span, sentence_spans, word_spans
from demo.labels import format_estimate, format_score, measure_title, model_title
from demo.markup import Best, draw_card, draw_figures, draw_line, draw_marks, draw_table
from demo.summarize.jobs import Card, FileSummaries

_COLOURS = 6
_NEW = {"word": "A word", "name": "A name", "number": "A number"}
_SHOWN_MEASURES = ("rouge1", "rouge2", "rougeLsum", "bertscore", "bartscore", "faithfulness")
_LEGEND = """
<p class="legend">
  <span><span class="copied colour-0">copied</span> (select it to find it in the source)</span>
  <span class="new word">new word</span>
  <span class="new name">new name or number</span>
  <span class="doubtful">doubtful sentence</span>
</p>
"""
EMPTY = '<p class="placeholder">Summaries appear here, side by side.</p>'

_PREVIEW_ROWS = 50
_LISTED_PROBLEMS = 10


def draw_comparison(document: str, cards: Sequence[Card]) -> str:
    starts = [span.start for span in sentence_spans(document)]
    copied = [mark.source for card in cards for mark in card.marks if mark.source]

    # A copy takes the colour of its source sentence, so the colours agree across cards.
    def colour(offset: int) -> str:
        return f"colour-{(bisect_right(starts, offset) - 1) % _COLOURS}"

    cuts = sorted({0, len(document), *(edge for span in copied for edge in span)})
    source = "".join(
        f'<span class="origin {colour(start)}" data-start="{start}">'
        f"{escape(document[start:end])}</span>"
        if any(span.start <= start < span.end for span in copied)
        else escape(document[start:end])
        for start, end in pairwise(cuts)
    )
    drawn = "".join(_card(card, colour) for card in cards)
    return (
        f'<div class="comparison"><div class="cards">{drawn}</div>{_LEGEND}'
        f'<section class="card"><h3>Source <small>{len(word_spans(document)):,} words</small></h3>'
        f'<div class="source prose-text" dir="auto" tabindex="0">{source}</div></section></div>'
    )


def _card(card: Card, colour: Callable[[int], str]) -> str:
    if card.error:
        body = f'<p class="note error" role="alert">{escape(card.error)}</p>'
    elif card.summary is None:
        busy = " busy" if card.busy else ""
        body = f'<p class="status{busy}" role="status">{escape(card.status)}</p>'
    else:
        found = card.faithfulness
        doubtful = (
            [sentence.span for sentence in found.sentences if not sentence.supported]
            if found
            else []
        )
        text = _summary(card.summary.text, doubtful, card.marks, colour)
        notes = filter(None, (*card.summary.notes, card.unchecked))
        signatures = [*card.signatures, *([found.signature] if found else [])]
        parts = [
            f'<p class="summary prose-text" dir="auto">{text}</p>',
            *(draw_line(note, "note") for note in notes),
            draw_line("Checking it against the source", "status busy") if card.checking else "",
            draw_evidence(found) if found else "",
            _figures(
                card.summary, {**card.scores, **({"faithfulness": found.score} if found else {})}
            ),
            _details(card.summary, signatures),
        ]
        body = "".join(parts)
    return draw_card(card.title, body)


def _summary(
    text: str, doubtful: Sequence[Span], marks: Sequence[Mark], colour: Callable[[int], str]
) -> str:
    cuts = sorted({0, len(text), *(edge for span in doubtful for edge in span)})
    parts = {Span(*pair): _marked(text, Span(*pair), marks, colour) for pair in pairwise(cuts)}
    return "".join(
        f'<span class="doubtful">{html}</span>' if part in doubtful else html
        for part, html in parts.items()
    )


def _marked(text: str, part: Span, marks: Sequence[Mark], colour: Callable[[int], str]) -> str:
    """A copy can run on into the next sentence, so marks are cut to the part."""
    excerpt, pieces = part.of(text), []
    for mark in (mark for mark in marks if mark.span.overlaps(part)):
        span = Span(
            max(0, mark.span.start - part.start), min(len(excerpt), mark.span.end - part.start)
        )
        if mark.source:
            attributes = (
                f'class="copied {colour(mark.source.start)}" role="link" tabindex="0" '
                f'data-start="{mark.source.start}" data-end="{mark.source.end}"'
            )
        else:
            attributes = f'class="new {mark.kind}" title="{_NEW[mark.kind]} that the source lacks"'
        pieces.append((span, f"<span {attributes}>{escape(span.of(excerpt))}</span>"))
    return draw_marks(excerpt, pieces)


def _figures(summary: Summary, scores: Mapping[str, float | None]) -> str:
    novelty, usage = scores.get("novel2"), summary.usage
    figures = {
        "Words": f"{len(word_spans(summary.text)):,}",
        "Seconds": f"{summary.seconds:.1f}" if summary.signature else "n/a",
        **(
            {"Tokens in, out": f"{usage.prompt_tokens:,}, {usage.completion_tokens:,}"}
            if usage.prompt_tokens
            else {}
        ),
        "New bigrams": "n/a" if novelty is None else f"{novelty:.0f}%",
        **{measure_title(m): format_score(m, scores[m]) for m in _SHOWN_MEASURES if m in scores},
    }
    return draw_figures(figures)


def _details(summary: Summary, signatures: Sequence[str]) -> str:
    sections = "".join(f"<li>{escape(text)}</li>" for text in summary.section_summaries)
    settings = "".join(
        f"<p>{escape(line)}</p>" for line in (summary.signature, *signatures) if line
    )
    by_section = f"<details><summary>Section by section</summary><ol>{sections}</ol></details>"
    return (
        f"{by_section if sections else ''}"
        f'<details class="signatures"><summary>Settings</summary>{settings}</details>'
    )


def draw_evidence(found: Faithfulness) -> str:
    """Doubtful sentences stand open, and the rest fold away."""
    doubtful = "".join(
        _sentence(sentence) for sentence in found.sentences if not sentence.supported
    )
    passed = [_sentence(sentence) for sentence in found.sentences if sentence.supported]
    folded = (
        f"<details><summary>Supported: {len(passed)} of {len(found.sentences)}</summary>"
        f'<ul class="evidence">{"".join(passed)}</ul></details>'
    )
    opened = f'<ul class="evidence doubts">{doubtful}</ul>' if doubtful else ""
    return opened + (folded if passed else "")


def _sentence(sentence: SentenceSupport) -> str:
    verdict = "Supported" if sentence.supported else "Doubtful"
    missing = f" The source lacks: {', '.join(sentence.missing)}." if sentence.missing else ""
    quotes = "".join(
        f'<blockquote dir="auto">{escape(text)}</blockquote>' for text in sentence.evidence
    )
    return (
        f'<li><p dir="auto"><b>{verdict} ({sentence.support:.2f}):</b> {escape(sentence.text)}'
        f'<span class="note error">{escape(missing)}</span></p>'
        f"{quotes or '<blockquote>Nothing in the source shares its words.</blockquote>'}</li>"
    )


def draw_ranking(ranking: "core.CandidateRanking") -> str:
    columns: dict[str, Sequence[str | Best]] = {"Candidate": ranking.texts}
    if ranking.rouge1:
        columns["ROUGE-1"] = _ranked(ranking.rouge1, ".1f")
    for name, scores in ranking.scores.items():
        columns[f"{model_title(name)} score"] = _ranked(scores, ".5f")
    order = ranking.rouge1 or ranking.scores[ranking.written_by]
    rows = sorted(zip(order, zip(*columns.values(), strict=True), strict=True), key=lambda r: -r[0])
    caption = (
        f"{len(ranking.texts)} distinct of {ranking.requested}, written by "
        f"{model_title(ranking.written_by)} from as much of the document as fits its window. "
        "A score is log-probability divided by a power of length, as in beam search: higher is "
        "better, and only ranks compare across models."
    )
    correlations = ", ".join(
        f"{model_title(name)} {value:+.2f}"
        for name, value in ranking.correlations.items()
        if value is not None
    )
    verdict = (
        f"Rank correlation with ROUGE-1 on this one document: {correlations}."
        if correlations
        else "Give a reference to see which model ranks them better."
    )
    table = draw_table(list(columns), (cells for _, cells in rows), "ranking")
    return draw_line(verdict, "verdict") + table + draw_line(caption)


def _ranked(values: Sequence[float], number_format: str) -> list[str | Best]:
    ranks = [1 + sum(other > value for other in values) for value in values]
    texts = [
        f"#{rank} · {value:{number_format}}" for rank, value in zip(ranks, values, strict=True)
    ]
    return [Best(text) if rank == 1 else text for rank, text in zip(ranks, texts, strict=True)]


def draw_batch(batch: FileSummaries) -> str:
    rows: dict[str, list[ResultRow]] = {}
    for row in list(batch.rows):
        rows.setdefault(row["model"], []).append(row)
    parts = []
    if len(batch.scores) < len(batch.request.systems):
        parts.append(draw_line("It did not finish. The rows that are done are below.", "note"))
    first = next(iter(rows.values()))
    problems = [f"Row {n}: {row['error']}" for n, row in enumerate(first, 1) if "error" in row]
    if problems:
        listed = " ".join(problems[:_LISTED_PROBLEMS])
        parts.append(
            draw_line(f"{len(problems)} of {len(first)} rows were left out. {listed}", "note")
        )
    if batch.scores:
        parts.append(_draw_scores(dict(batch.scores)))
    preview = (
        [str(row["id"]), *(_cell(model_rows, index) for model_rows in rows.values())]
        for index, row in enumerate(first[:_PREVIEW_ROWS])
    )
    parts.append(draw_table(["id", *map(model_title, rows)], preview, "preview"))
    if len(first) > _PREVIEW_ROWS:
        parts.append(draw_line(f"The first {_PREVIEW_ROWS} rows. The download has them all."))
    return "".join(parts)


def _cell(rows: list[ResultRow], index: int) -> str:
    if index >= len(rows):
        return "n/a"
    row = rows[index]
    remarks = [row["error"]] if "error" in row else row["notes"]
    return " ".join([row["prediction"] or "", *(f"[{remark}]" for remark in remarks)])


def _draw_scores(scores: Mapping[str, core.Scores]) -> str:
    first = next(iter(scores.values()))
    lines = (
        [
            measure_title(m),
            str(mean.n),
            *(format_estimate(m, s.means.get(m)) for s in scores.values()),
        ]
        for m, mean in first.means.items()
    )
    table = draw_table(["Mean [95% interval]", "n", *map(model_title, scores)], lines)
    notes = [
        f"{model_title(name)}: {note}"
        for name, model_scores in scores.items()
        for note in model_scores.notes
    ]
    return table + "".join(map(draw_line, [*notes, *first.signatures.values()]))
