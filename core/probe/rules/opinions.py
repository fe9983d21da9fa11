"""Reversing an opinion, and making it stronger."""

from collections.abc import Sequence

from core.probe.probes import Unsound
from core.probe.rules import negation
from core.probe.rules.tokens import Tokens
from core.probe.rules.vocabulary import is_listed, opposite_word, set_phrases, usual_polarity
from core.text.edits import Edit
from core.text.function_words import AUXILIARIES, DEGREE_WORDS, STOP_WORDS, word_set
from core.text.spans import Span

_HYPOTHETICAL = ("if", "could", "should", "expected", "expecting", "hoping", "supposed")
_HEDGES = ("a bit", "a little", "a little bit", "a tad", "kind of", "sort of", "way", "much")
_HAVING = ("had", "has", "have", "having", "with", "experienced", "caused", "got")
_DETERMINERS = ("a", "an", "the", "their", "its", "my", "our", "this", "some", *_HAVING)
_LINKING_VERBS = word_set(
    "taste tastes tasted look looks looked feel feels felt seem seems seemed",
    "smell smells smelled sound sounds sounded",
)
_ACTING_VERBS = word_set(
    "work works worked working run runs ran running perform performs performed",
    "fit fits fitted hold holds held holding up cut cuts cooks cleans plays",
)
_AMOUNTS = (*word_set("a an some many several major serious"), "a lot of", "lots of", "a few")
_CONSEQUENCES = ("so", "twice", "times", "forced")
_SUBJECTS = (*negation.SUBJECTS, "that", "which")
_OPENERS = ("i", "we", "also", "is", "are", "was", "were")  # some sets count them as opinion
_PLEDGES = ("recommend", "buy", "order", "purchase", "use", "return", "come", "go", "stay")
_MOST_OPINIONS = 3
_LONGEST_NEGATED = 7  # tokens
_UNGRADABLE = ("terrible", "awful", "great", "disgusting", "delicious")  # by their opposites
_ABSOLUTES = word_set(
    "spotless flawless seamless silent inedible unusable useless worthless impossible unique",
    "huge enormous massive tiny gorgeous stunning filthy outrageous spoiled burnt hilarious",
    "adorable genuine authentic fine original new available unavailable defective incorrect",
)
_FIXED_PHRASES = ("as well", "best of", "pretty much", "no better", "good old", "in handy")


def reverse_opinions(tokens: Tokens, opinions: Sequence[Span], polarity: str) -> list[Edit]:
    """Return edits that reverse all of an aspect's opinions, whose polarity is now `polarity`."""
    if not opinions:
        raise Unsound("No opinion on the aspect was found.")
    if len(opinions) > _MOST_OPINIONS:
        raise Unsound("The aspect has too many opinions to reverse them all soundly.")
    edits: list[Edit] = []
    removed_negator = -1  # one can cover several opinions, as in "not fresh or tasty"
    phrases = [phrase for phrase in set_phrases(tokens) if phrase[2].polarity == polarity]
    for first, last in _token_ranges(tokens, opinions):
        if removed_negator >= 0 and tokens[tokens.degree_start(first) - 1] == "or":
            continue
        lead = tokens.lowered[tokens.clause(first).start : first]
        if "wish" in lead or any(word in _HYPOTHETICAL for word in lead[-4:]):
            raise Unsound("The opinion is a wish or a condition.")
        matched = [(a, b, opinion) for a, b, opinion in phrases if a <= last and first <= b]
        if matched and negation.find_negator(tokens, matched[0][0], matched[0][0] - 1) is None:
            edits += [tokens.replace(tokens.degree_start(a), b, o.opposite) for a, b, o in matched]
            continue
        negator = negation.find_negator(tokens, first, last)
        _require_same_polarity(tokens, range(first, last + 1), negator, polarity)
        if negator is None:
            swaps = _swap_words(tokens, first, last, polarity)
            edits += swaps or [_reverse(tokens, first, last, polarity)]
        elif negator != removed_negator:
            edits += negation.remove_negator(tokens, negator, last)
            removed_negator = negator
    edits = list(dict.fromkeys(edits))
    if len({edit.new.lower() for edit in edits}) < len({edit.old.lower() for edit in edits}):
        raise Unsound("Two of the opinions have the same opposite, which would stand twice.")
    return edits


def intensify_opinions(tokens: Tokens, opinions: Sequence[Span], polarity: str) -> list[Edit]:
    """Return edits that put "extremely" or "truly" before opinions that are bare adjectives."""
    edits = []
    for first, last in _token_ranges(tokens, opinions):
        word, before = tokens[last], tokens[first - 1]
        tags_fit = tokens.can_be(last, "a") and not word.endswith(("er", "st", "worse", "well"))
        tags_fit &= not negation.is_finite_verb(tokens, last) and before not in _ACTING_VERBS
        modified = before in DEGREE_WORDS or before.endswith("ly")
        modified |= before in ("too", "bit", "little", "most", "more", "as", "of", "how", "that")
        modified |= tokens[last + 1] == "enough"
        negated = any(negation.is_negator(tokens[i]) for i in tokens.clause(first))
        plain = first == last and tags_fit and not modified and not negated
        if plain and is_listed(word) and usual_polarity(word) in (polarity, None):
            absolute = word in _ABSOLUTES or opposite_word(word) in _UNGRADABLE
            adverb = "truly" if absolute else "extremely"
            edits.append(tokens.replace(last, last, f"{adverb} {tokens.text(last, last)}"))
    return edits


def _token_ranges(tokens: Tokens, opinions: Sequence[Span]) -> list[tuple[int, int]]:
    """Return each opinion's first and last token, adding like words listed as in "X and Y"."""
    ranges = {(indices[0], indices[-1]) for indices in map(tokens.indices, opinions) if indices}
    for _, last in sorted(ranges):
        polarity = usual_polarity(tokens[last])
        while tokens[last + 1] in ("and", ",") and polarity:
            last += 2
            while tokens[last] in DEGREE_WORDS or tokens[last] == "and":
                last += 1
            if usual_polarity(tokens[last]) != polarity or not tokens.is_break(last + 1):
                break
            if not any(first <= last <= end for first, end in ranges):
                ranges.add((last, last))
    return sorted(ranges)


def _require_same_polarity(
    tokens: Tokens, indices: range, negator: int | None, polarity: str
) -> None:
    for index in indices:
        negated = negator is not None and negator < index
        usual = usual_polarity(tokens[index])
        # An adverb such as "terribly" only adds force.
        if not usual or (tokens[index] in DEGREE_WORDS and index != indices[-1]):
            continue
        if (usual == polarity) == negated or (negator is not None and not negated):
            raise Unsound("The opinions are mixed, or at odds with the aspect's polarity.")


def _swap_words(tokens: Tokens, first: int, last: int, polarity: str) -> list[Edit]:
    """Return edits that swap the polar words of a longer opinion, as "easy" in "easy to use"."""
    indices = range(first, last + 1)
    pairs = (f"{tokens[i]} {tokens[i + 1]}" for i in range(first - 1, last + 1))
    if first == last or any(pair in _FIXED_PHRASES for pair in pairs):
        return []
    if any(tokens[i] in ("too", "enough", "more", "less") for i in (first - 1, *indices)):
        return []
    carriers = [i for i in indices if usual_polarity(tokens[i]) == polarity]
    carriers = [i for i in carriers if tokens[i - 1] != "to"]  # "clean", in "easy to clean"
    carriers = [i for i in carriers if i + 1 not in carriers or tokens[i] not in DEGREE_WORDS]
    if not carriers and is_listed(tokens[last]):
        graded = _phrase_start(tokens, tokens.degree_start(last), _HEDGES) <= first
        carriers = [last] if graded else []
    return [_swap(tokens, index, opposite_word(tokens[index]) or "") for index in carriers]


def _reverse(tokens: Tokens, first: int, last: int, polarity: str) -> Edit:
    """Return one edit that reverses an opinion that has no negator, or raise `Unsound`."""
    if "too" in tokens.lowered[first:last]:
        first = tokens.lowered.index("too", first) + 1
    if tokens[last - 1] == "more" and first < last and tokens.can_be(last, "a"):
        return tokens.replace(last - 1, last - 1, "less")
    while first < last and (tokens[first] in DEGREE_WORDS or tokens[first] in _OPENERS):
        first += 1
    pairs = (f"{tokens[i]} {tokens[i + 1]}" for i in range(first - 1, last + 1))
    if any(pair in _FIXED_PHRASES for pair in pairs):
        raise Unsound("The opinion is part of an idiom.")
    if tokens[first] == "only" or _is_name(tokens, first):
        raise Unsound("The opinion has no known opposite, and cannot be negated.")
    if tokens[first] in ("would", "will") and tokens[tokens.degree_end(first + 1)] in _PLEDGES:
        first = tokens.degree_end(first + 1)
    if tokens[first] in AUXILIARIES or tokens[first] == "wish":
        raise Unsound("The opinion is a wish or a condition.")
    if first < last and tokens[last] == "of":
        last -= 1
    if tokens[last] in ("plenty", "lot", "lots", "tons") and tokens[last + 1] == "of":
        few = "very few" if tokens[last + 2].endswith("s") else "very little"
        return tokens.replace(last - 1 if tokens[last - 1] == "a" else last, last + 1, few)
    start = tokens.degree_start(first)
    if tokens[start - 1] == "more" and not is_listed(tokens[last]):
        return tokens.replace(start - 1, start - 1, "less")
    if tokens[last + 1] == "enough" and negation.is_copula(tokens[start - 1]):
        return tokens.replace(start, last, f"not {tokens.text(first, last)}")
    if tokens[start - 1] == "too":
        return _reverse_too(tokens, start - 1, first, last)
    verb = negation.is_finite_verb(tokens, first) and tokens[first - 1] != "having"
    verb &= not (tokens[first - 1] in _HAVING and tokens[first] in ("issues", "problems"))
    opposite = opposite_word(tokens[first])
    if first == last and opposite and (is_listed(tokens[first]) or not verb):
        return _swap(tokens, first, opposite)
    if last - first >= _LONGEST_NEGATED:
        raise Unsound("The opinion tells a story, which a negation would not reverse.")
    if tokens[first] == "like" and first < last and tokens[first + 1] in ("a", "an", "new"):
        raise Unsound("The opinion is part of an idiom.")
    if verb and not (first < last and is_listed(tokens[first])):
        if any(word in _CONSEQUENCES for word in tokens.lowered[last:]):
            raise Unsound("The rest of the sentence depends on what the opinion's verb says.")
        if _is_governed(tokens, first):
            raise Unsound("The opinion's verb depends on another, and cannot be negated alone.")
        return negation.negate_verb(tokens, first)
    return _negate_description(tokens, first, last, polarity)


def _reverse_too(tokens: Tokens, too: int, first: int, last: int) -> Edit:
    """Reverse "too small". "Too big" is no opposite, and "not too small" is a last resort."""
    opening = tokens.degree_start(_phrase_start(tokens, too, (*_HEDGES, "far")))
    opposite = opposite_word(tokens[first]) or ""
    if tokens[first + 1] in ("to", "for") and opposite.isalpha() and tokens.can_be(first, "a"):
        return tokens.replace(opening, first, f"{opposite} enough")
    before = tokens[opening - 1]
    is_state = negation.is_copula(before) or before in _LINKING_VERBS
    if is_state and first == last and tokens.is_break(last + 1):
        if not usual_polarity(tokens[last]):
            return tokens.replace(opening, last, "just right")
        if opposite:
            return tokens.replace(opening, last, opposite)
    return tokens.replace(opening, last, f"not too {tokens.text(first, last)}")


def _is_name(tokens: Tokens, index: int) -> bool:
    has_capital = tokens.spans[index].of(tokens.sentence).istitle() and tokens[index] != "i"
    return has_capital and tokens[index - 1].isalpha() and not is_listed(tokens[index])


def _is_governed(tokens: Tokens, verb: int) -> bool:
    """Say whether a verb depends on another, as in "had it replaced" or "were seated and left"."""
    if tokens[verb - 1] == "will":
        return True
    near = (tokens[index] for index in range(max(0, verb - 4), verb - 1))
    has_helper = any(word in ("had", "have", "has", "were", "was", "got") for word in near)
    tag = tokens.tag(verb)
    return has_helper and bool(tag and tag.ending == "ed") and tokens[verb - 1] not in _SUBJECTS


def _swap(tokens: Tokens, index: int, opposite: str) -> Edit:
    """Return an edit that swaps a word for its opposite, and drops adverbs that no longer fit."""
    start = _phrase_start(tokens, tokens.degree_start(index), _HEDGES)
    if opposite.startswith("with ") and tokens.can_be(index + 1, "v"):
        raise Unsound("The opinion's opposite cannot stand before a verb.")
    before_noun = tokens.can_be(index + 1, "n") and tokens[index + 1] not in STOP_WORDS
    if (tokens[index - 1], tokens[index]) == ("just", "fine"):
        is_state = _follows_copula(tokens, start) or tokens[start - 1] in _LINKING_VERBS
        is_state &= tokens[start - 1] not in _ACTING_VERBS
        return tokens.replace(start, index, opposite if is_state else "poorly")
    if tokens[start - 1] in _ACTING_VERBS and not before_noun:
        adverbs = {"bad": "poorly", "terrible": "poorly", "awful": "poorly", "good": "well"}
        opposite = adverbs.get(opposite, opposite)
    neutral = ("very", "really", "so", "quite", "pretty", "extremely", "absolutely", "just", "much")
    if all(tokens[i] in neutral for i in range(start, index)):
        very = tokens[index - 1] in ("very", "extremely") and opposite in _UNGRADABLE
        if not very and " " not in opposite:
            start = index
    return tokens.replace(start, index, opposite)


def _negate_description(tokens: Tokens, first: int, last: int, polarity: str) -> Edit:
    """Reverse an opinion that has no known opposite with "not" or "no", or raise `Unsound`."""
    start = _phrase_start(tokens, tokens.degree_start(first), _HEDGES)
    said, before = tokens.text(first, last), tokens[start - 1]
    if before == "be" and tokens[start - 2] == "to":
        raise Unsound("The opinion is part of an idiom.")
    if tokens[last] in ("issues", "problems", "trouble") and before in _HAVING:
        return tokens.replace(start, last, f"no {said}")
    if first == last and tokens[first] in STOP_WORDS:
        raise Unsound("The opinion has no known opposite, and cannot be negated.")
    if before == "well":
        start, before = start - 1, tokens[start - 2]
    if negation.is_copula(before) and before != "its":
        return tokens.replace(start, last, f"not {said}")
    noun = not tokens.can_be(last, "a") or tokens.is_break(last + 1)
    if noun and before in ("a", "an", "the") and negation.is_copula(tokens[start - 2]):
        return tokens.replace(start - 1, last, f"not {tokens.text(start - 1, last)}")
    tag = tokens.tag(last)
    adjective = tag is None or tag.part == "a" or tag.ending in ("ed", "ing")
    joined = before in ("and", ",", "but", "yet")
    ends = tokens.is_break(last + 1) or tokens[last + 1] in STOP_WORDS
    if joined and ends and (adjective or first < last) and _follows_copula(tokens, start):
        return tokens.replace(start, last, f"not {said}")
    # Before a noun, as in "pushy brokers", a "not" would not be English.
    stands_alone = ends and (before in _DETERMINERS or joined or tokens.is_break(start - 1))
    if first == last and tag and tag.part == "a" and stands_alone:
        return tokens.replace(start, last, f"not {said}")
    amount = _phrase_start(tokens, start, _AMOUNTS)
    if tag and tag.part == "n" and tokens[amount - 1] in _HAVING and polarity == "negative":
        return tokens.replace(amount, last, f"no {said}")
    raise Unsound("The opinion has no known opposite, and cannot be negated.")


def _follows_copula(tokens: Tokens, index: int) -> bool:
    return any(negation.is_copula(tokens[i]) for i in range(max(0, index - 7), index))


def _phrase_start(tokens: Tokens, index: int, phrases: Sequence[str]) -> int:
    """Return the start of the longest of `phrases` that ends before `index`, or else `index`."""
    starts = (
        index - len(phrase)
        for phrase in map(str.split, phrases)
        if [tokens[i] for i in range(index - len(phrase), index)] == phrase
    )
    return min(starts, default=index)
