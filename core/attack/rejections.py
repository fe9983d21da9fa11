"""An attack's examples, and its rows without those that the user has rejected."""

from collections import defaultdict
from typing import Any, NamedTuple

from core.attack.results import ALL_KINDS
from core.runs.corrections import Corrections, uncorrected, with_changes
from core.runs.rows import ResultRow
from core.text.edits import Edit, apply_edits


class AdversarialExample(NamedTuple):
    text: str
    edits: list[dict[str, Any]]
    kinds: list[str]  # the kinds of edit that found it alone


def examples_of(row: ResultRow) -> list[AdversarialExample]:
    """Return each edited text that succeeded, starting with the row's `adversarial`."""
    if row["status"] != "success":
        return []
    edits_by_text = {row["adversarial"]: row.get("edits") or []}
    kinds_by_text = defaultdict(list)
    for kind, result in (row.get("by_kind") or {}).items():
        if result["edits"] and kind != ALL_KINDS:
            text = apply_edits(row["text"], (Edit(**edit) for edit in result["edits"]))
            edits_by_text.setdefault(text, result["edits"])
            kinds_by_text[text].append(kind)
    return [
        AdversarialExample(text, edits, kinds_by_text[text])
        for text, edits in edits_by_text.items()
    ]


def corrected_attack(row: ResultRow, corrections: Corrections) -> ResultRow:
    """Return the row without its rejected examples. It stays a success while one is left."""
    examples = examples_of(row := uncorrected(row))
    verdicts = corrections.of(row["id"], {"document": row["text"]}, (e.text for e in examples))
    if not (rejected := [example for example in examples if not verdicts.get(example.text, True)]):
        return row
    standing = [example for example in examples if example not in rejected]
    changes: ResultRow = {}
    if rejected[0] is examples[0]:  # The figures of the row were those of this example.
        text, edits = standing[0][:2] if standing else (row["text"], [])
        changes = {"adversarial": text, "edits": edits, "words_changed": None, "similarity": None}
        changes |= {"after": {}} if "after" in row else {}
    if not standing:
        changes |= {"status": "failed", "reason": "Its examples were rejected."}
    if by_kind := row.get("by_kind"):
        lost = {kind for example in rejected for kind in example.kinds}
        if not standing:
            lost.add(ALL_KINDS)
        changes["by_kind"] = {
            k: {**result, "edits": []} if k in lost else result for k, result in by_kind.items()
        }
    return with_changes(row, changes, (example.text for example in rejected))
