"""What a team adds to a scored summary: its checks, its corrections and its baseline."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from core.errors import InputError
from core.metrics.registry import OMITTED
from core.runs.checks import Checks, CheckTables, check_bound
from core.runs.corrections import Corrections, corrected_summary, judged_sentences, uncorrected
from core.runs.rows import STAMP_FIELDS, ResultRow, document_digest
from core.runs.run import Basis, Run
from core.runs.store import Store

REVIEW_FIELDS = ("checks", "baseline")
_SHARED_FIELDS = (*STAMP_FIELDS, "document", "reference", "references", OMITTED, "baseline")


def attempt_fields(row: ResultRow) -> ResultRow:
    """Return a row without its sources, to stand inside another row of the same document."""
    return {
        name: value for name, value in row.items() if name == "error" or name not in _SHARED_FIELDS
    }


@dataclass
class Review:
    """Gives rows their `checks`, corrections and `baseline`.

    Attributes:
        tables: The definitions of the checks.
        checks: If it is None, the rows keep the results that they have, and no model is needed.
    """

    tables: CheckTables = field(default_factory=dict)
    checks: Checks | None = None
    corrections: Corrections | None = None
    baseline: Run | None = None
    _earlier: dict[str, dict[tuple[str, str], ResultRow]] = field(default_factory=dict)

    def pair(self, systems: Sequence[str], inputs: Iterable[Mapping], basis: Basis) -> int | None:
        """Find each system's earlier rows, and return how many of the baseline's rows are gone.

        Raises:
            InputError: The baseline was measured another way, or has no system or row of this run.
        """
        if not (old := self.baseline):
            return None
        basis.require_settings_of(old.basis)
        names = {system: system for system in systems if system in old.rows}
        # A lone system is paired whatever its name, since a new model or prompt is the change.
        if len(systems) == len(old.rows) == 1:
            names = dict(zip(systems, old.rows, strict=True))
        keys = [_key(row) for row in old.inputs]
        for system, old_name in names.items():
            self._earlier[system] = dict(zip(keys, old.rows[old_name], strict=True))
        if not names:
            raise InputError(
                f"The baseline has none of these systems. It has {', '.join(old.rows)}."
            )
        if (now := set(map(_key, inputs))).isdisjoint(keys):
            raise InputError(
                "No row of the baseline has the id and the document of one in this run."
            )
        return len({row_id for row_id, _ in keys} - {row_id for row_id, _ in now})

    @contextmanager
    def keeping_answers(self, path: Path | None) -> Iterator[None]:
        """Keep the models' answers to the checks on disk until the work is done."""
        if self.checks:
            self.checks.store = Store(path)
        yield
        if self.checks and path and not self.checks.has_gaps:
            path.unlink(missing_ok=True)

    def row(self, system: str, row: ResultRow) -> ResultRow:
        """Return a scored row with everything added. One that has no summary stays as it is."""
        if "error" in row:
            return row
        if self.baseline:
            earlier = self._earlier.get(system, {}).get(_key(row))
            row = {**row, "baseline": earlier and attempt_fields(earlier)}
        return self._attempt(row, row, self.checks)

    def _attempt(self, attempt: ResultRow, row: ResultRow, checks: Checks | None) -> ResultRow:
        """Review one of a row's summaries: its own, a repeat, or that of the baseline."""
        if "error" in attempt:
            return attempt
        attempt = dict(attempt)
        if self.corrections is not None:
            sentences = (sentence["text"] for sentence in judged_sentences(uncorrected(attempt)))
            attempt = corrected_summary(attempt, self.corrections.of(row["id"], row, sentences))
        if checks:
            fields = {k: v for k, v in (row | attempt).items() if k not in ("repeats", "baseline")}
            attempt["checks"] = checks.results(fields)
        elif attempt.get("checks") and self.corrections is not None:
            attempt["checks"] = attempt["checks"] | self._bounds(attempt)
        if repeats := attempt.get("repeats"):
            attempt["repeats"] = [self._attempt(repeat, row, checks) for repeat in repeats]
        if earlier := attempt.get("baseline"):
            tables = self.baseline.checks if self.baseline else self.tables
            attempt["baseline"] = replace(self, tables=tables)._attempt(earlier, row, None)
        return attempt

    def _bounds(self, attempt: ResultRow) -> dict[str, ResultRow]:
        """Check a summary's bounds again, since a correction can move a measure past one."""
        return {
            name: check_bound(table["require"], attempt)
            for name, table in self.tables.items()
            if "require" in table and name in attempt["checks"]
        }


def reviewed_run(run: Run, corrections: Corrections | None, baseline: Run | None = None) -> Run:
    """Return a finished run with other corrections or another baseline. It runs no model."""
    review = Review(run.checks, None, corrections, baseline)
    removed = review.pair(list(run.rows), run.inputs, run.basis) if baseline else run.removed_rows
    rows = {system: [review.row(system, row) for row in rows] for system, rows in run.rows.items()}
    return replace(run, rows=rows, removed_rows=removed)


def _key(row: Mapping) -> tuple[str, str]:
    return str(row["id"]), document_digest(row)
