"""What every classifier under attack offers, and when its answer counts as right."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from core.models.language_model import LanguageModel, Verdict
from core.models.names import ModelRef
from core.signature import Signature
from core.text.edits import Edit, apply_edits
from core.text.labels import find_label, require_label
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

    language_model: LanguageModel | None = None  # for one that is prompted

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


def is_right(verdict: Verdict, label: str) -> bool:
    """Whether `label` alone is the likeliest. A tie is not right, nor is a reply with no label."""
    labels, shares = list(verdict.probabilities), list(verdict.probabilities.values())
    if verdict.label is None:
        return False
    if len(labels) == 1:  # a bare label, from a function whose classes nobody has listed
        return find_label(label, labels) is not None
    return shares.pop(require_label(label, labels)) > max(shares)
