"""Fit the weights by which a checked summarizer chooses among its drafts and stand-ins."""

import argparse
import json
from pathlib import Path

import numpy as np

import core
from core.console import prepare_process
from core.data.records import read_records
from core.summarize.abstractive import AbstractiveSummarizer
from core.summarize.salience import Salience, word_uses
from training.checker.calibration import fit_logistic

WEIGHTS = Path(__file__).parents[1] / "assets" / "salience.json"
_MOST_USES = 5  # of a word; a reference hardly ever has more


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="validation articles with references")
    arguments = parser.parse_args()
    prepare_process()
    summarizer = core.load_summarizer("simmcs")
    assert isinstance(summarizer, AbstractiveSummarizer)
    rows, labels = [], []
    for record in read_records(arguments.data):
        document, wanted = record.document or "", set(word_uses(record.reference or ""))
        drafts = summarizer.drafts(document, core.SummaryOptions())
        salience = Salience(document, drafts)
        uses = {use for text in (document, *drafts) for use in word_uses(text)}
        for use in sorted(use for use in uses if use[1] <= _MOST_USES):
            rows.append(salience.signals(*use))
            labels.append(use in wanted)
    signals = np.array([list(row.values()) for row in rows])
    fitted = fit_logistic(signals, np.array(labels), ridge=0)
    weights = {name: round(weight, 3) for name, weight in zip(rows[0], fitted, strict=True)}
    WEIGHTS.write_text(json.dumps(weights, indent=1) + "\n")
    print(weights)


if __name__ == "__main__":
    main()
