"""Making, scoring and reviewing each system's rows, with the files that they resume from."""

import logging
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest

from core.comparison.folder import ComparisonFolder
from core.comparison.scoring import run_row, score_task, scored_record
from core.data.records import Record
from core.errors import ModelError
from core.metrics.scoring import Scorer
from core.runs.result_file import ResultFile
from core.runs.review import Review, attempt_fields
from core.runs.rows import ResultRow
from core.runs.runner import check_answered
from core.runs.store import Store
from core.runs.task import KEY_FIELD, Task, task_rows

log = logging.getLogger(__name__)

MakeTask = Callable[[], Task[Record]]


class Work:
    """Makes and scores each system's rows, resuming from the files in the folder."""

    def __init__(
        self,
        scorer: Scorer,
        review: Review,
        folder: ComparisonFolder | None,
        overwrite: bool,
        resume: bool,
    ) -> None:
        self.scorer, self.review, self.folder = scorer, review, folder
        self._open = partial(ResultFile, overwrite=overwrite, resume=resume, may_replace=True)
        self.rows: dict[str, list[ResultRow]] = {}
        self.failures: dict[str, ModelError] = {}
        self._scoring = score_task([], scorer)
        self.files = [self._open(folder.scores, self._scoring)] if folder else []
        self._scores = self.files[0] if folder else Store(None, KEY_FIELD)

    def check(self, system: str, make_task: MakeTask, repeats: int) -> None:
        """Raise any InputError that a system would meet, so that it comes before all the work."""
        with suppress(ModelError):  # The system's own turn reports this, and the others go on.
            task = make_task()
            for repeat in range(repeats):
                self._store(system, task, repeat)

    def _store(self, system: str, task: Task[Record], repeat: int) -> Store:
        if self.folder and task.model:
            return self._open(self.folder.summaries(system, repeat), task)
        return Store(None, KEY_FIELD)

    def reviewed_rows(
        self, system: str, make_task: MakeTask, repeats: int
    ) -> Generator[ResultRow, None, None]:
        """Yield a system's rows as they are ready. If its model fails, the others can go on."""
        rows = []
        with ExitStack() as stack:
            passes = [
                stack.enter_context(closing(self._scored(system, make_task, n)))
                for n in range(repeats)
            ]
            # The passes end together, and each does its last checks as it ends.
            for row, *others in zip_longest(*passes):
                if system in self.failures:
                    break
                if others:
                    row["repeats"] = list(map(attempt_fields, others))
                rows.append(self.review.row(system, row))
                yield rows[-1]
        if system not in self.failures:
            self.rows[system] = rows

    def _scored(
        self, system: str, make_task: MakeTask, repeat: int
    ) -> Generator[ResultRow, None, None]:
        """Yield a system's rows for one repeat, each with its scores."""
        with closing(self._summaries(system, make_task, repeat)) as batches:
            for batch in batches:
                written = [(record, row) for record, row in batch if "error" not in row]
                records = [
                    scored_record(replace(record, prediction=row["prediction"]), self.scorer, row)
                    for record, row in written
                ]
                scores = task_rows(replace(self._scoring, records=records), self._scores)
                scored = map(run_row, records, scores)
                for _, row in batch:
                    yield row if "error" in row else row | next(scored)

    def _summaries(
        self, system: str, make_task: MakeTask, repeat: int
    ) -> Generator[list[tuple[Record, ResultRow]], None, None]:
        """Yield batches of a system's (record, row) pairs, or note its model's failure."""
        try:
            task, rows = make_task(), []
            store = self._store(system, task, repeat)
            with closing(task_rows(task, store)) as made:
                pairs = zip(task.records, made, strict=True)
                while batch := list(islice(pairs, task.batch_size)):
                    rows += [row for _, row in batch]
                    yield batch
            check_answered(task, rows)
            if isinstance(store, ResultFile):
                self.files.append(store)
        except ModelError as error:
            log.warning("%s failed, and is left out. %s", system, error)
            self.failures[system] = error
