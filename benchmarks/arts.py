"""Aspect models on ARTS's released test sets. The figures fill the app's leaderboard."""

import argparse
import time
from dataclasses import asdict
from pathlib import Path

import core
from benchmarks.report import peak_memory_gb, save_report
from core.console import prepare_process
from core.metrics.intervals import estimate
from core.models.names import SHIPPED
from demo.inputs import probe_examples

LEADERBOARD = Path(__file__).parents[1] / "assets" / "results"


def sentence_seconds() -> dict[str, float]:
    """What the tab does for one sentence: find aspects, make probes and ask all three models."""
    times = []
    for example in [probe_examples()[0], *probe_examples() * 3]:
        began = time.perf_counter()
        probes = core.make_probes(example["text"]).probes
        for name in SHIPPED["aspect"]:
            core.load_aspect_model(name).predict([(p.sentence, *p.target.span) for p in probes])
        times.append(time.perf_counter() - began)
    return asdict(estimate(times[1:]))  # the first loads the models


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with rest/arts.json and laptop/arts.json")
    parser.add_argument(
        "model", help="such as robust, or runs/gcn/{} with rest or laptop for the {}"
    )
    parser.add_argument("--sentence", action="store_true", help="also time one sentence")
    parser.add_argument("--no-laptop", action="store_true", help="score restaurants alone")
    arguments = parser.parse_args()
    prepare_process()
    figures = {}
    domains = {"restaurant": "rest"} | ({} if arguments.no_laptop else {"laptop": "laptop"})
    for domain, folder in domains.items():
        began = time.perf_counter()
        model = arguments.model.replace("{}", folder)
        report = core.score_probes(arguments.data / folder / "arts.json", model=model)
        cost = {"seconds": time.perf_counter() - began, "peak_memory_gb": peak_memory_gb()}
        figures[domain] = {**report.to_dict(), **cost}
    if arguments.sentence:
        figures["sentence_seconds"] = sentence_seconds()
    name = Path(arguments.model.replace("{}", "")).name
    save_report(f"arts_{name}", figures, folder=LEADERBOARD)


if __name__ == "__main__":
    main()
