"""Choosing, among a search's finished beams, one that keeps to its source."""

from collections.abc import Callable, Iterable, Sequence

from core.metrics.faithfulness.checker import FaithfulnessChecker
from core.metrics.faithfulness.claims import find_claims
from core.metrics.faithfulness.facts import KnownForms, find_missing
from core.text.spans import word_spans

Tokens = tuple[int, ...]


def invented_facts(summary: str, known: KnownForms) -> list[str]:
    """The names and numbers of a summary that its source lacks."""
    claims = [claim.text for claim in find_claims(summary)]
    return [fact.span.of(claim) for claim in claims for fact in find_missing(claim, known)]


def bans_for(
    facts: Iterable[str], source: Sequence[int], encode: Callable[[str], list[int]]
) -> list[Tokens]:
    """Each fact's shortest opening that the source lacks.

    Banning only a whole word would let the search misspell its end, and banning its first token
    could forbid a name that the source has.
    """
    bans = []
    for tokens in (tuple(encode(space + fact)) for fact in facts for space in ("", " ")):
        for size in range(1, len(tokens) + 1):
            runs = (tuple(source[start : start + size]) for start in range(len(source)))
            if tokens[:size] not in runs:
                bans.append(tokens[:size])
                break
    return bans


def best_supported(
    drafts: Sequence[str], document: str, checker: FaithfulnessChecker
) -> tuple[int, bool]:
    """The place of the first draft that passes, and True; or of the least doubted, and False."""
    if not word_spans(document):
        return 0, False
    worst = []
    for place, draft in enumerate(drafts):
        found = checker.check(draft, document)
        if found.sentences and not found.any_unsupported:
            return place, True
        worst.append(min((sentence.support for sentence in found.sentences), default=-1))
    return worst.index(max(worst)), False
