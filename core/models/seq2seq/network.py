"""The Transformer of BART, PEGASUS and T5, written over rows of tokens with no padding.

Tokens of all sequences lie in one [tokens, width] matrix. Only attention knows which belong
together, so the caller supplies it: search attends to a cache, training to whole sequences.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from core.models.attention import Layout, attention
from core.models.hardware import Hardware
from core.models.linear import Linear

_CACHED_ROWS = 256  # few enough for the wide feed-forward activations to stay in the cache

Operation = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Sublayer:
    norm: Operation
    in_proj: Linear
    out_proj: Linear


@dataclass(frozen=True)
class TransformerLayer:
    self_attention: Sublayer
    feed_forward: Sublayer
    cross_attention: Sublayer | None = None
    source_projection: Linear | None = None


@dataclass(frozen=True, kw_only=True)
class Stack:
    heads: int
    attention_scale: float
    norm: Operation  # BART norms the embeddings, and the others the output
    layers: tuple[TransformerLayer, ...]
    positions: Tensor | None = None  # [window, width]
    relative_bias: Tensor | None = None  # T5's: [heads, distances], with 0 in the middle


class SourceKV(NamedTuple):
    """What the decoder attends to, for one group of documents in a `Layout`."""

    layers: list[tuple[Tensor, Tensor]]  # keys and values, [documents, heads, tokens, head width]
    mask: Tensor | None

    def select(self, documents: Sequence[int]) -> "SourceKV":
        index = torch.tensor(documents, device=self.layers[0][0].device)
        mask = None if self.mask is None else self.mask[index]
        return SourceKV([(keys[index], values[index]) for keys, values in self.layers], mask)


@dataclass(frozen=True, kw_only=True)
class Network:
    embeddings: Tensor
    embedding_scale: float = 1.0
    padding_token: int | None = None  # its embedding is never trained
    encoder: Stack
    decoder: Stack
    vocabulary_projection: Linear
    activation: Operation
    norm_first: bool
    hardware: Hardware
    dropout: float = 0.0
    checkpointing: bool = False
    cached_encode: Callable[[tuple[int, ...]], Tensor] | None = None  # for a single document

    @property
    def device(self) -> torch.device:
        return self.embeddings.device

    def encode(self, sources: Sequence[Sequence[int]]) -> Tensor:
        """Return the encoder's states [tokens of all the sources, width]."""
        stack, layout = self.encoder, Layout(list(map(len, sources)), self.hardware)
        biases = list(map(partial(self.sequence_bias, stack), layout.masks, layout.widths))

        def attend_to_self(_layer: int, projected: Tensor) -> Tensor:
            groups = zip(layout.split(projected, stack.heads, 3), biases, strict=True)
            return layout.join([self.attend(stack, *qkv, bias=bias) for qkv, bias in groups])

        tokens = [token for source in sources for token in source]
        positions = [position for source in sources for position in range(len(source))]
        token_rows, position_rows = torch.tensor([tokens, positions], device=self.device)
        return self.run(stack, token_rows, position_rows, attend_to_self)

    def read(self, sources: Sequence[Sequence[int]]) -> list[SourceKV]:
        """Encode the sources, and return their keys and values in the groups of their `Layout`."""
        layout = Layout(list(map(len, sources)), self.hardware)
        if self.cached_encode and len(sources) == 1:
            encoded = self.cached_encode(tuple(sources[0]))
        else:
            encoded = self.encode(sources)
        groups = [SourceKV([], mask) for mask in layout.masks]
        for layer in self.decoder.layers:
            assert layer.source_projection
            projected = layout.split(layer.source_projection(encoded), self.decoder.heads, 2)
            for group, (keys, values) in zip(groups, projected, strict=True):
                if not (self.hardware.padded or torch.is_grad_enabled()):
                    # On CPUs, values stored with tokens last are multiplied faster.
                    keys, values = keys.clone(), values.mT.contiguous().mT
                group.layers.append((keys, values))
        return groups

    def attend(self, stack: Stack, *qkv: Tensor, bias: Tensor | None) -> Tensor:
        queries, keys, values = qkv
        return attention(queries, keys, values, bias, stack.attention_scale, self.hardware)

    def attend_to_sources(
        self, sources: Sequence[SourceKV], layout: Layout, layer: int, projected: Tensor
    ) -> Tensor:
        """Return a layer's cross-attention. `layout` has the number of rows for each document."""
        groups = zip(layout.split(projected, self.decoder.heads), sources, strict=True)
        return layout.join(
            [
                self.attend(self.decoder, queries[0], *source.layers[layer], bias=source.mask)
                for queries, source in groups
            ]
        )

    def sequence_bias(self, stack: Stack, mask: Tensor | None, length: int) -> Tensor | None:
        """Return the mask of whole sequences' self-attention, plus any relative position bias."""
        if stack.relative_bias is None:
            return mask
        positions = torch.arange(length, device=self.device)
        bias = self.position_bias(stack.relative_bias, (positions - positions[:, None])[None])
        return bias if mask is None else bias + mask

    def position_bias(self, table: Tensor, distances: Tensor) -> Tensor:
        """Turn distances [sequences, queries, keys] into [sequences, heads, queries, keys]."""
        reach, dtype = table.shape[1] // 2, self.hardware.attention_dtype
        return table.to(dtype)[:, distances.clamp(-reach, reach) + reach].transpose(0, 1)

    def run(
        self,
        stack: Stack,
        tokens: Tensor,
        positions: Tensor,
        self_attention: Callable[[int, Tensor], Tensor],
        cross_attention: Callable[[int, Tensor], Tensor] | None = None,
    ) -> Tensor:
        """Return states [tokens, width]. Each attention gets a layer's number and projections."""

        def run_layer(number: int, hidden: Tensor) -> Tensor:
            layer = stack.layers[number]
            hidden = self._residual(layer.self_attention, hidden, partial(self_attention, number))
            if layer.cross_attention and cross_attention:
                attend = partial(cross_attention, number)
                hidden = self._residual(layer.cross_attention, hidden, attend)
            feed_forward = partial(self._residual, layer.feed_forward, middle=self.activation)
            if len(hidden) > _CACHED_ROWS and hidden.is_cpu and not torch.is_grad_enabled():
                return torch.cat([feed_forward(rows) for rows in hidden.split(_CACHED_ROWS)])
            return feed_forward(hidden)

        hidden = functional.embedding(tokens, self.embeddings, self.padding_token).float()
        if stack.positions is not None:
            hidden = hidden * self.embedding_scale + stack.positions[positions]
        hidden = self._drop(hidden if self.norm_first else stack.norm(hidden))
        for number in range(len(stack.layers)):
            if self.checkpointing:
                hidden = checkpoint(run_layer, number, hidden, use_reentrant=False)
            else:
                hidden = run_layer(number, hidden)
        return stack.norm(hidden) if self.norm_first else hidden

    def _residual(self, sublayer: Sublayer, hidden: Tensor, middle: Operation) -> Tensor:
        entering = sublayer.norm(hidden) if self.norm_first else hidden
        hidden = hidden + self._drop(sublayer.out_proj(middle(sublayer.in_proj(entering))))
        return hidden if self.norm_first else sublayer.norm(hidden)

    def _drop(self, hidden: Tensor) -> Tensor:
        return functional.dropout(hidden, self.dropout) if self.dropout else hidden
