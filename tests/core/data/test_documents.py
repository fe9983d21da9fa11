import zipfile

import docx
import pytest
from docx.enum.text import WD_BREAK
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


def pdf(*pages, turn=0, drawn_first=""):
    """Each page is a list of (x, y, text), in 10-point Helvetica. \\256 is the ligature fi."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for lines in pages:
        drawn = "".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n" for x, y, text in lines)
        drawn = drawn_first + drawn
        box = (
            f"/Rotate {turn}/MediaBox[0 0 600 800]/Resources{font}/Contents {len(objects) + 2} 0 R"
        )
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


@pytest.mark.parametrize("row_height", [12, 20])
def test_a_pdfs_table_of_numbers_is_read_row_by_row(read, row_height):
    grid = [["Branch", "Visitors", "Loans"], ["Mill Street", "620", "1,204"], ["Pier", "", "980"]]
    cells = [
        (60 + 80 * across, 600 - row_height * down, text)
        for down, row in enumerate(grid)
        for across, text in enumerate(row)
    ]
    beside = ("The board met in May and was", "glad to hear of all the visits.")
    page = [*column("Visits rose.", y=625), *cells, *column(*beside, x=380)]
    paragraphs = read("a.pdf", pdf(page)).split("\n\n")
    paragraphs.remove(" ".join(beside))
    assert paragraphs == [
        "Visits rose.",
        "Branch | Visitors | Loans",
        "Mill Street | 620 | 1,204",
        "Pier | | 980",
    ]


def test_a_pdfs_numbered_lines_are_no_table(read):
    lines = ("The ferry sails at", "six each day and", "waits at the pier.")
    assert " ".join(lines) in read("a.pdf", pdf([*column("1", "2", "3", x=20), *column(*lines)]))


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
        "The bank will never lend.\n\nRates\n\nLoans: 4%",
        "Read a.docx: skipped 1 word struck out or hidden; 8 words of text.",
    )


PICTURE = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID a\nEI Q\n"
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
        ("a.html", b"<div><p>Deep.</p>" * 3000, "nests its tags too deeply"),
        ("a.md", b"One.\n\n```\nx\n\nTwo.", "block of code never closes"),
        ("a.md", b">" * 150 + b" Deep.", "too deeply"),
        ("a.pdf", pdf([(60, 20, "Scanned with ScanApp")], drawn_first=PICTURE), "page 1.* run OCR"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_document_is_explained(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize("drawn_first", ["", "0 1 -1 0 800 0 cm\n"])
def test_a_turned_page_is_read(read, turn, drawn_first):
    page = column("The ferry sails at", "six each day.")
    assert read("a.pdf", pdf(page, turn=turn, drawn_first=drawn_first)) == (
        "The ferry sails at six each day."
    )


def test_a_scan_with_a_layer_of_text_is_read(read):
    assert read("a.pdf", pdf(column(STORY, STORY), drawn_first=PICTURE)) == f"{STORY} {STORY}"


def test_words_formatting_keeps_its_meaning(tmp_path):
    document = docx.Document()
    old, mark = (document.styles.add_style(name, 2) for name in ("Old", "Mark"))
    old.font.strike, mark.font.superscript = True, True
    paragraph = document.add_paragraph("Pay £")
    paragraph.add_run("70").font.strike = True
    paragraph.add_run("65").font.double_strike = True
    paragraph.add_run("62", "Old")
    paragraph.add_run("60", "Old").font.strike = False
    paragraph.add_run("2", "Mark")
    paragraph.add_run(" for 10")
    paragraph.add_run("-3").font.superscript = True
    paragraph.add_run().add_break(WD_BREAK.PAGE)
    paragraph.add_run("grams.")
    box = '<w:sdt {}><w:sdtPr><w14:checkbox><w14:checked w14:val="1"/></w14:checkbox></w:sdtPr>'
    box += "<w:sdtContent><w:r><w:t>☒</w:t></w:r></w:sdtContent></w:sdt>"
    paragraph = document.add_paragraph("☐ Cash")
    paragraph._p.append(parse_xml(box.format(nsdecls("w", "w14"))))
    paragraph.add_run("Card")
    document.save(tmp_path / "a.docx")
    assert described_document(tmp_path / "a.docx")[0] == (
        "Pay £60^2 for 10^-3\ngrams.\n\n[ ] Cash [x] Card"
    )


def test_a_word_table_keeps_values_under_their_headings(tmp_path):
    document = docx.Document()
    grids = {
        None: [["Pier", "Boats", "Nets"], ["North", "", "9"], ["", "4", "2"], ["", "5", "1"]],
        "Light Shading": [["Name", "Post"], ["Ida", "Chair"]],
    }
    for style, grid in grids.items():
        table = document.add_table(len(grid), len(grid[0]), style)
        for row, texts in zip(table.rows, grid, strict=True):
            for cell, text in zip(row.cells, texts, strict=True):
                cell.text = text
    table = document.tables[0]
    table.cell(1, 0).merge(table.cell(2, 0))
    last = table.rows[3]._tr
    last.remove(last.tc_lst[0])
    last.get_or_add_trPr().append(parse_xml(f'<w:gridBefore {nsdecls("w")} w:val="1"/>'))
    document.save(tmp_path / "a.docx")
    assert described_document(tmp_path / "a.docx")[0].split("\n\n") == [
        "Pier: North; Nets: 9",
        "Pier: North; Boats: 4; Nets: 2",
        "Boats: 5; Nets: 1",
        "Name: Ida; Post: Chair",
    ]


@pytest.mark.parametrize("name", ["a.html", "a.md"])
@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>It is £<del>7</del><ins>6</ins><strike>5</strike>.</p>", "It is £6."),
        ('<p>Go<span hidden> not</span><i style="DISPLAY: none"> never</i> on.</p>', "Go on."),
        ("<style>.a{text-decoration:line-through}</style><p>£<b class=a>7</b>6</p>", "£6"),
        ("<style>.a{vertical-align:super}</style><p>10<span class=a>4</span></p>", "10^4"),
        (
            "<p>On the 1<sup>st</sup>, CO<sub>2</sub> rose.<sup>2</sup></p>",
            "On the 1st, CO2 rose.[2]",
        ),
        ('<p>In 1990<a href="#n"><sup>4</sup></a>, 11<sub>2</sub></p>', "In 1990[4], 11_2"),
        ("<form><input type=checkbox>Tea<input type=radio checked>Jam</form>", "[ ] Tea [x] Jam"),
        ('<div style="font-size:0"><p>Go<i style="font-size:0"> not</i>.</p></div>', "Go."),
        ("<p>Size <select><option>S<option selected>M</select>.</p>", "Size M."),
    ],
)
def test_a_page_reads_as_it_is_shown(read, name, html, text):
    assert read(name, html) == text


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ("<tr><th>A<th>B<th>C<tr><td>x<td><td>2", ["A: x; C: 2"]),
        ("<tr><th>A<th>B<th>C<tr><td>x<td><s>1</s><td hidden>0<td>2", ["A: x; C: 2"]),
        ("<tr><td><th>2023<th>2024<tr><th>Cod<td>1<td>2", ["Cod; 2023: 1; 2024: 2"]),
        ("<tr><td><td>2023<td>2024<tr><td>Cod<td>1<td>2", ["Cod; 2023: 1; 2024: 2"]),
        ("<tr><td>Fish<td>Q1<td>Q2<tr><td>Cod<td>1<td>2", ["Fish: Cod; Q1: 1; Q2: 2"]),
        ("<tr><td><td>7<td>8<tr><td>Cod<td>1<td>2", ["| 7 | 8", "Cod | 1 | 2"]),
        (
            "<tr><td>Rent<td>2000<td>1950<tr><td>Fee<td>1<td>2",
            ["Rent | 2000 | 1950", "Fee | 1 | 2"],
        ),
        (
            "<tr><td>Ida<td>Chair<td>York<tr><td>Bo<td>Clerk<td>Hull",
            ["Ida | Chair | York", "Bo | Clerk | Hull"],
        ),
        (
            "<tr><td>Ida<td>Chair<td>unpaid<tr><td>Bo<td>Clerk<td>50",
            ["Ida | Chair | unpaid", "Bo | Clerk | 50"],
        ),
        (
            "<tr><td>Child<td>free<td>free<tr><td>Adult<td>4<td>6",
            ["Child | free | free", "Adult | 4 | 6"],
        ),
        (
            "<tr><td>Tenant<td>Ida<tr><td>Rent<td>5<tr><td>Fee<td>2",
            ["Tenant: Ida", "Rent: 5", "Fee: 2"],
        ),
        (
            "<tr><th rowspan=2>Fish<th colspan=2>Catch<tr><th>May<th>June"
            "<tr><td>Cod<td colspan=2>0",
            ["Fish: Cod; Catch May: 0; Catch June: 0"],
        ),
        (
            "<caption>Fish</caption><tr><th>A<th>B<tr><td colspan=2>Sea<tr><td>x<td>1<br>2",
            ["Fish", "Sea", "A: x; B: 1 2"],
        ),
        ("<tr><th>A<th>B<tr><td>x<td>1<tr><th>C<th>D<tr><td>y<td>2", ["A: x; B: 1", "C: y; D: 2"]),
        ("<tr><th>A<th>B<tr><th>x<th>y<tr><th>v<th>w", ["A: x; B: y", "A: v; B: w"]),
        ("<tr><td><b>A</b><td><b>B</b><tr><td>x<td>y", ["A: x; B: y"]),
        ("<tr><th>Tenant<td>Ida<tr><th>Rent<td>5", ["Tenant: Ida", "Rent: 5"]),
        ("<tr><td>Tenant<td>Ida<tr><td>Rent:<td>5", ["Tenant: Ida", "Rent: 5"]),
        ("<tr><td>Cod<td>1<td>2<tr><td>Eel<td><td>3", ["Cod | 1 | 2", "Eel | | 3"]),
        ("<tr><th>A<td>x<td>y<tr><th>B<td><td>2", ["A | x | y", "B | | 2"]),
        ("<tr><th>A<th>B", ["A: B"]),
        ("<tr><td><p>One.<p>Two.<td>Three.", ["One.", "Two.", "Three."]),
        (
            "<tr><td>Top<td>Left<td>Right<tr><td><table><tr><th>A<th>B<tr><td>x<td>1</table>",
            ["Top", "Left", "Right", "A: x; B: 1"],
        ),
    ],
)
def test_a_tables_values_stay_with_their_headings(read, rows, lines):
    assert read("a.html", f"<p>{STORY}</p><table>{rows}</table>").split("\n\n") == [STORY, *lines]


@pytest.mark.parametrize(
    ("name", "content", "items"),
    [
        ("a.md", "3. Pay.\n\n   Soon.\n\n4. Sign.", ["3. Pay.", "Soon.", "4. Sign."]),
        (
            "a.md",
            "1. Pay.\n   1. Cash.\n2. Sign.\n\n- Go.",
            ["1. Pay.", "1. Cash.", "2. Sign.", "Go."],
        ),
        (
            "a.html",
            "<ol type=I start=14><li><b>Pay.</b><li value=49>Go.",
            ["XIV. Pay.", "XLIX. Go."],
        ),
        ("a.html", "<style>ol{list-style:lower-alpha}</style><ol><li>Pay.", ["a. Pay."]),
        ("a.html", "<ol style='list-style: none'><li>Pay.", ["Pay."]),
        ("a.html", "<ol type=a reversed><li>Pay.<li>Go.", ["b. Pay.", "a. Go."]),
    ],
)
def test_a_pages_lists_keep_their_numbers(read, name, content, items):
    assert read(name, content).split("\n\n") == items


def test_a_word_file_keeps_the_numbers_of_its_clauses(tmp_path):
    document, w = docx.Document(), nsdecls("w")
    forms = [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")]
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="1"/><w:numFmt w:val="{form}"/>'
        f'<w:lvlText w:val="{label}"/></w:lvl>'
        for n, (form, label) in enumerate(forms)
    )
    numbering = document.part.numbering_part.element
    numbering.append(parse_xml(f'<w:abstractNum {w} w:abstractNumId="70">{levels}</w:abstractNum>'))
    clauses, schedule = numbering.add_num(70), numbering.add_num(70)
    schedule.add_lvlOverride(0).add_startOverride(1)
    for item, depths in ((clauses, (0, 1, 2, 2, 1, 2, 0, 1)), (schedule, (0, 0))):
        for depth in depths:
            numbered = document.add_paragraph("Pay.")._p.get_or_add_pPr().get_or_add_numPr()
            numbered.get_or_add_ilvl().val, numbered.get_or_add_numId().val = depth, item.numId
    for style in ("List Number", "List Bullet", "List Number"):
        document.add_paragraph("Pay.", style)
    document.save(tmp_path / "a.docx")
    text = described_document(tmp_path / "a.docx")[0]
    assert [paragraph.removesuffix("Pay.").strip() for paragraph in text.split("\n\n")] == [
        *("1.", "1.1", "(a)", "(b)", "1.2", "(a)", "2.", "2.1"),
        *("1.", "2."),
        *("1.", "", "2."),
    ]


@pytest.mark.parametrize("has_fallback", [True, False])
def test_a_word_file_drops_nothing_in_silence(tmp_path, has_fallback):
    document, w = docx.Document(), nsdecls("w")
    box = "<w:txbxContent><w:p><w:r><w:t>Boxed.</w:t></w:r></w:p></w:txbxContent>"
    shape = f"<w:drawing {w}>{box}</w:drawing>"
    if has_fallback:
        shape = (
            '<AlternateContent xmlns="http://schemas.openxmlformats.org/markup-compatibility/2006">'
            f"<Choice>{shape}</Choice><Fallback><w:pict {w}>{box}</w:pict></Fallback>"
            "</AlternateContent>"
        )
    paragraph = document.add_paragraph("The mill ")
    paragraph.add_run()._r.append(parse_xml(shape))
    paragraph.add_run("opens.")
    document.sections[0].footer.paragraphs[0].text = "Draft"
    document.save(tmp_path / "a.docx")
    with zipfile.ZipFile(tmp_path / "a.docx", "a") as archive:
        archive.writestr("word/charts/chart1.xml", '<c:v xmlns:c="chart">4</c:v>')
    assert described_document(tmp_path / "a.docx") == (
        "The mill opens.\n\nBoxed.",
        "Read a.docx: skipped its page headers and footers; skipped its charts; 4 words of text.",
    )


def test_a_markdown_table_and_its_struck_words(read):
    text = "| Fish | May | June |\n|-|-|-|\n| Cod | | ~~3~~ 4 |"
    assert read("a.md", text) == "Fish: Cod; June: 4"


@pytest.mark.parametrize(
    "mention",
    ["Move the <script> tag.", "<style> is a tag.", "<!-- opens a note.", "A List<Item>, or <s>."],
)
def test_a_tag_that_markdown_only_mentions_swallows_nothing(read, mention):
    assert read("a.md", f"{mention}\n\nEnd it with `</script>`.") == (
        f"{mention}\n\nEnd it with </script>."
    )


def test_all_of_a_pages_own_text_is_read(tmp_path):
    (tmp_path / "a.html").write_text(
        f"<html><body><nav><a href=/>Home page</a></nav><h2>Lido</h2><p>{STORY}</p>Loose."
        "<ul><li>Towels</ul><div class=note>Mind the step.</div><dl><dt>Fee<dd>None</dl>"
        f"{'<div><p>Deep.</p>' * 300}</body></html><p>Last.</p>"
    )
    text, line = described_document(tmp_path / "a.html")
    parts = ["Lido", STORY, "Loose.", "Towels", "Mind the step.", "Fee", "None", *["Deep."] * 300]
    assert text.split("\n\n") == [*parts, "Last."]
    assert "skipped 2 words of menus and boxes" in line
