"""`--limit` on a large file, and ROUGE on long texts and against rouge-score.

Times are CPU seconds, which other work on the machine disturbs least.
"""

import argparse
import csv
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from rouge_score.rouge_scorer import RougeScorer

from benchmarks.report import ratio_of_sums, save_report
from core.data.records import read_records
from core.metrics.rouge import MEASURES, MOST_WORDS, rouge
from core.text.spans import sentences, words
from demo.inputs import summary_examples

SENTENCES = [
    sentence for example in summary_examples() for sentence in sentences(example["document"])
]
RUNS = 5
_FILE_BYTES = 100_000_000
# A child of this process would report its parent's memory, torch included, as its own peak.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def text(size: int, seed: int) -> str:
    """Sentences drawn at random, as many as fit in so many words."""
    generator, drawn = random.Random(seed), []
    while (size := size - len(words(sentence := generator.choice(SENTENCES)))) >= 0:
        drawn.append(sentence)
    return " ".join(drawn)


def large_file(path: Path) -> Path:
    rows = [
        {"document": text(600, n), "reference": text(60, n), "prediction": text(60, -n)}
        for n in range(1, 51)
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        if path.suffix == ".csv":
            writer.writeheader()
        while file.tell() < _FILE_BYTES:
            if path.suffix == ".csv":
                writer.writerows(rows)
            else:
                file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def command(*arguments: object) -> dict[str, float]:
    """A whole `summlab` process, with its start: the median time, and the highest peak."""
    line = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "summlab", *map(str, arguments)]
    runs = [list(map(float, subprocess.check_output(line).split())) for _ in range(RUNS)]
    return {"seconds": median(run[0] for run in runs), "peak_mb": max(r[1] for r in runs) / 1e6}


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def limits(folder: Path) -> dict[str, Any]:
    figures = {}
    for suffix in ("csv", "jsonl"):
        path = large_file(folder / f"large.{suffix}")
        figures[f"summarize_{suffix}"] = command("summarize", path, "--model=lead", "--limit=5")
        figures[f"score_{suffix}"] = command("score", path, "--limit=5")
    return figures


def long_texts() -> dict[str, float]:
    """Seconds for a pair, once the stemmer is imported."""
    rouge("warming", "warming")
    pairs = {
        size: [(text(size, n), text(size, -n)) for n in range(1, RUNS + 1)]
        for size in (3000, MOST_WORDS)
    }
    return {
        f"{size}_words": median(timed(partial(rouge, *pair))[0] for pair in found)
        for size, found in pairs.items()
    }


def against_rouge_score(source: str) -> dict[str, Any]:
    """Each row goes to both in turn. rouge-score gets its sentences split, outside its time."""
    scorer = RougeScorer(list(MEASURES), use_stemmer=True)
    ours, theirs, equal = [], [], 0
    for record in read_records(source, required=("prediction", "reference")):
        pair = record.prediction or "", record.reference or ""
        prediction, reference = ("\n".join(sentences(side)) for side in pair)
        our_time, found = timed(partial(rouge, *pair))
        their_time, expected = timed(partial(scorer.score, reference, prediction))
        ours.append(our_time)
        theirs.append(their_time)
        equal += found == {name: 100 * score.fmeasure for name, score in expected.items()}
    seconds = {"seconds": sum(ours), "rouge_score_seconds": sum(theirs)}
    return {"n": len(ours), "equal": equal, **seconds, "speedup": ratio_of_sums(theirs, ours)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="A table of predictions and references.")
    figures = {"rouge_score": against_rouge_score(parser.parse_args().data), "long": long_texts()}
    with tempfile.TemporaryDirectory() as folder:
        figures["limit"] = limits(Path(folder))
    save_report("reading", {**figures, "runs": RUNS}, ["rouge-score", "chardet"])


if __name__ == "__main__":
    main()
