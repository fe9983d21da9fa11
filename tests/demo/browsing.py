"""What the tests that drive the page share."""

import csv
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.serving import CHROMIUM

HOSTILE = '<img src=x onerror="window.ran=1"> and <mask> stay as typed.'

needs_browser = [
    pytest.mark.browser,
    pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not on PATH"),
]
expect.set_options(timeout=90_000)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def pick(page, menu, option):
    page.get_by_label(menu, exact=True).locator("visible=true").click()
    page.get_by_role("option", name=option, exact=True).click()


def unfold(page, title):
    page.get_by_role("button", name=title).click()


def wait_for_result(page):
    """A job's progress can look like its result, but only the result can be downloaded."""
    button = page.locator("#results-downloads").get_by_role("button", name="Download CSV")
    expect(button).to_be_enabled()


def downloaded(page, kind, view):
    with page.expect_download() as download:
        page.locator(f"#{view}-downloads").get_by_role("button", name=f"Download {kind}").click()
    return Path(download.value.path())


def downloaded_csv(page, view="results"):
    with downloaded(page, "CSV", view).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def overflow(page):
    """The parts of results that are wider than the window, or that scroll sideways."""
    return page.evaluate("""() => [...document.querySelectorAll(".report, .report .plain-table")]
        .filter((e) => e.checkVisibility())
        .filter((e) => e.scrollWidth > Math.min(e.clientWidth + 1, innerWidth))
        .map((e) => e.textContent.slice(0, 60))""")
