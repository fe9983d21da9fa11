"""Ranking candidates by support first and by their quality second, as EFactSum does."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from accelerate import Accelerator

from core.console import progress_bar
from core.faithfulness.checker import FaithfulnessChecker
from core.runs.store import Store
from core.text.spans import word_spans
from training.processes import one_writer
from training.summarizer.candidates import Candidate
from training.summarizer.examples import Example
from training.summarizer.recipe import Recipe

log = logging.getLogger(__name__)

_ABOVE_ANY_QUALITY = 1000


def is_supported(summary: str, document: str, checker: FaithfulnessChecker) -> bool:
    return bool(word_spans(document)) and checker.check(summary, document).supported == 100


def rank_by_support(
    candidates: Mapping[str, Sequence[Candidate]],
    examples: Sequence[Example],
    recipe: Recipe,
    folder: Path,
    accelerator: Accelerator,
) -> dict[str, list[Candidate]]:
    """Rank supported candidates first. Verdicts are cached in a folder for each checker."""
    checker = FaithfulnessChecker(recipe.checker, str(accelerator.device), recipe.precision)
    digest = hashlib.sha256(checker.signature.encode()).hexdigest()[:12]
    documents = {example.key: example.document for example in examples}

    def check(keys: Sequence[str]) -> list[dict[str, Any]]:
        return [
            {"supported": [is_supported(c.text, documents[k], checker) for c in candidates[k]]}
            for k in keys
        ]

    folder, title = folder / f"support-{digest}", "Checking candidates"
    with (
        one_writer(folder, accelerator),
        progress_bar(title, accelerator.is_main_process) as progress,
    ):
        verdicts = Store(folder).fill(documents, check, 1, progress, accelerator)
    passes = {key: verdicts[key]["supported"] for key in documents}
    log.info(
        "%.0f%% of the candidates pass the check. It changes the order for %d of %d documents.",
        100 * fmean([passed for verdicts in passes.values() for passed in verdicts] or [0]),
        sum(verdicts != sorted(verdicts, reverse=True) for verdicts in passes.values()),
        len(passes),
    )
    return {key: _supported_first(candidates[key], verdicts) for key, verdicts in passes.items()}


def _supported_first(candidates: Sequence[Candidate], passes: Sequence[bool]) -> list[Candidate]:
    raised = (
        replace(candidate, quality=candidate.quality + _ABOVE_ANY_QUALITY * passed)
        for candidate, passed in zip(candidates, passes, strict=True)
    )
    return sorted(raised, key=lambda candidate: -candidate.quality)
