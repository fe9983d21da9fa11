"""A table's rows as the texts that summarizing, scoring, attacks and training need."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from core.data.columns import (
    chosen_columns,
    find_columns,
    is_plural,
    reference_columns,
    require_column,
)
from core.data.conversations import is_conversation, transcript
from core.data.export import is_export
from core.data.reader import DataSource, announce, read_table
from core.data.table import Row, Table, counted
from core.errors import InputError
from core.text.cleaning import is_blank, mend_unicode

TEXT_ROLES = ("document", "reference", "prediction")

NOT_REACHED = "The run ended before this row."
UNKNOWN_REST = f"{NOT_REACHED} Its file does not say how many more it lacks."

_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_STRING})\s*(?:,\s*)?)+\]")


@dataclass(frozen=True, kw_only=True)
class InputRow:
    """Holds what the rows of every task share. `problem` says why a row cannot be used."""

    number: int  # among the data rows, from 1
    id: str | int
    line: int | None = None
    problem: str | None = None
    other_cells: Mapping[str, Any] = field(default_factory=dict, compare=False)  # of no role

    @property
    def row_label(self) -> str:
        """The row's label in messages, such as "Row 3 (line 7)"."""
        return f"Row {self.number}" + (f" (line {self.line})" if self.line else "")

    @property
    def source_text(self) -> str | None:
        """The text from which the row's language is detected."""
        return None

    @property
    def inputs(self) -> tuple[str | None, ...]:
        """The texts that the row's result depends on. Stored digests rely on their order."""
        return ()


TaskRow = TypeVar("TaskRow", bound=InputRow)


class InputRows(list[TaskRow]):
    """A task's rows, with each role's columns and a one-line `description` of what was read."""

    def __init__(
        self,
        rows: Iterable[TaskRow],
        table: Table,
        roles: Mapping[str, Sequence[str]],
        notes: Iterable[str] = (),
    ) -> None:
        super().__init__(rows)
        self._add_unreached(table)
        self.name, self.is_cut, self.roles = table.name, table.is_cut, roles
        if unusable := sum(bool(row.problem) for row in self):
            notes = [*notes, f"{counted(unusable, 'row')} cannot be used"]
        self.description = table.describe(roles, list(notes), len(self))

    def _add_unreached(self, table: Table) -> None:
        """Add a bad row for each that an unfinished run did not write, so that it counts."""
        if table.promised_rows is None or table.is_cut:
            return
        size, is_known = len(self), table.promised_rows and not table.sample_indices
        problem = NOT_REACHED if is_known else UNKNOWN_REST
        for number in range(size + 1, (table.promised_rows if is_known else size + 1) + 1):
            self.append(type(self[0])(number=number, id=str(number), problem=problem))


@dataclass(frozen=True, kw_only=True)
class Record(InputRow):
    document: str | None = None
    reference: str | None = None  # the first, if there are several
    other_references: tuple[str, ...] = ()
    prediction: str | None = None
    text: str | None = None
    text_pair: str | None = None
    label: str | None = None

    @property
    def source_text(self) -> str | None:
        return self.document or self.text or self.reference

    @property
    def references(self) -> tuple[str, ...]:
        return (self.reference, *self.other_references) if self.reference else ()

    @property
    def inputs(self) -> tuple[str | None, ...]:
        texts = self.document, self.reference, self.prediction, self.text, self.text_pair
        return *texts, self.label, *self.other_references


def read_records(
    source: DataSource,
    *,
    required: Sequence[str] = ("document",),
    optional: Sequence[str] = TEXT_ROLES,
    columns: Mapping[str, str | None] | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
    reserved: Mapping[str, Sequence[str]] | None = None,
) -> InputRows[Record]:
    """Return a record for each row. One that lacks a required text has its `problem` set.

    Args:
        columns: The file's own names, by role. The roles are the record's fields, and
            `references`: columns, with commas between them, in which each text is a reference.
        reserved: By role, the columns that the caller reads itself. No other role is found there.

    Raises:
        InputError: The source cannot be read, its columns are in doubt, or no row can be used.
    """
    roles = ("id", *required, *optional)
    named = chosen_columns(columns, (*roles, "references") if "reference" in roles else roles)
    table = read_table(
        source,
        limit=limit,
        sample=sample,
        seed=seed,
        encoding=encoding,
        expected_columns=named.values(),
        role=required[0] if required else "document",
    )
    hidden = {name for names in (reserved or {}).values() for name in names} - {*named.values()}
    free = replace(table, columns=tuple(name for name in table.columns if name not in hidden))
    if "input_digest" in table.columns and "document" in free.columns:
        # We wrote this file, so the user's own columns in it are not candidates for a role.
        ours = {role: role if role in free.columns else "" for role in TEXT_ROLES if role in roles}
        if ours.get("reference") and "references" in free.columns and "reference" not in named:
            ours["references"] = "references,reference"
        named = ours | named
    texts = TextColumns(free, required, ("id", *optional), named)
    used = {name for names in texts.roles.values() for name in names}
    others = [name for name in free.columns if name not in used and name not in table.origins]
    records = [_record(n, row, texts, required, others) for n, row in table.numbered()]
    require_usable(records, table.name)
    read = InputRows(records, table, {**texts.roles, **(reserved or {})}, texts.notes)
    announce(read.description)
    return read


def require_usable(rows: Sequence[InputRow], name: str) -> None:
    if all(row.problem for row in rows):
        raise InputError(f"No row of {name} can be used. {rows[0].row_label}: {rows[0].problem}")


class TextColumns:
    """A table's columns by role, and the texts in their cells. `notes` say how lists were read."""

    def __init__(
        self,
        table: Table,
        required: Sequence[str],
        optional: Sequence[str],
        named: Mapping[str, str],
    ) -> None:
        named, names = dict(named), table.columns
        several = []
        if listed := named.pop("references", None):
            parts = [listed] if listed in names else listed.split(",")
            several = [require_column(part.strip(), names, table.name) for part in parts]
            named["reference"], names = several[0], tuple(c for c in names if c not in several[1:])
        by_role = find_columns(names, required, optional, named, table.name, rows=table.rows)
        self.roles = {role: [column] for role, column in by_role.items()}
        if several:
            self.roles["reference"] = several
        elif "reference" in by_role and "reference" not in named:
            free = [c for c in names if c == by_role["reference"] or c not in by_role.values()]
            self.roles["reference"] = reference_columns(by_role["reference"], free)
        self._plural = {*several, *filter(is_plural, self.roles.get("reference", ()))}
        self._is_export = is_export(table.columns)
        self.notes: dict[str, None] = {}

    def cell(self, row: Row, role: str) -> Any:
        return row.values.get(self.roles[role][0])

    def text(self, row: Row, role: str) -> str | None:
        return self._joined(row, self.roles[role][0], role)

    def references(self, row: Row) -> list[str | None]:
        """Return the row's distinct references or, if all are blank, its first cell's text."""
        texts: list[str | None] = []
        for column in self.roles["reference"]:
            cell = as_list(row.values.get(column)) if column in self._plural else None
            if isinstance(cell, list):
                texts += map(cell_text, cell)
            else:
                texts.append(self._joined(row, column, "reference"))
        distinct: list[str | None] = [*dict.fromkeys(t for t in texts if t and not is_blank(t))]
        if len(distinct) > 1:
            self.notes["a row may have several references"] = None
        return distinct or texts[:1] or [""]

    def _joined(self, row: Row, column: str, role: str) -> str | None:
        cell = row.values.get(column)
        if role in TEXT_ROLES and not self._is_export:
            cell = as_list(cell)
        if isinstance(cell, list) and len(cell) > 1 and not is_conversation(cell):
            note = f"a list in {column!r} is the sentences of one text"
            if role == "reference":
                note += " (for several references, use --references-column)"
            self.notes[note] = None
        return cell_text(cell)


def _record(
    number: int, row: Row, columns: TextColumns, required: Sequence[str], others: Sequence[str]
) -> Record:
    texts: dict[str, Any] = {
        role: columns.text(row, role) for role in columns.roles if role not in ("id", "reference")
    }
    if "reference" in columns.roles:
        texts["reference"], *further = columns.references(row)
        texts["other_references"] = tuple(further)
    if "label" in texts:
        texts["label"] = texts["label"] or ""  # None is kept for a file without labels
    problem = row.problem
    for role in required:
        if (text := texts[role]) is None:
            state = "missing" if columns.cell(row, role) is None else "not text"
            problem = problem or f"The {role} is {state}."
        elif role != "prediction" and is_blank(text):  # an empty prediction earns its 0
            problem = problem or f"The {role} is empty."
    given_id = columns.cell(row, "id") if "id" in columns.roles else None
    row_id = given_id if isinstance(given_id, int) else (cell_text(given_id) or "").strip()
    row_id = str(number) if row_id == "" else row_id
    cells = {name: row.values.get(name) for name in others}
    if problem and cells.get("input_digest") and isinstance(cells.get("error"), str):
        problem = cells["error"]  # The run that wrote this row said why it has no result.
    return Record(
        number=number, id=row_id, line=row.line, problem=problem, other_cells=cells, **texts
    )


def cell_text(cell: Any) -> str | None:
    """Return a cell as text, with a line for each item of a list, or None if it is no text."""
    if is_conversation(cell):
        cell = transcript(cell)
    elif isinstance(cell, list):
        parts = [cell_text(part) if isinstance(part, str | list) else None for part in cell]
        cell = None if None in parts else "\n".join(map(str, parts))
    if isinstance(cell, str):
        return mend_unicode(cell)
    if isinstance(cell, int) or (isinstance(cell, float) and math.isfinite(cell)):
        return str(cell)
    return None


def as_list(cell: Any) -> Any:
    """Parse a list that JSON, Python or NumPy printed into a cell. Other cells are kept."""
    if not (isinstance(cell, str) and cell.startswith("[") and _PRINTED_LIST.fullmatch(cell)):
        return [] if cell == "[]" else cell
    with suppress(ValueError):
        return json.loads(cell)
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return [ast.literal_eval(string) for string in re.findall(_STRING, cell)]
    return cell
