"""Which aspect an opinion belongs to."""

from collections.abc import Sequence
from dataclasses import replace

from core.probe.aspects import Aspect
from core.probe.rules.tokens import Tokens
from core.text.function_words import STOP_WORDS, word_set
from core.text.spans import Span

_JOINERS = word_set("and or , & / the its their my a an of as well both")


def share_an_opinion(one: Aspect, other: Aspect) -> bool:
    return any(a.overlaps(b) for a in one.opinion_spans for b in other.opinion_spans)


def with_own_opinions(tokens: Tokens, aspects: Sequence[Aspect]) -> list[Aspect]:
    """Return the aspects, each without the opinions that belong to another's clause."""

    def is_foreign(opinion: Span, aspect: Aspect) -> bool:
        clause = _conjunct(tokens, opinion)
        return not clause.overlaps(aspect.span) and any(
            clause.overlaps(other.span) and not _are_listed(tokens, aspect.span, other.span)
            for other in aspects
            if any(map(opinion.overlaps, other.opinion_spans))
        )

    return [
        replace(a, opinions=tuple(o for o in a.opinion_spans if not is_foreign(o, a)))
        if a.opinions
        else a
        for a in aspects
    ]


def _conjunct(tokens: Tokens, span: Span) -> Span:
    """Widen a span to the nearest "and", punctuation or word such as "but" on each side."""
    indices = tokens.indices(span)
    first, last = tokens.clause(indices[0], "and")[0], tokens.clause(indices[-1], "and")[-1]
    return Span(tokens.spans[first].start, tokens.spans[last].end)


def _are_listed(tokens: Tokens, one: Span, other: Span) -> bool:
    """Say whether two terms are in one list, as in "the soup, salad and bread"."""
    left, right = sorted((one, other))
    between = tokens.indices(Span(left.end, max(left.end, right.start)))
    nouns = (i for i in between if tokens.can_be(i, "n") and tokens[i] not in STOP_WORDS)
    return all(tokens[i] in _JOINERS for i in set(between).difference(nouns))
