"""The text of a single document: txt, md, html, pdf or docx."""

import io
import re

from core.data.decoding import decode
from core.errors import InputError

DOCUMENT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".html", ".htm", ".pdf", ".docx")

_NOT_CONTENT = ["script", "style", "noscript", "template", "head", "nav", "aside", "footer", "svg"]
_BLOCKS = ["p", "div", "br", "li", "tr", "blockquote", "pre", "section", "figcaption"]
_BLOCKS += [f"h{level}" for level in range(1, 7)]


def document_text(data: bytes, name: str, suffix: str, encoding: str | None = None) -> str:
    if suffix == ".pdf":
        return _pdf_text(data, name)
    if suffix == ".docx":
        return _docx_text(data)
    text = decode(data, name, encoding)
    return _html_text(text) if suffix in (".html", ".htm") else text.strip()


def _pdf_text(data: bytes, name: str) -> str:
    import pypdf

    reader = pypdf.PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise InputError(f"{name} is protected by a password.")
    text = "\n".join(page.extract_text() for page in reader.pages).strip()
    if not text:
        raise InputError(f"{name} holds no text. If it is a scan, run OCR on it first.")
    return text


def _docx_text(data: bytes) -> str:
    import docx
    from docx.table import Table

    blocks = []
    for block in docx.Document(io.BytesIO(data)).iter_inner_content():
        if isinstance(block, Table):
            blocks += [" ".join(cell.text for cell in row.cells) for row in block.rows]
        else:
            blocks.append(block.text)
    return "\n\n".join(block for block in blocks if block.strip())


def _html_text(html: str) -> str:
    from bs4 import BeautifulSoup

    page = BeautifulSoup(re.sub(r"\s+", " ", html), "html.parser")
    for element in page(_NOT_CONTENT):
        element.extract()
    articles = page("article")
    content = articles[0] if len(articles) == 1 else page.main or page
    for element in content(_BLOCKS):
        element.insert(0, "\n")
        element.append("\n")
    for cell in content(["td", "th"]):
        cell.append(" ")
    lines = (line.strip() for line in content.get_text().split("\n"))
    return "\n\n".join(line for line in lines if line)
