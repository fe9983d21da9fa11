"""Layers that the small networks share. A mask is true on real tokens, which come first."""

import math

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence


class BiLSTM(nn.Module):
    """Two plain LSTMs: torch's own needs packed rows, which on a CPU lose the fused kernel."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(inputs, hidden, batch_first=True)
        self.leftward = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        backward = reverse(self.leftward(reverse(states, mask))[0], mask)
        return torch.cat([self.rightward(states)[0], backward], -1)


def reverse(states: Tensor, mask: Tensor) -> Tensor:
    """Return each row's real tokens in the opposite order."""
    positions = torch.arange(mask.shape[1], device=mask.device)
    order = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)
    return states.gather(1, order[..., None].expand_as(states))


def select(states: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """Return the chosen tokens of each row, moved to its front, and their mask."""
    moved = pad_sequence([row[kept] for row, kept in zip(states, chosen, strict=True)], True)
    positions = torch.arange(moved.shape[1], device=chosen.device)
    return moved, positions < chosen.sum(1, keepdim=True)


def masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp_min(1)


def masked_max(states: Tensor, mask: Tensor) -> Tensor:
    return states.masked_fill(~mask[..., None], -1e4).amax(1)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, -1e4).softmax(-1)


def weighted_sum(scores: Tensor, states: Tensor, mask: Tensor) -> Tensor:
    """Return the states' mean under attention scores [rows, tokens]."""
    return (masked_softmax(scores, mask)[:, None] @ states)[:, 0]


def with_positions(states: Tensor) -> Tensor:
    """Return the states with the Transformer's sines added (Vaswani et al., 2017)."""
    length, width = states.shape[-2:]
    rates = torch.exp(torch.arange(0, width, 2, device=states.device) * -math.log(1e4) / width)
    angles = torch.arange(length, device=states.device)[:, None] * rates
    return states + torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


def transformer_encoder(width: int, dropout: float) -> nn.TransformerEncoder:
    layer = nn.TransformerEncoderLayer(
        width, 4, 2 * width, dropout, batch_first=True, norm_first=True
    )
    layer.self_attn.dropout = 0  # which allows the fused kernel
    return nn.TransformerEncoder(layer, 2, nn.LayerNorm(width), enable_nested_tensor=False)
