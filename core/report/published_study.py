"""A study's differences between architectures, beside those of CDEvalSumm's Table 4."""

import json
from collections.abc import Iterator
from functools import cache
from statistics import fmean
from typing import Any

from core.cross_dataset.study import Study
from core.metrics.intervals import FEW_ROWS
from core.report.document import read_asset
from core.report.plots import side_of_zero, with_interval
from core.report.study_view import TextTable, View, format_percent

GUIDE = (
    "Gaps are in ROUGE-1. Each pair is compared on the data sets from which both systems learned, "
    "and the paper's gap is the mean of its cells for those. The paper's result holds if our 95% "
    "interval lies on the same side of 0, and does not hold if it lies on the other."
)

_SCALES = {"stiffness": "raw", "stableness": "normalised"}


@cache
def published_table() -> dict[str, Any]:
    """Return the paper's Table 4, with its differences keyed by titles such as "A minus B"."""
    table = json.loads(read_asset("results/cross_dataset_published.json"))
    by_title = {f"{gap['first']} minus {gap['second']}": gap for gap in table["differences"]}
    return {**table, "differences": by_title}


def pairs(study: Study) -> Iterator[tuple[str, View]]:
    """Yield the title of each of the paper's pairs that the study has, with a view of the two."""
    table, settings = published_table(), study.settings.get("systems", {})
    by_kind = {settings.get(system, {}).get("kind"): system for system in reversed(study.systems)}
    datasets = [name for name in study.datasets if name in table["places"]]
    if len(datasets) < 2 or "rouge1" not in study.measures:
        return
    for title, entry in table["differences"].items():
        first, second = (by_kind.get(table["kinds"][entry[role]]) for role in ("first", "second"))
        if first and second:
            yield title, View(study.only(datasets), "rouge1", first, second)


def verdicts_table(study: Study) -> TextTable:
    """Return a table that says whether each of the paper's results holds in this study."""
    header = ["What is changed", "By", "Data sets", "The paper's gap", "Ours", "The paper's result"]
    return header, [line for pair in pairs(study) for line in _lines(*pair)]


def _lines(title: str, pair: View) -> Iterator[list[str]]:
    """Yield one pair's lines of that table, for stiffness and for stableness."""
    study, first, second = pair.study, pair.system, pair.against or ""
    published = published_table()["differences"][title]
    failed = {*study.failed_to_learn(first), *study.failed_to_learn(second)}
    learned = [name for name in study.datasets if name not in failed]
    datasets = learned if len(learned) > 1 else study.datasets
    view = View(study.only(datasets), "rouge1", first)
    indices = [published_table()["places"][name] for name in datasets]
    for by, scale in _SCALES.items():
        theirs = fmean(published[scale][row][column] for row in indices for column in indices)
        ours = view.gap(first, second, by) if len(learned) > 1 else None
        if ours is None:
            verdict = "Undecided: " + ("too little was learned" if failed else "cells are missing")
        elif (ours.n or 0) < FEW_ROWS * len(datasets) or not (side := side_of_zero(ours)):
            verdict = "Undecided: our gap may be chance"
        else:
            verdict = "Holds" if side * theirs > 0 else "Does not hold"
        gaps = format_percent(theirs), with_interval(ours, format_percent)
        yield [f"{published['change']} ({title})", by, str(len(datasets)), *gaps, verdict]
