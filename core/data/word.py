"""A Word file as HTML, with every tracked change accepted."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping

from core.data.markup import Element, numeral
from core.data.table import ReadContext
from core.errors import InputError

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_ON = {"1", "true", "on"}
_SKIPPED_PARTS = {
    r"word/(header|footer)\d*\.xml": "page headers and footers",
    r"word/comments\.xml": "comments",
    r"word/charts/.*": "charts",
    r"word/diagrams/.*": "SmartArt",
}
_NUMERALS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_MOST_CELLS = 63  # in a row of a Word table

Styles = Mapping[str | None, Element]


def word_html(data: io.BytesIO, reading: ReadContext) -> str:
    import mammoth

    no_image = mammoth.images.img_element(lambda _image: {})
    # mammoth would join the words on both sides of a page's or a column's end.
    breaks = "br[type='page'] => br\nbr[type='column'] => br"
    copy = _for_mammoth(data, reading)
    converted = mammoth.convert_to_html(copy, convert_image=no_image, style_map=breaks)
    ignored = " ".join(message.message for message in converted.messages)
    if "altChunk" in ignored:
        raise InputError(f"{reading.name} embeds another file: open it in Word and save it again.")
    reading.note("skipped its equations", count="oMath" in ignored)
    html, notes = re.subn(r'<sup><a href="#\w+note-[^>]*>[^<]*</a></sup>', "", converted.value)
    reading.skip("footnote", notes)
    return re.split(r'<li id="(?:foot|end)note-', html)[0]


def _for_mammoth(data: io.BytesIO, reading: ReadContext) -> io.BytesIO:
    """Return a copy of the file that says in mammoth's terms what it would overlook."""
    from lxml import etree

    copy, parser = io.BytesIO(), etree.XMLParser(resolve_entities=False)
    with zipfile.ZipFile(data) as source, zipfile.ZipFile(copy, "w") as archive:
        parts = {n: source.read(n) for n in source.namelist() if n.endswith((".xml", ".rels"))}
        sheet = etree.fromstring(parts.get("word/styles.xml", b"<none/>"), parser)
        styles = {style.get(f"{_W}styleId", ""): style for style in sheet.iter(f"{_W}style")}
        # Without this part, mammoth makes no lists, which would be numbered a second time.
        numbering = etree.fromstring(parts.pop("word/numbering.xml", b"<none/>"), parser)
        for name, part in parts.items():
            if re.fullmatch(r"word/document\d*\.xml", name):
                body = etree.fromstring(part, parser)
                etree.strip_tags(body, "{*}fldSimple", "{*}dir", "{*}bdo")
                _unbox(body)
                _write_list_numbers(body, styles, numbering)
                _apply_styles(body, styles)
                part = etree.tostring(body)
            for pattern, title in _SKIPPED_PARTS.items():
                if re.fullmatch(pattern, name) and re.search(rb"<\w+:[tv][ >]", part):
                    reading.note(f"skipped its {title}")
            archive.writestr(name, part)
    return copy


def _value(element: Element, path: str) -> str | None:
    """Return the `w:val` of the element at `path`: "1" if it has none, None if it is absent."""
    child = element.find(path.replace("w:", _W))
    return None if child is None else child.get(f"{_W}val", "1")


def _add(parent: Element, tag: str, setting: str = "1") -> Element:
    """Insert a new first child with this tag and `w:val`, and return it."""
    parent.insert(0, parent.makeelement(_W + tag, {f"{_W}val": setting}))
    return parent[0]


def _with_bases(name: str | None, styles: Styles) -> Iterator[Element]:
    """Yield a style, and then those that it is based on."""
    seen = set()
    while name in styles and name not in seen:
        seen.add(name)
        yield styles[name]
        name = _value(styles[name], "w:basedOn")


def _unbox(body: Element) -> None:
    """Put a text box's paragraphs after the one that holds it. Word saves each box twice."""
    for box in reversed(list(body.iter(f"{_W}txbxContent"))):
        if not box.xpath("ancestor::*[local-name() = 'Fallback' or local-name() = 'del']"):
            for paragraph in reversed(box):
                next(box.iterancestors(f"{_W}p")).addnext(paragraph)
        box.clear()


def _write_list_numbers(body: Element, styles: Styles, numbering: Element) -> None:
    """Write the number that Word draws before a paragraph, such as "2.1" or "(a)", as text."""
    lists = {item.get(f"{_W}numId"): item for item in numbering.iter(f"{_W}num")}
    counts: dict[str | None, list[int]] = defaultdict(list)  # of each level, by definition
    begun = set()
    for paragraph in body.iter(f"{_W}p"):
        sources = [paragraph, *_with_bases(_value(paragraph, "w:pPr/w:pStyle"), styles)]
        list_id, indent = (
            next(filter(None, (_value(s, f"w:pPr/w:numPr/w:{tag}") for s in sources)), "0")
            for tag in ("numId", "ilvl")
        )
        is_removed = any(_value(paragraph, f"w:pPr/w:rPr/w:{tag}") for tag in ("del", "moveFrom"))
        if list_id not in lists or is_removed:
            continue
        shared, depth = _value(lists[list_id], "w:abstractNumId"), int(indent)
        levels = [_level(numbering, lists[list_id], index) for index in range(depth + 1)]
        starts = [int(_value(level, "w:start") or 0) for level in levels]
        numbers = counts[shared][: depth + 1]
        numbers += starts[len(numbers) :]
        numbers[depth] += len(counts[shared]) > depth
        restart = _value(lists[list_id], f"w:lvlOverride[@w:ilvl='{depth}']/w:startOverride")
        if restart and (list_id, depth) not in begun:
            numbers[depth] = int(restart)
        begun.add((list_id, depth))
        counts[shared] = numbers
        if _value(levels[depth], "w:numFmt") != "bullet" and _value(paragraph, ".//w:t"):
            _add(_add(paragraph, "r"), "t").text = f"{_label(levels, numbers)} "


def _level(numbering: Element, item: Element, index: int) -> Element:
    """Return the definition of one level of a list, which the list itself may override."""
    shared = f"w:abstractNum[@w:abstractNumId='{_value(item, 'w:abstractNumId')}']"
    if style := _value(numbering, f"{shared}/w:numStyleLink"):
        shared = f"w:abstractNum/w:styleLink[@w:val='{style}']/.."
    level = f"w:lvl[@w:ilvl='{index}']"
    overrides = item.findall(f"w:lvlOverride/{level}".replace("w:", _W))
    return [*overrides, *numbering.findall(f"{shared}/{level}".replace("w:", _W)), item][0]


def _label(levels: list[Element], numbers: list[int]) -> str:
    label = _value(levels[-1], "w:lvlText") or ""
    is_legal = _value(levels[-1], "w:isLgl") in _ON  # "Article II" goes on as "2.1"
    for index, (level, number) in enumerate(zip(levels, numbers, strict=True), 1):
        form = _value(level, "w:numFmt") or ""
        kind = "1" if is_legal else _NUMERALS.get(form, "1")
        width = 2 if "Zero" in form else 0
        label = label.replace(f"%{index}", numeral(number, kind).zfill(width))
    return label


def _apply_styles(body: Element, styles: Styles) -> None:
    """Strike out hidden text, raise what a style raises, and give rows their left-out cells."""
    for run in body.iter(f"{_W}r"):
        paragraph = next(run.iterancestors(f"{_W}p"), run)
        names = _value(run, "w:rPr/w:rStyle"), _value(paragraph, "w:pPr/w:pStyle")
        sources = [run, *(style for name in names for style in _with_bases(name, styles))]
        settings = {
            setting.tag: setting.get(f"{_W}val", "1")
            for source in reversed(sources)
            for setting in source.iterfind(f"{_W}rPr/*")
        }
        properties = _add(run, "rPr")  # mammoth reads only the first
        if {settings.get(_W + tag) for tag in ("vanish", "strike", "dstrike")} & _ON:
            _add(properties, "strike")
        for tag in ("b", "vertAlign"):
            _add(properties, tag, settings.get(_W + tag, "0"))
    for row in body.iter(f"{_W}tr"):
        for _ in range(min(int(_value(row, "w:trPr/w:gridBefore") or 0), _MOST_CELLS)):
            _add(row, "tc")
    for table in body.iter(f"{_W}tbl"):  # a style may draw the first row as a header
        style = styles.get(_value(table, "w:tblPr/w:tblStyle"), table)
        is_styled = _value(style, "w:tblStylePr[@w:type='firstRow']")
        if is_styled and _value(table, "w:tblPr/w:tblLook[@w:firstRow='1']"):
            for row in table.findall(f"{_W}tr")[:1]:
                _add(_add(row, "trPr"), "tblHeader")
    for line_end in body.iter(f"{_W}cr", f"{_W}ptab"):
        line_end.tag = f"{_W}br"
