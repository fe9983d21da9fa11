"""ARTS's strategies (Xing, Jin, Jin, Wang, Zhang and Huang, 2020), on aspects that are known."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from core.errors import InputError
from core.probe.aspects import OPPOSITE, Aspect
from core.probe.rules.negation import is_finite_verb
from core.probe.rules.opinions import intensify_opinions, reverse_opinions
from core.probe.rules.phrases import PhraseBook
from core.probe.rules.scope import closing_remark, require_free_standing, with_own_opinions
from core.probe.rules.tokens import Tokens, Unsound
from core.probe.topics import DOMAINS
from core.settings import check_settings, flag, one_of
from core.signature import Signature
from core.text.edits import Edit, apply_edits, moved
from core.text.spans import Span

MOST_ADDED = 5

STRATEGIES = ("original", "revtgt", "revnon", "adddiff", "combined")
NEUTRAL_TARGET = "A neutral target has no opposite."

_ENDING = " \t\r\n.!…,;:-"

_CONTRASTS = ("but", "yet", "though", "although")
_LONGEST_JOINED = 30  # words; AddDiff follows a longer sentence with a new one
_CONJUNCTION_REACH = 4  # words before a clause; a conjunction further off belongs to something else


@dataclass(frozen=True, kw_only=True)
class ProbeOptions:
    """The settings of making probes. Each field is a flag of `summlab probe generate`.

    Raises:
        InputError: A value is of the wrong type or out of range.
    """

    added_aspects: Annotated[
        int | None, flag("How many AddDiff appends. Default: 1 to 3.", ge=1, le=MOST_ADDED)
    ] = None
    combined: Annotated[bool, flag("Also make a probe with all three strategies.")] = False
    domain: Annotated[
        str, flag(f"Of AddDiff's clauses: auto, {', '.join(DOMAINS)}."), one_of(("auto", *DOMAINS))
    ] = "auto"
    tagger: Annotated[str, flag("A tagger of your own.")] = "tagger"
    seed: Annotated[int, flag("Seeds --sample and AddDiff's phrases.", ge=0)] = 0
    topics: Annotated[
        str | None, flag("A table of your own clauses for AddDiff: term, positive, negative.")
    ] = None
    writer: Annotated[str | None, flag("A chat model that writes the probes.")] = None
    check: Annotated[bool, flag("Keep only probes that pass the two checks.")] = True
    label_model: Annotated[str, flag("Checks labels.")] = "cross-encoder/nli-deberta-v3-xsmall"
    fluency_model: Annotated[str, flag("Checks fluency.")] = "openai-community/gpt2"
    similarity_model: Annotated[str, flag("Chooses clauses by meaning.")] = (
        "sentence-transformers/all-MiniLM-L6-v2"
    )

    def __post_init__(self) -> None:
        check_settings(self, from_python=True)
        if self.writer and (self.combined or self.topics or self.domain != "auto"):
            raise InputError("A writer chooses its own words: omit combined, topics and domain.")

    def signature(self) -> Signature:
        """Return the settings that affect the probes, which print on one line."""
        unused = ["similarity_model"] if self.writer else []
        unused += [] if self.check else ["label_model", "fluency_model"]
        named = {"topics": self.topics and Path(self.topics).name}
        return Signature(**asdict(self) | named | dict.fromkeys(unused))


@dataclass(frozen=True)
class Probe:
    """Holds a probed sentence, the `edits` that made it, its target and the `others`."""

    strategy: str
    sentence: str
    target: Aspect
    edits: tuple[Edit, ...] = ()
    others: tuple[Aspect, ...] = ()

    @property
    def term(self) -> str:
        return self.target.span.of(self.sentence)


@dataclass(frozen=True)
class ProbeSet:
    """The original and its probes. `skipped` says why a strategy gave none."""

    probes: tuple[Probe, ...]
    skipped: Mapping[str, str]
    signature: Signature


def apply_strategies(original: Probe, book: PhraseBook, options: ProbeOptions) -> ProbeSet:
    """Return the original with a probe for each strategy, or the reason why it gave none."""
    recipes: dict[str, tuple[Callable[[_ProbeBuilder], None], ...]] = {
        "revtgt": (_ProbeBuilder.reverse_target,),
        "revnon": (_ProbeBuilder.reverse_others,),
        "adddiff": (_ProbeBuilder.add_different,),
    }
    if options.combined:
        recipes["combined"] = tuple(step for (step,) in recipes.values())
    probes, skipped = [original], {}
    aspects = [original.target, *original.others]
    for strategy, steps in recipes.items():
        builder = _ProbeBuilder(original.sentence, aspects, book, options)
        try:
            for step in steps:
                step(builder)
            probes.append(builder.finish(strategy))
        except Unsound as reason:
            skipped[strategy] = str(reason)
    return ProbeSet(tuple(probes), skipped, options.signature())


class _ProbeBuilder:
    """Collects a probe's edits, and its aspects' new polarities. The target is the first aspect."""

    def __init__(
        self, sentence: str, aspects: Sequence[Aspect], book: PhraseBook, options: ProbeOptions
    ) -> None:
        self.sentence, self.book, self.options = sentence, book, options
        self.tokens = Tokens.of(sentence)
        self.aspects = with_own_opinions(self.tokens, aspects)
        self.polarities = [aspect.polarity for aspect in aspects]
        self.edits: set[Edit] = set()
        self.added: list[Aspect] = []  # their offsets count back from the probe's end

    def reverse_target(self) -> None:
        self._require_polar_target()
        self._reverse(0)

    def reverse_others(self) -> None:
        """Apply RevNon: reverse other aspects that agree with the target, intensify the rest."""
        self._require_polar_target()
        before, target, target_polarity = len(self.edits), self.aspects[0], self.polarities[0] or ""
        free = [
            n for n, other in enumerate(self.aspects) if n and not _shared_opinions(other, target)
        ]
        for index in free:
            other, polarity = self.aspects[index], self.polarities[index]
            if polarity != other.polarity or polarity not in OPPOSITE:
                continue
            with suppress(Unsound):
                if polarity == self.polarities[0]:
                    self._reverse(index)
                else:
                    self._add(intensify_opinions(self.tokens, other.opinion_spans, polarity))
        # An opposing opinion that cannot be made stronger can still be reversed.
        for index in free:
            if len(self.edits) == before and self.polarities[index] == OPPOSITE[target_polarity]:
                with suppress(Unsound):
                    self._reverse(index)
        if len(self.edits) == before:
            raise Unsound("No other aspect has an opinion of its own that can be changed.")

    def add_different(self) -> None:
        """Apply AddDiff: append new aspects whose polarity opposes the target's."""
        rng = random.Random(f"{self.options.seed} {self.aspects[0].span} {self.sentence!a}")
        polarity = OPPOSITE.get(self.polarities[0] or "") or rng.choice(sorted(OPPOSITE))
        count = self.options.added_aspects or rng.randint(1, 3)
        term = self.aspects[0].span.of(self.sentence)
        phrases = self.book.draw(self.sentence, term, polarity, count, rng)
        if len(phrases) < (self.options.added_aspects or 1):
            raise Unsound("Too few aspects are left that the sentence does not mention.")
        end, text, closing = self._joint(polarity)
        terms = []
        for number, phrase in enumerate(phrases):
            text += "" if not number else " and " if number == len(phrases) - 1 else ", "
            terms.append((len(text) + phrase.term.start, len(text) + phrase.term.end))
            text += phrase.text
        text += closing
        self.edits.add(Edit(end, len(self.sentence), self.sentence[end:], text))
        size = len(text)
        self.added = [Aspect(start - size, stop - size, polarity) for start, stop in terms]

    def finish(self, strategy: str) -> Probe:
        for edit in _fix_conjunctions(self.tokens, self.aspects, self.polarities):
            with suppress(Unsound):
                self._add([edit])
        sentence = apply_edits(self.sentence, self.edits)
        changed = zip(self.aspects, self.polarities, strict=True)
        kept = carried_over([replace(a, polarity=new) for a, new in changed], sorted(self.edits))
        size = len(sentence)
        added = [Aspect(size + a.start, size + a.end, a.polarity) for a in self.added]
        return Probe(strategy, sentence, kept[0], tuple(sorted(self.edits)), (*kept[1:], *added))

    def _require_polar_target(self) -> None:
        if self.polarities[0] not in OPPOSITE:
            raise Unsound(NEUTRAL_TARGET)

    def _reverse(self, index: int) -> None:
        """Reverse the opinions on the aspect at `index`, and update the polarities."""
        aspect, old = self.aspects[index], self.aspects[index].polarity or ""
        edits = reverse_opinions(self.tokens, aspect.opinion_spans, old)
        touched = [Span(edit.start, edit.end) for edit in edits]
        if index and any(s.overlaps(o) for s in touched for o in self.aspects[0].opinion_spans):
            raise Unsound("The edit would reach the target's opinion.")
        rest = [a for a in self.aspects if a is not aspect and not _shared_opinions(a, aspect)]
        remark = self._remark(aspect, rest, touched)
        left = Tokens.of(self.sentence[: remark.start]) if remark else self.tokens
        require_free_standing(left, aspect, rest, touched)
        if index and self._governs_target(aspect):
            raise Unsound("The opinion's verb may have the target for its object too.")
        self._add([*edits, remark] if remark else edits)
        for number, other in enumerate(self.aspects):
            if shared := _shared_opinions(other, aspect):
                whole = shared == len(other.opinion_spans) and other.polarity == old
                self.polarities[number] = OPPOSITE[old] if whole else None

    def _remark(self, aspect: Aspect, rest: list[Aspect], touched: list[Span]) -> Edit | None:
        """Return an edit that deletes a closing remark, unless another aspect needs it."""
        end = max(span.end for span in (*touched, _extent(aspect)))
        if any(_extent(other).end > end for other in rest if other.opinions):
            return None
        kept = [a for a in self.aspects if a.opinions or a is self.aspects[0]]
        return closing_remark(self.tokens, max(end, *(_extent(a).end for a in kept)))

    def _governs_target(self, other: Aspect) -> bool:
        """Say whether the other's opinion is a verb before both, as in "I like tea and cake"."""
        start = min(other.start, self.aspects[0].start)
        leading = (self.tokens.indices(s) for s in other.opinion_spans if s.end <= start)
        return any(is_finite_verb(self.tokens, indices[0]) for indices in leading if indices)

    def _add(self, edits: Sequence[Edit]) -> None:
        merged = sorted(self.edits.union(edits))
        if any(first.end > second.start for first, second in pairwise(merged)):
            raise Unsound("The opinions overlap.")
        if any(self.aspects[0].span.overlaps(Span(edit.start, edit.end)) for edit in edits):
            raise Unsound("The opinion cannot be changed without changing the term.")
        self.edits.update(edits)

    def _joint(self, polarity: str) -> tuple[int, str, str]:
        """Return the offset of the added clauses, the text before them and the text after them."""
        sentence = self.sentence
        end = len(sentence.rstrip(_ENDING))
        end = max(end, *(a.end for a in self.aspects), *(edit.end for edit in self.edits))
        last = max(range(len(self.aspects)), key=lambda index: self.aspects[index].start)
        contrast = self.polarities[last] == OPPOSITE[polarity]
        contrast |= self.polarities[0] == OPPOSITE[polarity] and not self.edits
        # After a turn, the sentence's closing mood is unsure, and a second "but" reads badly.
        has_turn = not {*_CONTRASTS, "however"}.isdisjoint(self.tokens.lowered)
        opening = " On another note, " if has_turn else " But " if contrast else " Also, "
        if sentence[end - 1] == "?" or re.search(r"[.!?]\W*[\"')]$|[:;]-?[()D]$", sentence[:end]):
            return len(sentence.rstrip()), opening, "."
        if has_turn or len(sentence.split()) > _LONGEST_JOINED:
            return end, "." + opening, "."
        return end, ", but " if contrast else ", and ", "."


def carried_over(aspects: Sequence[Aspect], edits: Sequence[Edit]) -> list[Aspect]:
    """Return the aspects that no edit touches, with their offsets in the edited sentence."""
    return [
        Aspect(start, start + aspect.end - aspect.start, aspect.polarity)
        for aspect in aspects
        if not any(aspect.span.overlaps(Span(edit.start, edit.end)) for edit in edits)
        for start in [moved(aspect.start, edits)]
    ]


def _shared_opinions(aspect: Aspect, other: Aspect) -> int:
    """Count the opinions of `aspect` that overlap one of `other`."""
    return sum(any(map(opinion.overlaps, other.opinion_spans)) for opinion in aspect.opinion_spans)


def _fix_conjunctions(
    tokens: Tokens, aspects: Sequence[Aspect], polarities: Sequence[str | None]
) -> list[Edit]:
    """Return edits that swap "and" and "but" to suit the aspects' new `polarities`."""
    clauses = sorted(
        (_extent(aspect), aspect.polarity != new, aspect.polarity)
        for aspect, new in zip(aspects, polarities, strict=True)
        if aspect.polarity in OPPOSITE and aspect.opinions
    )
    terms = {index for aspect in aspects for index in tokens.indices(aspect.span)}
    edits = []
    for (left, left_flipped, left_was), (right, right_flipped, right_was) in pairwise(clauses):
        if left_flipped == right_flipped or left.end >= right.start:
            continue
        old, new = (("and",), "but") if left_was == right_was else (_CONTRASTS, "and")
        gap = tokens.indices(Span(left.end, right.start))
        conjunctions = [
            index for index in gap if tokens[index] in old and gap[-1] - index <= _CONJUNCTION_REACH
        ]
        index = max(conjunctions, key=lambda i: (tokens[i - 1] == ",", i), default=None)
        if index is None or (new == "but" and {"but", "however"} & set(tokens.lowered)):
            continue
        if tokens[index].endswith("though") and tokens[index - 1] != ",":  # as in "even though"
            continue
        # In "both A and B", "A, B and C" and "soup and salad", it joins no clauses.
        paired = any(tokens[i] in ("both", "only") for i in tokens.clause(index))
        before = tokens.clause(index).start - 1
        has_near_comma = tokens[before] == "," and index - before <= _CONJUNCTION_REACH
        ends_list = has_near_comma and tokens[index - 1] != ","
        if not paired and not ends_list and not {index - 1, index + 1} <= terms:
            edits.append(tokens.replace(index, index, new))
    if len(clauses) == 1 and clauses[0][1]:
        edits += _lost_contrasts(tokens, clauses[0][0])
    return edits


def _lost_contrasts(tokens: Tokens, flipped: Span) -> list[Edit]:
    """Return edits that turn ", but" into ", and" beside the only opinion, now reversed."""
    indices = tokens.indices(flipped)
    beside = tokens.clause(indices[0]).start - 1, tokens.clause(indices[-1]).stop + 1
    return [
        tokens.replace(index, index, "and")
        for index in beside
        if (tokens[index - 1], tokens[index]) == (",", "but") and "only" not in tokens.lowered
    ]


def _extent(aspect: Aspect) -> Span:
    spans = [aspect.span, *aspect.opinion_spans]
    return Span(min(span.start for span in spans), max(span.end for span in spans))
