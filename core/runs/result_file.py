"""A task's output file as its store, and the rules for which of its rows a later run may keep."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from core.data.export import export_rows, read_export
from core.data.journal import read_journal, unfinished_marker, write_journal
from core.errors import InputError
from core.runs.migrations import upgrade_row
from core.runs.rows import FORMAT, ResultRow
from core.runs.store import Store
from core.runs.task import KEY_FIELD, Task, column_names, record_key
from core.signature import differences

log = logging.getLogger(__name__)

_ADVICE = "choose another name, or pass --overwrite."
_TEXT_FIELDS = ("id", "error", "signature", "language", KEY_FIELD)
_JSON_FIELDS = ("retry", "settings", "format", "corrections", "uncorrected", "rejected")


class ResultFile(Store):
    """Stores a task's rows in a .jsonl file, from which any spreadsheet is written at last.

    Nothing on disk changes until the first new row, in case the run cannot begin.

    Args:
        may_replace: Whether rows of other settings are set aside, rather than refused.

    Raises:
        InputError: The file holds rows that this run may neither keep nor replace.
    """

    def __init__(
        self, out: Path, task: Task, overwrite: bool, resume: bool, may_replace: bool = False
    ) -> None:
        is_journal = out.suffix.lower() == ".jsonl"
        self.journal = out if is_journal else out.with_name(f"{out.name}.partial.jsonl")
        self.out, self.task, self._overwrite, self._resume = out, task, overwrite, resume
        self._marker, self._has_begun = unfinished_marker(self.journal), False
        self._is_unversioned = bool(task.model and not task.model.has_revision)
        self._stored: list[list[Any]] = []
        super().__init__(self.journal, KEY_FIELD)
        self._why_stale = self._check_settings(may_replace)
        if not self._why_stale:
            self._why_stale = self._check_model(was_mended=self._check_input())
        if self._why_stale:
            self.rows, self._stored = {}, []

    def read(self) -> dict[Any, ResultRow]:
        stored = []
        if not self._overwrite and self.journal.exists():
            stored = read_journal(self.journal)
        elif not self._overwrite and self.out.exists():
            stored = read_export(self.out, self._is_text)
        self._is_older = any(row.get("format", FORMAT) != FORMAT for row in stored)
        self._stored = list(map(_fingerprint, stored))
        return {row.get(KEY_FIELD): upgrade_row(row) for row in stored}

    def _is_text(self, name: str) -> bool:
        if name in _TEXT_FIELDS or name in column_names(self.task.records):
            return True
        return name not in _JSON_FIELDS and self.task.is_text(name)

    def _check_settings(self, may_replace: bool) -> str | None:
        """Refuse rows that were made with other settings, or return why they are stale."""
        # --resume vouches for a function whose file was edited.
        ignored = ["revision"] if self._resume and self._is_unversioned else []
        now = self.task.signature.fields
        changes = (differences(row.get("settings", {}), now, ignored) for row in self.rows.values())
        if not (change := next(filter(None, changes), None)):
            return None
        if not (may_replace or (self._is_older and self._marker.exists())):
            raise InputError(
                f"{self.out} holds rows not made with these settings or this model ({change}): "
                + _ADVICE
            )
        return f"The method or its settings have changed ({change})"

    def _check_input(self) -> bool:
        """Refuse to replace the results of other input. Return whether a failed row was mended."""
        if not (records := self.task.records):  # A cache of scores serves any input.
            return False
        keys = set(map(record_key, records))
        others = [key for key, row in self.rows.items() if key not in keys and "error" not in row]
        has_all = all(record.problem or record_key(record) in self.rows for record in records)
        if others and not has_all:
            raise InputError(f"{self.out} holds results for other input: {_ADVICE}")
        if others and len(records) != self.task.limit:
            sizes = f"{len(self.rows)} rows, but the input has {len(records)}"
            raise InputError(f"{self.out} holds {sizes}: {_ADVICE}")
        return not others and not self.rows.keys() <= keys

    def _check_model(self, was_mended: bool) -> str | None:
        """Return why a finished run of a function or endpoint is stale, since it may have changed.

        An endpoint's requests may cost money, so its run is refused, unless it is only a cache.
        """
        if not (self.rows and self.task.model and self._is_unversioned) or self._resume:
            return None
        name = self.task.model.name
        if self._marker.exists() or was_mended:
            log.warning("If %s has changed since this run began, pass --overwrite.", name)
            return None
        if self.task.model.is_remote and self.task.records:
            raise InputError(
                f"{self.out} is finished, but {name} may have changed since: pass --resume to "
                "keep its rows, or --overwrite to ask again."
            )
        return f"{name} may have changed (--resume says that it has not)"

    def _set_stale_rows_aside(self) -> None:
        if not (reason := self._why_stale):
            return
        source = self.journal if self.journal.exists() else self.out
        previous = source.replace(source.with_stem(f"{source.stem}.previous"))
        self._marker.unlink(missing_ok=True)
        log.warning("%s, so the run starts again. The old rows are in %s.", reason, previous)
        self._why_stale = None

    def _write(self, rows: Sequence[ResultRow]) -> None:
        if not self._has_begun:
            self._set_stale_rows_aside()
            self.journal.parent.mkdir(exist_ok=True)
            self._marker.write_text(str(max(len(self.task.records), self._promised())))
            if not self.rows:
                self.out.unlink(missing_ok=True)
            write_journal(self.journal, self.rows.values())
            self._has_begun = True
        super()._write(rows)

    def _promised(self) -> int:
        """Return how many rows the unfinished run that this one continues was to write."""
        if not (self.rows and self._marker.exists()):
            return 0
        count = self._marker.read_text()
        return int(count) if count.isdigit() else len(self.rows) + 1

    def finish(self, rows: Sequence[ResultRow]) -> None:
        """Write this run's rows in their order, followed by any stored ones past its limit."""
        self._set_stale_rows_aside()
        is_cut, keys = len(rows) == self.task.limit, {row[KEY_FIELD] for row in rows}
        rows = [*rows, *(row for key, row in self.rows.items() if is_cut and key not in keys)]
        total = max(len(rows), self._promised() if is_cut else 0)
        is_same = list(map(_fingerprint, rows)) == self._stored
        if self._has_begun or not is_same or self._marker.exists():
            export_rows(rows, self.out)
        is_whole = total == len(rows) and not any(row.get("retry") for row in rows)
        for marker in {self._marker, unfinished_marker(self.out)}:
            if is_whole:
                marker.unlink(missing_ok=True)
            else:
                marker.write_text(str(total))
        if is_whole and self.journal != self.out:
            self.journal.unlink(missing_ok=True)

    def close(self) -> None:
        """Mark the store as finished without sorting it, since it is not the user's output."""
        if not any(row.get("retry") for row in self.rows.values()):
            self._marker.unlink(missing_ok=True)


def _fingerprint(row: ResultRow) -> list[Any]:
    """Return the fields whose change means that a finished file must be written again."""
    return [row.get(name) or None for name in (KEY_FIELD, "checks", "corrections", "baseline")]
