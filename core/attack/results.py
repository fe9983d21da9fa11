"""What an attack gives, as an object and as a row of a result file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from core.data.records import Record
from core.models.language_model import Usage
from core.runs.rows import ResultRow
from core.text.edits import Edit, apply_edits, edit_fields
from core.text.spans import Span, word_spans

Status = Literal["success", "failed", "skipped", "budget", "timeout", "stopped", "invalid"]
STATUSES: tuple[Status, ...] = get_args(Status)
Outcome = tuple[Status, str]  # and the reason
# The fields of a row that hold text.
TEXT_FIELDS = (
    *("status", "reason", "text", "adversarial", "label", "side", "context", "reference"),
    *("summary", "adversarial_summary", "control_summary", "change", "change_in_words"),
)
ALL_KINDS = "any"  # in `by_kind`


@dataclass(frozen=True, kw_only=True)
class Attack:
    """Holds an attack's result. If it failed, `edits` came nearest and `reason` says why."""

    text: str
    signature: str
    words: int
    status: Status = "stopped"
    reason: str = "Stopped."
    edits: tuple[Edit, ...] = ()  # in the text's order
    importance: Mapping[Span, float] = field(default_factory=dict)
    similarity: float = 1.0
    queries: int = 0
    seconds: float = 0.0
    usage: Usage = Usage()  # a chat model's or an endpoint's requests and tokens
    refusals: tuple[str, ...] = ()  # why the victim refused each candidate text that it did

    @property
    def adversarial(self) -> str:
        return apply_edits(self.text, self.edits)

    @property
    def words_changed(self) -> float:
        """The percentage of words that were edited or added. A reworded sentence counts whole."""
        additions = list(filter(None, (added_text(e.kind, e.old, e.new) for e in self.edits)))
        added = sum(len(word_spans(addition)) for addition in additions)
        edited = sum(count_words(e.old) if e.style else 1 for e in self.edits) - len(additions)
        return 100 * (edited + added) / max(1, self.words + added)


@dataclass(frozen=True)
class KindResult:
    """Holds the result of searching with one kind of edit alone."""

    edits: tuple[Edit, ...]  # that flip the label, if any do
    random_flips: bool  # whether as many edits of that kind, drawn at random, flip it


@dataclass(frozen=True, kw_only=True)
class ClassifierAttack(Attack):
    """Adds a classifier's answers. Of a pair, `text` is the half that `side` names."""

    label: str | None = None
    context: str | None = None  # the other half of a pair
    side: str | None = None
    before: Mapping[str, float] = field(default_factory=dict)  # probabilities by label
    after: Mapping[str, float] = field(default_factory=dict)
    unlabelled_replies: tuple[str, ...] = ()  # those that named no label; none counts as a flip
    by_kind: Mapping[str, KindResult] = field(default_factory=dict)  # the kinds that applied


@dataclass(frozen=True, kw_only=True)
class SummarizerAttack(Attack):
    """Adds the summaries. ROUGE-1 is against the reference, or else the original summary."""

    reference: str | None = None
    summary: str | None = None
    rouge: float | None = None
    adversarial_summary: str | None = None
    drop: float | None = None
    needed_drop: float | None = None
    control_edits: tuple[Edit, ...] = ()  # as many, drawn at random under the same guards
    control_summary: str | None = None
    control_drop: float | None = None
    change: str | None = None  # what happened to the summary: a key of CHANGES
    change_in_words: str = ""


def count_words(text: str) -> int:
    """Return the number of words in a text, counting a contraction as one."""
    return len(word_spans(text)) - len(re.findall(r"(?<=[^\W\d_])['’](?=[^\W_])", text))


def added_text(kind: str, old: str, new: str) -> str:
    """Return the sentence or the frame that an edit adds, or "" if it is of another kind."""
    return new[: len(new) - len(old)].strip(". ") if kind in ("sentence", "framing") else ""


def attack_fields(attack: Attack) -> ResultRow:
    return {
        "status": attack.status,
        "reason": attack.reason,
        "text": attack.text,
        "adversarial": attack.adversarial,
        "label": None,
        "edits": edit_fields(attack.edits),
        "queries": attack.queries,
        "words_changed": attack.words_changed,
        "similarity": attack.similarity,
        "seconds": round(attack.seconds, 3),
        **attack.usage.fields(),
        **({"refusals": list(attack.refusals)} if attack.refusals else {}),
        **(_classifier_fields(attack) if isinstance(attack, ClassifierAttack) else {}),
        **(_summarizer_fields(attack) if isinstance(attack, SummarizerAttack) else {}),
    }


def invalid_fields(record: Record) -> ResultRow:
    texts = {"text": record.text, "adversarial": record.text, "label": record.label}
    return {"status": "invalid", **texts, "edits": [], "queries": 0}


def _classifier_fields(attack: ClassifierAttack) -> ResultRow:
    pair = {} if attack.context is None else {"side": attack.side, "context": attack.context}
    replies = attack.unlabelled_replies
    unlabelled = {"unlabelled_replies": list(replies)} if replies else {}
    by_kind = {
        kind: {"edits": edit_fields(result.edits), "random_flips": result.random_flips}
        for kind, result in attack.by_kind.items()
    }
    return {
        "label": attack.label,
        "before": attack.before,
        "after": attack.after,
        **pair,
        **unlabelled,
        **({"by_kind": by_kind} if by_kind else {}),
    }


def _summarizer_fields(attack: SummarizerAttack) -> ResultRow:
    names = ("reference", "summary", "adversarial_summary", "rouge", "drop", "needed_drop")
    more = ("control_summary", "control_drop", "change", "change_in_words")
    return {
        **{name: getattr(attack, name) for name in (*names, *more)},
        "control_edits": edit_fields(attack.control_edits),
    }
