"""Running a task into a file, in one process or in several."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from core.data.export import check_fits
from core.data.journal import read_journal, unfinished_marker
from core.errors import InputError, ModelError, StopCheck, Unreachable, explained_memory, stoppable
from core.models.processes import launched_processes
from core.runs.result_file import ResultFile
from core.runs.rows import OnRow, ResultRow, Rows, user_columns
from core.runs.store import Store, locked
from core.runs.task import KEY_FIELD, Task, task_rows

log = logging.getLogger(__name__)

_MOST_NAMED = 20  # rows that got no answer


def run_task(
    task: Task,
    out: Path | None,
    overwrite: bool = False,
    resume: bool = False,
    on_row: OnRow | None = None,
    should_stop: StopCheck | None = None,
) -> Rows[ResultRow]:
    """Return each record's row: from `out` if an earlier run left it there, else made and saved."""
    check_flags(overwrite, resume)
    if out:
        for record in task.records:
            check_fits(
                task.failure(record) | user_columns(record.other_cells), out, record.row_label
            )
    with stoppable(should_stop), explained_memory():
        if task.sharded and launched_processes() > 1:
            task, out = _run_shards(task, out, overwrite, resume)
        if out:
            rows = _saved_rows(task, out, overwrite, resume, on_row)
        else:
            rows = _collect(task, Store(None, KEY_FIELD), on_row)
    check_answered(task, rows)
    return rows


def check_flags(overwrite: bool, resume: bool) -> None:
    if overwrite and resume:
        raise InputError("Pass either --overwrite or --resume, not both.")


def check_answered(task: Task, rows: Sequence[ResultRow]) -> None:
    """Name the rows that the model did not answer, or raise an error if it answered none."""
    asked = [
        (record, row) for record, row in zip(task.records, rows, strict=True) if not record.problem
    ]
    if not (failed := [(record, row) for record, row in asked if "error" in row]):
        return
    if len(failed) == len(asked):
        # A local model that fails on every row has a fault, while an endpoint may come back.
        kind = Unreachable if task.model and task.model.is_remote else ModelError
        raise kind(f"The model answered no row. {failed[0][1]['error']}")
    for record, row in failed[:_MOST_NAMED]:
        log.warning("%s: %s", record.row_label, row["error"])
    flags = "--out" if any(row.get("retry") for _, row in failed) else "--out and --resume"
    advice = f"Running again with {flags} asks only for those."
    log.warning("%d of %d rows got no answer. %s", len(failed), len(rows), advice)


def _collect(task: Task, store: Store, on_row: OnRow | None) -> Rows[ResultRow]:
    rows: Rows[ResultRow] = Rows()
    with closing(task_rows(task, store)) as made:
        for row in made:
            rows.append(row)
            if on_row:
                on_row(row, len(task.records))
    return rows


def _saved_rows(
    task: Task, out: Path, overwrite: bool, resume: bool, on_row: OnRow | None = None
) -> Rows[ResultRow]:
    with locked(out):
        file = ResultFile(out, task, overwrite, resume)
        if file.rows:
            log.info("%d rows are already in %s.", len(file.rows), out)
        rows = _collect(task, file, on_row)
        file.finish(rows)
    return rows


def _run_shards(
    task: Task, out: Path | None, overwrite: bool, resume: bool
) -> tuple[Task, Path | None]:
    """Each process fills a file in OUT.shards. The task that is returned looks the rows up."""
    from accelerate import PartialState

    if out is None:
        raise InputError("Several processes need a file to share: pass --out.")
    state, folder = PartialState(), out.with_name(f"{out.name}.shards")
    rank, count = state.process_index, state.num_processes
    paths = [folder / f"{number}-of-{count}.jsonl" for number in range(count)]
    folder.mkdir(exist_ok=True)
    resume = resume or unfinished_marker(folder).exists()  # One shard may be whole, but not all.
    state.wait_for_everyone()
    unfinished_marker(folder).touch()
    share = task.records[rank::count]
    limit = len(share) if len(task.records) == task.limit else None
    _saved_rows(replace(task, records=share, limit=limit), paths[rank], overwrite, resume)
    state.wait_for_everyone()
    unfinished_marker(folder).unlink(missing_ok=True)
    shards = list(map(read_journal, paths))
    rows = {r.number: shards[n % count][n // count] for n, r in enumerate(task.records)}
    gathered = replace(task, work=lambda batch: [rows[r.number] for r in batch], announce=None)
    return gathered, out if state.is_main_process else None
