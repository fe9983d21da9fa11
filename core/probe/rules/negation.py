"""Finding an opinion's negator, taking it away, and adding one."""

import re

from core.probe.probes import Unsound
from core.probe.rules.tokens import Tokens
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
    """Return the index of the negator in or just before an opinion, or None if there is none.

    A negator further back in the clause may not apply to the opinion, so it raises `Unsound`.
    """
    start = tokens.degree_start(first, _BETWEEN)
    near = [index for index in range(start - 1, last + 1) if is_negator(tokens[index])]
    if near:
        return near[-1]
    for index in range(first - 1, max(tokens.clause(first).start - 1, first - 6), -1):
        if tokens[index] in ("and", "only"):
            break
        if is_negator(tokens[index]):
            if first - index <= 2 and tokens.can_be(index + 1, "v"):
                return index
            raise Unsound("It is unclear whether the opinion is negated.")
    return None


def remove_negator(tokens: Tokens, negator: int, last: int) -> list[Edit]:
    """Return edits that undo a negation. `last` is the index of the opinion's last word."""
    token, rest = tokens[negator], range(negator + 1, tokens.clause(last).stop)
    if token in _HALF_NEGATORS or any(tokens[i] in _IDIOMS for i in range(negator, last + 1)):
        raise Unsound("The negation is part of an idiom.")
    stranded = tokens.is_break(negator + 1) or tokens[negator + 1] == "being"
    stranded |= token in ("no", "nothing") and tokens[negator - 1] in ("almost", "virtually")
    stranded |= token == "nothing" and tokens[negator + 1] in ("like", "but", "short")
    stranded |= token == "without" and tokens[negator + 1].endswith("ing")
    if stranded or any(tokens[i] in _NEED_A_NEGATOR for i in rest):
        raise Unsound("The sentence would not be English without its negation.")
    first, kept = negator, _PLAIN.get(token, "")
    if match := _CONTRACTION.fullmatch(token):
        kept = _FULL_FORMS.get(match[1], match[1] or match[2])
    elif token == "not" and tokens[negator - 1] in ("do", "does"):
        first, kept = negator - 1, tokens[negator - 1]
    after = negator + 1
    while after < last and tokens[after] in _GO_WITH_THE_NEGATOR:
        after += 1
    following = "some" if tokens[after] == "any" else tokens.text(after, after)
    if kept in ("do", "does") and Tag("v") in load_lexicon().tag_shares(tokens[after]):
        third = "has" if tokens[after] == "have" else load_lexicon().inflect(tokens[after], "s")
        kept, following = "", third if kept == "does" else following
    edits = [tokens.replace(first, after, f"{kept} {following}".strip())]
    for i in range(after + 1, rest.stop):
        if (tokens[i], tokens[i + 1]) == ("at", "all"):
            edits.append(tokens.remove(i, i + 1))
        elif tokens[i] in ("any", "or"):
            edits.append(tokens.replace(i, i, "some" if tokens[i] == "any" else "and"))
    return edits


def is_copula(token: str) -> bool:
    return token in COPULAS or token.endswith(("'s", "'re", "'m"))


def is_finite_verb(tokens: Tokens, index: int) -> bool:
    start = tokens.degree_start(index, _ADVERBS)
    before = tokens[start - 2 if tokens[start - 1] in ("also", "still", "actually") else start - 1]
    if not tokens.can_be(index, "v") or is_copula(before):
        return False
    tag = tokens.tag(index)
    if before in ("has", "have", "had") and tag and tag.part == "a" and not tag.ending:
        return False  # as in "has free parking"
    if before in SUBJECTS or _is_auxiliary(before):
        return True
    if not tag or tag.part != "v" or tag.ending == "ing" or is_copula(tokens[index + 1]):
        return False
    if not tag.ending:  # as a plural's verb, or a command
        return not before.isalpha() or before.endswith("s") or before in ("and", "but")
    return before not in ("a", "an", "the", "to", "of", "with", "for", "get", "got", "gets")


def negate_verb(tokens: Tokens, verb: int) -> Edit:
    """Return an edit that negates a verb, after its auxiliary or else with "do"."""
    start = tokens.degree_start(verb, _ADVERBS)
    always = "always" in tokens.lowered[start:verb]
    if always or _is_auxiliary(tokens[start - 1]):
        negator = "never" if always else "not"
        return tokens.replace(start, verb, f"{negator} {tokens.text(verb, verb)}")
    readings = [pair for pair in load_lexicon().readings(tokens[verb]) if pair[1].part == "v"]
    entry, tag = max(readings, key=lambda pair: pair[0].count)
    if tag.ending == "ing":
        raise Unsound("The opinion's verb cannot be negated.")
    support = {"": "do", "s": "does", "ed": "did"}[tag.ending]
    return tokens.replace(start, verb, f"{support} not {entry.lemma}")


def _is_auxiliary(token: str) -> bool:
    return token in AUXILIARIES or token.endswith(("'d", "'ll", "'ve"))
