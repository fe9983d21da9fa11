from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.demo.browsing import HOSTILE, downloaded_csv, needs_browser, pick, press, unfold

pytestmark = needs_browser


@pytest.fixture
def tab(page):
    page.get_by_role("tab", name="Probe aspects").click()
    return SimpleNamespace(unit=page.locator("#probes"), rows=page.locator("#probes tbody tr"))


@pytest.mark.real_model
def test_a_newcomer_probes_picks_corrects_and_edits(page, tab, write_rows):
    press(page, "Diner example")
    expect(tab.unit.locator(".stored")).to_have_count(0)
    expect(tab.rows).to_have_count(5, timeout=120_000)
    expect(tab.rows.nth(1).locator("ins")).to_have_text(["Bland", "but"])
    expect(tab.rows.last.locator("td").nth(3)).to_have_text("✓ passes")
    unfold(page, "Edit the probes")
    box = page.get_by_role("textbox", name="RevTgt")
    expect(box).to_have_value("Bland burgers, but crispy fries.")
    page.get_by_label("fries (positive)").check()
    expect(tab.rows.nth(1).locator("ins")).to_have_text(["but", "soggy"])

    expect(box).to_have_value("Tasty burgers, but soggy fries.")
    box.fill(f"Awful fries {HOSTILE}")
    press(page, "Score these probes")
    expect(tab.rows.nth(1)).to_contain_text("onerror")
    assert page.evaluate("window.ran") is None
    assert downloaded_csv(page, "probes")[1]["sentence"] == f"Awful fries {HOSTILE}"

    unfold(page, "Correct the target")
    page.get_by_label("Term", exact=True).fill("burgers")
    press(page, "Make the probes again")
    expect(page.get_by_label("Its opinions")).to_have_value("Tasty")
    page.get_by_label("Term", exact=True).fill("pie")
    press(page, "Make the probes again")
    expect(page.locator(".toast-body")).to_contain_text("not in the sentence")
    expect(tab.rows).to_have_count(5)

    unfold(page, "Variations")
    topics = [{"term": "lens", "positive": "the lens is sharp", "negative": "the lens is dim"}]
    page.locator("#probe-topics input[type=file]").set_input_files(write_rows(topics))
    expect(page.locator("#probe-topics .file-preview")).to_be_visible()
    pick(page, "Domain of the added aspects", "Hotel")
    page.get_by_label("Keep only reversals").uncheck()
    press(page, "Probe")
    expect(tab.unit).to_contain_text("but the lens is dim")
    signature = downloaded_csv(page, "probes")[0]["signature"]
    assert "domain:hotel" in signature and "check:False" in signature
    page.locator("#probe-sentence textarea").fill("Another sentence.")
    expect(tab.rows.first).to_be_hidden()
    expect(page.locator("#probe-target")).to_be_hidden()


def test_the_opening_example_is_edited_on_a_phone_and_a_bad_row_is_named(
    page, tab, serve, write_rows
):
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("#aspect-models .remove-all").click()
    page.locator("#aspect-models input").fill(f"openai:m@{serve(lambda _: 'negative').url}")
    page.keyboard.press("Enter")
    page.locator("#aspect-models input").blur()
    unfold(page, "Edit the probes")
    box = page.get_by_role("textbox", name="RevTgt")
    expect(box).to_have_value("Bland burgers, but crispy fries.")
    assert box.bounding_box()["width"] > 250
    box.fill("Burnt burgers, but crispy fries.")
    press(page, "Score these probes")
    expect(tab.rows.nth(1)).to_contain_text("Burnt")
    expect(tab.rows.nth(1)).to_contain_text("✓ negative")

    unfold(page, "Variations")
    pick(page, "Domain of the added aspects", "Restaurant")
    page.get_by_label("Keep only reversals").uncheck()
    unfold(page, "Probe a whole file")
    row = {"sentence": "The soup is good.", "term": "soup", "polarity": "pos", "opinion": "good"}
    path = write_rows([row, row, {**row, "term": "pie"}])
    page.locator("#probe-file input[type=file]").set_input_files(path)
    expect(page.locator("#probe-preview")).to_contain_text("Read 3 rows")
    press(page, "Probe the file")
    findings = page.locator("#probe-batch .findings")
    expect(findings).to_contain_text("no result for 1 of the file's 3 rows. Row 3: ")
    expect(findings).to_contain_text("of 2 originals")


def test_a_file_gives_a_chart_failures_and_a_download(page, tab, write_rows):
    rows = [
        {"id": "a", "sentence": HOSTILE, "polarity": "positive", "mine": "positive"},
        {"id": "a_adv1", "sentence": "Bad tea", "polarity": "negative", "mine": "positive"},
    ]
    unfold(page, "Probe a whole file")
    page.locator("#probe-file input[type=file]").set_input_files(write_rows(rows))
    expect(page.locator("#probe-preview")).to_contain_text("Read 2 rows")
    pick(page, "Column of predictions", "mine")
    press(page, "Probe the file")
    expect(page.locator("#probe-batch .bar")).to_have_count(3)
    page.locator("#probe-batch .row summary").click()
    expect(page.locator("#probe-batch .detail")).to_contain_text(HOSTILE)
    assert len(downloaded_csv(page, "probe-batch")) == 2
    unfold(page, "Leaderboard")
    page.wait_for_timeout(500)
    expect(page.locator("#leaderboard tbody tr")).to_have_count(20)
