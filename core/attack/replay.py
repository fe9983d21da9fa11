"""Reading stored attacks back, and trying them on the same victim or on another."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from core.attack.base_victim import Context, Victim, is_right
from core.attack.victims import load_any_victim
from core.data.reader import Source, announce, read_table
from core.errors import InputError
from core.metrics.intervals import Estimate, percentage
from core.models.names import ModelName
from core.text.labels import map_label, unlabelled_note

log = logging.getLogger(__name__)

_NEEDED = ("status", "text", "adversarial", "label")

Texts = tuple[str, str | None]  # a text, and the second of a pair


@dataclass(frozen=True)
class StoredAttack:
    label: str
    original: Texts
    success: Texts | None
    edited: Texts  # the success, or else the nearest miss
    added_sentence: str = ""  # among its edits


def read_attacks(
    source: Source, limit: int | None = None, sample: int | None = None, seed: int = 0
) -> list[StoredAttack]:
    table = read_table(source, limit=limit, sample=sample, seed=seed, expected_columns=_NEEDED)
    rows = [row.values for row in table.rows if row.values.get("status") != "invalid"]
    attacks = list(map(_attack, filter(_is_whole, rows)))
    if not attacks:
        raise InputError(f"{table.name} is not what `summlab attack` writes for a classifier.")
    announce(table.describe({"attacks": _NEEDED}, unused=False))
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

    edited = texts(row["adversarial"])
    success = edited if row["status"] == "success" else None
    edits = row["edits"] if isinstance(row.get("edits"), list) else []
    added = (e.get("new") for e in edits if isinstance(e, dict) and e.get("kind") == "sentence")
    sentence = str(next(added, None) or "").lstrip(". ")
    return StoredAttack(str(row["label"]), texts(row["text"]), success, edited, sentence)


def replay_attacks(
    source: Source,
    victim: ModelName | Victim,
    *,
    label_map: Mapping[str, str] | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    device: str = "auto",
    labels: Sequence[str] = (),
    prompt: str | None = None,
) -> dict[str, Estimate]:
    """Try the stored results of `attack_file` on a classifier, as `summlab replay` does.

    `victim`, `labels` and `prompt` are as in `load_victim`, and `limit`, `sample` and `seed` as in
    `summarize_file`.

    Returns:
        `clean_accuracy`; `accuracy_under_attack`, with each success in its original's place; and
        `transfer_rate`, the share of successes that fool this victim, of those whose original
        it gets right.

    Raises:
        InputError: The rows are not attacks on a classifier, or their labels are not the victim's.
        ModelError: The victim cannot be loaded or run.
    """
    attacks = read_attacks(source, limit, sample, seed)
    stored = sorted({map_label(attack.label, label_map or {}) for attack in attacks})
    settings = {"precision": "fp32", "device": device, "prompt": prompt}
    model = load_any_victim(victim, "", "classify", labels, stored, **settings)
    assert isinstance(model, Victim)
    if model.language_model:
        model.language_model.announce(sum(1 + bool(a.success) for a in attacks), always=True)
    unlabelled = []

    def answers_rightly(texts: tuple[str, str | None], label: str) -> bool:
        (verdict,) = model.query([texts[0]], Context(texts[1], "premise"), exact=True)
        if verdict.unlabelled_reply is not None:
            unlabelled.append(verdict.unlabelled_reply)
        return is_right(verdict, map_label(label, label_map or {}))

    clean, attacked, fooled = [], [], []
    for attack in attacks:
        clean.append(answers_rightly(attack.original, attack.label))
        attacked.append(
            answers_rightly(attack.success, attack.label) if attack.success else clean[-1]
        )
        if attack.success and clean[-1]:
            fooled.append(not attacked[-1])
    if unlabelled:
        total = sum(1 + bool(attack.success) for attack in attacks)
        log.warning("%s They count as wrong answers.", unlabelled_note(unlabelled, total))
    shares = {"clean_accuracy": clean, "accuracy_under_attack": attacked, "transfer_rate": fooled}
    return {name: percentage(hits) for name, hits in shares.items() if hits}
