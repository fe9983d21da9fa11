"""A PDF's running text: without page headers, and with broken words and sentences joined."""

import io
import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from core.data.table import ReadContext
from core.errors import InputError, check_stop
from core.text.function_words import STOP_WORDS
from core.text.lexicon import load_lexicon
from core.text.spans import ends_a_sentence

# It warns of every odd font and colour, none of which changes the text.
logging.getLogger("pdfminer").setLevel(logging.ERROR)

_MARGIN = 0.15  # of a page's height, at its top and bottom
_PAGE_NUMBER = re.compile(
    r"(?i)[-–—\[ ]*(page |p\. ?)?(\d{1,3}|[ivx]{1,5})( ?(of|/) ?\d+)?[-–—\] ]*"
)
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_UNMAPPED = re.compile(r"\(cid:\d+\)")
_BROKEN = re.compile(r"([^\W\d_]+)([-\u2010\xad])$")
_BULLET = re.compile(r"[•▪◦‣●■]|[-–*] ")
_NUMBER = re.compile(r"\W*\d[\d\W]*")
_PROSE_LINE = 5  # words; even a newspaper's column has as many, and a table's seldom does
_ROW_GAP = 3  # heights of a line; rows that are further apart belong to different tables
_LONGEST_STAMP = 12  # words
_FULL_LINE = 7  # words; a heading has fewer


@dataclass(frozen=True)
class _Block:
    """Lines that stand together, in one size of type."""

    lines: tuple[str, ...]
    size: float
    page: int
    bottom: float  # as shares of the page's height
    top: float
    is_table: bool = False  # each line is then a row

    @property
    def text(self) -> str:
        return " ".join(self.lines)


def pdf_text(data: bytes, reading: ReadContext) -> str:
    """Return a PDF's paragraphs in reading order, with a blank line between them."""
    from pdfminer.pdfdocument import PDFEncryptionError

    pages: list[list[_Block]] = []
    scans = []
    try:
        for page in _upright_pages(data):
            check_stop()
            pages.append(list(_blocks(page, len(pages), reading)))
            if _is_scan(page, pages[-1]):
                scans.append(len(pages))
    except PDFEncryptionError:
        raise InputError(f"{reading.name} is protected by a password.") from None
    blocks = [block for page in pages for block in page]
    if not blocks:
        raise InputError(f"{reading.name} holds no text. If it is a scan, run OCR on it first.")
    if scans:
        advice = f"has pictures in place of text, on page {', '.join(map(str, scans[:20]))}"
        if 2 * len(scans) >= len(pages):
            raise InputError(f"{reading.name} {advice}. If it is a scan, run OCR on it first.")
        reading.note(f"it {advice} (to read a scan, run OCR on it)")
    reading.skip("page", sum(not page for page in pages), "without text")
    marginal = _headers_and_footers(pages)
    body = [block for block in blocks if block not in marginal] or blocks
    reading.note("skipped {} of running headers and page numbers", "line", len(blocks) - len(body))
    text, unmapped = _UNMAPPED.subn("\ufffd", _paragraphs(body))
    if 3 * unmapped > len(text):
        raise InputError(
            f"{reading.name}'s fonts do not say which letters they draw: run OCR on it."
        )
    reading.note("{} that the fonts do not name", "character", unmapped)
    return text


def _upright_pages(data: bytes) -> Iterator[Any]:
    """Lay out each page, turned so that most of its letters stand upright."""
    from pdfminer.converter import PDFPageAggregator
    from pdfminer.layout import LAParams, LTChar
    from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
    from pdfminer.pdfpage import PDFPage

    fonts = PDFResourceManager()
    device = PDFPageAggregator(fonts)
    interpreter = PDFPageInterpreter(fonts, device)
    for page in PDFPage.get_pages(io.BytesIO(data)):
        interpreter.process_page(page)
        items = _leaves(device.get_result())
        matrices = (item.matrix for item in items if isinstance(item, LTChar))
        turns = Counter(round(math.atan2(b, a) / (math.pi / 2)) % 4 for a, b, *_ in matrices)
        if turns and (turn := turns.most_common(1)[0][0]):
            page.rotate = (page.rotate + 90 * turn) % 360
            interpreter.process_page(page)
        device.get_result().analyze(LAParams(all_texts=True))
        yield device.get_result()


def _leaves(item: Any) -> list[Any]:
    return [x for part in item for x in _leaves(part)] if isinstance(item, Iterable) else [item]


def _is_scan(page: Any, blocks: Sequence[_Block]) -> bool:
    """Return whether pictures cover most of a page that has almost no text of its own."""
    from pdfminer.layout import LTImage

    covered = sum(item.width * item.height for item in _leaves(page) if isinstance(item, LTImage))
    body = (block for block in blocks if block.bottom < 1 - _MARGIN and block.top > _MARGIN)
    words = sum(len(block.text.split()) for block in body)
    return 2 * covered > page.width * page.height and words <= _LONGEST_STAMP


def _blocks(page: Any, number: int, reading: ReadContext) -> Iterator[_Block]:
    """Yield the text blocks of page `number`, splitting a box where its type size changes."""
    from pdfminer.layout import LTChar, LTFigure, LTTextBox

    def boxes(parent: Any) -> list[Any]:
        # Text inside figures is a chart's labels, unless the whole page is drawn as a figure.
        direct = [item for item in parent if isinstance(item, LTTextBox)]
        inner = [box for item in parent if isinstance(item, LTFigure) for box in boxes(item)]
        is_mostly_inner = sum(map(len, inner)) > 3 * sum(map(len, direct))
        is_skipped = bool(inner) and not is_mostly_inner
        reading.note("skipped the text inside its figures", count=is_skipped)
        return direct + inner if is_mostly_inner else direct

    text_boxes, height = boxes(page), page.height or 1
    tables = {cell: rows for rows in _tables(text_boxes) for row in rows for cell in row}
    for box in text_boxes:
        groups: list[tuple[int, list[Any]]] = []
        for line in box:
            if line in tables:
                continue
            # A stamp that runs up the margin comes out a letter a line.
            letters = [item for item in line if isinstance(item, LTChar) and item.upright]
            if letters and line.get_text().strip():
                size = Counter(round(letter.size) for letter in letters).most_common(1)[0][0]
                if not groups or groups[-1][0] != size:
                    groups.append((size, []))
                groups[-1][1].append(line)
        for size, lines in groups:
            texts = tuple(_plain(line.get_text()) for line in lines)
            yield _Block(texts, size, number, lines[-1].y0 / height, lines[0].y1 / height)
        for rows in (tables[line] for line in box if line in tables and tables[line][0][0] is line):
            bottom, top = rows[-1][0].y0 / height, rows[0][0].y1 / height
            # No text has this size of type, so no sentence is joined across the table.
            yield _Block(_row_texts(rows), math.inf, number, bottom, top, is_table=True)


def _tables(boxes: Sequence[Any]) -> Iterator[list[list[Any]]]:
    """Yield the rows of cells of each table of numbers, which pdfminer reads column by column.

    A table without numbers is left alone, since it cannot be told from columns of prose.
    """
    cells = [
        line
        for box in boxes
        if len(box) == 1 or len(box.get_text().split()) < _PROSE_LINE * len(box)
        for line in box
        if line.get_text().strip()
    ]
    runs: list[list[list[Any]]] = []
    for cell in sorted(cells, key=lambda cell: -cell.y0):
        drop = runs[-1][-1][0].y0 - cell.y0 if runs else math.inf
        if drop > _ROW_GAP * cell.height:
            runs.append([])
        if drop > cell.height / 3:
            runs[-1].append([])
        runs[-1][-1].append(cell)
    for run in runs:
        split = [index for index, row in enumerate(run) if len(row) > 1] or [0]
        rows = [sorted(row, key=lambda cell: cell.x0) for row in run[split[0] : split[-1] + 1]]
        # A number in the first cell may only count the lines or the clauses.
        numeric = sum(any(_NUMBER.fullmatch(cell.get_text()) for cell in row[1:]) for row in rows)
        if numeric >= max(2, len(rows) / 2):
            yield rows


def _row_texts(rows: Sequence[Sequence[Any]]) -> tuple[str, ...]:
    """Return each row with bars between its cells. A blank cell keeps its place."""
    columns, texts = max(rows, key=len), []
    for row in rows:
        slots = [""] * len(columns)
        for cell in row:
            overlaps = [min(cell.x1, column.x1) - max(cell.x0, column.x0) for column in columns]
            slots[overlaps.index(max(overlaps))] += cell.get_text()
        texts.append(_plain(" | ".join(slots)).rstrip(" |"))
    return tuple(texts)


def _plain(line: str) -> str:
    return _LIGATURE.sub(lambda m: unicodedata.normalize("NFKC", m[0]), " ".join(line.split()))


def _headers_and_footers(pages: Sequence[Sequence[_Block]]) -> set[_Block]:
    """Return the page numbers, and the blocks that recur in the margins of several pages."""
    marginal = [
        block
        for page in pages
        for block in page
        if (block.bottom > 1 - _MARGIN or block.top < _MARGIN) and len(block.lines) <= 3
    ]
    forms = {block: _forms(block) for block in marginal}
    seen = Counter(form for page, form in {(b.page, f) for b in marginal for f in forms[b]})
    # Headers may differ between left and right pages, and between chapters.
    enough = 2 if len(pages) <= 5 else 3
    running = {block for block in marginal if any(seen[form] >= enough for form in forms[block])}
    for block in marginal:
        others = [other for other in pages[block.page] if other not in running and other != block]
        middle = (block.top + block.bottom) / 2
        is_outermost = all(o.top < middle for o in others) or all(o.bottom > middle for o in others)
        if is_outermost and _PAGE_NUMBER.fullmatch(block.text):
            running.add(block)
    if len(pages) > 1 and all(block in running for page in pages[1:] for block in page):
        return {block for block in running if _PAGE_NUMBER.fullmatch(block.text)}
    return running


def _forms(block: _Block) -> set[tuple[bool, str]]:
    """Return keys that match a block across pages, also if it holds the page's number."""
    text = block.text
    shifted = (
        f"{text[: m.start()]}<{int(m[0]) - block.page}>{text[m.end() :]}"
        for m in re.finditer(r"\d{1,5}", text)
        if not (ends_a_sentence(text) and len(text.split()) > 3)
    )
    return {(block.top < _MARGIN, form) for form in (text, *shifted)}


def _paragraphs(blocks: Sequence[_Block]) -> str:
    """Join blocks into paragraphs, continuing a sentence across columns and pages."""
    spellings = set(re.findall(r"\w+(?:-\w+)*", " ".join(b.text for b in blocks).casefold()))
    paragraphs: list[tuple[float, list[str]]] = []
    for block in blocks:
        if block.is_table:
            paragraphs += [(block.size, [row]) for row in block.lines]
            continue
        # A footnote or a caption, in smaller type, may stand between a sentence's halves.
        recent = [lines for size, lines in paragraphs[-4:] if size >= block.size]
        sizes = [size for size, _ in paragraphs[-4:] if size >= block.size]
        if not (recent and sizes[-1] == block.size and _goes_on(recent[-1][-1], block.lines[0])):
            paragraphs.append((block.size, lines := []))
        else:
            lines = recent[-1]
        for line in block.lines:
            if lines and _BULLET.match(line):
                paragraphs.append((block.size, lines := []))
            lines.append(line)
    return "\n\n".join(_joined(lines, spellings) for _, lines in paragraphs)


def _goes_on(before: str, after: str) -> bool:
    """Return whether a sentence runs on from one block into the next, as at a page's end."""
    if ends_a_sentence(before) or before.endswith(":") or _BULLET.match(after):
        return False
    words = before.split()
    is_open = words[-1] in STOP_WORDS or before.endswith((",", "-")) or len(words) >= _FULL_LINE
    return after[0].islower() or is_open


def _joined(lines: Sequence[str], spellings: set[str]) -> str:
    """Join a paragraph's lines, mending the words that a hyphen broke at a line's end."""
    pieces = []
    for line, after in zip(lines, [*lines[1:], ""], strict=True):
        broken, rest = _BROKEN.search(line[-60:]), re.match(r"\w+", after)
        if not (broken and rest):
            pieces.append(line if re.search(r"\d[-–]$|\w—$", line[-2:]) else f"{line} ")
        elif rest[0] in ("and", "or") and not _is_word(broken[1] + rest[0], spellings):
            pieces.append(f"{line} ")  # as in "short- and long-term"
        elif broken[2] != "\xad" and _is_compound(broken[1], rest[0], spellings):
            pieces.append(line)
        else:
            pieces.append(line[:-1])
    return "".join(pieces).replace("\xad", "").strip()


def _is_compound(first: str, second: str, spellings: set[str]) -> bool:
    """Return whether a hyphen at a line's end belongs to the word, as in "well-known"."""
    if f"{first}-{second}".casefold() in spellings:
        return True
    if _is_word(first + second, spellings):
        return False
    if second[0].isdigit() or first.isupper() != second.isupper() or second.istitle():
        return True
    # The halves themselves are among the document's spellings, so those cannot vouch for them.
    return len(first) > 2 and _is_word(first, set()) and _is_word(second, set())


def _is_word(word: str, spellings: set[str]) -> bool:
    word = word.casefold()
    return word in spellings or word in STOP_WORDS or bool(load_lexicon().readings(word))
