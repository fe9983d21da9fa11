"""How likely given summaries are, for scoring and for training.

A document is encoded once. All its summaries attend to it as one long row of queries, an opening
that several have in common is computed once, and only self-attention ever sees padding.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.models.attention import Layout, additive_mask
from core.models.seq2seq.network import Network, SourceKV


def target_logits(
    network: Network,
    sources: Sequence[SourceKV],
    targets: Sequence[Sequence[int]],
    start_token: int,
    hidden_keys: Tensor | None = None,
    documents: Sequence[int] = (),
) -> list[Tensor]:
    """Return each target's logits [tokens, vocabulary]. The arguments are those of `decode`."""
    documents = documents or [0] * len(targets)
    states, rows = decode(network, sources, targets, documents, start_token, hidden_keys)
    return list(network.vocabulary_projection(states)[rows].split(list(map(len, targets))))


def decode(
    network: Network,
    sources: Sequence[SourceKV],
    targets: Sequence[Sequence[int]],
    documents: Sequence[int],
    start_token: int,
    hidden_keys: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the decoder's states, and for each token of each target the row that predicts it.

    Args:
        sources: From `Network.read`.
        documents: The number of each target's source, in rising order.
        hidden_keys: [targets, longest], true where self-attention may not look.
    """
    stack, hardware, longest = network.decoder, network.hardware, max(map(len, targets))
    if hidden_keys is None:
        hidden_keys = torch.zeros(len(targets), longest, dtype=torch.bool)
    inputs = [(start_token, *target[:-1]) for target in targets]
    # Dropout must fall on each target by itself, so it rules out sharing.
    groups = range(len(inputs)) if network.dropout else documents
    grid, slots = _shared_rows(inputs, groups, hidden_keys)
    sizes = Counter(documents[slot // longest] for slot in slots)
    if not hardware.padded:
        sources = [sources[document] for document in sizes]
    elif len(sizes) < len(sources[0].layers[0][0]):
        sources = [sources[0].select(list(sizes))]
    tokens, to_grid, from_grid, rows = (
        torch.tensor(numbers, device=network.device).flatten()
        for numbers in (
            [inputs[slot // longest][slot % longest] for slot in slots],
            grid,
            slots,
            [
                row
                for line, target in zip(grid, targets, strict=True)
                for row in line[: len(target)]
            ],
        )
    )
    # Padding lies after a sequence's end, so the causal mask already hides it.
    is_visible = np.tri(longest, dtype=bool) & ~hidden_keys[:, None, None, :longest].numpy()
    bias = network.sequence_bias(stack, additive_mask(is_visible, hardware), longest)

    def attend_to_self(_layer: int, projected: Tensor) -> Tensor:
        padded = projected.index_select(0, to_grid).view(len(targets), longest, 3, stack.heads, -1)
        qkv = padded.to(hardware.attention_dtype).permute(2, 0, 3, 1, 4)
        attended = network.attend(stack, *qkv, bias=bias).transpose(1, 2).flatten(0, 1).flatten(1)
        return attended.index_select(0, from_grid).to(projected.dtype)

    cross = partial(network.attend_to_sources, sources, Layout(list(sizes.values()), hardware))
    return network.run(stack, tokens, from_grid % longest, attend_to_self, cross), rows


def _shared_rows(
    inputs: Sequence[Sequence[int]], groups: Sequence[int], hidden_keys: Tensor
) -> tuple[list[list[int]], list[int]]:
    """Return a padded grid of each input token's row, and each row's first slot in that grid.

    Inputs of one group share rows for as long as they have the same tokens and hide the same keys.
    """
    longest = max(map(len, inputs))
    known: dict[tuple[int, int, int, bool], int] = {}
    grid: list[list[int]] = []
    slots: list[int] = []
    for number, (tokens, flags) in enumerate(zip(inputs, hidden_keys.tolist(), strict=True)):
        rows, row = [0] * longest, -1
        for position, token in enumerate(tokens):
            row = known.setdefault((groups[number], row, token, flags[position]), len(known))
            rows[position] = row
            if row == len(slots):
                slots.append(number * longest + position)
        grid.append(rows)
    return grid, slots


def token_log_probs(logits: Tensor, target: Sequence[int]) -> Tensor:
    tokens = torch.tensor(target, device=logits.device)
    return -functional.cross_entropy(logits.float(), tokens, reduction="none")
