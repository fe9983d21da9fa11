"""How a summary is made from its source: new n-grams, and CDEvalSumm's five measures."""

from collections import Counter
from statistics import fmean

from core.metrics.rouge import ngrams
from core.text.alignment import fragment_lengths
from core.text.spans import sentences, words
from core.text.stems import content_stems, rouge_words

MEASURES = ("coverage", "copy_length", "novelty", "repetition", "fusion")

_LEAST_CONTENT_WORDS = 2

SIZES = (1, 2, 3, 4)


class BiasMeter:
    """Measures summaries against one document, which it reads only once."""

    def __init__(self, document: str) -> None:
        self._words = words(document)
        self._sentences = [Counter(rouge_words(s, accents=True)) for s in sentences(document)]

    def measure(self, summary: str) -> dict[str, float | None]:
        """Return each measure in percent, or in words for copy length. None means too few words."""
        summary_words = words(summary)
        if not summary_words:
            return dict.fromkeys(MEASURES)
        lengths, trigrams = fragment_lengths(summary_words, self._words), ngrams(summary_words, 3)
        drawn_on = [self._sources(sentence) for sentence in sentences(summary) if words(sentence)]
        return {
            "coverage": 100 * sum(lengths) / len(summary_words),
            "copy_length": fmean(lengths or [0]),
            "novelty": novel_share(summary_words, self._words, 2),
            "repetition": 100 * (1 - len(set(trigrams)) / len(trigrams)) if trigrams else None,
            "fusion": 100 * fmean(count > 1 for count in drawn_on),
        }

    def _sources(self, sentence: str) -> int:
        """Count the source sentences, up to three, that greedily cover a summary's sentence."""
        uncovered = Counter(rouge_words(sentence, accents=True))
        content = set(content_stems(sentence))
        near = [
            counts
            for counts in self._sentences
            if len(content & counts.keys()) >= _LEAST_CONTENT_WORDS
        ]
        for count in range(3):
            shared = (uncovered & counts for counts in near)
            eligible = [s for s in shared if len(content & s.keys()) >= _LEAST_CONTENT_WORDS]
            if not eligible:
                return count
            uncovered -= max(eligible, key=lambda counts: counts.total())
        return 3


def novel_ngrams(summary: str, document: str) -> dict[str, float | None]:
    summary_words, source = words(summary), words(document)
    return {f"novel{size}": novel_share(summary_words, source, size) for size in SIZES}


def novel_share(summary: list[str], document: list[str], size: int) -> float | None:
    """Return the percentage of the summary's n-grams that are new, or None if it has none."""
    written, source = ngrams(summary, size), set(ngrams(document, size))
    return 100 * sum(ngram not in source for ngram in written) / len(written) if written else None
