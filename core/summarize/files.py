"""Summarizing every row of a file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from core.data.export import output_path
from core.data.reader import DataSource
from core.data.records import Record, read_records
from core.errors import StopCheck
from core.models.names import ModelName
from core.runs.rows import OnRow, ResultRow, Rows
from core.runs.runner import run_task
from core.runs.task import Task
from core.summarize.loading import DEFAULT_MODEL, load_summarizer
from core.summarize.summarizer import Summarizer, Summary, SummaryOptions

_TEXT_FIELDS = (
    "model",
    "prediction",
    "document",
    "reference",
    "reading",
    "ending",
    "checked_by",
    "draft",
)


def summarize_file(
    source: DataSource,
    out: str | Path | None = None,
    *,
    model: ModelName | Summarizer = DEFAULT_MODEL,
    options: SummaryOptions | None = None,
    prompt: str | None = None,
    batch_size: int | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    columns: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    precision: str = "auto",
    device: str = "auto",
    on_row: OnRow | None = None,
    should_stop: StopCheck | None = None,
) -> Rows[ResultRow]:
    """Summarize every row of a table, as `summlab summarize` does. Call it again to resume.

    Args:
        source: A file, folder or Hub data set, a DataFrame, a Dataset or a list of dictionaries.
        out: A .jsonl, .csv, .tsv or .xlsx file, which gets the rows as they are made.
        model: As in `load_summarizer`, like `prompt`, `precision` and `device`.
        limit: Use only the first so many rows.
        sample: Use only so many rows, drawn at random by `seed`. They keep their order and ids.
        columns: The table's names for its columns, such as {"document": "body"}.
        encoding: The file's, if it is guessed wrong.
        overwrite: Replace `out`, and do not resume it.
        resume: Keep the finished rows of a function or an endpoint, which has not changed.
        on_row: Gets each row as it is ready, and the number of rows in all.
        should_stop: Asked often. Once it returns true, `Stopped` is raised.

    Returns:
        One row for each input row. A bad one has an `error`.

    Raises:
        InputError: No row can be used, or `out` holds other results.
        ModelError: The model cannot be loaded or run.
    """
    path, chosen = output_path(out, source), options or SummaryOptions()
    records = read_records(
        source, optional=("reference",), columns=columns, limit=limit, sample=sample, seed=seed,
        encoding=encoding,
    )  # fmt: skip
    summarizer = load_summarizer(model, prompt=prompt, precision=precision, device=device)
    task = summary_task(records, summarizer, chosen, batch_size, limit)
    return run_task(task, path, overwrite, resume, on_row, should_stop)


def summary_task(
    records: Sequence[Record],
    summarizer: Summarizer,
    options: SummaryOptions,
    batch_size: int | None,
    limit: int | None,
    timed: bool = False,
) -> Task[Record]:
    """Without `timed`, only the rows of chat models and endpoints have their seconds."""

    def work(batch: Sequence[Record]) -> list[ResultRow]:
        summaries = summarizer.timed_batch([record.document or "" for record in batch], options)
        return [summary_fields(*pair, timed) for pair in zip(batch, summaries, strict=True)]

    def announce(wanted: Sequence[Record]) -> None:
        summarizer.announce([record.document or "" for record in wanted], options)

    return Task(
        records=records,
        signature=summarizer.signature(options),
        work=work,
        failure=lambda row: {"model": summarizer.name, "prediction": None, **source_fields(row)},
        is_text=_TEXT_FIELDS.__contains__,
        batch_size=summarizer.batch_size(batch_size),
        announce=announce,
        model=summarizer.ref,
        language_model=summarizer.language_model,
        limit=limit,
    )


def summary_fields(record: Record, summary: Summary, timed: bool = False) -> ResultRow:
    sections, usage = list(summary.section_summaries), summary.usage.fields()
    return {
        "model": summary.model,
        "prediction": summary.text,
        **source_fields(record),
        "reading": summary.reading,
        "ending": summary.ending,
        "notes": summary.notes,
        **(
            {"checked_by": summary.checked_by, "draft": summary.draft} if summary.checked_by else {}
        ),
        **({"section_summaries": sections} if sections else {}),
        **({**usage, "seconds": round(summary.seconds, 3)} if usage or timed else {}),
    }


def source_fields(record: Record) -> ResultRow:
    reference = {} if record.reference is None else {"reference": record.reference}
    several = {"references": list(record.references)} if record.other_references else {}
    return {"document": record.document, **reference, **several}
