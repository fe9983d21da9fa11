"""Ranked candidates for each document, cached in a folder that any number of processes fill."""

import json
import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NoReturn

from accelerate import Accelerator

from core.console import progress_bar
from core.data.journal import write_atomically
from core.errors import InputError
from core.metrics.registry import ScoreOptions, load_metric
from core.metrics.rouge import rouge
from core.models.hardware import Hardware, choose_hardware
from core.models.loading import revision
from core.models.names import weights_of
from core.models.seq2seq.model import load_model
from core.runs.migrations import upgrade_candidate_settings
from core.runs.rows import FORMAT
from core.runs.store import Store
from core.summarize.candidates import diverse_candidates
from training.dry_run import Rehearsed, seconds_each
from training.processes import one_writer
from training.summarizer.examples import Example
from training.summarizer.recipe import Recipe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    text: str
    quality: float  # by the recipe's ranking metric
    rouge1: float


def sort_by_quality(
    texts: Sequence[str], reference: str, metric: str, device: str = "auto"
) -> list[Candidate]:
    """Return the distinct, non-empty texts, best first."""

    def rate(text: str) -> Candidate:
        if metric.startswith("rouge"):
            scores = rouge(text, reference, ("rouge1", metric))
            return Candidate(text, scores[metric], scores["rouge1"])
        measured = measure({"prediction": text, "reference": reference})[metric]
        return Candidate(text, measured or 0.0, rouge(text, reference, ("rouge1",))["rouge1"])

    if not metric.startswith("rouge"):
        measure = load_metric(metric, ScoreOptions(device=device)).measure
    return sorted(map(rate, dict.fromkeys(filter(None, texts))), key=lambda c: -c.quality)


def ensure_candidates(
    examples: Sequence[Example], recipe: Recipe, folder: Path, accelerator: Accelerator
) -> dict[str, list[Candidate]]:
    """Return each example's candidates by its key. Only those that the folder lacks are made."""
    folder.mkdir(parents=True, exist_ok=True)
    by_key, store = {example.key: example for example in examples}, Store(folder)
    missing = by_key.keys() - store.rows.keys()

    hardware = choose_hardware(str(accelerator.device), recipe.precision)

    def make(keys: Sequence[str]) -> list[dict[str, Any]]:
        model = load_model(weights_of(recipe.model, "summarizer"), hardware)
        model = replace(model, prompt=recipe.prompt or model.prompt)
        batch = [by_key[key] for key in keys]
        documents = [e.document.lower() if recipe.lowercase else e.document for e in batch]
        found = diverse_candidates(
            model, documents, recipe.candidates, recipe.diversity_penalty, recipe.source_tokens
        )
        return [
            candidate_row(*pair, recipe.rank_by, model.hardware)
            for pair in zip(batch, found, strict=True)
        ]

    # Any number of runs may read a folder that lacks nothing.
    with one_writer(folder, accelerator) if missing else nullcontext():
        claim_folder(folder, recipe)
        with progress_bar("Candidates", accelerator.is_main_process) as progress:
            store.fill(by_key, make, hardware.batch_rows, progress, accelerator)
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


def rehearse_candidates(
    examples: Sequence[Example], recipe: Recipe, folder: Path, accelerator: Accelerator
) -> NoReturn:
    """Time the candidates of a few batches, and raise `Rehearsed`."""
    size = Hardware(accelerator.device.type, "fp32").batch_rows * accelerator.num_processes

    def make(batches: int) -> None:
        ensure_candidates(examples[: batches * size], recipe, folder, accelerator)

    seconds = seconds_each(make, len(examples) // size) * max(1, len(examples) / size)
    raise Rehearsed({f"the candidates of {len(examples):,} rows": seconds})


def read_candidates(folder: Path) -> dict[str, list[Candidate]]:
    return {
        key: [Candidate(**candidate) for candidate in row["candidates"]]
        for key, row in Store(folder).rows.items()
    }


def claim_folder(folder: Path, recipe: Recipe) -> None:
    """Record the settings, or refuse a folder that was filled under others."""
    names = ("candidates", "diversity_penalty", "rank_by", "source_tokens", "lowercase")
    settings = {"format": FORMAT, "revision": revision(weights_of(recipe.model, "summarizer"))}
    settings.update({name: getattr(recipe, name) for name in names})
    if recipe.prompt:
        settings["prompt"] = recipe.prompt
    path = folder / "settings.json"
    if not any(folder.glob("shard-*.jsonl")):
        write_atomically(path, json.dumps({"model": recipe.model, **settings}, indent=2).encode())
    stored = json.loads(path.read_text()) if path.exists() else {}
    stored = upgrade_candidate_settings(stored, recipe.model)
    for name, value in settings.items():
        if value != stored.get(name):
            raise InputError(
                f"The candidates in {folder} were made with {name} {stored.get(name)}, "
                f"not {value}: choose another folder."
            )


def candidate_row(
    example: Example, texts: Sequence[str], metric: str, hardware: Hardware
) -> dict[str, Any]:
    ranked = sort_by_quality(texts, example.reference, metric, hardware.device)
    return {
        "id": example.id,
        "hardware": f"{hardware.device}:{hardware.precision}",
        "candidates": [asdict(candidate) for candidate in ranked],
    }
