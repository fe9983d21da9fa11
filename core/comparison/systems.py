"""Running several summarizers over the same documents, and scoring each summary as it comes."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from core.comparison.documents import read_documents
from core.comparison.folder import ComparisonFolder, VoteFiles, read_votes
from core.data.cache import RowCache
from core.data.journal import append_to_journal
from core.data.line_files import LineFiles
from core.data.reader import Source
from core.data.records import Record
from core.data.runner import OnRow, ResultRow, Task, run_task
from core.data.table import Table
from core.errors import InputError, ModelError, StopCheck, SummLabError, first_line, stoppable
from core.metrics.registry import JUDGED_METRICS, ScoreOptions, needed_role
from core.metrics.scoring import Scorer, present_texts
from core.models.language_model import RequestFailed
from core.models.names import ModelName, resolve
from core.models.prompts import prompts_for
from core.report.comparison import Comparison
from core.report.document import command_line
from core.report.score_table import ScoreTable
from core.settings import with_seed
from core.summarize.files import summary_task
from core.summarize.loading import load_summarizer
from core.summarize.summarizer import Summarizer, SummaryOptions
from core.text.spans import word_spans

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
) -> Comparison:
    """Set summarizers side by side, as `summlab compare` does. Call it again to resume.

    The arguments that are not listed here are those of `summarize_file`.

    Args:
        source: Documents, with or without references.
        out: A folder, for report.html and each system's rows with their scores.
        models: Names or functions, as in `load_summarizer`. A dictionary gives them titles.
        predictions: Columns of ready-made summaries. Each is a system of that name.
        prompts: Each chat model or endpoint runs once with each of these.
        metrics: As in `score`. The default adds faithfulness and omissions.
        score_options: The metrics' settings. Its `device` is the summarizers' too.
        seed: Replaces that of `score_options`, which draws the sample and the bootstrap.
        votes: Files that a report's blind vote exported.
        on_row: Gets each scored row, with its `system`, and the number of rows in all.

    Returns:
        Findings, means and rows. A model that fails is in `failures`, and the others go on.

    Raises:
        InputError: No row can be used, or `out` holds other results.
        ModelError: Every system failed, or a metric that was asked for cannot be loaded.
    """
    options, scoring = options or SummaryOptions(), with_seed(score_options or ScoreOptions(), seed)
    prompts, predictions = _as_list(prompts), _as_list(predictions)
    named = _named_models(models, prompts)
    if not named and not predictions:
        raise InputError("Name a model (--model), or a column of summaries (--predictions).")
    if both := named.keys() & set(predictions):
        raise InputError(f"A model and a column are both called {min(both)}: rename the column.")
    documents = read_documents(
        source, predictions, bool(named), columns, limit, encoding, sample, scoring.seed
    )
    folder = None if out is None else ComparisonFolder(out, [*named, *predictions])
    all_votes = read_votes(votes, folder.path if folder else None)
    scorer = _CachedScorer(documents.records, metrics, scoring)
    if folder:
        folder.claim(source, overwrite)
        scorer.keep_in(folder.scores, overwrite)
        if not overwrite:
            folder.warn_of_narrowing(len(documents.records))

    def model_task(name: str) -> Task[Record]:
        model, prompt = named[name]
        if not isinstance(model, Summarizer):
            model = replace(resolve(model, "summarizer"), name=name)
        summarizer = load_summarizer(
            model, prompt=prompt, precision=precision, device=scoring.device
        )
        task = summary_task(documents.records, summarizer, options, batch_size, limit, timed=True)
        return replace(task, work=partial(_as_model_error, task.work))

    tasks: dict[str, Callable[[], Task[Record]]] = {n: partial(model_task, n) for n in named}
    tasks |= {column: partial(documents.prediction_task, column, limit) for column in predictions}
    rows: dict[str, list[ResultRow]] = {system: [] for system in tasks}
    failures: dict[str, str] = {}

    def add_row(system: str, row: ResultRow, size: int) -> None:
        rows[system].append(scorer.scored(row))
        if on_row:
            on_row({"system": system, **rows[system][-1]}, size * (len(tasks) - len(failures)))

    with stoppable(should_stop):
        for system, make_task in tasks.items():
            path = folder.summaries(system) if folder and system in named else None
            try:
                task = make_task()
                if folder and path and not overwrite:
                    is_vouched_for = resume and not (task.model and task.model.has_revision)
                    folder.set_aside_if_changed(system, task.signature, is_vouched_for)
                run_task(task, path, overwrite, resume, partial(add_row, system))
            except ModelError as error:
                log.warning("%s failed, and is left out. %s", system, error)
                failures[system] = str(error)
                del rows[system]
            else:
                if folder and path:
                    folder.hold(system, len(rows[system]))
    if not rows:
        raise ModelError(f"No system could be run. {next(iter(failures.values()))}")
    command = _command(
        source, models, options, scoring, predictions=predictions, prompt=prompts, metrics=metrics,
        limit=limit, columns=columns, encoding=encoding, precision=precision,
        sample=sample, out=out or "comparison",
    )  # fmt: skip
    table = ScoreTable(
        rows=rows, failures=failures, columns=documents.slices, votes=all_votes, command=command,
        signatures=scorer.signatures, remarks=scorer.remarks, seed=scoring.seed,
    )  # fmt: skip
    if folder:
        folder.save(table)
    return Comparison(table)


def _as_model_error(
    work: Callable[[Sequence[Record]], Iterable[ResultRow]], records: Sequence[Record]
) -> Iterator[ResultRow]:
    """A user's function can raise anything, and that must not end the other systems' runs."""
    try:
        yield from work(records)
    except SummLabError:
        raise
    except Exception as error:
        raise ModelError(f"It raised {type(error).__name__}: {first_line(error)}") from error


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
        raise InputError("No model here takes a prompt: only a chat model or an endpoint does.")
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


class _CachedScorer:
    """Scores summaries. One that was scored before, by any system, is not scored again."""

    def __init__(
        self, records: Sequence[Record], metrics: str | Sequence[str] | None, options: ScoreOptions
    ) -> None:
        self.remarks: list[str] = []
        self._known: dict[str, ResultRow] = {}
        self._path: Path | None = None
        usable = (record for record in records if not record.problem)
        roles = {
            k for r in usable for k in present_texts(document=r.document, reference=r.reference)
        }
        self._scorer = self._load(metrics, roles, options)
        self.signatures = self._scorer.signatures

    def _load(
        self, metrics: str | Sequence[str] | None, roles: Collection[str], options: ScoreOptions
    ) -> Scorer:
        if metrics is not None or "document" not in roles:
            return Scorer(metrics, roles, options)
        plain = [name for name in PLAIN_METRICS if needed_role(name, options) in roles]
        try:
            return Scorer([*plain, *JUDGED_METRICS], roles, options)
        except ModelError as error:
            if options.faithfulness_model != ScoreOptions.faithfulness_model:
                raise
            self.remarks.append(f"The faithfulness check could not run. {error}")
            return Scorer(plain, roles, options)

    def keep_in(self, path: Path, overwrite: bool) -> None:
        """A function or an endpoint may change unseen, so its verdicts are not kept."""
        if overwrite:
            path.write_bytes(b"")
        judge = resolve(self._scorer.options.faithfulness_model, "checker")
        if judge.has_revision or not self.signatures.keys() & set(JUDGED_METRICS):
            self._path, self._known = path, RowCache(path).read()

    def scored(self, row: ResultRow) -> ResultRow:
        if "error" in row:
            return row
        texts = present_texts(
            prediction=row["prediction"], document=row.get("document"),
            reference=row.get("references") or row.get("reference"),
        )  # fmt: skip
        if problem := self._scorer.problem(texts):
            log.warning("Row %s: %s", row["id"], problem)
            return {**row, "error": problem}
        key = hashlib.sha256(json.dumps([self.signatures, texts]).encode()).hexdigest()[:20]
        if key not in self._known:
            try:
                scores, caveats = self._scorer.row(texts)
            except RequestFailed as failure:  # the judge's, so the system itself has not failed
                return {**row, **failure.fields()}
            self._known[key] = {"key": key, "scores": scores, "caveats": caveats}
            if self._path:
                append_to_journal(self._path, [self._known[key]])
        known, length = self._known[key], len(word_spans(row["prediction"]))
        return {**row, **known["scores"], "words": length, "caveats": known["caveats"]}
