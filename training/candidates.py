"""Ranked candidates for each document, cached in a folder that any number of processes fill."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from accelerate import Accelerator

from core.console import progress_bar
from core.data.journal import append_to_journal, read_journal, write_atomically
from core.errors import InputError
from core.metrics.catalog import ScoreOptions, load_metric
from core.metrics.rouge import rouge
from core.models.hardware import choose_hardware
from core.models.loading import revision
from core.summarize.candidates import diverse_candidates
from core.summarize.catalog import locate
from core.summarize.engine.model import load_model
from training.examples import Example
from training.recipe import Recipe

log = logging.getLogger(__name__)

FORMAT = 1
_DOCUMENTS_AT_ONCE = 4


@dataclass(frozen=True)
class Candidate:
    text: str
    quality: float  # by the recipe's ranking metric
    rouge1: float


def sort_by_quality(texts: Sequence[str], reference: str, metric: str) -> list[Candidate]:
    """The distinct, non-empty texts, best first."""

    def rate(text: str) -> Candidate:
        if metric.startswith("rouge"):
            scores = rouge(text, reference, ("rouge1", metric))
            return Candidate(text, scores[metric], scores["rouge1"])
        measured = measure({"prediction": text, "reference": reference})[metric]
        return Candidate(text, measured or 0.0, rouge(text, reference, ("rouge1",))["rouge1"])

    if not metric.startswith("rouge"):
        measure = load_metric(metric, ScoreOptions()).measure
    return sorted(map(rate, dict.fromkeys(filter(None, texts))), key=lambda c: -c.quality)


def ensure_candidates(
    examples: Sequence[Example], recipe: Recipe, folder: Path, accelerator: Accelerator
) -> dict[str, list[Candidate]]:
    """Each example's candidates by its key. Only those that the folder lacks are made."""
    with accelerator.main_process_first():
        claim_folder(folder, recipe)
    cached = read_candidates(folder)
    missing = list({e.key: e for e in examples if e.key not in cached}.values())
    accelerator.wait_for_everyone()  # all must see the same gaps before any is filled
    if missing:
        _make(
            missing[accelerator.process_index :: accelerator.num_processes],
            recipe,
            folder,
            accelerator,
        )
        accelerator.wait_for_everyone()
        cached = read_candidates(folder)
    ranked = [cached[example.key] for example in examples]
    log.info(
        "Candidates for %d documents (%d new): %.1f distinct of %d, the best at ROUGE-1 %.1f.",
        len(examples),
        len(missing),
        fmean(map(len, ranked)),
        recipe.candidates,
        fmean(max((c.rouge1 for c in candidates), default=0) for candidates in ranked),
    )
    return cached


def read_candidates(folder: Path) -> dict[str, list[Candidate]]:
    return {
        row["key"]: [Candidate(**candidate) for candidate in row["candidates"]]
        for shard in sorted(folder.glob("shard-*.jsonl"))
        for row in read_journal(shard)
    }


def claim_folder(folder: Path, recipe: Recipe) -> None:
    """Record the settings, or refuse a folder that was filled under others."""
    names = ("candidates", "diversity_penalty", "rank_by", "source_tokens", "lowercase")
    settings = {"format": FORMAT, "revision": revision(locate(recipe.model))}
    settings.update({name: getattr(recipe, name) for name in names})
    path = folder / "settings.json"
    if not any(folder.glob("shard-*.jsonl")):
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps({"model": recipe.model, **settings}, indent=2).encode())
    stored = json.loads(path.read_text()) if path.exists() else {}
    for name, value in settings.items():
        if stored.get(name) != value:
            raise InputError(
                f"The candidates in {folder} were made with {name} {stored.get(name)}, "
                f"not {value}: choose another folder."
            )


def candidate_row(
    example: Example, texts: Sequence[str], metric: str, made_on: str
) -> dict[str, Any]:
    ranked = sort_by_quality(texts, example.reference, metric)
    return {
        "id": example.id,
        "key": example.key,
        "hardware": made_on,
        "candidates": [asdict(candidate) for candidate in ranked],
    }


def _make(
    examples: Sequence[Example], recipe: Recipe, folder: Path, accelerator: Accelerator
) -> None:
    model = load_model(
        locate(recipe.model), choose_hardware(str(accelerator.device), recipe.precision)
    )
    made_on = f"{model.hardware.device}:{model.hardware.precision}"
    shard = folder / f"shard-{accelerator.process_index}.jsonl"
    with progress_bar("Candidates", accelerator.is_main_process) as progress:
        for first in range(0, len(examples), _DOCUMENTS_AT_ONCE):
            batch = examples[first : first + _DOCUMENTS_AT_ONCE]
            documents = [e.document.lower() if recipe.lowercase else e.document for e in batch]
            found = diverse_candidates(
                model, documents, recipe.candidates, recipe.diversity_penalty, recipe.source_tokens
            )
            pairs = zip(batch, found, strict=True)
            append_to_journal(
                shard, [candidate_row(e, t, recipe.rank_by, made_on) for e, t in pairs]
            )
            progress(first + len(batch), len(examples))
