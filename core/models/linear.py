"""Linear layers for inference, with weights laid out once for the chosen precision.

Each maps float32 [rows, inputs] to float32 [rows, outputs].
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from core.models.hardware import Hardware, has_fast_bf16, has_onednn

Linear = Callable[[Tensor], Tensor]


def pack_linear(
    weight: Tensor, bias: Tensor, hardware: Hardware, input_sizes: Tensor | None = None
) -> Linear:
    """`input_sizes` is each input's usual size, if known. It makes int8 more accurate."""
    if hardware.precision == "int8":
        return Int8Linear(weight.float(), bias.float().clone(), input_sizes)
    dtype = torch.bfloat16 if hardware.precision == "bf16" else torch.float32
    weight, bias = weight.to(hardware.device, dtype), bias.to(hardware.device, dtype, copy=True)
    if has_onednn(hardware.device) and (dtype == torch.float32 or has_fast_bf16("cpu")):
        return PackedLinear(weight, bias)
    return DenseLinear(weight, bias)


@dataclass(frozen=True, eq=False)
class DenseLinear:
    weight: Tensor
    bias: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return functional.linear(rows.to(self.weight.dtype), self.weight, self.bias).float()


class PackedLinear:
    """Weights in oneDNN's blocked layout, which matters most for the few rows of a search."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight, 4)
        self.bias = bias

    def __call__(self, rows: Tensor) -> Tensor:
        multiply = torch.ops.mkldnn._linear_pointwise
        return multiply(rows.to(self.bias.dtype), self.weight, self.bias, "none", [], "").float()


class Int8Linear:
    """int8 weights with a scale an output, times int8 inputs with a scale a row.

    A scale a row, where torch's dynamic quantization has one a batch, keeps a row's result
    independent of its neighbours.
    """

    def __init__(self, weight: Tensor, bias: Tensor, input_sizes: Tensor | None = None) -> None:
        # A few huge inputs would use up a row's 8 bits, so their size moves into the weights.
        self.input_sizes = input_sizes
        if input_sizes is not None:
            weight = weight * input_sizes
        self.scales = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_min(1e-12) / 127
        integers = (weight / self.scales[:, None]).round_().to(torch.int8)
        self.weight = torch.ops.onednn.qlinear_prepack(integers, [4, weight.shape[1]])
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        self.bias = bias
        self.multiply = torch.ops.onednn.qlinear_pointwise.default
        # The fast kernel takes unsigned inputs, so 128 stands for zero; the cast rounds down.
        self.offset = torch.tensor(128.5)

    def __call__(self, rows: Tensor) -> Tensor:
        if self.input_sizes is not None:
            rows = rows / self.input_sizes
        peaks = rows.abs().amax(1, keepdim=True)
        integers = torch.addcdiv(self.offset, rows, peaks, value=127).to(torch.uint8)
        products = self.multiply(
            integers, 1 / 127, 128, self.weight, self.scales, self.zero_points,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return torch.addcmul(self.bias, products, peaks, out=products)


@dataclass(frozen=True, eq=False)
class LowRankLinear:
    """A LoRA update beside a layer, so that every adapter shares the same packed weights."""

    base: Linear
    down: Tensor  # [inputs, rank]
    up: Tensor  # [rank, outputs], already scaled

    def __call__(self, rows: Tensor) -> Tensor:
        return self.base(rows).addmm_(rows @ self.down, self.up)
