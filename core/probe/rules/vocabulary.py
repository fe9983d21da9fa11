"""Opinion words and set phrases, with their polarities and opposites."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from core.probe.rules.tokens import Tokens
from core.text.lexicon import load_lexicon, read_word_list

_SIGNS = {"+": "positive", "-": "negative", "0": None}
_PREFIXES = ("un", "in", "im", "dis")


class Opinion(NamedTuple):
    polarity: str | None  # None if it depends on the aspect, as that of "long" does
    opposite: str


@cache
def _table(name: str, separator: str) -> dict[str, Opinion]:
    lines = read_word_list(name).splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {
        entry: Opinion(_SIGNS[sign], opposite)
        for sign, opposite, entries in rows
        for entry in entries.split(separator)
    }


def _words() -> dict[str, Opinion]:
    return _table("opinions.tsv", " ")


def is_listed(word: str) -> bool:
    return word in _words()


def usual_polarity(word: str) -> str | None:
    return _words()[word].polarity if is_listed(word) else None


def opposite_word(word: str) -> str | None:
    """Return a word's opposite from our list, or an antonym that differs by a prefix, or None.

    WordNet's other antonyms are too often of another sense.
    """
    if is_listed(word):
        return _words()[word].opposite
    lexicon = load_lexicon()
    if word == "like":  # "unlike" is the opposite of its adjective alone
        return None
    bare = [word.removeprefix(prefix) for prefix in _PREFIXES if word.startswith(prefix)]
    for other in (*bare, *(prefix + word for prefix in _PREFIXES)):
        entries = [entry for entry, tag in lexicon.readings(other) if tag.part == "a"]
        is_attested = any(entry.count or other in bare for entry in entries)
        if is_attested and lexicon.are_antonyms(word, other):
            return other
    return None


def set_phrases(tokens: Tokens) -> Iterator[tuple[int, int, Opinion]]:
    """Yield each listed phrase's first token, last token and opinion. The longest match wins."""
    table, first = _table("opinion_phrases.tsv", "|"), 0
    longest = max(phrase.count(" ") for phrase in table)
    while first < len(tokens.lowered):
        for last in range(min(first + longest, len(tokens.lowered) - 1), first - 1, -1):
            if opinion := table.get(" ".join(tokens.lowered[first : last + 1])):
                yield first, last, opinion
                first = last
                break
        first += 1
