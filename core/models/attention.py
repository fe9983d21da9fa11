"""The one attention function, and the layout of the sequences that it runs over.

Our networks keep the tokens of all sequences as the rows of one [tokens, width] matrix. For
attention, a `Layout` splits those rows into groups of [sequences, heads, tokens, head width]. A CPU
takes each sequence as a group, with no padding. A GPU takes one padded group, and a fused kernel.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.models.hardware import Hardware

_LONG = 128  # queries. With more, the scores of all heads no longer fit in a CPU's cache.
_FEW = 16  # queries, as a search has


class Layout:
    """Groups the rows of sequences of the given lengths.

    Attributes:
        widths: The padded length of each group.
        masks: For each group, the additive mask that hides its padding, if it can have any.
    """

    def __init__(self, lengths: Sequence[int], hardware: Hardware) -> None:
        self.hardware, self.dtype, self.widths = hardware, hardware.attention_dtype, list(lengths)
        self.masks: list[Tensor | None] = [None] * len(lengths)
        if hardware.padded:
            self.widths, sizes = [max(lengths)], np.array(lengths)[:, None]
            positions = np.arange(max(lengths))
            is_token = positions < sizes
            # Padding repeats a sequence's first row, so that it is always a number.
            grid = sizes.cumsum(0) - sizes + positions * is_token
            self._to_grid = torch.as_tensor(grid.ravel(), device=hardware.device)
            self._from_grid = torch.as_tensor(np.flatnonzero(is_token), device=hardware.device)
            self.masks = [additive_mask(is_token[:, None, None], hardware)]

    def split(self, rows: Tensor, heads: int, parts: int = 1) -> list[Tensor]:
        """Turn [tokens, parts * width] into groups of [parts, sequences, heads, tokens, width]."""
        groups: Sequence[Tensor] = [rows]
        if self.hardware.padded:
            groups = [rows.index_select(0, self._to_grid)]
        elif len(self.widths) > 1:
            groups = rows.split(self.widths)
        return [
            group.view(-1, width, parts, heads, rows.shape[1] // (parts * heads))
            .permute(2, 0, 3, 1, 4)
            .to(self.dtype, memory_format=torch.contiguous_format, copy=True)
            for group, width in zip(groups, self.widths, strict=True)
        ]

    def join(self, groups: Sequence[Tensor]) -> Tensor:
        """Turn groups of [sequences, heads, tokens, head width] into float32 [tokens, width]."""
        by_token = (torch.cat(list(groups), 2) if len(groups) > 1 else groups[0]).transpose(1, 2)
        rows = by_token.to(torch.float32, memory_format=torch.contiguous_format)
        rows = rows.reshape(-1, rows.shape[2] * rows.shape[3])
        return rows.index_select(0, self._from_grid) if self.hardware.padded else rows


def additive_mask(is_visible: np.ndarray, hardware: Hardware) -> Tensor:
    """Return 0 where a key is visible and minus infinity elsewhere, on the device."""
    mask = np.where(is_visible, np.float32(0), np.float32(-np.inf))
    return torch.as_tensor(mask, dtype=hardware.attention_dtype, device=hardware.device)


def attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    bias: Tensor | None,
    scale: float,
    hardware: Hardware,
) -> Tensor:
    """Return softmax(scale * queries @ keys.mT + bias) @ values, for one group of a `Layout`."""
    is_training, is_fp32 = torch.is_grad_enabled(), queries.dtype == torch.float32
    is_long = queries.shape[2] > _LONG and not is_training
    # A search's few tokens so far take less time than the three calls below would.
    is_short = queries.shape[2] <= _FEW and bias is not None and not is_training
    if hardware.padded or is_short or (is_long and is_fp32):
        return functional.scaled_dot_product_attention(queries, keys, values, bias, scale=scale)
    if is_training and bias is None:
        return _RecomputedAttention.apply(queries, keys, values, scale)
    # Otherwise two plain products beat a CPU's fused kernel, while the scores stay in the cache.
    if is_long and (heads := queries.shape[1]) > 2:
        parts = [part.split(2, 1) for part in (queries, keys, values)]
        biases = [None] * heads if bias is None else bias.expand(-1, heads, -1, -1).split(2, 1)
        return torch.cat(
            [
                attention(q, k, v, b, scale, hardware)
                for q, k, v, b in zip(*parts, biases, strict=False)
            ],
            1,
        )
    if scale != 1:
        queries = queries * scale
    if queries.shape[2] <= _FEW and bias is None and is_fp32:
        # For a few beams, the transposed products spare MKL a copy of the keys and values.
        return (values.mT @ (keys @ queries.mT).mT.softmax(-1).mT).mT
    scores = queries @ keys.mT
    if bias is not None:
        scores += bias
    return scores.softmax(-1) @ values


class _RecomputedAttention(torch.autograd.Function):
    """Makes each head's weights again in the backward pass, where torch's CPU kernel is slow."""

    @staticmethod
    def forward(
        context: Any, queries: Tensor, keys: Tensor, values: Tensor, scale: float
    ) -> Tensor:
        context.save_for_backward(queries, keys, values)
        context.scale = scale
        return functional.scaled_dot_product_attention(queries, keys, values, scale=scale)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        parts, reaches_source = context.saved_tensors, any(context.needs_input_grad[1:])
        by_query, by_key, by_value = map(torch.empty_like, parts)
        for head in np.ndindex(*gradient.shape[:2]):
            queries, keys, values = (part[head] for part in parts)
            keys = keys * context.scale
            weights = (queries @ keys.T).softmax(1)
            by_score = (gradient[head] @ values.T).mul_(weights)
            by_score.addcmul_(weights, by_score.sum(1, keepdim=True), value=-1)
            by_query[head] = by_score @ keys
            if reaches_source:
                by_key[head] = by_score.T @ queries * context.scale
                by_value[head] = weights.T @ gradient[head]
        return (by_query, by_key, by_value, None) if reaches_source else (by_query, *[None] * 3)
