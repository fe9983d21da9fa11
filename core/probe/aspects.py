"""Aspects, and finding where a term stands in its sentence."""

import re
import unicodedata
from dataclasses import dataclass
from difflib import SequenceMatcher

from core.errors import InputError
from core.text.cleaning import require_text
from core.text.spans import Span

POLARITIES = ("negative", "neutral", "positive")
NO_LABEL = "no label: "  # a prediction is this and the reply, if that names no polarity
OPPOSITE = {"negative": "positive", "positive": "negative"}
LONGEST_SENTENCE = 2_000  # characters

_TYPO_SIMILARITY = 0.85
_LETTER = "[a-zà-öø-ž]"
_POLARITY_NAME = re.compile(r"(?:very.?)?(neg|neu|pos)(?:ative|tral|itive)?")


@dataclass(frozen=True)
class Aspect:
    """Marks the term at [start:end] of a sentence. None means unknown polarity or opinions."""

    start: int
    end: int
    polarity: str | None = None
    opinions: tuple[tuple[int, int], ...] | None = None

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def opinion_spans(self) -> list[Span]:
        return sorted({Span(*opinion) for opinion in self.opinions or ()})


def polarity_named(label: object) -> str | None:
    """Return the polarity that a label such as "NEG" or "very positive" names, or None."""
    plain = unicodedata.normalize("NFKC", str(label)).strip(" .").casefold()
    match = _POLARITY_NAME.fullmatch(plain)
    return next(name for name in POLARITIES if name.startswith(match[1])) if match else None


def require_sentence(sentence: object) -> str:
    checked = require_text(sentence, "sentence")
    if len(checked) > LONGEST_SENTENCE:
        raise InputError(
            f"The sentence has {len(checked):,} characters, and the limit is {LONGEST_SENTENCE:,}."
        )
    return checked


def check_aspect(sentence: str, aspect: Aspect) -> None:
    for start, end in (aspect.span, *aspect.opinion_spans):
        if not 0 <= start < end <= len(sentence) or not sentence[start:end].strip():
            raise InputError(f"The span ({start}, {end}) holds no word of the sentence.")
    if aspect.polarity not in (None, *POLARITIES):
        raise InputError(
            f"The polarity is one of {', '.join(POLARITIES)}, not {aspect.polarity!r}."
        )


def occurrences(sentence: str, term: str) -> list[Span]:
    """Find a term as written, or failing that in any case, or as a plural or beside a digit."""
    pattern = r"\s+".join(map(re.escape, term.split()))
    whole = rf"(?<!\w){pattern}(?!\w)"
    # Only a Latin letter bars a match, since some scripts put no spaces between words.
    tries = (whole, f"(?i){whole}", rf"(?i)(?<!{_LETTER}){pattern}(?=(?:e?s)?(?!{_LETTER}))")
    matches = ([Span(*match.span()) for match in re.finditer(one, sentence)] for one in tries)
    return next(filter(None, matches), []) if pattern else []


def nearest(sentence: str, phrase: str, offset: int) -> Span:
    """Return the occurrence of the phrase that starts closest to `offset`."""
    if not (spans := occurrences(sentence, phrase)):
        raise InputError(f"{phrase!r} is not in the sentence.")
    return min(spans, key=lambda span: abs(span.start - offset))


def locate_term(sentence: str, term: str, start: int | None = None) -> Span:
    """Return the term's span. `start` chooses among repeats, and may be slightly wrong."""
    if start is not None and start >= 0 and term.strip() and sentence.startswith(term, start):
        return Span(start, start + len(term))
    spans = occurrences(sentence, term)
    if not spans and start is not None:
        spans = _respelled(sentence, term, start)
    if not spans:
        raise InputError(f"The term {term!r} is not in the sentence.")
    if len(spans) > 1 and start is not None:
        spans = [span for span in spans if abs(span.start - start) <= len(term)] or spans
    if len(spans) > 1:
        offsets = " and ".join(str(span.start) for span in spans[:5])
        raise InputError(
            f"The term {term!r} stands at {offsets}: give the offset of the one meant."
        )
    return spans[0]


def _respelled(sentence: str, term: str, start: int) -> list[Span]:
    """Return the span at `start` if it differs from the term only by a typo or by spacing."""
    ends = (m.end() for m in re.finditer(r"\w+", sentence) if 0 < m.end() - start < 2 * len(term))
    plain = "".join(term.casefold().split())

    def similarity(end: int) -> float:
        return SequenceMatcher(None, plain, "".join(sentence[start:end].casefold().split())).ratio()

    end = max(ends, key=similarity, default=None)
    return [Span(start, end)] if end and similarity(end) >= _TYPO_SIMILARITY else []
