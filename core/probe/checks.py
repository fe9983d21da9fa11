"""Checking probes before they are kept, with models that are not trained on aspects."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from core.errors import ModelError, check_stop
from core.probe.aspects import OPPOSITE, Aspect
from core.probe.rules.scope import SHORTEST_REMARK
from core.probe.rules.strategies import Probe, ProbeOptions, ProbeSet
from core.text.edits import apply_edits, moved
from core.text.spans import Span, surroundings

# Chosen on 240 model-labelled reversals of development sentences.
_LARGEST_LOSS = 10.0  # in log-probability; even a sound reversal is rarer than its original
_LEAST_MARGIN = 1.0  # in log-odds
_SHORT_SENTENCE = 22  # words; each further one may hang on the old opinion, so adds margin
_GENRE = "Review: "  # without it, an opinion that opens a text counts as a rare word
_REACH = 40  # characters read on each side of the edits
_CLAUSE_START = re.compile(r"[,;] (?:(?:and|but|though|while) )?| (?:and|but|though|while) ")

UNSURE = "A second model does not read the changed sentence as its label says."
AWKWARD = "The changed sentence does not read as fluent English."


def checked(sets: Sequence[ProbeSet], options: ProbeOptions, device: str) -> list[ProbeSet]:
    """Drop the probes that fail the label or fluency check, and add why to `skipped`.

    AddDiff probes that the rules made are right by construction, so they are not checked.
    """
    pairs = [
        (probe_set.probes[0], probe)
        for probe_set in sets
        for probe in probe_set.probes[1:]
        if options.writer or probe.strategy != "adddiff"
    ]
    faults = dict.fromkeys(_mislabelled(pairs, options, device), UNSURE)
    # Added words always lower a text's probability, so only reversals are compared.
    rest = [p for p in pairs if p not in faults and p[1].strategy in ("revtgt", "revnon")]
    faults |= dict.fromkeys(_disfluent(rest, options.fluency_model, device), AWKWARD)
    results = []
    for probe_set in sets:
        probes = probe_set.probes
        failed = {p.strategy: why for p in probes if (why := faults.get((probes[0], p)))}
        if failed and any(probe.strategy == "combined" for probe in probes):
            failed.setdefault("combined", next(iter(failed.values())))
        kept = tuple(probe for probe in probes if probe.strategy not in failed)
        results.append(replace(probe_set, probes=kept, skipped={**probe_set.skipped, **failed}))
    return results


def _mislabelled(
    pairs: Sequence[tuple[Probe, Probe]], options: ProbeOptions, device: str
) -> Iterator[tuple[Probe, Probe]]:
    """Yield the (original, probe) pairs whose new polarities an entailment model doubts."""
    claims = [(pair, aspect) for pair in pairs for aspect in _claims(*pair, bool(options.writer))]
    if not claims:
        return
    from core.models.classifier import load_entailment
    from core.models.hardware import exact_hardware

    model = load_entailment(options.label_model, exact_hardware(device))
    labels = [label.strip().casefold() for label in model.classifier.labels]
    if "contradiction" not in labels:
        raise ModelError(f"{options.label_model} cannot check labels: it has no contradiction.")
    texts = [_detokenized(_target_clauses(aspect, probe)) for (_, probe), aspect in claims]
    terms = [aspect.span.of(probe.sentence) for (_, probe), aspect in claims]
    odds = []
    for word in ("good", "bad"):
        check_stop()
        table = model.classifier.classify(texts, [f"The {term} is {word}." for term in terms]).log()
        odds.append(table[:, model.label] - table[:, labels.index("contradiction")])
    for (pair, aspect), margin in zip(claims, (odds[0] - odds[1]).tolist(), strict=True):
        needed = max(_LEAST_MARGIN, min(len(p.sentence.split()) for p in pair) - _SHORT_SENTENCE)
        if (margin if aspect.polarity == "positive" else -margin) < needed:
            yield pair


def _claims(original: Probe, probe: Probe, is_written: bool) -> list[Aspect]:
    """Return the aspects whose polarity changed, and the target if a chat model wrote the probe."""
    before = {moved(a.start, probe.edits): a.polarity for a in (original.target, *original.others)}
    changed = [
        aspect
        for aspect in (probe.target, *probe.others)
        if before.get(aspect.start, aspect.polarity) != aspect.polarity
    ]
    wanted = dict.fromkeys([probe.target, *changed] if is_written else changed)
    return [aspect for aspect in wanted if aspect.polarity in OPPOSITE]


def _target_clauses(aspect: Aspect, probe: Probe) -> str:
    """Return the probe's text without the clauses that are about other aspects.

    They would sway the judge, which would then drop the very probes that are hard for a model.
    """
    sentence, edits = probe.sentence, probe.edits
    ends = [moved(edit.end, edits) for edit in edits if edit.new not in ("and", "but")]
    changed = [Span(end - 1, end) for end in ends] if aspect == probe.target else []
    others = [a.span for a in (probe.target, *probe.others) if a != aspect]
    starts = [0, *(match.start() for match in _CLAUSE_START.finditer(sentence)), len(sentence)]
    clauses = [Span(*pair) for pair in pairwise(starts)]
    kept = [
        clause
        for clause in clauses
        if any(map(clause.overlaps, (aspect.span, *changed)))
        or not any(map(clause.overlaps, others))
    ]
    is_edited = any(clause.overlaps(Span(end - 1, end)) for clause in kept for end in ends)
    text = "".join(clause.of(sentence) for clause in kept)
    if not is_edited:  # the aspect shares an opinion that stands in another's clause
        return sentence
    return (_CLAUSE_START.sub("", text, 1) if kept[0].start else text).strip()


def _disfluent(
    pairs: Sequence[tuple[Probe, Probe]], name: str, device: str
) -> Iterator[tuple[Probe, Probe]]:
    """Yield the (original, probe) pairs whose probe a language model finds far less likely."""
    if not pairs:
        return
    from core.models.causal_lm import load_causal_lm
    from core.models.hardware import exact_hardware

    texts = []
    for original, probe in pairs:
        old, (*edits, last) = original.sentence, probe.edits
        # Any shorter text is likelier, so a remark that the probe drops counts on neither side.
        if edits and not last.new and len(last.old.split()) >= SHORTEST_REMARK:
            old = apply_edits(old, [last])
        else:
            edits.append(last)
        near = surroundings(old, Span(edits[0].start, edits[-1].end), _REACH)
        new = apply_edits(old, edits)
        texts += [near.of(old), new[near.start : len(new) - (len(old) - near.end)]]
    model = load_causal_lm(name, exact_hardware(device))
    scores = model.log_probs([_GENRE + _detokenized(text) for text in texts])
    for pair, before, after in zip(pairs, scores[::2], scores[1::2], strict=True):
        if before - after > _LARGEST_LOSS:
            yield pair


def _detokenized(text: str) -> str:
    """Remove the spaces that tokenizing puts before punctuation."""
    return re.sub(r" (?=[,.!?;:)]|'\w|n't)", "", text)
