"""A victim: texts in, a probability for each label out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.errors import ModelError
from core.text.edits import Edit, apply_edits
from core.text.spans import Span


@dataclass(frozen=True)
class Context:
    """What stands beside the attacked text: nothing, or the other half of a pair."""

    other: str | None = None
    side: str | None = None  # of the attacked text

    def arrange(self, texts: Sequence[str]) -> tuple[Sequence[str], Sequence[str] | None]:
        """First and second texts, in the victim's order."""
        if self.other is None:
            return texts, None
        others = [self.other] * len(texts)
        return (others, texts) if self.side == "hypothesis" else (texts, others)


class Victim(ABC):
    """Get one from `load_victim`. Threads may share it."""

    name: str
    labels: tuple[str, ...]

    @property
    @abstractmethod
    def signature(self) -> str: ...

    def predict(self, text: str, text_pair: str | None = None) -> dict[str, float]:
        """Each label's probability, in full precision."""
        (row,) = self._probabilities([text], Context(text_pair, "premise"), exact=True)
        return dict(zip(self.labels, row.tolist(), strict=True))

    @abstractmethod
    def _probabilities(self, texts: Sequence[str], context: Context, exact: bool) -> np.ndarray:
        """[texts, labels]"""

    def _masked(self, text: str, words: Sequence[Span], context: Context) -> np.ndarray:
        """The probabilities with each word masked in turn."""
        texts = [apply_edits(text, [Edit(*word, word.of(text), "[MASK]")]) for word in words]
        return self._probabilities(texts, context, exact=False)

    def _characters_read(self, text: str, context: Context) -> int:
        return len(text)

    def _batch_size(self, text: str) -> int:
        """Small, since the substitutes that follow a flip are wasted queries."""
        return 8


class FunctionVictim(Victim):
    def __init__(self, function: Callable[[list[Any]], Any], labels: Sequence[str] = ()) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)
        self.labels = tuple(map(str, labels))

    @property
    def signature(self) -> str:
        return f"victim:{self.name}"

    def _probabilities(self, texts: Sequence[str], context: Context, exact: bool) -> np.ndarray:
        firsts, seconds = context.arrange(texts)
        inputs = list(firsts if seconds is None else zip(firsts, seconds, strict=True))
        scores = self._as_matrix(self.function(inputs), len(texts))
        if (scores >= 0).all() and np.allclose(scores.sum(1), 1, atol=1e-2):
            return scores
        weights = np.exp(scores - scores.max(1, keepdims=True))  # they are logits
        return weights / weights.sum(1, keepdims=True)

    def _as_matrix(self, answer: Any, count: int) -> np.ndarray:
        labels = self.labels
        try:
            rows = answer.tolist() if hasattr(answer, "tolist") else list(answer)
            if isinstance(rows[0], Mapping):
                named = [{str(label): score for label, score in row.items()} for row in rows]
                labels = labels or tuple(named[0])
                rows = [[row[label] for label in labels] for row in named]
            scores = np.array(rows, dtype=np.float64)
            labels = labels or tuple(map(str, range(scores.shape[1])))
            sound = scores.shape == (count, len(labels)) and np.isfinite(scores).all()
        except (IndexError, KeyError, TypeError, ValueError):
            sound = False
        if not sound or len(labels) < 2:
            raise ModelError(
                f"{self.name} must return, for each text, a finite score for each of two or more "
                "labels: as a list, or as a dictionary by label."
            )
        self.labels = labels
        return scores
