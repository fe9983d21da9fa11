"""Porter's (1980) stemmer, with the departures from the paper that ROUGE inherits from NLTK.

Importing NLTK takes longer than scoring a few thousand summaries. A test holds the two equal.
"""

import re
from collections.abc import Mapping

from core.text.function_words import word_set

_IRREGULAR = {
    **{word: word for word in ("sky", "news", "howe", "proceed", "exceed", "succeed")},
    **{word + s: word for word in ("inning", "outing", "canning") for s in ("", "s")},
    **{"skies": "sky", "dying": "die", "lying": "lie", "tying": "tie"},
}


def _rules(*lines: str) -> dict[str, str]:
    """Parse rules written as suffix:replacement. A suffix alone is removed."""
    return {old: new for old, _, new in (rule.partition(":") for rule in word_set(*lines))}


_STEP_2 = _rules(
    "ational:ate tional:tion enci:ence anci:ance izer:ize bli:ble entli:ent eli:e ousli:ous",
    "ization:ize ation:ate ator:ate alism:al iveness:ive fulness:ful ousness:ous aliti:al",
    "iviti:ive biliti:ble fulli:ful",
)
_STEP_3 = _rules("icate:ic ative alize:al iciti:ic ical:ic ful ness")
_STEP_4 = _rules("al ance ence er ic able ible ant ement ment ent ou ism ate iti ous ive ize")
_INFLECTED = re.compile(r"(.+?)(?:ed|ing)")


def porter_stem(word: str) -> str:
    """Return the stem of a lower-case word of three letters or more."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    word = _uninflected(word)
    if word.endswith("y") and len(word) > 2 and _shape(word)[-2] == "c":
        word = f"{word[:-1]}i"
    word = _replaced(word, {"alli": "al"}, 1)
    if word.endswith("logi") and _measure(word[:-3]):
        word = word[:-1]
    word = _replaced(_replaced(word, _STEP_2, 1), _STEP_3, 1)
    word = _replaced(word, {"ion": ""} if word.endswith(("sion", "tion")) else _STEP_4, 2)
    if word.endswith("e") and _measure(word[:-1]) > _ends_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word[:-1]) > 1 else word


def _uninflected(word: str) -> str:
    """Remove -s, -ed and -ing, as in Porter's steps 1a and 1b."""
    if word.endswith(("sses", "ies")):
        word = word[:-1] if word[1:] == "ies" else word[:-2]
    elif not word.endswith("ss"):
        word = word.removesuffix("s")
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return _replaced(word, {"eed": "ee"}, 1)
    if not (match := _INFLECTED.fullmatch(word)) or "v" not in _shape(stem := match[1]):
        return word
    if stem[-2:-1] == stem[-1] and _shape(stem)[-1] == "c":
        return stem if stem[-1] in "lsz" else stem[:-1]
    lost_e = stem.endswith(("at", "bl", "iz")) or (_measure(stem) == 1 and _ends_short(stem))
    return f"{stem}e" if lost_e else stem


def _replaced(word: str, suffixes: Mapping[str, str], least_measure: int) -> str:
    """Replace the word's longest listed suffix, if the stem has at least `least_measure`."""
    for cut in range(max(0, len(word) - 7), len(word)):
        if (new := suffixes.get(word[cut:])) is not None:
            return word[:cut] + new if _measure(word[:cut]) >= least_measure else word
    return word


def _shape(word: str) -> str:
    """Return a c for each consonant and a v for each vowel. After a consonant, y is a vowel."""
    kinds = [""]
    for letter in word:
        kinds.append("v" if letter in "aeiou" or (letter == "y" and kinds[-1] == "c") else "c")
    return "".join(kinds)


def _measure(stem: str) -> int:
    """Return Porter's measure: how often a consonant follows a vowel."""
    return _shape(stem).count("vc")


def _ends_short(stem: str) -> bool:
    """Say whether the last syllable is like that of "hop", which a final e would lengthen."""
    shape = _shape(stem)
    return shape == "vc" or (shape.endswith("cvc") and stem[-1] not in "wxy")
