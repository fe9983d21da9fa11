"""A sentence's words, and edits to them that keep case and articles right."""

import re
from collections.abc import Container
from dataclasses import dataclass

from core.text.edits import Edit, article_for, match_case
from core.text.function_words import DEGREE_WORDS
from core.text.lexicon import Tag, load_lexicon
from core.text.spans import Span

# Tokenized text has a space inside a contraction: "does n't" or "don 't".
_TOKEN = re.compile(r"(?i)\w+(?: n['’]t\b| ['’](?:t|s|re|m|ve|d|ll)\b|['’-]\w+)*|[^\w\s]")
_CLAUSE_WORDS = ("but", "although", "though", "while", "because", "however", "yet")


@dataclass(frozen=True)
class Tokens:
    """A sentence's tokens, in lower case. A contraction, compound or punctuation mark is one."""

    sentence: str
    spans: list[Span]
    lowered: list[str]

    @classmethod
    def of(cls, sentence: str) -> "Tokens":
        spans = [Span(*match.span()) for match in _TOKEN.finditer(sentence)]
        plain = (span.of(sentence).lower().replace("’", "'").replace(" ", "") for span in spans)
        return cls(sentence, spans, list(plain))

    def __getitem__(self, index: int) -> str:
        return self.lowered[index] if 0 <= index < len(self.lowered) else ""

    def indices(self, span: Span) -> list[int]:
        """Return the indices of the tokens that overlap a span of characters."""
        return [index for index, token in enumerate(self.spans) if token.overlaps(span)]

    def is_break(self, index: int) -> bool:
        return not self[index][:1].isalnum() or self[index] in _CLAUSE_WORDS

    def clause(self, index: int, also_ends_at: str | None = None) -> range:
        """Return the indices around a token, up to punctuation or a word such as "but"."""
        first = last = index
        while not self.is_break(first - 1) and self[first - 1] != also_ends_at:
            first -= 1
        while not self.is_break(last + 1) and self[last + 1] != also_ends_at:
            last += 1
        return range(first, last + 1)

    def degree_start(self, index: int, modifiers: Container[str] = DEGREE_WORDS) -> int:
        """Return the index at which "really very good" begins, given that of "good"."""
        while self[index - 1] in modifiers:
            index -= 1
        return index

    def degree_end(self, index: int) -> int:
        """Return the index of "good", given that at which "really very good" begins."""
        while self[index] in DEGREE_WORDS:
            index += 1
        return index

    def tag(self, index: int) -> Tag | None:
        """Return the word's commonest part of speech and ending, whatever its context."""
        shares = load_lexicon().tag_shares(self[index])
        return max(shares, key=lambda tag: shares[tag], default=None)

    def can_be(self, index: int, part: str) -> bool:
        return any(tag.part == part for tag in load_lexicon().tag_shares(self[index]))

    def text(self, first: int, last: int) -> str:
        """Return these tokens as written, but with the first word's capital lowered."""
        if first > last:
            return ""
        text = self.sentence[self.spans[first].start : self.spans[last].end]
        word = self.spans[first].of(self.sentence)
        return text[0].lower() + text[1:] if word.istitle() and word != "I" else text

    def replace(self, first: int, last: int, new: str) -> Edit:
        """Return an edit that replaces these tokens, keeps their case and corrects "a" or "an"."""
        start, end = self.spans[first].start, self.spans[last].end
        new = match_case(new, self.sentence[start:end])
        if new and self[first - 1] in ("a", "an") and self[first - 1] != article_for(new):
            before = self.spans[first - 1]
            ending = article_for(new)[1:]
            shouted = new.isupper() and self.sentence[before.start].isupper()
            article = self.sentence[before.start] + (ending.upper() if shouted else ending)
            new, start = article + self.sentence[before.end : start] + new, before.start
        return Edit(start, end, self.sentence[start:end], new)

    def remove(self, first: int, last: int) -> Edit:
        """Return an edit that deletes these tokens and the space before them."""
        start, end = self.spans[first - 1].end if first else 0, self.spans[last].end
        return Edit(start, end, self.sentence[start:end], "")
