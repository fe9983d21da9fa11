"""The text of a single document, as its reader sees it: no markup, menus or deleted words."""

import io
import re
import warnings
from copy import deepcopy

from core.data.decoding import plain_line_ends
from core.data.markup import Element, page_text, visible_page
from core.data.pdf import pdf_text
from core.data.subtitles import SUBTITLE_SUFFIXES, subtitle_text
from core.data.table import ReadContext, archive_bytes
from core.data.word import word_html
from core.errors import InputError

PLAIN_SUFFIXES = (".txt", ".text")
_MARKDOWN_SUFFIXES = (".md", ".markdown")
_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_FORMATTED_SUFFIXES = (*_MARKDOWN_SUFFIXES, *_HTML_SUFFIXES, ".pdf", ".docx")
DOCUMENT_SUFFIXES = (*PLAIN_SUFFIXES, *_FORMATTED_SUFFIXES, *SUBTITLE_SUFFIXES)

_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n\s*[\w\"'-]+ ?[:=].*?\n(\1|\.\.\.)[ \t]*(\n|$)", re.S
)
_OPENING_TAG = re.compile(
    r"(?i)<(!--|(?!(?:br|hr|img|input|p|li|t[dhr]|option)\b)[a-z][\w-]*(?=[\s>]))"
)
_LITERAL_BRACKET = "\ue000"
_DEEPEST_MARKDOWN = 100
# What a page names, classes or fills with links may be a menu or a box. Plain text is neither.
_MAY_BE_BOILERPLATE = (
    "//nav | //aside | //footer | //header | //form | //button | //dialog | //body//*[@role]"
    " | (//div | //section | //article)[@class or @id]"
    " | (//div | //ul | //ol | //p)[.//a][not(.//text()[not(ancestor::a)][string-length("
    "normalize-space()) > 3])]"
)


def document_text(stream: io.BufferedReader, suffix: str, reading: ReadContext) -> str:
    """Return a file's paragraphs with blank lines between them. Plain text is unchanged."""
    if suffix == ".pdf":
        return pdf_text(stream.read(), reading)
    if suffix == ".docx":
        html = word_html(archive_bytes(stream, reading.name), reading)
        return page_text(visible_page(html, reading))
    text = plain_line_ends("".join(reading.lines(stream))).strip()
    if text and suffix in _HTML_SUFFIXES:
        return _article_text(text, reading)
    if text and suffix in _MARKDOWN_SUFFIXES:
        # A text that is copied from a chat may come in a fence.
        fenced = text.count("```") == 2 and re.fullmatch(r"(?s)```\w*(\n.*\n)```", text)
        return _markdown_text(fenced[1] if fenced else text, reading)
    return subtitle_text(text, reading) if text and suffix in SUBTITLE_SUFFIXES else text


def _article_text(html: str, reading: ReadContext) -> str:
    """Return the page's text, without the menus and boxes of which trafilatura keeps nothing."""
    page = visible_page(html, reading)
    words = len(page_text(deepcopy(page)).split())
    _narrow_to_article(page)
    article = _article_elements(page)
    for element in page.xpath(_MAY_BE_BOILERPLATE):
        if element not in article:
            element.drop_tree()
    if not (text := page_text(page)):
        raise InputError(
            f"{reading.name} holds no article. If the page is built by scripts, copy its text."
        )
    reading.skip("word", words - len(text.split()), "of menus and boxes beside the article")
    return text


def _article_elements(page: Element) -> set[Element]:
    """Return the elements that hold any of the text that trafilatura takes for the article.

    Its own text lacks many lists, headings and forms, so each element's number is traced instead.
    """
    with warnings.catch_warnings(action="ignore"):  # about proxies, though nothing is downloaded
        import trafilatura

    elements, numbered = list(page.iter()), deepcopy(page)
    for number, element in enumerate(list(numbered.iter())):
        if (element.text or "").strip():
            element.text = f"§{number}§{element.text}"
        if (element.tail or "").strip():
            element.tail = f"§{number}§{element.tail}"
        if element.tag in ("div", "form", "fieldset", "figure", "label"):
            element.tag = "div"
            if not element.xpath(".//p | .//div | .//li"):  # it overlooks text outside paragraphs
                paragraph = element.makeelement("p")
                paragraph.text, paragraph[:] = element.text, element[:]
                element.text, element[:] = None, [paragraph]
    options = trafilatura.settings.Extractor(comments=False)
    options.min_extracted_size = 1  # or a short article is replaced by all of the page's text
    kept = set(re.findall(r"§(\d+)§", trafilatura.extract(numbered, options=options) or ""))
    extracted = [element for number, element in enumerate(elements) if str(number) in kept]
    return {*extracted, *(parent for element in extracted for parent in element.iterancestors())}


def _narrow_to_article(page: Element) -> None:
    """Keep only what a page marks as its article: trafilatura takes teasers beside a short one."""

    def prose(element: Element) -> int:
        return sum(len(paragraph.text_content()) for paragraph in element.iter("p"))

    body, total = page.find("body"), prose(page)
    for path in ("//article[.//h1]", "//main | //*[@role='main']"):
        marked = [element for element in page.xpath(path) if element is not body]
        if body is not None and len(marked) == 1 and 2 * prose(marked[0]) > total:
            marked[0].tail = None
            body.clear()
            body.append(marked[0])
            return


def _markdown_text(text: str, reading: ReadContext) -> str:
    from markdown_it import MarkdownIt

    def escaped_if_unclosed(tag: re.Match[str]) -> str:
        """Escape a tag that prose only mentions, since <script> would swallow the rest."""
        line = text[text.rfind("\n", 0, tag.start()) + 1 : tag.end()]
        end = -1 if line.lstrip().startswith("<") else text.find("\n\n", tag.end())
        closing = re.compile("-->" if tag[1] == "!--" else f"(?i)</{tag[1]}\\b")
        is_closed = closing.search(text, tag.end(), len(text) if end < 0 else end)
        return tag[0] if is_closed else _LITERAL_BRACKET + tag[1]

    if front_matter := _FRONT_MATTER.match(text):
        reading.note("skipped the front matter")
        text = text[front_matter.end() :]
    # In notes, indented lines are more often prose than code, and a line may be a speaker's turn.
    parser = MarkdownIt("commonmark", {"breaks": True, "maxNesting": _DEEPEST_MARKDOWN})
    parser.enable(["table", "strikethrough"]).disable("code")
    tokens = parser.parse(_OPENING_TAG.sub(escaped_if_unclosed, text) + "\n")
    if any(token.level >= _DEEPEST_MARKDOWN - 1 for token in tokens):
        raise InputError(f"{reading.name} nests its lists or quotations too deeply to be read.")
    for token in tokens:  # a fence that never closes has no last line of its own
        if token.type == "fence" and token.content.count("\n") + 2 > len(range(*token.map or [0])):
            raise InputError(
                f"In {reading.name}, a block of code never closes: add {token.markup}."
            )
    reading.skip("block", sum(token.type == "fence" for token in tokens), "of code")
    html = parser.renderer.render([t for t in tokens if t.type != "fence"], parser.options, {})
    return page_text(visible_page(html.replace(_LITERAL_BRACKET, "&lt;"), reading))
