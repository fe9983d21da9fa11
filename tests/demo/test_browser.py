import re

import pytest
from playwright.sync_api import expect

from tests.demo.browsing import (
    HOSTILE,
    downloaded,
    downloaded_csv,
    needs_browser,
    press,
    unfold,
    wait_for_result,
)
from tests.tiny_models import EXAMPLES, SENTENCES, invented_rows

pytestmark = needs_browser


def choose(page, *models, check=False):
    page.get_by_label("Check each sentence").set_checked(check)
    page.locator("#models .remove-all").click()
    box = page.locator("#models input")
    for model in models:
        box.fill(model)
        box.press("Enter")
    box.blur()
    expect(page.locator("#models .token")).to_have_count(len(models))


@pytest.mark.real_model
def test_a_newcomer_compares_real_summaries(page):
    press(page, "News example")
    expect(page.locator("#document textarea")).to_have_value(EXAMPLES[0]["document"])
    press(page, "Summarize")
    expect(page.locator("#results .stored")).to_have_count(0)
    expect(page.locator(".draft")).to_be_visible(timeout=300_000)
    expect(page.locator(".summary")).to_have_count(2, timeout=300_000)
    expect(page.locator(".cards h3")).to_have_text(["Auto: SimMCS", "BART", "Reference"])
    for card in page.locator(".cards .card:not(.reference)").all():
        expect(card).to_contain_text(re.compile("ferry|ferries|vessel|boat|crossing"))
        expect(card).to_contain_text("ROUGE-1")
    expect(page.locator(".cards").get_by_text("Supported: ")).to_have_count(2, timeout=300_000)
    # The checker mended SimMCS's summary, so only BART's gets its figure.
    expect(page.locator("[data-term=faithfulness]")).to_have_count(1)
    wait_for_result(page)
    copy = page.locator(".cards .copied").first
    copy.click()
    assert (
        "".join(page.locator(".origin.lit").all_inner_texts()).lower() == copy.inner_text().lower()
    )
    assert len(downloaded_csv(page)) == 2


def test_text_stays_text_and_one_bad_model_spoils_nothing(page):
    choose(page, "./<b>nowhere", "lead-1")
    page.locator("#document textarea").fill(HOSTILE)
    unfold(page, "Your own summary")
    page.get_by_label("A summary from elsewhere").fill("=1+1 in Paris " + HOSTILE)
    press(page, "Summarize")
    expect(page.locator(".summary")).to_have_text([HOSTILE, "=1+1 in Paris " + HOSTILE])
    expect(page.locator(".source")).to_have_text(HOSTILE)
    expect(page.locator(".note.error")).to_contain_text("<b>nowhere")
    expect(page.locator(".cards .new.name")).to_have_text("Paris")
    assert page.evaluate("window.ran") is None
    assert downloaded_csv(page)[1]["prediction"].startswith("'=1+1")


def test_a_doubtful_sentence_is_marked_and_shows_its_evidence(page, berts):
    choose(page, "lead-1", check=True)
    page.locator("#document textarea").fill(f"Ana has 3 goats. {HOSTILE}")
    unfold(page, "Your own summary")
    page.locator("#checker input").fill(berts["disagrees"])
    page.locator("#checker input").press("Enter")
    page.get_by_label("A summary from elsewhere").fill("Ana has 3 goats. <mask> stay as 7 typed.")
    press(page, "Summarize")
    expect(page.locator(".summary .doubtful")).to_have_text("<mask> stay as 7 typed.")
    expect(page.locator(".doubts")).to_contain_text("The source lacks: 7.")
    expect(page.locator(".doubts blockquote")).to_have_text(HOSTILE)
    assert page.evaluate("window.ran") is None


def test_empty_text_is_refused_and_an_upload_fills_the_box(page, tmp_path):
    page.locator("#document textarea").clear()
    press(page, "Summarize")
    expect(page.get_by_text("The document is empty.")).to_be_visible()
    (tmp_path / "a.html").write_text("<p>From a page.</p>")
    with page.expect_file_chooser() as chooser:
        page.locator("#upload").click()
    chooser.value.set_files(tmp_path / "a.html")
    expect(page.locator("#document textarea")).to_have_value("From a page.")


def test_stop_keeps_what_is_done_and_frees_the_queue(page, tiny):
    choose(page, "lead-1", tiny["t5"])
    page.locator("#document textarea").fill(" ".join(SENTENCES * 60))
    press(page, "Summarize")
    expect(page.locator(".cards .status")).to_have_text([re.compile(r"Summarizing|\d of \d")])
    press(page, "Stop")
    expect(page.locator(".cards .status")).to_have_text("Stopped")
    expect(page.locator(".summary")).to_have_count(1)
    page.locator("#document textarea").fill(SENTENCES[1])
    press(page, "Summarize")
    expect(page.locator(".summary")).to_have_count(2)


def test_candidates_are_ranked(page, tiny):
    choose(page, tiny["bart"], tiny["pegasus"])
    press(page, "Sport example")
    unfold(page, "16 candidates")
    press(page, "Rank candidates")
    expect(page.locator("#candidates th")).to_have_count(4)
    expect(page.locator("#candidates .caption")).to_contain_text("distinct of 16")
    expect(page.locator("#candidates .findings")).to_contain_text("news articles it averages")
    page.locator("#stop-candidates").click()
    assert len(downloaded_csv(page, "candidates")) == page.locator("#candidates tbody tr").count()
    press(page, "News example")
    expect(page.locator("#candidates table")).to_be_hidden()


def test_a_whole_file(page, write_rows):
    choose(page, "lead-1", "./nowhere", "lead-2")
    unfold(page, "A whole file")
    rows = [*invented_rows(3), {"id": "bad", "document": ""}]
    page.locator("#batch-file input[type=file]").set_input_files(write_rows(rows))
    expect(page.locator("#batch-file .file-preview")).to_be_visible()
    press(page, "Summarize the file")
    expect(page.locator("#batch")).to_contain_text("Row 4 (id bad): The document is empty.")
    expect(page.locator("#batch")).to_contain_text("ROUGE-Lsum")
    expect(page.locator("#batch .findings")).to_contain_text("./nowhere failed")
    rows = downloaded_csv(page, "batch")
    assert [row["model"] for row in rows] == ["lead-1"] * 4 + ["lead-2"] * 4
    assert float(rows[0]["rouge1"]) > 0
    page.locator("#batch button.opener").first.click()
    page.keyboard.press("Enter")
    expect(page.locator("#batch .detail .source")).to_be_visible()
    assert "summlab compare rows.jsonl" in downloaded(page, "report", "batch").read_text("utf-8")


def test_a_menu_takes_its_titles_and_an_old_reference_scores_no_other_document(page):
    choose(page, "LEAD-3")
    document, scores = page.locator("#document textarea"), page.locator("[data-term=rouge1]")
    document.fill(EXAMPLES[0]["document"] + " More. ")
    expect(page.locator("#results")).to_have_attribute("data-stale", "")
    press(page, "Summarize")
    expect(page.locator("#results .cards h3")).to_have_text(["Lead-3", "Reference"])
    expect(scores).to_have_count(1)
    expect(page.locator("#results")).not_to_have_attribute("data-stale", "")
    wait_for_result(page)
    page.locator("#reference textarea").fill("My own reference.")
    press(page, "Summarize")
    expect(page.locator(".card.reference")).to_contain_text("My own reference.")
    wait_for_result(page)
    document.fill(EXAMPLES[1]["document"])
    press(page, "Summarize")
    expect(page.locator("#results .note")).to_contain_text("written for another document")
    expect(scores).to_have_count(0)


def test_two_prompts_on_an_endpoint_stand_side_by_side(page, serve, write_rows):
    server = serve(lambda prompt: f"{prompt.split()[0]} {HOSTILE}")
    choose(page, f"openai:m@{server.url}")
    page.locator("#document textarea").fill(SENTENCES[0])
    unfold(page, "Prompt, for chat models")
    page.locator("#summary-prompt textarea").fill("Briefly: {document}\n---\nFully: {document}")
    press(page, "Summarize")
    expect(page.locator(".summary")).to_have_text([f"Briefly: {HOSTILE}", f"Fully: {HOSTILE}"])
    expect(page.locator("#results .cards h3").last).to_contain_text("(prompt 2)")
    wait_for_result(page)
    unfold(page, "A whole file")
    page.locator("#batch-file input[type=file]").set_input_files(write_rows(invented_rows(3)))
    expect(page.locator("#batch-file .file-preview")).to_be_visible()
    press(page, "Summarize the file")
    expect(page.locator(".toast-body").first).to_contain_text("up to 3 requests")
    expect(page.locator("#batch .row").first.locator(".preview > div")).to_have_count(2)
    assert page.evaluate("window.ran") is None


def open_attack_tab(page, victim=None):
    page.get_by_role("tab", name="Attack").click()
    if victim:
        page.locator("#victim input").fill(victim)
        page.locator("#victim input").press("Enter")


@pytest.mark.real_model
def test_an_attack_is_drawn_and_text_stays_text(page):
    open_attack_tab(page)
    page.get_by_label("As in the paper").check()
    page.locator("#attack-text textarea").fill("A lovely film. " + HOSTILE)
    page.locator("#run-attack").click()
    expect(page.locator("#attack .stored")).to_have_count(0)
    expect(page.locator("#attack .verdict")).to_contain_text("Success", timeout=300_000)
    expect(page.locator("#attack .cards h3")).to_have_text(["Before", "After"])
    expect(page.locator("#attack .attacked ins").first).to_be_visible()
    expect(page.locator("#attack .attacked")).to_contain_text("<")
    assert page.locator("#attack img").count() == 0
    assert downloaded_csv(page, "attack")[0]["text"].endswith(HOSTILE)


@pytest.mark.real_model
def test_a_stopped_attack_keeps_its_best_and_a_file_gives_the_table(page, write_rows):
    open_attack_tab(page, "sentiment")
    # The first word decides, so it is shaded at once, long before the search could end.
    review = "A masterpiece. " + "The cast walks through the town at night. " * 45
    page.locator("#attack-text textarea").fill(review)
    page.locator("#run-attack").click()
    expect(page.locator("#attack .stored")).to_have_count(0)
    expect(page.locator("#attack .attacked .weight").first).to_be_visible(timeout=300_000)
    page.locator("#stop-attack").click()
    expect(page.locator("#attack .verdict")).to_contain_text("Stopped")
    unfold(page, "Attack a whole file")
    rows = [{"text": "A good film.", "label": "positive"}, {"text": "A film.", "label": -1}]
    page.locator("#attack-file input[type=file]").set_input_files(write_rows(rows))
    expect(page.locator("#attack-file .file-preview")).to_be_visible()
    press(page, "Attack the file")
    expect(page.locator("#attack-batch table").first).to_contain_text("Accuracy under attack")
    expect(page.locator("#attack-batch .row")).to_have_count(2)


@pytest.mark.real_model
def test_an_endpoint_is_attacked_and_probed(page, serve):
    server = serve(lambda prompt: "positive" if re.search("lovely|Tasty", prompt) else "negative")
    open_attack_tab(page, name := f"openai:m@{server.url}")
    page.get_by_label("As in the paper").check()
    unfold(page, "For a chat model")
    page.get_by_label("Its classes").fill("negative, positive")
    page.locator("#attack-text textarea").fill("A lovely film.")
    page.locator("#run-attack").click()
    expect(page.locator("#attack .verdict")).to_contain_text("positive became negative")
    page.get_by_role("tab", name="Probe aspects").click()
    page.locator("#aspect-models .remove-all").click()
    page.locator("#aspect-models input").fill(name)
    page.locator("#aspect-models input").press("Enter")
    page.locator("#aspect-models input").blur()
    press(page, "Diner example")
    expect(page.locator("#probes th").last).to_have_text(name)
    expect(page.locator("#probes tbody tr").last).to_contain_text("passes")
