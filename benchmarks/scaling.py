"""Time and memory at a usual size and at ten times that, each run in a process of its own."""

import csv
import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import core
from benchmarks.report import peak_memory_gb, save_report
from core.text.spans import sentences
from demo.inputs import summary_examples

SENTENCES = [
    sentence for example in summary_examples() for sentence in sentences(example["document"])
]


def text(count: int, seed: int = 0) -> str:
    return " ".join(random.Random(seed).choices(SENTENCES, k=count))


def table(folder: Path, rows: list[dict[str, Any]]) -> Path:
    path = folder / f"{len(rows)}.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def summarize_rows(size: int, folder: Path) -> Callable[[], object]:
    path = table(folder, [{"document": text(20, row)} for row in range(size)])
    return partial(core.summarize_file, path, path.with_suffix(".jsonl"), model="lead")


def score_rows(size: int, folder: Path) -> Callable[[], object]:
    sizes = {"document": 20, "reference": 2, "prediction": 3}
    rows = [{role: text(n, row) for role, n in sizes.items()} for row in range(size)]
    return partial(core.score_file, table(folder, rows), metrics="rouge,novelty,bias")


def summarize_sentences(size: int, _folder: Path) -> Callable[[], object]:
    return partial(core.load_summarizer("simmcs").summarize, text(size))


def check_sentences(size: int, _folder: Path) -> Callable[[], object]:
    return partial(core.check_faithfulness, text(3).replace(" the ", " one "), text(size))


def study_documents(size: int, folder: Path) -> Callable[[], object]:
    rows = [
        {"train": train, "test": test, "id": number, "rouge1": random.random()}
        for train, test, number in product("abcde", "abcde", range(size))
    ]
    path = table(folder, rows)
    return lambda: core.load_study(path).to_dict()


JOBS = {
    summarize_rows: 1000,
    score_rows: 200,
    summarize_sentences: 60,
    check_sentences: 600,
    study_documents: 200,
}


def measure(job: Callable[[int, Path], Callable[[], object]], size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        job(2, Path(folder))()  # imports and models load here
        work, began = job(size, Path(folder)), time.perf_counter()
        work()
    return {"size": size, "seconds": time.perf_counter() - began, "peak_gb": peak_memory_gb()}


def main() -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        figures = {
            job.__name__: [pool.submit(measure, job, size * times).result() for times in (1, 10)]
            for job, size in JOBS.items()
        }
    save_report("scaling", figures)


if __name__ == "__main__":
    main()
