"""Which device and precision to compute in."""

import os
from dataclasses import dataclass

import torch

from core.errors import InputError

PRECISIONS = ("auto", "fp32", "bf16", "int8")


@dataclass(frozen=True)
class Hardware:
    device: str
    precision: str

    @property
    def attention_dtype(self) -> torch.dtype:
        if self.precision == "bf16" or (self.precision == "int8" and has_fast_bf16("cpu")):
            return torch.bfloat16
        return torch.float32


def choose_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    """Resolve "auto" from the environment's SUMMLAB_* settings, else from the machine."""
    device = choose_device(device)
    if precision == "auto":
        precision = os.environ.get("SUMMLAB_PRECISION", "auto")
    if precision == "fp16":
        raise InputError("fp16 overflows in PEGASUS and T5 and is not offered: use bf16 or fp32.")
    if precision not in PRECISIONS:
        raise InputError(f"Unknown precision {precision!r}: use one of {', '.join(PRECISIONS)}.")
    if precision == "int8" and not has_fast_int8(device):
        raise InputError("int8 needs an x86 processor with AVX2 instructions: use bf16 or fp32.")
    if precision == "auto":
        precision = "int8" if has_fast_int8(device) else "bf16" if has_fast_bf16(device) else "fp32"
    return Hardware(device, precision)


def choose_device(device: str = "auto") -> str:
    if device == "auto":
        device = os.environ.get("SUMMLAB_DEVICE", "auto")
    available = {
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if device == "auto":
        return next(kind for kind, count in available.items() if count)
    kind, _, index = device.partition(":")
    if kind not in available or (index and not index.isdigit()):
        raise InputError(f"Unknown device {device!r}: use auto, cpu, cuda, cuda:N or mps.")
    if int(index or 0) >= available[kind]:
        raise InputError(f"This machine has no {device} device.")
    return kind if kind == "cpu" else device


def has_fast_int8(device: str) -> bool:
    return device == "cpu" and _cpu_has("avx2")


def has_vnni() -> bool:
    return _cpu_has("avx512_vnni", "avx_vnni")


def has_fast_bf16(device: str) -> bool:
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and _cpu_has("avx512_bf16")


def has_onednn(device: str) -> bool:
    return device == "cpu" and _cpu_has("avx2")


def _cpu_has(*features: str) -> bool:
    capabilities = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and any(capabilities.get(f) for f in features)
