"""How far a source supports each sentence of a summary: retrieval, entailment and word overlap."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence, Set
from importlib import resources

from core.errors import check_stop
from core.metrics.faithfulness.facts import known_forms, missing_facts
from core.metrics.faithfulness.results import Faithfulness, SentenceSupport
from core.metrics.faithfulness.source import Evidence, Source, sentence_units, word_pairs
from core.models.classifier import load_entailment
from core.models.hardware import choose_device
from core.text.cleaning import as_prose, one_line
from core.text.spans import Span, word_spans

_WEIGHTS = resources.files("assets") / "faithfulness.json"  # by benchmarks/faithfulness.py
_REJECTED = -3  # below these log-odds of entailment, shared words cannot make a sentence pass
_SETTLED = 0.99
_SURE = 1e-4  # nearer to 0 or 1 than this, a probability says nothing more


class FaithfulnessChecker:
    """Always in fp32, so that a score does not depend on the hardware."""

    def __init__(self, model: str, device: str = "auto") -> None:
        self.entailment = load_entailment(model, choose_device(device))
        self.weights: Mapping[str, float] = json.loads(_WEIGHTS.read_bytes())
        self.signature = (
            f"faithfulness|model:{model}@{self.entailment.classifier.revision}|fp32"
            f"|weights:{weights_digest()}"
        )

    def check(
        self, summary: str, document: str, should_stop: Callable[[], bool] | None = None
    ) -> Faithfulness:
        source, known = Source(document), known_forms(document)
        checked = []
        for span in claim_spans(summary):
            check_stop(should_stop)
            checked.append(self._judge(span, span.of(summary), source, known))
        return Faithfulness(sentences=tuple(checked), signature=self.signature)

    def signals(
        self, claim: str, source: Source, evidence: Evidence, missing: Sequence[str]
    ) -> dict[str, float]:
        """What `weights` are weights of."""
        readings = (evidence.sentences[:1], evidence.sentences[:2], evidence.context)
        premises = [" ".join(as_prose(span.of(source.text)) for span in own) for own in readings]
        entailed = _SURE
        # Inference models learn from single sentences, and can miss even a copy in a long premise.
        for premise in dict.fromkeys(filter(None, premises)):
            entailed = max(entailed, min(self.entailed(premise, as_prose(claim)), 1 - _SURE))
            if entailed > _SETTLED:
                break
        pairs = word_pairs(claim)
        new_pairs = len(pairs - word_pairs(premises[-1])) / max(1, len(pairs))
        return {
            "constant": 1.0,
            "entailment": math.log(entailed / (1 - entailed)),
            "new_pairs": math.log(new_pairs + 0.05),  # the first few say the most
            "missing_facts": float(bool(missing)),
        }

    def entailed(self, premise: str, claim: str) -> float:
        return self.entailment.probabilities([premise], [claim])[0]

    def support(self, signals: Mapping[str, float]) -> float:
        odds = sum(weight * signals[name] for name, weight in self.weights.items())
        if (doubt := signals["entailment"] - _REJECTED) < 0:
            odds = min(odds, self.weights["entailment"] * doubt)
        return 1 / (1 + math.exp(-odds))

    def _judge(self, span: Span, claim: str, source: Source, known: Set[str]) -> SentenceSupport:
        missing = missing_facts(claim, known)
        if copied := source.copy_of(claim):
            support, found = 1.0, [copied]
        else:
            evidence = source.evidence(claim)
            support = self.support(self.signals(claim, source, evidence, missing))
            found = sorted(evidence.sentences)
        return SentenceSupport(
            text=claim,
            span=span,
            support=support,
            evidence=tuple(one_line(place.of(source.text)) for place in found),
            evidence_spans=tuple(found),
            missing=missing,
        )


def weights_digest() -> str:
    weights = json.dumps(json.loads(_WEIGHTS.read_bytes()))
    return hashlib.sha256(weights.encode()).hexdigest()[:8]


def claim_spans(summary: str) -> list[Span]:
    return [span for span in sentence_units(summary) if word_spans(span.of(summary))]
