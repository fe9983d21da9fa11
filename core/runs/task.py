"""A job over rows, and the loop that takes each row from a store or else makes it."""

import logging
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from core.data.records import NOT_REACHED, InputRow
from core.errors import FunctionFailed, NotEnglish, check_stop
from core.models.batching import in_flight
from core.models.language_model import LanguageModel, RequestFailed
from core.models.names import ModelRef
from core.runs.rows import FORMAT, ResultRow, digest, user_columns
from core.runs.store import Store
from core.signature import Signature
from core.text.language import assumed_language, language_of

log = logging.getLogger(__name__)

TaskRow = TypeVar("TaskRow", bound=InputRow)

KEY_FIELD = "input_digest"


@dataclass(frozen=True, kw_only=True)
class Task(Generic[TaskRow]):
    """A job over rows. It states its input, signature and work, and the runner does the rest.

    Attributes:
        work: Takes a batch of usable records, and returns the fields of each one's row.
        failure: Returns the fields of a row that has no result.
        is_text: Says whether a field is text. A spreadsheet's other cells are read back as JSON.
        review: Adds to a row what is cheap and may differ between runs, such as corrections.
        announce: Gets the records that are about to be worked on, to say what they may cost.
        language_model: If it is given, as many batches run at once as it allows.
        rows_in_flight: How many run at once otherwise, with their calls to models merged.
        limit: The number of rows at which `records` was cut.
        sharded: Whether processes that were launched together share the rows.
    """

    records: Sequence[TaskRow]
    signature: Signature
    work: Callable[[Sequence[TaskRow]], Iterable[ResultRow]]
    failure: Callable[[TaskRow], ResultRow]
    is_text: Callable[[str], bool]
    batch_size: int = 1
    review: Callable[[TaskRow, ResultRow], ResultRow] | None = None
    announce: Callable[[Sequence[TaskRow]], None] | None = None
    model: ModelRef | None = None
    language_model: LanguageModel | None = None
    rows_in_flight: int = 1
    limit: int | None = None
    sharded: bool = False

    def __post_init__(self) -> None:
        if language := assumed_language():
            object.__setattr__(self, "signature", Signature(self.signature, language=language))


def column_names(records: Sequence[InputRow]) -> list[str]:
    """Return the names that the user's own columns have in the result."""
    return list(user_columns(records[0].other_cells)) if records else []


def record_key(record: InputRow) -> str:
    return digest([record.id, *record.inputs])


def task_rows(task: Task[TaskRow], store: Store) -> Generator[ResultRow, None, None]:
    """Yield each record's row, in order. Rows that the store lacks, or that failed, are made."""
    keys = [record_key(record) for record in task.records]
    wanted = {
        key: record
        for key, record in zip(keys, task.records, strict=True)
        if not record.problem and (key not in store.rows or "error" in store.rows[key])
    }
    records, size = list(wanted.values()), task.batch_size
    if records and task.announce:
        task.announce(records)
    batches = (records[first : first + size] for first in range(0, len(records), size))
    make, model = partial(_make_and_store, task, store), task.language_model
    count, is_remote = (
        (model.concurrency, model.ref.is_remote) if model else (task.rows_in_flight, False)
    )
    # Closing this generator stops the requests that are under way.
    finished = in_flight(make, batches, count, merges=not is_remote)
    with closing(finished):
        for key, record in zip(keys, task.records, strict=True):
            check_stop()
            if record.problem:
                if record.problem != NOT_REACHED:
                    log.warning("%s: %s", record.row_label, record.problem)
                row = _row(task, record, {"error": record.problem})
            else:
                for made in next(finished) if key in wanted else ():
                    del wanted[made[KEY_FIELD]]
                row = store.rows[key]
            language = {} if row.get("language") else _language(record)  # Format 1 had none.
            row = {**row, "id": record.id, **language, **user_columns(record.other_cells)}
            yield task.review(record, row) if task.review else row


def _make_and_store(task: Task[TaskRow], store: Store, batch: Sequence[TaskRow]) -> list[ResultRow]:
    """This runs on the worker's thread, so a reply does not wait for earlier rows to be stored."""
    try:
        results = list(task.work(batch))
    except RequestFailed as failure:
        results = [failure.fields()] * len(batch)
    except (FunctionFailed, NotEnglish) as failure:
        if len(batch) > 1:  # One text may be at fault, so each is tried alone.
            return [row for record in batch for row in _make_and_store(task, store, [record])]
        results = [{"error": str(failure)}]
    rows = [_row(task, *pair) for pair in zip(batch, results, strict=True)]
    store.put(rows)
    return rows


def _row(task: Task[TaskRow], record: TaskRow, fields: ResultRow) -> ResultRow:
    is_sampled = fields.get("sampled_replies")
    return {
        "id": record.id,
        **(task.failure(record) if "error" in fields else {}),
        **fields,
        **_language(record),
        # Only a reply shows that a server samples, so this is not among the settings to resume by.
        "signature": Signature(task.signature, "sampled") if is_sampled else task.signature,
        "settings": task.signature.fields,
        KEY_FIELD: record_key(record),
        "format": FORMAT,
    }


def _language(record: InputRow) -> ResultRow:
    return {"language": language_of(record.source_text)} if record.source_text else {}
