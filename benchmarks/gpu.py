"""A device's speed at five jobs, each beside plain transformers at its best batch size.

It needs no network: the weights are random, in the shapes of BART-large, DeBERTa-v3-large and
BERT-base, and the lengths are fixed. Both sides first do each job on tiny models in fp32, where
they must agree. It exits with 1 if they do not, or if a check of `benchmarks.device` fails.
"""

import argparse
import logging
import os
import random
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

import core
from benchmarks.device import autocast, invented, run_checks
from benchmarks.report import RESULTS, ratio_of_sums, save_report
from benchmarks.training_step import repeated_encoder_losses
from core.console import prepare_process
from core.errors import first_line, is_out_of_memory
from core.faithfulness.network import CheckerNetwork, Pair, extra_tensors
from core.metrics.intervals import estimate
from core.models.batching import Batcher
from core.models.cache import MODELS
from core.models.hardware import Hardware, choose_hardware, has_fast_bf16
from core.models.seq2seq.model import load_model
from core.models.weights import weights_from
from tests import tiny_models
from training.summarizer.model import Seq2SeqModel
from training.summarizer.objective import TokenizedExample, batch_losses
from training.summarizer.recipe import load_recipe

log = logging.getLogger(__name__)

_BATCH_SIZES = (1, 4, 8, 16, 32, 64, 128)  # that transformers is tried at
_MOST_GAP = 1e-3  # between the two sides' results, as a share of their size


@dataclass(frozen=True)
class Shapes:
    layers: int = 12  # in each of BART's stacks and in BERT. DeBERTa has twice as many.
    width: int = 1024  # BERT has three quarters of it.
    vocabulary: int = 50264
    source_tokens: int = 800
    summary_tokens: int = 80
    rows: int = 32
    spread: float = 0.02  # of the random weights


TINY = Shapes(1, 64, 1000, source_tokens=24, summary_tokens=6, rows=2, spread=0.2)


class Job(NamedTuple):
    """Each side takes a list of items, and returns numbers that the other side should match."""

    items: Sequence[Any]
    ours: Callable[[Sequence[Any]], Tensor]
    theirs: Callable[[Sequence[Any]], Tensor]
    batch_sizes: Sequence[int] = _BATCH_SIZES
    is_comparable: bool = True


def save_bart(folder: Path, shapes: Shapes) -> str:
    name, width = folder / "bart", shapes.width
    if not name.exists():
        sizes = {"layers": shapes.layers, "attention_heads": width // 64, "ffn_dim": 4 * width}
        sides = {f"{side}_{k}": n for side in ("encoder", "decoder") for k, n in sizes.items()}
        config = transformers.BartConfig(
            vocab_size=shapes.vocabulary, d_model=width, init_std=shapes.spread, **sides
        )
        model = transformers.AutoModelForSeq2SeqLM.from_config(config)
        model.generation_config.update(num_beams=4, no_repeat_ngram_size=3, forced_bos_token_id=0)
        model.save_pretrained(name)
        tiny_models.save_tokenizer(name, "<s> $A </s>")
    return str(name)


def save_encoder(name: Path, auto_class: Any, like: str, shapes: Shapes, **changes: Any) -> str:
    """Save a model with the tokenizer and design of the tiny one at `like`, in these shapes."""
    config = transformers.AutoConfig.from_pretrained(
        like,
        hidden_size=shapes.width,
        intermediate_size=4 * shapes.width,
        num_hidden_layers=shapes.layers,
        num_attention_heads=max(1, shapes.width // 64),
        max_position_embeddings=512,
        initializer_range=shapes.spread,
        **changes,
    )
    auto_class.from_config(config).save_pretrained(name)
    transformers.AutoTokenizer.from_pretrained(like).save_pretrained(name)
    return str(name)


def plain(auto_class: Any, name: str, hardware: Hardware) -> Any:
    dtype = torch.bfloat16 if hardware.precision == "bf16" else torch.float32
    return auto_class.from_pretrained(name, dtype=dtype).to(hardware.device).requires_grad_(False)


def random_tokens(count: int, length: int, vocabulary: int) -> list[list[int]]:
    return torch.randint(5, vocabulary, (count, length)).tolist()


def search_job(folder: Path, shapes: Shapes, hardware: Hardware, candidates: int = 0) -> Job:
    """transformers has no diverse beam search, so for candidates it returns as many beams."""
    name, length = save_bart(folder, shapes), shapes.summary_tokens
    model = load_model(name, hardware)
    other = plain(transformers.AutoModelForSeq2SeqLM, name, hardware)
    # Random weights would never stop.
    rules, settings = replace(model.rules, min_length=length, max_length=length), {}
    if candidates:
        rules = replace(rules, beams=1, groups=candidates, diversity_penalty=1.0)
        settings = {"num_beams": candidates, "num_return_sequences": candidates}

    def ours(sources: Sequence[list[int]]) -> Tensor:
        found = model.search(sources, [rules] * len(sources))
        return torch.tensor([best.tokens for best, *_ in found])

    def theirs(sources: Sequence[list[int]]) -> Tensor:
        tokens = torch.tensor(sources, device=hardware.device)
        return other.generate(tokens, min_length=length, max_length=length, **settings).cpu()

    sources = random_tokens(shapes.rows, shapes.source_tokens, shapes.vocabulary)
    return Job(sources, ours, theirs, is_comparable=not candidates)


def checker_job(folder: Path, shapes: Shapes, hardware: Hardware) -> Job:
    """Four claims for each row, each with evidence of a quarter of a source's length."""
    kind = transformers.AutoModelForSequenceClassification
    like = tiny_models.save_deberta(folder / "small", tiny_models.save_bert(folder / "words", kind))
    deep = replace(shapes, layers=2 * shapes.layers)
    name = save_encoder(folder / "deberta", kind, like, deep, pooler_hidden_size=shapes.width)
    network = CheckerNetwork(
        weights_from(name, kind.from_pretrained(name), hardware, extra_tensors)
    )
    other = plain(kind, name, hardware)

    @torch.inference_mode()
    def ours(rows: Sequence[list[int]]) -> Tensor:
        pairs, work = [Pair(row, [], []) for row in rows], partial(network.logits, low_rank={})
        found = Batcher(hardware.batch_tokens).map(work, pairs, list(map(len, rows)))
        return torch.stack([logits[0] for logits in found]).sigmoid()

    def theirs(rows: Sequence[list[int]]) -> Tensor:
        return other(torch.tensor(rows, device=hardware.device)).logits.softmax(1)[:, 1].cpu()

    rows = random_tokens(4 * shapes.rows, shapes.source_tokens // 4, other.config.vocab_size)
    return Job(rows, ours, theirs)


def attack_job(folder: Path, shapes: Shapes, hardware: Hardware) -> Job:
    """BERT-Attack. The other side's victim is a function, so it has one row in flight."""
    kind = transformers.AutoModelForSequenceClassification
    like = tiny_models.save_bert(folder / "like", kind, ["bad", "good"])
    base = replace(shapes, width=shapes.width * 3 // 4)
    name = save_encoder(folder / "victim", kind, like, base)
    helper = save_encoder(folder / "masked", transformers.AutoModelForMaskedLM, like, base)
    other, tokenizer = plain(kind, name, hardware), transformers.AutoTokenizer.from_pretrained(name)
    options = core.AttackOptions(
        preset="paper", max_queries=shapes.summary_tokens, masked_lm=helper, similarity_model=like
    )

    def function(texts: list[str]) -> list[list[float]]:
        inputs = tokenizer(texts, padding=True, return_tensors="pt").to(hardware.device)
        return other(**inputs).logits.double().softmax(1).tolist()

    def attack(victim: Any, texts: Sequence[str]) -> Tensor:
        report = core.attack_file(
            [{"text": text} for text in texts],
            victim=victim,
            task="classify",
            options=options,
            precision=hardware.precision,
            device=hardware.device,
        )
        return torch.tensor([list(row["before"].values()) for row in report.rows])

    texts = random.Random(0).choices(tiny_models.SENTENCES, k=shapes.rows)
    return Job(texts, partial(attack, name), partial(attack, function), [shapes.rows])


def step_job(folder: Path, shapes: Shapes, hardware: Hardware) -> Job:
    """The other side is the authors' form: a document at a time, repeated for each candidate."""
    if hardware.precision == "int8":
        hardware = replace(hardware, precision="bf16" if has_fast_bf16("cpu") else "fp32")
    recipe = load_recipe("few-shot", model=save_bart(folder, shapes), dropout=0.0)
    learner, chance = Seq2SeqModel(recipe, hardware), random.Random(0)

    def learn(is_ours: bool, batch: Sequence[TokenizedExample]) -> Tensor:
        with autocast(hardware):
            if is_ours:
                found = batch_losses(learner.model, recipe, batch)
            else:
                found = [repeated_encoder_losses(learner, recipe, example) for example in batch]
        totals = torch.stack([terms["total"] for terms in found])
        totals.sum().backward()
        return totals.detach().cpu()

    def ours(batch: Sequence[TokenizedExample]) -> Tensor:
        lengths = [example.kept_tokens(recipe) for example in batch]
        return torch.stack(Batcher(hardware.batch_tokens).map(partial(learn, True), batch, lengths))

    sizes = shapes.source_tokens, shapes.summary_tokens, shapes.vocabulary
    examples = [invented(chance, *sizes) for _ in range(min(shapes.rows, recipe.batch_size))]
    return Job(examples, ours, partial(learn, False), [1])


JOBS: dict[str, Callable[[Path, Shapes, Hardware], Job]] = {
    "search": search_job,
    "16_candidates": partial(search_job, candidates=16),
    "checker": checker_job,
    "attack": attack_job,
    "simmcs_step": step_job,
}


def agreement(job: Job) -> dict[str, Any]:
    ours, theirs = job.ours(job.items).double(), job.theirs(job.items).double()
    if not job.is_comparable:
        return {}
    gap = float((ours - theirs).abs().max() / theirs.abs().max())
    return {"passes": gap < _MOST_GAP, "difference": gap}


def race(job: Job, device: str, rounds: int) -> dict[str, Any]:
    """Find transformers' best batch size, and then let the two sides take turns."""

    def seconds(work: Callable[[Sequence[Any]], Tensor], size: int) -> float:
        began = time.perf_counter()
        for first in range(0, len(job.items), size):
            work(job.items[first : first + size])
        getattr(torch, torch.device(device).type).synchronize()
        return time.perf_counter() - began

    count, tried = len(job.items), {}
    for work in (job.ours, job.theirs):
        work(job.items[:1])  # warms up
    for size in sorted({min(size, count) for size in job.batch_sizes}):
        try:
            tried[size] = seconds(job.theirs, size)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            break
    best = min(tried, key=tried.__getitem__)
    times = [(seconds(job.ours, count), seconds(job.theirs, best)) for _ in range(rounds)]
    ours, theirs = zip(*times, strict=True)
    return {
        "items": count,
        "items_a_second": estimate([count / took for took in ours]).to_dict(),
        "transformers_batch_size": best,
        "speedup": ratio_of_sums(theirs, ours),
    }


def measure(
    folder: Path, shapes: Shapes, hardware: Hardware, judge: Callable[[Job], dict[str, Any]]
) -> dict[str, dict[str, Any]]:
    """Return what `judge` makes of each job. An error is recorded, so that the others still run."""
    figures: dict[str, dict[str, Any]] = {}
    for name, make_job in JOBS.items():
        torch.manual_seed(0)
        try:
            figures[name] = judge(make_job(folder, shapes, hardware))
        except Exception as error:
            log.exception("The job %s raised an error.", name)
            figures[name] = {"passes": False, "error": first_line(error)}
        MODELS.clear()
        print(name, figures[name], file=sys.stderr)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--layers", type=int, default=Shapes.layers)
    parser.add_argument("--rows", type=int, default=Shapes.rows)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=RESULTS, help="a folder")
    arguments = parser.parse_args()
    prepare_process()
    transformers.logging.disable_progress_bar()
    hardware = choose_hardware(arguments.device)
    shapes, device = Shapes(layers=arguments.layers, rows=arguments.rows), hardware.device
    kind, exact = torch.device(device).type, Hardware(device, "fp32", padded=True)
    with TemporaryDirectory() as name:
        os.environ["SUMMLAB_WEIGHTS_DIR"] = name  # these models must not push out the user's
        timing = partial(race, device=device, rounds=arguments.rounds)
        outcomes = {
            "checks": run_checks(Path(name, "checks"), device),
            "agreement": measure(Path(name, "tiny"), TINY, exact, agreement),
            "speed": measure(Path(name, "large"), shapes, hardware, timing),
        }
    card = torch.cuda.get_device_name(device) if kind == "cuda" else kind
    about = {"device": card, "precision": hardware.precision, "shapes": asdict(shapes)}
    save_report(f"gpu_{kind}", about | outcomes, ["peft"], arguments.out)
    sys.exit(any(r.get("passes") is False for part in outcomes.values() for r in part.values()))


if __name__ == "__main__":
    main()
