"""HTML to the text that its reader sees as current. Word and Markdown become HTML first."""

import re
import unicodedata
from typing import Any

from core.data.html_tables import write_rows_as_lines
from core.data.table import ReadContext
from core.errors import InputError
from core.text.function_words import word_set

Element = Any  # of lxml, which has no type annotations

_BLOCKS = word_set(
    "p div li dt dd blockquote pre section article header footer legend figcaption summary",
    "address center hr ul ol nav aside h1 h2 h3 h4 h5 h6",
)
_NEVER_SHOWN = "//title | //script | //style | //template | //noscript | //iframe | //svg"
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_HIDDEN = re.compile(r"(^|;)display:none")
_BLANKED = re.compile(r"(^|;)(text-decoration[\w-]*:[^;]*line-through|visibility:hidden)")
_ORDINAL_OR_SIGN = re.compile(r"st|nd|rd|th|er|re|e|ème|[^\w(+−-].*|", re.DOTALL)
_BOXES = str.maketrans({"☐": "[ ]", "☑": "[x]", "☒": "[x]", "🗹": "[x]", "🗷": "[x]"})
_LIST_STYLES = {"lower-alpha": "a", "upper-alpha": "A", "lower-roman": "i", "upper-roman": "I"}
_BREAK, _PARAGRAPH = "\u2028", "\u2029"


def _parse(html: str, name: str) -> Element:
    from lxml.html import HTMLParser, document_fromstring

    parser = HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    # A browser shows what follows these closing tags, but lxml drops it.
    html = re.sub(r"(?i)</(html|body)\s*>", "", _CONTROL.sub(" ", html))
    page = document_fromstring(f"{html}<p>".encode(errors="replace"), parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise InputError(f"{name} nests its tags too deeply to be read whole: save it as text.")
    return page


def visible_page(html: str, reading: ReadContext) -> Element:
    """Return the page with all that its layout means written out as plain text."""
    import css_inline
    from lxml.html import tostring

    page = _parse(html, reading.name)
    if page.find(".//style") is not None:
        html = tostring(page, encoding="unicode")
        page = _parse(css_inline.inline(html, load_remote_stylesheets=False), reading.name)
    for element in page.xpath(_NEVER_SHOWN):
        element.drop_tree()
    for element in page.xpath("//body//*"):
        _write_out(element, reading)
    for table in reversed(page.xpath("//table")):  # inner tables come first
        write_rows_as_lines(table, reading)
    return page


def _write_out(element: Element, reading: ReadContext) -> None:
    """Rewrite an element so that its text says what its tag or style shows, or hides."""
    tag, style = element.tag, "".join(element.get("style", "").lower().split())
    is_hidden = element.get("hidden") is not None or _HIDDEN.search(style)
    # Around other elements, a size of 0 only closes the gaps between them.
    is_tiny = not len(element) and re.search("font-size:0[a-z]*(;|$)", style)
    if is_hidden or is_tiny or tag in ("s", "strike", "del") or _BLANKED.search(style):
        reading.skip("word", len(element.text_content().split()), "struck out or hidden")
        element.text = None
        for inner in list(element.iterdescendants()):
            inner.clear()  # so that its words are not counted again
        if is_hidden:  # a cell that is only blanked keeps its place in the row
            element.tag = "span"
    elif tag == "input" and element.type in ("checkbox", "radio"):
        element.tag, element.text = "span", " [x] " if element.checked else " [ ] "
    elif tag == "input" and element.type in ("text", "number", "date", "email"):
        element.tag, element.text = "span", element.value
    elif tag == "ol" and not re.search("list-style(-type)?:none", style):
        kinds = (kind for name, kind in _LIST_STYLES.items() if name in style)
        _write_numbers(element, next(kinds, element.get("type", "1")))
    elif tag == "math":
        parts = element.xpath(".//text()[not(ancestor::annotation)]")
        element[:], element.text = [], element.get("alttext") or " ".join(parts)
    elif tag == "select":
        selected = element.xpath(".//option[@selected]") or element.xpath(".//option")[:1]
        element[:], element.tag = selected, "span"
    elif tag in ("sup", "sub") or re.search("vertical-align:su[pb]", style):
        is_raised = tag == "sup" or "vertical-align:sup" in style
        element.tag = "span"
        _set_apart(element, is_raised)


def _write_numbers(items: Element, kind: str) -> None:
    """Write the number that a browser draws before each item of a list."""
    number, step = _integer(items.get("start"), 1), 1
    if items.get("reversed") is not None:
        number, step = _integer(items.get("start"), len(items.findall("li"))), -1
    for item in items.xpath("li[normalize-space()][not(@hidden)]"):
        number = _integer(item.get("value"), number)
        first = next((part for part in item.iter() if (part.text or "").strip()), item)
        first = first if first.tag == "p" else item
        first.text = f"{numeral(number, kind)}. {first.text or ''}"
        number += step


def _integer(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"-?\d{1,4}", text) else default


def numeral(number: int, kind: str) -> str:
    """Write a list's number in the style of `kind`: "1", "a", "A", "i" or "I"."""
    if kind.lower() not in ("a", "i") or not 0 < number < 100:
        return str(number)
    units = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
    roman = units[number // 10].translate(str.maketrans("ivx", "xlc")) + units[number % 10]
    text = roman if kind.lower() == "i" else chr(97 + (number - 1) % 26) * ((number + 25) // 26)
    return text.upper() if kind.isupper() else text


def _set_apart(element: Element, is_raised: bool) -> None:
    """Write raised or lowered text as in 10^5, 2019[3] and 101_2, but leave 1st and CO2."""
    text = element.text_content().strip()
    before = element.xpath("string(preceding::text()[1])")[-1:]
    if _ORDINAL_OR_SIGN.fullmatch(text) or not (is_raised or before.isdigit()):
        return
    is_note = element.xpath(".//a | parent::a") or before in (".", ",", ";", ":", "”", '"')
    mark = f"_{text}" if not is_raised else f"[{text}]" if is_note else f"^{text}"
    space = " " if element.text_content().endswith(" ") else ""
    element[:], element.text = [], mark + space


def page_text(page: Element) -> str:
    """Return the page's paragraphs, with a blank line between them."""
    for element in page.iter(*_BLOCKS):
        element.text = _PARAGRAPH + (element.text or "")
        element.tail = _PARAGRAPH + (element.tail or "")
    for element in page.iter("br"):
        element.tail = _BREAK + (element.tail or "")
    paragraphs = (
        "\n".join(filter(None, (" ".join(line.split()) for line in paragraph.split(_BREAK))))
        for paragraph in page.text_content().translate(_BOXES).split(_PARAGRAPH)
    )
    return unicodedata.normalize("NFC", "\n\n".join(filter(None, paragraphs)))
