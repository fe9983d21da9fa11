"""A network packed for inference, onto which adapters are laid without copying it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from core.errors import ModelError
from core.models.hardware import Hardware
from core.models.linear import Linear, LowRankLinear, pack_linear
from core.summarize.engine.network import Layer, Network, Stack, Sublayer, build_network

_REMEMBERED_DOCUMENTS = 8

# A module's name to its LoRA matrices: [rank, inputs] and, already scaled, [outputs, rank].
LowRankUpdates = Mapping[str, tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class PackedNetwork:
    network: Network
    shapes: Mapping[Linear, Mapping[str, torch.Size]]  # the modules fused into each layer

    def adapted(self, updates: LowRankUpdates) -> Network:
        known = {name: shape for parts in self.shapes.values() for name, shape in parts.items()}
        for name, (down, up) in updates.items():
            if known.get(name) != (len(up), down.shape[1]):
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

        def layer(old: Layer) -> Layer:
            return Layer(
                sublayer(old.self_attention),
                sublayer(old.feed_forward),
                sublayer(old.cross_attention) if old.cross_attention else None,
                linear(old.source_projection) if old.source_projection else None,
            )

        def stack(old: Stack) -> Stack:
            return replace(old, layers=tuple(map(layer, old.layers)))

        same_encoder = not any(".encoder." in name for name in updates)
        return replace(
            self.network,
            shared_encode=self.network.shared_encode if same_encoder else None,
            encoder=stack(self.network.encoder),
            decoder=stack(self.network.decoder),
            vocabulary_projection=linear(self.network.vocabulary_projection),
        )


@torch.no_grad()
def pack_network(model: Any, hardware: Hardware) -> PackedNetwork:
    """The result holds no reference to `model`, whose memory can then be freed."""
    shapes: dict[Linear, dict[str, torch.Size]] = {}

    def make_linear(names: Sequence[str]) -> Linear:
        modules = [model.get_submodule(name) for name in names]
        biases = [model.final_logits_bias[0] if m.bias is None else m.bias for m in modules]
        weight = torch.cat([m.weight for m in modules]) if len(names) > 1 else modules[0].weight
        sizes = _input_sizes(model, names[0])
        packed = pack_linear(weight.detach(), torch.cat(biases), hardware, sizes)
        shapes[packed] = {name: m.weight.shape for name, m in zip(names, modules, strict=True)}
        return packed

    def keep(tensor: Tensor) -> Tensor:
        return tensor.detach().to(hardware.device, torch.float32, copy=True)

    network = build_network(model, make_linear, keep)
    network = replace(network, attention_dtype=hardware.attention_dtype)
    # Decoder-only adapters shown side by side then encode a document once between them.
    shared_encode = lru_cache(maxsize=_REMEMBERED_DOCUMENTS)(network.encode)
    return PackedNetwork(replace(network, shared_encode=shared_encode), shapes)


def _input_sizes(model: Any, name: str) -> Tensor | None:
    """Expected input sizes of a decoder's fc1, where int8 errs most: its layer norm's weights."""
    if not (".decoder." in name and name.endswith(".fc1")):
        return None
    norm = "final_layer_norm" if model.config.model_type == "pegasus" else "encoder_attn_layer_norm"
    gains = model.get_submodule(name.removesuffix("fc1") + norm).weight.abs().float()
    return gains.clamp_min(max(gains.median().item(), 1e-6))
