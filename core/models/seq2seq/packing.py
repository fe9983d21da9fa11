"""A network packed for inference, onto which adapters are laid without copying it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import torch
from torch import Tensor

from core.errors import ModelError
from core.models.linear import Linear, LowRankLinear
from core.models.seq2seq.architectures import assemble_network
from core.models.seq2seq.network import Network, Stack, Sublayer, TransformerLayer
from core.models.weights import MakeLinear, Weights

_REMEMBERED_DOCUMENTS = 8

# A module's name to its LoRA matrices: [rank, inputs] and, already scaled, [outputs, rank].
LowRankUpdates = Mapping[str, tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class PackedNetwork:
    network: Network
    shapes: Mapping[Linear, Mapping[str, Sequence[int]]]  # the modules fused into each layer

    def adapted(self, updates: LowRankUpdates) -> Network:
        known = {name: shape for parts in self.shapes.values() for name, shape in parts.items()}
        for name, (down, up) in updates.items():
            if tuple(known.get(name, ())) != (len(up), down.shape[1]):
                raise ModelError(f"The adapter's {name} does not fit its base model.")

        def linear(base: Linear) -> Linear:
            parts = self.shapes[base]
            if not parts.keys() & updates.keys():
                return base
            pairs = [
                updates.get(name, (torch.zeros(0, inputs), torch.zeros(outputs, 0)))
                for name, (outputs, inputs) in parts.items()
            ]
            down = torch.cat([down for down, _ in pairs]).to(self.network.device)
            up = torch.block_diag(*[up for _, up in pairs]).to(self.network.device)
            return LowRankLinear(base, down.T, up.T.contiguous())

        def sublayer(old: Sublayer) -> Sublayer:
            return Sublayer(old.norm, linear(old.in_proj), linear(old.out_proj))

        def layer(old: TransformerLayer) -> TransformerLayer:
            return TransformerLayer(
                sublayer(old.self_attention),
                sublayer(old.feed_forward),
                sublayer(old.cross_attention) if old.cross_attention else None,
                linear(old.source_projection) if old.source_projection else None,
            )

        def stack(old: Stack) -> Stack:
            return replace(old, layers=tuple(map(layer, old.layers)))

        same_encoder = not any("encoder" in name.split(".") for name in updates)
        return replace(
            self.network,
            cached_encode=self.network.cached_encode if same_encoder else None,
            encoder=stack(self.network.encoder),
            decoder=stack(self.network.decoder),
            vocabulary_projection=linear(self.network.vocabulary_projection),
        )


def pack_network(weights: Weights) -> PackedNetwork:
    def assemble(make_linear: MakeLinear) -> PackedNetwork:
        shapes = {}

        def noted(names: Sequence[str]) -> Linear:
            linear = make_linear(names)
            shapes[linear] = {name: weights.shapes[f"{name}.weight"] for name in names}
            return linear

        network = assemble_network(weights.config, weights.tensor, noted, weights.hardware)
        # Decoder-only adapters shown side by side then encode a document once between them.
        encode = lru_cache(_REMEMBERED_DOCUMENTS)(lambda source: network.encode([source]))
        return PackedNetwork(replace(network, cached_encode=encode), shapes)

    return weights.build(assemble)
