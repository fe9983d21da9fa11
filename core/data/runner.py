"""The one batch runner: a result row an input row, saved as it comes and resumed after a stop."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from filelock import FileLock, Timeout

from core.data.export import check_fits, export_rows, read_export
from core.data.journal import append_to_journal, read_journal, unfinished_marker, write_journal
from core.data.records import InputRow
from core.errors import InputError, ModelError, StopCheck, check_stop, explained_memory, stoppable
from core.models.names import ModelRef
from core.models.processes import launched_processes
from core.signature import Signature

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

FORMAT = 1

ResultRow = dict[str, Any]
OnRow = Callable[[ResultRow, int], None]
Input = TypeVar("Input", bound=InputRow)
Item = TypeVar("Item")

_STAMPS = ("id", "error", "signature", "input_digest")
_ADVICE = "choose another name, or pass --overwrite."


class Rows(list[Item]):
    """A list of results that can also become a table."""

    def to_pandas(self) -> "pd.DataFrame":
        """A DataFrame with one row for each result."""
        import pandas as pd

        return pd.DataFrame([asdict(row) if is_dataclass(row) else row for row in self])  # type: ignore[arg-type]


@dataclass(frozen=True, kw_only=True)
class Task(Generic[Input]):
    """A job over rows. It states its input, signature and work, and `run_task` does the rest."""

    records: Sequence[Input]
    signature: Signature
    work: Callable[[Sequence[Input]], Iterable[ResultRow]]  # the fields of usable records, in order
    failure: Callable[[Input], ResultRow]  # the fields of a row that has no result
    is_text: Callable[[str], bool]  # by field; a spreadsheet's other cells are read back as JSON
    model: ModelRef | None = None
    limit: int | None = None  # at which `records` was cut
    sharded: bool = False  # whether processes that were launched together share the rows


def run_task(
    task: Task[Input],
    out: Path | None,
    overwrite: bool = False,
    resume: bool = False,
    on_row: OnRow | None = None,
    should_stop: StopCheck | None = None,
) -> Rows[ResultRow]:
    """Each record's row: from `out` if an earlier run left it there, else made and saved."""
    if overwrite and resume:
        raise InputError("Pass either --overwrite or --resume, not both.")
    for record in task.records if out else ():
        check_fits(task.failure(record), out or Path(), record.place)
    rows: Rows[ResultRow] = Rows()
    with stoppable(should_stop), explained_memory():
        if task.sharded and launched_processes() > 1:
            task, out = _run_shards(task, out, overwrite, resume)
        made = _saved_rows(task, out, overwrite, resume) if out else _make_rows(task, task.records)
        with closing(made):  # type: ignore[type-var]
            for row in made:
                rows.append(row)
                if on_row:
                    on_row(row, len(task.records))
    failures = [
        row["error"]
        for row, r in zip(rows, task.records, strict=True)
        if "error" in row and not r.problem
    ]
    if failures and all("error" in row for row in rows):
        raise ModelError(f"The model answered no row. {failures[0]}")
    if retries := sum(bool(row.get("retry")) for row in rows):
        log.warning(
            "%d of %d rows got no answer. Running again with --out asks only for those.",
            retries,
            len(rows),
        )
    return rows


def _make_rows(task: Task[Input], records: Sequence[Input]) -> Iterator[ResultRow]:
    """A bad record is reported by number, and the rest go on."""
    results = iter(task.work([record for record in records if not record.problem]))
    for record in records:
        check_stop()
        fields = {"error": record.problem} if record.problem else next(results)
        if "error" in fields:
            log.warning("%s: %s", record.place, fields["error"])
            fields = {**task.failure(record), **fields}
        stamp = {"signature": task.signature, "input_digest": _digest(record), "format": FORMAT}
        yield {"id": record.id, **fields, **stamp}


def _saved_rows(task: Task[Input], out: Path, overwrite: bool, resume: bool) -> Iterator[ResultRow]:
    records = task.records
    is_cut = len(records) == task.limit
    with _locked(out):
        file = _ResultFile(out)
        if not overwrite:
            file.read(lambda name: name in _STAMPS or (name != "format" and task.is_text(name)))
        unversioned = task.model if task.model and not task.model.has_revision else None
        stale = _stale_rows(task, file, is_cut, any_revision=resume and bool(unversioned))
        if file.rows and unversioned and not resume:
            stale = _distrust(unversioned, file, stale)
        if file.rows:
            log.info("%d rows are already in %s.", len(file.rows), file.source)
        wanted = stale | set(range(len(file.rows), len(records)))
        made = _make_rows(task, [records[index] for index in sorted(wanted)])
        try:
            for index, record in enumerate(records):
                if index in wanted:
                    file.put(index, next(made), len(records))
                yield {**file.rows[index], "id": record.id}
        finally:
            file.flush()
        file.finish(is_cut)


def _stale_rows(
    task: Task[Input], file: "_ResultFile", is_cut: bool, any_revision: bool
) -> set[int]:
    """The stored rows to make again: those that failed, if another try could succeed."""
    if not all(task.signature.accepts(row.get("signature"), any_revision) for row in file.rows):
        raise InputError(
            f"{file.source} holds rows not made with these settings or this model: {_ADVICE}"
        )
    if len(file.rows) > len(task.records) and not is_cut:
        sizes = f"{len(file.rows)} rows, but the input has {len(task.records)}"
        raise InputError(f"{file.source} holds {sizes}: {_ADVICE}")
    stale = set()
    for index, (row, record) in enumerate(zip(file.rows, task.records, strict=False)):
        if row.get("input_digest") != _digest(record) or row.get("retry"):
            if "error" not in row:
                raise InputError(f"{file.source} holds results for other input: {_ADVICE}")
            stale.add(index)
    return stale


def _distrust(model: ModelRef, file: "_ResultFile", stale: set[int]) -> set[int]:
    """Nothing shows whether such a model has changed, so only its unfinished work goes on."""
    if stale or file.marker.exists():
        log.warning("If %s has changed since this run began, pass --overwrite.", model.name)
        return stale
    if model.is_remote:  # its requests may cost money, so they are not repeated unasked
        raise InputError(
            f"{file.path} is finished, but {model.name} may have changed since: pass --resume to "
            "keep its rows, or --overwrite to ask again."
        )
    previous = file.path.replace(file.path.with_stem(f"{file.path.stem}.previous"))
    log.warning(
        "%s may have changed, so it runs again, and its old rows move to %s. --resume keeps them.",
        *(model.name, previous),
    )
    file.rows = []
    return set()


class _ResultFile:
    """Rows grow in a journal. A spreadsheet is written from it at the end."""

    def __init__(self, path: Path) -> None:
        is_journal = path.suffix.lower() == ".jsonl"
        self.path = path
        self.journal = path if is_journal else path.with_name(f"{path.name}.partial.jsonl")
        self.source = self.journal if self.journal.exists() else path
        self.marker = unfinished_marker(self.journal)
        self.rows: list[ResultRow] = []
        self._promised = 0  # rows, by the run that left the marker
        self._changed = self._in_journal = False

    def read(self, is_text: Callable[[str], bool]) -> None:
        if self.source == self.journal:
            self.rows, self._in_journal = read_journal(self.journal), True
        elif self.path.exists():
            self.rows = read_export(self.path, is_text)
        if self.marker.exists():
            count = self.marker.read_text()
            self._promised = int(count) if count.isdigit() else len(self.rows) + 1

    def put(self, index: int, row: ResultRow, total: int) -> None:
        if not self._changed:
            self._changed, self._promised = True, max(total, self._promised * bool(self.rows))
            self.marker.write_text(str(self._promised))
            if not self.rows:  # replaced only now, in case the run could not begin
                self.path.unlink(missing_ok=True)
        if index < len(self.rows):
            self.rows[index], self._in_journal = row, False
        else:
            self.flush()
            append_to_journal(self.journal, [row])
            self.rows.append(row)

    def flush(self) -> None:
        if self._changed and not self._in_journal:
            write_journal(self.journal, self.rows)
            self._in_journal = True

    def finish(self, is_cut: bool) -> None:
        if self.journal != self.path and self.journal.exists():
            try:
                export_rows(self.rows, self.path)
            except InputError as error:
                raise InputError(f"{error} All the rows are in {self.journal}.") from None
        if (is_cut and len(self.rows) < self._promised) or any(r.get("retry") for r in self.rows):
            unfinished_marker(self.path).touch()
            return
        for leftover in (self.journal, self.marker, unfinished_marker(self.path)):
            if leftover != self.path:
                leftover.unlink(missing_ok=True)


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    lock = FileLock(out.with_name(f".{out.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {out}.") from None
    try:
        yield
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def _run_shards(
    task: Task[Input], out: Path | None, overwrite: bool, resume: bool
) -> tuple[Task[Input], Path | None]:
    """Each process fills a file in OUT.shards. What is left is to look the rows up."""
    from accelerate import PartialState

    if out is None:
        raise InputError("Several processes need a file to share: pass --out.")
    state, folder = PartialState(), out.with_name(f"{out.name}.shards")
    rank, count = state.process_index, state.num_processes
    paths = [folder / f"{number}-of-{count}.jsonl" for number in range(count)]
    folder.mkdir(exist_ok=True)
    resume = resume or unfinished_marker(folder).exists()  # one shard may be whole, but not all
    state.wait_for_everyone()
    unfinished_marker(folder).touch()
    share = task.records[rank::count]
    limit = len(share) if len(task.records) == task.limit else None
    list(_saved_rows(replace(task, records=share, limit=limit), paths[rank], overwrite, resume))
    state.wait_for_everyone()
    unfinished_marker(folder).unlink(missing_ok=True)
    shards = list(map(read_journal, paths))
    rows = {r.number: shards[n % count][n // count] for n, r in enumerate(task.records)}
    gathered = replace(task, work=lambda records: (rows[record.number] for record in records))
    return gathered, out if state.is_main_process else None


def _digest(record: InputRow) -> str:
    return hashlib.sha256(json.dumps([record.id, *record.inputs]).encode()).hexdigest()[:12]
