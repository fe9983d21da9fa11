"""The encoder's and the decoder's pass in training, over any number of documents at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from core.summarize.engine.likelihood import decode
from core.summarize.engine.network import Network
from training.summarizer.model import LiveLinear
from training.summarizer.operations import attention

# By decoder layer and then by document: [tokens, keys and values side by side].
Sources = Sequence[Sequence[Tensor]]


class TargetSequence(NamedTuple):
    document: int  # its place among the sources
    tokens: list[int]
    hidden_keys: Tensor  # SDSA's, one for each token
    seed: int  # of its dropout


def read_sources(
    network: Network, sources: Sequence[Sequence[int]], seeds: Sequence[int]
) -> Sources:
    """The keys and values that the decoder attends to. `seeds` are those of the dropout."""
    lengths, dtype = [len(source) for source in sources], network.attention_dtype

    def attend_within_documents(_layer: int, projected: Tensor) -> Tensor:
        parts = (part.chunk(3, dim=1) for part in projected.to(dtype).split(lengths))
        return torch.cat([attention(q, k, v, network.encoder.heads) for q, k, v in parts]).float()

    tokens = torch.tensor([token for source in sources for token in source], device=network.device)
    positions = torch.cat([torch.arange(length) for length in lengths]).to(network.device)
    seeded = _seeded(network, seeds, lengths)
    encoded = seeded.run(network.encoder, tokens, positions, attend_within_documents)
    return [
        layer.source_projection(encoded).to(dtype).split(lengths)
        for layer in network.decoder.layers
        if layer.source_projection
    ]


def target_log_probs(
    network: Network, sources: Sources, targets: Sequence[TargetSequence], start_token: int
) -> list[tuple[Tensor, Tensor]]:
    """For each target, its tokens' log-probabilities, and the vocabulary's mean at each of them."""

    def attend_to_source(document: int, layer: int, queries: Tensor) -> Tensor:
        keys, values = sources[layer][document].chunk(2, dim=1)
        return attention(queries.to(keys.dtype), keys, values, network.decoder.heads).float()

    documents, texts, hidden_keys, seeds = zip(*targets, strict=True)
    lengths = [len(text) for text in texts]
    states, rows = decode(
        _seeded(network, seeds, lengths), texts, documents, start_token, attend_to_source,
        pad_sequence(list(hidden_keys), batch_first=True),
    )  # fmt: skip
    tokens = torch.tensor([token for text in texts for token in text], device=network.device)
    own, means = cast(LiveLinear, network.vocabulary_projection).log_probs(states, rows, tokens)
    return list(zip(own.split(lengths), means.split(lengths), strict=True))


@dataclass(frozen=True)
class _SeededNetwork(Network):
    """Each sequence's dropout comes from a seed of its own, whatever else is in the batch.

    A pass that is run again then drops the same units, even on a GPU, whose random state
    checkpointing restores only in some cases.
    """

    sequences: Sequence[tuple[int, int]] = ()  # each one's seed and length

    def _drop(self, hidden: Tensor) -> Tensor:
        if not (self.dropout and torch.is_grad_enabled()):
            return hidden
        # The CPU's random state, which checkpointing always restores, tells the layers apart.
        place, generator = int(torch.randint(1 << 62, ())), torch.Generator(hidden.device)
        draws = [
            torch.rand(
                length, hidden.shape[1], generator=generator.manual_seed(place + seed),
                device=hidden.device,
            )
            for seed, length in self.sequences
        ]  # fmt: skip
        scale = 1 / (1 - self.dropout) if self.dropout < 1 else 0
        return hidden * (torch.cat(draws) >= self.dropout) * scale


def _seeded(network: Network, seeds: Sequence[int], lengths: Sequence[int]) -> Network:
    """For one pass, which must begin at once."""
    torch.default_generator.manual_seed(0)
    return _SeededNetwork(**vars(network), sequences=list(zip(seeds, lengths, strict=True)))
