"""Running several summarizers over the same documents, and scoring each summary as it comes."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from core.comparison.baselines import Baseline, prepare_review, refuse_to_replace_baseline
from core.comparison.documents import read_documents
from core.comparison.folder import ComparisonFolder, VoteFiles, file_names, read_votes
from core.comparison.result import Comparison
from core.comparison.scoring import text_roles
from core.comparison.work import Work
from core.data.line_files import LineFiles
from core.data.reader import DataSource
from core.data.records import Record
from core.data.table import Table, check_amounts
from core.errors import InputError, ModelError, StopCheck, explained_memory, stoppable
from core.metrics.registry import JUDGED_METRICS, ScoreOptions, needed_role
from core.metrics.scoring import Scorer
from core.models.names import ModelName, resolve
from core.models.prompts import prompts_for
from core.report.document import command_line
from core.runs.checks import CheckSource
from core.runs.corrections import CorrectionSource
from core.runs.rows import OnRow
from core.runs.run import Basis, OnStart, Run
from core.runs.runner import check_flags
from core.runs.task import Task, column_names
from core.settings import with_seed
from core.summarize.files import summary_task
from core.summarize.loading import load_summarizer
from core.summarize.summarizer import Summarizer, SummaryOptions

PLAIN_METRICS = ("rouge", "novelty")

SummarizerSource = ModelName | Summarizer
Models = SummarizerSource | Sequence[SummarizerSource] | Mapping[str, SummarizerSource]


def compare_systems(
    source: DataSource,
    out: str | Path | None = None,
    *,
    models: Models = (),
    predictions: str | Sequence[str] = (),
    prompts: str | Sequence[str] = (),
    metrics: str | Sequence[str] | None = None,
    options: SummaryOptions | None = None,
    score_options: ScoreOptions | None = None,
    votes: VoteFiles = (),
    checks: CheckSource | None = None,
    corrections: CorrectionSource | None = None,
    baseline: Baseline | None = None,
    repeats: int = 1,
    batch_size: int | None = None,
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
        checks: A TOML file of your own checks, or its tables as dictionaries.
        corrections: A file or a list of rows with `id`, `sentence` and `supported`.
        baseline: An earlier `out`, or an earlier result, whose rows are paired with these by id.
        repeats: Each model writes so many summaries of a row, to show which rows are flaky.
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
    check_amounts(repeats=repeats)
    refuse_to_replace_baseline(out, baseline)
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
    review = prepare_review(records, scorer, checks, corrections, baseline)
    removed = review.pair([*named, *predictions], map(vars, records), basis)

    def model_task(name: str) -> Task[Record]:
        model, prompt = named[name]
        if not isinstance(model, Summarizer):
            model = replace(resolve(model, "summarizer"), name=name)
        hardware = {"precision": scoring.precision, "device": scoring.device}
        summarizer = load_summarizer(model, prompt=prompt, **hardware)
        return summary_task(records, summarizer, options, batch_size, limit, timed=True)

    tasks: dict[str, Callable[[], Task[Record]]] = {n: partial(model_task, n) for n in named}
    tasks |= {column: partial(documents.prediction_task, column) for column in predictions}
    command = _command(
        source,
        models,
        options,
        scoring,
        predictions=predictions,
        prompt=prompts,
        metrics=metrics,
        limit=limit,
        columns=columns,
        encoding=encoding,
        sample=sample,
        out=out or "comparison",
        checks=checks,
        corrections=corrections,
        baseline=baseline,
        repeats=repeats if repeats > 1 else None,
    )
    with stoppable(should_stop), explained_memory(), ExitStack() as stack:
        if folder:
            stack.enter_context(folder.claimed(source, overwrite))
        stack.enter_context(review.keeping_answers(folder.answers if folder else None))
        work = Work(scorer, review, folder, overwrite, resume)
        if folder:
            if folder.work.is_dir():  # A refusal must leave the earlier work as it is.
                for system in named:
                    work.check(system, tasks[system], repeats)
            folder.begin(len(records), overwrite)
        for system, make_task in tasks.items():
            passes = repeats if system in named else 1
            with closing(work.reviewed_rows(system, make_task, passes)) as rows:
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
            checks=review.tables,
            removed_rows=removed,
            votes=all_votes,
            command=command,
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


def _as_list(names: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names))


def _titled(models: Models) -> dict[str, SummarizerSource]:
    """Return the models by title. A name that occurs twice gets a number."""
    if isinstance(models, Mapping):
        return dict(models)
    titled: dict[str, SummarizerSource] = {}
    listed = [models] if isinstance(models, str) or not isinstance(models, Sequence) else models
    for model in listed:
        if model not in titled.values():
            name = model.name if isinstance(model, Summarizer) else resolve(model).name
            titled[f"{name} ({len(titled) + 1})" if name in titled else name] = model
    return titled


def _named_models(
    models: Models, prompts: Sequence[str]
) -> dict[str, tuple[SummarizerSource, str | None]]:
    """Return each system's (model, prompt) by title, with one system for each prompt."""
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


def _command(source: DataSource, models: Models, *options: object, **flags: object) -> str:
    """Return the command line that repeats the run, or "" if an input is only in memory."""
    names = list(_titled(models).values())
    source = source.name if isinstance(source, Table) else source
    if isinstance(source, LineFiles):
        flags |= {"lines": True, "references": source.reference_paths}
        source = source.path
    files = filter(None, map(flags.get, ("checks", "corrections", "baseline")))
    if not all(isinstance(value, str | os.PathLike) for value in (source, *names, *files)):
        return ""
    if isinstance(metrics := flags["metrics"], list | tuple):
        flags["metrics"] = ",".join(metrics)
    return command_line(["compare", str(source)], *options, model=names, **flags)
