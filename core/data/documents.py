"""The text of a single document, as its reader sees it: no markup, menus or deleted words."""

import io
import re
import warnings
import zipfile
from typing import Any

from core.data.pdf import pdf_text
from core.data.subtitles import SUBTITLE_SUFFIXES, subtitle_text
from core.data.table import Reading
from core.errors import InputError

PLAIN_SUFFIXES = (".txt", ".text")
_MARKDOWN_SUFFIXES = (".md", ".markdown")
_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
DOCUMENT_SUFFIXES = (
    *(*PLAIN_SUFFIXES, *_MARKDOWN_SUFFIXES, *_HTML_SUFFIXES, ".pdf", ".docx", *SUBTITLE_SUFFIXES),
)

_BLOCKS = ("p", "div", "li", "dt", "dd", "tr", "blockquote", "pre", "section", "figcaption")
_HEADINGS = tuple(f"h{level}" for level in range(1, 7))
_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n\s*[\w\"'-]+ ?[:=].*?\n(\1|\.\.\.)[ \t]*(\n|$)", re.S
)
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_NOTES = (
    '//sup[a[contains(@id, "note-ref-")]] | //li[starts-with(@id, "footnote-")]'
    ' | //li[starts-with(@id, "endnote-")]'
)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BREAK, _PARAGRAPH = "\u2028", "\u2029"


def document_text(data: bytes, suffix: str, reading: Reading) -> str:
    """Paragraphs with a blank line between them. Plain text stays as it is."""
    if suffix == ".pdf":
        return pdf_text(data, reading)
    if suffix == ".docx":
        return _docx_text(data, reading)
    text = reading.text(data).strip()
    if text and suffix in _HTML_SUFFIXES:
        return _article_text(text, reading)
    if text and suffix in _MARKDOWN_SUFFIXES:
        return _markdown_text(unfenced(text), reading)
    return subtitle_text(text, reading) if text and suffix in SUBTITLE_SUFFIXES else text


def unfenced(text: str) -> str:
    """Without the Markdown fence that a text gets when it is copied from a chat."""
    is_fenced = text.lstrip().startswith("```") and text.count("```") == 2
    fenced = is_fenced and re.fullmatch(r"```\w*(\n.*\n)```", text.strip(), re.DOTALL)
    return fenced[1] if fenced else text


def _docx_text(data: bytes, reading: Reading) -> str:
    """With every tracked change accepted."""
    import mammoth

    no_image = mammoth.images.img_element(lambda _image: {})
    converted = mammoth.convert_to_html(_as_shown(data), convert_image=no_image)
    if any("oMath" in message.message for message in converted.messages):
        reading.note("skipped its equations")
    page = _parsed(converted.value)
    notes = page.xpath(_WORD_NOTES)
    reading.skip("footnote", sum(note.tag == "li" for note in notes))
    for note in notes:
        note.drop_tree()
    return _paragraphs(page)


def _as_shown(data: bytes) -> io.BytesIO:
    """The file without its hidden text, which mammoth would keep, and with its fields' values."""
    from lxml import etree

    shown = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(shown, "w") as copy:
        for name in source.namelist():
            part = source.read(name) if name.endswith((".xml", ".rels")) else b""
            if re.fullmatch(r"word/document\d*\.xml", name):
                body = etree.fromstring(part, etree.XMLParser(resolve_entities=False))
                etree.strip_tags(body, f"{_WORD}fldSimple")
                for mark in body.findall(f".//{_WORD}r/{_WORD}rPr/{_WORD}vanish"):
                    if mark.get(f"{_WORD}val") not in ("0", "false", "off"):
                        mark.getparent().getparent().clear()
                part = etree.tostring(body)
            copy.writestr(name, part)
    return shown


def _article_text(html: str, reading: Reading) -> str:
    with warnings.catch_warnings(action="ignore"):  # about proxies, though nothing is downloaded
        import trafilatura

    page = _parsed(html)
    _narrow_to_article(page)
    for element in page.xpath("//code[not(ancestor::pre)] | //q"):
        element.drop_tag()  # trafilatura would make a paragraph of each, in mid-sentence
    options = trafilatura.settings.Extractor(output_format="html", comments=False)
    options.min_extracted_size = 1  # or a short article is replaced by all of the page's text
    article = trafilatura.extract(page, options=options)
    if not article:
        raise InputError(
            f"{reading.name} holds no article. If the page is built by scripts, copy its text."
        )
    reading.note("the article only, without menus and comments")
    return _paragraphs(_parsed(article))


def _narrow_to_article(page: Any) -> None:
    """Keep only what a page marks as its article: trafilatura takes teasers beside a short one."""

    def prose(element: Any) -> int:
        return sum(len(paragraph.text_content()) for paragraph in element.iter("p"))

    body, total = page.find("body"), prose(page)
    for path in ("//article[.//h1]", "//main | //*[@role='main']"):
        marked = [element for element in page.xpath(path) if element is not body]
        if body is not None and len(marked) == 1 and 2 * prose(marked[0]) > total:
            marked[0].tail = None
            body.clear()
            body.append(marked[0])
            return


def _markdown_text(text: str, reading: Reading) -> str:
    from markdown_it import MarkdownIt

    if front_matter := _FRONT_MATTER.match(text):
        reading.note("skipped the front matter")
        text = text[front_matter.end() :]
    # In notes, indented lines are more often prose than code, and a line may be a speaker's turn.
    parser = MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"])
    page = _parsed(parser.disable("code").render(text))
    reading.skip("block", len(page.xpath("//pre")), "of code")
    for element in page.xpath("//pre | //script | //style | //s"):
        element.drop_tree()
    return _paragraphs(page)


def _parsed(html: str) -> Any:
    from lxml import html as parsing

    parser = parsing.HTMLParser(encoding="utf-8", remove_comments=True)
    html = _CONTROL.sub(" ", html)  # lxml reads these, but then refuses to hold them
    return parsing.document_fromstring(f"{html}<p>".encode(errors="replace"), parser)


def _paragraphs(page: Any) -> str:
    """A table's row is one paragraph, whatever its cells hold."""
    in_cells = set(page.xpath("//td//*[not(self::tr)] | //th//*[not(self::tr)]"))
    for element in page.iter(*_BLOCKS, *_HEADINGS, "td", "th", "br"):
        is_inline = element.tag in ("td", "th") or element in in_cells
        mark = " " if is_inline else _BREAK if element.tag == "br" else _PARAGRAPH
        element.text = (element.text or "") if element.tag == "br" else mark + (element.text or "")
        element.tail = mark + (element.tail or "")
    paragraphs = (
        "\n".join(filter(None, (" ".join(line.split()) for line in paragraph.split(_BREAK))))
        for paragraph in page.text_content().split(_PARAGRAPH)
    )
    return "\n\n".join(filter(None, paragraphs))
