"""Scoring every row of a file, alone or against other systems' files."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from core.data.export import output_path
from core.data.reader import Source
from core.data.records import Record, read_records
from core.data.runner import OnRow, ResultRow, Task, run_task
from core.errors import InputError, StopCheck, stoppable
from core.metrics.registry import JUDGED_METRICS, ScoreOptions, Texts
from core.metrics.scoring import Scorer, Scores, compare, present_texts
from core.models.language_model import RequestFailed
from core.models.names import resolve
from core.signature import Signature
from core.text.cleaning import one_line
from core.text.spans import word_spans

log = logging.getLogger(__name__)

_NOT_MEASURES = ("id", "notes", "signature", "input_digest", "format")


def score_file(
    source: Source,
    out: str | Path | None = None,
    *,
    metrics: str | Sequence[str] | None = None,
    against: Source | Sequence[Source] | None = None,
    options: ScoreOptions | None = None,
    limit: int | None = None,
    columns: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    on_row: OnRow | None = None,
    should_stop: StopCheck | None = None,
) -> Scores:
    """Score a table of summaries, as `summlab score` does.

    `metrics` is as in `score`. `against` is another system's table, or a list of them, whose rows
    are paired with these by id. The other arguments and the errors are those of `summarize_file`.

    Returns:
        The scores of the usable rows.
    """
    options, others = options or ScoreOptions(), _other_systems(against)
    path = output_path(out, source, *others.values())
    records = read_records(
        source, required=("prediction",), columns=columns, limit=limit, encoding=encoding
    )
    usable = [record for record in records if not record.problem]
    paired = {name: _pair(usable, table, name, columns, encoding) for name, table in others.items()}
    scorer = Scorer(metrics, {role for record in usable for role in _texts(record)}, options)
    judge = None
    if scorer.metrics.keys() & JUDGED_METRICS:
        judge = resolve(options.faithfulness_model, "checker")
        records = list(map(_checkable, records))

    def work(wanted: Sequence[Record]) -> Iterator[ResultRow]:
        for record in wanted:
            try:
                measures, flags = scorer.row(_texts(record))
            except RequestFailed as failure:
                yield failure.fields()
            else:
                yield {**measures, "notes": flags}

    task = Task(
        records=records, signature=Signature(" ".join(scorer.signatures.values())), work=work,
        failure=lambda _record: {}, is_text=lambda _field: False, model=judge, limit=limit,
    )  # fmt: skip
    with stoppable(should_stop):
        rows = [r for r in run_task(task, path, overwrite, resume, on_row) if "error" not in r]
        if not rows:
            raise InputError("No row has a document with words to check a summary against.")
        scored = [
            ({k: v for k, v in r.items() if k not in _NOT_MEASURES}, r["notes"]) for r in rows
        ]
        scores = replace(scorer.gather(scored), ids=tuple(row["id"] for row in rows))
        if unusable := len(records) - len(rows):
            cause = "read" if len(rows) == len(usable) else "scored"
            note = f"{unusable} of {len(records)} rows could not be {cause}, and are left out."
            scores = replace(scores, notes=(*scores.notes, note))
        by_id = {str(row["id"]): own for row, own in zip(rows, scored, strict=True)}
        for name, pairs in paired.items():
            rivals = {key: rival for key, rival in pairs.items() if key in by_id}
            ours = scorer.gather([by_id[key] for key in rivals])
            theirs = scorer.gather([scorer.row(_texts(rival)) for rival in rivals.values()])
            difference = compare(ours, theirs, seed=options.seed)
            comparisons = {**scores.comparisons, name: (theirs, difference)}
            scores = replace(scores, against=theirs, difference=difference, comparisons=comparisons)
    return scores


def _other_systems(against: Any) -> dict[str, Source]:
    """By name. A list of dictionaries is one table, and any other list holds several."""
    several = isinstance(against, list | tuple) and not any(isinstance(t, Mapping) for t in against)
    tables = against if several else [] if against is None else [against]
    return {
        str(table) if isinstance(table, str | os.PathLike) else f"table {number}": table
        for number, table in enumerate(tables, 1)
    }


def _checkable(record: Record) -> Record:
    if (
        not record.problem
        and "document" in _texts(record)
        and not word_spans(record.document or "")
    ):
        return replace(record, problem="The document has no words to check a summary against.")
    return record


def _texts(record: Record) -> Texts:
    return present_texts(
        prediction=record.prediction, reference=record.reference, document=record.document
    )


def _pair(
    records: Sequence[Record],
    source: Source,
    name: str,
    columns: Mapping[str, str | None] | None,
    encoding: str | None,
) -> dict[str, Record]:
    """By id: the same row, with the other system's prediction."""
    read = read_records(source, required=("prediction",), columns=columns, encoding=encoding)
    others = [record for record in read if not record.problem]
    for side in (records, others):
        ((commonest, count),) = Counter(str(record.id) for record in side).most_common(1)
        if count > 1:
            raise InputError(f"Rows are paired by id, but {count} have the id {commonest!r}.")
    by_id = {str(other.id): other for other in others}
    pairs = {}
    for record in records:
        if (other := by_id.get(str(record.id))) is None:
            continue
        for role in ("reference", "document"):
            ours, theirs = getattr(record, role), getattr(other, role)
            if ours and theirs and one_line(ours) != one_line(theirs):
                raise InputError(f"The two files have different {role}s for id {record.id!r}.")
        pairs[str(record.id)] = replace(record, prediction=other.prediction)
    if not pairs:
        raise InputError(f"{name} has none of the ids of the rows being scored.")
    if unpaired := len(records) - len(pairs):
        log.warning("%d rows are not in %s, and are left out of the comparison.", unpaired, name)
    return pairs
