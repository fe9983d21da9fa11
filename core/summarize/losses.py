"""The SimMCS losses and SDSA (Xie et al., 2023). Positives are always in order, best first."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional


def sequence_score(token_log_probs: Tensor, length_exponent: float, forced: int = 0) -> Tensor:
    """Return a length-normalised log-probability. The first `forced` tokens count as certain."""
    return token_log_probs[forced:].sum() / len(token_log_probs) ** length_exponent


def reference_loss(log_probs: Tensor, mean_log_probs: Tensor, smoothing: float = 0.1) -> Tensor:
    """Return label-smoothed cross-entropy. `mean_log_probs` are means over the vocabulary."""
    return -((1 - smoothing) * log_probs + smoothing * mean_log_probs).mean()


def fine_loss(scores: Tensor, qualities: Tensor, margin: float) -> Tensor:
    """Return a hinge loss on pairs of unequal quality, whose margin grows with their rank gap.

    Pairs at one distance are averaged and the averages summed, as in the authors' code, for which
    their weight of 100 was tuned. The paper's Eq. 4 sums all pairs.
    """
    loss = scores.sum() * 0
    for distance in range(1, len(scores)):
        hinges = (scores[distance:] - scores[:-distance] + distance * margin).relu()
        unequal = qualities[:-distance] > qualities[distance:]
        loss = loss + (hinges * unequal).sum() / unequal.sum().clamp_min(1)
    return loss


def bootstrap_margin(
    scores: Tensor,
    bounds: tuple[float, float],
    generator: torch.Generator,
    resamples: int = 100,
    alpha: float = 0.05,
) -> float:
    """Estimate the mean gap between neighbouring scores by a pivotal bootstrap, within `bounds`."""
    sample = scores.detach().cpu().double()
    count = len(sample)
    if count < 2:
        return bounds[0]

    def mean_gap(values: Tensor) -> Tensor:
        return (values.amax(-1) - values.amin(-1)) / (count - 1)

    gaps = mean_gap(sample[torch.randint(count, (resamples, count), generator=generator)])
    quantiles = gaps.quantile(torch.tensor([alpha / 2, 1 - alpha / 2], dtype=torch.double))
    return float((2 * mean_gap(sample) - quantiles.mean()).clamp(*bounds))


def coarse_loss(positives: Tensor, rouge: Tensor, negatives: Tensor, strength: float) -> Tensor:
    """Return a loss that lifts the positives' ROUGE-weighted mean score above the negatives'."""
    weights = rouge if rouge.sum() > 0 else torch.ones_like(rouge)
    positive = (weights * positives).sum() / weights.sum()
    return functional.softplus(negatives.mean() - strength * positive)


def sample_hidden_keys(lengths: Sequence[int], rate: float, generator: torch.Generator) -> Tensor:
    """Return a mask [sequences, longest] that hides key i of L with chance rate * i / (L - 1).

    The start token is never hidden, so every query keeps at least one key.
    """
    positions = torch.arange(max(lengths))
    last = torch.tensor(lengths)[:, None] - 1
    chances = rate * positions / last.clamp_min(1) * (positions <= last)
    return torch.rand(chances.shape, generator=generator) < chances
