"""Saving rows as JSON Lines or a spreadsheet, and reading them back. Text stays text."""

import csv
import io
import json
import os
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from core.data.journal import json_line, write_atomically, write_journal
from core.data.line_files import LineFiles
from core.errors import InputError
from core.text.function_words import word_set

EXPORT_SUFFIXES = (".jsonl", ".csv", ".tsv", ".xlsx")

# A spreadsheet would run these. Apostrophes count too, so that the escape can be undone.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?$)'*([\t\r]|\s*[=+\-@])")
_LISTS = ("notes", "section_summaries")  # one text a line
# Rows lack these fields where their cells are blank.
_OPTIONAL = word_set(
    "error retry section_summaries side context unlabelled_replies references checked_by draft",
    "judged draft_sentences sampled_replies corrections uncorrected rejected",
)
_ILLEGAL_IN_XLSX = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_XLSX_CELL_LIMIT = 32_767


def output_path(out: str | Path | None, *inputs: object) -> Path | None:
    """Return `out` as a path, after checking its suffix and that it is none of the `inputs`."""
    if out is None:
        return None
    path = Path(out).expanduser()
    if path.suffix.lower() not in EXPORT_SUFFIXES:
        raise InputError(f"The output {path.name} must end in {', '.join(EXPORT_SUFFIXES)}.")
    if path.is_dir():
        raise InputError(f"The output {path} is a folder.")
    files = [f for item in inputs for f in (item.paths if isinstance(item, LineFiles) else [item])]
    for file in (file for file in files if isinstance(file, str | os.PathLike)):
        with suppress(OSError):  # one of the two does not exist
            stat = os.fstat(sys.stdin.fileno()) if file == "-" else Path(file).expanduser().stat()
            if os.path.samestat(stat, path.stat()):
                raise InputError(f"The output {path} is also the input: choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def check_fits(row: Mapping[str, Any], path: Path, row_label: str) -> None:
    """Raise InputError if `path` is an Excel file and a cell of the row is too long for it."""
    cells = map(_as_cell, row.values(), row) if path.suffix.lower() == ".xlsx" else ()
    if any(len(cell) > _XLSX_CELL_LIMIT for cell in cells if isinstance(cell, str)):
        raise InputError(
            f"{row_label} has more than the {_XLSX_CELL_LIMIT:,} characters that an Excel cell "
            "holds: write a .csv or .jsonl file."
        )


def refuse_to_replace(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or pass --overwrite.")


def export_rows(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    for number, row in enumerate(rows, 1):
        check_fits(row, path, f"Row {number}")
    if (suffix := path.suffix.lower()) == ".jsonl":
        write_journal(path, rows)
        return
    columns = list(dict.fromkeys(column for row in rows for column in row))
    grid = [columns, *([_as_cell(row.get(column), column) for column in columns] for row in rows)]
    if suffix == ".xlsx":
        data = _workbook(grid)
    else:
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",")
        writer.writerows([_escaped_formula(cell) for cell in cells] for cells in grid)
        data = text.getvalue().encode("utf-8-sig")  # Excel needs the mark to see UTF-8
    write_atomically(path, data)


def is_export(columns: Collection[str]) -> bool:
    """Return whether SummLab wrote a table with these columns, for a task or a study."""
    return "signature" in columns or {"system", "measure", "score", "low", "n"} <= set(columns)


def as_written(cells: Mapping[str, Any], escaped: bool) -> dict[str, Any]:
    """Undo the escapes of an exported row. In a failed row, a blank cell becomes None."""
    blank = None if cells.get("error") else ""
    return {
        name: cell[1:] if escaped and cell[:1] == "'" and _FORMULA.match(cell) else cell or blank
        for name, cell in cells.items()
    }


def read_export(path: Path, is_text: Callable[[str], bool]) -> list[dict[str, Any]]:
    """Read back a spreadsheet of `export_rows`. Fields that are not `is_text` hold JSON."""

    def typed(name: str, cell: str | None) -> Any:
        if name in _LISTS:
            return cell.split("\n") if cell else []
        if is_text(name):
            return cell
        return json.loads(cell.lower() if cell.isalpha() else cell) if cell else None

    try:
        header, *grid = _read_grid(path)
        header.index("signature")
        escaped = path.suffix.lower() != ".xlsx"
        rows = [as_written(dict(zip(header, cells, strict=True)), escaped) for cells in grid]
        return [{k: typed(k, v) for k, v in r.items() if v or k not in _OPTIONAL} for r in rows]
    except Exception as error:  # parsers of other programs' files raise errors of every kind
        raise InputError(f"{path} exists: choose another name, or pass --overwrite.") from error


def _read_grid(path: Path) -> list[list[str]]:
    if path.suffix.lower() == ".xlsx":
        import openpyxl

        values = openpyxl.load_workbook(path).active.values
        return [["" if cell is None else str(cell) for cell in row] for row in values]
    csv.field_size_limit(2**31 - 1)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ","))


def _as_cell(cell: Any, name: str) -> Any:
    if name in _LISTS and isinstance(cell, list | tuple):
        return "\n".join(map(str, cell))
    return json_line(cell).strip() if isinstance(cell, list | tuple | dict) else cell


def _escaped_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _workbook(grid: Sequence[Sequence[Any]]) -> bytes:
    import openpyxl

    book = openpyxl.Workbook()
    for row, cells in enumerate(grid, 1):
        for column, value in enumerate(cells, 1):
            cell = book.active.cell(row, column)
            if not isinstance(value, str):
                cell.value = value
                continue
            cell.value = _ILLEGAL_IN_XLSX.sub(" ", value)
            cell.data_type = "s"  # or a leading = would make it a formula
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()
