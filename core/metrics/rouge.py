"""ROUGE F1 from 0 to 100, with words of every script counted.

The values are exactly those of the rouge-score package. Its tables of common subsequences take
minutes on long texts and cannot be stopped, so they are computed here with bit vectors.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping

from rapidfuzz.distance import LCSseq

from core.errors import InputError, check_stop
from core.text.cleaning import marks_as_lines
from core.text.spans import sentences, words
from core.text.stems import rouge_words

MEASURES = ("rouge1", "rouge2", "rougeL", "rougeLsum")
MOST_WORDS = 20_000  # a side. ROUGE-Lsum's time grows with the product of the two lengths.


def rouge(
    prediction: str, reference: str, measures: tuple[str, ...] = MEASURES, accents: bool = False
) -> dict[str, float]:
    """Return each measure's F1 from 0 to 100. With `accents`, a word such as Müller stays whole.

    Raises:
        InputError: A text is too long for ROUGE-L or ROUGE-Lsum.
    """
    has_lcs = "rougeL" in measures or "rougeLsum" in measures
    if has_lcs and (problem := length_problem({"prediction": prediction, "reference": reference})):
        raise InputError(problem)
    lines = [_tokenized_lines(text, accents) for text in (reference, prediction)]
    whole = [[word for line in side for word in line] for side in lines]

    def f1(measure: str) -> float:
        if measure == "rougeLsum" and max(map(len, lines)) > 1:
            hits, sizes = _summary_hits(*lines), list(map(len, whole))
        elif measure in ("rougeL", "rougeLsum"):  # they are the same on single sentences
            hits, sizes = LCSseq.similarity(*whole), list(map(len, whole))
        else:
            size = int(measure.removeprefix("rouge"))
            expected, written = (ngrams(side, size) for side in whole)
            hits, sizes = _shared(expected, written), [len(expected), len(written)]
        if not hits:
            return 0.0
        recall, precision = hits / sizes[0], hits / sizes[1]
        return 100 * (2 * precision * recall / (precision + recall))

    return {measure: f1(measure) for measure in measures}


def length_problem(texts: Mapping[str, str]) -> str | None:
    """Return a message if a text is too long to score, or None. `texts` is keyed by role."""
    for role, text in texts.items():
        if len(text) > MOST_WORDS and (count := len(words(text))) > MOST_WORDS:
            return f"The {role} has {count:,} words, and ROUGE takes {MOST_WORDS:,}."
    return None


def ngrams(tokens: list[str], size: int) -> list[tuple[str, ...]]:
    return list(zip(*(tokens[offset:] for offset in range(size)), strict=False))


def _shared(first: Iterable[Hashable], second: Iterable[Hashable]) -> int:
    """Count the items that the two have in common, each as often as both have it."""
    left, count = Counter(first), 0
    for item in second:
        if left.get(item):
            left[item] -= 1
            count += 1
    return count


def _tokenized_lines(text: str, accents: bool) -> list[list[str]]:
    """Return the stems of each sentence. Every line break ends one, as ROUGE-Lsum expects."""
    lines = marks_as_lines(text).split("\n")
    return [rouge_words(sentence, accents) for line in lines for sentence in sentences(line)]


def _summary_hits(reference: list[list[str]], prediction: list[list[str]]) -> int:
    """Count the reference's words in a longest common subsequence of any two sentences."""
    matched: Counter[str] = Counter()
    for sentence in reference:
        check_stop()
        masks: dict[str, int] = defaultdict(int)
        for index, word in enumerate(sentence):
            masks[word] |= 1 << index
        indices = set().union(*(_subsequence(sentence, masks, other) for other in prediction))
        matched.update(sentence[index] for index in indices)
    return (matched & Counter(word for sentence in prediction for word in sentence)).total()


def _subsequence(sentence: list[str], masks: dict[str, int], other: list[str]) -> list[int]:
    """Return the indices in `sentence` of the longest common subsequence, as rouge-score picks."""
    # Hyyro's (2004) columns: bit i is clear where word i makes the subsequence one longer.
    full = (1 << len(sentence)) - 1
    columns = [full]
    for word in other:
        matches = columns[-1] & masks.get(word, 0)
        columns.append((columns[-1] + matches | columns[-1] - matches) & full)
    indices, i, j = [], len(sentence), len(other)
    while i and j and columns[j] != full:
        if sentence[i - 1] == other[j - 1]:
            i, j = i - 1, j - 1
            indices.append(i)
        elif columns[j] >> (i - 1) & 1:  # the subsequence is as long without this word
            i -= 1
        else:
            j -= 1
    return indices
