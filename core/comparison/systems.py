"""Running several summarizers over the same documents, and scoring each summary as it comes."""

import logging
import os
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from core.comparison.documents import read_documents
from core.comparison.folder import ComparisonFolder, VoteFiles, file_names, read_votes
from core.comparison.result import Comparison
from core.comparison.scoring import run_row, score_task, scored_record, text_roles
from core.data.line_files import LineFiles
from core.data.reader import Source
from core.data.records import Record
from core.data.table import Table
from core.errors import InputError, ModelError, StopCheck, explained_memory, stoppable
from core.metrics.registry import JUDGED_METRICS, ScoreOptions, needed_role
from core.metrics.scoring import Scorer
from core.models.names import ModelName, resolve
from core.models.prompts import prompts_for
from core.report.document import command_line
from core.runs.result_file import ResultFile
from core.runs.rows import OnRow, ResultRow
from core.runs.run import Basis, OnStart, Run
from core.runs.runner import check_answered, check_flags
from core.runs.store import Store
from core.runs.task import KEY_FIELD, Task, column_names, task_rows
from core.settings import with_seed
from core.summarize.files import summary_task
from core.summarize.loading import load_summarizer
from core.summarize.summarizer import Summarizer, SummaryOptions

log = logging.getLogger(__name__)

PLAIN_METRICS = ("rouge", "novelty")

Model = ModelName | Summarizer
Models = Model | Sequence[Model] | Mapping[str, Model]


def compare_systems(
    source: Source,
    out: str | Path | None = None,
    *,
    models: Models = (),
    predictions: str | Sequence[str] = (),
    prompts: str | Sequence[str] = (),
    metrics: str | Sequence[str] | None = None,
    options: SummaryOptions | None = None,
    score_options: ScoreOptions | None = None,
    votes: VoteFiles = (),
    batch_size: int = 4,
    limit: int | None = None,
    sample: int | None = None,
    seed: int | None = None,
    columns: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    precision: str = "auto",
    on_row: OnRow | None = None,
    should_stop: StopCheck | None = None,
    on_start: OnStart | None = None,
) -> Comparison:
    """Set summarizers side by side, as `summlab compare` does. Call it again to resume.

    The arguments that are not listed here are those of `summarize_file`.

    Args:
        source: Documents, with or without references.
        out: A folder, for report.html and each system's rows with their scores.
        models: Names or functions, as in `load_summarizer`. A dictionary gives them titles.
        predictions: Columns of ready-made summaries. Each is a system of that name.
        prompts: Each model that takes a prompt runs once with each of these.
        metrics: As in `score`. The default adds faithfulness and omissions.
        score_options: The metrics' settings. Its `device` and `precision` are every model's.
        seed: Replaces that of `score_options`, which draws the sample and the bootstrap.
        precision: Replaces that of `score_options`, unless it is auto.
        votes: Files that a report's blind vote exported.
        on_row: Gets each scored row, with its `system`, and the number of rows in all.

    Returns:
        Findings, means and rows. A model that fails is in `failures`, and the others go on.

    Raises:
        InputError: No row can be used, or `out` holds other results.
        ModelError: Every system failed, or a metric cannot be loaded.
    """
    options, scoring = options or SummaryOptions(), with_seed(score_options or ScoreOptions(), seed)
    scoring = scoring if precision == "auto" else replace(scoring, precision=precision)
    check_flags(overwrite, resume)
    prompts, predictions = _as_list(prompts), _as_list(predictions)
    named = _named_models(models, prompts)
    if not named and not predictions:
        raise InputError("Name a model (--model), or a column of summaries (--predictions).")
    if both := named.keys() & set(predictions):
        raise InputError(f"A model and a column are both called {min(both)}: rename the column.")
    documents = read_documents(
        source, predictions, bool(named), columns, limit, encoding, sample, scoring.seed
    )
    records = documents.records
    folder = None if out is None else ComparisonFolder(out, file_names([*named, *predictions]))
    all_votes = read_votes(votes, folder.path if folder else None)
    scorer = _load_scorer(metrics, text_roles(records), scoring)
    basis = Basis.of_summaries(map(vars, records), scorer.signatures)
    if on_start:
        on_start(basis)

    def model_task(name: str) -> Task[Record]:
        model, prompt = named[name]
        if not isinstance(model, Summarizer):
            model = replace(resolve(model, "summarizer"), name=name)
        hardware = {"precision": scoring.precision, "device": scoring.device}
        summarizer = load_summarizer(model, prompt=prompt, **hardware)
        return summary_task(records, summarizer, options, batch_size, limit, timed=True)

    tasks: dict[str, Callable[[], Task[Record]]] = {n: partial(model_task, n) for n in named}
    tasks |= {column: partial(documents.prediction_task, column) for column in predictions}
    flags: dict[str, Any] = {
        "predictions": predictions,
        "prompt": prompts,
        "metrics": metrics,
        "limit": limit,
    }
    flags |= {
        "columns": columns,
        "encoding": encoding,
        "sample": sample,
        "out": out or "comparison",
    }
    with stoppable(should_stop), explained_memory(), ExitStack() as stack:
        if folder:
            stack.enter_context(folder.claimed(source, overwrite, len(records)))
        work = _Work(scorer, folder, overwrite, resume)
        for system, make_task in tasks.items():
            with closing(work.scored_rows(system, make_task)) as rows:
                for row in rows:
                    if on_row:
                        total = len(records) * (len(tasks) - len(work.failures))
                        on_row({"system": system, **row}, total)
        if not work.rows:
            error = next(iter(work.failures.values()))
            raise type(error)(f"No system could be run. {error}")
        run = Run(
            rows=work.rows,
            basis=basis,
            failures={system: str(error) for system, error in work.failures.items()},
            columns=column_names(records),
            votes=all_votes,
            command=_command(source, models, options, scoring, **flags),
            seed=scoring.seed,
        )
        comparison = Comparison(run)
        if folder:
            folder.save(comparison)
        # Only now is any system finished, so that a stop in a later one costs no endpoint's rows.
        for file in work.files:
            file.close()
    return comparison


def _load_scorer(
    metrics: str | Sequence[str] | None, roles: set[str], options: ScoreOptions
) -> Scorer:
    if metrics is not None or "document" not in roles:
        return Scorer(metrics, roles, options)
    plain = [name for name in PLAIN_METRICS if needed_role(name, options) in roles]
    try:
        return Scorer([*plain, *JUDGED_METRICS], roles, options)
    except ModelError as error:
        advice = f"To go without it, pass --metrics {','.join(plain)} and --no-prefer-supported."
        raise type(error)(f"The faithfulness check cannot run. {error} {advice}") from error


class _Work:
    """The systems' rows so far, and the files that they resume from."""

    def __init__(
        self, scorer: Scorer, folder: ComparisonFolder | None, overwrite: bool, resume: bool
    ) -> None:
        self.scorer, self.folder, self._flags = scorer, folder, (overwrite, resume)
        self.rows: dict[str, list[ResultRow]] = {}
        self.failures: dict[str, ModelError] = {}
        self.files: list[ResultFile] = []
        self._scoring = score_task([], scorer)
        self._scores = Store(None, KEY_FIELD)
        if folder:
            self._scores = file = ResultFile(folder.scores, self._scoring, *self._flags)
            file.check_settings(may_replace=True)
            file.check_model(may_replace=True)
            self.files.append(file)

    def scored_rows(
        self, system: str, make_task: Callable[[], Task[Record]]
    ) -> Generator[ResultRow, None, None]:
        """Yield a system's rows as they are scored. If its model fails, the others can go on."""
        rows = []
        with closing(self._summaries(system, make_task)) as batches:
            for batch in batches:
                written = [(record, row) for record, row in batch if "error" not in row]
                records = [
                    scored_record(replace(record, prediction=row["prediction"]), self.scorer, row)
                    for record, row in written
                ]
                scores = task_rows(replace(self._scoring, records=records), self._scores)
                scored = map(run_row, records, scores)
                for _, row in batch:
                    rows.append(row if "error" in row else row | next(scored))
                    yield rows[-1]
        if system not in self.failures:
            self.rows[system] = rows

    def _summaries(
        self, system: str, make_task: Callable[[], Task[Record]]
    ) -> Generator[list[tuple[Record, ResultRow]], None, None]:
        try:
            task, store, rows = make_task(), Store(None, KEY_FIELD), []
            if self.folder and task.model:
                path = self.folder.work / self.folder.files[system]
                store = file = ResultFile(path, task, *self._flags)
                file.check_settings(may_replace=True)
                file.check_input()
                file.check_model()
            with closing(task_rows(task, store)) as made:
                pairs = zip(task.records, made, strict=True)
                while batch := list(islice(pairs, task.batch_size)):
                    rows += [row for _, row in batch]
                    yield batch
            check_answered(task, rows)
            self.files += [store] if isinstance(store, ResultFile) else []
        except ModelError as error:
            log.warning("%s failed, and is left out. %s", system, error)
            self.failures[system] = error


def _as_list(given: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys([given] if isinstance(given, str) else given))


def _titled(models: Models) -> dict[str, Model]:
    if isinstance(models, Mapping):
        return dict(models)
    titled: dict[str, Model] = {}
    for model in (
        [models] if isinstance(models, str) or not isinstance(models, Sequence) else models
    ):
        if model not in titled.values():
            name = model.name if isinstance(model, Summarizer) else resolve(model).name
            titled[f"{name} ({len(titled) + 1})" if name in titled else name] = model
    return titled


def _named_models(models: Models, prompts: Sequence[str]) -> dict[str, tuple[Model, str | None]]:
    named = {
        name + suffix: (model, prompt)
        for name, model in _titled(models).items()
        for suffix, prompt in prompts_for(
            model.ref if isinstance(model, Summarizer) else model, prompts, "summarizer"
        ).items()
    }
    if prompts and not any(prompt for _, prompt in named.values()):
        raise InputError("No model here takes a prompt: only a chat model, an endpoint or T5 does.")
    return named


def _command(
    source: Source,
    models: Models,
    *options: object,
    **flags: object,
) -> str:
    """Empty if the rows or a model exist only in the calling program."""
    names = list(_titled(models).values())
    source = source.name if isinstance(source, Table) else source
    if isinstance(source, LineFiles):
        flags |= {"lines": True, "references": source.reference_paths}
        source = source.path
    if not all(isinstance(given, str | os.PathLike) for given in (source, *names)):
        return ""
    if isinstance(metrics := flags["metrics"], list | tuple):
        flags["metrics"] = ",".join(metrics)
    return command_line(["compare", str(source)], *options, model=names, **flags)
