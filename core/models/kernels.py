"""torch's private matrix products for CPUs, which are the fast ones.

Builds differ in which they have: that for Windows lacks FBGEMM. So each is tried once, on numbers
whose product is known, and a plain product stands in for any that fails.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

# Takes rows and each row's largest absolute value. Returns (rows / those values) @ weights.T.
Int8Product = Callable[[Tensor, Tensor], Tensor]


class Int8Kernel(NamedTuple):
    limit: int  # the largest integer weight that it can multiply
    pack: Callable[[Tensor, Tensor], Int8Product]  # takes the integers, and a scale for each output


def _onednn_int8(integers: Tensor, scales: Tensor) -> Int8Product:
    zero_points = torch.zeros(len(integers), dtype=torch.long)
    packed = torch.ops.onednn.qlinear_prepack(integers, [4, integers.shape[1]])
    multiply = torch.ops.onednn.qlinear_pointwise.default
    # The fast kernel takes unsigned inputs, so 128 stands for zero; the cast rounds down.
    offset = torch.tensor(128.5)
    # No bias, no rounding of the output, and no activation.
    output: tuple[object, ...] = (None, 1.0, 0, torch.float32, "none", [], "")

    def product(rows: Tensor, peaks: Tensor) -> Tensor:
        rounded = torch.addcdiv(offset, rows, peaks, value=127).to(torch.uint8)
        return multiply(rounded, 1 / 127, 128, packed, scales, zero_points, *output)

    return product


def _fbgemm_int8(integers: Tensor, scales: Tensor) -> Int8Product:
    zero_points = torch.zeros(len(integers), dtype=torch.long)
    weight = torch._make_per_channel_quantized_tensor(integers, scales.double(), zero_points, 0)
    packed = torch.ops.quantized.linear_prepack(weight, None)
    # `_op` skips a check of the arguments in Python, which takes as long as a small product.
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default._op
    return lambda rows, peaks: multiply(rows / peaks, 1 / 127, 128, packed)


def _plain_int8(integers: Tensor, scales: Tensor) -> Int8Product:
    def product(rows: Tensor, peaks: Tensor) -> Tensor:
        rounded = (rows / peaks * 127).nan_to_num_().round_()
        return functional.linear(rounded, integers.float()).mul_(scales / 127)

    return product


ONEDNN_INT8 = Int8Kernel(127, _onednn_int8)
# AVX2 adds pairs of products in 16 bits, which weights beyond 64 would overflow.
FBGEMM_INT8 = Int8Kernel(64, _fbgemm_int8)
FBGEMM_VNNI_INT8 = Int8Kernel(127, _fbgemm_int8)
PLAIN_INT8 = Int8Kernel(127, _plain_int8)


@cache
def int8_kernel() -> Int8Kernel:
    """Return the fastest kernel that works on this machine."""
    warnings.filterwarnings("ignore", ".*quantized tensor creation functions")
    preferred = (
        (ONEDNN_INT8, cpu_has("amx_int8")),
        (FBGEMM_VNNI_INT8, cpu_has("avx512_vnni")),  # a call takes less time than oneDNN's
        (ONEDNN_INT8, cpu_has("avx512_vnni", "avx_vnni")),  # without VNNI, it packs on every call
        (FBGEMM_INT8, cpu_has("avx2")),
    )
    return next((kernel for kernel, fits in preferred if fits and _multiplies(kernel)), PLAIN_INT8)


def _multiplies(kernel: Int8Kernel) -> bool:
    integers, ones = torch.full((32, 64), kernel.limit, dtype=torch.int8), torch.ones(4, 64)
    return _gives(
        64 * kernel.limit, lambda: kernel.pack(integers, torch.ones(32))(ones, ones[:, :1])
    )


def onednn_product(weight: Tensor, bias: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a linear layer in oneDNN's blocked layout, which is quick for a search's few rows."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 4)
    multiply = torch.ops.mkldnn._linear_pointwise

    def product(rows: Tensor) -> Tensor:
        if len(rows) == 1:  # oneDNN would add up a single row in another order
            return product(rows.repeat(2, 1))[:1]
        return multiply(rows.to(bias.dtype), packed, bias, "none", [], "").float()

    return product


@cache
def has_onednn_product(dtype: torch.dtype) -> bool:
    weight = torch.ones(32, 64, dtype=dtype)
    return cpu_has("avx512_bf16" if dtype == torch.bfloat16 else "avx2") and _gives(
        65, lambda: onednn_product(weight, torch.ones(32, dtype=dtype))(torch.ones(4, 64))
    )


def _gives(expected: float, multiply: Callable[[], Tensor]) -> bool:
    try:
        return bool(((multiply() - expected).abs() < 0.5).all())
    except (AttributeError, RuntimeError, TypeError):
        return False


def cpu_has(*features: str) -> bool:
    """Return whether the processor has any of these instruction sets."""
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(feature) for feature in features)
