"""Linear layers for inference, with weights laid out once for the chosen precision.

Each maps float32 [rows, inputs] to float32 [rows, outputs].
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from core.models.hardware import Hardware
from core.models.kernels import has_onednn_product, int8_kernel, onednn_product

Linear = Callable[[Tensor], Tensor]


def pack_linear(
    weight: Tensor, bias: Tensor, hardware: Hardware, input_sizes: Tensor | None = None
) -> Linear:
    """Return a layer in the hardware's precision. `input_sizes` is as in `quantize`."""
    if hardware.precision == "int8":
        return Int8Linear(*quantize(weight, input_sizes), bias.float().clone(), input_sizes)
    device, dtype = hardware.device, hardware.dtype
    weight, bias = weight.to(device, dtype), bias.to(device, dtype, copy=True)
    if device == "cpu" and has_onednn_product(dtype):
        return onednn_product(weight, bias)
    return DenseLinear(weight, bias)


@dataclass(frozen=True, eq=False)
class DenseLinear:
    weight: Tensor
    bias: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return functional.linear(rows.to(self.weight.dtype), self.weight, self.bias).float()


def quantize(weight: Tensor, input_sizes: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Return integers that this machine's kernel can multiply, and a scale for each output.

    `input_sizes` is each input's usual size. With it the result is more accurate (SmoothQuant).
    """
    weight = weight.detach().float()
    # A few huge inputs would use up a row's 8 bits, so their size moves into the weights.
    if input_sizes is not None:
        weight = weight * input_sizes
    peaks = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_min(1e-12)
    scales = peaks / int8_kernel().limit
    return (weight / scales[:, None]).round_().to(torch.int8), scales


class Int8Linear:
    """Multiplies int8 weights, scaled for each output, by int8 inputs, scaled for each row.

    torch's dynamic quantization has one scale for a batch, so a row would depend on the others.
    """

    def __init__(
        self, integers: Tensor, scales: Tensor, bias: Tensor, input_sizes: Tensor | None
    ) -> None:
        self.product = int8_kernel().pack(integers, scales)
        self.bias, self.input_sizes = bias, input_sizes

    def __call__(self, rows: Tensor) -> Tensor:
        if self.input_sizes is not None:
            rows = rows / self.input_sizes
        peaks = rows.abs().amax(1, keepdim=True)
        products = self.product(rows, peaks)
        return torch.addcmul(self.bias, products, peaks, out=products)


@dataclass(frozen=True, eq=False)
class LowRankLinear:
    """A LoRA update beside a layer, so that every adapter shares the same packed weights."""

    base: Linear
    down: Tensor  # [inputs, rank]
    up: Tensor  # [rank, outputs], already scaled

    def __call__(self, rows: Tensor) -> Tensor:
        return add_low_rank(self.base(rows), rows, self.down, self.up)


def add_low_rank(base: Tensor, rows: Tensor, down: Tensor, up: Tensor, block: int = 2) -> Tensor:
    """Return `base + rows @ down @ up`. On a CPU, a row's result ignores the other rows.

    BLAS adds in an order that depends on the number of rows, and the next int8 layer magnifies the
    difference. So the rows go in blocks of one size, and never as a single block.
    """
    if not rows.is_cpu or torch.is_grad_enabled():
        return torch.addmm(base, rows @ down, up)
    count = len(rows)
    if spare := -count % (2 * block):
        base, rows = (functional.pad(part, (0, 0, 0, spare)) for part in (base, rows))
    blocks = len(rows) // block
    narrow = torch.bmm(rows.reshape(blocks, block, -1), down.expand(blocks, -1, -1))
    base.view(blocks, block, -1).baddbmm_(narrow, up.expand(blocks, -1, -1))
    return base[:count]
