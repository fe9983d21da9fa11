"""The Transformer of BART and PEGASUS, written over rows of tokens with no padding.

Tokens of all sequences lie in one [tokens, width] matrix. Only attention knows which belong
together, so the caller supplies it: search attends to a cache, training to whole sequences.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from core.models.linear import Linear
from core.models.weights import MakeLinear

_CACHED_ROWS = 256  # few enough for the wide feed-forward activations to stay in the cache

Operation = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Sublayer:
    norm: Operation
    in_proj: Linear
    out_proj: Linear


@dataclass(frozen=True)
class Layer:
    self_attention: Sublayer
    feed_forward: Sublayer
    cross_attention: Sublayer | None = None
    source_projection: Linear | None = None


@dataclass(frozen=True)
class Stack:
    heads: int
    positions: Tensor  # [window, width]
    norm: Operation  # BART norms the embeddings, PEGASUS the output
    layers: tuple[Layer, ...]


@dataclass(frozen=True)
class Network:
    embeddings: Tensor
    embedding_scale: float
    padding_token: int | None  # its embedding is never trained
    encoder: Stack
    decoder: Stack
    vocabulary_projection: Linear
    activation: Operation
    norm_first: bool
    attention_dtype: torch.dtype = torch.float32
    dropout: float = 0.0
    checkpointing: bool = False
    shared_encode: Callable[[tuple[int, ...]], Tensor] | None = None

    @property
    def device(self) -> torch.device:
        return self.embeddings.device

    def encode(self, source: Sequence[int]) -> Tensor:
        def attend_to_all(_layer: int, projected: Tensor) -> Tensor:
            return merge_heads(attend(*self.split_heads(projected, self.encoder.heads, 3)))

        tokens = torch.tensor(source, device=self.device)
        positions = torch.arange(len(source), device=self.device)
        return self.run(self.encoder, tokens, positions, attend_to_all)

    def read(self, source: Sequence[int]) -> list[tuple[Tensor, Tensor]]:
        """Each decoder layer's keys and values of one document, [heads, tokens, head width]."""
        encoded = (self.shared_encode or self.encode)(tuple(source))
        pairs = (
            self.split_heads(layer.source_projection(encoded), self.decoder.heads, 2)
            for layer in self.decoder.layers
            if layer.source_projection
        )
        if not encoded.is_cpu:  # a GPU's fused attention needs each head's width last
            return [(keys, values) for keys, values in pairs]
        # On CPUs, values stored with tokens last are multiplied faster.
        return [(keys.clone(), values.mT.contiguous().mT) for keys, values in pairs]

    def run(
        self,
        stack: Stack,
        tokens: Tensor,
        positions: Tensor,
        self_attention: Callable[[int, Tensor], Tensor],
        cross_attention: Callable[[int, Tensor], Tensor] | None = None,
    ) -> Tensor:
        """Hidden states [tokens, width]. Each attention gets a layer's number and projections."""

        def run_layer(number: int, hidden: Tensor) -> Tensor:
            layer = stack.layers[number]
            hidden = self._residual(layer.self_attention, hidden, partial(self_attention, number))
            if layer.cross_attention and cross_attention:
                attention = partial(cross_attention, number)
                hidden = self._residual(layer.cross_attention, hidden, attention)
            feed_forward = partial(self._residual, layer.feed_forward, middle=self.activation)
            if len(hidden) > _CACHED_ROWS and hidden.is_cpu and not torch.is_grad_enabled():
                return torch.cat([feed_forward(rows) for rows in hidden.split(_CACHED_ROWS)])
            return feed_forward(hidden)

        embedded = functional.embedding(tokens, self.embeddings, self.padding_token).float()
        hidden = embedded * self.embedding_scale + stack.positions[positions]
        hidden = self._drop(hidden if self.norm_first else stack.norm(hidden))
        for number in range(len(stack.layers)):
            if self.checkpointing:
                hidden = checkpoint(run_layer, number, hidden, use_reentrant=False)
            else:
                hidden = run_layer(number, hidden)
        return stack.norm(hidden) if self.norm_first else hidden

    def split_heads(self, projected: Tensor, heads: int, parts: int) -> Tensor:
        """[tokens, parts * width] to [parts, heads, tokens, head width]."""
        split = projected.view(len(projected), parts, heads, -1).permute(1, 2, 0, 3)
        return split.to(self.attention_dtype, memory_format=torch.contiguous_format, copy=True)

    def _residual(self, sublayer: Sublayer, hidden: Tensor, middle: Operation) -> Tensor:
        entering = sublayer.norm(hidden) if self.norm_first else hidden
        hidden = hidden + self._drop(sublayer.out_proj(middle(sublayer.in_proj(entering))))
        return hidden if self.norm_first else sublayer.norm(hidden)

    def _drop(self, hidden: Tensor) -> Tensor:
        return functional.dropout(hidden, self.dropout) if self.dropout else hidden


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
    """Attention over [heads, tokens, head width], with an additive [queries, keys] mask."""
    is_encoding = queries.shape[1] > 128 and not torch.is_grad_enabled()
    if not queries.is_cpu or (is_encoding and queries.dtype == torch.float32):
        fused = functional.scaled_dot_product_attention
        return fused(queries[None], keys[None], values[None], mask)[0]
    # Otherwise two plain products beat the fused kernel, as long as the scores stay in the cache.
    if len(queries) > 2 and queries.shape[1] > 128:
        blocks = zip(queries.split(2), keys.split(2), values.split(2), strict=True)
        return torch.cat([attend(*block, mask) for block in blocks])
    queries = queries * queries.shape[-1] ** -0.5
    if queries.shape[1] <= 16 and mask is None and queries.dtype == torch.float32:
        # For a few beams, the transposed products spare MKL a copy of the keys and values.
        return torch.bmm(values.mT, torch.bmm(keys, queries.mT).mT.softmax(-1).mT).mT
    scores = torch.bmm(queries, keys.mT)
    if mask is not None:
        scores += mask
    return torch.bmm(scores.softmax(-1), values)


def merge_heads(attended: Tensor) -> Tensor:
    """[heads, tokens, head width] to float32 [tokens, width]."""
    by_token = attended.transpose(0, 1)
    return by_token.to(torch.float32, memory_format=torch.contiguous_format).flatten(1)


def fits_network(config: Any) -> bool:
    """Whether `build_network` can stand in for a transformers model with this configuration."""
    is_tied = getattr(config, "tie_word_embeddings", True)
    return getattr(config, "model_type", None) in ("bart", "pegasus") and bool(is_tied)


def build_network(model: Any, make_linear: MakeLinear) -> Network:
    """A network on a transformers model's own parameters, so that gradients reach them."""
    return assemble_network(model.config, model.get_parameter, make_linear)


def assemble_network(
    config: Any, tensor: Callable[[str], Tensor], make_linear: MakeLinear
) -> Network:
    """`tensor` gives each parameter but the linear layers', by its name in transformers."""
    norm_first = config.model_type == "pegasus"

    def norm(name: str) -> Operation:
        weight, bias = tensor(f"{name}.weight"), tensor(f"{name}.bias")
        return lambda hidden: torch.layer_norm(hidden, weight.shape, weight, bias)

    def attention(name: str, projections: str) -> Sublayer:
        in_proj = make_linear([f"{name}.{letter}_proj" for letter in projections])
        return Sublayer(norm(f"{name}_layer_norm"), in_proj, make_linear([f"{name}.out_proj"]))

    def layer(name: str) -> Layer:
        widen, narrow = make_linear([f"{name}.fc1"]), make_linear([f"{name}.fc2"])
        feed_forward = Sublayer(norm(f"{name}.final_layer_norm"), widen, narrow)
        self_attention = attention(f"{name}.self_attn", "qkv")
        if ".encoder." in name:
            return Layer(self_attention, feed_forward)
        cross = f"{name}.encoder_attn"
        source = make_linear([f"{cross}.k_proj", f"{cross}.v_proj"])
        return Layer(self_attention, feed_forward, attention(cross, "q"), source)

    def stack(side: str) -> Stack:
        name, depth = f"model.{side}", getattr(config, f"{side}_layers")
        return Stack(
            heads=getattr(config, f"{side}_attention_heads"),
            # BART's table begins with two rows that it never uses.
            positions=tensor(f"{name}.embed_positions.weight")[0 if norm_first else 2 :],
            norm=norm(f"{name}.{'layer_norm' if norm_first else 'layernorm_embedding'}"),
            layers=tuple(layer(f"{name}.layers.{number}") for number in range(depth)),
        )

    # The largest matrix goes first, while the fewest others are in memory beside its copies.
    vocabulary_projection = make_linear(["lm_head"])
    return Network(
        embeddings=tensor("model.shared.weight"),
        embedding_scale=config.d_model**0.5 if config.scale_embedding else 1.0,
        padding_token=config.pad_token_id,
        encoder=stack("encoder"),
        decoder=stack("decoder"),
        vocabulary_projection=vocabulary_projection,
        activation=_activation(config.activation_function),
        norm_first=norm_first,
    )


def _activation(name: str) -> Operation:
    if name in ("gelu", "relu"):
        return getattr(functional, name)
    from transformers.activations import ACT2FN  # slow to import

    return ACT2FN[name].forward
