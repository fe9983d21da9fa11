"""What every classifier under attack offers, and when its answer counts as right."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from core.errors import FunctionFailed
from core.models.language_model import LanguageModel, RequestFailed, Verdict
from core.models.names import ModelRef
from core.signature import Signature
from core.text.edits import Edit, apply_edits
from core.text.labels import find_label, require_label
from core.text.spans import Span


@dataclass(frozen=True)
class Context:
    """Holds the half of a text pair that is not attacked. It is empty for a single text."""

    other: str | None = None
    side: str | None = None  # of the attacked text

    def arrange(self, texts: Sequence[str]) -> tuple[Sequence[str], Sequence[str] | None]:
        """Return the first and the second texts of the pairs, or the texts and None."""
        if self.other is None:
            return texts, None
        others = [self.other] * len(texts)
        return (others, texts) if self.side == "hypothesis" else (texts, others)


class Refusal(Verdict):
    """Stands for a candidate text that the victim refused. `unlabelled_reply` says why."""


def refusal_reason(failure: FunctionFailed | RequestFailed) -> str:
    """Return why a text was refused. A passing fault is raised, so that its row is tried again."""
    if isinstance(failure, RequestFailed) and failure.retry:
        raise failure
    return str(failure)


class Victim(ABC):
    """A classifier under attack. Get one from `load_victim`. Threads may share it."""

    language_model: LanguageModel | None = None  # for one that is prompted

    def __init__(self, ref: ModelRef, labels: Sequence[str]) -> None:
        self.ref, self.name, self.labels = ref, ref.name, tuple(map(str, labels))

    @property
    @abstractmethod
    def signature(self) -> Signature:
        """This one line holds every setting that decides the victim's answers."""

    def predict(self, text: str, text_pair: str | None = None) -> dict[str, float]:
        """Return each label's probability for a text or a pair, in full precision."""
        return dict(self.query([text], Context(text_pair, "premise"), exact=True)[0].probabilities)

    @abstractmethod
    def query(self, texts: Sequence[str], context: Context, exact: bool) -> list[Verdict]:
        """Return a verdict on each text. Unless `exact`, a lower precision may be used."""

    def query_candidates(
        self, texts: Sequence[str], context: Context, exact: bool
    ) -> list[Verdict]:
        """Query edited texts. One that the victim refuses gets a `Refusal`, and costs no other."""
        try:
            return self.query(texts, context, exact)
        except (FunctionFailed, RequestFailed) as failure:
            reason = refusal_reason(failure)
        if len(texts) > 1:
            return [self.query_candidates([text], context, exact)[0] for text in texts]
        return [Refusal(dict.fromkeys(self.labels, 0.0), False, reason)]

    def query_masked(self, text: str, words: Sequence[Span], context: Context) -> list[Verdict]:
        """Return one verdict for each word, on the text with that word masked."""
        texts = [apply_edits(text, [Edit(*word, word.of(text), "[MASK]")]) for word in words]
        return self.query_candidates(texts, context, exact=False)

    def characters_read(self, text: str, context: Context) -> int:
        """Return how many of the text's characters fit the model's window."""
        return len(text)

    def batch_size(self, text: str) -> int:
        """Return how many texts to query at once: few, since those after a flip are wasted."""
        return 8

    def _verdicts(self, probabilities: Any) -> list[Verdict]:
        return [Verdict(dict(zip(self.labels, row, strict=True))) for row in probabilities.tolist()]


def is_right(verdict: Verdict, label: str) -> bool:
    """Return whether `label` alone is the likeliest. A tie, or no label, is not right."""
    labels, probabilities = list(verdict.probabilities), list(verdict.probabilities.values())
    if verdict.label is None:
        return False
    if len(labels) == 1:  # a bare label, from a function whose classes nobody has listed
        return find_label(label, labels) is not None
    return probabilities.pop(require_label(label, labels)) > max(probabilities)
