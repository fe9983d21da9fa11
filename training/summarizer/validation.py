"""Judging a saved model by the text that it writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from accelerate import Accelerator
from accelerate.utils import gather_object

from core.console import progress_bar
from core.faithfulness.checker import FaithfulnessChecker
from core.metrics.intervals import FEW_ROWS, estimate, format_interval
from core.metrics.rouge import rouge
from core.models.cache import MODELS
from core.summarize.loading import load_summarizer
from core.summarize.summarizer import SummaryOptions
from core.text.spans import words
from training.processes import shared_map
from training.summarizer.examples import Example
from training.summarizer.recipe import Recipe
from training.summarizer.support import is_supported

_MEASURES = ("rouge1", "rouge2", "rougeLsum")

ValidationScores = Mapping[str, Any]


def validate(
    folder: Path, examples: Sequence[Example], recipe: Recipe, accelerator: Accelerator
) -> dict[str, Any]:
    """Return the scores of the model in a folder, which is loaded as users will load it."""
    device = str(accelerator.device)
    summarizer = load_summarizer(folder, precision=recipe.precision, device=device)
    options = SummaryOptions(long_documents="cut", keep_to_source=False, prefer_supported=False)
    share = list(range(len(examples)))[accelerator.process_index :: accelerator.num_processes]
    documents = [examples[index].document for index in share]
    written = []
    with progress_bar("Validation", accelerator.is_main_process) as progress:
        for index, summary in zip(share, summarizer.stream(documents, options), strict=True):
            written.append((index, summary.text))
            progress(len(written), len(share))
    texts, passes = [text for _, text in sorted(gather_object(written))], None
    if recipe.support_first:
        checker = FaithfulnessChecker(recipe.checker, device, recipe.precision)
        pairs = [(text, example.document) for text, example in zip(texts, examples, strict=True)]
        passes = shared_map(lambda pair: is_supported(*pair, checker), pairs, accelerator)
    MODELS.clear()  # training needs the memory back
    return describe(texts, [example.reference for example in examples], passes)


def describe(
    texts: Sequence[str], references: Sequence[str], passes: Sequence[bool] | None = None
) -> dict[str, Any]:
    """Return the texts' scores. With `passes`, a text that failed the check scores nothing."""
    rows = [rouge(*pair, _MEASURES) for pair in zip(texts, references, strict=True)]
    scores = [fmean(row.values()) * (not passes or passes[n]) for n, row in enumerate(rows)]
    return {
        **{measure: fmean(row[measure] for row in rows) for measure in _MEASURES},
        **({"supported": 100 * fmean(passes)} if passes else {}),
        "score": fmean(scores),
        "row_scores": scores,
        **_shape(texts),
        "references": _shape(references),
        "summaries": list(texts),
    }


def _shape(texts: Sequence[str]) -> dict[str, float]:
    split = [words(text) for text in texts]
    return {
        "words": fmean(map(len, split)),
        "distinct_words": fmean(len(set(tokens)) / max(1, len(tokens)) for tokens in split),
        "distinct_summaries": len(set(texts)) / len(texts),
    }


def collapse(now: ValidationScores, start: ValidationScores) -> str | None:
    """Return how the model has broken down since step 0, if it has."""
    if now["score"] > start["score"]:
        return None
    signs = {
        "words": "its summaries have shrunk to almost nothing",
        "distinct_words": "its summaries repeat themselves",
        "distinct_summaries": "it writes the same summary for different documents",
    }
    for name, sign in signs.items():
        # A new domain can rightly call for much shorter summaries, as its references show.
        if now[name] < min(start[name] * 2 / 3, now["references"][name] / 2):
            return sign
    has_fallen = len(now["row_scores"]) >= FEW_ROWS and now["score"] < start["score"] * 2 / 3
    return "its ROUGE has fallen by more than a third" if has_fallen else None


def report(now: ValidationScores, start: ValidationScores) -> str:
    scores = " / ".join(f"{now[measure]:.2f}" for measure in _MEASURES)
    line = f"ROUGE-1 / 2 / Lsum {scores} on {len(now['row_scores'])} rows, {now['words']:.0f} words"
    if "supported" in now:
        line += f", {now['supported']:.0f}% supported"
    if now["adapter_scale"] != 1:
        line += f", at adapter scale {now['adapter_scale']}"
    if now is start:
        return line
    gain = estimate([a - b for a, b in zip(now["row_scores"], start["row_scores"], strict=True)])
    return f"{line}; their mean against step 0: {format_interval(gain, '+.2f')}"
