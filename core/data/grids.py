"""Delimited text and spreadsheets: grids of cells with a header somewhere near the top."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from core.data.columns import plain_name
from core.data.table import MOST_COLUMNS, Row
from core.errors import InputError

_ONE_COLUMN = "\x1f"  # a separator that no text holds
_SEPARATORS = (",", "\t", ";", "|", _ONE_COLUMN)
_HEAD_ROWS = 30

Cells = tuple[int, list[str]]  # a line number, and the cells that start there


def delimited_rows(text: str, name: str, known: Collection[str]) -> Iterator[Row]:
    """`known` holds the plain names that a header is likely to contain."""
    csv.field_size_limit(2**31 - 1)
    lines = io.StringIO(text).readlines()
    separators: Sequence[str] = _SEPARATORS
    if hint := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):
        separators, lines[0] = [hint[1]], "\n"

    def plausibility(separator: str) -> tuple[int, bool, float]:
        head = list(islice(_filled(_split(lines, separator)), _HEAD_ROWS))
        if not head:
            return 0, False, 0
        position = _header_position(head, known)
        header = head[position][1]
        alike = sum(len(cells) == len(header) for _, cells in head[position:])
        return _known_count(header, known), len(header) > 1, alike / len(head)

    return _rows_under_header(_split(lines, max(separators, key=plausibility)), name, known)


def spreadsheet_rows(data: bytes, name: str, known: Collection[str]) -> Iterator[Row]:
    """The rows of the sheet whose header has the most known names."""
    import openpyxl

    def grid(sheet: Any) -> Iterator[Cells]:
        sheet.reset_dimensions()  # some programs record a wrong size
        for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
            texts = ("" if cell is None else str(cell) for cell in cells)
            yield line, [text.replace("_x000D_", "") for text in texts]

    def plausibility(sheet: Any) -> int:
        head = list(islice(_filled(grid(sheet)), _HEAD_ROWS))
        return _known_count(head[_header_position(head, known)][1], known) if head else -1

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    return _rows_under_header(grid(max(book.worksheets, key=plausibility)), name, known)


def _split(lines: Sequence[str], separator: str) -> Iterator[Cells]:
    start = 0
    while start < len(lines):
        rest = (lines[number] for number in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, strict=True, skipinitialspace=True)
        try:
            yield start + 1, next(reader)
            start += reader.line_num
        except csv.Error:
            # A stray quote is part of the text. It must not swallow the rows after it.
            yield start + 1, _split_loosely(lines[start].rstrip("\n"), separator)
            start += 1


def _split_loosely(line: str, separator: str) -> list[str]:
    gap = re.escape(separator)
    cells = re.findall(rf'{gap}("(?:[^"]|"")*"(?={gap}|$)|[^{gap}]*)', separator + line)
    whole = re.compile(r'"((?:[^"]|"")*)"')
    return [m[1].replace('""', '"') if (m := whole.fullmatch(cell)) else cell for cell in cells]


def _filled(grid: Iterable[Cells]) -> Iterator[Cells]:
    return ((line, cells) for line, cells in grid if _width(cells))


def _width(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _known_count(cells: Sequence[str], known: Collection[str]) -> int:
    return sum(plain_name(cell) in known for cell in cells if len(cell) < 100)


def _header_position(head: Sequence[Cells], known: Collection[str]) -> int:
    """The row with the most known names. Only narrower rows, such as titles, may be above it."""
    widths = [_width(cells) for _, cells in head]
    counts = [_known_count(cells, known) for _, cells in head]
    possible = [
        position
        for position, width in enumerate(widths)
        if counts[position] > 1 or max(widths[:position], default=0) < max(width, 2)
    ]
    best = max(possible, key=lambda position: counts[position])
    if counts[best]:
        return best
    usual = Counter(widths).most_common(1)[0][0]
    first = next(position for position, width in enumerate(widths) if width >= usual)
    is_matrix = (
        first and widths[first - 1] == usual - 1 > 1 and _corner(head, first - 1) is not None
    )
    return first - 1 if is_matrix else first


def _corner(head: Sequence[Cells], position: int) -> int | None:
    """The blank cell that begins a printed matrix's header, above the rows' names."""
    starts = [[bool(c.strip()) for c in cells].index(True) for _, cells in head[position:][:2]]
    return starts[-1] if starts[-1] == starts[0] - 1 else None


def _rows_under_header(grid: Iterable[Cells], name: str, known: Collection[str]) -> Iterator[Row]:
    filled = _filled(grid)
    head = list(islice(filled, _HEAD_ROWS))
    if not head:
        return
    position = _header_position(head, known)
    header = [cell.strip() for cell in head[position][1]]
    if not _known_count(header, known) and (corner := _corner(head, position)) is not None:
        header[corner] = "(unnamed)"
    if _width(header) > MOST_COLUMNS:
        raise InputError(f"{name} has more than {MOST_COLUMNS:,} columns.")
    repeated = [column for column, count in Counter(header).items() if column and count > 1]
    if repeated:
        raise InputError(f"{name} has more than one column named {repeated[0]!r}.")
    for line, cells in chain(head[position + 1 :], filled):
        if [cell.strip() for cell in cells] == header:
            continue  # files joined end to end
        if _width(cells[len(header) :]):
            problem = f"It has {len(cells)} cells under {len(header)} columns: check its quotes."
            yield Row(line=line, problem=problem)
        else:
            pairs = zip(header, chain(cells, [""] * len(header)), strict=False)
            yield Row({column: cell for column, cell in pairs if column}, line)
