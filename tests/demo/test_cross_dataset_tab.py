import re
from threading import Event

import openpyxl
from playwright.sync_api import expect

from tests.demo.browsing import (
    HOSTILE,
    downloaded,
    downloaded_csv,
    needs_browser,
    pick,
    press,
    unfold,
)

pytestmark = needs_browser


def test_the_shipped_study_is_there_at_once_and_follows_the_controls(page):
    page.get_by_role("tab", name="Cross-dataset").click()
    cells = page.locator("#study .heatmap").first.locator(".cell")
    expect(cells).to_have_count(25)
    expect(page.locator("#study .findings")).to_contain_text("to be told apart over all cells")
    page.get_by_label("Normalised").check()
    expect(cells.first).to_have_text("100.0")
    cells.nth(1).press("Enter")
    expect(page.locator("#study .cell-view")).to_contain_text("], n = 100")
    standings = page.locator("#study .standings")
    expect(standings).not_to_contain_text("†")
    page.get_by_label("Show the systems that failed to learn").check()
    expect(standings).to_contain_text("t2t †")
    page.get_by_label("pubmed", exact=True).uncheck()
    expect(cells).to_have_count(16)
    rows = [row for row in downloaded_csv(page, "study") if row["system"] == "bart-base-simmcs"]
    assert [f"{float(row['score']):.1f}" for row in rows] == cells.all_inner_texts()
    unfold(page, "The paper's Table 4")
    expect(page.locator("#published figcaption").first).to_contain_text("Published: BERT_match")
    expect(page.locator("#published figcaption").nth(1)).to_contain_text("Ours: matcher minus")
    expect(page.locator("#study .verdicts tbody tr")).to_have_count(12)


def test_an_upload_with_a_missing_cell_and_odd_names(page, write_rows):
    page.get_by_role("tab", name="Cross-dataset").click()
    unfold(page, "Your own results")
    upload = page.locator("#study-file input[type=file]")
    upload.set_input_files(write_rows([{"colour": "red"}], "wrong.jsonl"))
    expect(page.locator("#study-status")).to_contain_text("wrong.jsonl was not used")
    expect(page.locator("#study-file .file-preview")).to_have_count(0)
    places = [("007", "007", 40), ("007", "<b>x</b>", 30), ("<b>x</b>", "<b>x</b>", 20)]
    rows = [{"system": HOSTILE, "train": a, "test": b, "rouge1": score} for a, b, score in places]
    upload.set_input_files(write_rows(rows))
    heatmap = page.locator("#study .heatmap").first
    expect(heatmap.locator(".cell")).to_have_text(["40.0", "30.0", "n/a", "20.0"])
    expect(heatmap.locator("thead th")).to_have_text(["007", "<b>x</b>"])
    expect(heatmap.locator("figcaption")).to_contain_text(HOSTILE)
    assert [row["score"] for row in downloaded_csv(page, "study")] == [
        "40.0",
        "30.0",
        "n/a",
        "20.0",
    ]
    assert "&lt;b&gt;x" in downloaded(page, "report", "study").read_text("utf-8")
    assert page.evaluate("window.ran") is None
    page.locator("#study-file").get_by_label("Clear").click()
    expect(heatmap.locator(".cell")).to_have_count(25)


def test_controls_ask_for_names_and_a_scale_and_a_reload_keeps_the_answers(page, browser, tmp_path):
    book = openpyxl.Workbook()
    for system, home in (("old", 0.3), ("new", 0.5)):
        sheet = book.create_sheet(system)
        for row in (["train", "papers", "XSum"], ["papers", home, 0.2], ["XSum", 0.2, home]):
            sheet.append(row)
    book.save(tmp_path / "mine.xlsx")
    page.get_by_role("tab", name="Cross-dataset").click()
    unfold(page, "Your own results")
    page.locator("#study-file input[type=file]").set_input_files(tmp_path / "mine.xlsx")
    view, cells = page.locator("#study"), page.locator("#study .heatmap").first.locator(".cell")
    expect(view.locator(".findings")).to_contain_text("new is ahead")
    pick(page, "Our name for “score”", "ROUGE-1")
    expect(view).to_contain_text("say above what your scores from 0 to 1 mean")
    expect(view.locator(".standings")).not_to_contain_text("(ours)")
    page.get_by_label("Fractions").check()
    expect(cells).to_have_text(["50.0", "20.0", "20.0", "50.0"])
    pick(page, "Your name for pubmed", "papers")
    ranked = view.locator(".standings tr", has_text="lead (ours)")
    expect(ranked).to_contain_text("#")
    expect(page).to_have_url(re.compile(r"\?tab=cross-dataset&yours=1$"))
    page.reload()
    expect(ranked).to_contain_text("#")
    stranger = browser.new_page()
    stranger.goto(page.url)
    expect(stranger.locator("#study-status")).to_contain_text("which it cannot carry")
    stranger.close()
    press(page, "Show only our study")
    expect(cells).to_have_count(25)
    expect(page.locator(".toast-body")).to_have_count(0)


def test_a_small_study_runs_shows_its_summaries_and_stops(page, serve, write_rows):
    released = Event()
    server = serve(lambda _prompt: released.wait(60) and "Too late.")
    files = [
        write_rows([{"document": "Rain fell. It cleared.", "reference": reference}] * 2, name)
        for name, reference in (("brief.jsonl", "Rain fell."), ("full.jsonl", "It cleared."))
    ]
    page.get_by_role("tab", name="Cross-dataset").click()
    unfold(page, "Run a small study")
    page.locator("#study-datasets input[type=file]").set_input_files(files)
    expect(page.locator("#study-datasets .file-preview")).to_contain_text("full")
    lines = f"mine, brief, lead-1\nmine, full, lead-2\nopenai:m@{server.url}"
    page.get_by_role("textbox", name="Systems").fill(lines)
    press(page, "Run the study")
    expect(page.locator("#study-status")).to_contain_text("8 of 12 summaries")
    page.locator("#stop-study").click()
    expect(page.locator("#study")).to_contain_text("It ended after 8 of 12 summaries")
    released.set()
    cells = page.locator("#study .heatmap").first.locator(".cell")
    expect(cells).to_have_text(["100.0", "0.0", "66.7", "66.7"])
    cells.nth(1).click()
    expect(page.locator("#study .cell-view")).to_contain_text("Reference: It cleared.")
