"""Swapping "and" and "but" beside a clause whose opinion was reversed."""

from collections.abc import Sequence
from itertools import pairwise

from core.probe.aspects import OPPOSITE, Aspect
from core.probe.rules.tokens import Tokens
from core.text.edits import Edit
from core.text.spans import Span

_CONTRASTS = ("but", "yet", "though", "although")
_CONJUNCTION_REACH = 4  # words before a clause; a conjunction further off belongs to something else


def fix_conjunctions(
    tokens: Tokens, aspects: Sequence[Aspect], polarities: Sequence[str | None]
) -> list[Edit]:
    """Return edits that swap "and" and "but" to suit the aspects' new `polarities`."""
    clauses = sorted(
        (extent(aspect), aspect.polarity != new, aspect.polarity)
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


def extent(aspect: Aspect) -> Span:
    spans = [aspect.span, *aspect.opinion_spans]
    return Span(min(span.start for span in spans), max(span.end for span in spans))
