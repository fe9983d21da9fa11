"""How soon a user sees something: a new process's first summary, and the tab's first words.

The process is timed beside a checkout of an older commit, in turns. Each has run once before, so
its models are downloaded and whatever it caches is there.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.report import ratio_of_sums, save_report
from benchmarks.serving import APP, CHROMIUM, running_app
from core.data.reader import typical_rows
from core.data.records import read_records
from core.metrics.intervals import estimate
from demo.inputs import summary_examples

_PATIENCE = 300_000  # milliseconds


def summarize_once(checkout: Path, model: str, file: Path, **settings: str) -> tuple[float, float]:
    """The seconds and the peak gigabytes of `summlab summarize`."""
    command = [sys.executable, "-c", "from demo.cli import main; main()", "summarize", str(file)]
    began = time.perf_counter()
    process = subprocess.Popen(
        [*command, "--model", model],
        cwd=checkout,
        env=os.environ | settings,
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"The command failed in {checkout}.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - began, usage.ru_maxrss * unit / 1e9


def new_processes(older: Path, articles: list[str], repeats: int) -> dict[str, Any]:
    systems = {
        "older": (older, "simmcs"),
        "simmcs": (APP.parent, "simmcs"),
        "bart": (APP.parent, "bart"),
    }
    with tempfile.TemporaryDirectory() as folder:
        short, long, store = (Path(folder) / name for name in ("short.txt", "long.txt", "weights"))
        short.write_text(summary_examples()[0]["document"], encoding="utf-8")
        long.write_text(max(articles, key=len), encoding="utf-8")

        def run(name: str, file: Path = short) -> tuple[float, float]:
            return summarize_once(*systems[name], file, SUMMLAB_WEIGHTS_DIR=str(store))

        first = {name: run(name) for name in ("older", "simmcs")}
        turns = [{name: run(name) for name in systems} for _ in range(repeats)]
        longest = run("simmcs", long)
    seconds = {name: [turn[name][0] for turn in turns] for name in systems}
    return {
        "first_start_seconds_and_gb": first,
        "seconds": {name: asdict(estimate(times)) for name, times in seconds.items()},
        "older_against": {
            n: ratio_of_sums(seconds["older"], seconds[n]) for n in ("simmcs", "bart")
        },
        "peak_gb": {name: max(turn[name][1] for turn in turns) for name in systems},
        "longest_article": {"words": len(max(articles, key=len).split()), "peak_gb": longest[1]},
    }


def in_the_tab(page: Page, article: str) -> tuple[float, float]:
    """The seconds to the default model's first words, and to its summary."""
    page.locator("#document textarea").fill(article)
    page.get_by_role("button", name="Summarize", exact=True).click()
    began = time.perf_counter()
    page.locator(".draft").wait_for(timeout=_PATIENCE)
    first_words = time.perf_counter() - began
    page.locator(".draft").wait_for(state="detached", timeout=_PATIENCE)
    expect(page.locator(".summary")).to_have_count(1)
    return first_words, time.perf_counter() - began


def first_words(articles: list[str]) -> dict[str, Any]:
    with running_app() as (address, _), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.goto(address)
        page.locator("#results .stored").wait_for()
        page.wait_for_timeout(2000)  # the controls answer a moment after they are drawn
        page.get_by_label("Check each sentence").click()
        page.locator("#models .token-remove:not(.remove-all)").last.click()
        in_the_tab(page, summary_examples()[0]["document"])
        first, whole = zip(*(in_the_tab(page, article) for article in articles), strict=True)
    return {"seconds": asdict(estimate(first)), "share_of_summary": ratio_of_sums(first, whole)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="news articles")
    parser.add_argument("older", type=Path, help="a checkout of the commit to compare with")
    parser.add_argument("--limit", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    records = read_records(arguments.data, **typical_rows(arguments.data, arguments.limit))
    articles = [record.document or "" for record in records]
    figures = {
        "first_words": first_words(articles),
        "new_process": new_processes(arguments.older, articles, arguments.repeats),
    }
    save_report("first_result", figures)


if __name__ == "__main__":
    main()
