"""The classifiers of the ARTS and BERT-Attack papers. Each maps a batch of `Words` to logits."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.models.networks.layers import (
    BiLSTM,
    masked_max,
    masked_mean,
    masked_softmax,
    reverse,
    select,
    weighted_sum,
)

_HIDDEN = 150
_HOPS = 3


class Words(NamedTuple):
    vectors: Tensor  # [rows, tokens, width]
    mask: Tensor
    marked: Tensor  # true on the aspect's tokens, or on the second text of a pair
    heads: Tensor | None  # each token's head in the dependency tree, by its position

    @property
    def aspect(self) -> Tensor:
        return masked_mean(self.vectors, self.marked)

    @property
    def offsets(self) -> Tensor:
        """How many tokens each stands before (below 0) or after the aspect."""
        positions = torch.arange(self.mask.shape[1], device=self.mask.device)
        first = self.marked.int().argmax(1, keepdim=True)
        last = first + self.marked.sum(1, keepdim=True) - 1
        return (positions - first).clamp_max(0) + (positions - last).clamp_min(0)

    @property
    def nearness(self) -> Tensor:
        """From 1 at the aspect, falling evenly over the sentence's length."""
        return (1 - self.offsets.abs() / self.mask.sum(1, keepdim=True)).clamp_min(0)[..., None]


class WordLSTM(nn.Module):
    """The victim of Jin et al. (2020): a BiLSTM and the maximum over its states."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.lstm, self.out = BiLSTM(width, _HIDDEN), nn.Linear(2 * _HIDDEN, classes)

    def forward(self, words: Words) -> Tensor:
        return self.out(masked_max(self.lstm(words.vectors, words.mask), words.mask))


class ESIM(nn.Module):
    """Chen et al. (2017): align two texts softly, and read the differences with a second LSTM."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.read, self.compose = BiLSTM(width, _HIDDEN), BiLSTM(_HIDDEN, _HIDDEN)
        self.project = nn.Sequential(nn.Linear(8 * _HIDDEN, _HIDDEN), nn.ReLU(), nn.Dropout(0.2))
        self.out = nn.Sequential(
            nn.Linear(8 * _HIDDEN, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, classes)
        )

    def forward(self, words: Words) -> Tensor:
        halves = (
            select(words.vectors, words.mask & half) for half in (~words.marked, words.marked)
        )
        texts = [(self.read(vectors, mask), mask) for vectors, mask in halves]
        pooled = []
        for (text, mask), (other, other_mask) in (texts, texts[::-1]):
            aligned = masked_softmax(text @ other.mT, other_mask[:, None]) @ other
            compared = self.project(torch.cat([text, aligned, text - aligned, text * aligned], -1))
            composed = self.compose(compared, mask)
            pooled += [masked_mean(composed, mask), masked_max(composed, mask)]
        return self.out(torch.cat(pooled, -1))


class MemNet(nn.Module):
    """Tang, Qin and Liu (2016): hops of attention from the aspect over the other words."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(
            nn.Linear(2 * width, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, 1)
        )
        self.carry, self.out = nn.Linear(width, width), nn.Linear(width, classes)

    def forward(self, words: Words) -> Tensor:
        memory, query = words.vectors * words.nearness, words.aspect
        for _ in range(_HOPS):
            scores = self.attention(torch.cat([memory, query[:, None].expand_as(memory)], -1))
            query = self.carry(query) + weighted_sum(
                scores[..., 0], memory, words.mask & ~words.marked
            )
        return self.out(query)


class GatedCNN(nn.Module):
    """Xue and Li (2018): the aspect opens and closes gates on convolutions' features."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.filters = nn.ModuleList(nn.Conv1d(width, 200, n, padding=n - 1) for n in (3, 4, 5))
        self.gate, self.out = nn.Linear(width, 100), nn.Linear(300, classes)

    def forward(self, words: Words) -> Tensor:
        opening, pooled = self.gate(words.aspect)[:, None], []
        for convolution in self.filters:
            found = convolution((words.vectors * words.mask[..., None]).mT).mT
            feature, gate = found[:, : words.mask.shape[1]].chunk(2, -1)
            pooled.append(masked_max(feature.tanh() * (gate + opening).relu(), words.mask))
        return self.out(torch.cat(pooled, -1))


class AttLSTM(nn.Module):
    """ATAE-LSTM (Wang et al., 2016): the aspect joins each word, and steers the attention."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(2 * width, _HIDDEN, batch_first=True)
        self.attention = nn.Sequential(
            nn.Linear(_HIDDEN + width, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, 1)
        )
        self.out = nn.Sequential(
            nn.Linear(2 * _HIDDEN, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, classes)
        )

    def forward(self, words: Words) -> Tensor:
        aspect = words.aspect[:, None].expand_as(words.vectors)
        states = self.lstm(torch.cat([words.vectors, aspect], -1))[0]
        scores = self.attention(torch.cat([states, aspect], -1))[..., 0]
        last = reverse(states, words.mask)[:, 0]
        return self.out(torch.cat([weighted_sum(scores, states, words.mask), last], -1))


class TDLSTM(nn.Module):
    """Tang et al. (2016): one LSTM reads up to the aspect from the left, and one from the right."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.lstm, self.out = BiLSTM(width, _HIDDEN), nn.Linear(2 * _HIDDEN, classes)

    def forward(self, words: Words) -> Tensor:
        states, mask = select(self.lstm(words.vectors, words.mask), words.marked)
        from_left, from_right = reverse(states, mask)[:, 0, :_HIDDEN], states[:, 0, _HIDDEN:]
        return self.out(torch.cat([from_left, from_right], -1))


class GCN(nn.Module):
    """ASGCN (Zhang, Li and Song, 2019): the aspect gathers its syntactic neighbours' states."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.lstm, self.out = BiLSTM(width, _HIDDEN), nn.Linear(2 * _HIDDEN, classes)
        self.layers = nn.ModuleList(nn.Linear(2 * _HIDDEN, 2 * _HIDDEN) for _ in range(2))

    def forward(self, words: Words) -> Tensor:
        assert words.heads is not None
        size = words.mask.shape[1]
        arcs = functional.one_hot(words.heads, size) * words.mask[..., None]
        links = (arcs + arcs.mT + torch.eye(size, device=arcs.device)).clamp_max(1)
        states = hidden = self.lstm(words.vectors, words.mask)
        for layer in self.layers:
            context = hidden * words.nearness * ~words.marked[..., None]
            hidden = (links @ layer(context) / (links.sum(-1, keepdim=True) + 1)).relu()
        query = (hidden * words.marked[..., None]).sum(1)
        return self.out(weighted_sum((states @ query[..., None])[..., 0], states, words.mask))


class Capsules(nn.Module):
    """CapsBERT's head (Jiang et al., 2019). A polarity's logit is the length of its capsule."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.primary, self.aspect = nn.Linear(width, _HIDDEN), nn.Linear(width, _HIDDEN)
        self.guides = nn.Parameter(torch.randn(classes, _HIDDEN) / _HIDDEN**0.5)
        self.scale = nn.Parameter(torch.tensor(5.0))

    def forward(self, words: Words) -> Tensor:
        primary, aspect = _squash(self.primary(words.vectors)), _squash(self.aspect(words.aspect))
        relevance = self.scale * (primary @ aspect[..., None])[..., 0]
        shares = masked_softmax(relevance, words.mask & ~words.marked)
        routes = (self.scale * primary @ self.guides.T).softmax(-1) * shares[..., None]
        return self.scale * _squash(self.scale * routes.mT @ primary).norm(dim=-1)


def _squash(capsules: Tensor) -> Tensor:
    squared = capsules.square().sum(-1, keepdim=True)
    return capsules * squared / (1 + squared) / (squared + 1e-8).sqrt()


NETWORKS = {
    "word-lstm": WordLSTM,
    "esim": ESIM,
    "memnet": MemNet,
    "gated-cnn": GatedCNN,
    "att-lstm": AttLSTM,
    "td-lstm": TDLSTM,
    "gcn": GCN,
    "caps-bert": Capsules,
}
