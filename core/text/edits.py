"""Changes to a text, as character spans on the original."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

_VOWEL_SOUND = re.compile(
    r"(?!uni(?![mn])|us[aeu]|ut[io]|eu|one|ubi|unan)[aeiou]|hon[eo]|hour|heir"
)


@dataclass(frozen=True, order=True)
class Edit:
    """`old` stands at [start:end] of the original text, and `new` takes its place.

    An attack's edit has a `kind`, such as typo or synonym, and a rewording also has a `style`.
    Neither counts in comparisons.
    """

    start: int
    end: int
    old: str
    new: str
    kind: str = field(default="", compare=False)
    style: str = field(default="", compare=False)


def edit_fields(edits: Iterable[Edit]) -> list[dict[str, int | str]]:
    """Return the edits as a result file holds them. An empty `kind` or `style` is left out."""
    optional = ("kind", "style")
    return [{k: v for k, v in asdict(edit).items() if k not in optional or v} for edit in edits]


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    parts, position = [], 0
    for edit in sorted(edits):
        parts += [text[position : edit.start], edit.new]
        position = edit.end
    return "".join([*parts, text[position:]])


def moved(position: int, edits: Iterable[Edit]) -> int:
    """Return a character's offset after the edits, given its offset before them."""
    return position + sum(len(e.new) - len(e.old) for e in edits if e.end <= position)


def match_case(new: str, old: str) -> str:
    """Return `new` in capitals or with a first capital, if `old` is written so."""
    if len(old) > 1 and old.isupper():
        return new.upper()
    return new[:1].upper() + new[1:] if old[:1].isupper() else new


def article_for(word: str) -> str:
    return "an" if _VOWEL_SOUND.match(word.lower()) else "a"
