"""DeBERTa-v3's attention to distances, for the checker's network and for transformers' models.

transformers scores all 512 distances for every token and then gathers them. Here only the distances
that occur are scored, and a strided view lines them up, as in Transformer-XL.
"""

import math
from typing import Any

import torch
from torch import Tensor


def has_shared_distances(config: Any) -> bool:
    """Return whether a model attends to distances as DeBERTa-v3 does."""
    return (
        config.model_type == "deberta-v2"
        and getattr(config, "share_att_key", False)
        and getattr(config, "position_buckets", 0) > 0
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
    )


def distance_buckets(length: int, buckets: int, window: int, device: Any) -> Tensor:
    """Return the row in the table of distances for each distance from 1 - length to length - 1."""
    distances, near = torch.arange(1 - length, length, device=device), buckets // 2
    # Beyond `near`, distances share rows on a logarithmic scale.
    growth = (distances.abs() / near).log() / math.log((window - 1) / near)
    far = ((growth * (near - 1)).ceil() + near) * distances.sign()
    rows = torch.where(distances.abs() <= near, distances, far).long()
    return (rows + buckets).clamp(0, 2 * buckets - 1)


def distance_bias(
    queries: Tensor, keys: Tensor, distance_queries: Tensor, distance_keys: Tensor
) -> Tensor:
    """Return the scores of content against distance, and of distance against content.

    Args:
        queries, keys: [sequences, heads, tokens, head width].
        distance_queries: [heads, distances, head width], in the order of `distance_buckets`.
        distance_keys: The same, in reverse order.
    """
    to_distance, from_distance = queries @ distance_keys.mT, keys @ distance_queries.mT
    return _relative_shift(to_distance) + _relative_shift(from_distance).mT.contiguous()


def _relative_shift(scores: Tensor) -> Tensor:
    """View [sequences, heads, tokens, distances] as [sequences, heads, tokens, tokens]."""
    count, heads, length, width = scores.shape
    strides = (heads * length * width, length * width, width - 1, 1)
    return scores.contiguous().as_strided((count, heads, length, length), strides, length - 1)


def use_distance_bias(model: Any) -> None:
    """Make a transformers model with shared distances compute its bias with `distance_bias`."""
    from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention

    faster = type("ShiftedAttention", (_ShiftedBias, DisentangledSelfAttention), {})
    for module in model.modules():
        if type(module) is DisentangledSelfAttention:
            module.__class__ = faster


class _ShiftedBias:
    _tables: tuple[Tensor, Tensor] | None = None

    def disentangled_attention_bias(
        self: Any, queries: Tensor, keys: Tensor, _distances: Tensor, table: Tensor, terms: int
    ) -> Tensor:
        heads, (_, length, width) = self.num_attention_heads, keys.shape
        rows = distance_buckets(length, self.pos_ebd_size, self.max_relative_positions, keys.device)
        if torch.is_inference_mode_enabled():  # No weight changes, so these are projected once.
            self._tables = self._tables or (self.query_proj(table), self.key_proj(table))
            projected = self._tables[0][rows], self._tables[1][rows.flip(0)]
        else:
            projected = self.query_proj(table[rows]), self.key_proj(table[rows.flip(0)])
        scale = (width * terms) ** -0.5
        distances = ((part * scale).view(-1, heads, width).transpose(0, 1) for part in projected)
        contents = (part.view(-1, heads, length, width) for part in (queries, keys))
        return distance_bias(*contents, *distances).flatten(0, 1)
