"""What a comparison reads: documents, ready-made summaries, and columns to slice by."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from core.data.columns import require_column
from core.data.export import is_export
from core.data.reader import Source, read_table
from core.data.records import InputRows, Record, cell_text, read_records
from core.data.runner import ResultRow, Task
from core.data.table import Table
from core.report.score_table import slice_groups
from core.signature import Signature
from core.summarize.files import source_fields

_LONGEST_GROUP_NAME = 80


@dataclass(frozen=True)
class Documents:
    records: InputRows[Record]
    predictions: Mapping[str, Sequence[str | None]]  # by column, one for each record
    slices: Mapping[str, Sequence[str]]

    def prediction_task(self, column: str, limit: int | None) -> Task[Record]:
        """A column's summaries, in the rows that a model's would have."""
        records = [
            replace(record, prediction=text, problem=record.problem or _problem(text))
            for record, text in zip(self.records, self.predictions[column], strict=True)
        ]

        def fields(record: Record) -> ResultRow:
            return {"model": column, "prediction": record.prediction, **source_fields(record)}

        def work(usable: Sequence[Record]) -> Iterator[ResultRow]:
            return map(fields, usable)

        return Task(
            records=records, signature=Signature(column=column), work=work, failure=fields,
            is_text=lambda _field: True, limit=limit,
        )  # fmt: skip


def _problem(prediction: str | None) -> str | None:
    return "The summary is missing." if prediction is None else None


def read_documents(
    source: Source,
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
    found = {name: require_column(name, table.columns, table.name) for name in predictions}
    # A column of predictions may be called "summary", and must not become the reference.
    records = read_records(
        table, required=("document",) if needs_documents else (), columns=columns,
        optional=("document", "reference"), reserved={"predictions": list(found.values())},
    )  # fmt: skip
    summaries = {name: _cells(table, column) for name, column in found.items()}
    slices = {} if is_export(table.columns) else _slices(table, records)
    return Documents(records, summaries, slices)


def _cells(table: Table, column: str) -> list[str | None]:
    return [cell_text(row.values.get(column)) for row in table.rows]


def _slices(table: Table, records: InputRows[Record]) -> dict[str, list[str]]:
    """The other columns, if their values divide the rows into a few groups."""
    used = {name for names in records.roles.values() for name in names}
    others = [name for name in table.columns if name not in used]
    columns = {name: [text or "" for text in _cells(table, name)] for name in others}
    return {
        name: cells
        for name, cells in columns.items()
        if max(map(len, cells)) <= _LONGEST_GROUP_NAME
        if 1 < len(slice_groups(cells)) < len(cells)
    }
