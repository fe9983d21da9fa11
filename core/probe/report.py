"""Accuracy and the Aspect Robustness Score, from rows with a polarity and a prediction."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from core.data.runner import ResultRow, Rows
from core.metrics.intervals import Estimate, estimate, percentage
from core.probe.aspects import NO_LABEL
from core.probe.rules.strategies import STRATEGIES
from core.text.labels import unlabelled_note

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class StrategyScores:
    """Over the originals that have such a probe. `ars` counts those right with it."""

    original_accuracy: Estimate
    accuracy: Estimate
    ars: Estimate
    drop: Estimate
    p_value: float  # of the drop, by Welch's t-test


@dataclass(frozen=True)
class ProbeReport:
    """`accuracy` is on the originals. `ars` counts those right together with all their probes."""

    rows: Sequence[ResultRow]
    accuracy: Estimate
    ars: Estimate
    p_value: float  # of the fall from `accuracy` to `ars`
    strategies: Mapping[str, StrategyScores]
    other_aspects: Mapping[str, Estimate]  # accuracy by none, agree, differ or mixed
    signature: str
    notes: tuple[str, ...] = ()

    def to_pandas(self) -> "pd.DataFrame":
        """A DataFrame of `rows`."""
        return Rows(self.rows).to_pandas()

    def to_dict(self) -> dict[str, Any]:
        """What `summlab probe score --json` prints."""
        return {
            "n": len(self.rows),
            "accuracy": asdict(self.accuracy),
            "ars": asdict(self.ars),
            "p_value": self.p_value,
            "strategies": {
                name: {**asdict(scores), "drop": scores.drop.to_dict()}
                for name, scores in self.strategies.items()
            },
            "other_aspects": {
                name: asdict(accuracy) for name, accuracy in self.other_aspects.items()
            },
            "signature": self.signature,
            "notes": list(self.notes),
        }


def is_right(row: ResultRow) -> bool:
    return bool(row["prediction"] == row["polarity"])


def group_units(rows: Sequence[ResultRow]) -> list[list[ResultRow]]:
    """Each original, followed by its probes. A unit with a bad row is left out whole."""
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["strategy"] != "original"):
        groups[row["source_id"]].append(row)
    return [
        unit
        for unit in groups.values()
        if unit[0]["strategy"] == "original" and not any("error" in row for row in unit)
    ]


def build_report(
    rows: Sequence[ResultRow], seed: int = 0, partial: Collection[str] = ()
) -> ProbeReport | None:
    """None if no unit is whole. Units in `partial` lack probes, and would pass too easily."""
    if not (units := [unit for unit in group_units(rows) if unit[0]["source_id"] not in partial]):
        return None
    right = [is_right(unit[0]) for unit in units]
    passed = [all(map(is_right, unit)) for unit in units]
    strategies = {}
    for strategy in STRATEGIES[1:]:
        pairs = [
            (is_right(u[0]), is_right(r)) for u in units for r in u if r["strategy"] == strategy
        ]
        if pairs:
            strategies[strategy] = _strategy_scores(pairs, seed)
    notes = []
    if left_out := len(rows) - sum(map(len, units)):
        notes.append(
            f"{left_out} of {len(rows)} rows are left out, since they or another of their unit "
            "are invalid, or part of their unit is missing."
        )
    answers = [str(row["prediction"]) for row in rows]
    if replies := [a[len(NO_LABEL) :] for a in answers if a.startswith(NO_LABEL.strip())]:
        notes.append(f"{unlabelled_note(replies, len(rows))} They count as wrong answers.")
    if not strategies:
        notes.append("There are no probes, so ARS is plain accuracy: run `probe generate` first.")
    if guessed := sum(unit[0].get("labelled_by") == "tagger" for unit in units):
        notes.append(f"The polarities of {guessed} originals are model-labelled, by the tagger.")
    return ProbeReport(
        rows, percentage(right), percentage(passed), welch_p_value(right, passed), strategies,
        _by_other_aspects([unit[0] for unit in units]), rows[0]["signature"], tuple(notes),
    )  # fmt: skip


def welch_p_value(first: Sequence[bool], second: Sequence[bool]) -> float:
    from scipy import stats  # slow to import

    moments = []
    for hits in (first, second):
        n, share = len(hits), sum(hits) / len(hits)
        moments += [share, math.sqrt(share * (1 - share) * n / max(1, n - 1)), n]
    if len(first) < 2 or moments[0] == moments[3]:
        return 1.0
    if moments[1] == moments[4] == 0:
        return 0.0
    return float(stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue)


def _strategy_scores(pairs: Sequence[tuple[bool, bool]], seed: int) -> StrategyScores:
    before, after = zip(*pairs, strict=True)
    return StrategyScores(
        original_accuracy=percentage(before),
        accuracy=percentage(after),
        ars=percentage(list(map(all, pairs))),
        drop=estimate([100 * (first - second) for first, second in pairs], seed),
        p_value=welch_p_value(before, after),
    )


def _by_other_aspects(originals: Sequence[ResultRow]) -> dict[str, Estimate]:
    by_sentence = defaultdict(list)
    for row in originals:
        by_sentence[row["sentence"]].append(row)
    hits: dict[str, list[bool]] = {"none": [], "agree": [], "differ": [], "mixed": []}
    for group in by_sentence.values():
        for row in group:
            same = sum(other["polarity"] == row["polarity"] for other in group) - 1
            kind = "agree" if same == len(group) - 1 else "mixed" if same else "differ"
            hits[kind if len(group) > 1 else "none"].append(is_right(row))
    return {kind: percentage(group) for kind, group in hits.items() if group}
