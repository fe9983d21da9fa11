"""Reading stored attacks back, and trying them on the same victim or on another."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from core.attack.victims import Victim, load_victim
from core.data.reader import Source, read_table
from core.errors import InputError
from core.metrics.intervals import Estimate, percentage
from core.models.names import ModelName
from core.text.labels import map_label, require_label

log = logging.getLogger(__name__)

_NEEDED = ("status", "text", "adversarial", "label")

Texts = tuple[str, str | None]  # a text, and the second of a pair


@dataclass(frozen=True)
class StoredAttack:
    label: str
    original: Texts
    success: Texts | None


def read_attacks(source: Source, limit: int | None = None) -> list[StoredAttack]:
    table = read_table(source, limit=limit, expected_columns=_NEEDED)
    rows = [row.values for row in table.rows if row.values.get("status") != "invalid"]
    attacks = list(map(_attack, filter(_is_whole, rows)))
    if not attacks:
        raise InputError(f"{table.name} is not what `summlab attack` writes for a classifier.")
    if damaged := len(rows) - len(attacks):
        log.warning("%d rows of %s are not whole attacks, and are left out.", damaged, table.name)
    return attacks


def _is_whole(row: Mapping[str, Any]) -> bool:
    texts = ("status", "text", "adversarial", *(("context", "side") if row.get("context") else ()))
    filled = all(isinstance(row.get(name), str) and row[name] for name in texts)
    return filled and row.get("label") not in (None, "")


def _attack(row: Mapping[str, Any]) -> StoredAttack:
    def texts(attacked: str) -> Texts:
        context = row.get("context") or None
        return (
            (context, attacked) if context and row["side"] == "hypothesis" else (attacked, context)
        )

    success = texts(row["adversarial"]) if row["status"] == "success" else None
    return StoredAttack(str(row["label"]), texts(row["text"]), success)


def replay_attacks(
    source: Source,
    victim: ModelName | Victim,
    *,
    label_map: Mapping[str, str] | None = None,
    limit: int | None = None,
    device: str = "auto",
) -> dict[str, Estimate]:
    """Try the stored results of `attack_file` on a classifier, as `summlab replay` does.

    Returns:
        `clean_accuracy`; `accuracy_under_attack`, with each success in its original's place; and
        `transfer_rate`, the share of successes that fool this victim, of those whose original
        it gets right.

    Raises:
        InputError: The rows are not attacks on a classifier, or their labels are not the victim's.
        ModelError: The victim cannot be loaded or run.
    """
    attacks = read_attacks(source, limit)
    model = load_victim(victim, precision="fp32", device=device)

    def is_right(texts: tuple[str, str | None], label: str) -> bool:
        scores = list(model.predict(*texts).values())
        return scores[require_label(map_label(label, label_map or {}), model.labels)] == max(scores)

    clean, attacked, fooled = [], [], []
    for attack in attacks:
        clean.append(is_right(attack.original, attack.label))
        attacked.append(is_right(attack.success, attack.label) if attack.success else clean[-1])
        if attack.success and clean[-1]:
            fooled.append(not attacked[-1])
    shares = {"clean_accuracy": clean, "accuracy_under_attack": attacked, "transfer_rate": fooled}
    return {name: percentage(hits) for name, hits in shares.items() if hits}
