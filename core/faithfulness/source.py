"""A source document, indexed once for finding what bears on each claim."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from core.faithfulness.facts import KnownForms, known_forms
from core.faithfulness.tables import table_rows
from core.text.claims import unquoted
from core.text.cleaning import as_prose, one_line
from core.text.conversations import is_conversation
from core.text.language import language_of
from core.text.spans import Span, ends_a_sentence, word_spans
from core.text.speakers import Sentence, is_mail_header, spoken_sentences
from core.text.stems import content_stems, rouge_words

_MOST_SENTENCES = 5
_MOST_WORDS = 140
_PAIR_WEIGHT = 0.5
_LEAST_GAIN = 0.1  # of the first sentence's
_WIDE_WORDS = 170
_WHOLE_WORDS = 260  # A source of at most so many words is its own evidence.
_SAME_MATTER = 0.4  # of the best sentence's likeness to the claim
_NEIGHBOUR_SHARE = 0.5  # of a sentence's likeness that those beside it get
_MOST_EMBEDDED = 400  # sentences; in a longer source, shared words choose which are embedded
_LEAST_COSINE = 0.25  # below it, two sentences are about different things

Embed = Callable[[Sequence[str]], Any]  # texts to unit vectors [texts, width]


@dataclass(frozen=True)
class Evidence:
    nearest: Span  # the sentence most like the claim, however little
    sentences: tuple[Span, ...]  # those that each add some of the claim, the best first
    context: tuple[Span, ...]  # the same with others near or like them, in the source's order
    wide: tuple[Span, ...]  # the same with as much more as a trained or chat model is given


class Source:
    """A document's sentences with their speakers.

    Args:
        text: The document, of any length.
        embed: Finds evidence by meaning too. Without it, only shared words do.
        language: The document's language, if it is already known.
    """

    def __init__(self, text: str, embed: Embed | None = None, language: str | None = None) -> None:
        self.text, self._embed, self.language = text, embed, language or language_of(text)
        self._rows, prose = table_rows(text), list(text)
        for start, end in self._rows:
            prose[start:end] = " " * (end - start)
        rows = [Sentence(span, "", False) for span, row in self._rows.items() if row]
        spoken = sorted([*spoken_sentences("".join(prose), self.language), *rows])
        self._spoken = {unit.span: unit for unit in spoken if word_spans(unit.span.of(text))}
        self.sentences = list(self._spoken)
        self._terms = [_terms(self.quote(span)) for span in self.sentences]
        self._sizes = [len(word_spans(self._said(span))) for span in self.sentences]
        self._counts = Counter(term for terms in self._terms for term in terms)
        self._wordings = {_wording(span.of(text)): span for span in reversed(self.sentences)}
        self._vectors: dict[int, Any] = {}

    @cached_property
    def known(self) -> KnownForms:
        return known_forms("\n".join([self.text, *self._rows.values()]), self.language)

    @cached_property
    def is_conversation(self) -> bool:
        return is_conversation(self.text)

    def speaker(self, sentence: Span) -> str:
        return self._spoken[sentence].speaker

    def is_header(self, sentence: Span) -> bool:
        return is_mail_header(sentence.of(self.text))

    def quote(self, sentence: Span) -> str:
        """Return a sentence on one line, after its speaker's name."""
        spoken, said = self._spoken[sentence], self._said(sentence)
        return f"{spoken.speaker}: {said}" if spoken.speaker and not spoken.labelled else said

    def prose(self, sentences: Iterable[Span]) -> str:
        """Join sentences into a model's input, naming the speaker wherever that changes."""
        parts, speaker = [], ""
        for span in sentences:
            same = self.speaker(span) == speaker
            said = as_prose(self._said(span) if same else self.quote(span))
            parts.append(said if ends_a_sentence(said) or said.endswith((",", ":")) else f"{said}.")
            speaker = self.speaker(span)
        return " ".join(parts)

    def copy_of(self, claim: str) -> Span | None:
        """Return the sentence that the claim copies whole, or None.

        A part does not count, since what follows "denied", for one, may be false.
        """
        return self._wordings.get(_wording(claim))

    def evidence(self, claim: str) -> Evidence:
        """Return the sentences that bear on a claim. The source must have a sentence."""
        weights, shared = self._shared_terms(claim)

        def worth(terms: set[str]) -> float:
            return math.fsum(weights[term] for term in terms)

        worths = list(map(worth, shared))
        cosines = self._cosines(claim, worths)
        total = worth(set(weights)) or 1
        likeness = [value / total + cosines.get(n, 0) for n, value in enumerate(worths)]
        alike = sorted(range(len(shared)), key=lambda number: -likeness[number])
        needed, left = alike[:1], weights.keys() - shared[alike[0]]
        if cosines and (nearest := max(cosines, key=cosines.__getitem__)) not in needed:
            needed.append(nearest)
            left -= shared[nearest]
        while left and len(needed) < _MOST_SENTENCES:
            best = max(alike, key=lambda number: worth(shared[number] & left))
            if worth(shared[best] & left) < _LEAST_GAIN * max(worths):
                break
            needed.append(best)
            left -= shared[best]
        # The sentence before the best one often says who "she" or "it" is.
        first = [*needed, max(0, alike[0] - 1)]
        read = self._within(list(dict.fromkeys([*first, *alike]))[:_MOST_SENTENCES], _MOST_WORDS)
        # In a dialogue, the answer to a question often shares no word with the claim.
        near = [
            value + _NEIGHBOUR_SHARE * max(likeness[max(0, n - 1) : n + 2])
            for n, value in enumerate(likeness)
        ]
        wanted = [*first, *self._last_word(likeness), *sorted(alike, key=lambda n: -near[n])]
        is_short = sum(self._sizes) <= _WHOLE_WORDS
        wide = self._within(wanted, _WHOLE_WORDS if is_short else _WIDE_WORDS)
        shown = (
            n for n in needed if n in read and (shared[n] or cosines.get(n, 0) > _LEAST_COSINE)
        )
        return Evidence(
            self.sentences[alike[0]],
            tuple(self.sentences[number] for number in shown),
            tuple(self.sentences[number] for number in read),
            tuple(self.sentences[number] for number in wide),
        )

    def cosines(self, claim: str) -> dict[Span, float]:
        """Return the claim's cosine similarity to each sentence that was embedded."""
        weights, shared = self._shared_terms(claim)
        worths = [math.fsum(weights[term] for term in terms) for terms in shared]
        return {self.sentences[n]: cosine for n, cosine in self._cosines(claim, worths).items()}

    def _said(self, sentence: Span) -> str:
        return one_line(self._rows.get(sentence) or sentence.of(self.text))

    def _last_word(self, likeness: Sequence[float]) -> list[int]:
        """Return the last sentence on the claim's matter, which may overrule the earlier ones.

        In a conversation, the reply to it is added. So is the first such sentence, because a
        thread of mail often has its newest message on top.
        """
        least = _SAME_MATTER * max(likeness)
        related = [number for number, value in enumerate(likeness) if value >= least] or [0]
        if not self.speaker(self.sentences[related[-1]]):
            return related[-1:]
        return [related[-1], min(related[-1] + 1, len(likeness) - 1), related[0]]

    def _shared_terms(self, claim: str) -> tuple[dict[str, float], list[set[str]]]:
        """Return the weights of the claim's terms, and which of them each sentence has."""
        weights = {term: self._weight(term) for term in _terms(claim) if term in self._counts}
        return weights, [terms & weights.keys() for terms in self._terms]

    def _cosines(self, claim: str, worths: list[float]) -> dict[int, float]:
        if self._embed is None:
            return {}
        numbers = sorted(range(len(worths)), key=lambda number: -worths[number])
        if len(numbers) > _MOST_EMBEDDED:
            numbers = numbers[: _MOST_EMBEDDED // 4]
        new = [number for number in numbers if number not in self._vectors]
        asked, *vectors = self._embed([claim, *(self.quote(self.sentences[n]) for n in new)])
        self._vectors.update(zip(new, vectors, strict=True))
        return {number: float(self._vectors[number] @ asked) for number in numbers}

    def _weight(self, term: str) -> float:
        rarity = math.log(1 + len(self.sentences) / self._counts[term])
        return rarity * (_PAIR_WEIGHT if " " in term else 1)

    def _within(self, wanted: list[int], room: int) -> list[int]:
        """Return the first of these sentences that fit in `room` words, in the source's order."""
        kept: list[int] = []
        for number in dict.fromkeys(wanted):
            if self._sizes[number] <= room or not kept:
                kept.append(number)
                room -= self._sizes[number]
        return sorted(kept)


def _terms(text: str) -> set[str]:
    """Return the stems of a text's content words, and its pairs of neighbouring words."""
    return {*content_stems(text), *map(" ".join, pairwise(rouge_words(text, accents=True)))}


def _wording(text: str) -> str:
    """Normalize case and the spaces around punctuation. Signs stay, since -5 is not 5."""
    parts = one_line(unquoted(text)).casefold().rstrip(". ").split(" ")
    return parts[0] + "".join(
        " " + part if (before[-1] + part[0]).isalnum() else part for before, part in pairwise(parts)
    )
