"""Several systems' summaries of the same documents: their means, differences and slices."""

import math
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from core.data.runner import ResultRow
from core.metrics.intervals import FEW_ROWS, Estimate, estimate, percentage
from core.metrics.measures import MEASURES, SHARES, describe
from core.report.plots import side_of_zero

LENGTH = "Document length in words"
MOST_GROUPS = 12  # values in a column that the rows can be sliced by

_NOT_MEASURES = ("id", "format", "requests")
_NO_VALUE = "(empty)"


@dataclass(frozen=True, kw_only=True, eq=False)
class ScoreTable:
    """`rows` has, by system, a row for each document: its summary and scores, or an `error`."""

    rows: Mapping[str, Sequence[ResultRow]]
    failures: Mapping[str, str] = field(default_factory=dict)  # of the systems without rows
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the input's, to slice by
    votes: Sequence[Mapping[str, Any]] = ()
    signatures: Mapping[str, str] = field(default_factory=dict)  # by metric
    remarks: Sequence[str] = ()
    command: str = ""
    seed: int = 0

    @cached_property
    def means(self) -> dict[str, dict[str, Estimate]]:
        """By system and measure, with 95% intervals."""
        return {
            system: {m: mean for m in self.scores if (mean := self.mean(system, m))}
            for system in self.rows
        }

    def difference(self, first: str, second: str, measure: str) -> Estimate | None:
        """The first system minus the second, on the rows that both have, with a paired interval."""
        if (found := self._differences.get((second, first, measure))) is not None:
            return Estimate(-found.mean, -found.high, -found.low, found.n)
        return self._differences.get((first, second, measure))

    def ranks(self, measure: str) -> dict[str, int]:
        """One more than the number of systems that are surely better, so ties share a rank."""
        better = describe(measure).better
        scored = [system for system, means in self.means.items() if measure in means]
        scored.sort(key=lambda system: -better * self.means[system][measure].mean)
        return {s: 1 + sum(self.beats(other, s, measure) for other in scored) for s in scored}

    def unanswered(self, system: str, measure: str | None = None) -> int:
        """How many usable rows got no summary. With a `measure`, those that its mean leaves out."""
        rows, scores = self.rows[system], self.scores.get(measure or "", {}).get(system)
        return sum(
            not (row.get("prediction") or "").strip() and (scores is None or math.isnan(scores[n]))
            for n, row in enumerate(rows)
            if n not in self._bad_inputs
        )

    @cached_property
    def _bad_inputs(self) -> set[int]:
        failed = (
            {n for n, row in enumerate(rows) if "error" in row and not row.get("retry")}
            for rows in self.rows.values()
        )
        return set.intersection(*failed) if self.rows else set()

    def all_rows(self) -> list[ResultRow]:
        return [{"system": system, **row} for system, rows in self.rows.items() for row in rows]

    @property
    def inputs(self) -> Sequence[ResultRow]:
        """A row for each document. A system that was stopped has only the first ones."""
        return max(self.rows.values(), key=len, default=())

    @cached_property
    def scores(self) -> dict[str, dict[str, np.ndarray]]:
        """By measure and system, a score for each document, which is NaN where there is none."""
        numeric = {
            name: None
            for rows in self.rows.values()
            for row in rows
            for name, value in row.items()
            if type(value) in (int, float) and name not in _NOT_MEASURES
        }
        size = len(self.inputs)

        def column(rows: Sequence[ResultRow], measure: str) -> np.ndarray:
            return np.array([row.get(measure) for row in rows] + [None] * (size - len(rows)), float)

        return {
            measure: {system: column(rows, measure) for system, rows in self.rows.items()}
            for measure in {**{m: None for m in MEASURES if m in numeric}, **numeric}
        }

    def mean(self, system: str, measure: str, among: Any = slice(None)) -> Estimate | None:
        values = self.scores[measure][system][among]
        if not (known := values[~np.isnan(values)].tolist()):
            return None
        if measure in SHARES:
            return percentage([score > 0 for score in known])
        return estimate(known, self.seed)

    @cached_property
    def _differences(self) -> dict[tuple[str, str, str], Estimate]:
        found = {}
        for measure, scores in self.scores.items():
            for first, second in combinations(self.rows, 2):
                gaps = scores[first] - scores[second]
                if known := gaps[~np.isnan(gaps)].tolist():
                    found[first, second, measure] = estimate(known, self.seed)
        return found

    def beats(self, first: str, second: str, measure: str) -> bool:
        gap = self.difference(first, second, measure)
        is_sure = gap is not None and gap.n >= FEW_ROWS
        return is_sure and side_of_zero(gap) * describe(measure).better > 0

    @cached_property
    def slices(self) -> dict[str, dict[str, list[int]]]:
        """By column and group, the places of the group's rows."""
        lengths = [str(len((row.get("document") or "").split()) or "") for row in self.inputs]
        columns = {LENGTH: lengths, **self.columns}
        found = {
            name: slice_groups(cells[: len(lengths)], as_numbers=name == LENGTH)
            for name, cells in columns.items()
        }
        found[LENGTH].pop(_NO_VALUE, None)
        return {name: groups for name, groups in found.items() if len(groups) > 1}

    @cached_property
    def preferences(self) -> dict[tuple[str, str], Counter[str | None]]:
        """By pair of systems, each one's wins. Votes on other summaries than these do not count."""
        written = {
            (str(row["id"]), system, summary_digest(row))
            for system, rows in self.rows.items()
            for row in rows
        }
        tallies: dict[tuple[str, str], Counter[str | None]] = {}
        for vote in self.votes:
            if all((vote["id"], *pair) in written for pair in vote["summaries"].items()):
                first, second = (system for system in self.rows if system in vote["summaries"])
                tallies.setdefault((first, second), Counter())[vote["winner"]] += 1
        return tallies

    @property
    def notes(self) -> list[str]:
        """Bad rows are named once if all the systems have them, and caveats are counted."""
        problems = {
            system: [f"Row {n}: {row['error']}" for n, row in enumerate(rows, 1) if "error" in row]
            for system, rows in self.rows.items()
        }
        shared = set.intersection(*map(set, problems.values())) if problems else set()
        groups = {"": [p for p in next(iter(problems.values()), []) if p in shared]}
        groups |= {f"{s}: ": [p for p in found if p not in shared] for s, found in problems.items()}
        size = len(self.inputs)
        notes = [
            f"{prefix}{len(found):,} of {size:,} rows are left out. {' '.join(found[:5])}"
            for prefix, found in groups.items()
            if found
        ]
        for system, rows in self.rows.items():
            if len(rows) < size:
                notes.append(f"{system} ended after {len(rows):,} of {size:,} rows.")
            caveats = Counter(caveat for row in rows for caveat in _caveats(row))
            notes += [f"{system}, {n:,} of {len(rows):,} rows: {c}." for c, n in caveats.items()]
        ids = Counter(str(row["id"]) for row in self.inputs)
        if repeated := [name for name, count in ids.items() if count > 1]:
            notes.append(
                f"Some ids, such as {repeated[0]!r}, stand on several rows. All are counted."
            )
        if uncounted := len(self.votes) - sum(t.total() for t in self.preferences.values()):
            votes, verb = ("vote", "is") if uncounted == 1 else ("votes", "are")
            notes.append(f"{uncounted:,} {votes} on other summaries than these {verb} not counted.")
        return [*notes, *self.remarks]


_READINGS = {
    "sections": "the document was read in sections",
    "cut": "only the start of the document was read",
    "too_short": "the document is too short to summarize, and is returned unchanged",
}


def _caveats(row: ResultRow) -> list[str]:
    return [*row.get("caveats", ()), *filter(None, [_READINGS.get(row.get("reading", ""))])]


def summary_digest(row: ResultRow) -> str:
    return f"{zlib.crc32(ascii(row.get('prediction')).encode()):08x}"


def slice_groups(cells: Sequence[str], as_numbers: bool = False) -> dict[str, list[int]]:
    """A group for each value. Many numbers are divided in thirds, and many texts give no groups."""
    labels, distinct = [cell.strip() for cell in cells], {cell.strip() for cell in cells} - {""}
    order = sorted(distinct)
    if as_numbers or len(distinct) > MOST_GROUPS:
        try:
            numbers = np.array([float(label or "nan") for label in labels])
        except ValueError:
            return {}
        known = numbers[np.isfinite(numbers)]
        cuts = np.quantile(known, [1 / 3, 2 / 3]) if len(known) else known
        thirds = np.where(np.isfinite(numbers), np.searchsorted(cuts, numbers), -1)
        names = {
            third: " to ".join(dict.fromkeys(f"{end:,.10g}" for end in (part.min(), part.max())))
            for third in range(3)
            if len(part := numbers[thirds == third])
        }
        labels, order = [names.get(third, "") for third in thirds], list(names.values())
    groups = {name: [n for n, label in enumerate(labels) if label == name] for name in [*order, ""]}
    return {name or _NO_VALUE: places for name, places in groups.items() if places}
