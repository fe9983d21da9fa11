"""Reading back what `attack_file` wrote about a classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.data.reader import read_table
from core.errors import InputError

_NEEDED = ("status", "text", "adversarial", "label")

Texts = tuple[str, str | None]  # a text, and the second of a pair


@dataclass(frozen=True)
class StoredAttack:
    label: str
    original: Texts
    success: Texts | None


def read_attacks(source: str | Path, limit: int | None = None) -> list[StoredAttack]:
    table = read_table(source, limit=limit, expected_columns=_NEEDED)
    rows = [row.values for row in table.rows if row.values.get("status") != "invalid"]
    attacks = [_attack(row) for row in rows if all(row.get(name) for name in _NEEDED)]
    if not attacks:
        raise InputError(f"{table.name} is not what `summlab attack` writes for a classifier.")
    return attacks


def _attack(row: Mapping[str, Any]) -> StoredAttack:
    def texts(attacked: str) -> Texts:
        context = row.get("context") or None
        return (
            (context, attacked) if context and row["side"] == "hypothesis" else (attacked, context)
        )

    success = texts(row["adversarial"]) if row["status"] == "success" else None
    return StoredAttack(str(row["label"]), texts(row["text"]), success)
