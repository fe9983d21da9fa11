"""Sparse decoder self-attention (Xie et al., 2023), which is for training only."""

from collections.abc import Sequence

import torch
from torch import Tensor


def sample_hidden_keys(lengths: Sequence[int], rate: float, generator: torch.Generator) -> Tensor:
    """[sequences, longest]: key i of L is hidden with probability rate * i / (L - 1).

    The start token is never hidden, so every query keeps at least one key.
    """
    positions = torch.arange(max(lengths))
    last = torch.tensor(lengths)[:, None] - 1
    chances = rate * positions / last.clamp_min(1) * (positions <= last)
    return torch.rand(chances.shape, generator=generator) < chances
