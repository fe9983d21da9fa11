"""ARTS's strategies (Xing, Jin, Jin, Wang, Zhang and Huang, 2020), by a writer or by rules."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from core.models.batching import in_flight
from core.models.language_model import RequestFailed
from core.models.writer import WritingRequest, load_writer
from core.probe.aspects import OPPOSITE, Aspect
from core.probe.checks import ProbeChecks
from core.probe.clauses import (
    Clause,
    MinedClauses,
    clauses_in_draft,
    on_new_topics,
    read_topics,
    with_clauses,
)
from core.probe.probes import (
    Probe,
    ProbeOptions,
    ProbeSet,
    Unsound,
    carried_over,
    edits_between,
    touches,
)
from core.probe.rules.conjunctions import fix_conjunctions
from core.probe.rules.opinions import intensify_opinions, reverse_opinions
from core.probe.rules.scope import share_an_opinion, with_own_opinions
from core.probe.rules.tokens import Tokens
from core.text.edits import Edit, apply_edits, moved
from core.text.lexicon import is_offensive
from core.text.spans import Span, words

_MOST_REVERSED = 3  # other aspects in one RevNon
_REACHES_FURTHER = "The opinion cannot be changed without changing the term or another opinion."


class ProbeMaker(ABC):
    """Makes each strategy's probe from two steps: reversing one opinion, and adding clauses."""

    def __init__(self, options: ProbeOptions, device: str) -> None:
        self.options, self.checks = options, ProbeChecks(options, device)
        self._topics = read_topics(options.topics) if options.topics else []

    def probe_all(self, originals: Sequence[Probe]) -> Iterator[ProbeSet]:
        return map(self._probe_set, originals)

    @abstractmethod
    def _reversals(self, probe: Probe, aspect: Aspect) -> Iterator[list[Edit]]:
        """Yield ways to reverse the opinion on one aspect, the best first."""

    @abstractmethod
    def _clauses(self, probe: Probe, polarity: str, rng: random.Random) -> Iterator[Clause]:
        """Yield clauses that could follow the sentence, the best first."""

    def _intensified(self, probe: Probe, aspect: Aspect) -> Probe:
        return probe

    def _probe_set(self, original: Probe) -> ProbeSet:
        target, *others = with_own_opinions(Tokens.of(original.sentence), original.aspects)
        steps = {
            "revtgt": [self._reverse_target],
            "revnon": [self._reverse_others],
            "adddiff": [self._add_different],
        }
        if self.options.combined:
            steps["combined"] = list(chain(*steps.values()))
        probes, skipped = [original], {}
        for strategy, chosen in steps.items():
            probe = replace(original, target=target, others=tuple(others))
            try:
                for step in chosen:
                    probe = step(probe)
            except Unsound as reason:
                skipped[strategy] = str(reason)
                continue
            if apply_edits(original.sentence, probe.edits) != probe.sentence:  # of several steps
                probe = replace(probe, edits=edits_between(original.sentence, probe.sentence))
            probes.append(replace(probe, strategy=strategy))
        return ProbeSet(tuple(probes), skipped, self.options.signature())

    def _reverse_target(self, probe: Probe) -> Probe:
        _require_polar(probe.target)
        return self._reversed(probe, probe.target)

    def _reverse_others(self, probe: Probe) -> Probe:
        """Reverse the other opinions that agree with the target. Failing that, reverse any one."""
        _require_polar(probe.target)
        free = [
            other
            for other in probe.others
            if other.polarity in OPPOSITE and other.opinions
            if not share_an_opinion(other, probe.target)
        ][:_MOST_REVERSED]
        changed, left = probe, free
        while left:
            other, *left = left
            agrees = other.polarity == probe.target.polarity
            with suppress(Unsound):
                step = (self._reversed if agrees else self._intensified)(changed, other)
                if step is not changed:
                    # An aspect that shared the reversed opinion is done with too.
                    left = [a for a in carried_over(left, step.edits) if a in step.others]
                    changed = step
        for other in free:
            if changed is probe and other.polarity != probe.target.polarity:
                with suppress(Unsound):
                    changed = self._reversed(probe, other)
        if changed is probe:
            raise Unsound("No other aspect has an opinion of its own that can be changed.")
        return changed

    def _add_different(self, probe: Probe) -> Probe:
        """Append opinions on new aspects, whose polarity opposes the target's."""
        rng = random.Random(f"{self.options.seed} {probe.target.span} {probe.sentence!a}")
        polarity = OPPOSITE.get(probe.target.polarity or "") or rng.choice(sorted(OPPOSITE))
        count = self.options.added_aspects or rng.randint(1, 3)
        given = [clause for clause in self._topics if clause.polarity == polarity]
        offered = chain(rng.sample(given, len(given)), self._clauses(probe, polarity, rng))
        clauses = on_new_topics(probe.sentence, offered, count)
        if len(clauses) < (self.options.added_aspects or 1):
            raise Unsound("Too few clauses were found on aspects that the sentence lacks.")
        return with_clauses(probe, clauses)

    def _reversed(self, probe: Probe, aspect: Aspect) -> Probe:
        """Return the first reversal of the aspect that passes the checks."""
        fault = Unsound("The writer gave no usable draft.")
        for edits in self._reversals(probe, aspect):
            try:
                changed, flipped = _with_reversal(probe, aspect, edits)
                self.checks.require_sound(probe, changed, flipped)
            except Unsound as reason:
                fault = reason
            else:
                return changed
        raise fault


class WrittenProbes(ProbeMaker):
    def __init__(self, options: ProbeOptions, device: str) -> None:
        super().__init__(options, device)
        self.writer = load_writer(options.writer, device)

    def probe_all(self, originals: Sequence[Probe]) -> Iterator[ProbeSet]:
        self.writer.announce(3 * len(originals))
        merges = not self.writer.is_remote
        return in_flight(self._probe_set, originals, self.writer.concurrency, merges)

    def _reversals(self, probe: Probe, aspect: Aspect) -> Iterator[list[Edit]]:
        term, wanted = aspect.span.of(probe.sentence), OPPOSITE[aspect.polarity or ""]
        for draft in self._drafts(WritingRequest("reversal", probe.sentence, term, wanted)):
            # A tokenizer loses line breaks and double spaces, which is no change by the writer.
            edits = edits_between(probe.sentence, draft)
            yield [edit for edit in edits if (edit.old + edit.new).strip()]
        if self.options.check:  # Unchecked, a draft by rule is too often wrong.
            with suppress(Unsound):
                yield _reversal_by_rule(probe, aspect)

    def _clauses(self, probe: Probe, polarity: str, rng: random.Random) -> Iterator[Clause]:
        drafts = self._drafts(WritingRequest("clauses", probe.sentence, probe.term, polarity))
        clauses = (clause for draft in drafts for clause in clauses_in_draft(draft, polarity))
        yield from self.checks.sound_clauses(probe.sentence, list(dict.fromkeys(clauses)))

    def _drafts(self, request: WritingRequest) -> list[str]:
        try:
            (drafts,) = self.writer.drafts([request])
        except RequestFailed as failure:
            if failure.retry:  # An outage must not pass for a sentence that has no probe.
                raise
            raise Unsound(str(failure)) from failure
        return [d for d in drafts if is_offensive(request.sentence) or not is_offensive(d)]


class RuleProbes(ProbeMaker):
    """The paper's generator. `known` has the sentences that AddDiff draws on."""

    def __init__(
        self, options: ProbeOptions, device: str, known: Mapping[str, Sequence[Aspect]]
    ) -> None:
        super().__init__(options, device)
        self._mined = MinedClauses(known, options.similarity_model, device)

    def _reversals(self, probe: Probe, aspect: Aspect) -> Iterator[list[Edit]]:
        yield _reversal_by_rule(probe, aspect)

    def _intensified(self, probe: Probe, aspect: Aspect) -> Probe:
        edits = intensify_opinions(Tokens.of(probe.sentence), aspect.opinion_spans)
        return _edited(probe, probe.aspects, edits) if edits else probe

    def _clauses(self, probe: Probe, polarity: str, rng: random.Random) -> Iterator[Clause]:
        near = self._mined.near(probe.sentence, polarity)
        return iter(rng.sample(near, len(near)))


def _require_polar(target: Aspect) -> None:
    if target.polarity not in OPPOSITE:
        raise Unsound("A neutral target has no opposite.")


def _reversal_by_rule(probe: Probe, aspect: Aspect) -> list[Edit]:
    tokens = Tokens.of(probe.sentence)
    edits = reverse_opinions(tokens, aspect.opinion_spans, aspect.polarity or "")
    return sorted([*edits, *fix_conjunctions(tokens, probe.aspects, aspect, edits)])


def _with_reversal(probe: Probe, aspect: Aspect, edits: Sequence[Edit]) -> tuple[Probe, Aspect]:
    """Return the edited probe, and the aspect in it. Raise `Unsound` if the edits reach further."""
    if all(words(edit.old) == words(edit.new) for edit in edits):
        raise Unsound("The writer changed no word.")
    apart = [a for a in probe.aspects if a != aspect and not share_an_opinion(a, aspect)]
    opinions = (span for other in apart for span in other.opinion_spans)
    if any(touches(edits, span) for span in (aspect.span, *opinions)):
        raise Unsound(_REACHES_FURTHER)
    # The polarity of an aspect that shared the opinion is no longer known.
    aspects = [a if a in apart else replace(a, polarity=None) for a in probe.aspects]
    changed, start = _edited(probe, aspects, edits), moved(aspect.start, edits)
    end = start + aspect.end - aspect.start
    flipped = Aspect(start, end, OPPOSITE[aspect.polarity or ""], _new_opinions(edits))
    target, *others = (flipped if a.span == flipped.span else a for a in changed.aspects)
    return replace(changed, target=target, others=tuple(others)), flipped


def _new_opinions(edits: Sequence[Edit]) -> tuple[Span, ...]:
    """Return where the edits' words stand in the edited sentence, conjunctions aside."""
    ends = ((moved(edit.end, edits), edit.new) for edit in edits)
    return tuple(Span(end - len(new), end) for end, new in ends if {*words(new)} - {"and", "but"})


def _edited(probe: Probe, aspects: Sequence[Aspect], edits: Sequence[Edit]) -> Probe:
    if touches(edits, probe.target.span):
        raise Unsound(_REACHES_FURTHER)
    target, *others = carried_over(aspects, edits)
    sentence = apply_edits(probe.sentence, edits)
    return Probe(probe.strategy, sentence, target, tuple(edits), tuple(others))
