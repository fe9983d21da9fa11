"""What an attack did to a summary, in words. It compares words, names and numbers."""

import re
from collections.abc import Sequence

from core.faithfulness.facts import find_missing, known_forms
from core.text.edits import Edit
from core.text.function_words import STOP_WORDS
from core.text.spans import sentences, words

# The gravest first.
CHANGES = {
    "invented": "a fact was invented",
    "lost": "a fact was lost",
    "added": "something was added from the text",
    "reworded": "it was only reworded",
    "copied": "only the edits were copied",
    "none": "it stayed the same",
}
_STEM = 5  # letters


def describe_change(
    document: str, edits: Sequence[Edit], before: str, after: str
) -> tuple[str, str]:
    """Return a key of CHANGES, and sentences that say how the summary changed."""
    if after == before:
        return "none", "The summary stayed the same."
    # An edit that the summary copied is neither a loss nor an invention.
    old, new = (_undone(summary, edits) for summary in (before, after))
    if words(old) == words(new):
        return "copied", "The summary only copied the edits, and says the same."
    invented = _missing(new, f"{document}\n{old}")
    differences = {
        "invented": ("It now states what the text does not", invented),
        "lost": ("It lost", _missing(old, new)),
        "added": ("It gained", [part for part in _missing(new, old) if part not in invented]),
    }
    descriptions = {
        change: f"{opening}: {', '.join(f'“{part}”' for part in parts)}."
        for change, (opening, parts) in differences.items()
        if parts
    }
    if not descriptions:
        return "reworded", "The summary is reworded, but keeps its names, numbers and topics."
    return next(iter(descriptions)), " ".join(descriptions.values())


def _undone(summary: str, edits: Sequence[Edit]) -> str:
    """Return the summary with each edit's new words turned back into the old ones."""
    for edit in edits:
        if new := words(edit.new):
            pattern = r"\W+".join(map(re.escape, new))
            summary = re.sub(rf"(?i)\b{pattern}\b", edit.old.replace("\\", r"\\"), summary)
    return summary


def _missing(summary: str, other: str) -> list[str]:
    """Return the summary's sentences that `other` mostly lacks, and its other lost facts."""
    known, stems, missing = known_forms(other), _stems(other), []
    for sentence in sentences(summary):
        if 2 * len(_stems(sentence) - stems) > len(_stems(sentence)):
            missing.append(sentence.rstrip(". "))
        else:
            missing += [fact.span.of(sentence) for fact in find_missing(sentence, known)]
    return list(dict.fromkeys(missing))


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in words(text) if word not in STOP_WORDS}
