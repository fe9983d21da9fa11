"""Scoring every row of a file, alone or against other systems' files."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from core.comparison.baselines import Baseline, prepare_review, refuse_to_replace_baseline
from core.comparison.scores import THIS_SYSTEM, Scores, scores_of
from core.comparison.scoring import (
    ScoredRecord,
    mending_of,
    run_row,
    score_task,
    scored_record,
    text_roles,
)
from core.data.export import output_path
from core.data.line_files import LineFiles
from core.data.reader import DataSource
from core.data.records import InputRows, Record, read_records, require_usable
from core.errors import InputError, StopCheck
from core.metrics.registry import ScoreOptions
from core.metrics.scoring import Scorer
from core.runs.checks import CheckSource
from core.runs.corrections import CorrectionSource, uncorrected
from core.runs.review import REVIEW_FIELDS, Review
from core.runs.rows import OnRow, ResultRow, document_digest, reference_digest
from core.runs.run import Basis, OnStart, Run
from core.runs.runner import run_task
from core.runs.task import column_names
from core.settings import with_seed
from core.text.cleaning import one_line

_FILES = (str, os.PathLike, LineFiles)


def score_file(
    source: DataSource,
    out: str | Path | None = None,
    *,
    metrics: str | Sequence[str] | None = None,
    against: DataSource | Sequence[DataSource] | None = None,
    options: ScoreOptions | None = None,
    checks: CheckSource | None = None,
    corrections: CorrectionSource | None = None,
    baseline: Baseline | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int | None = None,
    columns: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    on_row: OnRow | None = None,
    should_stop: StopCheck | None = None,
    on_start: OnStart | None = None,
) -> Scores:
    """Score a table of summaries, as `summlab score` does.

    `metrics` is as in `score`. `against` is another system's table, or a list of them, whose rows
    are paired with these by id. `seed` replaces that of `options`. `checks`, `corrections` and
    `baseline` are as in `compare_systems`. The other arguments and the errors are those of
    `summarize_file`.

    Returns:
        The scores of the usable rows.
    """
    options, others = with_seed(options or ScoreOptions(), seed), _other_systems(against)
    refuse_to_replace_baseline(out, baseline)
    path = output_path(out, source, checks, corrections, *others.values())
    records = read_records(
        source,
        required=("prediction",),
        columns=columns,
        limit=limit,
        sample=sample,
        seed=options.seed,
        encoding=encoding,
    )
    paired = {
        name: _pair(records, _rival_rows(records, table, columns, encoding), name)
        for name, table in others.items()
    }
    scorer = Scorer(metrics, text_roles(records), options)
    ours = [scored_record(record, scorer, mending_of(record)) for record in records]
    require_usable(ours, records.name)
    basis = Basis.of_summaries(map(vars, records), scorer.signatures)
    if on_start:
        on_start(basis)
    name = str(source) if isinstance(source, _FILES) and str(source) not in others else THIS_SYSTEM
    review = prepare_review(records, scorer, checks, corrections, baseline)
    removed = review.pair([name], map(vars, records), basis)
    task = replace(score_task(ours, scorer, limit), review=partial(_reviewed, review, name))
    with review.keeping_answers(path and path.with_name(f"{path.name}.checks.jsonl")):
        scored = run_task(task, path, overwrite, resume, on_row, should_stop)
    rows = {name: list(map(run_row, ours, scored))}
    for other, rivals in paired.items():
        theirs = [scored_record(rival, scorer, mending_of(rival)) for rival in rivals]
        scored = run_task(score_task(theirs, scorer), None, should_stop=should_stop)
        correcting = Review(corrections=review.corrections)
        rows[other] = [correcting.row(other, row) for row in map(run_row, theirs, scored)]
    names = {column: None for side in (records, *paired.values()) for column in column_names(side)}
    run = Run(
        rows=rows,
        basis=basis,
        columns=list(names),
        checks=review.tables,
        removed_rows=removed,
        seed=options.seed,
    )
    comparisons = {other: (scores_of(run, other), scores_of(run, name, other)) for other in paired}
    last = [difference for _, difference in comparisons.values()][-1] if paired else None
    return replace(scores_of(run, name), comparisons=comparisons, difference=last)


def _reviewed(review: Review, system: str, record: ScoredRecord, stored: ResultRow) -> ResultRow:
    """Return a row of `out`. It says what was scored, so that the file can be a baseline."""
    stored = {name: v for name, v in uncorrected(stored).items() if name not in REVIEW_FIELDS}
    row = run_row(record, stored)
    digests = {"document_digest": document_digest(row), "reference_digest": reference_digest(row)}
    reviewed = review.row(system, row | digests)
    left_out = ("document", "reference", "caveats")
    return stored | {name: value for name, value in reviewed.items() if name not in left_out}


def _other_systems(against: Any) -> dict[str, DataSource]:
    """Return the tables in `against` by name. A list of dictionaries is a single table."""
    several = isinstance(against, list | tuple) and not any(isinstance(t, Mapping) for t in against)
    tables = against if several else [] if against is None else [against]
    return {
        str(table) if isinstance(table, _FILES) else f"table {number}": table
        for number, table in enumerate(tables, 1)
    }


def _rival_rows(
    records: InputRows[Record],
    source: DataSource,
    columns: Mapping[str, str | None] | None,
    encoding: str | None,
) -> list[Record]:
    """Read another system's rows, and past the limit only if they are in another order."""
    read = partial(
        read_records, source, required=("prediction",), columns=columns, encoding=encoding
    )
    if records.is_cut and isinstance(source, _FILES) and source != "-":
        first = read(limit=len(records))
        if {str(record.id) for record in first} == {str(record.id) for record in records}:
            return first
    return read()


def _pair(records: Sequence[Record], others: Sequence[Record], name: str) -> list[Record]:
    """Return each record with the prediction that the other system has under its id."""
    for side in (records, others):
        ((commonest, count),) = Counter(str(r.id) for r in side if not r.problem).most_common(1)
        if count > 1:
            raise InputError(f"Rows are paired by id, but {count} have the id {commonest!r}.")
    by_id = {str(other.id): other for other in sorted(others, key=lambda row: not row.problem)}
    pairs = []
    for record in records:
        absent = Record(number=0, id="", problem=f"{name} has no row with this id.")
        other = by_id.get(str(record.id), absent)
        for role in ("reference", "document"):
            ours, theirs = getattr(record, role), getattr(other, role)
            if ours and theirs and one_line(ours) != one_line(theirs):
                raise InputError(f"The two files have different {role}s for id {record.id!r}.")
        theirs = {"prediction": other.prediction, "other_cells": other.other_cells}
        pairs.append(replace(record, **theirs, problem=record.problem or other.problem))
    if all(pair.problem for pair in pairs):
        raise InputError(f"{name} has none of the ids of the rows being scored.")
    return pairs
