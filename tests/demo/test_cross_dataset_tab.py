from playwright.sync_api import expect

from tests.demo.browsing import HOSTILE, downloaded, downloaded_csv, needs_browser, unfold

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
    expect(page.locator("#study .cell-view")).to_contain_text("ships no text")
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
