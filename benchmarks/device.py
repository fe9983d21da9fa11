"""Whether a device gives the CPU's results on tiny models, and its speed at BART-large's size.

It needs no network, since all weights are random. It exits with 1 if a check fails.
"""

import argparse
import logging
import os
import random
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import torch
import transformers
from torch import Tensor

import core
from benchmarks.report import RESULTS, ratio_of_sums, save_report
from benchmarks.training_step import repeated_encoder_losses
from core.console import prepare_process
from core.errors import first_line
from core.metrics.intervals import estimate
from core.models.cache import MODELS, release_free_memory
from core.models.hardware import Hardware, choose_device, choose_hardware, has_fast_bf16
from core.probe.tagger import TAGS
from core.summarize.engine.model import load_model
from tests import tiny_models
from tests.tiny_models import SENTENCES
from training.summarizer.candidates import Candidate
from training.summarizer.model import Seq2SeqModel
from training.summarizer.objective import TokenizedExample, batch_losses, example_losses
from training.summarizer.recipe import Recipe, load_recipe

log = logging.getLogger(__name__)

_SOURCE, _SUMMARY, _VOCABULARY = 800, 80, 50264  # tokens, as for a news article
_MOST_ROUNDS = 20
# Roughly what one round of all four timings takes at full size, and the authors' form alone.
_ROUND_FLOP, _STEP_BYTES = 1e13, 10e9

Check = Callable[[], float]  # the size of a difference, or the share of results that differ
Timed = Callable[[TokenizedExample], object]


def differing(results: Callable[[str], Sequence[object]], device: str) -> float:
    pairs = list(zip(results(device), results("cpu"), strict=True))
    return sum(ours != theirs for ours, theirs in pairs) / len(pairs)


def relative_gap(ours: Tensor, theirs: Tensor) -> float:
    return float((ours - theirs).norm() / theirs.norm())


def invented(chance: random.Random, source: int, summary: int, words: int) -> TokenizedExample:
    """A reference, 16 candidates and 2 negatives, of 70% to 130% of the length `summary`."""

    def tokens(length: float) -> list[int]:
        return [0, *(chance.randrange(5, words) for _ in range(int(length))), 2]

    targets = [tokens(summary * chance.uniform(0.7, 1.3)) for _ in range(19)]
    ranked = [Candidate("", 50 - place, 50 - place) for place in range(16)]
    document = tokens(source * chance.uniform(0.9, 1.1))
    return TokenizedExample(document, targets, ranked, chance.getrandbits(30))


def autocast(hardware: Hardware) -> torch.autocast:
    kind, is_on = torch.device(hardware.device).type, hardware.precision == "bf16"
    return torch.autocast(kind, torch.bfloat16, enabled=is_on)


def tiny_gradient(recipe: Recipe, hardware: Hardware, together: bool = True) -> Tensor:
    """Of two documents, in one pass or in two."""
    learner, chance = Seq2SeqModel(recipe, hardware), random.Random(0)
    generator = torch.Generator().manual_seed(0)
    for weight in learner.weights.values():  # LoRA starts at zero, which would hide half of it
        weight.data += 0.05 * torch.randn(weight.shape, generator=generator).to(weight.device)
    batch = [invented(chance, 40, 12, tiny_models.VOCABULARY) for _ in range(2)]
    with autocast(hardware):
        passes = [batch] if together else [[own] for own in batch]
        totals = [t["total"] for own in passes for t in batch_losses(learner.model, recipe, own)]
    parts = torch.autograd.grad(totals, list(learner.weights.values()))
    return torch.cat([part.flatten() for part in parts]).cpu()


def checks(folder: Path, device: str) -> Iterator[tuple[str, Check, float]]:
    """Each check's name, what it measures, and the most that this may be."""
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

    exact, cpu = Hardware(device, "fp32"), Hardware("cpu", "fp32")
    lora = load_recipe("few-shot", model=writers["bart"])
    full = replace(lora, model=writers["pegasus"], lora_rank=0, train_encoder=True)
    for name, recipe in (("lora", lora), ("full", full)):
        dropping = replace(recipe, dropout=0.1)
        saving = replace(dropping, candidate_batch_size=8, activation_checkpointing=True)
        smooth = replace(recipe, fine_weight=0)  # rounding can flip a hinge
        yield f"step_{name}", partial(gap, (recipe, exact), (recipe, cpu, False)), 1e-3
        yield f"step_{name}_recomputed", partial(gap, (saving, exact), (dropping, exact)), 1e-3
        rough = smooth, Hardware(device, "bf16")
        yield f"step_{name}_bf16", partial(gap, rough, (smooth, cpu)), 0.2


def run_checks(folder: Path, device: str) -> dict[str, dict[str, Any]]:
    """One that raises is recorded, so that a single run on a borrowed machine tells all."""
    results: dict[str, dict[str, Any]] = {}
    for name, check, most in checks(folder, device):
        try:
            results[name] = {"passes": (found := check()) <= most, "difference": found}
        except Exception as error:
            log.exception("The check %s raised an error.", name)
            results[name] = {"passes": False, "error": first_line(error)}
    return results


def save_large(folder: Path, layers: int, width: int) -> str:
    sizes = {"layers": layers, "attention_heads": max(1, width // 64), "ffn_dim": 4 * width}
    sides = {f"{side}_{k}": size for side in ("encoder", "decoder") for k, size in sizes.items()}
    config = transformers.BartConfig(vocab_size=_VOCABULARY, d_model=width, **sides)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    model.generation_config.update(num_beams=4, no_repeat_ngram_size=3, forced_bos_token_id=0)
    model.save_pretrained(folder)
    tiny_models.save_tokenizer(folder, "<s> $A </s>")
    return str(folder)


def seconds_of(work: Callable[[], object], device: str) -> float:
    wait = getattr(torch, torch.device(device).type).synchronize
    release_free_memory()
    wait()
    began = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - began


def share_that_fits(device: str, seconds: float, model_share: float) -> float:
    """Of the usual lengths: what allows three rounds, and the authors' step within memory."""
    square = torch.ones(1536, 1536, device=device)
    fastest = min(seconds_of(partial(torch.mm, square, square), device) for _ in range(3))
    flops, is_cuda = 2 * len(square) ** 3 / fastest, square.is_cuda
    free = torch.cuda.mem_get_info(device)[0] if is_cuda else psutil.virtual_memory().available
    by_time, by_memory = seconds * flops / (3 * _ROUND_FLOP), 0.7 * free / _STEP_BYTES
    return max(0.1, min(1, min(by_time, by_memory) / model_share))


def race(
    systems: Mapping[str, Timed], lengths: tuple[int, int], device: str, deadline: float
) -> dict[str, Any]:
    """Two systems take turns on new lengths, for as long as another round is sure to fit."""
    chance, longest = random.Random(0), 0.0
    times: dict[str, list[float]] = {name: [] for name in systems}
    peaks = dict.fromkeys(systems, 0)
    for work in systems.values():
        work(invented(chance, 16, 4, _VOCABULARY))  # warms up
    for _ in range(_MOST_ROUNDS):
        example = invented(chance, *lengths, _VOCABULARY)
        for name, work in systems.items():
            if is_cuda := device.startswith("cuda"):
                torch.cuda.reset_peak_memory_stats(device)
            times[name].append(seconds_of(partial(work, example), device))
            peaks[name] = max(peaks[name], is_cuda and torch.cuda.max_memory_allocated(device))
        longest = max(longest, sum(own[-1] for own in times.values()))
        if time.monotonic() + 1.3 * longest > deadline:
            break
    ours, theirs = times.values()
    return {
        "seconds": {name: estimate(own).to_dict() for name, own in times.items()},
        "speedup": ratio_of_sums(theirs, ours),
        **({"peak_gpu_gb": {name: peak / 1e9 for name, peak in peaks.items()}} if is_cuda else {}),
    }


def searchers(name: str, hardware: Hardware, length: int) -> dict[str, Timed]:
    """Both write exactly `length` tokens, since random weights would never stop."""
    ours = load_model(name, hardware)
    rules = replace(ours.rules, min_length=length, max_length=length)
    dtype = torch.bfloat16 if hardware.precision == "bf16" else torch.float32
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=dtype)
    theirs.to(hardware.device)

    def generate(example: TokenizedExample) -> object:
        source = torch.tensor([example.source], device=hardware.device)
        return theirs.generate(source, min_length=length, max_length=length)

    return {"summlab": lambda example: ours.search([example.source], [rules]), "generate": generate}


def steppers(recipe: Recipe, hardware: Hardware) -> dict[str, Timed]:
    learner = Seq2SeqModel(recipe, hardware)

    def step(losses: Callable[..., dict[str, Tensor]], model: Any, example: Any) -> object:
        with autocast(hardware):
            total = losses(model, recipe, example)["total"]
        return torch.autograd.grad(total, list(learner.weights.values()))

    return {
        "summlab": partial(step, example_losses, learner.model),
        "repeated": partial(step, repeated_encoder_losses, learner),
    }


def timings(folder: Path, device: str, arguments: Any, deadline: float) -> dict[str, Any]:
    name = save_large(folder, arguments.layers, arguments.width)
    model_share = arguments.layers / 12 * arguments.width / 1024
    # A fifth of the time that is left goes on loading and warming up.
    share = share_that_fits(device, 0.8 * (deadline - time.monotonic()), model_share)
    lengths = round(share * _SOURCE), round(share * _SUMMARY)
    searching = choose_hardware(device)
    halfway = (time.monotonic() + deadline) / 2
    search = race(searchers(name, searching, lengths[1]), lengths, device, halfway)
    MODELS.clear()
    training = Hardware(device, "bf16" if has_fast_bf16(device) else "fp32")
    recipe = load_recipe(arguments.recipe, model=name, dropout=0.0)
    step = race(steppers(recipe, training), lengths, device, deadline)
    return {
        "model": {"layers": arguments.layers, "width": arguments.width},
        "tokens": dict(zip(("source", "summary"), lengths, strict=True)),
        "search": {"precision": searching.precision, **search},
        "step": {"precision": training.precision, "recipe": arguments.recipe, **step},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--minutes", type=float, default=8, help="lengths and repeats fit in this")
    parser.add_argument("--layers", type=int, default=12, help="0 runs only the checks")
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument(
        "--recipe", default="few-shot", help="of the step; cnndm trains all weights"
    )
    parser.add_argument("--out", type=Path, default=RESULTS, help="a folder")
    arguments = parser.parse_args()
    spent = time.time() - psutil.Process().create_time()  # on imports
    deadline = time.monotonic() + 0.9 * 60 * arguments.minutes - spent
    prepare_process()
    transformers.logging.disable_progress_bar()
    device = choose_device(arguments.device)
    kind = torch.device(device).type
    figures: dict[str, Any] = {
        "device": torch.cuda.get_device_name(device) if kind == "cuda" else kind
    }
    with TemporaryDirectory() as folder:
        os.environ["SUMMLAB_WEIGHTS_DIR"] = folder  # these models must not push out the user's
        figures["checks"] = run_checks(Path(folder), device)
        try:
            if arguments.layers:
                figures |= timings(Path(folder, "large"), device, arguments, deadline)
        finally:
            save_report(f"device_{kind}", figures, ["peft"], arguments.out)
    sys.exit(not all(check["passes"] for check in figures["checks"].values()))


if __name__ == "__main__":
    main()
