from pathlib import Path

from playwright.sync_api import expect

from tests.demo.browsing import HOSTILE, downloaded_csv, needs_browser, press, unfold

pytestmark = needs_browser


def test_the_shipped_study_is_there_at_once_and_follows_the_controls(page):
    page.get_by_role("tab", name="Cross-dataset").click()
    cells = page.locator("#plot-matrix .annotation-text")
    expect(cells).to_have_count(25)
    assert page.locator("#plot-matrix .main-svg").first.bounding_box()["width"] > 450
    page.get_by_label("Normalised").check()
    expect(cells.first).to_have_text("100.0")
    cells.nth(1).hover(force=True)
    expect(page.locator("#plot-matrix .hovertext")).to_contain_text("], n = 100")
    page.get_by_label("pubmed").uncheck()
    expect(cells).to_have_count(16)
    unfold(page, "The paper's Table 4")
    expect(page.locator("#published .gtitle").first).to_contain_text("Published: BERT_match")


def test_an_upload_with_a_missing_cell_and_odd_names(page, write_rows):
    page.get_by_role("tab", name="Cross-dataset").click()
    unfold(page, "Your own results")
    places = [("007", "007", 40), ("007", "<b>x</b>", 30), ("<b>x</b>", "<b>x</b>", 20)]
    rows = [{"system": HOSTILE, "train": a, "test": b, "rouge1": score} for a, b, score in places]
    page.locator("#study-file input[type=file]").set_input_files(write_rows(rows))
    cells = page.locator("#plot-matrix .annotation-text")
    expect(cells).to_have_text(["40.0", "30.0", "n/a", "20.0"])
    expect(page.locator("#plot-matrix .xtick")).to_have_text(["007", "<b>x</b>"])
    expect(page.locator("#plot-matrix .gtitle")).to_contain_text(HOSTILE)
    unfold(page, "The same as tables")
    expect(page.locator("#study-tables tbody tr").nth(1)).to_contain_text("n/a")
    press(page, "Prepare the figures and tables for download")
    assert [row["score"] for row in downloaded_csv(page)] == ["40.0", "30.0", "n/a", "20.0"]
    with page.expect_download() as download:
        press(page, "Download figures")
    assert "Plotly.newPlot" in Path(download.value.path()).read_text("utf-8")
    assert page.evaluate("window.ran") is None
    page.locator("#study-file").get_by_label("Clear").click()
    expect(cells).to_have_count(25)
