import openpyxl
import pytest
from playwright.sync_api import expect

from core.data import reader
from demo.previews import UploadedFile
from demo.summarize.jobs import FileSummaries, Request
from tests.demo.browsing import (
    HOSTILE,
    downloaded,
    downloaded_csv,
    needs_browser,
    pick,
    press,
    unfold,
)

STORY = "The mill reopens in June. Forty people will work there."


def in_browser(test):
    for mark in needs_browser:
        test = mark(test)
    return test


def test_the_preview_and_the_run_parse_an_upload_once(write_rows, monkeypatch):
    opened, open_file = [], reader.opened
    monkeypatch.setattr(reader, "opened", lambda path: opened.append(path) or open_file(path))
    file = UploadedFile(str(write_rows([{"text": STORY}] * 3)))
    assert len(file.table().rows) == 3
    job = FileSummaries(request=Request(["lead-1"]), file=file, reading={"limit": 2})
    job.run()
    assert (len(job.rows), len(opened)) == (2, 1)


@pytest.mark.parametrize(("limit", "count"), [(None, 5), (4, 4), (1, 1)])
def test_a_run_reads_past_the_rows_of_the_preview(write_rows, monkeypatch, limit, count):
    monkeypatch.setattr("demo.previews._FIRST_ROWS", 2)
    assert len(UploadedFile(str(write_rows([{"text": STORY}] * 5))).table(limit).rows) == count


@in_browser
def test_an_upload_shows_its_rows_and_takes_the_chosen_columns(page, write_rows, tmp_path):
    page.get_by_label("Check each sentence").uncheck()
    page.locator("#models").get_by_title("Clear").click()
    unfold(page, "A whole file")
    upload, preview = page.locator("#batch-file input[type=file]"), page.locator("#batch-preview")
    upload.set_input_files(write_rows([{"inhalt": STORY, "<b>": HOSTILE, "mine": "It opens."}] * 4))
    expect(preview).to_contain_text("Name one with the box “Document column”")
    expect(preview.locator("tbody tr").last.locator("td")).to_have_text(
        [STORY, HOSTILE, "It opens."]
    )
    pick(page, "Document column", "inhalt")
    expect(preview).to_contain_text("Read 4 rows of rows.jsonl (UTF-8): document from 'inhalt'")
    pick(page, "Columns of ready-made summaries", "mine")
    expect(preview).to_contain_text("predictions from 'mine'")
    page.keyboard.press("Escape")
    press(page, "Summarize the file")
    expect(page.locator("#batch .findings")).to_be_visible()
    assert [row["document"] for row in downloaded_csv(page, "batch")] == [STORY] * 4
    assert "--document-column inhalt" in downloaded(page, "report", "batch").read_text("utf-8")
    assert page.evaluate("window.ran") is None

    page.evaluate("document.body.classList.add('dark')")
    search = page.locator("#batch input[type=search]")
    expect(search).to_have_css("background-color", "rgb(26, 35, 53)")

    page.locator("#batch-file").get_by_label("Clear").click()
    expect(page.locator("#batch .findings")).to_be_hidden()
    expect(preview.locator("td")).to_have_count(0)
    (tmp_path / "a.xlsx").write_bytes(b"PK")
    upload.set_input_files(tmp_path / "a.xlsx")
    expect(preview).to_contain_text("is no Excel file")

    page.locator("#batch-file").get_by_label("Clear").click()
    book = openpyxl.Workbook()
    for month in ("May", "June"):
        sheet = book.create_sheet(month)
        sheet.append(["document"])
        sheet.append([f"It opens in {month}."])
    book.save(tmp_path / "b.xlsx")
    upload.set_input_files(tmp_path / "b.xlsx")
    expect(preview.locator("td")).to_have_text("It opens in May.")
    pick(page, "Sheet", "June")
    expect(preview.locator("td")).to_have_text("It opens in June.")


@in_browser
def test_lines_and_the_encoding_can_be_chosen(page, tmp_path):
    page.get_by_role("tab", name="Attack").click()
    unfold(page, "Attack a whole file")
    (tmp_path / "a.txt").write_bytes("It’s fine.\nIt’s dull.\n".encode("mac_roman"))
    page.locator("#attack-file input[type=file]").set_input_files(tmp_path / "a.txt")
    preview = page.locator("#attack-preview")
    expect(preview).to_contain_text("use the box “One text a line”")
    page.get_by_label("One text a line", exact=True).locator("visible=true").check()
    expect(preview).to_contain_text("Read 2 rows")
    pick(page, "Encoding", "Mac Roman")
    expect(preview.locator("td")).to_have_text(["It’s fine.", "It’s dull."])


@in_browser
def test_a_studys_columns_can_be_chosen(page, write_rows):
    page.get_by_role("tab", name="Cross-dataset").click()
    unfold(page, "Your own results")
    rows = [{"from": a, "test": b, "rouge1": 30 + 10 * (a == b)} for a in "pq" for b in "pq"]
    page.locator("#study-file input[type=file]").set_input_files(write_rows(rows))
    expect(page.locator("#study-status")).to_contain_text("rows.jsonl was not used")
    pick(page, "Train column", "from")
    expect(page.locator("#study-preview")).to_contain_text("train from 'from'")
    cells = page.locator("#study .heatmap").first.locator(".cell")
    expect(cells).to_have_text(["40.0", "30.0", "30.0", "40.0"])


@in_browser
def test_a_bad_document_leaves_the_box_as_it_was(page, tmp_path):
    page.locator("#document textarea").fill(STORY)
    cases = [
        ("a.txt", " \n", "a.txt holds no text.", STORY),
        ("a.pdf", "%PDF-1.4\n1 0 obj", "it is damaged", STORY),
        ("a.md", "---\na: b\n---\nA *new* text.", "skipped the front matter", "A new text."),
    ]
    for name, content, note, text in cases:
        (tmp_path / name).write_text(content)
        with page.expect_file_chooser() as chooser:
            page.locator("#upload").click()
        chooser.value.set_files(tmp_path / name)
        expect(page.locator("#upload-note")).to_contain_text(note)
        expect(page.locator("#document textarea")).to_have_value(text)
