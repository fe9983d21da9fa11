"""Trying stored adversarial texts on a victim: the same one to verify, another for transfer."""

from collections.abc import Mapping
from pathlib import Path

from core.attack.catalog import VictimName, load_victim
from core.attack.labels import map_label, require_label
from core.attack.stored import read_attacks
from core.attack.victim import Victim
from core.metrics.intervals import Estimate, percentage


def replay_attacks(
    source: str | Path,
    victim: VictimName | Victim,
    *,
    label_map: Mapping[str, str] | None = None,
    limit: int | None = None,
    device: str = "auto",
) -> dict[str, Estimate]:
    """Accuracy on the originals, and with each success in its original's place.

    `transfer_rate` is the share of successes that fool this victim, among those whose original it
    gets right.
    """
    attacks = read_attacks(source, limit)
    if not isinstance(victim, Victim):
        victim = load_victim(victim, precision="fp32", device=device)
    model = victim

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
