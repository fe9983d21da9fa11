"""CSV and TSV: lines to cells, with a stray quotation mark kept as text."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from core.data.grids import HEAD_ROWS, Cells, filled, find_header, known_count, rows_under_header
from core.data.table import ReadContext, Row

_ONE_COLUMN = "\x1f"  # a separator that no text holds
_SEPARATORS = (",", "\t", ";", "|", _ONE_COLUMN)
_QUOTED = r'"((?:\\"|""|[^"])*+)"'  # Spark and MySQL put a backslash before a quotation mark


def delimited_rows(text: str, reading: ReadContext) -> Iterator[Row]:
    """Return the rows, split by the separator that gives the best header."""
    csv.field_size_limit(2**31 - 1)
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    separators: Sequence[str] = _SEPARATORS
    if hint := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):
        separators, lines[0] = [hint[1]], "\n"

    def fit(separator: str) -> tuple[int, bool, float]:
        trial = _split(lines, separator, ReadContext(reading.name, is_whole=reading.is_whole))
        if not (head := list(islice(filled(trial), HEAD_ROWS))):
            return 0, False, 0
        position = find_header(head, reading.known)
        header = head[position].cells
        alike = sum(len(row.cells) == len(header) for row in head[position:])
        is_split = len(header) > 1 or not re.search(r"[,;\t|]", header[0])
        return known_count(header, reading.known) * is_split, len(header) > 1, alike / len(head)

    return rows_under_header(_split(lines, max(separators, key=fit), reading), reading)


def _split(lines: Sequence[str], separator: str, reading: ReadContext) -> Iterator[Cells]:
    """Split as the csv module does. A quotation mark that would swallow whole rows is text."""
    gap = re.escape(separator)
    cell = re.compile(rf"{gap}(?:{_QUOTED}(?={gap}|$)|([^{gap}]*))")
    start, width = 0, 0

    def alone(number: int) -> list[str]:
        found = cell.findall(separator + lines[number].rstrip("\n"))
        return [re.sub(r'[\\"]"', '"', quoted) or plain for quoted, plain in found]

    def is_filled(number: int) -> bool:
        return number < len(lines) and bool(lines[number].strip())

    def is_row(number: int) -> bool:
        """Whether a line looks like the next row. In prose, a space follows each comma."""
        cells, first = alone(number), alone(start)
        is_spaced = any(cell[:1] == " " for cell in cells) and "".join(first[1:2])[:1] != " "
        return len(cells) == width and cells[0].isdigit() == first[0].isdigit() and not is_spaced

    def is_stray(later: Iterator[int]) -> bool:
        """Whether a line with bad quotes is a whole row. A cut download ends inside a cell."""
        if lines[start].count('"') % 2 == 0 and len(alone(start)) == width:
            return True
        may_be_cut = not lines[-1].endswith("\n") and (width == 1 or start + 1 == len(lines))
        return not may_be_cut and all(map(is_row, islice(later, 5)))

    while start < len(lines):
        rest = (lines[number] for number in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, strict=True, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        end = start + reader.line_num
        later = filter(is_filled, range(start + 1, max(end, start + 2)))
        if cells is not None and end > start + 1 and width > 1:
            # Two stray marks make one well-formed cell of all the rows between them.
            ids = [re.fullmatch(r"\D{0,20}(\d{1,18})", alone(n)[0]) for n in (start, start + 1)]
            counts_on = ids[0] and ids[1] and int(ids[1][1]) == int(ids[0][1]) + 1
            is_tabbed = separator == "\t" and all(map(str.strip, alone(start + 1)))
            if (counts_on or is_tabbed) and all(map(is_row, (start, *later))):
                cells, end = alone(start), start + 1
        if cells is not None:
            width = len(cells) if any(cells) else width
            yield Cells(start + 1, cells)
        elif end == len(lines) and not reading.is_whole:
            return  # the quotation may close in the part that was not fetched
        elif not width or is_stray(later):
            reading.note("{} with a stray quotation mark", "row")
            yield Cells(start + 1, alone(start))
            end = start + 1
        else:
            end = next(filter(is_row, range(start + 1, len(lines))), len(lines))
            unread = f"line {end} is" if end == start + 1 else f"lines {start + 1} to {end} are"
            yield Cells(start + 1, alone(start), f"Its quotes do not match, so {unread} not read.")
        start = end
