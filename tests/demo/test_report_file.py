"""A saved report, opened as a file."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import core
from core.runs.corrections import Corrections
from tests.demo.browsing import HOSTILE, needs_browser, overflow, press

pytestmark = needs_browser

WORDS = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis", "jay", "koi", "lark"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """In row n, `rising` has n % 12 + 1 of the reference's words, and `steady` has six."""
    reference = " ".join(WORDS)
    rows = [
        {
            "id": f"r{n}",
            "document": f"{reference}. Mark{n}x </noscript>{HOSTILE}",
            "reference": reference,
            "desk": "even" if n % 2 == 0 else "odd",
            "rising": " ".join(WORDS[: n % 12 + 1]),
            "steady": " ".join(WORDS[:6]) + ".",
        }
        for n in range(24)
    ]
    out = tmp_path_factory.mktemp("report")
    core.compare_systems(rows, out, predictions=["rising", "steady"], metrics="rouge")
    return out


@pytest.fixture
def report(browser, folder):
    page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
    problems = []
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.goto((folder / "report.html").as_uri())
    yield page
    assert (problems, page.evaluate("window.ran")) == ([], None)
    page.close()


def shown(report):
    return report.locator(".row:visible .heading b").all_inner_texts()


def test_a_mean_opens_on_its_rows_which_sort_slice_and_search(report):
    assert len(shown(report)) == 20
    report.locator("button.opener").first.press("Enter")
    assert shown(report)[:3] == ["r0", "r12", "r1"]
    report.get_by_label("Of").select_option(label="rising minus steady")
    report.get_by_label("Order").select_option("descending")
    assert shown(report)[:2] == ["r11", "r23"]
    expect(report.locator(".row:visible .gap").first).to_have_text("gap 33.3")
    press(report, "Show more rows")
    assert len(shown(report)) == 24
    report.get_by_label("Slice").select_option(label="desk: even")
    assert shown(report)[:2] == ["r10", "r22"] and len(shown(report)) == 12
    report.get_by_label("Search").fill("MARK4x")
    assert shown(report) == ["r4"]


def test_a_row_opens_by_keyboard_with_its_source_and_copied_spans(report):
    report.locator(".row summary").nth(4).press("Enter")
    detail = report.locator(".detail")
    expect(detail.locator(".source")).to_contain_text(f"</noscript>{HOSTILE}")
    expect(detail.locator(".unused").first).to_be_visible()
    detail.locator(".copied[data-start]").first.focus()
    assert "".join(detail.locator(".lit").all_inner_texts()) == "ant bee cat dog eel"
    detail.locator("dt").first.focus()
    expect(detail.locator("[data-tip]")).to_have_attribute(
        "data-tip", re.compile("Higher is better")
    )


def test_votes_are_blind_survive_a_reload_and_count_in_the_folder(report, folder):
    press(report, "Start voting")
    expect(report.locator(".rows")).to_be_hidden()
    for _ in range(3):
        expect(report.locator(".ballot")).not_to_contain_text("steady")
        is_steady = report.locator(".choice").first.inner_text().endswith(".")
        press(report, "A is better" if is_steady else "B is better")
    press(report, "Undo the last vote")
    press(report, "About equal")
    press(report, "End the vote")
    expect(report.locator(".rows")).to_be_visible()
    report.reload()
    press(report, "Start voting")
    expect(report.locator(".tally")).to_contain_text("rising 0, steady 2, equal 1. Too few votes")
    with report.expect_download() as download:
        press(report, "Export the votes")
    lines = Path(download.value.path()).read_text().splitlines()
    assert [json.loads(line)["winner"] for line in lines] == ["steady", "steady", None]
    download.value.save_as(file := folder.parent / "votes.jsonl")
    said = core.load_comparison(folder, votes=file).findings[1]
    assert said.startswith("In blind votes, steady beat rising 2 times, lost 0 and drew 1")


def test_it_fits_a_phone_follows_the_dark_and_prints_light(report):
    report.set_viewport_size({"width": 390, "height": 800})
    report.locator(".row summary").first.click()
    assert overflow(report) == []
    report.emulate_media(color_scheme="dark")
    expect(report.locator(".plot").first).to_have_css("background-color", "rgb(26, 35, 53)")
    report.emulate_media(media="print")
    expect(report.locator(".plot").first).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(report.locator(".controls")).to_be_hidden()


def test_a_rejection_is_kept_and_exported_and_a_rerun_follows_it(browser, helpers, tmp_path):
    def victim(texts):
        return [{"no": 0, "yes": 1 if "colour" in text else -1} for text in texts]

    rows = [{"text": text, "label": "yes"} for text in ("a colour", f"my colour {HOSTILE}")]
    options = core.AttackOptions(preset="everyday", kinds="spelling,typo", **helpers)
    core.save_report(core.attack_file(rows, victim=victim, options=options), tmp_path / "a.html")
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "a.html").as_uri())

    def saved(button):
        with page.expect_download() as download:
            press(page, button)
        download.value.save_as(path := tmp_path / download.value.suggested_filename)
        return path

    def rates():
        corrections = saved("Export the corrections")
        again = core.attack_file(rows, victim=victim, options=options, corrections=corrections)
        return [
            again.means["success_rate"].mean,
            *(k.success_rate.mean for k in again.kinds.values()),
        ]

    page.locator(".row summary").first.click()
    page.get_by_label("Reject").first.check()
    expect(page.locator(".correcting .note")).to_contain_text("do not follow your marks")
    assert rates() == [100, 100, 100, 50]
    page.reload()
    page.locator(".row summary").first.click()
    expect(page.get_by_label("Reject").first).to_be_checked()
    page.get_by_label("Reject").last.check()
    assert rates() == [50, 50, 50, 50]
    page.get_by_label("Reject").last.uncheck()
    transfer = core.replay_attacks(saved("Download the examples that stand"), victim)[
        "transfer_rate"
    ]
    assert (transfer.mean, transfer.n, page.evaluate("window.ran")) == (100, 3, None)
    page.close()


def test_a_report_opens_on_new_failures_and_exports_a_verdicts_correction(browser, tmp_path):
    def compare(texts, **more):
        rows = [
            {"id": f"t{n}", "document": "The tea is hot.\r\nIt rains.", "mine": text}
            for n, text in enumerate(texts)
        ]
        options = core.ScoreOptions(
            faithfulness_model=lambda pairs: [float("cold" not in c) for _, c in pairs]
        )
        return core.compare_systems(
            rows, predictions="mine", metrics="faithfulness", score_options=options, **more
        )

    before, texts = compare(["It is hot."] * 3), ["It is hot.", "It is cold.", "It is hot."]
    core.save_report(compare(texts, baseline=before), tmp_path / "r.html")
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "r.html").as_uri())
    assert shown(page) == ["t1"]
    assert page.locator(".row:visible .preview .prose-text").all_inner_texts() == [
        "It is cold.",
        "It is hot.",
    ]
    page.locator(".row:visible summary").first.click()
    page.get_by_label("The checker is wrong: this is supported").check()
    with page.expect_download() as download:
        press(page, "Export the corrections")
    download.value.save_as(file := tmp_path / "corrections.jsonl")
    assert compare(texts, baseline=before, corrections=file).to_dict()["newly_failing"] == 0
    assert [claim["label"] for claim in Corrections(file).claims()] == [1]
    page.close()
