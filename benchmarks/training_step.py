"""Our training step beside one that repeats the encoder's output for every candidate."""

import argparse
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from benchmarks.report import peak_memory_gb, ratio_of_sums, save_report
from core.console import prepare_process
from core.data.reader import typical_rows
from core.metrics.intervals import estimate
from core.models.cache import MODELS, release_free_memory
from core.models.hardware import Hardware
from core.models.seq2seq.likelihood import token_log_probs
from core.summarize.losses import sample_hidden_keys, sequence_score
from training.loop import start_processes
from training.summarizer.candidates import ensure_candidates
from training.summarizer.examples import pick_negatives, read_examples
from training.summarizer.model import Seq2SeqModel
from training.summarizer.objective import (
    TokenizedExample,
    combine_losses,
    example_losses,
    tokenize_example,
)
from training.summarizer.recipe import Recipe, load_recipe


def repeated_encoder_losses(
    learner: Seq2SeqModel, recipe: Recipe, tokenized: TokenizedExample
) -> dict[str, Tensor]:
    """Return the same losses, through transformers' own forward pass, on a padded batch."""
    generator = torch.Generator().manual_seed(tokenized.seed)
    lengths = [len(target) for target in tokenized.targets]
    hidden_keys = sample_hidden_keys(lengths, recipe.sdsa_rate, generator)
    causal = torch.ones(max(lengths), max(lengths), dtype=torch.bool).tril()
    visible = causal & ~hidden_keys[:, None, None]
    start, device = learner.model.rules.start_token, learner.transformer.device
    inputs = [torch.tensor([start, *target[:-1]]) for target in tokenized.targets]
    source = torch.tensor([tokenized.source], device=device)
    encoded = learner.transformer.get_encoder()(input_ids=source)[0]
    logits = learner.transformer(
        encoder_outputs=(encoded.repeat(len(inputs), 1, 1),),
        decoder_input_ids=pad_sequence(inputs, batch_first=True).to(device),
        decoder_attention_mask=torch.where(visible, 0.0, torch.finfo(learner.dtype).min).to(device),
        use_cache=False,
    ).logits
    unpadded = [rows[:length] for rows, length in zip(logits, lengths, strict=True)]
    forced = learner.model.forced_tokens
    reference = functional.cross_entropy(
        unpadded[0][forced:].float(),
        torch.tensor(tokenized.targets[0][forced:], device=device),
        label_smoothing=recipe.label_smoothing,
    )
    log_probs = map(token_log_probs, unpadded, tokenized.targets)
    scores = torch.stack([sequence_score(row, recipe.length_exponent, forced) for row in log_probs])
    return combine_losses(
        recipe, reference, recipe.score_scale * scores[1:], tokenized.positives, generator
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="CNN/DailyMail articles")
    parser.add_argument("--limit", type=int, default=4)
    parser.add_argument("--candidates", type=Path, default=Path("runs/candidates"))
    arguments = parser.parse_args()
    prepare_process()
    recipe = load_recipe("few-shot")
    accelerator = start_processes("auto", "cpu")
    precision = "bf16" if accelerator.mixed_precision == "bf16" else "fp32"
    examples = read_examples(
        arguments.data, recipe, **typical_rows(arguments.data, arguments.limit)
    )
    candidates = ensure_candidates(examples, recipe, arguments.candidates, accelerator)
    MODELS.clear()
    release_free_memory()
    learner = Seq2SeqModel(recipe, Hardware("cpu", precision))
    lessons = [
        tokenize_example(
            learner.model, recipe, e, candidates[e.key], pick_negatives(e, examples, 2, 0), 0
        )
        for e in examples
    ]

    def step(losses: Callable[[], dict[str, Tensor]]) -> tuple[float, float, Tensor]:
        release_free_memory()  # as the trainer does
        began = time.perf_counter()
        with accelerator.autocast():
            total = losses()["total"]
        gradients = torch.autograd.grad(total, list(learner.weights.values()))
        return (
            time.perf_counter() - began,
            total.item(),
            torch.cat([g.flatten() for g in gradients]),
        )

    # Ours runs first and alone, so that the process's peak memory is its own.
    step(partial(example_losses, learner.model, recipe, lessons[0]))  # warms up
    ours = [
        step(partial(example_losses, learner.model, recipe, tokenized)) for tokenized in lessons
    ]
    our_peak = peak_memory_gb()
    theirs = [
        step(partial(repeated_encoder_losses, learner, recipe, tokenized)) for tokenized in lessons
    ]
    our_times, their_times = ([seconds for seconds, _, _ in side] for side in (ours, theirs))
    pairs = list(zip(ours, theirs, strict=True))
    figures = {
        "precision": precision,
        "seconds": {
            "summlab": asdict(estimate(our_times)),
            "repeated": asdict(estimate(their_times)),
        },
        "speedup": ratio_of_sums(their_times, our_times),
        "peak_memory_gb": {"summlab": our_peak, "repeated": peak_memory_gb()},
        "largest_relative_loss_gap": max(abs(a[1] / b[1] - 1) for a, b in pairs),
        "lowest_gradient_cosine": min(
            torch.cosine_similarity(a[2], b[2], 0).item() for a, b in pairs
        ),
    }
    save_report("training_step", figures, ["peft"])


if __name__ == "__main__":
    main()
