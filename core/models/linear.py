"""Linear layers for inference, with weights laid out once for the chosen precision.

Each maps float32 [rows, inputs] to float32 [rows, outputs].
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from core.models.hardware import Hardware, has_fast_bf16, has_onednn, has_vnni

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
        weight_peaks = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_min(1e-12)
        self.product = (_vnni_product if has_vnni() else _avx2_product)(weight, weight_peaks)
        self.bias = bias

    def __call__(self, rows: Tensor) -> Tensor:
        if self.input_sizes is not None:
            rows = rows / self.input_sizes
        peaks = rows.abs().amax(1, keepdim=True)
        products = self.product(rows, peaks)
        return torch.addcmul(self.bias, products, peaks, out=products)


# Takes rows and each row's largest absolute value. Returns (rows / those values) @ weights.T.
_Product = Callable[[Tensor, Tensor], Tensor]


def _vnni_product(weight: Tensor, weight_peaks: Tensor) -> _Product:
    scales, zero_points = weight_peaks / 127, torch.zeros(len(weight), dtype=torch.long)
    integers = (weight / scales[:, None]).round_().to(torch.int8)
    packed = torch.ops.onednn.qlinear_prepack(integers, [4, weight.shape[1]])
    multiply = torch.ops.onednn.qlinear_pointwise.default
    # The fast kernel takes unsigned inputs, so 128 stands for zero; the cast rounds down.
    offset = torch.tensor(128.5)
    return lambda rows, peaks: multiply(
        torch.addcdiv(offset, rows, peaks, value=127).to(torch.uint8), 1 / 127, 128,
        packed, scales, zero_points, None, 1.0, 0, torch.float32, "none", [], "",
    )  # fmt: skip


def _avx2_product(weight: Tensor, weight_peaks: Tensor) -> _Product:
    """Through FBGEMM, since without VNNI oneDNN lays the weights out anew on every call."""
    # AVX2 adds pairs of products in 16 bits, which weights beyond 64 would overflow.
    scales, zero_points = weight_peaks / 64, torch.zeros(len(weight), dtype=torch.long)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*quantized tensor creation functions")
        integers = torch.quantize_per_channel(weight, scales.double(), zero_points, 0, torch.qint8)
    packed = torch.ops.quantized.linear_prepack(integers, None)
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default
    return lambda rows, peaks: multiply(rows / peaks, 1 / 127, 128, packed)


@dataclass(frozen=True, eq=False)
class LowRankLinear:
    """A LoRA update beside a layer, so that every adapter shares the same packed weights."""

    base: Linear
    down: Tensor  # [inputs, rank]
    up: Tensor  # [rank, outputs], already scaled

    def __call__(self, rows: Tensor) -> Tensor:
        return self.base(rows).addmm_(rows @ self.down, self.up)
