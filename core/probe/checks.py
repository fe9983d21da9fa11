"""Checking probes before they are kept, with models that are not trained on aspects."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from core.errors import ModelError
from core.probe.aspects import Aspect
from core.probe.probes import Probe, ProbeOptions, Unsound
from core.probe.rules.scope import SHORTEST_REMARK
from core.probe.topics import Phrase
from core.text.edits import apply_edits
from core.text.spans import Span

# Chosen on model-labelled reversals of development sentences.
_LARGEST_LOSS = 12.0  # in log-probability; even a sound reversal is rarer than its original
_LEAST_MARGIN, _LEAST_IN_A_PART = 4.5, -3.0  # in log-odds
_SHORT_SENTENCE = 22  # words; each further one may hang on the old opinion, so adds margin
_LEAST_LIKELIHOOD = -4.0  # of an added clause, in log-probability a word
_LEAD = 160  # characters of the sentence that are read before a clause
_GENRE = "Review: "  # without it, an opinion that opens a text counts as a rare word
_CLAUSE_START = re.compile(r"[,;] (?:(?:and|but|though|while) )?| (?:and|but|though|while) ")
_PART_END = re.compile(r"[,;:.!] | (?:and|but|though|although|while|because|so|-) ")

UNSURE = "A second model does not read the changed sentence as its label says."
AWKWARD = "The changed sentence does not read as fluent English."


class ProbeChecks:
    """The two checks. Everything passes if `options.check` is false."""

    def __init__(self, options: ProbeOptions, device: str) -> None:
        self.options = options
        if not options.check:
            return
        from core.models.causal_lm import load_causal_lm  # These import torch.
        from core.models.classifier import load_entailment
        from core.models.hardware import exact_hardware

        self._fluency = load_causal_lm(options.fluency_model, exact_hardware(device))
        self._judge = load_entailment(options.label_model, exact_hardware(device))
        labels = [label.strip().casefold() for label in self._judge.classifier.labels]
        if "contradiction" not in labels:
            raise ModelError(f"{options.label_model} cannot check labels: it has no contradiction.")
        self._contradiction = labels.index("contradiction")

    def require_sound(self, before: Probe, after: Probe, flipped: Aspect) -> None:
        """Raise `Unsound` unless `flipped` reads as its new polarity, in fluent English."""
        if not self.options.check:
            return
        term, polarity = flipped.span.of(after.sentence), flipped.polarity or ""
        text = _own_clauses(flipped, after)
        needed = max(_LEAST_MARGIN, len(after.sentence.split()) - _SHORT_SENTENCE)
        if self._margins([text], term, polarity)[0] < needed:
            raise Unsound(UNSURE)
        # The commonest fault is a reason or a result that still fits the old opinion.
        parts = [part for part in _PART_END.split(text) if len(part.split()) > 1]
        if len(parts) > 1 and min(self._margins(parts, term, polarity)) < _LEAST_IN_A_PART:
            raise Unsound(UNSURE)
        # Any shorter text is likelier, so a remark that the probe drops counts on neither side.
        dropped = [e for e in after.edits if not e.new and len(e.old.split()) >= SHORTEST_REMARK]
        old, new = self._log_probs([apply_edits(before.sentence, dropped), after.sentence])
        if old - new > _LARGEST_LOSS:
            raise Unsound(AWKWARD)

    def sound_clauses(
        self, sentence: str, clauses: Sequence[Phrase], polarity: str
    ) -> Iterator[Phrase]:
        """Yield the clauses that read as their polarity and suit the sentence, likeliest first."""
        if not (self.options.check and clauses):
            yield from clauses
            return
        lead = f"{sentence[-_LEAD:].rstrip(' .!')}, but"
        alone, *joined = self._log_probs([lead, *(f"{lead} {clause.text}." for clause in clauses)])
        likelihoods = {
            clause: (total - alone) / len(clause.text.split())
            for clause, total in zip(clauses, joined, strict=True)
        }
        for clause in sorted(likelihoods, key=likelihoods.__getitem__, reverse=True):
            if likelihoods[clause] < _LEAST_LIKELIHOOD:
                break
            term = clause.term.of(clause.text)
            if self._margins([clause.text], term, polarity)[0] >= _LEAST_MARGIN:
                yield clause

    def _margins(self, texts: Sequence[str], term: str, polarity: str) -> list[float]:
        """Return the log-odds that each text gives the term this polarity, and not the other."""
        premises, odds = list(map(_detokenized, texts)), []
        for word in ("good", "bad"):
            claims = [f"The {term} is {word}."] * len(texts)
            table = self._judge.classifier.classify(premises, claims).log()
            odds.append(table[:, self._judge.label] - table[:, self._contradiction])
        good, bad = odds
        return list((good - bad if polarity == "positive" else bad - good).tolist())

    def _log_probs(self, texts: Sequence[str]) -> list[float]:
        return self._fluency.log_probs([_GENRE + _detokenized(text) for text in texts])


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
