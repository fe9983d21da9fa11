"""Finding an opinion's negator, taking it away, and adding one."""

import re

from core.probe.rules.tokens import Tokens, Unsound
from core.text.edits import Edit
from core.text.function_words import AUXILIARIES, COPULAS, DEGREE_WORDS, word_set
from core.text.lexicon import Tag, load_lexicon

_CONTRACTION = re.compile(
    r"(is|are|was|were|do|does|did|has|have|had|would|could|should|ca|wo)n'?t|(can)not"
)
_FULL_FORMS = {"ca": "can", "wo": "will"}
_PLAIN = {"not": "", "no": "", "never": "always", "without": "with", "nothing": "something"}
_HALF_NEGATORS = ("hardly", "barely", "rarely", "seldom", "neither", "nor", "none", "ain't")
_ADVERBS = DEGREE_WORDS | {"always"}
# These may stand between a negator and its opinion.
_BETWEEN = DEGREE_WORDS | COPULAS | {"a", "an", "the", "too", "that", "as", "all", "at", "always"}
_BETWEEN |= {"even", "much", "overly", "exactly", "any", "most", "my"}
_NEED_A_NEGATOR = word_set("ever even either anymore anything anywhere yet nor much")
_GO_WITH_THE_NEGATOR = word_set("at all that too so overly exactly")
_IDIOMS = ("beat", "wrong", "enough", "wait", "better", "happier", "more", "only", "believe", "go")
SUBJECTS = ("i", "we", "you", "they", "it", "he", "she")


def is_negator(token: str) -> bool:
    return token in _PLAIN or token in _HALF_NEGATORS or bool(_CONTRACTION.fullmatch(token))


def find_negator(tokens: Tokens, first: int, last: int) -> int | None:
    """In the opinion or just before it. One that is further off in its clause leaves doubt."""
    start = tokens.degree_start(first, _BETWEEN)
    near = [place for place in range(start - 1, last + 1) if is_negator(tokens[place])]
    if near:
        return near[-1]
    for place in range(first - 1, max(tokens.clause(first).start - 1, first - 6), -1):
        if tokens[place] in ("and", "only"):
            break
        if is_negator(tokens[place]):
            if first - place <= 2 and tokens.can_be(place + 1, "v"):
                return place
            raise Unsound("It is unclear whether the opinion is negated.")
    return None


def remove_negator(tokens: Tokens, place: int, last: int) -> list[Edit]:
    """`last` is the place of the opinion's last word."""
    token, rest = tokens[place], range(place + 1, tokens.clause(last).stop)
    if token in _HALF_NEGATORS or any(tokens[p] in _IDIOMS for p in range(place, last + 1)):
        raise Unsound("The negation is part of an idiom.")
    stranded = tokens.is_break(place + 1) or tokens[place + 1] == "being"
    stranded |= token in ("no", "nothing") and tokens[place - 1] in ("almost", "virtually")
    stranded |= token == "nothing" and tokens[place + 1] in ("like", "but", "short")
    stranded |= token == "without" and tokens[place + 1].endswith("ing")
    if stranded or any(tokens[p] in _NEED_A_NEGATOR for p in rest):
        raise Unsound("The sentence would not be English without its negation.")
    first, kept = place, _PLAIN.get(token, "")
    if match := _CONTRACTION.fullmatch(token):
        kept = _FULL_FORMS.get(match[1], match[1] or match[2])
    elif token == "not" and tokens[place - 1] in ("do", "does"):
        first, kept = place - 1, tokens[place - 1]
    after = place + 1
    while after < last and tokens[after] in _GO_WITH_THE_NEGATOR:
        after += 1
    following = "some" if tokens[after] == "any" else tokens.text(after, after)
    if kept in ("do", "does") and Tag("v") in load_lexicon().tag_shares(tokens[after]):
        third = "has" if tokens[after] == "have" else load_lexicon().inflect(tokens[after], "s")
        kept, following = "", third if kept == "does" else following
    edits = [tokens.replace(first, after, f"{kept} {following}".strip())]
    for p in range(after + 1, rest.stop):
        if (tokens[p], tokens[p + 1]) == ("at", "all"):
            edits.append(tokens.remove(p, p + 1))
        elif tokens[p] in ("any", "or"):
            edits.append(tokens.replace(p, p, "some" if tokens[p] == "any" else "and"))
    return edits


def is_copula(token: str) -> bool:
    return token in COPULAS or token.endswith(("'s", "'re", "'m"))


def is_finite_verb(tokens: Tokens, place: int) -> bool:
    start = tokens.degree_start(place, _ADVERBS)
    before = tokens[start - 1 - (tokens[start - 1] in ("also", "still", "actually"))]
    if not tokens.can_be(place, "v") or is_copula(before):
        return False
    if before in SUBJECTS or _is_auxiliary(before):
        return True
    tag = tokens.tag(place)
    if not tag or tag.part != "v" or tag.ending == "ing" or is_copula(tokens[place + 1]):
        return False
    if not tag.ending:  # as a plural's verb, or a command
        return not before.isalpha() or before.endswith("s") or before in ("and", "but")
    return before not in ("a", "an", "the", "to", "of", "with", "for", "get", "got", "gets")


def negate_verb(tokens: Tokens, place: int) -> Edit:
    """After an auxiliary if it has one, and otherwise with "do"."""
    start = tokens.degree_start(place, _ADVERBS)
    always = "always" in tokens.lowered[start:place]
    if always or _is_auxiliary(tokens[start - 1]):
        negator = "never" if always else "not"
        return tokens.replace(start, place, f"{negator} {tokens.text(place, place)}")
    readings = [pair for pair in load_lexicon().readings(tokens[place]) if pair[1].part == "v"]
    entry, tag = max(readings, key=lambda pair: pair[0].count)
    if tag.ending == "ing":
        raise Unsound("The opinion's verb cannot be negated.")
    support = {"": "do", "s": "does", "ed": "did"}[tag.ending]
    return tokens.replace(start, place, f"{support} not {entry.lemma}")


def _is_auxiliary(token: str) -> bool:
    return token in AUXILIARIES or token.endswith(("'d", "'ll", "'ve"))
