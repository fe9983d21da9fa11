"""Reading back what `summlab attack` wrote about a classifier."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from core.attack.rejections import corrected_attack, examples_of
from core.data.reader import DataSource, announce, read_table
from core.data.records import InputRow, InputRows
from core.errors import InputError
from core.runs.corrections import Corrections

NEEDED_COLUMNS = ("status", "text", "adversarial", "label")

TextPair = tuple[str, str | None]  # a text, and the second of a pair


@dataclass(frozen=True, kw_only=True)
class StoredAttack(InputRow):
    """One row of an attack.

    Attributes:
        examples: The edited texts that succeeded, starting with the row's `adversarial`.
        edited: The edited text that succeeded, or else the one that came nearest.
        added_sentence: The sentence that an edit appended, if one did.
        frame: The words that an edit put before the text, if one did.
    """

    label: str = ""
    original: TextPair = ("", None)
    examples: tuple[TextPair, ...] = ()
    edited: TextPair = ("", None)
    added_sentence: str = ""
    frame: str = ""
    rejected: tuple[str, ...] = ()

    @property
    def success(self) -> TextPair | None:
        return self.examples[0] if self.examples else None

    @property
    def inputs(self) -> tuple[str | None, ...]:
        return self.label, *self.original, *(text for pair in self.examples for text in pair)


def read_attacks(
    source: DataSource,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    corrections: Corrections | None = None,
) -> InputRows[StoredAttack]:
    """Return a record for each row. One that holds no whole attack has its `problem` set."""
    table = read_table(
        source, limit=limit, sample=sample, seed=seed, expected_columns=NEEDED_COLUMNS
    )
    attacks = [_attack(number, dict(row.values), corrections) for number, row in table.numbered()]
    if all(attack.problem for attack in attacks):
        raise InputError(f"{table.name} is not what `summlab attack` writes for a classifier.")
    announce(table.describe({"attacks": NEEDED_COLUMNS}, unused=False))
    return InputRows(attacks, table, {})


def _is_whole(row: Mapping[str, Any]) -> bool:
    texts = ("status", "text", "adversarial", *(("context", "side") if row.get("context") else ()))
    filled = all(isinstance(row.get(name), str) and row[name] for name in texts)
    return filled and row["status"] != "invalid" and row.get("label") not in (None, "")


def _attack(number: int, row: dict[str, Any], corrections: Corrections | None) -> StoredAttack:
    row["id"] = str(number) if row.get("id") in (None, "") else row["id"]
    if not _is_whole(row):
        problem = row.get("error") or "It is not a whole attack."
        return StoredAttack(number=number, id=row["id"], problem=str(problem))
    for name in ("edits", "by_kind", "corrections", "uncorrected"):  # A spreadsheet holds JSON.
        if isinstance(row.get(name), str):
            row[name] = json.loads(row[name] or "null")
    row = corrected_attack(row, corrections) if corrections else row

    def texts(attacked: str) -> TextPair:
        context = row.get("context") or None
        if context and row["side"] == "hypothesis":
            return context, attacked
        return attacked, context

    edits = row["edits"] if isinstance(row.get("edits"), list) else []
    written = {e.get("kind"): str(e.get("new") or "") for e in edits if isinstance(e, dict)}
    return StoredAttack(
        number=number,
        id=row["id"],
        other_cells=row if "input_digest" in row else {},
        label=str(row["label"]),
        original=texts(row["text"]),
        examples=tuple(texts(example.text) for example in examples_of(row)),
        edited=texts(row["adversarial"]),
        added_sentence=written.get("sentence", "").lstrip(". "),
        frame=written.get("framing", "").rpartition(" ")[0],
        rejected=tuple(row.get("corrections") or ()),
    )
