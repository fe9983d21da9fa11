"""How well each model's scores order the first model's 16 candidates by ROUGE-1."""

import argparse
from dataclasses import asdict

import numpy as np

import core
from benchmarks.report import SHIPPED_RESULTS, save_report
from core.console import prepare_process
from core.data.reader import typical_rows
from core.data.records import read_records
from core.metrics.intervals import estimate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--limit", type=int, default=40)
    arguments = parser.parse_args()
    prepare_process()
    summarizers = [core.load_summarizer(name) for name in arguments.models]
    rankings = [
        core.rank_candidates(record.document or "", summarizers, record.reference)
        for record in read_records(arguments.data, **typical_rows(arguments.data, arguments.limit))
    ]
    usable = [ranking for ranking in rankings if None not in ranking.correlations.values()]
    correlations = {
        name: np.array([ranking.correlations[name] for ranking in usable])
        for name in arguments.models
    }
    first = correlations[arguments.models[0]]
    figures = {
        name: {
            "spearman": asdict(estimate(coefficients.tolist())),
            "minus_first": asdict(estimate((coefficients - first).tolist())),
        }
        for name, coefficients in correlations.items()
    }
    save_report("rank_correlation", figures, folder=SHIPPED_RESULTS)


if __name__ == "__main__":
    main()
