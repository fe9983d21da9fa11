"""Dividing a summary into the claims that are checked, and any text into sentences."""

import re
from dataclasses import dataclass
from itertools import pairwise

from core.text.function_words import word_set
from core.text.language import ENGLISH, language_of
from core.text.spans import Span, passages, word_spans, words

_QUOTE = re.compile(r"""["“”«»`]|(?<!\w)['‘’]|['‘’](?!\w)""")
_EMPHASIS = re.compile(r"\*\*|__")
_CITED = r"(?:(?:source|doc(?:ument)?|ref|passage|chunk|cite|para(?:graph)?|pp?\.)s?[ _:#]{0,2})"
_NUMBERS = rf"\d{{1,3}}(?:(?:[,;–-]| and) ?{_CITED}?\d{{1,3}})*"
_CITATION = re.compile(
    rf"\[\^?{_CITED}?{_NUMBERS}\](?:\([^\s)]+\))?|\({_CITED}{_NUMBERS}\)|【\d[^】]{{0,60}}】"
    r"|(?<=[.,;])[⁰¹²³⁴-⁹]+",
    re.IGNORECASE,
)
_LIST_MARK = re.compile(
    r"^[ \t>]*(?:[-*+•–—](?:[ \t]+\[[ xX]\])?|\(?(?:\d{1,2}|[a-z])[.)]|#{1,6})(?=[ \t]+\S)"
    r"|^[ \t]*•",
    re.MULTILINE,
)
_INLINE_NUMBER = re.compile(r"(?:^|(?<=[.:;!?] ))\(?(\d{1,2})[.)](?= \S)", re.MULTILINE)
_LINE = re.compile(r"[^\r\n]+")
_TITLE = re.compile(r"\s*(?:#{1,6}\s.*|(?:\*\*|__)[^*_.]+(?:\*\*|__):?|.*:(?:\*\*|__)?)\s*")
_LONGEST_TITLE = 4  # words; a longer one may well state something
_LEAD_IN = re.compile(r"[^:\n]{1,120}:(?!\S)")
_COURTESY = re.compile(
    r"(?:sure(?: thing)?|certainly|of course|okay|absolutely)\W*$|(?:i )?hope (?:this|that) helps"
    r"|(?:please )?let me know if you|would you like (?:me|a|more)"
    r"|\W*word count\W+\d+(?: words)?\W*$|\W*\d+ words\W*$",
    re.IGNORECASE,
)
_OFFER = re.compile(r"(?:\w+[,!] )?(?:here(?:['’]s| is| are)|below (?:is|are))\b", re.IGNORECASE)
_SUMMARY_NOUNS = word_set(
    "summary summarized summarised tl tldr recap overview points takeaways highlights"
)
_LEAD_IN_WORDS = _SUMMARY_NOUNS | word_set(
    "sure certainly here s is are a an the of in within under this that your following below as",
    "follows can be dr key main brief short concise quick bullet words sentences provided given",
    "text article news document passage story meeting email thread conversation transcript from",
)
_POINTS_BACK = word_set("he she they it his her their its this these those him them both")
_OPENING_WORDS = 4


@dataclass(frozen=True)
class Claim:
    """A sentence of a summary.

    Attributes:
        span: Where it lies in the summary.
        text: Its text, with spaces in place of emphasis and citations, so that offsets still hold.
        before: The sentence before it, if it opens with a word such as "he" or "this".
        language: The summary's language.
    """

    span: Span
    text: str
    before: str = ""
    language: str = ENGLISH


def find_claims(summary: str, language: str | None = None) -> list[Claim]:
    """Return a summary's sentences, without list marks, titles or a chat model's courtesies."""
    plain, language = _without_layout(summary), language or language_of(summary)
    lines = list(_LINE.finditer(summary))
    # A line break ends a claim, unless the text is wrapped in mid-sentence.
    wrapped = any(line[0].lstrip()[:1].islower() for line in lines[1:])
    cuts = list_items(summary) if wrapped else [line.start() for line in lines]
    claims: list[Claim] = []
    for span in sentence_units(plain, cuts, language):
        span = _after_lead_in(plain, span)
        text = span.of(plain)
        if not word_spans(text) or _COURTESY.match(text) or _announces_summary(text):
            continue
        before = ""
        if claims and points_back(text):
            # In a run of "He ... He ...", the name stands before the first of them.
            last = claims[-1]
            is_chained = last.before and words(last.text)[0] in _POINTS_BACK
            before = last.before if is_chained else last.text
        claims.append(Claim(span, text, before, language))
    return claims


def points_back(sentence: str) -> bool:
    """Return whether a sentence opens with a word that refers to something earlier."""
    return not _POINTS_BACK.isdisjoint(words(sentence[:80])[:_OPENING_WORDS])


def sentence_units(text: str, cuts: list[int], language: str) -> list[Span]:
    """Return sentences of bounded length, starting a new one at each offset in `cuts`."""
    # Quotation marks are passed over, or a sentence would split one way here and another there.
    plain = unquoted(text)
    return [
        Span(start + span.start, start + span.end)
        for start, end in pairwise(sorted({0, *cuts, len(text)}))
        for span in passages(plain[start:end], language=language)
    ]


def unquoted(text: str) -> str:
    return _QUOTE.sub(" ", text)


def list_items(text: str) -> list[int]:
    """Return the offset at which each item of a list begins."""
    return [mark.start() for mark in _LIST_MARK.finditer(text)]


def without_list_marks(text: str) -> str:
    """Return the text with spaces in place of the bullets and numbers of lists."""
    numbers = list(_INLINE_NUMBER.finditer(text))
    # Within a line, only counting from 1 tells a list from a sentence that ends in a number.
    if len(numbers) > 1 and [int(n[1]) for n in numbers] == list(range(1, len(numbers) + 1)):
        text = _INLINE_NUMBER.sub(_blank, text)
    return _LIST_MARK.sub(_blank, text)


def _without_layout(summary: str) -> str:
    """Return the summary with spaces in place of titles, emphasis, citations and bullets."""
    end = len(summary.rstrip())

    def untitled(line: re.Match[str]) -> str:
        bare = without_list_marks(line[0])
        short = len(words(bare)) <= _LONGEST_TITLE and not re.search(r"\d", bare)
        is_title = short and line.end() < end and _TITLE.fullmatch(line[0])
        return _blank(line) if is_title else line[0]

    plain = _EMPHASIS.sub(_blank, _LINE.sub(untitled, summary))
    return without_list_marks(_CITATION.sub(_blank, plain))


def _after_lead_in(text: str, span: Span) -> Span:
    """Return the span without an opening such as "Summary:" or "Here are the key points:"."""
    if lead_in := _LEAD_IN.match(text, *span):
        said = {word for word in words(lead_in[0]) if not word.isdigit()}
        if said & _SUMMARY_NOUNS and (said <= _LEAD_IN_WORDS or _OFFER.match(lead_in[0])):
            return Span(span.end - len(text[lead_in.end() : span.end].lstrip()), span.end)
    return span


def _announces_summary(sentence: str) -> bool:
    if not _OFFER.match(sentence):
        return False
    return sentence.endswith(":") or not _SUMMARY_NOUNS.isdisjoint(words(sentence))


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
