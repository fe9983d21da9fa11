"""The rows of an Excel workbook, with its cells as Excel shows them."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from core.data.grids import HEAD_ROWS, Cells, filled, find_header, known_count, rows_under_header
from core.data.table import ReadContext, Row, check_unpacked, listed
from core.errors import InputError

# Of a formula that gives an empty text, the cell has the type "str".
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c r="(\w+)"(?![^>]* t="str")[^>]*><f[^>]*(/>|>[^<]*</f>)(<v ?/>|<v></v>)?</c>'
)
_FILLED_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^>/]*>')
_CELL_BYTES = 32  # calamine holds every cell up to the last filled row and column


def workbook_rows(data: io.BytesIO, reading: ReadContext) -> Iterator[Row]:
    """Return the rows of the chosen sheet, or of the one whose header has the most known names."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    _check_sheets(data, reading.name)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data.getvalue()))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]

    def fit(sheet: Any) -> tuple[bool, int, int]:
        values = book.get_sheet_by_name(sheet.name, load_merged_cells=False).iter_rows()
        head = list(islice(filled(_as_text(values)), HEAD_ROWS))
        if len(head) < 2:
            return False, -1, 0
        header = head[find_header(head, reading.known)].cells
        is_visible = sheet.visible == SheetVisibleEnum.Visible
        return is_visible, known_count(header, reading.known), min(sum(map(bool, header)), 2)

    reading.sheets = tuple(s.name for s in sheets if s.visible == SheetVisibleEnum.Visible)
    name = reading.sheet or (max(sheets, key=fit) if len(sheets) > 1 else sheets[0]).name
    if others := [other.name for other in sheets if other.name != name]:
        reading.note(f"from the sheet {name!r}, not {listed(others)}")
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    values: Any = sheet.to_python(skip_empty_area=False, empty_as_none=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for cells in values[top + 1 : bottom + 1]:
            if left < len(cells) and any(cell is not None for cell in cells):
                cells[left] = values[top][left]
                reading.note("merged cells stand in each of their rows")
    return rows_under_header(_as_text(values), reading)


def _as_text(values: Any) -> Iterator[Cells]:
    for line, cells in enumerate(values, 1):
        texts = (
            "" if cell is None else f"{cell:.15g}" if isinstance(cell, float) else str(cell)
            for cell in cells
        )
        yield Cells(line, [text.replace("\r\n", "\n") for text in texts])


def _check_sheets(data: io.BytesIO, name: str) -> None:
    """Refuse a sheet too large to hold, and a formula that calamine would read as a blank."""
    with zipfile.ZipFile(data) as archive:
        parts = [archive.read(part) for part in archive.namelist() if "worksheets/" in part]
    for addresses in filter(None, map(_FILLED_CELL.findall, parts)):
        letters = max({column for column, _ in addresses}, key=lambda c: (len(c), c))
        width = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(letters)))
        check_unpacked(_CELL_BYTES * width * max(int(row) for _, row in addresses), name)
    for formula in filter(None, map(_FORMULA_WITHOUT_VALUE.search, parts)):
        raise InputError(
            f"In {name}, cell {formula[1].decode()} has a formula with no stored value: "
            "open the file in Excel and save it."
        )
