"""What the faithfulness check finds."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from core.text.spans import Span

PASS_MARK = 0.5


@dataclass(frozen=True, kw_only=True)
class SentenceSupport:
    """The verdict on one sentence of a summary.

    Attributes:
        text: The sentence, without a list's mark.
        span: Where it lies in the summary.
        support: From 0 to 1. It is `supported` from 0.5 up.
        evidence: The source's sentences that bear on it, each after its speaker's name.
        evidence_spans: Where those lie in the source.
        missing: Its names and numbers that the source lacks.
        doubtful: If it is not supported, its words that are most in doubt.
        doubtful_spans: Where those lie in the summary.
    """

    text: str
    span: Span
    support: float
    evidence: tuple[str, ...]
    evidence_spans: tuple[Span, ...]
    missing: tuple[str, ...] = ()
    doubtful: tuple[str, ...] = ()
    doubtful_spans: tuple[Span, ...] = ()

    @property
    def supported(self) -> bool:
        return self.support >= PASS_MARK

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "support": self.support,
            "evidence": list(self.evidence),
            "missing": list(self.missing),
            "span": list(self.span),
            "evidence_spans": list(map(list, self.evidence_spans)),
            "doubtful": list(self.doubtful),
            "doubtful_spans": list(map(list, self.doubtful_spans)),
        }


@dataclass(frozen=True, kw_only=True)
class Faithfulness:
    """The verdicts on a summary's sentences, and the settings behind them."""

    sentences: tuple[SentenceSupport, ...]
    signature: str

    @property
    def score(self) -> float | None:
        """The sentences' mean support. A summary with no words has none."""
        return fmean(s.support for s in self.sentences) if self.sentences else None

    @property
    def any_unsupported(self) -> bool:
        """Whether any sentence fails."""
        return not all(s.supported for s in self.sentences)

    @property
    def supported(self) -> float | None:
        """The percentage of sentences that pass."""
        return 100 * fmean(s.supported for s in self.sentences) if self.sentences else None
