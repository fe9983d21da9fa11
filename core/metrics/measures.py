"""What each figure is called and means, and how it is printed, in commands, page and reports."""

from collections.abc import Mapping
from dataclasses import dataclass

from core.metrics.intervals import Estimate, format_interval
from core.text.function_words import word_set

HIGHER, LOWER, NEITHER = 1, -1, 0
ESTIMATE_HEADER = ("Measure", "Mean [95%]", "n")
# These are 0 or 100 in each row, so their means get Wilson's interval.
SHARES = word_set(
    "any_unsupported clean_accuracy accuracy_under_attack success_rate transfer_rate accuracy",
    "original_accuracy ars",
)
# The least gap that matters, where it is not one point. Two systems are tied only within it.
_MARGINS: dict[str, float] = {"any_unsupported": 5, "conveyed": 5, "supported": 2}
_MARGINS |= {"faithfulness": 0.02, "bertscore": 0.002, "bartscore": 0.05}

_UNBOUNDED, _FROM_ZERO = (None, None), (0, None)
_DIRECTIONS = {
    HIGHER: "Higher is better.",
    LOWER: "Lower is better.",
    NEITHER: "Neither end is better.",
}


@dataclass(frozen=True)
class Measure:
    title: str
    meaning: str
    better: int = HIGHER
    bounds: tuple[float | None, float | None] = (0, 100)
    digits: int = 1

    @property
    def explanation(self) -> str:
        low, high = self.bounds
        scale = ""
        if high is not None:
            scale = f"At most {high}." if low is None else f"From {low} to {high}."
        return " ".join(filter(None, (self.meaning, scale, _DIRECTIONS[self.better])))


def _new_ngrams(size: int, unit: str) -> Measure:
    meaning = f"The share of the summary's {unit} that its document lacks: how much it rewrites."
    return Measure(f"New {size}-grams %", meaning, NEITHER)


MEASURES = {
    "rouge1": Measure("ROUGE-1", "How many words the summary shares with the reference."),
    "rouge2": Measure("ROUGE-2", "How many pairs of words it shares with the reference."),
    "rougeL": Measure("ROUGE-L", "How many words it shares with the reference in the same order."),
    "rougeLsum": Measure("ROUGE-Lsum", "Words shared in the same order, sentence by sentence."),
    "bertscore": Measure(
        "BERTScore",
        "How near its words are to the reference's in meaning. Unrelated texts get about 0.8.",
        bounds=(-1, 1),
        digits=3,
    ),
    "bartscore": Measure(
        "BARTScore", "BART's log-probability of one text, given the other.", HIGHER, (None, 0), 3
    ),
    "novel1": _new_ngrams(1, "words"),
    "novel2": _new_ngrams(2, "pairs of words"),
    "novel3": _new_ngrams(3, "runs of three words"),
    "novel4": _new_ngrams(4, "runs of four words"),
    "faithfulness": Measure(
        "Faithfulness",
        "How well the document supports the summary, as a model judges it.",
        bounds=(0, 1),
        digits=3,
    ),
    "supported": Measure("Supported sentences %", "The share of sentences that pass that check."),
    "any_unsupported": Measure(
        "Any unsupported %", "The share of summaries with a sentence that the check doubts.", LOWER
    ),
    "reference_faithfulness": Measure(
        "References' faithfulness", "The same check, of the references.", NEITHER, (0, 1), 3
    ),
    "conveyed": Measure(
        "Reference conveyed %", "The share of the reference's sentences that it conveys in full."
    ),
    "untouched": Measure(
        "Source untouched %", "The share of the document that it does not draw on.", NEITHER
    ),
    "coverage": Measure("Coverage %", "The share of its words found in the document.", NEITHER),
    "copy_length": Measure("Copy length", "Words in an average copied run.", NEITHER, _FROM_ZERO),
    "novelty": Measure("Novelty %", "The share of its word pairs that are new.", NEITHER),
    "repetition": Measure("Repetition %", "The share of its three-word runs that repeat.", LOWER),
    "fusion": Measure("Fusion %", "The share of its sentences that join several.", NEITHER),
    "words": Measure("Words", "The summary's length.", NEITHER, _FROM_ZERO, 0),
    "seconds": Measure("Seconds", "The time for one text, loading aside.", LOWER, _FROM_ZERO),
    "prompt_tokens": Measure("Tokens in", "What the model was sent.", NEITHER, _FROM_ZERO, 0),
    "completion_tokens": Measure("Tokens out", "What the model wrote.", NEITHER, _FROM_ZERO, 0),
    # Of attacks. "Better" is for the victim.
    "clean_accuracy": Measure("Clean accuracy %", "The victim's accuracy on the texts as given."),
    "accuracy_under_attack": Measure("Accuracy under attack %", "Its accuracy after the attack."),
    "success_rate": Measure(
        "Successes, % of rows attacked", "How often the attack changed the victim's answer.", LOWER
    ),
    "transfer_rate": Measure(
        "Successes that transfer %", "How many of those texts fool this victim too.", LOWER
    ),
    "drop": Measure("Drop in ROUGE-1", "What the summary lost by the edits.", LOWER, _UNBOUNDED),
    "control_drop": Measure(
        "Drop from random edits", "What it lost by as many random edits.", LOWER, _UNBOUNDED
    ),
    "drop_over_control": Measure(
        "Drop beyond random edits", "The part of the drop that the search adds.", LOWER, _UNBOUNDED
    ),
    "words_changed": Measure("Words changed %", "The share of words that were edited.", NEITHER),
    "queries": Measure("Queries", "Texts that the victim was asked about.", NEITHER, _FROM_ZERO, 0),
    "similarity": Measure(
        "Similarity",
        "How near the edited text is to the original in meaning, by cosine.",
        NEITHER,
        (-1, 1),
        3,
    ),
    # Of aspect models.
    "accuracy": Measure("Accuracy on originals %", "How often it is right before any probe."),
    "ars": Measure(
        "ARS",
        "The Aspect Robustness Score: how often it is right on a sentence and on all its probes.",
    ),
    # Of studies.
    "in_dataset": Measure(
        "In-dataset",
        "The mean score at home, on the data set that it was trained on.",
        bounds=_UNBOUNDED,
    ),
    "stiffness": Measure("Stiffness", "Its mean over all cells, home and away.", bounds=_UNBOUNDED),
    "stableness": Measure(
        "Stableness %",
        "The mean of its cells, each as a share of its score at home there. "
        "At 100 it loses nothing away from home.",
        bounds=_FROM_ZERO,
    ),
}


def describe(measure: str) -> Measure:
    """Return a measure's description. For an unknown one, higher is taken to be better."""
    return MEASURES.get(measure) or Measure(measure, "A measure of your own.", bounds=_UNBOUNDED)


def tie_margin(measure: str) -> float:
    """Return the least gap that matters. It is 0 for a measure whose scale is unknown."""
    return _MARGINS.get(measure, 1 if describe(measure).bounds == (0, 100) else 0)


def measure_title(measure: str) -> str:
    return describe(measure).title


def format_score(measure: str, value: float | None) -> str:
    return "n/a" if value is None else f"{value:z.{describe(measure).digits}f}"


def format_estimate(measure: str, estimate: Estimate | None, brief: bool = False) -> str:
    """Format a mean and its interval, with one more digit than a score unless `brief`."""
    if estimate is None:
        return "n/a"
    digits = max(1, describe(measure).digits) + (not brief)
    return format_interval(estimate, f"z.{digits}f")


def estimate_lines(means: Mapping[str, Estimate]) -> list[list[str]]:
    """Return the rows of a table whose header is `ESTIMATE_HEADER`."""
    return [[measure_title(m), format_estimate(m, e), str(e.n)] for m, e in means.items()]


def format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{status}: {count:,}" for status, count in counts.items() if count)
