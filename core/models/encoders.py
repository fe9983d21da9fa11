"""Running transformers models that read a text once: classifiers, masked LMs and embedders."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from core.models.batching import Batcher, batched
from core.models.hardware import Hardware
from core.models.linear import pack_linear
from core.models.loading import cached_model, load_config, load_weights, weight_bytes
from core.models.tokenizer import Tokenizer

# Other kinds may reach into a layer for its weight, or be swayed by padding.
_PACKABLE = ("bert", "deberta-v2", "distilbert", "electra", "roberta", "xlm-roberta")

Inputs = Mapping[str, Sequence[int]]  # one text's input_ids, and token_type_ids if it has them


class PackedModule(nn.Module):
    def __init__(self, module: nn.Linear, hardware: Hardware) -> None:
        super().__init__()
        bias = torch.zeros(module.out_features) if module.bias is None else module.bias.detach()
        self.linear = pack_linear(module.weight.detach(), bias, hardware)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.linear(hidden.reshape(-1, hidden.shape[-1])).view(*hidden.shape[:-1], -1)


def can_pack(model: Any, device: str) -> bool:
    return device == "cpu" and model.config.model_type in _PACKABLE


def packed_copy(model: Any, hardware: Hardware) -> Any:
    """Return a copy for inference, which shares all but its linear layers with the model."""
    if not can_pack(model, hardware.device):
        return model.to(hardware.device)
    replaced: dict[int, Any] = {id(weight): weight for weight in model.parameters()}
    for module in model.modules():
        if isinstance(module, nn.Linear):
            # A classifier's last layer is too small to gain from fewer bits.
            used = hardware if module.out_features >= 32 else hardware.exact
            replaced[id(module)] = PackedModule(module, used)
    return copy.deepcopy(model, replaced)


def finish_first_token_only(classifier: Any) -> None:
    """Make a BERT-like classifier's last layer skip all but the first token, which it reads."""
    kind, base = classifier.config.model_type, classifier.base_model
    if kind == "distilbert":
        after_attention = base.transformer.layer[-1].sa_layer_norm
    elif kind in _PACKABLE:
        after_attention = base.encoder.layer[-1].attention.output
    else:
        return
    after_attention.register_forward_pre_hook(lambda _, states: tuple(s[:, :1] for s in states))


def split_inputs(encoded: Any) -> list[Inputs]:
    names = [name for name in ("input_ids", "token_type_ids") if name in encoded]
    rows = zip(*(encoded[name] for name in names), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def first_output(output: Any) -> Tensor:
    """Return a head's logits, or the last states of a model with no head."""
    return output[0]


@batched
@torch.inference_mode()
def run_inputs(
    model: Any,
    inputs: Sequence[Inputs],
    hardware: Hardware,
    keep: Callable[[Any], Tensor] = first_output,
    hidden_states: bool = False,
) -> list[Tensor]:
    """Return each input's part of what `keep` takes from the output, on the CPU and unpadded."""

    def padded(rows: Sequence[Sequence[int]]) -> Tensor:
        return pad_sequence(list(map(torch.tensor, rows)), batch_first=True).to(model.device)

    def run(batch: Sequence[Inputs]) -> list[Tensor]:
        sizes = [len(row["input_ids"]) for row in batch]
        tensors = {name: padded([row[name] for row in batch]) for name in batch[0]}
        tensors["attention_mask"] = padded([[1] * size for size in sizes])
        options = {"output_hidden_states": True} if hidden_states else {}
        kept = keep(model(**tensors, **options)).cpu()
        return [r[:size] if r.dim() > 1 else r for r, size in zip(kept, sizes, strict=True)]

    # Decoders used as classifiers refuse a batch unless they have a padding token.
    tokens = 1 if getattr(model.config, "pad_token_id", None) is None else hardware.batch_tokens
    pads = hardware.padded and model.config.model_type in _PACKABLE
    return Batcher(tokens, not pads).map(run, inputs, [len(row["input_ids"]) for row in inputs])


@dataclass(frozen=True)
class Embedder:
    model: Any
    tokenizer: Tokenizer
    hardware: Hardware

    def states(self, texts: Sequence[str]) -> list[Tensor]:
        """Return each text's last states [tokens, width], as far as the model's window."""
        inputs = split_inputs(self.tokenizer.encode_inputs(texts))
        return run_inputs(self.model, inputs, self.hardware)

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Return unit vectors [texts, width]."""
        return functional.normalize(torch.stack([states.mean(0) for states in self.states(texts)]))


@cached_model
def load_embedder(name: str, hardware: Hardware) -> tuple[Embedder, int]:
    tokenizer = Tokenizer(name, load_config(name))
    model = load_weights(name, transformers.AutoModel)
    return Embedder(packed_copy(model, hardware), tokenizer, hardware), weight_bytes(model)
