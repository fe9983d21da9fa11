"""Checking probes before they are kept, with models that are not trained on aspects."""

import re
from dataclasses import dataclass
from itertools import pairwise

from core.errors import ModelError
from core.probe.aspects import Aspect
from core.probe.clauses import Clause
from core.probe.probes import Probe, ProbeOptions, Unsound
from core.text.spans import Span, word_spans

# Chosen on model-labelled reversals of development sentences.
_LARGEST_LOSS = 1.0  # in log-probability a word
_LEAST_MARGIN = 1.0  # in log-odds
_GENRE = "Review: "  # without it, an opinion that opens a text counts as a rare word
_CLAUSE_START = re.compile(r"[,;] (?:(?:and|but|though|while) )?| (?:and|but|though|while) ")

UNSURE = "A second model does not read the changed sentence as its label says."
AWKWARD = "The changed sentence does not read as fluent English."


@dataclass(frozen=True)
class ProbeChecks:
    """The two checks. Everything passes if `options.check` is false."""

    options: ProbeOptions
    device: str

    def require_sound(self, before: Probe, after: Probe, flipped: Aspect) -> None:
        """Raise `Unsound` unless `flipped` reads as its new polarity, in fluent English."""
        if not self.options.check:
            return
        term = flipped.span.of(after.sentence)
        if not self._reads_as(_own_clauses(flipped, after), term, flipped.polarity or ""):
            raise Unsound(UNSURE)
        if self._fluency(before.sentence) - self._fluency(after.sentence) > _LARGEST_LOSS:
            raise Unsound(AWKWARD)

    def is_sound_clause(self, clause: Clause) -> bool:
        term = clause.term.of(clause.text)
        return not self.options.check or self._reads_as(clause.text, term, clause.polarity)

    def _reads_as(self, text: str, term: str, polarity: str) -> bool:
        """Say whether an entailment model finds the text to give the term this polarity."""
        from core.models.classifier import load_entailment  # torch takes seconds to import
        from core.models.hardware import exact_hardware

        name = self.options.label_model
        model = load_entailment(name, exact_hardware(self.device))
        labels = [label.strip().casefold() for label in model.classifier.labels]
        if "contradiction" not in labels:
            raise ModelError(f"{name} cannot check labels: it has no contradiction.")
        claims = [f"The {term} is good.", f"The {term} is bad."]
        table = model.classifier.classify([_detokenized(text)] * 2, claims).log()
        good, bad = (table[:, model.label] - table[:, labels.index("contradiction")]).tolist()
        return bool((good - bad if polarity == "positive" else bad - good) >= _LEAST_MARGIN)

    def _fluency(self, sentence: str) -> float:
        """Return the sentence's log-probability a word."""
        from core.models.causal_lm import load_causal_lm
        from core.models.hardware import exact_hardware

        model = load_causal_lm(self.options.fluency_model, exact_hardware(self.device))
        (total,) = model.log_probs([_GENRE + _detokenized(sentence)])
        return total / max(1, len(word_spans(sentence)))


def _own_clauses(aspect: Aspect, probe: Probe) -> str:
    """Return the probe's text without the clauses that are about other aspects.

    They would sway the judge, which would then drop the very probes that are hard for a model.
    """
    sentence = probe.sentence
    others = [other.span for other in probe.aspects if other != aspect]
    starts = [0, *(match.start() for match in _CLAUSE_START.finditer(sentence)), len(sentence)]
    kept = [
        clause
        for clause in map(Span._make, pairwise(starts))
        if any(map(clause.overlaps, (aspect.span, *aspect.opinion_spans)))
        or not any(map(clause.overlaps, others))
    ]
    text = "".join(clause.of(sentence) for clause in kept)
    return (_CLAUSE_START.sub("", text, 1) if kept[0].start else text).strip()


def _detokenized(text: str) -> str:
    """Remove the spaces that tokenizing puts before punctuation."""
    return re.sub(r" (?=[,.!?;:)]|'\w|n't)", "", text)
