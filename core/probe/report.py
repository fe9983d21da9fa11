"""Accuracy and the Aspect Robustness Score, from rows with a polarity and a prediction."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from core.metrics.intervals import Estimate, estimate_gap
from core.probe.aspects import NO_LABEL
from core.probe.probes import STRATEGIES
from core.runs.corrections import Corrections, uncorrected, with_changes
from core.runs.rows import HasRows, ResultRow
from core.runs.run import Basis, Run
from core.runs.suite import Suite
from core.text.labels import unlabelled_note


@dataclass(frozen=True)
class StrategyScores:
    """Holds one strategy's figures. `ars` is the share right on both original and probe."""

    original_accuracy: Estimate
    accuracy: Estimate
    ars: Estimate
    drop: Estimate
    p_value: float  # of the drop, by Welch's t-test


@dataclass(frozen=True, kw_only=True, eq=False)
class ProbeRun(Run):
    """Scores rows by unit. A unit is an original sentence together with its probes.

    Attributes:
        cut_units: The units that lack some of their probes, and so would pass too easily.
    """

    cut_units: Collection[str] = ()
    measures_every_row = False

    @cached_property
    def units(self) -> dict[str, list[ResultRow]]:
        """The units that are whole, by id."""
        standing = [row for row in self.inputs if not row.get("rejected")]
        units = {unit[0]["source_id"]: unit for unit in group_units(standing)}
        return {name: unit for name, unit in units.items() if name not in self.cut_units}

    @cached_property
    def _excused(self) -> set[str]:
        """The units that the user left out, by a limit or by rejecting the original."""
        originals = (row for row in self.inputs if row["strategy"] == "original")
        return {*self.cut_units, *(row["source_id"] for row in originals if row.get("rejected"))}

    def is_scored(self, row: ResultRow) -> bool:
        return row["source_id"] in self.units and not row.get("rejected")

    def faults(self, row: ResultRow) -> list[str]:
        if is_right(row) or not self.is_scored(row):
            return []
        return [f"“{row['sentence']}” is {row['polarity']}, but gets {row['prediction']}."]

    def row_scores(self, system: str) -> list[dict[str, float]]:
        """Score each row. `ars` covers an original's whole unit, or a probe and its original."""

        def scores(row: ResultRow) -> dict[str, float]:
            if not self.is_scored(row):
                return {}
            unit = self.units[row["source_id"]]
            together = unit if row is unit[0] else (unit[0], row)
            return {
                "accuracy": 100.0 * is_right(row),
                "original_accuracy": 100.0 * is_right(unit[0]),
                "ars": 100.0 * all(map(is_right, together)),
            }

        return list(map(scores, self.rows[system]))

    def problem(self, row: ResultRow) -> str | None:
        if row.get("rejected"):
            return None
        if "error" in row:
            return str(row["error"])
        if str(row["prediction"]).startswith(NO_LABEL.strip()):
            return f"The answer has {row['prediction'][:80]}"
        is_counted = row["source_id"] in self.units or row["source_id"] in self._excused
        return None if is_counted else "Its original, or another row of its unit, has no result."

    def indices(self, strategy: str) -> list[int]:
        """Return the indices of a strategy's scored rows."""
        return [
            index
            for index, row in enumerate(self.inputs)
            if row["strategy"] == strategy and self.is_scored(row)
        ]

    def share(self, measure: str, among: Sequence[int]) -> Estimate:
        mean = self.mean("", measure, list(among))
        assert mean is not None
        return mean


@dataclass(frozen=True)
class ProbeReport(HasRows):
    """Holds `accuracy` on the originals, and `ars`: the share right on all their probes too."""

    rows: Sequence[ResultRow]
    accuracy: Estimate
    ars: Estimate
    p_value: float  # of the fall from `accuracy` to `ars`
    strategies: Mapping[str, StrategyScores]
    other_aspects: Mapping[str, Estimate]  # accuracy by none, agree, differ or mixed
    signature: str
    notes: tuple[str, ...] = ()
    run: ProbeRun = field(kw_only=True, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return what `summlab probe score --json` prints."""
        return {
            **self.run.description(),
            **Suite(self.run).failing(),
            "accuracy": asdict(self.accuracy),
            "ars": asdict(self.ars),
            "p_value": self.p_value,
            "strategies": {
                name: {**asdict(scores), "drop": scores.drop.to_dict()}
                for name, scores in self.strategies.items()
            },
            "other_aspects": {name: asdict(mean) for name, mean in self.other_aspects.items()},
            "signature": self.signature,
            "notes": list(self.notes),
        }


def corrected_probe(row: ResultRow, corrections: Corrections) -> ResultRow:
    """Mark a probe that the user has rejected. A rejected original takes its whole unit along."""
    row = {name: value for name, value in uncorrected(row).items() if name != "rejected"}
    verdicts = corrections.of(row["id"], {"document": row["sentence"]}, [row["sentence"] or ""])
    return row if all(verdicts.values()) else with_changes(row, {"rejected": True}, verdicts)


def is_right(row: ResultRow) -> bool:
    return bool(row["prediction"] == row["polarity"])


def group_units(rows: Sequence[ResultRow]) -> list[list[ResultRow]]:
    """Group rows into units of an original and its probes, leaving out any with a bad row."""
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["strategy"] != "original"):
        groups[row["source_id"]].append(row)
    return [
        unit
        for unit in groups.values()
        if unit[0]["strategy"] == "original" and not any("error" in row for row in unit)
    ]


def build_report(
    rows: Sequence[ResultRow], seed: int, cut_units: Collection[str], basis: Basis
) -> ProbeReport | None:
    """Return the report on scored rows, or None if no unit is whole."""
    run = ProbeRun(rows={"": rows}, basis=basis, seed=seed, cut_units=cut_units)
    if not (units := list(run.units.values())):
        return None
    by_strategy = {name: run.indices(name) for name in STRATEGIES}
    originals = by_strategy.pop("original")
    strategies = {
        name: _strategy_scores(run, among) for name, among in by_strategy.items() if among
    }
    notes = []
    if left_out := len(rows) - sum(map(len, units)):
        notes.append(
            f"{left_out} of {len(rows)} rows are left out, since they or another of their unit "
            "are invalid or rejected, or part of their unit is missing."
        )
    answers = [str(row["prediction"]) for row in rows]
    if replies := [a[len(NO_LABEL) :] for a in answers if a.startswith(NO_LABEL.strip())]:
        notes.append(f"{unlabelled_note(replies, len(rows))} They count as wrong answers.")
    if not strategies:
        notes.append("There are no probes, so ARS is plain accuracy: run `probe generate` first.")
    if guessed := sum(unit[0].get("labelled_by") == "tagger" for unit in units):
        notes.append(f"The polarities of {guessed} originals are model-labelled, by the tagger.")
    accuracy, ars = run.share("accuracy", originals), run.share("ars", originals)
    return ProbeReport(
        rows=rows,
        accuracy=accuracy,
        ars=ars,
        p_value=welch_p_value(accuracy, ars),
        strategies=strategies,
        other_aspects=_by_other_aspects(run, originals),
        signature=rows[0]["signature"],
        notes=tuple(notes),
        run=run,
    )


def welch_p_value(first: Estimate, second: Estimate) -> float:
    """Return the p-value of Welch's t-test on the difference between two percentages."""
    from scipy import stats  # slow to import

    moments = []
    for mean in (first, second):
        n, share = mean.n, mean.mean / 100
        moments += [share, math.sqrt(share * (1 - share) * n / max(1, n - 1)), n]
    if first.n < 2 or moments[0] == moments[3]:
        return 1.0
    if moments[1] == moments[4] == 0:
        return 0.0
    return float(stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue)


def _strategy_scores(run: ProbeRun, among: Sequence[int]) -> StrategyScores:
    before, after = run.share("original_accuracy", among), run.share("accuracy", among)
    drops = (run.values("", "original_accuracy") - run.values("", "accuracy"))[list(among)]
    return StrategyScores(
        original_accuracy=before,
        accuracy=after,
        ars=run.share("ars", among),
        drop=estimate_gap(drops.tolist(), run.seed),
        p_value=welch_p_value(before, after),
    )


def _by_other_aspects(run: ProbeRun, originals: Sequence[int]) -> dict[str, Estimate]:
    """Return accuracy by whether a sentence's other aspects share the target's polarity."""
    by_sentence: dict[str, dict[int, str]] = defaultdict(dict)
    for index in originals:
        by_sentence[run.inputs[index]["sentence"]][index] = run.inputs[index]["polarity"]
    kinds: dict[str, list[int]] = {"none": [], "agree": [], "differ": [], "mixed": []}
    for polarities in by_sentence.values():
        for index, polarity in polarities.items():
            same, others = list(polarities.values()).count(polarity) - 1, len(polarities) - 1
            kind = "agree" if same == others else "mixed" if same else "differ"
            kinds[kind if others else "none"].append(index)
    return {kind: run.share("accuracy", among) for kind, among in kinds.items() if among}
