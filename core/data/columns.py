"""Which column holds what."""

import re
from collections.abc import Iterable, Mapping, Sequence

from core.errors import InputError

# A role's own name comes first, and wins over the others.
USUAL_NAMES = {
    "id": ("id", "docid", "documentid", "articleid", "uid", "guid"),
    "document": (
        *("document", "article", "text", "source", "content", "body", "input", "doc", "documents"),
        *("dialogue", "description", "story", "report", "src", "fulltext", "articletext"),
        "sourcetext",
    ),
    "reference": (
        *("reference", "summary", "highlights", "abstract", "target", "tldr", "gold", "ref"),
        *("references", "referencesummary", "goldsummary", "tgt"),
    ),
    "prediction": (
        *("prediction", "candidate", "hypothesis", "output", "generated", "pred", "predictions"),
        *("generatedsummary", "predictedsummary", "system", "summary"),
    ),
    "text": (
        *("text", "sentence", "review", "premise", "sentence1", "text1", "texta", "content"),
        *("document", "article", "body", "input", "comment", "tweet"),
    ),
    "text_pair": ("textpair", "hypothesis", "sentence2", "text2", "textb"),
    "term": ("term", "aspect", "aspectterm", "target", "aspectword", "entity", "feature"),
    "from": ("from", "start", "begin", "termstart", "aspectstart", "startchar"),
    "to": ("to", "end", "termend", "aspectend", "endchar"),
    "label": ("label", "labels", "goldlabel", "class", "category", "sentiment", "polarity"),
}
# These often name a row's origin or blurb, so they give way to any other match.
_WEAK_NAMES = ("source", "description", "system")


def plain_name(column: object) -> str:
    return re.sub(r"[\W_]+", "", str(column)).casefold()


def column_named(name: str, columns: Sequence[str]) -> str | None:
    """As written, or else the one column that differs only in case or spacing."""
    alike = [column for column in columns if plain_name(column) == plain_name(name)]
    return name if name in columns else alike[0] if len(alike) == 1 else None


def chosen_columns(
    columns: Mapping[str, str | None] | None, roles: Iterable[str]
) -> dict[str, str]:
    """The columns that the user named, by role."""
    chosen = {role: name for role, name in (columns or {}).items() if name is not None}
    if unknown := chosen.keys() - set(roles):
        raise InputError(f"Unknown role {min(unknown)!r}: use {', '.join(dict.fromkeys(roles))}.")
    return chosen


def find_columns(
    columns: Sequence[str],
    required: Sequence[str],
    optional: Sequence[str],
    chosen: Mapping[str, str | None],
    source: str,
    flags: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Each role's column: the one chosen by the user, else the one with a usual name.

    `flags` has the command's own word for a role, where that differs.
    """
    listing = f"Its columns are: {', '.join(map(repr, columns))}."
    found = {}
    for role, name in chosen.items():
        if name is not None:
            if (column := column_named(name, columns)) is None:
                raise InputError(f"{source} has no column {name!r}. {listing}")
            found[role] = column
    for role in USUAL_NAMES:
        if role in found or role not in (*required, *optional):
            continue
        word = (flags or {}).get(role, role)
        matches = _usual_matches(role, word, [c for c in columns if c not in found.values()])
        advice = f"{listing} Name one with --{word.replace('_', '-')}-column."
        if len(matches) > 1:
            options = " or ".join(map(repr, matches))
            raise InputError(f"In {source}, the {word} could be {options}. {advice}")
        if matches:
            found[role] = matches[0]
        elif role in required:
            raise InputError(f"{source} has no {word} column. {advice}")
    return found


def _usual_matches(role: str, word: str, columns: Sequence[str]) -> list[str]:
    matches = [column for column in columns if plain_name(column) in USUAL_NAMES[role]]
    exact = [column for column in matches if plain_name(column) == plain_name(word)]
    strong = [column for column in matches if plain_name(column) not in _WEAK_NAMES]
    return exact or strong or matches
