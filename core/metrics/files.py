"""Scoring every row of a file, alone or against other systems' files."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from core.data.export import output_path
from core.data.line_files import LineFiles
from core.data.reader import Source
from core.data.records import InputRows, Record, read_records, require_usable
from core.data.runner import OnRow, ResultRow, Task, run_task
from core.errors import InputError, StopCheck, stoppable
from core.metrics.registry import JUDGED_METRICS, ScoreOptions
from core.metrics.scoring import Scorer, Scores, compare, record_texts
from core.models.language_model import RequestFailed
from core.models.names import resolve
from core.settings import with_seed
from core.signature import Signature
from core.text.cleaning import one_line
from core.text.spans import word_spans

log = logging.getLogger(__name__)

_FILES = (str, os.PathLike, LineFiles)
_NOT_MEASURES = ("id", "notes", "signature", "input_digest", "format")


def score_file(
    source: Source,
    out: str | Path | None = None,
    *,
    metrics: str | Sequence[str] | None = None,
    against: Source | Sequence[Source] | None = None,
    options: ScoreOptions | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int | None = None,
    columns: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    on_row: OnRow | None = None,
    should_stop: StopCheck | None = None,
) -> Scores:
    """Score a table of summaries, as `summlab score` does.

    `metrics` is as in `score`. `against` is another system's table, or a list of them, whose rows
    are paired with these by id. `seed` replaces that of `options`. The other arguments and the
    errors are those of `summarize_file`.

    Returns:
        The scores of the usable rows.
    """
    options, others = with_seed(options or ScoreOptions(), seed), _other_systems(against)
    path = output_path(out, source, *others.values())
    records = read_records(
        source, required=("prediction",), columns=columns, limit=limit, sample=sample,
        seed=options.seed, encoding=encoding,
    )  # fmt: skip
    rivals_read = {
        name: _rival_rows(records, table, columns, encoding) for name, table in others.items()
    }
    roles = {role for record in records if not record.problem for role in record_texts(record)}
    scorer = Scorer(metrics, roles, options)
    records[:] = [_checked(record, scorer) for record in records]
    require_usable(records, records.name)
    usable = [record for record in records if not record.problem]
    paired = {
        name: _pair(usable, [_checked(rival, scorer) for rival in read], name)
        for name, read in rivals_read.items()
    }
    is_judged = scorer.metrics.keys() & JUDGED_METRICS
    judge = resolve(options.faithfulness_model, "checker") if is_judged else None

    def work(wanted: Sequence[Record]) -> Iterator[ResultRow]:
        for record in wanted:
            try:
                measures, flags = scorer.row(record_texts(record))
            except RequestFailed as failure:
                yield failure.fields()
            else:
                yield {**measures, "notes": flags}

    task = Task(
        records=records, signature=Signature(" ".join(scorer.signatures.values())), work=work,
        failure=lambda _record: {}, is_text=lambda _field: False, model=judge, limit=limit,
    )  # fmt: skip
    with stoppable(should_stop):
        made = run_task(task, path, overwrite, resume, on_row)
        rows = [row for row in made if "error" not in row]
        done = [record for record, row in zip(records, made, strict=True) if "error" not in row]
        scored = [
            ({k: v for k, v in r.items() if k not in _NOT_MEASURES}, r["notes"]) for r in rows
        ]
        scores = _of_records(scorer.gather(scored), done)
        if unusable := len(records) - len(rows):
            cause = "read" if len(rows) == len(usable) else "scored"
            note = f"{unusable} of {len(records)} rows could not be {cause}, and are left out."
            scores = replace(scores, notes=(*scores.notes, note))
        by_id = {str(row["id"]): own for row, own in zip(rows, scored, strict=True)}
        for name, pairs in paired.items():
            rivals = {key: rival for key, rival in pairs.items() if key in by_id}
            ours = scorer.gather([by_id[key] for key in rivals])
            theirs = scorer.gather([scorer.row(record_texts(rival)) for rival in rivals.values()])
            theirs = _of_records(theirs, list(rivals.values()))
            difference = compare(ours, theirs, seed=options.seed)
            comparisons = {**scores.comparisons, name: (theirs, difference)}
            scores = replace(scores, against=theirs, difference=difference, comparisons=comparisons)
    return scores


def _of_records(scores: Scores, records: Sequence[Record]) -> Scores:
    return replace(
        scores, ids=tuple(r.id for r in records), _texts=tuple(map(record_texts, records))
    )


def _other_systems(against: Any) -> dict[str, Source]:
    """By name. A list of dictionaries is one table, and any other list holds several."""
    several = isinstance(against, list | tuple) and not any(isinstance(t, Mapping) for t in against)
    tables = against if several else [] if against is None else [against]
    return {
        str(table) if isinstance(table, _FILES) else f"table {number}": table
        for number, table in enumerate(tables, 1)
    }


def _checked(record: Record, scorer: Scorer) -> Record:
    problem = record.problem or scorer.problem(texts := record_texts(record))
    is_judged = scorer.metrics.keys() & JUDGED_METRICS
    if not problem and is_judged and "document" in texts and not word_spans(texts["document"]):
        problem = "The document has no words to check a summary against."
    return replace(record, problem=problem)


def _rival_rows(
    records: InputRows[Record],
    source: Source,
    columns: Mapping[str, str | None] | None,
    encoding: str | None,
) -> list[Record]:
    """Another system's rows. Past a limit they are read only if they come in another order."""
    read = partial(
        read_records, source, required=("prediction",), columns=columns, encoding=encoding
    )
    if records.is_cut and isinstance(source, _FILES) and source != "-":
        first = read(limit=len(records))
        if {str(record.id) for record in first} == {str(record.id) for record in records}:
            return first
    return read()


def _pair(records: Sequence[Record], read: Sequence[Record], name: str) -> dict[str, Record]:
    """By id: the same row, with the other system's prediction."""
    require_usable(read, name)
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
