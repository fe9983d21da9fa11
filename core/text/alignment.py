"""Which parts of a summary are copied from its source, and which are new."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from core.text.spans import Span, sentence_spans, word_spans, words

_SHORTEST_COPY = 3  # words; shorter matches are mostly chance


@dataclass(frozen=True)
class Mark:
    span: Span  # in the summary
    kind: Literal["copied", "word", "name", "number"]
    source: Span | None = None  # where a copied span stands in the document


def align(summary: str, document: str) -> list[Mark]:
    """Mark a summary's copied runs and new words. Copies are the greedy longest matches."""
    summary_words, (source_words, source_code, codes) = word_spans(summary), _indexed(document)
    unknown = chr(len(codes))
    summary_code = "".join(codes.get(word, unknown) for word in words(summary))
    sentence_starts = {span.start for span in sentence_spans(summary)}
    marks = []
    position = 0
    while position < len(summary_words):
        offset, length = _longest_match(summary_code, position, source_code)
        # A run that only just enters the next sentence, as by its "The", does so by chance.
        for kept in range(max(1, length - _SHORTEST_COPY + 1), length):
            if summary_words[position + kept].start in sentence_starts:
                length = kept
                break
        if length >= _SHORTEST_COPY:
            span = Span(summary_words[position].start, summary_words[position + length - 1].end)
            source = Span(source_words[offset].start, source_words[offset + length - 1].end)
            marks.append(Mark(span, "copied", source))
        elif length == 0:
            span = summary_words[position]
            marks.append(Mark(span, _kind(span.of(summary), span.start in sentence_starts)))
        position += length if length >= _SHORTEST_COPY else 1
    return marks


def fragment_lengths(summary: Sequence[str], document: Sequence[str]) -> list[int]:
    """Return the lengths of the runs of words that the summary copies, single words included."""
    summary_code, source_code = _encode(summary, document)
    lengths, position = [], 0
    while position < len(summary_code):
        lengths.append(_longest_match(summary_code, position, source_code)[1])
        position += max(1, lengths[-1])
    return list(filter(None, lengths))


@lru_cache(1)  # several summaries of one document come in a row
def _indexed(document: str) -> tuple[list[Span], str, dict[str, str]]:
    """Return the document's word spans, its `_encode` string, and each word's character."""
    (code,) = _encode(tokens := words(document))
    return word_spans(document), code, dict(zip(tokens, code, strict=True))


def _encode(*texts: Sequence[str]) -> list[str]:
    """Turn each word into one character, so that str.find can search for runs of words."""
    codes: dict[str, str] = {}
    return ["".join(codes.setdefault(word, chr(len(codes))) for word in text) for text in texts]


def _longest_match(summary: str, start: int, source: str) -> tuple[int, int]:
    """Return the offset in `source` and the length of the longest match that begins at `start`."""
    offset = length = 0
    while start + length < len(summary):
        match_start = source.find(summary[start : start + length + 1], offset)
        if match_start < 0:
            break
        offset, length = match_start, length + 1
    return offset, length


def _kind(word: str, opens_sentence: bool) -> Literal["word", "name", "number"]:
    if any(character.isdigit() for character in word):
        return "number"
    # A sentence's first letter is a capital anyway.
    telling = word[1:] if opens_sentence else word
    return "name" if len(word) > 1 and telling != telling.lower() else "word"
