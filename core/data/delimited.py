"""CSV and TSV: lines to cells, with a stray quotation mark kept as text."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, starmap

from core.data.grids import HEAD_ROWS, Cells, filled, find_header, known_count, rows_under_header
from core.data.table import ReadContext, Row
from core.errors import InputError

_SEPARATORS = (",", "\t", ";", "|", "\x1f")  # No text holds the last, so it gives one column.
_HEAD_LINES = 200


def delimited_rows(lines: Iterator[str], reading: ReadContext) -> Iterator[Row]:
    """Return the rows, split by the separator that gives the best header."""
    csv.field_size_limit(2**31 - 1)
    start = list(islice(lines, _HEAD_LINES))

    def fit(separator: str) -> tuple[int, bool, float]:
        grid = starmap(Cells, enumerate(csv.reader(start, delimiter=separator)))
        if not (head := list(islice(filled(grid), HEAD_ROWS))):
            return 0, False, 0
        header = head[find_header(head, reading.known)].cells
        alike = sum(len(row.cells) == len(header) for row in head)
        is_split = len(header) > 1 or not re.search(r"[,;\t|]", header[0])
        return known_count(header, reading.known) * is_split, len(header) > 1, alike / len(head)

    separator = max(_SEPARATORS, key=fit)
    return rows_under_header(_split(chain(start, lines), separator, reading), reading)


def _split(lines: Iterable[str], separator: str, reading: ReadContext) -> Iterator[Cells]:
    """Split as the csv module does. Where quotes do not match, each line must be a whole row."""
    record_lines: list[str] = []  # the lines of the record that is being read

    def recorded() -> Iterator[str]:
        for line in lines:
            record_lines.append(line)
            yield line

    source, first, width = recorded(), 1, 0
    reader = csv.reader(source, delimiter=separator, strict=True, skipinitialspace=True)
    while True:
        first += len(record_lines)
        record_lines.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        if cells is not None and (
            len(record_lines) == 1 or not _swallows_rows(record_lines, separator, width)
        ):
            width = len(cells) if any(cells) else width
            yield Cells(first, cells)
            continue
        while record_lines[-1].count('"') % 2 and next(source, None):
            pass  # The cell may go on in the next line, so that one must be a row too.
        may_be_cut = not record_lines[-1].endswith("\n") and record_lines[-1].count('"') % 2
        if may_be_cut or not _are_rows(record_lines, separator, width):
            raise InputError(
                f"In {reading.name}, the quotation marks from line {first} on do not match. Put "
                'the whole cell in quotes and write each mark inside it twice, as "5"" wide".'
            )
        reading.note("a stray quotation mark is read as text")
        yield from (
            Cells(n, _split_line(line, separator)) for n, line in enumerate(record_lines, first)
        )


def _split_line(line: str, separator: str) -> list[str]:
    """Split one line. Only the quotation marks around a whole cell are removed."""
    gap = re.escape(separator)
    cell = rf'{gap}(?:"((?:\\"|""|[^"])*+)"(?={gap}|$)|([^{gap}]*))'
    cells = re.findall(cell, separator + line.rstrip("\n"))
    return [re.sub(r'[\\"]"', '"', quoted) or plain for quoted, plain in cells]


def _are_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Return whether each line has `width` cells, and no space after a comma as prose has."""
    rows = [_split_line(line, separator) for line in lines if line.strip()]
    is_prose = any(cell.startswith(" ") for cells in rows[1:] for cell in cells)
    return not is_prose and all(len(cells) == width for cells in rows)


def _swallows_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Return whether two stray quotation marks have merged several rows into one cell."""
    first, second = (re.match(rf"\D{{0,20}}(\d{{1,18}})[{separator}]", line) for line in lines[:2])
    counts_on = first and second and int(second[1]) == int(first[1]) + 1
    is_tabbed = separator == "\t" and all(map(str.strip, lines[1].split("\t")))
    return width > 1 and bool(counts_on or is_tabbed) and _are_rows(lines, separator, width)
