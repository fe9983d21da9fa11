"""How measures and models are named and printed, in the app and on the command line alike."""

from collections.abc import Mapping

from core.metrics.intervals import Estimate, format_interval
from core.models.names import SHIPPED

ESTIMATE_HEADER = ("Measure", "Mean [95%]", "n")

_MEASURES = {
    "rouge1": "ROUGE-1",
    "rouge2": "ROUGE-2",
    "rougeL": "ROUGE-L",
    "rougeLsum": "ROUGE-Lsum",
    "bertscore": "BERTScore",
    "bartscore": "BARTScore",
    **{f"novel{size}": f"New {size}-grams %" for size in (1, 2, 3, 4)},
    "faithfulness": "Faithfulness",
    "supported": "Supported sentences %",
    "any_unsupported": "Summaries with a doubt %",
    "conveyed": "Reference conveyed %",
    "untouched": "Source untouched %",
    "reference_faithfulness": "References' faithfulness",
    "coverage": "Coverage %",
    "copy_length": "Copy length",
    "novelty": "Novelty %",
    "repetition": "Repetition %",
    "fusion": "Fusion %",
    "words": "Words",
    "clean_accuracy": "Clean accuracy %",
    "accuracy_under_attack": "Accuracy under attack %",
    "success_rate": "Successes, % of rows attacked",
    "transfer_rate": "Successes that transfer %",
    "drop": "Drop in ROUGE-1",
    "control_drop": "Drop from random edits",
    "drop_over_control": "Drop beyond random edits",
    "words_changed": "Words changed %",
    "queries": "Queries",
    "similarity": "Similarity",
    "seconds": "Seconds",
}


def measure_title(measure: str) -> str:
    return _MEASURES.get(measure, measure)


def model_title(name: str) -> str:
    return SHIPPED["summarizer"].get(name, name)


def format_score(measure: str, value: float | None, digits: int = 1) -> str:
    return "n/a" if value is None else format(value, _number_format(measure, digits))


def _number_format(measure: str, digits: int) -> str:
    """`digits` is for the measures that run to 100; the others get two more."""
    return f".{digits + 2 * measure.endswith(('score', 'similarity', 'faithfulness'))}f"


def format_estimate(measure: str, estimate: Estimate | None) -> str:
    if estimate is None:
        return "n/a"
    return format_interval(estimate, _number_format(measure, 2))


def estimate_lines(means: Mapping[str, Estimate]) -> list[list[str]]:
    """The rows of a table under `ESTIMATE_HEADER`."""
    return [[measure_title(m), format_estimate(m, e), str(e.n)] for m, e in means.items()]


def format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{status}: {count:,}" for status, count in counts.items() if count)
