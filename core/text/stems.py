"""A text's words as stems, which ROUGE and the search for evidence compare."""

import re
import unicodedata
from functools import lru_cache

import regex

from core.text.function_words import STOP_WORDS
from core.text.spans import UNSPACED, words
from core.text.stemming import porter_stem

# Latin text is split as the published scores split it: only a-z and 0-9 count.
_OTHER_LETTER = rf"[\p{{L}}\p{{Nd}}--[\p{{Latin}}\p{{Lm}}0-9{UNSPACED}]]"
_ASCII_WORD = re.compile("[a-z0-9]+")
_STANDARD_WORD = regex.compile(
    rf"(?V1)[a-z0-9]+|[{UNSPACED}]|{_OTHER_LETTER}(?:{_OTHER_LETTER}|\p{{M}})*"
)


def rouge_words(text: str, accents: bool = False) -> list[str]:
    """Return the stems that ROUGE compares. With `accents`, a word such as Müller stays whole."""
    if text.isascii() and not accents:  # the same words, found in a third of the time
        return list(map(_stem, _ASCII_WORD.findall(text.lower())))
    text = unicodedata.normalize("NFC", text)
    tokens = words(text) if accents else _STANDARD_WORD.findall(text.lower())
    return list(map(_stem, tokens))


def content_stems(text: str) -> list[str]:
    return [_stem(word) for word in words(text) if word not in STOP_WORDS]


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    return porter_stem(word) if len(word) > 3 and word.isascii() else word
