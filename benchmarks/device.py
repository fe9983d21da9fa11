"""Whether a device gives the CPU's results on tiny random models. It exits with 1 if not.

The device takes the padded path, even if it is a CPU. `benchmarks.gpu` also measures its speed.
"""

import argparse
import json
import logging
import os
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
import transformers
from torch import Tensor

import core
from core.console import prepare_process
from core.errors import first_line
from core.models.hardware import Hardware, choose_device
from core.models.seq2seq.model import load_model
from core.probe.tagger import TAGS
from tests import tiny_models
from tests.tiny_models import SENTENCES
from training.summarizer.candidates import Candidate
from training.summarizer.model import Seq2SeqModel
from training.summarizer.objective import TokenizedExample, batch_losses
from training.summarizer.recipe import Recipe, load_recipe

log = logging.getLogger(__name__)

Check = Callable[[], float]  # the size of a difference, or the share of results that differ


def differing(results: Callable[[str], Sequence[object]], device: str) -> float:
    """Return the share of the results that differ between the device and the packed CPU path."""
    with patch.dict(os.environ, SUMMLAB_PADDED="1"):
        found = results(device)
    with patch.dict(os.environ, SUMMLAB_PADDED="0"):
        pairs = list(zip(found, results("cpu"), strict=True))
    return sum(ours != theirs for ours, theirs in pairs) / len(pairs)


def relative_gap(ours: Tensor, theirs: Tensor) -> float:
    return float((ours - theirs).norm() / theirs.norm())


def invented(chance: random.Random, source: int, summary: int, words: int) -> TokenizedExample:
    """Return a reference, 16 candidates and 2 negatives, of 70% to 130% of the length `summary`."""

    def tokens(length: float) -> list[int]:
        return [0, *(chance.randrange(5, words) for _ in range(int(length))), 2]

    targets = [tokens(summary * chance.uniform(0.7, 1.3)) for _ in range(19)]
    ranked = [Candidate("", 50 - rank, 50 - rank) for rank in range(16)]
    document = tokens(source * chance.uniform(0.9, 1.1))
    return TokenizedExample(document, targets, ranked, chance.getrandbits(30))


def autocast(hardware: Hardware) -> torch.autocast:
    kind, is_on = torch.device(hardware.device).type, hardware.precision == "bf16"
    return torch.autocast(kind, torch.bfloat16, enabled=is_on)


def tiny_gradient(recipe: Recipe, hardware: Hardware, together: bool = True) -> Tensor:
    """Return the gradient of two documents, in one pass or in two."""
    learner, chance = Seq2SeqModel(recipe, hardware), random.Random(0)
    generator = torch.Generator().manual_seed(0)
    for weight in learner.weights.values():  # LoRA starts at zero, which would hide half of it
        weight.data += 0.05 * torch.randn(weight.shape, generator=generator).to(weight.device)
    batch = [invented(chance, 40, 12, tiny_models.VOCABULARY) for _ in range(2)]
    with autocast(hardware):
        passes = [batch] if together else [[example] for example in batch]
        totals = [t["total"] for part in passes for t in batch_losses(learner.model, recipe, part)]
    parts = torch.autograd.grad(totals, list(learner.weights.values()))
    return torch.cat([part.flatten() for part in parts]).cpu()


def checks(folder: Path, device: str) -> Iterator[tuple[str, Check, float]]:
    """Yield each check's name, what it measures, and the most that this may be."""
    writers = {k: tiny_models.save_seq2seq(folder / k, k) for k in ("bart", "pegasus", "t5")}
    classifier = transformers.AutoModelForSequenceClassification
    kinds: dict[str, tuple[Any, ...]] = {
        "masked_lm": (transformers.AutoModelForMaskedLM,),
        "fluency_model": (transformers.AutoModelForCausalLM,),
        "entailment_model": (classifier, ["no", "entailment"], [0.0, 99.0]),
        "victim": (classifier, ["positive", "negative"]),
        "tagger": (transformers.AutoModelForTokenClassification, TAGS),
    }
    berts = {name: tiny_models.save_bert(folder / name, *kind) for name, kind in kinds.items()}
    victim, tagger = berts.pop("victim"), berts.pop("tagger")

    def searches(name: str, on: str) -> list[object]:
        model = load_model(name, Hardware(on, "fp32"))
        sources = [model.source(model.encode(text)) for text in SENTENCES[:3]]
        diverse = replace(model.rules, beams=1, groups=4, diversity_penalty=1.0)
        found = (model.search(sources, [rules] * 3) for rules in (model.rules, diverse))
        return [done.tokens for batch in found for groups in batch for done in groups]

    def attacks(on: str) -> list[object]:
        options = core.AttackOptions(
            preset="guarded", top_k=4, max_queries=12, similarity_model=berts["masked_lm"], **berts
        )
        judge = core.load_victim(victim, precision="fp32", device=on)
        writer = core.load_summarizer(writers["bart"], precision="fp32", device=on)
        paper = replace(options, preset="paper")
        made: list[Any] = [
            *(core.attack_classifier(SENTENCES[0], judge, o, device=on) for o in (options, paper)),
            core.attack_summarizer(" ".join(SENTENCES[:3]), writer, paper, device=on),
        ]
        return [(attack.status, attack.adversarial, attack.queries) for attack in made]

    def probes(on: str) -> list[object]:
        sentence, options = (
            "The film was good but the story was bad.",
            core.ProbeOptions(tagger=tagger, check=False, similarity_model=berts["masked_lm"]),
        )
        made = core.make_probes(sentence, "film", options, device=on).probes
        questions = [(probe.sentence, *probe.target.span) for probe in made]
        return [questions, *core.load_aspect_model(victim, device=on).predict(questions)]

    for kind, name in writers.items():
        yield f"search_{kind}", partial(differing, partial(searches, name), device), 0
    yield "attacks", partial(differing, attacks, device), 0
    yield "probes", partial(differing, probes, device), 0

    def gap(ours: Sequence[Any], theirs: Sequence[Any]) -> float:
        return relative_gap(tiny_gradient(*ours), tiny_gradient(*theirs))

    exact, cpu = Hardware(device, "fp32", padded=True), Hardware("cpu", "fp32", padded=False)
    lora = load_recipe("few-shot", model=writers["bart"])
    full = replace(lora, model=writers["pegasus"], lora_rank=0, train_encoder=True)
    for name, recipe in (("lora", lora), ("full", full)):
        dropping = replace(recipe, dropout=0.1)
        saving = replace(dropping, candidate_batch_size=8, activation_checkpointing=True)
        smooth = replace(recipe, fine_weight=0)  # rounding can flip a hinge
        yield f"step_{name}", partial(gap, (recipe, exact), (recipe, cpu, False)), 1e-3
        yield f"step_{name}_recomputed", partial(gap, (saving, exact), (dropping, exact)), 1e-3
        rough = smooth, replace(exact, precision="bf16")
        yield f"step_{name}_bf16", partial(gap, rough, (smooth, cpu)), 0.2


def run_checks(folder: Path, device: str) -> dict[str, dict[str, Any]]:
    """Return each check's outcome. One that raises is recorded, so that the others still run."""
    results: dict[str, dict[str, Any]] = {}
    for name, check, most in checks(folder, device):
        try:
            results[name] = {"passes": (found := check()) <= most, "difference": found}
        except Exception as error:
            log.exception("The check %s raised an error.", name)
            results[name] = {"passes": False, "error": first_line(error)}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    prepare_process()
    with TemporaryDirectory() as folder:
        results = run_checks(Path(folder), choose_device(parser.parse_args().device))
    print(json.dumps(results, indent=1))
    sys.exit(not all(check["passes"] for check in results.values()))


if __name__ == "__main__":
    main()
