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
from core.metrics.registry import ScoreOptions, Texts
from core.metrics.scoring import Scorer, Scores, compare, present_texts
from core.signature import Signature
from core.text.cleaning import one_line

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

    def work(wanted: Sequence[Record]) -> Iterator[ResultRow]:
        for record in wanted:
            measures, flags = scorer.row(_texts(record))
            yield {**measures, "notes": flags}

    task = Task(
        records=records, signature=Signature(" ".join(scorer.signatures.values())), work=work,
        failure=lambda _record: {}, is_text=lambda _field: False, limit=limit,
    )  # fmt: skip
    with stoppable(should_stop):
        rows = [row for row in run_task(task, path, overwrite, on_row=on_row) if "error" not in row]
        scored = [
            ({k: v for k, v in r.items() if k not in _NOT_MEASURES}, r["notes"]) for r in rows
        ]
        scores = _of_records(scorer.gather(scored), usable)
        if unusable := len(records) - len(usable):
            note = f"{unusable} of {len(records)} rows could not be read, and are left out."
            scores = replace(scores, notes=(*scores.notes, note))
        for name, rivals in paired.items():
            ours = scorer.gather([scored[index] for index in rivals])
            theirs = scorer.gather([scorer.row(_texts(rival)) for rival in rivals.values()])
            theirs = _of_records(theirs, list(rivals.values()))
            difference = compare(ours, theirs, seed=options.seed)
            comparisons = {**scores.comparisons, name: (theirs, difference)}
            scores = replace(scores, against=theirs, difference=difference, comparisons=comparisons)
    return scores


def _of_records(scores: Scores, records: Sequence[Record]) -> Scores:
    return replace(scores, ids=tuple(r.id for r in records), _texts=tuple(map(_texts, records)))


def _other_systems(against: Any) -> dict[str, Source]:
    """By name. A list of dictionaries is one table, and any other list holds several."""
    several = isinstance(against, list | tuple) and not any(isinstance(t, Mapping) for t in against)
    tables = against if several else [] if against is None else [against]
    return {
        str(table) if isinstance(table, str | os.PathLike) else f"table {number}": table
        for number, table in enumerate(tables, 1)
    }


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
) -> dict[int, Record]:
    """By position in `records`: the same row, with the other system's prediction."""
    read = read_records(source, required=("prediction",), columns=columns, encoding=encoding)
    others = [record for record in read if not record.problem]
    for side in (records, others):
        ((commonest, count),) = Counter(str(record.id) for record in side).most_common(1)
        if count > 1:
            raise InputError(f"Rows are paired by id, but {count} have the id {commonest!r}.")
    by_id = {str(other.id): other for other in others}
    pairs = {}
    for index, record in enumerate(records):
        if (other := by_id.get(str(record.id))) is None:
            continue
        for role in ("reference", "document"):
            ours, theirs = getattr(record, role), getattr(other, role)
            if ours and theirs and one_line(ours) != one_line(theirs):
                raise InputError(f"The two files have different {role}s for id {record.id!r}.")
        pairs[index] = replace(record, prediction=other.prediction)
    if not pairs:
        raise InputError(f"{name} has none of the ids of the rows being scored.")
    if unpaired := len(records) - len(pairs):
        log.warning("%d rows are not in %s, and are left out of the comparison.", unpaired, name)
    return pairs
