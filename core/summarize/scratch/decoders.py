"""The two decoders. Each reads a whole summary to train, and a word at a time to write."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.models.networks.layers import masked_mean, masked_softmax, with_positions

_HEADS = 4


class Memory(NamedTuple):
    states: Tensor  # [documents, positions, width]
    mask: Tensor
    tokens: Tensor


class Past(NamedTuple):
    """A decoder's cache between words: an LSTM's state, or a Transformer's keys and values."""

    by_beam: tuple[Tensor, ...] = ()  # each tensor has a row for every beam
    shared: tuple[Tensor, ...] = ()  # the source's keys and values, which all beams use

    def of(self, parents: list[int]) -> "Past":
        return Past(tuple(part[parents] for part in self.by_beam), self.shared)


class Pointer(NamedTuple):
    attention: Tensor  # over the source
    generates: Tensor  # how much of each word is not copied


class Decoded(NamedTuple):
    states: Tensor
    pointer: Pointer | None = None


class LSTMDecoder(nn.Module):
    """An LSTM with attention. Attention is not fed back, so a summary trains in one call."""

    def __init__(self, width: int, pointer: bool, coverage: bool) -> None:
        super().__init__()
        self.has_pointer = pointer
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.start, self.query = nn.Linear(width, 2 * width), nn.Linear(width, width)
        self.mix, self.gate = nn.Linear(2 * width, width), nn.Linear(3 * width, 1)
        self.avoidance = nn.Parameter(torch.tensor(2.0)) if coverage else None  # its logarithm

    def forward(self, inputs: Tensor, memory: Memory) -> Decoded:
        return self.step(inputs, memory, Past())[0]

    def step(self, inputs: Tensor, memory: Memory, past: Past) -> tuple[Decoded, Past]:
        *start, covered = past.by_beam or self._opening(memory, len(inputs))
        hidden, end = self.lstm(inputs, tuple(part[None].contiguous() for part in start))
        scores = self.query(hidden) @ memory.states.mT
        if self.avoidance is None:
            attention = masked_softmax(scores, memory.mask[:, None])
        else:
            steps = []
            for step in scores.unbind(1):
                steps.append(masked_softmax(step - self.avoidance.exp() * covered, memory.mask))
                covered = covered + steps[-1]
            attention = torch.stack(steps, 1)
        both = torch.cat([hidden, attention @ memory.states], -1)
        generates = self.gate(torch.cat([both, inputs], -1))[..., 0].sigmoid()
        pointer = Pointer(attention, generates) if self.has_pointer else None
        return Decoded(self.mix(both), pointer), Past((end[0][0], end[1][0], covered))

    def _opening(self, memory: Memory, rows: int) -> tuple[Tensor, ...]:
        start = self.start(masked_mean(memory.states, memory.mask)).tanh().expand(rows, -1)
        return *start.chunk(2, -1), start.new_zeros(rows, memory.mask.shape[1])


class TransformerDecoder(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        layer = nn.TransformerDecoderLayer(
            width, _HEADS, 2 * width, dropout, batch_first=True, norm_first=True
        )
        layer.self_attn.dropout = layer.multihead_attn.dropout = 0  # which allows the fused kernel
        self.layers = nn.TransformerDecoder(layer, 2, nn.LayerNorm(width))

    def forward(self, inputs: Tensor, memory: Memory) -> Decoded:
        future = nn.Transformer.generate_square_subsequent_mask(inputs.shape[1], inputs.device)
        hidden = self.layers(
            with_positions(inputs), memory.states, future, memory_key_padding_mask=~memory.mask
        )
        return Decoded(hidden)

    def step(self, inputs: Tensor, memory: Memory, past: Past) -> tuple[Decoded, Past]:
        """Decode one word with cached keys and values, which PyTorch's layers cannot do."""
        layers = list(self.layers.layers)
        source = past.shared or tuple(
            _keys_and_values(x.multihead_attn, memory.states) for x in layers
        )
        position = past.by_beam[0].shape[1] if past.by_beam else 0
        hidden = inputs + with_positions(inputs.new_zeros(position + 1, inputs.shape[-1]))[-1]
        by_beam = []
        for number, layer in enumerate(layers):
            keys = _keys_and_values(layer.self_attn, normed := layer.norm1(hidden))
            by_beam.append(torch.cat([past.by_beam[number], keys], 1) if past.by_beam else keys)
            hidden = hidden + _attend(layer.self_attn, normed, by_beam[-1])
            # The beams share the source, so they ask as one row of queries.
            queries = layer.norm2(hidden).transpose(0, 1)
            hidden = hidden + _attend(layer.multihead_attn, queries, source[number]).transpose(0, 1)
            hidden = hidden + layer.linear2(layer.activation(layer.linear1(layer.norm3(hidden))))
        assert self.layers.norm
        return Decoded(self.layers.norm(hidden)), Past(tuple(by_beam), source)


def _keys_and_values(attention: nn.MultiheadAttention, states: Tensor) -> Tensor:
    """Project states to keys and values, concatenated on the last dimension."""
    rest = slice(attention.embed_dim, None)
    return functional.linear(states, attention.in_proj_weight[rest], attention.in_proj_bias[rest])


def _attend(attention: nn.MultiheadAttention, states: Tensor, keys: Tensor) -> Tensor:
    first = slice(attention.embed_dim)
    query = functional.linear(
        states, attention.in_proj_weight[first], attention.in_proj_bias[first]
    )
    heads = (x.unflatten(-1, (_HEADS, -1)).transpose(1, 2) for x in (query, *keys.chunk(2, -1)))
    mixed = functional.scaled_dot_product_attention(next(heads), next(heads), next(heads))
    return attention.out_proj(mixed.transpose(1, 2).flatten(2))
