"""Which words of a text an attack may change."""

import re
from collections.abc import Sequence

from core.errors import InputError
from core.text.function_words import STOP_WORDS
from core.text.spans import Span, word_spans

_APOSTROPHES = ("'", "’")


def count_words(text: str) -> int:
    """A contraction is one word."""
    return sum(not _follows_apostrophe(text, word) for word in word_spans(text))


def protected_spans(
    text: str, phrases: Sequence[str], spans: Sequence[tuple[int, int]]
) -> list[Span]:
    for start, end in spans:
        if not 0 <= start < end <= len(text):
            raise InputError(
                f"The protected span ({start}, {end}) is not within the {len(text)} characters "
                "of the text."
            )
    patterns = (r"\s+".join(map(re.escape, phrase.split())) for phrase in phrases)
    found = (m.span() for p in patterns for m in re.finditer(rf"(?i)(?<!\w){p}(?!\w)", text))
    return [Span(*span) for span in (*spans, *found)]


def target_words(text: str, characters_read: int, protected: Sequence[Span]) -> list[Span]:
    """Those that the victim reads, less stop words, protected words and negated auxiliaries."""
    shielded = {place for start, end in protected for place in range(start, end)}
    return [
        word
        for word in word_spans(text[: characters_read + 1])
        if word.end <= characters_read
        and word.of(text).lower() not in STOP_WORDS
        and not re.match(r"['’]t\b", text[word.end : word.end + 3])
        and shielded.isdisjoint(range(*word))
    ]


def _follows_apostrophe(text: str, word: Span) -> bool:
    before = text[max(0, word.start - 2) : word.start]
    return len(before) == 2 and before[0].isalpha() and before[1] in _APOSTROPHES
