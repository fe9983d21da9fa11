"""Opinion words: their polarities and opposites, reversing them and making them stronger."""

from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import NamedTuple

from core.probe.aspects import OPPOSITE
from core.probe.rules import negation
from core.probe.rules.tokens import Tokens, Unsound
from core.text.edits import Edit
from core.text.function_words import AUXILIARIES, DEGREE_WORDS, STOP_WORDS
from core.text.lexicon import load_lexicon
from core.text.spans import Span

_SIGNS = {"+": "positive", "-": "negative", "0": None}
_PREFIXES = ("un", "in", "im", "dis")

_HYPOTHETICAL = ("if", "could", "should", "expected", "expecting", "hoping", "supposed")
_HEDGES = ("a bit", "a little", "a little bit", "a tad", "kind of", "sort of", "way", "far", "much")
_HAVING = ("had", "has", "have", "having", "with", "experienced", "caused", "got")
_DETERMINERS = ("a", "an", "the", "their", "its", "my", "our", "this", "some", *_HAVING)
_LINKING_VERBS = ("tastes", "tasted", "taste", "looks", "looked", "look", "feels", "felt", "seems")
_ACTING_VERBS = ("work", "works", "worked", "working", "run", "runs", "ran", "performs")
# For a word with no opposite of its own, by the polarity that it had and its ending.
_GENERAL_OPPOSITES = {
    "positive": {"": "terrible", "er": "worse", "est": "worst", "ly": "poorly"},
    "negative": {"": "great", "er": "better", "est": "best", "ly": "well"},
}
_AMOUNTS = (
    *("a", "an", "some", "many", "several", "major", "serious"),
    *("a lot of", "lots of", "a few"),
)
_CONSEQUENCES = ("so", "twice", "times", "forced")
_REASONS = ("because", "since", "make", "makes", "thanks", "due", "why", "except")
_SUBJECTS = (*negation.SUBJECTS, "that", "which")
_MOST_OPINIONS = 3
_UNGRADABLE = ("terrible", "awful", "great", "disgusting", "delicious")  # by their opposites
_FIXED_PHRASES = ("as well", "best of", "good for", "pretty much", "no better")


class OpinionWord(NamedTuple):
    polarity: str | None  # None if it depends on the aspect, as that of "long" does
    opposite: str


@cache
def _table() -> dict[str, OpinionWord]:
    text = (resources.files("assets") / "lexicon" / "opinions.tsv").read_text("utf-8")
    rows = (line.split("\t") for line in text.splitlines() if not line.startswith("#"))
    return {
        word: OpinionWord(_SIGNS[sign], opposite)
        for sign, opposite, words in rows
        for word in words.split()
    }


def is_listed(word: str) -> bool:
    return word in _table()


def usual_polarity(word: str) -> str | None:
    return _table()[word].polarity if is_listed(word) else None


def opposite_word(word: str) -> str | None:
    """From our list, or by a prefix. WordNet's other antonyms are too often of another sense."""
    if is_listed(word):
        return _table()[word].opposite
    lexicon = load_lexicon()
    bare = [word.removeprefix(prefix) for prefix in _PREFIXES if word.startswith(prefix)]
    for other in (*bare, *(prefix + word for prefix in _PREFIXES)):
        entries = [entry for entry, tag in lexicon.readings(other) if tag.part == "a"]
        if any(entry.count or other in bare for entry in entries) and lexicon.are_antonyms(
            word, other
        ):
            return other
    return None


def reverse_opinions(tokens: Tokens, opinions: Sequence[Span], polarity: str) -> list[Edit]:
    """Edits after which all of an aspect's opinions, of this polarity now, say the opposite."""
    if not opinions:
        raise Unsound("No opinion on the aspect was found.")
    if len(opinions) > _MOST_OPINIONS:
        raise Unsound("The aspect has too many opinions to reverse them all soundly.")
    edits: list[Edit] = []
    leanings = []
    freed = -1  # one negator can cover several opinions, as in "not fresh or tasty"
    for first, last in _with_neighbours(tokens, opinions):
        if freed >= 0 and tokens[tokens.degree_start(first) - 1] == "or":
            continue
        lead = tokens.lowered[tokens.clause(first).start : first]
        if "wish" in lead or any(word in _HYPOTHETICAL for word in lead[-4:]):
            raise Unsound("The opinion is a wish or a condition.")
        negator = negation.find_negator(tokens, first, last)
        usual = usual_polarity(tokens[last])
        leanings.append(OPPOSITE[usual] if usual and negator is not None else usual)
        if negator is None:
            edits.append(_reverse(tokens, first, last, polarity))
        elif negator != freed:
            edits += negation.remove_negator(tokens, negator, last)
            freed = negator
    if OPPOSITE[polarity] in leanings:
        raise Unsound("The opinions are mixed, or at odds with the aspect's polarity.")
    return edits


def is_plain(tokens: Tokens, opinions: Sequence[Span]) -> bool:
    """Each opinion ends in a word of known polarity, and no reason or result hangs on them."""
    known = all(
        usual_polarity(tokens[places[-1]]) for places in map(tokens.places, opinions) if places
    )
    return known and not any(word in _REASONS for word in tokens.lowered)


def stray_opinions(tokens: Tokens, polarity: str, known: Sequence[Span]) -> list[int]:
    """The places of words of this polarity that lie in none of the known spans."""
    taken = {place for span in known for place in tokens.places(span)}
    plain = (p for p, token in enumerate(tokens.lowered) if usual_polarity(token) == polarity)
    return [place for place in plain if place not in taken and tokens[place] != "well"]


def intensify_opinions(tokens: Tokens, opinions: Sequence[Span], polarity: str) -> list[Edit]:
    """Only plain adjectives that have no adverb or negator yet."""
    edits = []
    for first, last in _with_neighbours(tokens, opinions):
        word, before = tokens[last], tokens[first - 1]
        tags_fit = tokens.can_be(last, "a") and not word.endswith(("er", "st", "worse", "well"))
        modified = before in DEGREE_WORDS or before.endswith("ly")
        modified |= before in ("too", "bit", "little", "most", "more", "as", "of", "how", "that")
        modified |= tokens[last + 1] == "enough"
        negated = any(negation.is_negator(tokens[p]) for p in tokens.clause(first))
        plain = first == last and tags_fit and not modified and not negated
        if plain and is_listed(word) and usual_polarity(word) in (polarity, None):
            adverb = "truly" if opposite_word(word) in _UNGRADABLE else "extremely"
            edits.append(tokens.replace(last, last, f"{adverb} {tokens.text(last, last)}"))
    return edits


def _with_neighbours(tokens: Tokens, opinions: Sequence[Span]) -> list[tuple[int, int]]:
    """Each opinion's first and last token, with like words that end a list such as "X and Y"."""
    found = {(places[0], places[-1]) for places in map(tokens.places, opinions) if places}
    for _, last in sorted(found):
        polarity = usual_polarity(tokens[last])
        while tokens[last + 1] in ("and", ",") and polarity:
            last += 2
            while tokens[last] in DEGREE_WORDS or tokens[last] == "and":
                last += 1
            if usual_polarity(tokens[last]) != polarity or not tokens.is_break(last + 1):
                break
            if not any(first <= last <= end for first, end in found):
                found.add((last, last))
    return sorted(found)


def _reverse(tokens: Tokens, first: int, last: int, polarity: str) -> Edit:
    if first < last and tokens[first].endswith("ly") and is_listed(tokens[first]):
        last = first if tokens[last].endswith("ed") else last  # as in "reasonably priced"
    while first < last and tokens[first] in DEGREE_WORDS | {"too"}:
        first += 1
    pairs = (f"{tokens[p]} {tokens[p + 1]}" for p in range(first - 1, last + 1))
    if any(pair in _FIXED_PHRASES for pair in pairs):
        raise Unsound("The opinion is part of an idiom.")
    if tokens[first] in AUXILIARIES or tokens[first] == "wish":
        raise Unsound("The opinion is a wish or a condition.")
    if tokens[last] in ("plenty", "lot", "lots", "tons") and tokens[last + 1] == "of":
        few = "very few" if tokens[last + 2].endswith("s") else "very little"
        return tokens.replace(last - (tokens[last - 1] == "a"), last + 1, few)
    start = tokens.degree_start(first)
    if tokens[start - 1] == "more" and not is_listed(tokens[last]):
        return tokens.replace(start - 1, start - 1, "less")
    if tokens[start - 1] == "too":
        # Too small and too big are both bad.
        opening = _phrase_start(tokens, start - 1, _HEDGES)
        return tokens.replace(opening, last, f"not too {tokens.text(first, last)}")
    verb = negation.is_finite_verb(tokens, first) and tokens[first - 1] != "having"
    opposite = opposite_word(tokens[first])
    if first == last and opposite and (is_listed(tokens[first]) or not verb):
        return _swap(tokens, first, opposite)
    if verb and not (first < last and is_listed(tokens[first])):
        if any(word in _CONSEQUENCES for word in tokens.lowered[last:]):
            raise Unsound("The rest of the sentence depends on what the opinion's verb says.")
        if _is_governed(tokens, first):
            raise Unsound("The opinion's verb depends on another, and cannot be negated alone.")
        return negation.negate_verb(tokens, first)
    return _negate_description(tokens, first, last, polarity)


def _is_governed(tokens: Tokens, verb: int) -> bool:
    """As in "had it replaced" or "were seated and ignored"."""
    if tokens[verb - 1] == "will":
        return True
    near = (tokens[place] for place in range(max(0, verb - 4), verb - 1))
    has_helper = any(word in ("had", "have", "has", "were", "was", "got") for word in near)
    tag = tokens.tag(verb)
    return has_helper and bool(tag and tag.ending == "ed") and tokens[verb - 1] not in _SUBJECTS


def _swap(tokens: Tokens, place: int, opposite: str) -> Edit:
    """Adverbs that suit only the old word go with it."""
    start = _phrase_start(tokens, tokens.degree_start(place), _HEDGES)
    if tokens[start - 1] in _ACTING_VERBS and usual_polarity(tokens[place]) == "positive":
        opposite = "poorly" if opposite in ("bad", "terrible", "awful") else opposite
    neutral = ("very", "really", "so", "quite", "pretty", "extremely", "absolutely", "just", "much")
    if all(tokens[p] in neutral for p in range(start, place)):
        very = tokens[place - 1] in ("very", "extremely") and opposite in _UNGRADABLE
        if very or " " in opposite:
            return tokens.replace(start, place, opposite)
        start = place
    return tokens.replace(start, place, opposite)


def _negate_description(tokens: Tokens, first: int, last: int, polarity: str) -> Edit:
    start = _phrase_start(tokens, tokens.degree_start(first), _HEDGES)
    said, before = tokens.text(first, last), tokens[start - 1]
    if tokens[first] in ("well", "much") and tokens[first + 1] == "worth":
        said = tokens.text(first + 1, last)
    if before == "be" and tokens[start - 2] == "to":
        raise Unsound("The opinion is part of an idiom.")
    if tokens[last] in ("issues", "problems", "trouble") and before in _HAVING:
        return tokens.replace(start, last, f"no {said}")
    if first == last and tokens[first] in STOP_WORDS and before != "always":
        raise Unsound("The opinion has no known opposite, and cannot be negated.")
    if before == "well":
        start, before = start - 1, tokens[start - 2]
    if before == "always" and negation.is_copula(tokens[start - 2]):
        return tokens.replace(start - 1, last, f"never {said}")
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
    general = _GENERAL_OPPOSITES[polarity]
    adverb = first == last and tag and tag.part == "r" and tokens[last].endswith("ly")
    if adverb and not tokens.is_break(start - 1):  # else it comments on the whole sentence
        return tokens.replace(start, last, general["ly"])
    opens = before in _DETERMINERS or joined or tokens.is_break(start - 1)
    if tag and tag.ending == "ing" and before not in _DETERMINERS:
        opens = False  # a verb with its object, as in "lacking flavor"
    before_noun = opens and not ends and (adjective or tokens.can_be(last, "a"))
    plain = first == last and tag is not None and tag.part == "a"
    if before_noun or (plain and (before in _LINKING_VERBS or not ends or not opens)):
        return tokens.replace(start, last, general.get(tag.ending if tag else "", general[""]))
    if plain:
        return tokens.replace(start, last, f"not {said}")
    amount = _phrase_start(tokens, start, _AMOUNTS)
    if tag and tag.part == "n" and tokens[amount - 1] in _HAVING and polarity == "negative":
        return tokens.replace(amount, last, f"no {said}")
    raise Unsound("The opinion has no known opposite, and cannot be negated.")


def _follows_copula(tokens: Tokens, place: int) -> bool:
    return any(negation.is_copula(tokens[p]) for p in range(max(0, place - 7), place))


def _phrase_start(tokens: Tokens, place: int, phrases: Sequence[str]) -> int:
    """Where the longest of the phrases begins that ends just before this place, if any does."""
    starts = (
        place - len(phrase)
        for phrase in map(str.split, phrases)
        if [tokens[p] for p in range(place - len(phrase), place)] == phrase
    )
    return min(starts, default=place)
