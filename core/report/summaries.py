"""Summaries of one document side by side: what each copied, made up and left out."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from markupsafe import Markup

from core.faithfulness.results import PASS_MARK
from core.metrics.measures import format_score
from core.metrics.registry import DETAILS, DRAFT_DETAILS, OMITTED
from core.report.document import Report
from core.report.findings import counted, listed
from core.report.markup import (
    draw_busy,
    draw_card,
    draw_correction,
    draw_figures,
    draw_folded,
    draw_glossary,
    draw_line,
    draw_marks,
    draw_text,
    join,
    tag,
)
from core.runs.rows import ResultRow, text_digest
from core.text.alignment import Mark, align
from core.text.function_words import STOP_WORDS
from core.text.spans import Span, sentence_spans, words

CARD_MEASURES = (
    *("rouge1", "rouge2", "rougeLsum", "bertscore", "bartscore", "faithfulness", "conveyed"),
    *("novel2", "words", "seconds", "prompt_tokens", "completion_tokens"),
)

_CHECK_WORDS = {False: "Fails", None: "No answer to"}
_COLOURS = 6
_LEGEND = tag(
    "p.legend",
    tag("span", tag("span.copied.colour-0", "copied"), " (select it to find it in the source)"),
    tag("span.new.word", "a word that the source lacks"),
    tag("span.new.name", "such a name or number"),
    tag("span.doubtful", "a sentence that the check doubts"),
    tag("span.unused", "used by no summary"),
)

Colour = Callable[[int], str]


@dataclass(frozen=True)
class Card:
    title: str
    row: ResultRow | None = None  # the summary and its scores, or an `error`
    status: str = ""  # what is under way, or was left undone
    busy: bool = False
    draft: tuple[str, str] = ("", "")  # while it is written: the settled words, and the rest

    @property
    def text(self) -> str | None:
        return self.row.get("prediction") if self.row and "error" not in self.row else None


def draw_side_by_side(document: str, reference: str, cards: Sequence[Card]) -> Markup:
    """Draw each card with its copied spans coloured, above the source document."""
    sentences = sentence_spans(document)
    starts = [span.start for span in sentences]
    marks = [align(card.text, document) if card.text and document else [] for card in cards]

    # A copy takes the colour of its source sentence, so the colours agree across cards.
    def colour(offset: int) -> str:
        return f"colour-{(bisect_right(starts, offset) - 1) % _COLOURS}"

    drawn = [_card(card, found, colour, document) for card, found in zip(cards, marks, strict=True)]
    if reference:
        drawn.append(tag("section.card.reference", tag("h3", "Reference"), draw_text(reference)))
    source = None
    if document:
        copied = [mark.source for found in marks for mark in found if mark.source]
        unused = _unused(document, sentences, copied, cards)
        size = tag("small", counted(len(document.split()), "word"))
        text = _source(document, copied, unused, colour)
        text = tag("div.prose-text.source", text, dir="auto", tabindex=0)
        source = _LEGEND, draw_card(["Source ", size], text)
    contrast = draw_line(" ".join(_contrasts([card for card in cards if card.text])), "verdict")
    return tag("div.comparison", contrast, tag("div.cards", drawn), source)


def _contrasts(cards: Sequence[Card]) -> Iterator[str]:
    """Yield sentences on how the summaries differ in their scores, length and wording."""
    if len(cards) < 2:
        return
    if len({card.text for card in cards}) == 1:
        yield "The summaries are the same."
        return
    clauses: dict[str, list[str]] = {}
    for measure, sign, least_gap, phrase in (
        ("rouge1", 1, 1, "shares the most words with the reference (ROUGE-1 {} against {})"),
        ("conveyed", 1, 5, "conveys the most of the reference's sentences ({}% against {}%)"),
        ("words", -1, 5, "is shortest ({} words against {})"),
        ("novel2", 1, 5, "rewrites most ({}% new pairs of words against {}%)"),
    ):
        known = {c.title: v for c in cards if c.row and (v := c.row.get(measure)) is not None}
        if len(order := sorted(known, key=lambda title: -sign * known[title])) > 1:
            first, second = known[order[0]], known[order[1]]
            if abs(first - second) >= least_gap:
                clause = phrase.format(f"{first:.0f}", f"{second:.0f}")
                clauses.setdefault(order[0], []).append(clause)
    yield from (f"{title} {listed(said)}." for title, said in clauses.items())
    if not clauses:
        yield "The summaries differ little in their figures."
    if doubted := [card.title for card in cards if card.row and _doubted(card.row)]:
        yield f"The check doubts part of what {listed(doubted)} wrote."


def _doubted(row: ResultRow) -> list[dict[str, Any]]:
    return [sentence for sentence in row.get(DETAILS) or () if sentence["support"] < PASS_MARK]


def _unused(
    document: str, sentences: Sequence[Span], copied: Sequence[Span], cards: Sequence[Card]
) -> list[Span]:
    """Return the source sentences that no summary uses, by the omissions or else by words."""
    if not (rows := [card.row for card in cards if card.row and card.text is not None]):
        return []
    if all(row.get(OMITTED) for row in rows):
        parts = [[Span(*part["span"]) for part in row[OMITTED]["source"]] for row in rows]
        return [s for s in sentences if all(any(map(s.overlaps, left)) for left in parts)]
    said = [set(words(row["prediction"])) for row in rows]

    def is_reworded(sentence: Span) -> bool:
        content = set(words(sentence.of(document))) - STOP_WORDS
        return any(2 * len(content & summary) >= len(content) for summary in said)

    return [s for s in sentences if not any(map(s.overlaps, copied)) and not is_reworded(s)]


def _source(
    document: str, copied: Sequence[Span], unused: Sequence[Span], colour: Colour
) -> Markup:
    """Draw the document, with its copied spans coloured and its unused sentences marked."""
    cuts = sorted({0, len(document), *(edge for span in (*copied, *unused) for edge in span)})
    starts = [span.start for span in unused]

    def piece(part: Span) -> Any:
        if any(map(part.overlaps, copied)):
            kind = f"span.origin.{colour(part.start)}"
            return tag(kind, part.of(document), data_start=part.start)
        is_unused = unused and part.overlaps(unused[bisect_right(starts, part.start) - 1])
        return tag("span.unused", part.of(document)) if is_unused else part.of(document)

    return join(piece(Span(*pair)) for pair in pairwise(cuts))


def _card(card: Card, marks: Sequence[Mark], colour: Colour, document: str) -> Markup:
    status = draw_busy(card.status) if card.busy else draw_line(card.status, "status")
    if not (row := card.row):
        settled, tentative = card.draft
        draft = draw_text([settled, tag("span.tentative", tentative)], "draft")
        return draw_card(card.title, draft if card.busy and any(card.draft) else None, status)
    if card.text is None:
        return draw_card(card.title, tag("p.note.error", row.get("error"), role="alert"))
    sections = [tag("li", text) for text in row.get("section_summaries") or ()]
    missed = [tag("li", part["text"]) for part in (row.get(OMITTED) or {}).get("reference", ())]
    refusals = [
        part for part in (row.get(OMITTED) or {}).get("source", ()) if part.get("is_refusal")
    ]
    figures = {m: format_score(m, row[m]) for m in CARD_MEASURES if row.get(m) is not None}
    if row.get("judged"):  # The figure would be the draft's, and this card is about the summary.
        figures.pop("faithfulness", None)
    # A row of a file has an id, and so its verdicts can be corrected.
    about = (
        {"id": str(row["id"]), "document_digest": text_digest(document)} if "id" in row else None
    )
    drafted = (
        s for s in row.get(DRAFT_DETAILS) or () if s["support"] < PASS_MARK or "corrected" in s
    )
    mended = [_sentence(sentence, about) for sentence in drafted]
    return tag(
        "section.card",
        tag("header", tag("h3", card.title), tag("button.copy", "Copy")),
        draw_text(draw_summary(row, marks, colour), "summary"),
        (draw_line(note, "note") for note in row.get("notes") or ()),
        status,
        draw_failed_checks(row),
        (
            draw_line(f"It leaves out this refusal: {part['text']}", "note.error")
            for part in refusals
        ),
        _evidence(row, about),
        draw_folded("Doubts before mending", tag("ul.evidence", mended)) if mended else None,
        draw_folded("What it misses of the reference", tag("ul", missed)) if missed else None,
        draw_folded("Section by section", tag("ol", sections)) if sections else None,
        draw_figures(figures),
    )


def draw_summary(row: ResultRow, marks: Sequence[Mark] = (), colour: Colour = str) -> Markup:
    """Draw the row's summary with its `marks`, and with its doubted sentences underlined."""
    text = row["prediction"]
    doubted = [sentence for sentence in _doubted(row) if "span" in sentence]
    sentences = {Span(*sentence["span"]) for sentence in doubted}
    phrases = {Span(*span) for sentence in doubted for span in sentence["doubtful_spans"]}

    def within(part: Span) -> Iterator[Markup]:
        cuts = {*part, *(edge for span in phrases if span.overlaps(part) for edge in span)}
        for piece in map(Span._make, pairwise(sorted(cuts))):
            html = _marked(text, piece, marks, colour)
            yield tag("mark", html) if any(map(piece.overlaps, phrases)) else html

    cuts = sorted({0, len(text), *(edge for span in sentences for edge in span)})
    parts = map(Span._make, pairwise(cuts))
    return join(tag("span.doubtful", within(p)) if p in sentences else within(p) for p in parts)


def _marked(text: str, part: Span, marks: Sequence[Mark], colour: Colour) -> Markup:
    """Draw one part of the text, with the marks that overlap it cut to its ends."""
    excerpt, pieces = part.of(text), []
    for mark in (mark for mark in marks if mark.span.overlaps(part)):
        span = Span(max(0, mark.span.start - part.start), min(part.end, mark.span.end) - part.start)
        if origin := mark.source:
            html = tag(
                f"span.copied.{colour(origin.start)}",
                span.of(excerpt),
                role="link",
                tabindex=0,
                data_start=origin.start,
                data_end=origin.end,
            )
        else:
            html = tag(f"span.new.{mark.kind}", span.of(excerpt))
        pieces.append((span, html))
    return draw_marks(excerpt, pieces)


def draw_failed_checks(row: ResultRow) -> Markup:
    failed = (
        (name, result) for name, result in (row.get("checks") or {}).items() if not result["passed"]
    )
    return join(
        draw_line(
            f"{_CHECK_WORDS[result['passed']]} “{name}”: {result['reason']}",
            "note.error",
        )
        for name, result in failed
    )


def _evidence(row: ResultRow, about: dict[str, str] | None) -> Markup:
    """Draw each sentence's verdict and evidence. The supported ones are folded away."""
    sentences, doubted = row.get(DETAILS) or (), _doubted(row)
    passed = [_sentence(s, about) for s in sentences if s not in doubted]
    title = f"Supported: {len(passed)} of {counted(len(sentences), 'sentence')}"
    return join(
        tag("ul.evidence.doubts", (_sentence(s, about) for s in doubted)) if doubted else None,
        draw_folded(title, tag("ul.evidence", passed)) if passed else None,
    )


def _sentence(sentence: dict[str, Any], about: dict[str, str] | None) -> Markup:
    """Draw one sentence's verdict. If `about` identifies its row, a box can overrule it."""
    missing, is_supported = ", ".join(sentence["missing"]), sentence["support"] >= PASS_MARK
    is_corrected = "corrected" in sentence
    source = "by your correction" if is_corrected else f"support {sentence['support']:.2f}"
    claim = tag(
        "p",
        tag("b", f"{'Supported' if is_supported else 'Doubtful'} ({source}): "),
        sentence["text"],
        tag("span.note.error", f" The source lacks: {missing}.") if missing else None,
        dir="auto",
    )
    quotes = sentence["evidence"] or ["Nothing in the source is near it."]
    wanted = is_supported if is_corrected else not is_supported
    label = f"The checker is wrong: this is {'supported' if wanted else 'not supported'}"
    correction = {**(about or {}), "sentence": sentence["text"], "supported": wanted}
    box = draw_correction(label, correction, is_corrected) if about else None
    return tag("li", claim, (tag("blockquote", text, dir="auto") for text in quotes), box)


def side_by_side_report(
    document: str,
    reference: str,
    cards: Sequence[Card],
    signatures: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Report:
    rows = {card.title: card.row for card in cards if card.row}
    terms = [m for m in CARD_MEASURES if any(row.get(m) is not None for row in rows.values())]
    body = join(draw_side_by_side(document, reference, cards), draw_glossary(terms))
    signed = [f"{title}: {row['signature']}" for title, row in rows.items() if row.get("signature")]
    return Report("Summaries of one document", body, notes=notes, signatures=[*signed, *signatures])
