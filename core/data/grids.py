"""Grids of cells with a header somewhere near the top, and the sheets of a workbook."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from core.data.columns import plain_name
from core.data.table import Reading, Row, check_columns, listed
from core.errors import InputError

HEAD_ROWS = 30
UNNAMED = "(column {})"  # the name of a printed matrix's column that has none

_NUMBER = re.compile(r"\s*[-+−]?[\d.,]*\d[\d.,]*\s*%?\s*")
_RULE = re.compile(r"[-=_:+| ]*[-=_]{3}[-=_:+| ]*")
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_EXCEL_ERRORS = ("#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!")
_LONGEST_NAME = 60


class Cells(NamedTuple):
    line: int  # where the row starts
    cells: list[str]
    problem: str | None = None


def spreadsheet_rows(data: bytes, reading: Reading) -> Iterator[Row]:
    """The rows of the sheet whose header has the most known names."""
    import openpyxl

    def plausibility(sheet: Any) -> tuple[bool, int]:
        head = list(islice(filled(_sheet_cells(sheet)), HEAD_ROWS))
        if not head:
            return False, -1
        position = header_position(head, reading.known)
        is_shown = sheet.sheet_state == "visible" and position + 1 < len(head)
        return is_shown, known_count(head[position].cells, reading.known) + is_matrix(
            head, position
        )

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    sheet = max(book.worksheets, key=plausibility)
    if others := [other.title for other in book.worksheets if other is not sheet]:
        reading.note(f"from the sheet {sheet.title!r}, not {listed(others)}")
    return rows_under_header(_unmerged(sheet, reading), reading, is_ragged=True)


def _sheet_cells(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # some programs record a wrong size
    for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        texts = ("" if cell is None or cell in _EXCEL_ERRORS else str(cell) for cell in cells)
        yield Cells(line, [text.replace("_x000D_", "") for text in texts])


def _unmerged(sheet: Any, reading: Reading) -> Iterator[Cells]:
    """A cell that is merged down several rows stands in each of them, as it is drawn."""
    from openpyxl.utils import range_boundaries

    ends: dict[int, dict[int, int]] = {}  # by first row and column, the last row
    with sheet._get_source() as source:  # openpyxl lists merged cells only if it loads every cell
        for found in _MERGED.findall(source.read()):
            column, top, _, bottom = range_boundaries(found.decode())
            ends.setdefault(top, {})[column - 1] = bottom
    above: dict[int, tuple[int, str]] = {}
    for line, cells, _ in _sheet_cells(sheet):
        above = {column: held for column, held in above.items() if held[0] >= line}
        for column, (_, text) in above.items() if _width(cells) else ():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = text
            reading.note("merged cells stand in each of their rows")
        above |= {c: (end, cells[c]) for c, end in ends.get(line, {}).items() if c < len(cells)}
        yield Cells(line, cells)


def filled(grid: Iterable[Cells]) -> Iterator[Cells]:
    """Without empty rows, or those that only draw a line."""
    return (
        row
        for row in grid
        if not all(not cell.strip() or _RULE.fullmatch(cell[:200]) for cell in row.cells)
    )


def known_count(cells: Sequence[str], known: Collection[str]) -> int:
    return sum(plain_name(cell) in known for cell in cells if len(cell) < 100)


def header_position(head: Sequence[Cells], known: Collection[str]) -> int:
    """The first row with known names, unless it is plainly a title or a remark above the header."""
    if (matrix := next((p for p in range(len(head)) if is_matrix(head, p)), None)) is not None:
        return matrix
    widths = [_width(row.cells) for row in head]
    counts = [known_count(row.cells, known) for row in head]
    usual = Counter(widths).most_common(1)[0][0]
    best = None
    for position, row in enumerate(head):
        if not counts[position]:
            continue
        is_wider = max(widths[:position], default=0) < max(widths[position], 2)
        is_apart = position > 0 and row.line > head[position - 1].line + 1
        is_all_known = counts[position] == widths[position] > 1
        if best is None:
            if is_wider or (
                _reads_as_names(row) and (is_all_known or is_apart or _is_remark(head))
            ):
                best = position
        elif _reads_as_names(row) and (is_all_known or (is_wider and widths[position] >= usual)):
            is_title = widths[best] == 1 < widths[position] and (is_apart or head[best].cells[1:])
            best = position if counts[position] > counts[best] or is_title else best
    return next(p for p, width in enumerate(widths) if width >= usual) if best is None else best


def _is_remark(head: Sequence[Cells]) -> bool:
    return head[0].cells[0].lstrip().startswith(("# ", "//"))


def _reads_as_names(row: Cells) -> bool:
    return not any(
        len(cell) > _LONGEST_NAME
        or _NUMBER.fullmatch(cell)
        or re.search(r" \S+[.!?]$|\n.*\n", cell)
        for cell in row.cells
    )


def is_matrix(head: Sequence[Cells], position: int) -> bool:
    """Whether names in this row stand over numbers, and come again down a column beside them."""
    header, below = head[position].cells, [row.cells for row in head[position + 1 :]]
    over_numbers = {
        plain_name(name)
        for column, name in enumerate(header[:100])
        if 0 < len(name) <= _LONGEST_NAME and not _NUMBER.fullmatch(name)
        if any(_NUMBER.fullmatch(cell) for cells in below[:2] for cell in cells[column:][:1])
    }
    return len(over_numbers) > 1 and any(
        len(over_numbers & {plain_name(c[column][:100]) for c in below if column < len(c)}) > 1
        for column in range(min(len(header), 100))
    )


def _width(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def rows_under_header(
    grid: Iterable[Cells], reading: Reading, is_ragged: bool = False
) -> Iterator[Row]:
    """In a grid that `is_ragged`, a row may end at its last filled cell."""
    rest = filled(grid)
    if not (head := list(islice(rest, HEAD_ROWS))):
        return
    position = header_position(head, reading.known)
    given = [cell.strip() for cell in head[position].cells]
    header = _names(given, head, position, reading)
    reading.titles += [cell for row in head[:position] for cell in row.cells if cell.strip()]
    reading.skip("line", position, "above the header")
    last = max(column for column, name in enumerate(header) if name)
    for line, cells, problem in chain(head[position + 1 :], rest):
        if problem:
            yield Row(line=line, problem=problem)
        elif [cell.strip() for cell in cells] == given:
            reading.skip("repeat", where="of the header")  # files joined end to end
        elif last and _is_remark([Cells(line, cells)]) and _width(cells) == 1:
            reading.skip("comment")
        elif _width(cells[len(header) :]) and not is_ragged:
            problem = f"It has {len(cells)} cells under {len(header)} columns: check its quotes."
            yield Row(line=line, problem=problem)
        else:
            if len(cells) <= last and not is_ragged:
                reading.note("{} with fewer cells than the header", "row")
            if _width([c for n, c in enumerate(cells) if n and not any(header[n : n + 1])]):
                reading.note("{} with cells under no column's name", "row")
            pairs = zip(header, chain(cells, [""] * len(header)), strict=False)
            yield Row({column: cell for column, cell in pairs if column}, line)


def _names(given: list[str], head: Sequence[Cells], position: int, reading: Reading) -> list[str]:
    check_columns(_width(given), reading.name)
    if repeated := [name for name, count in Counter(given).items() if name and count > 1]:
        above = position and _width(head[position - 1].cells) > 1
        hint = " If its header has two rows, join them into one." if above else ""
        if is_matrix(head, position):
            hint = " Put matrices below each other, with a column named system or measure."
        raise InputError(f"{reading.name} has more than one column named {repeated[0]!r}.{hint}")
    below = [row.cells for row in head[position + 1 :]]
    if not is_matrix(head, position) and known_count(given, reading.known):
        return given
    # A printed matrix leaves the corner above its rows' names blank.
    first = next(column for column, name in enumerate(given) if name)
    return [
        UNNAMED.format(column + 1)
        if column < first and any(_width(cells[column:][:1]) for cells in below)
        else name
        for column, name in enumerate(given)
    ]
