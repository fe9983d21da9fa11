import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from core import InputError
from core.data.reader import described_document


@pytest.fixture
def read(tmp_path):
    def read_content(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return described_document(tmp_path / name)[0]

    return read_content


def pdf(*pages):
    """Each page is a list of (x, y, text), in 10-point Helvetica. \\256 is the ligature fi."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for lines in pages:
        drawn = "".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n" for x, y, text in lines)
        box = f"/MediaBox[0 0 600 800]/Resources{font}/Contents {len(objects) + 2} 0 R"
        objects.append(f"<</Type/Page/Parent 2 0 R{box}>>")
        objects.append(f"<</Length {len(drawn)}>>\nstream\n{drawn}endstream")
    body = "".join(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n".encode()


def column(*lines, x=60, y=600):
    return [(x, y - 12 * n, line) for n, line in enumerate(lines)]


def test_a_pdfs_broken_words_are_joined_and_its_compounds_kept(read):
    lines = column("The \\256rm paid for the restora-", "tion of a well-", "known mill.")
    assert read("a.pdf", pdf(lines)) == "The firm paid for the restoration of a well-known mill."


def test_a_sentence_runs_on_past_headers_and_page_numbers(read):
    texts = ["The trust planted oaks along the", "river in spring.", "Most of them lived."]
    pages = [
        [(60, 770, "Woodland Trust Review"), *column(text), (300, 30, f"Page {number} of 3")]
        for number, text in enumerate(texts, 1)
    ]
    assert read("a.pdf", pdf(*pages)).split("\n\n") == [" ".join(texts[:2]), texts[2]]


def test_a_pdfs_columns_are_read_one_after_the_other(read):
    left, right = ("The ferry sails at", "six each day."), ("The bus waits for", "it at the pier.")
    lines = sorted([*column(*left), *column(*right, x=330)], key=lambda line: -line[1])
    assert read("a.pdf", pdf(lines)).split("\n\n") == [" ".join(left), " ".join(right)]


def test_a_docx_reads_as_word_shows_it(tmp_path):
    document = docx.Document()
    paragraph = document.add_paragraph("The bank will ")
    for change in (
        '<w:ins {} w:id="1" w:author="a"><w:r><w:t>never </w:t></w:r></w:ins>',
        '<w:del {} w:id="2" w:author="a"><w:r><w:delText>soon </w:delText></w:r></w:del>',
        "<w:r {}><w:rPr><w:vanish/></w:rPr><w:t>secretly </w:t></w:r>",
        '<w:fldSimple {} w:instr="REF a"><w:r><w:t>lend.</w:t></w:r></w:fldSimple>',
    ):
        paragraph._p.append(parse_xml(change.format(nsdecls("w"))))
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Rates"
    table.cell(1, 0).text, table.cell(1, 1).text = "Loans", "4%"
    document.save(tmp_path / "a.docx")
    assert described_document(tmp_path / "a.docx") == (
        "The bank will never lend.\n\nRates\n\nLoans 4%",
        "Read a.docx: 8 words of text.",
    )


STORY = "The lido opens in June after two years of repairs. Its water is now heated."


@pytest.mark.parametrize(
    "page",
    [
        '<div id="cookie-notice" role="dialog"><p>This site stores cookies.</p></div><div role='
        f'"navigation"><a href="/">Home</a></div><div class="post"><p>{STORY}</p></div>'
        '<div id="comments"><p>Good news!</p></div>',
        f"<aside><main><p>{STORY}</p></main></aside><div>Privacy.</div>",
        f'<main><p>{STORY}</p></main><div class="more"><article><p>Also: ten pies.</p></article>',
        f"<!doctype html><html><head><title>News</title><body><p>{STORY}</p>",
    ],
)
def test_a_web_page_gives_its_article(read, page):
    assert read("a.html", page) == STORY


def test_html_keeps_paragraphs_and_words_whole(read):
    page = (
        "<nav>Menu</nav><article><h1>Title</h1><p>One <b>b</b>old\n&amp; <code>x</code> <q>y</q>."
        "</p><script>no()</script></article><p>Advert</p>"
    )
    assert read("a.html", page) == "Title\n\nOne bold & x y."


def test_markdown_is_prose(read):
    text = "---\ntitle: Hens\n---\n![a](b.png)\n\n# Hens\n\n"
    text += "They\x0c*like* [corn](c.html).\n\n```\nx\n```"
    assert read("a.md", text) == "Hens\n\nThey like corn."


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.vtt",
            "WEBVTT\n\nNOTE a test\n\nc1\n00:01.000 --> 00:02.000\n<v Ida Roy>We ship on</v>\n\n"
            "c2\n00:02.000 --> 00:03.000 align:start\n<v Ida Roy>Friday.</v>\n\n"
            "c3\n00:03.000 --> 00:04.000\n<v Sam>Tea &amp; cake?</v>\n",
        ),
        (
            "a.srt",
            "1\r\n00:00:01,000 --> 00:00:02,000\r\nIda Roy: We ship on\r\n\r\n"
            "2\r\n00:00:02,000 --> 00:00:03,000\r\n<i>Friday.</i>\r\n\r\n"
            "3\r\n00:00:03,000 --> 00:00:04,000\r\nSam: Tea & cake?\r\n",
        ),
    ],
)
def test_subtitles_are_prose_with_their_speakers(read, name, content):
    assert read(name, content) == "Ida Roy: We ship on Friday.\n\nSam: Tea & cake?"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", pdf([]), "run OCR"),
        ("a.pdf", pdf(column("Cut short."))[:90], "damaged, has a password, or is no PDF file"),
        ("a.docx", b"PK\x03\x04", "is no Word file"),
        ("a.docx", b"", "is empty"),
        ("a.txt", b" \n", "holds no text"),
        ("a.rtf", b"{\\rtf1 One.}", "Save it as .docx"),
        ("a.srt", b"No times.", "no subtitles"),
        ("a.html", b"<script>draw()</script>", "no article"),
    ],
)
def test_a_bad_document_is_explained(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)
