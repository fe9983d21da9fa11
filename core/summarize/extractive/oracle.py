"""How well sets of a document's sentences match its reference, and the greedy best set."""

from collections import Counter
from collections.abc import Iterable, Sequence

from core.metrics.rouge import ngrams
from core.text.stems import rouge_words


class Overlap:
    """Scores sets of sentences against a reference, by the mean of ROUGE-1 and ROUGE-2 F1."""

    def __init__(self, sentences: Sequence[str], reference: str) -> None:
        self._sentences = list(map(rouge_words, sentences))
        self._wanted = [Counter(ngrams(rouge_words(reference), size)) for size in (1, 2)]

    def of(self, chosen: Iterable[int]) -> float:
        extract = [word for number in sorted(chosen) for word in self._sentences[number]]
        total = 0.0
        for size, wanted in enumerate(self._wanted, 1):
            found = Counter(ngrams(extract, size))
            total += 100 * (found & wanted).total() / max(1, found.total() + wanted.total())
        return total

    def oracle(self) -> list[int]:
        """Return the indices of sentences chosen greedily while the score rises, at least one."""
        chosen: list[int] = []
        while left := [number for number in range(len(self._sentences)) if number not in chosen]:
            best = max(left, key=lambda number: self.of([*chosen, number]))
            if chosen and self.of([*chosen, best]) <= self.of(chosen):
                break
            chosen.append(best)
        return sorted(chosen)
