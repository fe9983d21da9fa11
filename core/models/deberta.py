"""Making DeBERTa quick on short texts, with the same result."""

import copy
from typing import Any

import torch
from torch import Tensor
from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention


class _NearAttention(DisentangledSelfAttention):
    """Uses only the distances that occur, where transformers projects all 512 every time."""

    _tables: dict[str, Tensor] | None = None

    def disentangled_attention_bias(
        self, queries: Tensor, keys: Tensor, distances: Tensor, embeddings: Tensor, scale: int
    ) -> Tensor:
        middle = self.pos_ebd_size
        narrow = copy.copy(self)  # threads share the layer
        narrow.pos_ebd_size = reach = min(middle, keys.shape[-2])
        near = slice(middle - reach, middle + reach)
        if self.share_att_key and torch.is_inference_mode_enabled():
            for name, table in self._projected(embeddings[: 2 * middle]).items():
                object.__setattr__(narrow, name, lambda _, rows=table[None, near]: rows)
        return DisentangledSelfAttention.disentangled_attention_bias(
            narrow, queries, keys, distances, embeddings[near], scale
        )

    def _projected(self, embeddings: Tensor) -> dict[str, Tensor]:
        """Projected once: they do not depend on the text, and inference changes no weights."""
        if not self._tables:
            names = ("query_proj", "key_proj")
            self._tables = {name: getattr(self, name)(embeddings) for name in names}
        return self._tables


def trim_distances(model: Any) -> None:
    for module in model.modules():
        if type(module) is DisentangledSelfAttention:
            module.__class__ = _NearAttention
