"""A report of 1,000 rows and three systems: the time to build it, open it and sort it."""

import argparse
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from playwright.sync_api import sync_playwright

import core
from benchmarks.report import save_report
from benchmarks.serving import CHROMIUM
from core.console import prepare_process
from core.data.records import read_records

_ROWS = 1000
# From the event to the frame that shows its result.
_TIMED_INPUT = """([name, value]) => new Promise((done) => {
    const control = document.querySelector(`.controls [name=${name}]`), began = performance.now();
    control.value = value;
    control.dispatchEvent(new Event("input"));
    requestAnimationFrame(() => setTimeout(() => done((performance.now() - began) / 1000)));
})"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="Documents with references. They are repeated if too few.")
    prepare_process()
    records = islice(cycle(read_records(parser.parse_args().data)), _ROWS)
    rows = [{"document": r.document, "reference": r.reference} for r in records]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        models = ["lead-1", "lead-2", "lead-3"]
        core.compare_systems(rows, folder, models=models, metrics="rouge,novelty")
        began, report = time.perf_counter(), Path(folder, "again.html")
        core.save_report(core.load_comparison(folder), report)
        seconds = {"build": time.perf_counter() - began}
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        began = time.perf_counter()
        page.goto(report.as_uri())
        page.locator(".findings").wait_for()
        seconds["open"] = time.perf_counter() - began
        seconds["sort"] = page.evaluate(_TIMED_INPUT, ["sort", "rouge1"])
        seconds["first_search"] = page.evaluate(_TIMED_INPUT, ["search", "police"])
        megabytes = report.stat().st_size / 1e6
    save_report("report_size", {"rows": _ROWS, "megabytes": megabytes, "seconds": seconds})


if __name__ == "__main__":
    main()
