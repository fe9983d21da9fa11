"""Changes to a text, as character spans on the original."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_VOWEL_SOUND = re.compile(
    r"(?!uni(?![mn])|us[aeu]|ut[io]|eu|one|ubi|unan)[aeiou]|hon[eo]|hour|heir"
)


@dataclass(frozen=True, order=True)
class Edit:
    """`old` stands at [start:end] of the original text, and `new` takes its place."""

    start: int
    end: int
    old: str
    new: str


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    parts, position = [], 0
    for edit in sorted(edits):
        parts += [text[position : edit.start], edit.new]
        position = edit.end
    return "".join([*parts, text[position:]])


def moved(position: int, edits: Iterable[Edit]) -> int:
    """Where a character that no edit replaces stands after them."""
    return position + sum(len(e.new) - len(e.old) for e in edits if e.end <= position)


def match_case(new: str, old: str) -> str:
    if len(old) > 1 and old.isupper():
        return new.upper()
    return new[:1].upper() + new[1:] if old[:1].isupper() else new


def article_for(word: str) -> str:
    return "an" if _VOWEL_SOUND.match(word.lower()) else "a"
