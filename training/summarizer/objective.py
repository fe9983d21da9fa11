"""The losses of a document: its reference, its ranked candidates and its negatives."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from core.models.seq2seq.model import Seq2Seq
from core.summarize import losses
from core.text.cleaning import as_prose
from training.summarizer.candidates import Candidate
from training.summarizer.examples import Example
from training.summarizer.passes import TargetSequence, read_sources, target_log_probs
from training.summarizer.recipe import Recipe


@dataclass(frozen=True)
class TokenizedExample:
    """One document as tokens. `targets` holds the reference, the positives, then the negatives."""

    source: list[int]
    targets: list[list[int]]
    positives: Sequence[Candidate]
    seed: int

    def kept_tokens(self, recipe: Recipe) -> int:
        """Return the tokens that it counts for in a batch, by the memory of the backward pass."""
        # Of a frozen encoder's work only the keys and values are kept, which is about an eighth.
        return len(self.source) // (1 if recipe.train_encoder else 8) + sum(map(len, self.targets))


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
    return batch_losses(model, recipe, [tokenized])[0]


def batch_losses(
    model: Seq2Seq, recipe: Recipe, batch: Sequence[TokenizedExample]
) -> list[dict[str, Tensor]]:
    """Return each document's losses, from one pass over them all.

    All chance comes from a document's own seed. So its losses do not depend on which process runs
    it, on the other documents, or on `candidate_batch_size`.
    """
    generators = [torch.Generator().manual_seed(example.seed) for example in batch]
    targets = []
    for number, (example, generator) in enumerate(zip(batch, generators, strict=True)):
        lengths = list(map(len, example.targets))
        hidden = losses.sample_hidden_keys(lengths, recipe.sdsa_rate, generator)
        targets += [
            TargetSequence(number, tokens, hidden[index, : len(tokens)], example.seed + 1 + index)
            for index, tokens in enumerate(example.targets)
        ]
    sources = read_sources(model.network, [e.source for e in batch], [e.seed for e in batch])

    def measure(part: Sequence[TargetSequence]) -> Tensor:
        """Return [targets, 2]: each one's loss if it were the reference, and its score."""
        forced, measured = model.forced_tokens, []
        found = target_log_probs(model.network, sources, part, model.rules.start_token)
        for log_probs, means in found:
            loss = losses.reference_loss(log_probs[forced:], means[forced:], recipe.label_smoothing)
            score = losses.sequence_score(log_probs, recipe.length_exponent, forced)
            measured.append(torch.stack([loss, recipe.score_scale * score]))
        return torch.stack(measured)

    if size := recipe.candidate_batch_size:
        # Only the scores are kept. The backward pass recomputes one micro-batch at a time.
        parts = [targets[first : first + size] for first in range(0, len(targets), size)]
        measured = torch.cat([checkpoint(measure, part, use_reentrant=False) for part in parts])
    else:
        measured = measure(targets)
    by_document = measured.split([len(example.targets) for example in batch])
    return [
        combine_losses(recipe, rows[0, 0], rows[1:, 1], example.positives, generator)
        for rows, example, generator in zip(by_document, batch, generators, strict=True)
    ]


def combine_losses(
    recipe: Recipe,
    reference: Tensor,
    scores: Tensor,
    positives: Sequence[Candidate],
    generator: torch.Generator,
) -> dict[str, Tensor]:
    """Return the total and each term. `scores` holds the positives', then the negatives'."""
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
