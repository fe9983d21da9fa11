"""What an attack gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from core.text.edits import Edit, apply_edits
from core.text.spans import Span

Status = Literal["success", "failed", "skipped", "budget", "timeout", "invalid"]
STATUSES: tuple[Status, ...] = ("success", "failed", "skipped", "budget", "timeout", "invalid")


@dataclass(frozen=True, kw_only=True)
class Attack:
    """Short of success, `edits` is the best that was found, and `reason` says why it ended."""

    text: str
    signature: str
    words: int
    status: Status = "failed"
    reason: str = ""
    edits: tuple[Edit, ...] = ()  # in the text's order
    importance: Mapping[Span, float] = field(default_factory=dict)
    similarity: float = 1.0
    queries: int = 0
    seconds: float = 0.0

    @property
    def adversarial(self) -> str:
        return apply_edits(self.text, self.edits)

    @property
    def words_changed(self) -> float:
        """In percent."""
        return 100 * len(self.edits) / max(1, self.words)


@dataclass(frozen=True, kw_only=True)
class ClassifierAttack(Attack):
    """For a pair, `text` is the half named by `side`, and `context` is the other."""

    label: str | None = None
    context: str | None = None
    side: str | None = None
    before: Mapping[str, float] = field(default_factory=dict)  # probabilities by label
    after: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SummarizerAttack(Attack):
    """ROUGE-1 is against the reference, or against the original summary if there is none."""

    reference: str | None = None
    summary: str | None = None
    rouge: float | None = None
    adversarial_summary: str | None = None
    drop: float | None = None
    needed_drop: float | None = None
    control_edits: tuple[Edit, ...] = ()  # as many, drawn at random under the same guards
    control_summary: str | None = None
    control_drop: float | None = None
