"""Grids of cells, with a header near the top."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import mode
from typing import NamedTuple

from core.data.columns import plain_name
from core.data.table import ReadContext, Row, check_columns
from core.errors import InputError

HEAD_ROWS = 30

_DRAWN_LINE = re.compile(r"[-=_:+| ]*[-=_]{3}[-=_:+| ]*|```\w*")


class Cells(NamedTuple):
    line: int  # where the row starts
    cells: list[str]


def filled(grid: Iterable[Cells]) -> Iterator[Cells]:
    """Yield the rows that are neither empty nor only a drawn line."""
    for row in grid:
        if any(cell.strip() and not _DRAWN_LINE.fullmatch(cell[:200]) for cell in row.cells):
            yield row


def known_count(cells: Sequence[str], known: Collection[str]) -> int:
    """Count the cells that hold one of the `known` column names."""
    return sum(plain_name(cell) in known for cell in cells if len(cell) < 100)


def find_header(head: Sequence[Cells], known: Collection[str]) -> int:
    """Return the index of the first row that reaches across the table, as a title does not.

    A later row is preferred if all its names are known, or if two are and the first has none.
    """
    ends = [max(n for n, cell in enumerate(row.cells) if cell.strip()) for row in head]
    counts = [known_count(row.cells, known) for row in head]
    usual_end = mode(reversed(ends))
    first = next(n for n, end in enumerate(ends) if end >= usual_end or counts[n] > 1)
    for index in range(first + 1, len(head)):
        enough = _width(head[index].cells) if counts[first] else min(_width(head[index].cells), 2)
        if counts[index] >= enough and counts[index] > counts[first]:
            return index
    return first


def _width(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def rows_under_header(grid: Iterable[Cells], reading: ReadContext) -> Iterator[Row]:
    """Find the grid's header, and yield each row below it by column name."""
    rest = filled(grid)
    if not (head := list(islice(rest, HEAD_ROWS))):
        return
    position = find_header(head, reading.known)
    header = [cell.strip() for cell in head[position].cells]
    check_columns(_width(header), reading.name)
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(
            f"{reading.name} has more than one column named {repeated[0]!r}. Join a header of two "
            "rows into one, and put matrices below each other, with a column named system or "
            "measure."
        )
    reading.titles += [cell for row in head[:position] for cell in row.cells if cell.strip()]
    reading.skip("line", position, "above the header")
    names = [name or f"(column {number})" for number, name in enumerate(header, 1)]
    for line, cells in chain(head[position + 1 :], rest):
        if [cell.strip() for cell in cells] == header:
            reading.skip("repeat", where="of the header")  # files joined end to end
        elif len(cells) == 1 < len(names) and cells[0].startswith(("# ", "//")):
            reading.skip("comment")
        elif _width(cells[len(names) :]):
            problem = f"It has {len(cells)} cells under {len(names)} columns: check its quotes."
            yield Row(line=line, problem=problem)
        else:
            reading.note("{} with fewer cells than the header", "row", any(header[len(cells) :]))
            columns = zip(names, header, chain(cells, [""] * len(names)), strict=False)
            yield Row({name: cell for name, is_named, cell in columns if is_named or cell}, line)
