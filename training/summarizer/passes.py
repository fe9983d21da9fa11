"""The encoder's and the decoder's pass in training, over any number of documents at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from core.models.seq2seq.likelihood import decode
from core.models.seq2seq.network import Network, SourceKV
from training.summarizer.model import LiveLinear


class TargetSequence(NamedTuple):
    document: int  # its number among the sources
    tokens: list[int]
    hidden_keys: Tensor  # SDSA's, one for each token
    seed: int  # of its dropout


def read_sources(
    network: Network, sources: Sequence[Sequence[int]], seeds: Sequence[int]
) -> list[SourceKV]:
    """Return the keys and values that the decoder attends to. `seeds` are those of the dropout."""
    return _seeded(network, seeds, list(map(len, sources))).read(sources)


def target_log_probs(
    network: Network, sources: list[SourceKV], targets: Sequence[TargetSequence], start_token: int
) -> list[tuple[Tensor, Tensor]]:
    """Return each target's tokens' log-probabilities, and the vocabulary's mean at each of them.

    They are on the CPU, so that the losses' many small steps never wait for the device.
    """
    documents, texts, hidden_keys, seeds = zip(*targets, strict=True)
    lengths, hidden = list(map(len, texts)), pad_sequence(list(hidden_keys), batch_first=True)
    seeded = _seeded(network, seeds, lengths)
    states, rows = decode(seeded, sources, texts, documents, start_token, hidden)
    tokens = torch.tensor([token for text in texts for token in text], device=network.device)
    found = cast(LiveLinear, network.vocabulary_projection).log_probs(states, rows, tokens)
    log_probs, means = torch.stack(found).cpu()
    return list(zip(log_probs.split(lengths), means.split(lengths), strict=True))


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
        layer_seed, generator = int(torch.randint(1 << 62, ())), torch.Generator(hidden.device)
        draws = [
            torch.rand(
                (length, hidden.shape[1]),
                generator=generator.manual_seed(layer_seed + seed),
                device=hidden.device,
            )
            for seed, length in self.sequences
        ]
        scale = 1 / (1 - self.dropout) if self.dropout < 1 else 0
        return hidden * (torch.cat(draws) >= self.dropout) * scale


def _seeded(network: Network, seeds: Sequence[int], lengths: Sequence[int]) -> Network:
    """Return the network for one pass, which must begin before anything else draws a number."""
    torch.default_generator.manual_seed(0)
    return _SeededNetwork(**vars(network), sequences=list(zip(seeds, lengths, strict=True)))
