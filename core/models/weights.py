"""A model's weights by name, for the networks that SummLab runs itself.

In int8 they are kept on disk with the tokenizer and the settings. A later start then reads a
quarter of the bytes, and never imports transformers, which takes longer than a summary does.
"""

import hashlib
import json
import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, TypeVar

import torch
from huggingface_hub import constants
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from core.errors import first_line
from core.models.hardware import Hardware
from core.models.kernels import int8_kernel
from core.models.linear import Int8Linear, Linear, pack_linear, quantize
from core.models.loading import revision
from core.models.tokenizer import StoredTokenizer, Tokenizer
from core.settings import environment_number

log = logging.getLogger(__name__)

FORMAT = 1  # of a stored file; raise it when anything that goes into one changes

_QUANTIZED = re.compile(r"\.layers?\.|^lm_head$")  # a classifier's head is too small to gain

Built = TypeVar("Built")
# Fuses the named modules into one layer, whose output is theirs concatenated.
MakeLinear = Callable[[Sequence[str]], Linear]
# What a network needs beside the model's parameters. MODULE.input_sizes goes to `quantize`.
Extras = Callable[[Any, Tokenizer], Mapping[str, Tensor]]


@dataclass(frozen=True)
class Weights:
    config: Any
    generation: Any  # the search settings, if the model has any
    tokenizer: Tokenizer
    hardware: Hardware
    shapes: Mapping[str, Sequence[int]]
    tensor: Callable[[str], Tensor]  # on the device. A stored one is read only where it is used.
    read: Callable[[str], Tensor]  # a tensor that is wanted whole, and only for a moment

    @property
    def nbytes(self) -> int:
        """Roughly the memory that a network of these takes."""
        each = {"int8": 1, "bf16": 2}.get(self.hardware.precision, 4)
        return each * sum(torch.Size(shape).numel() for shape in self.shapes.values())

    def build(self, assemble: Callable[[MakeLinear], Built]) -> Built:
        """Return what `assemble` makes. A first call only notes which layers to pack."""
        wanted: list[tuple[str, ...]] = []

        def note(names: Sequence[str]) -> Linear:
            wanted.append(tuple(names))
            return nn.Identity()

        assemble(note)
        # Accelerators gain nothing from threads, and ZeroGPU lends its own to one thread.
        with ThreadPoolExecutor(min(8, torch.get_num_threads())) as pool:
            each = pool.map if self.hardware.precision == "int8" else map
            packed = dict(zip(wanted, each(self._linear, wanted), strict=True))
        return assemble(lambda names: packed[tuple(names)])

    def _linear(self, names: Sequence[str]) -> Linear:
        def joined(part: str) -> Tensor:
            parts = [self.read(f"{name}.{part}") for name in names]
            return torch.cat(parts) if len(parts) > 1 else parts[0]

        weight = joined("weight")
        bias = joined("bias") if f"{names[0]}.bias" in self.shapes else torch.zeros(len(weight))
        if self.hardware.precision != "int8":
            return pack_linear(weight, bias, self.hardware)
        sizes = f"{names[0]}.input_sizes"  # fused modules read the same input
        input_sizes = self.read(sizes) if sizes in self.shapes else None
        return Int8Linear(weight, joined("scales"), bias.clone(), input_sizes)


def open_weights(name: str, hardware: Hardware, load: Callable[[], Any], extras: Extras) -> Weights:
    """Return the stored weights, or else those of the transformers model from `load`."""
    if hardware.precision != "int8" or not _budget():
        return weights_from(name, load(), hardware, extras)
    settings = (revision(name), int8_kernel().limit, metadata.version("transformers"))
    digest = hashlib.sha256(repr((name, extras.__module__, *settings)).encode()).hexdigest()[:24]
    path = _folder() / f"int8-v{FORMAT}-{digest}.safetensors"
    with suppress(OSError, SafetensorError, KeyError, ValueError):  # it is absent or damaged
        return _stored(name, path, hardware)
    weights = weights_from(name, load(), hardware, extras)
    try:
        _store(weights, path)
        return _stored(name, path, hardware)
    except (OSError, SafetensorError) as error:
        log.warning(
            "Every start will be slow, as %s cannot be written: %s", path.parent, first_line(error)
        )
        return weights


@torch.no_grad()
def weights_from(name: str, model: Any, hardware: Hardware, extras: Extras) -> Weights:
    """Return a model's weights. Nothing built from them refers to it, so it can be freed."""
    tokenizer = Tokenizer(name, model.config)
    tensors = {**model.state_dict(), **extras(model, tokenizer)}
    for key, module in model.named_modules() if hardware.precision == "int8" else ():
        if isinstance(module, nn.Linear) and _QUANTIZED.search(key):
            quantized = quantize(module.weight, tensors.get(f"{key}.input_sizes"))
            tensors[f"{key}.weight"], tensors[f"{key}.scales"] = quantized
    # Tied embeddings appear under several names, and the first is enough.
    first = {tensor.data_ptr(): key for key, tensor in reversed(tensors.items())}
    tied = {key for key in tensors if "embed_tokens" in key and key not in first.values()}
    return Weights(
        model.config,
        getattr(model, "generation_config", None),
        tokenizer,
        hardware,
        {key: tensor.shape for key, tensor in tensors.items() if key not in tied},
        cache(lambda key: tensors[key].to(hardware.device, torch.float32, copy=True)),
        tensors.__getitem__,
    )


def measure_inputs(model: Any, **sample: Tensor) -> dict[str, Tensor]:
    """Run a model on a sample, and return the `input_sizes` of each of its linear layers."""
    sizes: dict[str, Tensor] = {}
    names = {layer: name for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}

    def record(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        peaks = inputs[0].flatten(0, -2).abs().amax(0)
        floor = max(float(peaks.median()), 1e-6)
        sizes.setdefault(f"{names[layer]}.input_sizes", peaks.clamp_min(floor).sqrt())

    hooks = [layer.register_forward_pre_hook(record) for layer in names]
    model(**sample)
    for hook in hooks:
        hook.remove()
    return sizes


def _store(weights: Weights, path: Path) -> None:
    details = {
        "config": weights.config.to_json_string(use_diff=False),
        "generation": json.dumps(weights.generation.to_dict() if weights.generation else {}),
        "tokenizer": weights.tokenizer.to_json(),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix="int8-") as draft:
        tensors = {key: weights.read(key).contiguous() for key in weights.shapes}
        save_file(tensors, Path(draft) / path.name, details)
        (Path(draft) / path.name).replace(path)
    _drop_oldest(path)


def _stored(name: str, path: Path, hardware: Hardware) -> Weights:
    # Mapped pages stay in memory once read, so what is packed is read by a second handle.
    mapped, plain = safe_open(path, "pt"), safe_open(path, "pt", backend="pread")
    details = plain.metadata()
    config, generation = (
        SimpleNamespace(**json.loads(details[k])) for k in ("config", "generation")
    )
    with suppress(OSError):
        os.utime(path)  # for `_drop_oldest`
    return Weights(
        config,
        generation,
        StoredTokenizer(name, details["tokenizer"])
        if details["tokenizer"]
        else Tokenizer(name, config),
        hardware,
        {key: plain.get_slice(key).get_shape() for key in plain.keys()},  # noqa: SIM118
        mapped.get_tensor,
        plain.get_tensor,
    )


def _drop_oldest(newest: Path) -> None:
    with suppress(OSError):  # another process may be using a file, or removing it
        room = _budget()
        for path in sorted(
            newest.parent.glob("int8-*.safetensors"), key=lambda p: -p.stat().st_mtime
        ):
            room -= path.stat().st_size
            if room < 0 and path != newest:
                path.unlink()


def _folder() -> Path:
    usual = Path(constants.HF_ASSETS_CACHE) / "summlab"
    return Path(os.environ.get("SUMMLAB_WEIGHTS_DIR") or usual).expanduser()


def _budget() -> float:
    return environment_number("SUMMLAB_WEIGHTS_GB", 4, least=0) * 1e9
