"""Classifiers as victims, and loading any victim by name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.errors import InputError, ModelError
from core.models.names import ModelName, ModelRef, resolve
from core.models.verdict import Verdict
from core.signature import Signature
from core.summarize.loading import load_summarizer
from core.summarize.summarizer import Summarizer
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
    """A classifier under attack. Get one from `load_victim`. Threads may share it."""

    def __init__(self, ref: ModelRef, labels: Sequence[str]) -> None:
        self.ref, self.name, self.labels = ref, ref.name, tuple(map(str, labels))

    @property
    @abstractmethod
    def signature(self) -> Signature:
        """Everything that decides this victim's answers, on one line."""

    def predict(self, text: str, text_pair: str | None = None) -> dict[str, float]:
        """Each label's probability for a text or a pair of texts, in full precision."""
        return dict(self.query([text], Context(text_pair, "premise"), exact=True)[0].probabilities)

    @abstractmethod
    def query(self, texts: Sequence[str], context: Context, exact: bool) -> list[Verdict]:
        """For attacks: the answer to each text. Unless `exact`, a lower precision will do."""

    def query_masked(self, text: str, words: Sequence[Span], context: Context) -> list[Verdict]:
        """For attacks: the answers with each word masked in turn."""
        texts = [apply_edits(text, [Edit(*word, word.of(text), "[MASK]")]) for word in words]
        return self.query(texts, context, exact=False)

    def characters_read(self, text: str, context: Context) -> int:
        """For attacks: how much of the text fits the model's window."""
        return len(text)

    def batch_size(self, text: str) -> int:
        """For attacks. It is small, since the queries that follow a flip are wasted."""
        return 8

    def _verdicts(self, probabilities: Any) -> list[Verdict]:
        return [Verdict(dict(zip(self.labels, row, strict=True))) for row in probabilities.tolist()]


class FunctionVictim(Victim):
    @property
    def signature(self) -> Signature:
        return Signature(victim=self.name)

    def query(self, texts: Sequence[str], context: Context, exact: bool) -> list[Verdict]:
        firsts, seconds = context.arrange(texts)
        inputs = list(firsts if seconds is None else zip(firsts, seconds, strict=True))
        scores = self._as_matrix(self.ref.place(inputs), len(texts))
        if (scores >= 0).all() and np.allclose(scores.sum(1), 1, atol=1e-2):
            return self._verdicts(scores)
        weights = np.exp(scores - scores.max(1, keepdims=True))  # they are logits
        return self._verdicts(weights / weights.sum(1, keepdims=True))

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


def load_victim(
    model: ModelName | Victim,
    *,
    labels: Sequence[str] = (),
    precision: str = "auto",
    device: str = "auto",
) -> Victim:
    """Load a classifier to attack.

    Args:
        model: A name from docs/models.md, or a function over a list of texts.
        labels: The classes of a model that names none.
        precision: That of the search. Verdicts are always confirmed in fp32.

    Raises:
        InputError: The name is empty, or `labels` does not fit the model.
        ModelError: The model cannot be found, or is no classifier.
    """
    if isinstance(model, Victim):
        return model
    ref = resolve(model, "victim", "summarizer")
    if ref.kind == "function":
        return FunctionVictim(ref, labels)
    if labels:
        raise InputError(f"{ref.name} names its own labels, so give none.")
    from core.attack.model_victim import ModelVictim  # torch takes seconds to import

    return ModelVictim(ref, precision, device)


def load_any_victim(
    model: ModelName | Victim | Summarizer, precision: str = "auto", device: str = "auto"
) -> Victim | Summarizer:
    """A classifier or a summarizer, whichever the name stands for."""
    if isinstance(model, Victim | Summarizer):
        return model
    ref = resolve(model, "victim", "summarizer")
    load = load_summarizer if ref.kind in ("lead", "extractor", "seq2seq") else load_victim
    return load(ref, precision=precision, device=device)
