"""The losses of one document: its reference, its ranked candidates and its negatives."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from core.summarize import losses
from core.summarize.engine.likelihood import target_logits, token_log_probs
from core.summarize.engine.model import Seq2Seq
from core.summarize.losses import sample_hidden_keys
from core.text.cleaning import as_prose
from training.summarizer.candidates import Candidate
from training.summarizer.examples import Example
from training.summarizer.recipe import Recipe


@dataclass(frozen=True)
class TokenizedExample:
    """One document as tokens. `targets` holds the reference, the positives, then the negatives."""

    source: list[int]
    targets: list[list[int]]
    positives: Sequence[Candidate]
    seed: int


def tokenize_example(
    model: Seq2Seq,
    recipe: Recipe,
    example: Example,
    positives: Sequence[Candidate],
    negatives: Sequence[str],
    seed: int,
) -> TokenizedExample:
    texts = [as_prose(example.reference), *(c.text for c in positives), *map(as_prose, negatives)]
    source = model.source(model.encode(example.document), recipe.source_tokens)
    return TokenizedExample(
        source, [model.target(t, recipe.summary_tokens) for t in texts], positives, seed
    )


def example_losses(
    model: Seq2Seq, recipe: Recipe, tokenized: TokenizedExample
) -> dict[str, Tensor]:
    """All chance comes from the tokenized's seed, so it does not matter which process runs it."""
    torch.manual_seed(tokenized.seed)
    generator = torch.Generator().manual_seed(tokenized.seed)
    targets = tokenized.targets
    hidden_keys = sample_hidden_keys(list(map(len, targets)), recipe.sdsa_rate, generator)
    source = model.network.read(tokenized.source)

    def run(first: int, stop: int) -> tuple[Tensor, Tensor]:
        part = targets[first:stop]
        start = model.rules.start_token
        logits = target_logits(model.network, source, part, start, hidden_keys[first:stop])
        return score_logits(model, recipe, logits, part)

    size = recipe.candidate_batch_size
    if size:
        # Only the scores are kept. The backward pass recomputes one micro-batch at a time.
        starts = range(0, len(targets), size)
        parts = [checkpoint(run, first, first + size, use_reentrant=False) for first in starts]
    else:
        parts = [run(0, len(targets))]
    scores = torch.cat([scores for _, scores in parts])
    return combine_losses(recipe, parts[0][0], scores[1:], tokenized.positives, generator)


def score_logits(
    model: Seq2Seq, recipe: Recipe, logits: Sequence[Tensor], targets: Sequence[list[int]]
) -> tuple[Tensor, Tensor]:
    """The reference loss of the first target, and the score of each."""
    free = slice(model.forced_tokens, None)
    tokens = torch.tensor(targets[0][free], device=logits[0].device)
    reference = losses.reference_loss(logits[0][free], tokens, recipe.label_smoothing)
    scores = [
        losses.sequence_score(log_probs, recipe.length_exponent, model.forced_tokens)
        for log_probs in map(token_log_probs, logits, targets)
    ]
    return reference, recipe.score_scale * torch.stack(scores)


def combine_losses(
    recipe: Recipe,
    reference: Tensor,
    scores: Tensor,
    positives: Sequence[Candidate],
    generator: torch.Generator,
) -> dict[str, Tensor]:
    """`scores` holds the positives', then the negatives'."""
    terms = {"reference": reference}
    total = recipe.reference_weight * reference
    positive, negative = scores[: len(positives)], scores[len(positives) :]
    if recipe.fine_weight and len(positive):
        bounds = (recipe.margin_min, recipe.margin_max)
        margin = recipe.fixed_margin or losses.bootstrap_margin(positive, bounds, generator)
        qualities = scores.new_tensor([candidate.quality for candidate in positives])
        terms["fine"] = losses.fine_loss(positive, qualities, margin)
        terms["margin"] = torch.tensor(margin)
        total = total + recipe.fine_weight * terms["fine"]
    if recipe.coarse_weight and len(positive) and len(negative):
        rouge = scores.new_tensor([candidate.rouge1 for candidate in positives])
        terms["coarse"] = losses.coarse_loss(positive, rouge, negative, recipe.coarse_strength)
        total = total + recipe.coarse_weight * terms["coarse"]
    if len(positive):
        terms["favourite_rouge1"] = torch.tensor(positives[int(positive.argmax())].rouge1)
    return {"total": total, **terms}
