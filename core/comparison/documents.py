"""What a comparison reads: documents, and columns of ready-made summaries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from core.comparison.scoring import mending_of
from core.data.columns import require_column
from core.data.reader import DataSource, read_table
from core.data.records import InputRows, Record, cell_text, read_records
from core.runs.rows import ResultRow
from core.runs.task import Task
from core.signature import Signature
from core.summarize.files import source_fields

_ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class Documents:
    records: InputRows[Record]
    predictions: Mapping[str, Sequence[str | None]]  # by column, one for each row of the file

    def prediction_task(self, column: str) -> Task[Record]:
        """Return a task that puts a column's summaries in the rows that a model's would have."""
        texts = [*self.predictions[column], *[None] * len(self.records)]
        records = [
            replace(record, prediction=text, problem=record.problem or _problem(text))
            for record, text in zip(self.records, texts, strict=False)
        ]

        def fields(record: Record) -> ResultRow:
            row = {"model": column, "prediction": record.prediction, **source_fields(record)}
            return row | mending_of(record) if column == "prediction" else row

        return Task(
            records=records,
            signature=Signature(column=column),
            work=lambda batch: map(fields, batch),
            failure=fields,
            is_text=lambda _field: True,
            batch_size=_ROWS_AT_ONCE,
        )


def _problem(prediction: str | None) -> str | None:
    return "The summary is missing." if prediction is None else None


def read_documents(
    source: DataSource,
    predictions: Sequence[str],
    needs_documents: bool,
    columns: Mapping[str, str | None] | None,
    limit: int | None,
    encoding: str | None,
    sample: int | None = None,
    seed: int = 0,
) -> Documents:
    named = [*predictions, *filter(None, (columns or {}).values())]
    table = read_table(
        source, limit=limit, sample=sample, seed=seed, encoding=encoding, expected_columns=named
    )
    by_name = {name: require_column(name, table.columns, table.name) for name in predictions}
    # A column of predictions may be called "summary", and must not become the reference.
    records = read_records(
        table,
        required=("document",) if needs_documents else (),
        optional=("document", "reference"),
        columns=columns,
        reserved={"predictions": list(by_name.values())},
    )
    summaries = {
        name: [cell_text(row.values.get(column)) for row in table.rows]
        for name, column in by_name.items()
    }
    return Documents(records, summaries)
