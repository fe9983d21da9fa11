"""ARTS's strategies (Xing, Jin, Jin, Wang, Zhang and Huang, 2020), by a writer or by rules."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

from core.models.batching import in_flight
from core.models.language_model import RequestFailed
from core.models.writer import WritingRequest, load_writer
from core.probe.aspects import OPPOSITE, Aspect
from core.probe.checks import ProbeChecks
from core.probe.clauses import clauses_in_draft, on_new_topics, with_clauses
from core.probe.probes import (
    MOST_ADDED,
    Probe,
    ProbeOptions,
    ProbeSet,
    Unsound,
    carried_over,
    edits_between,
    touches,
)
from core.probe.rules.opinions import intensify_opinions
from core.probe.rules.phrases import build_phrase_book
from core.probe.rules.reversal import reversal_by_rule
from core.probe.rules.scope import share_an_opinion, with_own_opinions
from core.probe.rules.tokens import Tokens
from core.probe.topics import LazyEmbedder, Phrase, read_topics
from core.text.edits import Edit, apply_edits, moved
from core.text.lexicon import is_offensive
from core.text.spans import Span, words

_MOST_REVERSED = 3  # other aspects in one RevNon
_REACHES_FURTHER = "The opinion cannot be changed without changing the term or another opinion."


class ProbeMaker(ABC):
    """Makes each strategy's probe from two steps: reversing one opinion, and adding clauses."""

    def __init__(self, options: ProbeOptions, device: str) -> None:
        self.options, self.checks = options, ProbeChecks(options, device)
        self._topics = read_topics(options.topics) if options.topics else {}

    def probe_all(self, originals: Sequence[Probe]) -> Iterator[ProbeSet]:
        return map(self._probe_set, originals)

    @abstractmethod
    def _reversals(self, probe: Probe, aspect: Aspect) -> Iterator[list[Edit]]:
        """Yield ways to reverse the opinion on one aspect, the best first."""

    @abstractmethod
    def _clauses(self, original: Probe, polarity: str, rng: random.Random) -> Iterator[Phrase]:
        """Yield clauses that could follow the sentence, the best first."""

    def _intensified(self, probe: Probe, aspect: Aspect) -> Probe:
        return probe

    def _probe_set(self, original: Probe) -> ProbeSet:
        target, *others = with_own_opinions(Tokens.of(original.sentence), original.aspects)
        steps: dict[str, list[Callable[[Probe], Probe]]] = {
            "revtgt": [self._reverse_target],
            "revnon": [self._reverse_others],
            "adddiff": [partial(self._add_different, original)],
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

    def _add_different(self, original: Probe, probe: Probe) -> Probe:
        """Append opinions on new aspects, whose polarity opposes the target's."""
        rng = random.Random(f"{self.options.seed} {probe.target.span} {probe.sentence!a}")
        polarity = OPPOSITE.get(probe.target.polarity or "") or rng.choice(sorted(OPPOSITE))
        count = self.options.added_aspects or rng.randint(1, 3)
        given = self._topics.get(polarity, [])
        offered = chain(rng.sample(given, len(given)), self._clauses(original, polarity, rng))
        clauses = on_new_topics(probe.sentence, offered, count)
        if len(clauses) < (self.options.added_aspects or 1):
            raise Unsound("Too few clauses were found on aspects that the sentence lacks.")
        return with_clauses(probe, clauses, polarity)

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
        self.writer = load_writer(options.writer or "", device)

    def probe_all(self, originals: Sequence[Probe]) -> Iterator[ProbeSet]:
        self.writer.announce(3 * len(originals))
        merges = not self.writer.is_remote
        return in_flight(self._probe_set, originals, self.writer.concurrency, merges)

    def _reversals(self, probe: Probe, aspect: Aspect) -> Iterator[list[Edit]]:
        term, wanted = aspect.span.of(probe.sentence), OPPOSITE[aspect.polarity or ""]
        with suppress(Unsound):
            if self.options.check:  # The rules reverse few opinions, but those more soundly.
                yield reversal_by_rule(probe, aspect)
        for draft in self._drafts(WritingRequest("reversal", probe.sentence, term, wanted)):
            # A tokenizer loses line breaks and double spaces, which is no change by the writer.
            edits = edits_between(probe.sentence, draft)
            yield [edit for edit in edits if (edit.old + edit.new).strip()]

    def _clauses(self, original: Probe, polarity: str, rng: random.Random) -> Iterator[Phrase]:
        drafts = self._drafts(WritingRequest("clauses", original.sentence, original.term, polarity))
        clauses = list(dict.fromkeys(chain.from_iterable(map(clauses_in_draft, drafts))))
        yield from self.checks.sound_clauses(original.sentence, clauses, polarity)

    def _drafts(self, request: WritingRequest) -> list[str]:
        try:
            (drafts,) = self.writer.drafts([request])
        except RequestFailed as failure:
            if failure.retry:  # An outage must not pass for a sentence that has no probe.
                raise
            raise Unsound(str(failure)) from failure
        return [d for d in drafts if is_offensive(request.sentence) or not is_offensive(d)]


class RuleProbes(ProbeMaker):
    """The rules of the paper, and ours. AddDiff also draws on the `known` sentences."""

    def __init__(
        self, options: ProbeOptions, device: str, known: Mapping[str, Sequence[Aspect]]
    ) -> None:
        super().__init__(options, device)
        embed = LazyEmbedder(options.similarity_model, device)
        self._book = build_phrase_book(known, embed, options.domain)

    def _reversals(self, probe: Probe, aspect: Aspect) -> Iterator[list[Edit]]:
        yield reversal_by_rule(probe, aspect)

    def _intensified(self, probe: Probe, aspect: Aspect) -> Probe:
        tokens = Tokens.of(probe.sentence)
        edits = intensify_opinions(tokens, aspect.opinion_spans, aspect.polarity or "")
        return _edited(probe, probe.aspects, edits) if edits else probe

    def _clauses(self, original: Probe, polarity: str, rng: random.Random) -> Iterator[Phrase]:
        return iter(self._book.draw(original.sentence, original.term, polarity, MOST_ADDED, rng))


def _require_polar(target: Aspect) -> None:
    if target.polarity not in OPPOSITE:
        raise Unsound("A neutral target has no opposite.")


def _with_reversal(probe: Probe, aspect: Aspect, edits: Sequence[Edit]) -> tuple[Probe, Aspect]:
    """Return the edited probe, and the aspect in it. Raise `Unsound` if the edits reach further."""
    if all(words(edit.old) == words(edit.new) for edit in edits):
        raise Unsound("The writer changed no word.")
    apart = [a for a in probe.aspects if a != aspect and not share_an_opinion(a, aspect)]
    opinions = (span for other in apart for span in other.opinion_spans)
    if any(touches(edits, span) for span in (aspect.span, *opinions)):
        raise Unsound(_REACHES_FURTHER)
    aspects = [a if a in apart else _once_shared(a, aspect, edits) for a in probe.aspects]
    changed, start = _edited(probe, aspects, edits), moved(aspect.start, edits)
    end = start + aspect.end - aspect.start
    flipped = Aspect(start, end, OPPOSITE[aspect.polarity or ""], _new_opinions(edits))
    target, *others = (flipped if a.span == flipped.span else a for a in changed.aspects)
    return replace(changed, target=target, others=tuple(others)), flipped


def _once_shared(other: Aspect, flipped: Aspect, edits: Sequence[Edit]) -> Aspect:
    """Return an aspect that shared the reversed opinion: reversed too, or of unknown polarity."""
    is_whole = set(other.opinion_spans) <= set(flipped.opinion_spans)
    is_swapped = all(touches(edits, span) for span in other.opinion_spans)
    is_split = any("but" in words(edit.new) for edit in edits)
    follows = is_whole and is_swapped and not is_split and other.polarity == flipped.polarity
    return replace(other, polarity=OPPOSITE.get(other.polarity or "") if follows else None)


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
