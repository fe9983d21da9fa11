"""Swapping "and" and "but" beside a clause whose opinion was reversed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from core.probe.aspects import OPPOSITE, Aspect
from core.probe.probes import touches
from core.probe.rules.scope import share_an_opinion
from core.probe.rules.tokens import Tokens
from core.text.edits import Edit
from core.text.spans import Span

_REACH = 4  # words before a clause; a conjunction further off belongs to something else


def fix_conjunctions(
    tokens: Tokens, aspects: Sequence[Aspect], flipped: Aspect, edits: Sequence[Edit]
) -> Iterator[Edit]:
    """Yield edits that join clauses by "but" where they now disagree, and else by "and"."""
    polar = sorted((a for a in aspects if a.polarity in OPPOSITE and a.opinions), key=_extent)
    for left, right in pairwise(polar):
        gap = Span(_extent(left).end, _extent(right).start)
        if gap.start >= gap.end or [share_an_opinion(a, flipped) for a in (left, right)] in (
            [True, True],
            [False, False],
        ):
            continue
        old, new = ("and", "but") if left.polarity == right.polarity else ("but", "and")
        found = [index for index in tokens.indices(gap)[-_REACH:] if tokens[index] == old]
        if found and not (new == "but" and "but" in tokens.lowered):
            edit = tokens.replace(found[-1], found[-1], new)
            if not touches(edits, Span(edit.start, edit.end)):
                yield edit


def _extent(aspect: Aspect) -> Span:
    spans = [aspect.span, *aspect.opinion_spans]
    return Span(min(span.start for span in spans), max(span.end for span in spans))
