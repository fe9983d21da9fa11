"""What all the tabs have: an example, an address, and a layout for any screen."""

import re

import gradio as gr
import pytest
from playwright.sync_api import expect

from demo.address import Choices
from tests.demo.browsing import (
    downloaded,
    downloaded_csv,
    needs_browser,
    overflow,
    pick,
    press,
    unfold,
)

pytestmark = needs_browser

VIEWS = {
    "Summarize": "results",
    "Attack": "attack",
    "Probe aspects": "probes",
    "Cross-dataset": "study",
}


def test_each_tab_opens_on_a_stored_example_that_fits_a_phone_in_the_dark(page, address):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{address}?__theme=dark")
    for title, view in VIEWS.items():
        page.get_by_role("tab", name=title).press("Enter")
        expect(page.locator(f"#{view} .stored")).to_contain_text("stored from a real run")
        expect(page.locator(f"#{view} .report")).to_have_css("color", "rgb(241, 245, 249)")
        assert overflow(page) == []
        assert "<h2>Settings</h2>" in downloaded(page, "report", view).read_text("utf-8")
    page.get_by_label("xsum", exact=True).focus()
    page.keyboard.press("Shift+Tab")
    expect(page.locator("input[type=checkbox]:focus")).to_have_css("outline-style", "solid")


def test_a_tab_and_its_choices_survive_reload_and_back(page):
    page.get_by_role("tab", name="Attack").click()
    page.get_by_label("As in the paper").check()
    expect(page).to_have_url(re.compile(r"\?tab=attack&preset=paper$"))
    page.get_by_role("tab", name="Cross-dataset").click()
    page.get_by_label("pubmed", exact=True).uncheck()
    expect(page).to_have_url(re.compile(r"\?tab=cross-dataset&datasets=cnndm&"))
    page.reload()
    cells = page.locator("#study .heatmap").first.locator(".cell")
    expect(cells).to_have_count(16)
    page.go_back()
    expect(page.get_by_label("As in the paper")).to_be_checked()
    page.go_back()
    expect(page.locator("#document")).to_be_visible()
    page.go_forward()
    expect(page.get_by_label("As in the paper")).to_be_checked()


def test_a_link_to_unknown_choices_says_so_and_keeps_the_usual_ones(monkeypatch):
    monkeypatch.setattr(gr, "Warning", (warnings := []).append)
    box = gr.CheckboxGroup(["a", "b"], value=["a", "b"], label="Data sets")
    assert Choices({"datasets": box}).restored({"datasets": ["Minutes"]}) == {box: ["a", "b"]}
    assert warnings == ["The link asks for “Data sets” that this page does not offer."]


def test_a_result_is_hidden_with_another_input_and_marked_with_other_settings(page):
    page.locator("#models input").focus()
    expect(page.get_by_role("listbox")).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.get_by_role("listbox")).to_be_hidden()
    page.get_by_role("tab", name="Attack").click()
    page.locator("#victim input").fill("inference")
    page.keyboard.press("Enter")
    expect(page.locator("#attack")).to_have_attribute("data-stale", "settings")
    page.locator("#text-pair textarea").fill("It charges.")
    expect(page.locator("#attack .verdict")).to_be_hidden()
    expect(page.locator("#attack-downloads")).to_be_hidden()
    page.locator("#text-pair textarea").clear()
    expect(page.locator("#attack .verdict")).to_be_visible()


def test_a_link_cannot_choose_an_endpoint_or_a_file(page, address, serve):
    server = serve(lambda _prompt: "Heard.")
    page.goto(f"{address}?models=lead&models=openai:m@{server.url}&models=a.py:f&check=false")
    expect(page.locator("#models .token")).to_have_text(["Lead-3"])
    expect(page.get_by_label("Check each sentence")).not_to_be_checked()


@pytest.mark.real_model
def test_a_second_text_is_there_only_for_a_victim_that_reads_pairs(page):
    page.get_by_role("tab", name="Attack").click()
    second = page.locator("#text-pair textarea")
    expect(second).to_be_hidden()
    press(page, "Pair example")
    expect(second).to_have_value(re.compile("music"))
    page.locator("#victim input").fill("sentiment")
    page.locator("#victim input").press("Enter")
    expect(second).to_be_hidden()
    page.locator("#attack-text textarea").fill("Superb.")
    page.locator("#run-attack").click()
    expect(page.locator("#attack .attacked")).to_contain_text("Superb", timeout=300_000)
    expect(page.locator("#attack .verdict")).to_be_visible()
    press(page, "Pair example")
    second.clear()
    page.locator("#run-attack").click()
    expect(page.locator("#attack .error")).to_contain_text("inference judges a pair")


def test_a_result_is_whole_when_its_messages_reach_a_hidden_tab_all_at_once(page, write_rows):
    page.evaluate("""() => {
        Object.defineProperty(document, "visibilityState", { value: "hidden" });
        const fetchNow = window.fetch;
        window.fetch = async (...request) => {
            const reply = await fetchNow(...request);
            return reply.url.includes("queue/data") ? new Response(await reply.text()) : reply;
        };
    }""")
    unfold(page, "A whole file")
    rows = write_rows([{"text": "A ferry sank.", "mine": "It sank."}])
    page.locator("#batch-file input[type=file]").set_input_files(rows)
    expect(page.get_by_text("A ferry sank.").first).to_be_visible()
    page.locator("#models .remove-all").click()
    page.get_by_label("Check each sentence").uncheck()
    pick(page, "Columns of ready-made summaries", "mine")
    page.keyboard.press("Escape")
    press(page, "Summarize the file")
    assert [row["prediction"] for row in downloaded_csv(page, "batch")] == ["It sank."]
