"""How likely given summaries of one document are, for scoring and for training.

The document is encoded once. All the summaries attend to it as one long row of queries, an opening
that several have in common is computed once, and only self-attention ever sees padding.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from core.summarize.engine.network import Network, attend, merge_heads


def target_logits(
    network: Network,
    source: Sequence[tuple[Tensor, Tensor]],
    targets: Sequence[Sequence[int]],
    start_token: int,
    hidden_keys: Tensor | None = None,
) -> Sequence[Tensor]:
    """For each target, logits [tokens, vocabulary] that predict each token from those before it.

    `source` comes from `Network.read`. `hidden_keys` [targets, longest] marks positions that
    self-attention may not look at.
    """

    def attend_to_source(_document: int, layer: int, projected: Tensor) -> Tensor:
        queries = network.split_heads(projected, network.decoder.heads, 1)[0]
        return merge_heads(attend(queries, *source[layer]))

    documents = [0] * len(targets)
    states, rows = decode(network, targets, documents, start_token, attend_to_source, hidden_keys)
    return network.vocabulary_projection(states)[rows].split([len(target) for target in targets])


def decode(
    network: Network,
    targets: Sequence[Sequence[int]],
    documents: Sequence[int],
    start_token: int,
    attend_to_source: Callable[[int, int, Tensor], Tensor],
    hidden_keys: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The decoder's states, and for each token of each target the row that predicts it.

    `documents` numbers each target's document, in rising order. `attend_to_source` gets such a
    number, a layer's number, and the projections of that document's rows.
    """
    device, heads, longest = network.device, network.decoder.heads, max(map(len, targets))
    if hidden_keys is None:
        hidden_keys = torch.zeros(len(targets), longest, dtype=torch.bool)
    inputs = [(start_token, *target[:-1]) for target in targets]
    # Dropout must fall on each target by itself, so it rules out sharing.
    grid, slots = _shared_rows(
        inputs, range(len(inputs)) if network.dropout else documents, hidden_keys
    )
    sizes = Counter(documents[slot // longest] for slot in slots)
    tokens = [inputs[slot // longest][slot % longest] for slot in slots]
    rows = [row for own, target in zip(grid, targets, strict=True) for row in own[: len(target)]]
    to_grid, from_grid = (torch.tensor(index, device=device).flatten() for index in (grid, slots))
    # Padding lies after a sequence's end, so the causal mask already hides it.
    causal = torch.ones(longest, longest, dtype=torch.bool, device=device).tril()
    visible = causal & ~hidden_keys[:, None, None, :longest].to(device)
    mask = torch.where(visible, 0.0, -torch.inf).to(network.attention_dtype)

    def attend_to_self(_layer: int, projected: Tensor) -> Tensor:
        padded = projected.index_select(0, to_grid).view(len(targets), longest, 3, heads, -1)
        queries, keys, values = padded.to(mask.dtype).permute(2, 0, 3, 1, 4)
        # Written out, since on CPUs the fused kernel's backward pass is several times slower.
        weights = (queries * queries.shape[-1] ** -0.5 @ keys.mT + mask).softmax(-1)
        attended = (weights @ values).transpose(1, 2).flatten(0, 1).flatten(1)
        return attended.index_select(0, from_grid).to(projected.dtype)

    def attend_to_sources(layer: int, projected: Tensor) -> Tensor:
        if len(sizes) == 1:
            return attend_to_source(documents[0], layer, projected)
        parts = zip(sizes, projected.split(list(sizes.values())), strict=True)
        return torch.cat([attend_to_source(document, layer, part) for document, part in parts])

    states = network.run(
        network.decoder, torch.tensor(tokens, device=device), from_grid % longest,
        attend_to_self, attend_to_sources,
    )  # fmt: skip
    return states, torch.tensor(rows, device=device)


def _shared_rows(
    inputs: Sequence[Sequence[int]], groups: Sequence[int], hidden_keys: Tensor
) -> tuple[list[list[int]], list[int]]:
    """Each input token's row, in a padded grid, and each row's first place in that grid.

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
