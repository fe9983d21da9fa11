"""Measure the faithfulness check on claims that people labelled, and time it.

FOLDER is what faithfulness_split.py wrote. Supports are kept in runs/faithfulness, so a run
resumes. `calibrate` fits the multilingual judge's weights anew, on English validation claims.
"""

import argparse
import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy import stats

import core
from benchmarks.report import save_report
from core.console import prepare_process
from core.data.journal import append_to_journal, read_journal
from core.data.reader import read_table
from core.faithfulness.checker import FaithfulnessChecker
from core.faithfulness.results import PASS_MARK
from core.faithfulness.trained import MULTILINGUAL_FOLDER, MultilingualJudge
from core.metrics.intervals import RESAMPLES, estimate, middle_95, percentage
from core.text.claims import find_claims
from core.text.spans import Span
from training.checker.calibration import calibrate
from training.checker.rows import read_labelled

SETS = ("ragtruth", "diasumfact", "qags_cnndm", "qags_xsum", "threads", "multilingual")

Record = Mapping[str, Any]
Statistic = Callable[[np.ndarray], float]  # of the rows with these numbers


def read_claims(path: Path) -> list[Record]:
    return [row.values for row in read_table(path).rows]


def by_document(statistic: Statistic, documents: Sequence[str]) -> dict[str, float]:
    """The interval resamples whole documents, since claims about one are not independent."""
    _, numbers = np.unique(documents, return_inverse=True)
    members = [np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)]
    draws = np.random.default_rng(0).integers(len(members), size=(RESAMPLES, len(members)))
    values = [statistic(np.concatenate([members[number] for number in draw])) for draw in draws]
    low, high = middle_95([value for value in values if not np.isnan(value)])
    return {"mean": statistic(np.arange(len(numbers))), "low": low, "high": high, "n": len(numbers)}


def auc(scores: np.ndarray, true: np.ndarray) -> Statistic:
    def area(rows: np.ndarray) -> float:
        good, bad = scores[rows][true[rows]], scores[rows][~true[rows]]
        if not len(good) or not len(bad):
            return np.nan
        return float(stats.mannwhitneyu(good, bad).statistic / (len(good) * len(bad)))

    return area


def passing(scores: np.ndarray, among: np.ndarray) -> Statistic:
    return lambda rows: float(100 * np.mean(scores[rows][among[rows]] >= PASS_MARK))


def balanced_accuracy(scores: np.ndarray, true: np.ndarray) -> Statistic:
    return lambda rows: (passing(scores, true)(rows) + 100 - passing(scores, ~true)(rows)) / 2


def figures_of(scores: np.ndarray, true: np.ndarray, documents: Sequence[str]) -> dict[str, Any]:
    return {
        "auc": by_document(auc(scores, true), documents),
        "balanced_accuracy": by_document(balanced_accuracy(scores, true), documents),
        "supported_that_pass": by_document(passing(scores, true), documents)
        | {"n": int(true.sum())},
        "unsupported_that_pass": by_document(passing(scores, ~true), documents)
        | {"n": int((~true).sum())},
    }


def checked_rows(
    checker: FaithfulnessChecker, name: str, rows: Sequence[Record]
) -> list[dict[str, Any]]:
    """Each row's supports and doubtful spans. Each claim is checked alone, as a user would."""
    key = hashlib.sha256(checker.signature.encode()).hexdigest()[:8]
    path = Path("runs/faithfulness", f"{name}-{key}.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    done = {row["number"]: row for row in read_journal(path)}
    check = cache(checker.check)  # several systems can write the same sentence
    for number in sorted(set(range(len(rows))) - done.keys()):
        found = check(rows[number]["claim"], rows[number]["document"]).sentences
        done[number] = {
            "number": number,
            "supports": [sentence.support for sentence in found],
            "doubtful": [span for sentence in found for span in sentence.doubtful_spans],
        }
        append_to_journal(path, [done[number]])
    return [done[number] for number in range(len(rows))]


def weakest_supports(results: Sequence[dict[str, Any]]) -> np.ndarray:
    """A summary passes only if each of its sentences does."""
    return np.array([min(row["supports"], default=1.0) for row in results])


def measure(arguments: argparse.Namespace) -> None:
    checker = FaithfulnessChecker(arguments.model)
    for name in arguments.set or SETS:
        rows = read_claims(arguments.folder / "test" / f"{name}.jsonl")[: arguments.limit]
        results = checked_rows(checker, name, rows)
        scores, true = weakest_supports(results), np.array([bool(row["label"]) for row in rows])
        documents = [row["document"] for row in rows]
        signature = checker.check(rows[0]["claim"], documents[0]).signature  # of the judge it took
        figures = {"signature": signature, "documents": len(set(documents))}
        figures |= figures_of(scores, true, documents)
        if name == "ragtruth":
            figures["marks_on_the_fault"] = marks_on_the_fault(rows, results)
        save_report(f"faithfulness_{name}", figures)


def marks_on_the_fault(rows: Sequence[Record], results: Sequence[Record]) -> dict[str, Any] | None:
    """Of the false summaries that fail, those with a doubtful word where people marked one."""
    hits = [
        any(Span(*a).overlaps(Span(*b)) for a in found["doubtful"] for b in row["unsupported"])
        for row, found in zip(rows, results, strict=True)
        if not row["label"] and min(found["supports"], default=1) < PASS_MARK
    ]
    return asdict(percentage(hits)) if hits else None


def time_summaries(arguments: argparse.Namespace) -> None:
    """References of four sentences, each with its own article. Loading is not timed."""
    rows = [
        row for path in sorted(arguments.folder.glob("*/bump.jsonl")) for row in read_claims(path)
    ]
    four = (row for row in rows if row["label"] and len(find_claims(row["claim"])) == 4)
    rows = list({row["document"]: row for row in four}.values())[: (arguments.limit or 20) + 1]
    options, seconds = core.ScoreOptions(faithfulness_model=arguments.model), []
    for row in rows:
        began = time.perf_counter()
        found = core.check_faithfulness(row["claim"], row["document"], options)
        seconds.append(time.perf_counter() - began)
    figures = {
        "signature": found.signature,
        "seconds": asdict(estimate(seconds[1:])),
        "slowest": max(seconds[1:]),
        "document_words": fmean(len(row["document"].split()) for row in rows[1:]),
    }
    save_report("faithfulness_speed", figures)


def calibrate_multilingual(arguments: argparse.Namespace) -> None:
    paths = (arguments.folder / "validation" / f"{name}.jsonl" for name in ("bump", "defacto"))
    documents = [document for path in paths for document in read_labelled(str(path))]
    calibrate(MultilingualJudge("auto"), documents, MULTILINGUAL_FOLDER)


def main() -> None:
    tasks = {"measure": measure, "time": time_summaries, "calibrate": calibrate_multilingual}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=core.ScoreOptions.faithfulness_model)
    parser.add_argument("--set", action="append", choices=SETS, help="Only this one. Repeatable.")
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    prepare_process()
    tasks[arguments.task](arguments)


if __name__ == "__main__":
    main()
