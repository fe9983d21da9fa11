"""The page keeps a visitor's runs and corrections, and shows them to nobody else."""

import re

from playwright.sync_api import expect

from tests.demo.browsing import downloaded, downloaded_csv, needs_browser, pick, press, unfold

pytestmark = needs_browser

TICKET = "Ana asked for her money back. We refunded her."


def upload(page, panel, path):
    box = page.locator(f"#{panel}-file")
    if box.locator(".file-preview").count():
        box.get_by_label("Clear").click()
    box.locator("input[type=file]").set_input_files(path)
    expect(page.locator(f"#{panel}-preview tbody tr").first).to_be_visible()


def test_a_run_outlives_a_reload_for_its_visitor_alone_and_becomes_a_baseline(
    page, browser, address, write_rows, tmp_path
):
    page.get_by_label("Check each sentence").uncheck()
    page.locator("#models .remove-all").click()
    page.locator("#models input").fill("lead-2")
    page.keyboard.press("Enter")
    unfold(page, "A whole file")
    upload(page, "batch", write_rows([{"id": name, "document": TICKET} for name in "ab"]))
    unfold(page, "Your own checks")
    page.get_by_label("Checks").fill("[outcome]\ncontains = 'refunded'")
    unfold(page, "Earlier runs")
    page.get_by_label("Save the next run").fill(str(tmp_path / "kept"))
    press(page, "Summarize the file")
    findings = page.locator("#batch .findings")
    expect(findings).to_contain_text("fails no check")
    assert (tmp_path / "kept/comparison.json").is_file()

    page.reload()
    expect(findings).to_contain_text("fails no check")
    expect(page.locator("#models .token")).to_have_text(["lead-2"])
    assert [row["id"] for row in downloaded_csv(page, "batch")] == ["a", "b"]
    stranger = browser.new_page()
    stranger.goto(address)
    unfold(stranger, "A whole file")
    unfold(stranger, "Earlier runs")
    stranger.get_by_label("Earlier run", exact=True).fill(str(tmp_path / "absent"))
    stranger.keyboard.press("Enter")
    press(stranger, "Open it")
    expect(stranger.locator(".toast-body")).to_contain_text("no finished baseline")
    expect(stranger.locator("#batch .findings")).to_have_count(0)
    stranger.close()

    page.locator("#models .remove-all").click()
    summaries = {"a": "Ana was refunded.", "b": "Ana wrote."}
    rows = [{"id": name, "document": TICKET, "mine": text} for name, text in summaries.items()]
    upload(page, "batch", write_rows(rows, "later.jsonl"))
    pick(page, "Columns of ready-made summaries", "mine")
    page.keyboard.press("Escape")
    unfold(page, "Your own checks")
    page.get_by_label("Checks").fill("[outcome]\ncontains = 'refunded'")
    unfold(page, "Earlier runs")
    page.get_by_label("Earlier run", exact=True).click()
    page.get_by_role("option", name=re.compile("rows.jsonl at")).click()
    page.get_by_label("Take it as the baseline").check()
    press(page, "Summarize the file")
    expect(findings).to_contain_text("new failures on 1 row: b.")
    expect(page.locator("#batch .row:visible")).to_have_count(1)
    assert 'type="newly_failing"' in downloaded(page, "JUnit", "batch").read_text("utf-8")


def test_a_button_tries_rewordings_by_the_chosen_writer(page, berts):
    page.get_by_role("tab", name="Attack").click()
    page.locator("#victim input").fill(berts["victim"])
    page.keyboard.press("Enter")
    unfold(page, "Kinds of edit")
    expect(page.get_by_label("rewording", exact=True)).not_to_be_checked()
    page.locator("#writer input").fill(berts["agrees"])
    page.keyboard.press("Enter")
    press(page, "Try rewordings (slow)")
    expect(page.locator("#attack .error")).to_contain_text("cannot write: a writer is")


def test_a_rejected_example_leaves_the_findings_and_the_downloads(page, serve, write_rows):
    server = serve(lambda prompt: "yes" if "colour" in prompt else "no")
    page.get_by_role("tab", name="Attack").click()
    page.locator("#victim input").fill(f"openai:m@{server.url}")
    page.keyboard.press("Enter")
    unfold(page, "For a chat model, an endpoint or a function")
    page.get_by_label("Its classes").fill("yes, no")
    page.get_by_label("Typos").check()
    unfold(page, "Attack a whole file")
    rows = [{"text": text, "label": "yes"} for text in ("a colour", "my colour")]
    upload(page, "attack", write_rows(rows))
    press(page, "Attack the file")
    findings = page.locator("#attack-batch .findings")
    expect(findings).to_contain_text("on 2 of 2 rows attacked")
    page.locator("#attack-batch .row summary").first.click()
    page.get_by_label("Reject: this is no fair example").check()
    for _ in ("at once", "after a reload"):
        expect(findings).to_contain_text("on 1 of 2 rows attacked")
        expect(findings).to_contain_text("rest on 1 correction")
        statuses = [row["status"] for row in downloaded_csv(page, "attack-batch")]
        assert statuses == ["failed", "success"]
        report = downloaded(page, "report", "attack-batch").read_text("utf-8")
        assert "on 1 of 2 rows attacked" in report
        page.reload()
    expect(page.locator("#attack-batch .rows")).to_contain_text("Rejected by you")
