"""Training through frozen layers whose weights are packed, which is quicker on a CPU."""

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from core.models.hardware import Hardware
from core.models.kernels import has_onednn_product
from core.models.linear import Linear, pack_linear


class _FrozenProduct(torch.autograd.Function):
    """A gradient for the input of a packed layer, which torch cannot take by itself."""

    @staticmethod
    def forward(context: Any, rows: Tensor, packed: Linear, transposed: Linear) -> Tensor:
        context.transposed = transposed
        return packed(rows)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed(gradients[0].contiguous()), None, None


def differentiable(hardware: Hardware, layer: nn.Linear, packed: Linear) -> Linear:
    """Return `packed`, the layer's fast form for inference, with a gradient for its input."""
    # Gradients vary too much within a row for int8, so they take the precision of attention.
    precision = "bf16" if hardware.attention_dtype == torch.bfloat16 else "fp32"

    @cache  # the lowest layers never need theirs
    def transposed() -> Linear:
        weight, bias = layer.weight.T.contiguous(), torch.zeros(layer.in_features)
        return pack_linear(weight, bias, Hardware(hardware.device, precision))

    return lambda rows: (
        _FrozenProduct.apply(rows, packed, transposed()) if rows.requires_grad else packed(rows)
    )


def pack_frozen_layers(model: nn.Module) -> None:
    """Pack the frozen layers of a model that trains in fp32 on a CPU. Results do not change."""
    if not has_onednn_product(torch.float32):
        return
    hardware = Hardware("cpu", "fp32")
    for layer in model.modules():
        if type(layer) is nn.Linear and not any(w.requires_grad for w in layer.parameters()):
            bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
            product = differentiable(hardware, layer, pack_linear(layer.weight, bias, hardware))
            layer.forward = partial(_by_rows, product)  # type: ignore[method-assign]


def _by_rows(product: Linear, hidden: Tensor) -> Tensor:
    return product(hidden.reshape(-1, hidden.shape[-1])).view(*hidden.shape[:-1], -1)
