"""CSV and TSV: lines to cells, with a stray quote told from a cell of several lines."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from core.data.grids import (
    HEAD_ROWS,
    Cells,
    filled,
    header_position,
    is_matrix,
    known_count,
    rows_under_header,
)
from core.data.table import Reading, Row

_ONE_COLUMN = "\x1f"  # a separator that no text holds
_SEPARATORS = (",", "\t", ";", "|", _ONE_COLUMN)
_WHOLE_CELL = re.compile(r'"((?:[^"]|"")*)"')
_NUMBERED = re.compile(r'"?(\D{0,20})(\d{1,18})"?')
_ROWS_AS_EVIDENCE = 5


def delimited_rows(text: str, reading: Reading) -> Iterator[Row]:
    """The rows under the header, with the separator that gives the most plausible table."""
    csv.field_size_limit(2**31 - 1)
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    separators: Sequence[str] = _SEPARATORS
    if hint := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):
        separators, lines[0] = [hint[1]], "\n"

    def plausibility(separator: str) -> tuple[int, bool, float]:
        trial = _Splitter(lines, separator, Reading(reading.name, is_whole=reading.is_whole))
        if not (head := list(islice(filled(trial), HEAD_ROWS))):
            return 0, False, 0
        position = header_position(head, reading.known)
        header = head[position].cells
        alike = sum(len(row.cells) == len(header) for row in head[position:])
        is_split = len(header) > 1 or not re.search(r"[,;\t|]", header[0])
        known = known_count(header, reading.known) + is_matrix(head, position)
        return known * is_split, len(header) > 1, alike / len(head)

    return rows_under_header(_Splitter(lines, max(separators, key=plausibility), reading), reading)


class _Splitter:
    """Splits strictly. Only where that fails, or swallows whole rows, is a quote taken as text."""

    def __init__(self, lines: Sequence[str], separator: str, reading: Reading) -> None:
        self.lines, self.separator, self.reading = lines, separator, reading
        gap = re.escape(separator)
        self._loose_cell = re.compile(rf'{gap}("(?:[^"]|"")*"(?={gap}|$)|[^{gap}]*)')
        self._closing_quote = re.compile(rf'[^{gap}]"({gap}|$)|^"({gap}|$)')
        self._width = 0  # of the last row that left no doubt
        self._has_long_cells = False

    def __iter__(self) -> Iterator[Cells]:
        start = 0
        while start < len(self.lines):
            cells, end = self._strict(start)
            if cells is None and '\\"' in self.lines[start]:  # as Spark and MySQL write quotes
                escaped = self._strict(start, escapechar="\\")
                cells, end = escaped if escaped[0] is not None else (cells, end)
            if cells is not None and not (end > start + 1 and self._swallows_rows(start, end)):
                self._has_long_cells |= end > start + 1
                self._width = len(cells) if any(cells) else self._width
                yield Cells(start + 1, cells)
            elif cells is None and end == len(self.lines) and not self.reading.is_whole:
                return  # the quote may close in the part that was not fetched
            elif cells is not None or self._is_stray(start, end):
                if self._opens_a_cell(start):
                    self.reading.note("{} that never closes taken as text", "quotation mark")
                end = start + 1
                yield Cells(start + 1, self._loose(start))
            else:
                end, problem = self._damage(start)
                yield Cells(start + 1, self._loose(start), problem)
            start = end

    def _strict(self, start: int, escapechar: str | None = None) -> tuple[list[str] | None, int]:
        """The cells if they are well formed, and the line after the last that was looked at."""
        rest = (self.lines[number] for number in range(start, len(self.lines)))
        reader = csv.reader(
            rest, delimiter=self.separator, strict=True, skipinitialspace=True,
            escapechar=escapechar,
        )  # fmt: skip
        try:
            return next(reader), start + reader.line_num
        except csv.Error:
            return None, start + reader.line_num

    def _loose(self, number: int) -> list[str]:
        cells = self._loose_cell.findall(self.separator + self.lines[number].rstrip("\n"))
        return [m[1].replace('""', '"') if (m := _WHOLE_CELL.fullmatch(c)) else c for c in cells]

    def _opens_a_cell(self, number: int) -> bool:
        line = self.separator + self.lines[number].rstrip("\n")
        cells = (cell.lstrip() for cell in self._loose_cell.findall(line))
        return line.count('"') % 2 == 1 and any(c[:1] == '"' and c.count('"') % 2 for c in cells)

    def _as_rows(self, start: int, end: int) -> list[list[str]]:
        """The first lines' cells, if each line would be a whole row by itself."""
        numbers = (n for n in range(start, end) if self.lines[n].strip())
        rows = [self._loose(number) for number in islice(numbers, _ROWS_AS_EVIDENCE)]
        return rows if all(len(row) == self._width for row in rows) else []

    def _swallows_rows(self, start: int, end: int) -> bool:
        """Two stray quotes make a well-formed cell of all the rows between them."""
        rows = self._as_rows(start, end) if self._width > 1 else []
        # Prose has commas everywhere, but it has no tab in every line.
        is_tabbed = self.separator == "\t" and all(all(map(str.strip, row)) for row in rows)
        return len(rows) > 1 and (is_tabbed or _count_on(rows))

    def _is_stray(self, start: int, end: int) -> bool:
        """Whether a line with bad quotes is a whole row, and the next begins another."""
        if not self._opens_a_cell(start):
            return end == start + 1 or bool(self._as_rows(start + 1, start + 2))
        is_complete = end < len(self.lines) or self.lines[-1].endswith("\n")
        if start + 1 == len(self.lines):
            return is_complete and not self._has_long_cells
        rows, first = self._as_rows(start + 1, end), self._loose(start)
        if not rows:
            return not self._width or not "".join(self.lines[start + 1 : end]).strip()
        if first[0].isdigit():
            return all(row[0].isdigit() for row in rows)
        is_tabbed = self.separator == "\t" and self._width > 1
        return is_tabbed or _count_on([first, *rows]) or (is_complete and not self._has_long_cells)

    def _damage(self, start: int) -> tuple[int, str]:
        """Where the next row begins, and what is wrong with the lines before it."""
        first = self._loose(start)
        for number in range(start + 1, len(self.lines)):
            line, rows = self.lines[number], self._as_rows(number, number + 1)
            if rows and _count_on([first, *rows]):
                return number, _unread("Its quotes do not match", start, number)
            if self._closing_quote.search(line.rstrip("\n")):
                return number + 1, _unread("Its quotes do not match", start, number + 1)
        cause = "Its quote never closes, as in a file that was cut short"
        return len(self.lines), _unread(cause, start, len(self.lines))


def _count_on(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first cells are ids that follow each other, such as 7, 8 and 9."""
    ids = [_NUMBERED.fullmatch(row[0]) for row in rows]
    return all(ids) and len({(m[1], int(m[2]) - n) for n, m in enumerate(ids) if m}) == 1


def _unread(cause: str, start: int, end: int) -> str:
    lines = f"line {end} is" if end == start + 1 else f"lines {start + 1} to {end} are"
    return f"{cause}, so {lines} not read."
