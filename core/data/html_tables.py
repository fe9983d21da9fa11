"""A document's tables as lines of text, in which each value stays with its heading."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from core.data.table import ReadContext, check_columns

CellElement = Any  # a td or th element of lxml

_VALUE = re.compile(r"(?!(19|20)\d\d\b)\W*\d")  # a year may be a heading
_PLAIN_TEXT = (
    "self::td[not(../parent::thead)]//text()[normalize-space()][not(ancestor::b|ancestor::strong"
    "|ancestor::*[contains(@style, 'bold') or contains(@style, 'weight: 700')])]"
)
_LONGEST_HEADING = 80
_LONG_CELL = 500


def write_rows_as_lines(table: Any, reading: ReadContext) -> None:
    """Turn each row into the paragraph "Heading: value; Heading: value".

    A table that only lays out the page keeps its cells as paragraphs.
    """
    table.extend(table.findall("tfoot"))  # it is shown last, wherever it is written
    for block in table.iter("p", "div", "li", "br"):  # their words must not run together
        block.text, block.tail = f" {block.text or ''}", f" {block.tail or ''}"
    rows = list(table.iter("tr"))
    grid = _grid(rows, reading.name)
    if not _is_layout(table, grid):
        for row, line in zip(rows, _lines(grid, reading), strict=True):
            row[:], row.text, row.tag = [], line, "p"
    for element in list(table.iter("caption", "tr", "td", "th")):
        element.tag = "div"
    table.tag = "section"


def _grid(rows: Sequence[Any], name: str) -> list[list[CellElement | None]]:
    """Return the cells as they are drawn: a merged cell is repeated wherever it reaches."""
    grid: list[dict[int, CellElement]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        column = 0
        for cell in row.iter("td", "th"):
            while column in grid[top]:
                column += 1
            check_columns(column + _span(cell, "colspan"), f"A table in {name}")
            for covered in grid[top : top + _span(cell, "rowspan")]:
                covered.update(dict.fromkeys(range(column, column + _span(cell, "colspan")), cell))
    return [[cells.get(n) for n in range(max(cells, default=-1) + 1)] for cells in grid]


def _span(cell: CellElement, direction: str) -> int:
    digits = re.match(r"\s*(\d{1,4})", cell.get(direction, ""))
    return max(int(digits[1]), 1) if digits else 1


def _is_layout(table: Any, grid: Sequence[Sequence[CellElement]]) -> bool:
    if table.get("role") in ("presentation", "none") or max(map(len, grid), default=0) < 2:
        return True
    if any(map(_is_marked, grid)):
        return False
    lengths = [len(_text(cell)) for cell in table.iter("td", "th")]
    is_one_text = max(lengths) > max(_LONG_CELL, sum(lengths) / 2)
    return is_one_text or len(grid) == 1 or bool(table.xpath(".//h1 | .//h2 | .//section"))


def _lines(grid: Sequence[Sequence[CellElement]], reading: ReadContext) -> list[str]:
    """Return a line of text for each row of the grid, which is empty for a header row."""
    lines: list[str] = []
    header: list[Sequence[CellElement]] = []
    has_values = False
    for number, cells in enumerate(grid):
        texts = list(map(_text, cells))
        if not any(texts) or (len(set(cells)) == 1 and (len(cells) > 1 or not header)):
            lines.append(next(iter(texts), ""))  # a title, across the whole table
            continue
        if has_values:  # a long table may start again, with other headings
            is_header = _tags(cells) == {"th"} != _tags(grid[number - 1]) and _are_names(cells)
        elif header:  # under a merged heading stand the names of its parts
            is_merged = len(set(header[-1])) < len(header[-1])
            has_corner = not texts[0] or cells[0] is header[-1][0]
            is_header = is_merged and (_is_marked(cells) or has_corner)
        elif not (is_header := _is_marked(cells)):
            is_header = _seems_a_header(cells, grid[number + 1 :])
            reading.note("took the first row of {} for its headings", "table", is_header)
        if is_header and any(_text(cell) for row in grid[number + 1 :] for cell in row):
            header, has_values = [cells] if has_values else [*header, cells], False
            lines.append("")
        else:
            has_values = True
            lines.append(_line(cells, header))
    return lines


def _tags(cells: Sequence[CellElement | None]) -> set[str]:
    return {cell.tag for cell in cells if cell is not None}


def _is_marked(cells: Sequence[CellElement]) -> bool:
    """Return whether a whole row is marked as headings, by its tags or in bold."""
    plain = [cell for cell in cells if _text(cell) and cell.xpath(_PLAIN_TEXT)]
    return not plain and any(_text(cell) for cell in cells if cell is not cells[0])


def _are_names(cells: Sequence[CellElement]) -> bool:
    return not any(_VALUE.match(text) or len(text) > _LONGEST_HEADING for text in map(_text, cells))


def _seems_a_header(cells: Sequence[CellElement], below: Sequence[Sequence[CellElement]]) -> bool:
    """Return whether a plain row has distinct words above two or more columns of numbers."""
    columns = (filter(None, map(_text, column)) for column in zip_longest(*below))
    is_numeric = [set(map(bool, map(_VALUE.match, column))) == {True} for column in columns]
    names = [_text(cell) for cell, numeric in zip(cells, is_numeric, strict=False) if numeric]
    # Years are headings only beside the blank corner above the rows' names.
    are_words = all(re.match(r"[^\W\d]{2}|\D\d", name) for name in names)
    return (
        _are_names(cells)
        and len(set(names)) == len(names) > 1
        and (are_words or not _text(cells[0]))
    )


def _line(cells: Sequence[CellElement], header: Sequence[Sequence[CellElement]]) -> str:
    texts = list(map(_text, cells))
    if not header:
        is_pair = len(texts) == 2 and all(texts) and cells[0] is not cells[1]
        return f"{texts[0].rstrip(':')}: {texts[1]}" if is_pair else " | ".join(texts)
    pairs = {}
    for column, (cell, text) in enumerate(zip(cells, texts, strict=True)):
        above = dict.fromkeys(_text(row[column]) for row in header if column < len(row))
        heading = " ".join(filter(None, above)).rstrip(":")
        if text:
            pairs[cell, heading] = f"{heading}: {text}" if heading else text
    return "; ".join(pairs.values())


def _text(cell: CellElement | None) -> str:
    return "" if cell is None else " ".join(cell.text_content().split())
