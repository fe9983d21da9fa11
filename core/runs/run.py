"""The one table of results. Every figure, finding, gate, report and download is a view of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from core.errors import InputError
from core.faithfulness.results import PASS_MARK
from core.metrics.intervals import FEW_ROWS, Estimate, estimate, estimate_gap, percentage
from core.metrics.measures import MEASURES, SHARES, describe
from core.metrics.registry import DETAILS, DRAFT_DETAILS
from core.runs.gaps import Gap
from core.runs.rows import (
    FORMAT,
    ResultRow,
    RowStatus,
    digest,
    document_digest,
    reference_digest,
    row_status,
)
from core.signature import Signature, differences

_NOT_MEASURES = ("id", "format", "requests", "sampled_replies")
_ALL = slice(None)


@dataclass(frozen=True)
class Basis:
    """What a run's figures rest on. Two runs can be compared only if they share it.

    Attributes:
        size: The number of input rows.
        inputs: A digest of their texts, in any order.
        signatures: The settings of the measurement, by metric. The systems' own are not among them.
    """

    size: int
    inputs: str = ""
    signatures: Mapping[str, Signature] = field(default_factory=dict)

    @classmethod
    def of(cls, inputs: Iterable[Any], signatures: Mapping[str, Signature]) -> "Basis":
        digests = sorted(map(digest, inputs))
        return cls(len(digests), digest(digests), signatures)

    @classmethod
    def of_summaries(
        cls, rows: Iterable[Mapping[str, Any]], signatures: Mapping[str, Signature]
    ) -> "Basis":
        return cls.of(((document_digest(row), reference_digest(row)) for row in rows), signatures)

    def require_settings_of(self, baseline: "Basis") -> None:
        """Refuse a baseline that measured the same thing another way."""
        for name, signature in self.signatures.items():
            earlier = baseline.signatures.get(name, signature)
            if change := differences(earlier.fields, signature.fields):
                raise InputError(f"The baseline was measured another way: {name} {change}.")

    def description(self, missing: int) -> dict[str, Any]:
        """Return the part of `--json` that lets a later run take this one as its baseline."""
        return {
            "format": FORMAT,
            "input_rows": self.size,
            "missing": missing,
            "inputs": self.inputs,
            "measured_with": {name: sign.fields for name, sign in self.signatures.items()},
        }


OnStart = Callable[[Basis], None]  # It is called before the work, which it may refuse.


class LostRow(NamedTuple):
    row_index: int
    id: str | int
    system: str
    reason: str

    def __str__(self) -> str:
        number = self.row_index + 1
        name = "" if str(self.id) == str(number) else f" (id {self.id})"
        return f"Row {number}{name}: {self.reason}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    """Every input row, for each system, with its status, outputs and scores.

    This class holds summaries. Attacks and probes subclass it to say what a row scores.

    Attributes:
        rows: By system, one row for each input row, in the same order.
        failures: By system, why it has no rows at all.
        columns: The names of the user's own columns, which the rows carry.
        checks: The definitions of the user's checks, by name.
        removed_rows: How many rows of the baseline this run lacks, if it has a baseline.
        votes: Readers' blind choices between two systems' rows.
        command: The command that repeats the run.
    """

    rows: Mapping[str, Sequence[ResultRow]]
    basis: Basis
    failures: Mapping[str, str] = field(default_factory=dict)
    columns: Sequence[str] = ()
    checks: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    removed_rows: int | None = None
    votes: Sequence[Mapping[str, Any]] = ()
    remarks: Sequence[str] = ()
    command: str = ""
    seed: int = 0
    _values: dict[tuple[str, str], np.ndarray] = field(default_factory=dict, init=False, repr=False)

    # Whether each measure should have a value in every row. An attack's are only of some rows.
    measures_every_row: ClassVar[bool] = True

    def row_scores(self, system: str) -> Sequence[Mapping[str, Any]]:
        """Return each row's scores by measure."""
        return self.rows[system]

    def problem(self, row: ResultRow) -> str | None:
        """Return why a row gives no verdict, if it gives none."""
        for attempt in attempts(row):
            if "error" in attempt:
                return str(attempt["error"])
            if "prediction" in attempt and not (attempt["prediction"] or "").strip():
                return "The summary is empty."
            for name, result in (attempt.get("checks") or {}).items():
                if result["passed"] is None:
                    return f"The check “{name}” has no answer. {result['reason']}"
            is_judged = attempt.get("any_unsupported") is not None
            if "any_unsupported" in self.measures and not (is_judged or self.faults(attempt)):
                return "The checker found no document, or no sentence to check."
        return None

    def faults(self, row: ResultRow) -> list[str]:
        """Return why a row fails as a test: its failed checks, and its unsupported sentences."""
        results = (row.get("checks") or {}).items()
        faults = [f"{name}: {r['reason']}" for name, r in results if r["passed"] is False]
        titles = {DETAILS: "Unsupported", DRAFT_DETAILS: "Unsupported before mending"}
        for details, title in titles.items():
            unsupported = (s["text"] for s in row.get(details) or () if s["support"] < PASS_MARK)
            faults += [f"{title}: “{sentence}”" for sentence in unsupported]
        if row.get("judged") == "own choice":
            faults.append("The judge chose its sentences, and so cannot vouch for them.")
        return faults

    @cached_property
    def corrections(self) -> int:
        """The number of the user's corrections that the figures rest on."""
        corrected = {
            (index, sentence)
            for rows in self.rows.values()
            for index, row in enumerate(rows)
            for attempt in attempts(row)
            for sentence in attempt.get("corrections") or ()
        }
        return len(corrected)

    @property
    def size(self) -> int:
        return self.basis.size

    @property
    def inputs(self) -> Sequence[ResultRow]:
        """The first system's rows, for what all systems share: ids, sources and columns."""
        return next(iter(self.rows.values()), ())

    def statuses(self, system: str) -> list[RowStatus]:
        return list(map(row_status, self.rows[system]))

    def all_rows(self) -> list[ResultRow]:
        return [{"system": system, **row} for system, rows in self.rows.items() for row in rows]

    @cached_property
    def _scores(self) -> dict[str, Sequence[Mapping[str, Any]]]:
        return {system: self.row_scores(system) for system in self.rows}

    @cached_property
    def score_fields(self) -> list[str]:
        """The fields that hold scores, ours first and in their usual order."""
        numeric = {
            name: None
            for rows in self._scores.values()
            for row in rows
            for name, value in row.items()
            if type(value) in (int, float) or (value is None and name in MEASURES)
        }
        ordered = {name: None for name in MEASURES if name in numeric} | numeric
        return [name for name in ordered if name not in (*_NOT_MEASURES, *self.columns)]

    @cached_property
    def measures(self) -> list[str]:
        """The names in `score_fields` for which some row has a value."""
        return [
            name
            for name in self.score_fields
            if not all(np.isnan(self.values(system, name)).all() for system in self.rows)
        ]

    def values(self, system: str, measure: str) -> np.ndarray:
        """Return each row's score, which is NaN where there is none."""
        if (system, measure) not in self._values:
            scores = [row.get(measure) for row in self._scores[system]]
            self._values[system, measure] = np.array(scores, float)
        return self._values[system, measure]

    def mean(self, system: str, measure: str, among: Any = _ALL) -> Estimate | None:
        """Return the mean with its interval, of all rows or of those whose indices are given."""
        if not (known := _without_nan(self.values(system, measure)[among])):
            return None
        if measure in SHARES:
            return percentage([score > 0 for score in known])
        return estimate(known, self.seed)

    @cached_property
    def means(self) -> dict[str, dict[str, Estimate]]:
        """The means with their intervals, by system and then by measure."""
        return {
            system: {name: mean for name in self.measures if (mean := self.mean(system, name))}
            for system in self.rows
        }

    @cached_property
    def _gaps(self) -> dict[tuple[str, str, str], Gap]:
        by_pair = {}
        for first, second in combinations(self.rows, 2):
            gaps = {
                m: _without_nan(self.values(first, m) - self.values(second, m))
                for m in self.measures
            }
            is_same = self.size > 1 and not any(map(any, gaps.values()))
            for measure, known in filter(itemgetter(1), gaps.items()):
                mean = estimate_gap(known, self.seed, is_share=measure in SHARES)
                if is_same and mean.n < FEW_ROWS:  # A system differs from itself by exactly 0.
                    mean = Estimate(0, 0, 0, mean.n)
                by_pair[first, second, measure] = gap = Gap.of(measure, mean, known)
                by_pair[second, first, measure] = gap.reversed()
        return by_pair

    def gap(self, first: str, second: str, measure: str) -> Gap | None:
        """Return the first system minus the second, on the rows that both have."""
        return self._gaps.get((first, second, measure))

    @cached_property
    def _lost(self) -> list[LostRow]:
        return [
            LostRow(index, row["id"], system, reason)
            for system, rows in self.rows.items()
            for index, row in enumerate(rows)
            if (reason := self.problem(row))
        ]

    def lost(self, measures: Iterable[str] = ()) -> list[LostRow]:
        """Return the rows without a verdict, and then those that lack one of these measures."""
        unscored = [
            LostRow(index, rows[index]["id"], system, f"It has no {measure}.")
            for measure in (measures if self.measures_every_row else ())
            for system, rows in self.rows.items()
            if not (is_unscored := np.isnan(self.values(system, measure))).all()
            for index in np.flatnonzero(is_unscored).tolist()
            if not self.problem(rows[index])
        ]
        return [*self._lost, *unscored]

    def missing(self, measures: Iterable[str] = ()) -> int:
        """Count the input rows that some system has lost. A system that failed has lost all."""
        return self.size if self.failures else len({row.row_index for row in self.lost(measures)})

    def figure(self, mean: Estimate, measure: str, is_gap: bool = False) -> dict[str, Any]:
        """Return a mean as JSON holds it, with the number of rows that it leaves out, if any."""
        low, high = describe(measure).bounds
        if is_gap:
            low, high = (None, None) if low is None or high is None else (low - high, high - low)
        missing = self.size - mean.n if self.measures_every_row else 0
        return mean.to_dict((low, high)) | ({"missing": missing} if missing else {})

    def description(self) -> dict[str, Any]:
        described = self.basis.description(self.missing())
        return {"n": self.size, **described, "corrections": self.corrections}


def attempts(row: ResultRow) -> list[ResultRow]:
    """Return a row, followed by its repeats if its model ran several times."""
    return [row, *(row.get("repeats") or ())]


def _without_nan(values: np.ndarray) -> list[float]:
    return list(values[~np.isnan(values)].tolist())
