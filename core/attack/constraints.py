"""Constraints: which words may change, and which edits leave the meaning as it was."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, ClassVar

from core.attack.settings import AttackSetup
from core.errors import InputError
from core.text.edits import Edit, apply_edits
from core.text.function_words import NEGATORS, NUMBER_WORDS, STOP_WORDS
from core.text.lexicon import dictionary, load_lexicon
from core.text.spans import Span, sentence_spans, surroundings, word_spans

_ADDRESS = re.compile(
    r"(?i)(?:\b[a-z][a-z0-9+]{1,15}://|\bwww\.)\S*[^\s.,;:!?)\"']"
    r"|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*"
    r"|(?<![\w.-])(?:[\w-]+\.)+(?:com|org|net|edu|gov|io|info|uk|de|fr|eu)\b(?:/\S*[\w/])?"
)
FIXED_WORDS = STOP_WORDS | NEGATORS | NUMBER_WORDS
_SHORTEST_TITLE = 4  # words

_LOWEST_ENTAILMENT = 0.95
_LONGEST_REACH = 120  # characters on each side; text without stops is one endless sentence


def protected_spans(
    text: str, phrases: Sequence[str], spans: Sequence[tuple[int, int]]
) -> list[Span]:
    """Return the spans that must not change: the user's, and web and e-mail addresses."""
    for start, end in spans:
        if not 0 <= start < end <= len(text):
            raise InputError(
                f"The protected span ({start}, {end}) is not within the {len(text)} characters "
                "of the text."
            )
    patterns = (r"\s+".join(map(re.escape, phrase.split())) for phrase in phrases)
    matches = (m.span() for p in patterns for m in re.finditer(rf"(?i)(?<!\w){p}(?!\w)", text))
    return [
        Span(*span) for span in (*spans, *matches, *(m.span() for m in _ADDRESS.finditer(text)))
    ]


def target_words(text: str, characters_read: int, protected: Sequence[Span]) -> list[Span]:
    """Return the words that the victim reads, except stop words, protected ones and negations."""
    protected_offsets = {offset for start, end in protected for offset in range(start, end)}
    return [
        word
        for word in word_spans(text[: characters_read + 1])
        if word.end <= characters_read
        and word.of(text).lower() not in STOP_WORDS
        and not re.match(r"['’]t\b", text[word.end : word.end + 3])
        and protected_offsets.isdisjoint(range(*word))
    ]


class WordRoles:
    """Tells which of a text's words are names, numbers, negators or parts of a compound."""

    def __init__(self, text: str) -> None:
        self.text, self.sentences = text, sentence_spans(text)
        self._starts = [span.start for span in self.sentences]

    def sentence_of(self, offset: int) -> Span:
        return self.sentences[max(0, bisect_right(self._starts, offset) - 1)]

    def is_free(self, word: Span) -> bool:
        """Return whether the word could be edited without changing a fact."""
        written = word.of(self.text)
        is_fixed = written.lower() in FIXED_WORDS or not written.isalpha()
        return not (is_fixed or self.is_name(word) or self.is_bound(word))

    def is_name(self, word: Span) -> bool:
        """Return whether the word is a name, by its capitals or else by the dictionary."""
        written, sentence = word.of(self.text), self.sentence_of(word.start)
        if written.islower():
            return False
        if not self.is_title(sentence):
            if word.start != sentence.start:
                return True
            following = self.text[word.end : word.end + 3].lstrip()
            if written[1:] != written[1:].lower() or re.match(r"(?!I\b)[A-Z]", following):
                return True
        lower = written.lower()
        if lower not in dictionary():
            return True
        is_adjective = any(tag.part == "a" for tag in load_lexicon().tag_shares(lower))
        return written.title() in dictionary() and not is_adjective and lower not in STOP_WORDS

    def is_bound(self, word: Span) -> bool:
        """Return whether the word is part of a compound, an address or a markup tag."""
        before, after = self.text[max(0, word.start - 2) : word.start], self.text[word.end :][:2]
        return bool(
            re.search(r"[-_/@#\\<\[]$|\w[.'’]$", before) or re.match(r"[-_/@>\]]|\.\w", after)
        )

    def is_title(self, sentence: Span) -> bool:
        """Return whether the sentence gives its words capitals, as a headline does."""
        words = re.findall(r"[^\W\d_]{2,}", sentence.of(self.text))
        content = [word for word in words if word.lower() not in STOP_WORDS]
        return len(content) >= _SHORTEST_TITLE and not any(map(str.islower, content))


class Constraint(ABC):
    name: ClassVar[str]  # in the signature
    settings: ClassVar[tuple[str, ...]] = ()  # the options that only this part reads
    screens: ClassVar[bool] = False  # cheap enough to try on each edit before a costly query

    def __init__(self, setup: AttackSetup) -> None:
        self.text, self.options, self.meter = setup.text, setup.options, setup.meter

    @abstractmethod
    def holds(self, edits: Sequence[Edit]) -> bool:
        """Return whether the text with all these edits is acceptable. The newest is last."""


class Similarity(Constraint):
    """Requires the embeddings of the whole original and edited texts to stay close."""

    name = "similarity"

    def __init__(self, setup: AttackSetup) -> None:
        from core.models.encoders import load_embedder

        super().__init__(setup)
        self.embedder = load_embedder(self.options.similarity_model, setup.hardware)
        self._floor = setup.similarity_floor
        self._embeddings: dict[str, Any] = {}

    def holds(self, edits: Sequence[Edit]) -> bool:
        return self._floor <= -1 or self.cosine(edits) >= self._floor

    def cosine(self, edits: Sequence[Edit]) -> float:
        texts = (self.text, apply_edits(self.text, edits))
        for text in texts:
            if text not in self._embeddings:
                self.meter.step()
                self._embeddings[text] = self.embedder.embed([text])[0]
        return min(1.0, float(self._embeddings[texts[0]] @ self._embeddings[texts[1]]))


class MutualEntailment(Constraint):
    """Requires each edited sentence and its original to entail each other."""

    name, settings = "entailment", ("entailment_model",)

    def __init__(self, setup: AttackSetup) -> None:
        from core.models.classifier import load_entailment

        super().__init__(setup)
        self.model = load_entailment(self.options.entailment_model, setup.hardware)
        self._sentences = sentence_spans(self.text)
        self._verdicts: dict[tuple[str, str], bool] = {}

    def holds(self, edits: Sequence[Edit]) -> bool:
        for pair in (self._passages(edit, edits) for edit in reversed(edits)):
            if pair not in self._verdicts:
                self.meter.step()
                both_ways = self.model.probabilities(list(pair), list(pair[::-1]))
                self._verdicts[pair] = min(both_ways) >= _LOWEST_ENTAILMENT
            if not self._verdicts[pair]:
                return False
        return True

    def _passages(self, centre: Edit, edits: Sequence[Edit]) -> tuple[str, str]:
        """Return the text around the edit `centre`, before and after all the `edits`."""
        start = max(span.start for span in self._sentences if span.start <= centre.start)
        end = min(span.end for span in self._sentences if span.end >= centre.end)
        reach = surroundings(self.text, Span(centre.start, centre.end), _LONGEST_REACH)
        near = Span(max(start, reach.start), min(end, reach.end))
        inside = [
            Edit(edit.start - near.start, edit.end - near.start, edit.old, edit.new)
            for edit in edits
            if near.start <= edit.start and edit.end <= near.end
        ]
        return near.of(self.text), apply_edits(near.of(self.text), inside)
