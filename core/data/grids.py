"""Grids of cells, with a header somewhere near the top."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from core.data.columns import plain_name
from core.data.table import ReadContext, Row, check_columns
from core.errors import InputError

HEAD_ROWS = 30
UNNAMED = "(column {})"  # the name of a column that has none, such as a matrix's first

_NUMBER = re.compile(r"\s*[-+−]?[.,]?\d[\d.,]*\s*%?\s*")
_RULE = re.compile(r"[-=_:+| ]*[-=_]{3}[-=_:+| ]*")


class Cells(NamedTuple):
    line: int  # where the row starts
    cells: list[str]
    problem: str | None = None


def filled(grid: Iterable[Cells]) -> Iterator[Cells]:
    """Without empty rows, or those that only draw a line."""
    return (
        row
        for row in grid
        if not all(not cell.strip() or _RULE.fullmatch(cell[:200]) for cell in row.cells)
    )


def known_count(cells: Sequence[str], known: Collection[str]) -> int:
    return sum(plain_name(cell) in known for cell in cells if len(cell) < 100)


def find_header(head: Sequence[Cells], known: Collection[str]) -> int:
    """Return the place of the row with the most known names, or else of the first full row.

    A row can be the header only if it is wider than all above it, or follows a gap or a remark,
    or has nothing but known names. So a cell that says "review" does not make its row one.
    """
    widths = [_width(row.cells) for row in head]
    ends = [max(n for n, cell in enumerate(row.cells) if cell.strip()) for row in head]
    usual_end = Counter(reversed(ends)).most_common(1)[0][0]
    ranks = {}
    for position, (line, cells, _) in enumerate(head):
        count, width = known_count(cells, known), widths[position]
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        is_wider = width > max(widths[:position], default=0)
        above = head[position - 1]
        is_apart = (
            _is_remark(above.cells) or line > above.line + "".join(above.cells).count("\n") + 1
        )
        is_title = width == 1 and ends[position] < usual_end and max(widths[position:]) > 1
        stands_out = is_wider or (not numbers and (is_apart or count == width > 1))
        if count and stands_out and not is_title and 2 * numbers < width:
            ranks[position] = count, width, is_apart
    full = next(position for position, end in enumerate(ends) if end >= usual_end)
    return max(ranks, key=ranks.__getitem__, default=full)


def _is_remark(cells: Sequence[str]) -> bool:
    return cells[0].lstrip().startswith(("# ", "//"))


def _width(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def rows_under_header(
    grid: Iterable[Cells], reading: ReadContext, is_ragged: bool = False
) -> Iterator[Row]:
    """In a grid that `is_ragged`, a row may end at its last filled cell."""
    rest = filled(grid)
    if not (head := list(islice(rest, HEAD_ROWS))):
        return
    position = find_header(head, reading.known)
    given = [cell.strip() for cell in head[position].cells]
    header = _names(given, head[position + 1 :], reading.name)
    reading.titles += [cell for row in head[:position] for cell in row.cells if cell.strip()]
    reading.skip("line", position, "above the header")
    last = max(column for column, name in enumerate(header) if name)
    for line, cells, problem in chain(head[position + 1 :], rest):
        if problem:
            yield Row(line=line, problem=problem)
        elif [cell.strip() for cell in cells] == given:
            reading.skip("repeat", where="of the header")  # files joined end to end
        elif last and _is_remark(cells) and _width(cells) == 1:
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


def _names(given: list[str], below: Sequence[Cells], source: str) -> list[str]:
    check_columns(_width(given), source)
    if repeated := [name for name, count in Counter(given).items() if name and count > 1]:
        raise InputError(
            f"{source} has more than one column named {repeated[0]!r}. Join a header of two rows "
            "into one, and put matrices below each other, with a column named system or measure."
        )
    # A printed matrix leaves the corner above its rows' names blank. Row numbers get no name.
    first = next(column for column, name in enumerate(given) if name)
    labelled = {
        column
        for row in below
        for column, cell in enumerate(row.cells[:first])
        if cell.strip() and not cell.isdigit()
    }
    return [UNNAMED.format(n + 1) if n in labelled else name for n, name in enumerate(given)]
