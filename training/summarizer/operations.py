"""The two operations that take a training step's time and memory, each with its backward pass.

They give the values and gradients of torch's own, and keep far less for the backward pass.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_WORDS_AT_ONCE = 2048  # few enough for their logits to stay in the cache


def adapted_linear(rows: Tensor, weight: Tensor, bias: Tensor, down: Tensor, up: Tensor) -> Tensor:
    """Apply a frozen layer plus LoRA's `down` [rank, inputs] and `up` [rank, outputs]."""
    return _AdaptedLinear.apply(rows, weight, bias, down, up)


def vocabulary_log_probs(
    states: Tensor, weight: Tensor, bias: Tensor, rows: Tensor, tokens: Tensor
) -> tuple[Tensor, Tensor]:
    """Return each token's log-probability under its row of `states`, and that row's mean."""
    if weight.requires_grad:
        every = functional.linear(states, weight, bias).float().log_softmax(1)
        return every[rows, tokens], every.mean(1)[rows]
    return _FrozenVocabulary.apply(states, weight, bias, rows, tokens)


class _AdaptedLinear(torch.autograd.Function):
    """Adds LoRA's share in place in both passes, where autograd would make and add whole copies."""

    @staticmethod
    def forward(
        context: Any, rows: Tensor, weight: Tensor, bias: Tensor, down: Tensor, up: Tensor
    ) -> Tensor:
        context.save_for_backward(rows, weight, down, up, narrow := rows @ down.T)
        return functional.linear(rows, weight, bias).addmm_(narrow, up)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight, down, up, narrow = context.saved_tensors
        by_narrow = gradient @ up.T
        by_row = (
            (gradient @ weight).addmm_(by_narrow, down) if context.needs_input_grad[0] else None
        )
        return by_row, None, None, by_narrow.T @ rows, narrow.T @ gradient


class _FrozenVocabulary(torch.autograd.Function):
    """A softmax over one block of words at a time, so that no logits are kept.

    A log-probability's gradient is its word's vector less the row's expected vector, and the
    forward pass adds that expectation up as it goes.
    """

    @staticmethod
    def forward(
        context: Any, states: Tensor, weight: Tensor, bias: Tensor, rows: Tensor, tokens: Tensor
    ) -> tuple[Tensor, Tensor]:
        expected = torch.zeros_like(states, dtype=torch.float32)
        peaks, picked = (
            expected.new_full((len(states), 1), -torch.inf),
            expected.new_zeros(len(rows)),
        )
        totals, sums = torch.zeros_like(peaks), torch.zeros_like(peaks)
        for first in range(0, len(weight), _WORDS_AT_ONCE):
            block = slice(first, first + _WORDS_AT_ONCE)
            logits = functional.linear(states, weight[block], bias[block].to(states.dtype)).float()
            # A token of a later block gets a wrong logit here, which its own block replaces.
            offsets = (tokens - first).clamp(0, logits.shape[1] - 1)
            picked = logits[rows, offsets].where(tokens >= first, picked)
            sums += logits.sum(1, keepdim=True)
            old, peaks = peaks, peaks.maximum(logits.amax(1, keepdim=True))
            odds, shrink = logits.sub_(peaks).exp_(), (old - peaks).exp()
            totals = totals * shrink + odds.sum(1, keepdim=True)
            if context.needs_input_grad[0]:
                expected.mul_(shrink).add_(odds.to(weight.dtype) @ weight[block])
        context.save_for_backward(expected.div_(totals), weight, rows, tokens)
        normalizers = (peaks + totals.log())[rows, 0]
        return picked - normalizers, sums[rows, 0] / len(weight) - normalizers

    @staticmethod
    def backward(context: Any, by_token: Tensor, by_mean: Tensor) -> tuple[Tensor | None, ...]:
        expected, weight, rows, tokens = context.saved_tensors
        pulls = by_token[:, None] * (weight[tokens] - expected[rows])
        pulls += by_mean[:, None] * (weight.mean(0) - expected[rows])
        return torch.zeros_like(expected).index_add_(0, rows, pulls), None, None, None, None
