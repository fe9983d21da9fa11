"""Which device and precision to compute in."""

import logging
import os
import warnings
from dataclasses import dataclass, field, replace
from functools import cache

import torch

from core.errors import InputError, first_line
from core.models.cache import MODELS
from core.models.kernels import PLAIN_INT8, cpu_has, int8_kernel

log = logging.getLogger(__name__)

PRECISIONS = ("auto", "fp32", "bf16", "int8")


@dataclass(frozen=True)
class Hardware:
    """Where and how models compute.

    Attributes:
        padded: Whether sequences are padded to one length and share a fused attention call, as they
            always are on a GPU. Otherwise they are packed, and each has its own call.
    """

    device: str
    precision: str
    padded: bool = field(default_factory=lambda: os.environ.get("SUMMLAB_PADDED") == "1")

    def __post_init__(self) -> None:
        if self.device != "cpu":
            object.__setattr__(self, "padded", True)

    def __str__(self) -> str:
        layout = "+padded" if self.padded and self.device == "cpu" else ""
        return f"{self.device}:{self.precision}{layout}"

    @property
    def batch_tokens(self) -> int:
        """How many tokens go through a model in one pass. A CPU slows when they pass its cache."""
        return 2048 if self.device == "cpu" else 16384

    @property
    def cache_tokens(self) -> int:
        """How many tokens' keys and values are kept at once while text is written."""
        return 4 * self.batch_tokens

    @property
    def batch_rows(self) -> int:
        """How many rows are written together, unless the user says."""
        return 4 if self.device == "cpu" else 32

    @property
    def rows_in_flight(self) -> int:
        """How many rows are scored or attacked together. One is enough to keep a CPU busy."""
        return self.batch_rows if self.padded else 1

    @property
    def exact(self) -> "Hardware":
        """This in fp32, for the small models whose scores are published or compared with a mark."""
        return replace(self, precision="fp32")

    def without_int8(self) -> "Hardware":
        """Return this with fp32 in place of int8, for a model that has no int8 layers."""
        return self.exact if self.precision == "int8" else self

    @property
    def dtype(self) -> torch.dtype:
        """The type of the weights that are not rounded to int8."""
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    @property
    def attention_dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "int8" and has_fast_bf16("cpu") else self.dtype


def choose_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    """Resolve "auto" from the environment's SUMMLAB_* settings, else from the machine."""
    device = choose_device(device)
    if precision == "auto":
        precision = os.environ.get("SUMMLAB_PRECISION", "auto")
    if precision == "fp16":
        raise InputError("fp16 overflows in PEGASUS and T5 and is not offered: use bf16 or fp32.")
    if precision not in PRECISIONS:
        raise InputError(f"Unknown precision {precision!r}: use one of {', '.join(PRECISIONS)}.")
    if precision == "int8" and not (device == "cpu" and cpu_has("avx2")):
        raise InputError("int8 needs an x86 processor with AVX2 instructions: use bf16 or fp32.")
    if precision == "auto":
        precision = "int8" if has_fast_int8(device) else "bf16" if has_fast_bf16(device) else "fp32"
    return Hardware(device, precision)


def exact_hardware(device: str = "auto") -> Hardware:
    return choose_hardware(device, "fp32")


def choose_device(device: str = "auto") -> str:
    """Return a device that has been seen to work. "auto" is a CUDA GPU, or else the CPU.

    It is never mps, which keeps a compiled graph for every shape, while our shapes never repeat.
    """
    if device == "auto":
        device = os.environ.get("SUMMLAB_DEVICE", "auto")
    if device == "auto":
        return _default_device(os.getpid())
    kind, _, index = device.partition(":")
    if kind not in ("cpu", "cuda", "mps") or (index and not index.isdigit()):
        raise InputError(f"Unknown device {device!r}: use auto, cpu, cuda, cuda:N or mps.")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if int(index or 0) >= count or (kind == "mps" and not torch.backends.mps.is_available()):
        raise InputError(f"This machine has no {device} device.")
    if kind == "cuda" and (problem := _cuda_problem(device, os.getpid())):
        raise InputError(f"The device {device} cannot be used: {problem}")
    return kind if kind == "cpu" else device


@cache
def _default_device(process: int) -> str:
    if not torch.cuda.device_count():
        return "cpu"
    if problem := _cuda_problem("cuda", process):
        log.warning("The GPU cannot be used, so models run on the CPU. %s", problem)
    return "cpu" if problem else "cuda"


@cache
def _cuda_problem(device: str, _process: int) -> str | None:
    """Try a card, and return why it fails. torch counts even those that it cannot use.

    Once a process, since ZeroGPU gives a forked worker the GPU that its parent lacks.
    """
    if device == "cuda":  # processes that were launched together each try their own
        device = f"cuda:{int(os.environ.get('LOCAL_RANK', '0')) % torch.cuda.device_count()}"
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add(1).item()
        torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for every shape
        MODELS.fit_to_gpu(torch.cuda.get_device_properties(device).total_memory)
    except (AssertionError, RuntimeError) as error:
        return first_line(error)
    return None


def has_fast_int8(device: str) -> bool:
    return device == "cpu" and int8_kernel() is not PLAIN_INT8


def has_fast_bf16(device: str) -> bool:
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and cpu_has("avx512_bf16") and torch.backends.mkldnn.is_available()
