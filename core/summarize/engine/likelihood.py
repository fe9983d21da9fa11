"""How likely given summaries of one document are, for scoring and for training.

The document is encoded once. All the summaries attend to it as one long row of queries, and only
self-attention ever sees padding.
"""

from collections.abc import Sequence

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
    device, heads = network.device, network.decoder.heads
    lengths = torch.tensor([len(target) for target in targets], device=device)
    longest = max(map(len, targets))
    rows, positions = (torch.arange(longest, device=device) < lengths[:, None]).nonzero().T
    slots = rows * longest + positions
    # Padding lies after a sequence's end, so the causal mask already hides it.
    visible = torch.ones(longest, longest, dtype=torch.bool, device=device).tril()
    if hidden_keys is not None:
        visible = visible & ~hidden_keys[:, None, None, :longest].to(device)
    mask = torch.where(visible, 0.0, -torch.inf).to(network.attention_dtype)

    def attend_to_self(_layer: int, projected: Tensor) -> Tensor:
        padded = projected.new_zeros(len(targets) * longest, projected.shape[1])
        padded = padded.index_copy(0, slots, projected).view(len(targets), longest, 3, heads, -1)
        queries, keys, values = padded.to(mask.dtype).permute(2, 0, 3, 1, 4)
        # Written out, since on CPUs the fused kernel's backward pass is several times slower.
        weights = (queries * queries.shape[-1] ** -0.5 @ keys.mT + mask).softmax(-1)
        attended = (weights @ values).transpose(1, 2).flatten(0, 1).flatten(1)
        return attended.index_select(0, slots).to(projected.dtype)

    def attend_to_source(layer: int, projected: Tensor) -> Tensor:
        return merge_heads(attend(network.split_heads(projected, heads, 1)[0], *source[layer]))

    inputs = [token for target in targets for token in (start_token, *target[:-1])]
    tokens = torch.tensor(inputs, device=device)
    hidden = network.run(network.decoder, tokens, positions, attend_to_self, attend_to_source)
    return network.vocabulary_projection(hidden).split(lengths.tolist())


def token_log_probs(logits: Tensor, target: Sequence[int]) -> Tensor:
    tokens = torch.tensor(target, device=logits.device)
    return -functional.cross_entropy(logits.float(), tokens, reduction="none")
