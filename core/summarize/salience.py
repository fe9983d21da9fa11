"""The ROUGE-1 that a summary can expect, with no reference to score it by.

Choosing by it is minimum Bayes risk decoding (Kumar and Byrne, 2004), with a logistic model of the
reference in place of samples. `python -m benchmarks.salience` fits the model's weights.
"""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from statistics import fmean

from core.faithfulness.judges import sigmoid, weighted
from core.text.stems import rouge_words

Use = tuple[str, int]  # a word, and 1 for its first use in a text, 2 for its second...

_REFERENCE_LENGTH = 1.2  # times the drafts'
_OPENING_WORDS = 50  # the scale of a word's position in the document


def word_uses(text: str) -> list[Use]:
    """Return each word with its repeat's number. ROUGE-1 counts the pairs that two texts share."""
    counts = Counter(rouge_words(text))
    return [(word, use + 1) for word, count in counts.items() for use in range(count)]


class Salience:
    """How likely each word is to be in a reference, given a document and a model's drafts."""

    def __init__(self, document: str, drafts: Sequence[str]) -> None:
        found = rouge_words(document)
        self._counts, self._size = Counter(found), len(found)
        self._first = {word: index for index, word in reversed(list(enumerate(found)))}
        self._drafts = [set(word_uses(draft)) for draft in drafts]
        self._length = max(1.0, _REFERENCE_LENGTH * fmean(map(len, self._drafts)))
        self._probabilities: dict[Use, float] = {}

    def signals(self, word: str, use: int) -> dict[str, float]:
        return {
            "constant": 1.0,
            "drafts": fmean((word, use) in draft for draft in self._drafts),
            "count": math.log1p(self._counts[word]),
            "first_place": math.log1p(self._first.get(word, self._size) / _OPENING_WORDS),
            "use": math.log(use),
            "document_length": math.log1p(self._size),
        }

    def expected_rouge(self, summary: str) -> float:
        """Return the summary's expected ROUGE-1 F1, from 0 to 100."""
        uses = word_uses(summary)
        for use in set(uses) - self._probabilities.keys():
            self._probabilities[use] = sigmoid(weighted(_weights(), self.signals(*use)))
        return (
            200 * math.fsum(map(self._probabilities.__getitem__, uses)) / (len(uses) + self._length)
        )


@cache
def _weights() -> Mapping[str, float]:
    return dict(json.loads((resources.files("assets") / "salience.json").read_text("utf-8")))
