"""Which aspect an opinion belongs to, and whether a sentence still makes sense once it flips."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from core.probe.aspects import Aspect
from core.probe.probes import Unsound
from core.probe.rules.negation import SUBJECTS, is_copula, is_finite_verb, is_negator
from core.probe.rules.tokens import Tokens
from core.probe.rules.vocabulary import set_phrases, usual_polarity
from core.text.edits import Edit
from core.text.function_words import COPULAS, STOP_WORDS, word_set
from core.text.spans import Span

# Terms for the whole thing under review. An opinion on any part of it is about it too.
WHOLES = word_set("product products item items purchase thing things stuff buy unit")

_JOINERS = word_set("and or , & / the its their my a an of as well both")
_PRONOUNS = word_set("it they this these that them one")
_RECOMMENDING = word_set("recommend recommended recommending thanks thank")
_REASONS = word_set("because since cause due therefore thus hence")
_REACTIONS = word_set("unfortunately sadly regrettably alas fortunately luckily thankfully happily")
_PROMISES = word_set("advertised described expected promised intended designed")  # after "as"
_NEAR = 5  # tokens

SHORTEST_REMARK = 3  # words
_REMARK_OPENERS = word_set(", ; : - – — ( and but yet so because since due which that where")
# A clause that opens with one of these, or holds one of the next, needs what follows it.
_PREAMBLES = word_set("if when while although though since because as after once unless with for")
_CORRELATIVES = word_set("both between either neither only")
_DETERMINERS = word_set("the their our my its his her this these those")
_UNFINISHED = COPULAS | word_set(
    "about after as at before by for from in into like of on than to under until with without not"
)


def share_an_opinion(one: Aspect, other: Aspect) -> bool:
    return any(a.overlaps(b) for a in one.opinion_spans for b in other.opinion_spans)


def with_own_opinions(tokens: Tokens, aspects: Sequence[Aspect]) -> list[Aspect]:
    """Return the aspects, each without the opinions that belong to another's clause."""

    def is_foreign(opinion: Span, aspect: Aspect) -> bool:
        clause = _conjunct(tokens, opinion)
        # Where each side has a verb, "a table and the steak" ends one clause and opens another.
        sides = (clause, _conjunct(tokens, aspect.span))
        are_clauses = all(_has_verb(tokens, tokens.indices(side)) for side in sides)
        return not clause.overlaps(aspect.span) and any(
            clause.overlaps(other.span)
            and (are_clauses or not _are_listed(tokens, aspect.span, other.span))
            for other in aspects
            if any(map(opinion.overlaps, other.opinion_spans))
        )

    return [
        replace(a, opinions=tuple(o for o in a.opinion_spans if not is_foreign(o, a)))
        if a.opinions
        else a
        for a in aspects
    ]


def closing_remark(tokens: Tokens, kept: int) -> Edit | None:
    """Return an edit that deletes the clauses after the offset `kept`, or None if they must stay.

    They mostly explain the opinion before them, as in "the grip is great and my hand never
    slips", and so contradict its opposite.
    """
    after = [index for index, span in enumerate(tokens.spans) if span.start >= kept]
    first = next((index for index in after if tokens[index] in _REMARK_OPENERS), 0)
    said = [index for index in after if index >= first and tokens[index][0].isalnum()]
    if not first or len(said) < SHORTEST_REMARK or tokens.is_break(first - 1):
        return None
    if tokens[first - 1] in _UNFINISHED or (tokens[first - 1] + tokens[first + 1]).isdigit():
        return None  # as in "with that old phone" and "at 10:30"
    if tokens[first] == "-" and tokens.spans[first].end == tokens.spans[first + 1].start:
        return None  # tokenized text has "twenty -five"
    if (tokens[first - 2], tokens[first], tokens[first + 1]) == ("my", "and", "i"):
        return None  # one subject, as in "the best that my wife and I have had"
    if first > after[0] and tokens[first] == "and" and not _has_verb(tokens, said):
        return None  # one phrase, as in "at a bed and breakfast nearby"
    clause = tokens.clause(first - 1)
    head = range(clause.start + 1 if tokens[clause.start] == "and" else clause.start, first)
    if (
        not _PREAMBLES.isdisjoint((tokens[head.start - 1], tokens[head.start]))
        or not _CORRELATIVES.isdisjoint(tokens[index] for index in head)
        or (tokens[head.start] in _DETERMINERS and not _has_verb(tokens, head))
        or any(_is_unclosed(tokens.lowered[:first], *pair) for pair in ("()", "“”", '""'))
    ):
        return None
    last = len(tokens.spans) - 1
    while tokens[last] in (".", "!", "…"):
        last -= 1
    return tokens.remove(first, last)


def _has_verb(tokens: Tokens, indices: Sequence[int]) -> bool:
    return any(is_copula(tokens[index]) or is_finite_verb(tokens, index) for index in indices)


def _is_unclosed(words: Sequence[str], opening: str, closing: str) -> bool:
    return sum(word in (opening, closing) for word in words) % 2 == 1


def require_free_standing(
    tokens: Tokens, aspect: Aspect, others: Sequence[Aspect], touched: Sequence[Span]
) -> None:
    """Raise `Unsound` if words outside `touched` repeat, or follow from, the old opinion."""
    changed = [index for span in touched for index in tokens.indices(span)]
    first, last = min(changed), max(changed)
    for index in range(last + 1, len(tokens.lowered)):
        follows = tokens[index] == "so" and tokens[index + 1] in (*SUBJECTS, "that", "i'm", "it's")
        if tokens[index] in ("but", "although", "though", "however"):
            break
        if follows or tokens[index] in _REASONS:
            raise Unsound("The sentence gives a reason or a result, which would no longer fit.")
    if tokens[tokens.clause(first).start - 1] == "because":
        raise Unsound("The opinion is the reason for another, which would no longer follow.")
    opening = tokens.clause(first).start
    # Such a word may have a comma after it, and so be a clause of its own.
    if not _REACTIONS.isdisjoint(tokens[index] for index in range(opening - 2, first)):
        raise Unsound("The writer's regret or relief would no longer fit.")
    clause = tokens.lowered[opening : tokens.clause(last).stop]
    is_conceded = not {"still", "despite", "spite"}.isdisjoint(clause)
    as_promised = any(a == "as" and b in _PROMISES for a, b in pairwise(tokens.lowered[last + 1 :]))
    if is_conceded or as_promised or clause[-1:] == ["too"] or clause[-2:] == ["as", "well"]:
        raise Unsound("The sentence sets the opinion beside another, which would no longer fit.")
    whole = aspect.span.of(tokens.sentence).lower() in WHOLES
    if whole and any(o.polarity == aspect.polarity and o.opinions for o in others):
        raise Unsound("The opinions on its parts would contradict the change.")
    known = [*touched, *(s for a in (aspect, *others) for s in (a.span, *a.opinion_spans))]
    taken = {index for span in known for index in tokens.indices(span)}
    for index in _opinion_indices(tokens, aspect.polarity or ""):
        if tokens[index - 1] == "to" and tokens.can_be(index, "v"):  # as in "easy to clean"
            continue
        is_near = first - _NEAR <= index <= last + _NEAR
        if index not in taken and (
            whole
            or _is_overall(tokens, index)
            or (is_near and not _describes_a_noun(tokens, index))
        ):
            raise Unsound("Another opinion would contradict the change.")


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


def _opinion_indices(tokens: Tokens, polarity: str) -> list[int]:
    """Return the indices of the tokens that express this polarity, allowing for negation."""
    indices = [first for first, _, opinion in set_phrases(tokens) if opinion.polarity == polarity]
    for index, token in enumerate(tokens.lowered):
        usual = "positive" if token in _RECOMMENDING else usual_polarity(token)
        negated = any(is_negator(tokens[i]) for i in range(index - 3, index))
        idiom = token == "well" and (tokens[index - 1] == "as" or tokens.is_break(index - 1))
        if usual and (usual == polarity) != negated and not idiom and token != "plus":
            indices.append(index)
    return indices


def _is_overall(tokens: Tokens, index: int) -> bool:
    """Say whether an opinion is on the whole thing, as in "I love it" and "highly recommended"."""
    loved = tokens.can_be(index, "v") and tokens[index + 1] in _PRONOUNS
    return tokens[index] in _RECOMMENDING or loved


def _describes_a_noun(tokens: Tokens, index: int) -> bool:
    """Say whether the opinion word has its own noun, as in "fast delivery" or "the lid is bad"."""
    before = tokens.degree_start(index) - 1
    noun = before - 1 if is_copula(tokens[before]) else index + 1
    word = tokens[noun]
    return tokens.can_be(noun, "n") and word not in STOP_WORDS and word not in WHOLES
