"""Reversing an opinion by the rules of ARTS, and making it stronger."""

from collections.abc import Sequence
from itertools import pairwise

from core.probe.probes import Unsound
from core.probe.rules import negation
from core.probe.rules.tokens import Tokens
from core.probe.rules.vocabulary import is_listed, opposite_word, usual_polarity
from core.text.edits import Edit
from core.text.function_words import DEGREE_WORDS
from core.text.spans import Span


def reverse_opinions(tokens: Tokens, opinions: Sequence[Span], polarity: str) -> list[Edit]:
    """Return edits that reverse all of an aspect's opinions, whose polarity is now `polarity`."""
    edits: set[Edit] = set()
    for indices in filter(None, map(tokens.indices, opinions)):
        # One negator covers both opinions of "not fresh or tasty".
        if not (edits and tokens[indices[0] - 1] == "or"):
            edits.update(_reverse(tokens, indices[0], indices[-1], polarity))
    if not edits:
        raise Unsound("No opinion on the aspect was found.")
    if any(first.end > second.start for first, second in pairwise(sorted(edits))):
        raise Unsound("The opinions overlap.")
    return sorted(edits)


def intensify_opinions(tokens: Tokens, opinions: Sequence[Span]) -> list[Edit]:
    """Return edits that put "extremely" before the opinions that are bare adjectives."""
    edits = []
    for (index,) in (found for found in map(tokens.indices, opinions) if len(found) == 1):
        tag = tokens.tag(index)
        is_adjective = tag is not None and (tag.part, tag.ending) == ("a", "")
        is_graded = tokens[index - 1] in DEGREE_WORDS | {"too"} or tokens[index + 1] == "enough"
        is_negated = any(negation.is_negator(tokens[i]) for i in tokens.clause(index))
        if is_adjective and not is_graded and not is_negated:
            edits.append(tokens.replace(index, index, f"extremely {tokens.text(index, index)}"))
    return edits


def _reverse(tokens: Tokens, first: int, last: int, polarity: str) -> list[Edit]:
    """Remove the opinion's negator, or else take its antonym, or else negate it."""
    if (negator := negation.find_negator(tokens, first, last)) is not None:
        return negation.remove_negator(tokens, negator, last)
    if any(usual_polarity(tokens[i]) not in (None, polarity) for i in range(first, last + 1)):
        raise Unsound("The opinions are mixed, or at odds with the aspect's polarity.")
    first = min(last, tokens.degree_end(first))
    is_verb = negation.is_finite_verb(tokens, first)
    carriers = [i for i in range(first, last + 1) if usual_polarity(tokens[i]) == polarity]
    if first == last and (is_listed(tokens[first]) or not is_verb):
        carriers = [first]
    if carriers and (opposite := opposite_word(tokens[carriers[0]])):
        return [tokens.replace(carriers[0], carriers[0], opposite)]
    if is_verb:
        return [negation.negate_verb(tokens, first)]
    start = tokens.degree_start(first)
    if negation.is_copula(tokens[start - 1]):
        return [tokens.replace(start, last, f"not {tokens.text(first, last)}")]
    raise Unsound("The opinion has no known opposite, and cannot be negated.")
