"""What a team adds to a scored summary: its checks, its corrections and its baseline."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from core.errors import InputError
from core.metrics.registry import DETAILS, DRAFT_DETAILS, OMITTED
from core.runs.checks import Checks, CheckTables, check_bound
from core.runs.corrections import Corrections, corrected_summary, judged_sentences, uncorrected
from core.runs.rows import STAMP_FIELDS, ResultRow, document_digest
from core.runs.run import Basis, Run
from core.runs.store import Store

REVIEW_FIELDS = ("checks", "baseline")
_INPUTS = ("id", "document", "reference", "references")
_SHARED_FIELDS = (*STAMP_FIELDS, *_INPUTS, OMITTED, "baseline")
_VERDICTS = (DETAILS, "checks", "uncorrected")

RowKey = tuple[str, str]  # an id, and the digest of a document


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
    _earlier: dict[str, dict[RowKey, ResultRow]] = field(default_factory=dict)

    def pair(self, systems: Sequence[str], inputs: Iterable[Mapping], basis: Basis) -> int | None:
        """Find each system's earlier rows, and return how many of the baseline's rows are gone.

        Raises:
            InputError: The baseline was measured another way, or its rows cannot be paired.
        """
        if not (old := self.baseline):
            return None
        basis.require_settings_of(old.basis)
        names = {system: system for system in systems if system in old.rows}
        # A lone system is paired whatever its name, since a new model or prompt is the change.
        if len(systems) == len(old.rows) == 1:
            names = dict(zip(systems, old.rows, strict=True))
        if not names:
            raise InputError(
                f"The baseline has none of these systems. It has {', '.join(old.rows)}."
            )
        now = list(map(_key, inputs))
        keys = _followed(list(map(_key, old.inputs)), now)
        if {*now}.isdisjoint(keys):
            raise InputError("No row of the baseline has the document of one in this run.")
        for system, old_name in names.items():
            earlier = self._earlier[system] = {}
            for key, row in zip(keys, old.rows[old_name], strict=True):
                if earlier.setdefault(key, row).get("prediction") != row.get("prediction"):
                    raise InputError(f"Rows are paired by id, but the baseline repeats {key[0]!r}.")
        gone, added = {*keys} - {*now}, {*now} - {*keys}
        return len({row_id for row_id, _ in gone} - {row_id for row_id, _ in added})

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
            if earlier and earlier.get("prediction") == row.get("prediction"):
                # A summary that has not changed has today's verdicts, even those it never got.
                earlier = uncorrected(earlier) | {n: row[n] for n in _VERDICTS if n in row}
            row = {**row, "baseline": earlier and attempt_fields(earlier)}
        return self._reviewed(row, row)

    def _reviewed(self, attempt: ResultRow, row: ResultRow) -> ResultRow:
        """Review one of a row's summaries: the first, a repeat, or that of the baseline.

        All are held to today's rules. Else a new check would look like a regression, and a
        failure under a rule that has gone would hide one.
        """
        if "error" in attempt:
            return attempt
        unjudged = () if DETAILS in row else (DETAILS, DRAFT_DETAILS)
        attempt = {name: value for name, value in attempt.items() if name not in unjudged}
        if self.corrections is not None:
            sentences = (sentence["text"] for sentence in judged_sentences(uncorrected(attempt)))
            attempt = corrected_summary(attempt, self.corrections.of(row["id"], row, sentences))
        if self.checks:
            inputs = {name: row[name] for name in (*_INPUTS, *self.checks.columns) if name in row}
            outputs = {k: v for k, v in attempt.items() if k not in ("repeats", *REVIEW_FIELDS)}
            attempt["checks"] = self.checks.results(outputs | inputs)
        elif "checks" in attempt:
            attempt["checks"] = self._stored_checks(attempt)
        if repeats := attempt.get("repeats"):
            attempt["repeats"] = [self._reviewed(repeat, row) for repeat in repeats]
        if earlier := attempt.get("baseline"):
            attempt["baseline"] = self._reviewed(earlier, row)
        return attempt

    def _stored_checks(self, attempt: ResultRow) -> dict[str, ResultRow]:
        """Return the stored results, with bounds checked again since a correction moves scores."""
        return {
            name: check_bound(table["require"], attempt) if "require" in table else stored
            for name, table in self.tables.items()
            if (stored := (attempt["checks"] or {}).get(name))
        }


def reviewed_run(run: Run, corrections: Corrections | None, baseline: Run | None = None) -> Run:
    """Return a finished run with other corrections or another baseline. It runs no model."""
    review = Review(run.checks, None, corrections, baseline)
    removed = review.pair(list(run.rows), run.inputs, run.basis) if baseline else run.removed_rows
    rows = {system: [review.row(system, row) for row in rows] for system, rows in run.rows.items()}
    return replace(run, rows=rows, removed_rows=removed)


def _key(row: Mapping) -> RowKey:
    return str(row["id"]), document_digest(row)


def _followed(old: Sequence[RowKey], now: Sequence[RowKey]) -> list[RowKey]:
    """Give old keys the ids that their documents have now, where each run has the document once.

    Without a column of ids the rows are numbered, so one added row would make the later ones new.
    """
    counts = Counter(document for _, document in (*old, *now))
    ids = {document: row_id for row_id, document in now if counts[document] == 2}
    return [(ids.get(document, row_id), document) for row_id, document in old]
