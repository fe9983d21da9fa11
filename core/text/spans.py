"""Words and sentences, as character spans on the original text."""

import math
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import regex
import sentencex

from core.text.cleaning import mend_unicode, one_line
from core.text.language import ENGLISH, language_of

# Scripts written without spaces count a character as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
_WORD = regex.compile(rf"(?V1)[{UNSPACED}]|{_LETTER}+(?:(?<=\d)[.,](?=\d){_LETTER}+)*")
_FINISHED = regex.compile(r"[\p{Sentence_Terminal}…][\s'\"\p{Pf}\p{Pe}]*$")
_STOP = regex.compile(r"[.!?](?![\p{L}\p{N}])|[^\P{Sentence_Terminal}.!?]")
# The splitter takes these ordinary words for abbreviations, as in "Springfield, Ill." and "No. 5".
_MISSED_END = regex.compile(
    r"(?<![\w.])(?:(?:arc|ark|art|con|etc|fed|fig|ill|may|me|min|miss|no|ok|ore|ref|rep|sec"
    r"|Fed|Ken|May|Me|No|OK|Ok)\.\s+(?=[\"“‘']?(?:\p{Lu}\p{Ll}|[AI][ '’]|\p{Lu}{2,}\b))"
    r"|(?:art|fed|ill|may|me|miss|ok) \. +(?=\p{L}))"
)
_CITATION = regex.compile(r"(?:\bet al\. ?(?:\[[^\]]*\] ?)+|\b(?:Eqn?s?|Refs?|Sec|Tab)\. )$")
# The splitter ends a sentence at the French "M. Dupont" and the German "der 2. Zug".
_INITIAL_OR_ORDINAL = regex.compile(r"(?<![\w.,:])(?:\p{Lu}|\d\d?)\. $")
_SPEAKER = regex.compile(r"\p{Lu}[\w.'’-]*(?: [\p{Lu}\d][\w.'’-]*)?: ")
_PARAGRAPH = regex.compile(r"\S.*(?:\n[^\S\n]*\S.*)*")
_LONGEST_HEADING = 16  # words
_MOST_HEADINGS = 3  # in a row, as a title, a byline and a section's name are; more are a list
LONGEST_SENTENCE = 100  # words; text without stops is one endless sentence
_SPLITTER_BLOCK = 20_000  # characters; the splitter's time grows faster than its input


class Span(NamedTuple):
    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


def word_spans(text: str) -> list[Span]:
    """Return the spans of the runs of letters and digits. A number like 1,250.5 is one word."""
    return [Span(*match.span()) for match in _WORD.finditer(text)]


def words(text: str) -> list[str]:
    """Return the words of `word_spans`, normalized and case-folded for comparing."""
    return [unicodedata.normalize("NFC", word).casefold() for word in _WORD.findall(text)]


def sentence_spans(text: str, language: str | None = None) -> list[Span]:
    """Return the sentences' spans, which cover all but the whitespace between them."""
    text, language = mend_unicode(text), language or language_of(text)
    ends: list[int] = []
    start = 0
    while start < len(text):
        block = text[start : start + _SPLITTER_BLOCK]
        offsets = [start + offset for offset in _sentence_starts(block, language)]
        # A block's last sentence may go on in the next, so the next begins with it.
        if start + len(block) == len(text) or not offsets:
            offsets.append(start + len(block))
        ends += offsets
        start = ends[-1]
    pieces = (_stripped(text, start, end) for start, end in zip([0, *ends], ends, strict=False))
    return [span for span in pieces if span.start < span.end]


def _sentence_starts(text: str, language: str) -> list[int]:
    """Return where every sentence but the first begins."""
    boundaries = sentencex.get_sentence_boundaries(language.partition("_")[0], text)
    starts = {boundary["start_index"] for boundary in boundaries}
    if language == ENGLISH:
        starts.update(match.end() for match in _MISSED_END.finditer(text))
    else:
        starts -= {n for n in starts if _INITIAL_OR_ORDINAL.search(text, max(0, n - 4), n)}
    return sorted(
        start
        for start in starts
        if 0 < start < len(text)
        if text[start].isupper() or not _CITATION.search(text, max(0, start - 60), start)
    )


def without_headings(text: str) -> str:
    """Return the text without short paragraphs that have no stop and stand above prose."""
    kept: list[str] = []
    waiting: list[str] = []
    for paragraph in _PARAGRAPH.findall(text):
        is_open = not ends_a_sentence(paragraph) and paragraph.rstrip()[-1] not in ",:;"
        is_short = "\n" not in paragraph and len(word_spans(paragraph)) <= _LONGEST_HEADING
        if is_open and is_short and not _SPEAKER.match(paragraph):
            waiting.append(paragraph)
            continue
        is_list = len(waiting) > _MOST_HEADINGS or (kept and kept[-1].rstrip().endswith(":"))
        is_prose = has_a_stop(paragraph) and not paragraph[0].islower()
        kept += [paragraph] if is_prose and not is_list else [*waiting, paragraph]
        waiting = []
    return "\n\n".join([*kept, *waiting])


def sentences(text: str) -> list[str]:
    return [span.of(text) for span in sentence_spans(text)]


def passages(
    text: str, most_words: int = LONGEST_SENTENCE, language: str | None = None
) -> list[Span]:
    """Return the sentences' spans, dividing evenly any of more than `most_words` words."""
    spans = []
    for sentence in sentence_spans(text, language):
        starts = [sentence.start + word.start for word in word_spans(sentence.of(text))]
        size = math.ceil(len(starts) / math.ceil(len(starts) / most_words)) if starts else 1
        cuts = [sentence.start, *starts[size::size], sentence.end]
        spans += [_stripped(text, start, end) for start, end in pairwise(cuts)]
    return spans


def opening_sentences(text: str, most_words: int) -> list[str]:
    """Return the first sentences that fit in `most_words`, at least one, each as one line."""
    kept: list[str] = []
    start = text.lstrip()[: _SPLITTER_BLOCK + 20 * most_words]
    for span in passages(start, min(most_words, LONGEST_SENTENCE)):
        most_words -= len(word_spans(span.of(start)))
        if most_words < 0 and kept:
            break
        kept.append(one_line(span.of(start)))
    return kept


def ends_a_sentence(text: str) -> bool:
    return _FINISHED.search(text[-20:]) is not None


def has_a_stop(text: str) -> bool:
    """Return whether a sentence ends anywhere in the text. None does in a raw transcript."""
    return _STOP.search(text) is not None


def surroundings(text: str, span: Span, reach: int) -> Span:
    """Return the span widened by up to `reach` characters a side, cut between words."""
    start, end = max(0, span.start - reach), min(len(text), span.end + reach)
    if start > 0:
        start = max(start, text.find(" ", start, span.start) + 1)
    if end < len(text) and (space := text.rfind(" ", span.end, end)) >= 0:
        end = space
    return Span(start, end)


def _stripped(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    return Span(end - len(piece.lstrip()), start + len(piece.rstrip()))


def tokens_in(offsets: Sequence[tuple[int, int]], start: int, end: int) -> list[int]:
    """Return the indices of the tokens whose offsets overlap the characters [start:end]."""
    return [index for index, (low, high) in enumerate(offsets) if low < end and high > start]
