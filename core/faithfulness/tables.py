"""The rows of the tables in a text, each worded so that a value stays with its heading."""

import re
from collections.abc import Sequence
from itertools import pairwise

from core.text.spans import LONGEST_SENTENCE, Span, ends_a_sentence

_LINE = re.compile(r"\t*\S(?:.*\S)?")
_RULE = re.compile(r"[=+|: \t]*-[-=+|: \t]*")
_BAR, _BEFORE_NUMBER = r"(?<!\\)\|", r" (?=(?: ?[-+$£€¥]?\d[\d.,]*+%?)++$)"
_WORDED_ROW = re.compile(r"[^:;]{1,60}: [^;]+(?:; [^:;]{1,60}: [^;]+)+")  # as our readers write it
_HEADING = re.compile(r"(?:19|20)\d\d|[^\W\d][^:]{0,40}|")
_FEWEST_COLUMNS = 3  # With no rule below the headings, two columns may be a list or a transcript.


def table_rows(text: str) -> dict[Span, str]:
    """Return each row as "Heading: value; Heading: value", and each line of headings as ""."""
    lines = [line for line in _LINE.finditer(text) if len(line[0].split()) <= LONGEST_SENTENCE]
    rows = {Span(*line.span()): line[0] for line in lines if _WORDED_ROW.fullmatch(line[0])}
    gaps = [text.count("\n", above.end(), line.start()) for above, line in pairwise(lines)]
    first = 0
    while first < len(gaps):
        marks = (mark for mark in (_BAR, "\t", "  +") if re.search(mark, lines[first][0]))
        separator, last = next(marks, _BEFORE_NUMBER), first
        # A table goes on while its lines have the same separator and are evenly spaced.
        while last < len(gaps) and gaps[last] == gaps[first]:
            if not re.search(separator, below := lines[last + 1][0]) and not _RULE.fullmatch(below):
                break
            last += 1
        table = _table(lines[first : last + 1], separator)
        rows |= table
        first = last + 1 if table else max(last, first + 1)
    return rows


def _table(lines: Sequence[re.Match[str]], separator: str) -> dict[Span, str]:
    """Return these lines as worded rows, or nothing if they are no table."""
    filled = [line for line in lines if not _RULE.fullmatch(line[0])]
    if len(filled) < 2:
        return {}
    header, is_spaced = filled[0][0], separator == _BEFORE_NUMBER
    headings = _cells(header, " " if is_spaced else separator)
    rows = {line: _cells(line[0], separator) for line in filled[1:]}
    has_rule = len(filled) < len(lines) and not is_spaced
    looks_like_one = (
        len(headings) >= _FEWEST_COLUMNS
        and all(map(_HEADING.fullmatch, headings))
        and not ends_a_sentence(header)
        and any(re.search(r"\d", cell) for cells in rows.values() for cell in cells[1:])
    )
    if max(map(len, rows.values())) != len(headings) or not (has_rule or looks_like_one):
        return {}
    worded = {line: _worded(headings, cells, separator) for line, cells in rows.items()}
    return {Span(*line.span()): worded.get(line, "") for line in lines}


def _cells(line: str, separator: str) -> list[str]:
    line = line.removeprefix("|").removesuffix("|")
    return [cell.strip(" *") for cell in re.split(separator, line)]


def _worded(headings: Sequence[str], cells: Sequence[str], separator: str) -> str:
    if len(cells) < len(headings) and separator not in (_BAR, "\t"):
        # Spaces do not show which cell is empty, and a judge would guess, so no value is given.
        headings, cells = [headings[0], "Other columns"], [cells[0], "unclear"]
    pairs = zip(headings, cells, strict=False)
    return "; ".join(f"{heading}: {cell}" if heading else cell for heading, cell in pairs if cell)
