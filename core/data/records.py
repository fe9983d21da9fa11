"""A table's rows as the texts that summarizing, scoring, attacks and training need."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from core.data.columns import chosen_columns, find_columns
from core.data.reader import Source, read_table
from core.data.table import Row
from core.errors import InputError
from core.text.cleaning import mend_unicode, one_line

TEXT_ROLES = ("document", "reference", "prediction")


@dataclass(frozen=True, kw_only=True)
class InputRow:
    """What every task's rows have. `problem` says why a row cannot be used."""

    number: int  # among the data rows, from 1
    id: str | int
    line: int | None = None
    problem: str | None = None

    @property
    def place(self) -> str:
        return f"Row {self.number}" + (f" (line {self.line})" if self.line else "")

    @property
    def inputs(self) -> tuple[str | None, ...]:
        """All that the row's result depends on. Its digest is stored, so its order is fixed."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Record(InputRow):
    document: str | None = None
    reference: str | None = None
    prediction: str | None = None
    text: str | None = None
    text_pair: str | None = None
    label: str | None = None

    @property
    def inputs(self) -> tuple[str | None, ...]:
        return self.document, self.reference, self.prediction, self.text, self.text_pair, self.label


def read_records(
    source: Source,
    *,
    required: Sequence[str] = ("document",),
    optional: Sequence[str] = TEXT_ROLES,
    columns: Mapping[str, str | None] | None = None,
    limit: int | None = None,
    encoding: str | None = None,
) -> list[Record]:
    """One record a row. A row that lacks a required text is kept, with its `problem` set.

    `columns` maps roles, which are the record's fields, to the file's own names.
    """
    chosen = chosen_columns(columns, ("id", *required, *optional))
    table = read_table(source, limit=limit, encoding=encoding, expected_columns=chosen.values())
    found = find_columns(table.columns, required, ("id", *optional), chosen, table.name)
    records = [_record(n, row, found, required) for n, row in enumerate(table.rows, 1)]
    require_usable(records, table.name)
    return records


def require_usable(rows: Sequence[InputRow], name: str) -> None:
    if all(row.problem for row in rows):
        raise InputError(f"No row of {name} can be used. {rows[0].place}: {rows[0].problem}")


def _record(number: int, row: Row, columns: Mapping[str, str], required: Sequence[str]) -> Record:
    cells = {role: row.values.get(column) for role, column in columns.items()}
    given_id = cells.pop("id", None)
    texts = {role: cell_text(cell) for role, cell in cells.items()}
    if "label" in texts:
        texts["label"] = texts["label"] or ""  # None is kept for a file without labels
    problem = row.problem
    for role in required:
        text = texts[role]
        if text is None:
            problem = (
                problem or f"The {role} is {'missing' if cells[role] is None else 'not text'}."
            )
        elif role != "prediction" and not one_line(text):  # an empty prediction earns its 0
            problem = problem or f"The {role} is empty."
    row_id = given_id if isinstance(given_id, int) else (cell_text(given_id) or "").strip()
    row_id = str(number) if row_id == "" else row_id
    return Record(number=number, id=row_id, line=row.line, problem=problem, **texts)


def cell_text(cell: Any) -> str | None:
    if isinstance(cell, list) and all(isinstance(sentence, str) for sentence in cell):
        cell = "\n".join(cell)
    if isinstance(cell, str):
        return mend_unicode(cell)
    if isinstance(cell, int) or (isinstance(cell, float) and math.isfinite(cell)):
        return str(cell)
    return None
