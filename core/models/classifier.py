"""Sequence classifiers, whole or as adapters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from safetensors import safe_open
from torch import Tensor

from core.errors import ModelError
from core.models.adapters import Adapter, find_adapter
from core.models.cache import MODELS
from core.models.encoders import Inputs, can_pack, packed_copy, run_unpadded, split_inputs
from core.models.hardware import Hardware
from core.models.loading import (
    explained,
    is_classifier,
    load_config,
    load_weights,
    model_file,
    model_json,
    revision,
    weight_bytes,
)
from core.models.tokenizer import Tokenizer

LABELS_FILE = "labels.json"  # peft does not save the names of an adapter's classes

_HEAD_WEIGHTS = (".classifier.weight", ".out_proj.weight", ".score.weight")


@dataclass(frozen=True)
class Classifier:
    exact: Any  # in fp32
    quick: Any  # in `hardware`'s precision
    tokenizer: Tokenizer
    labels: tuple[str, ...]
    hardware: Hardware
    revision: str

    def probabilities(self, inputs: Sequence[Inputs], exact: bool) -> Tensor:
        model = self.exact if exact else self.quick
        logits = torch.stack(run_unpadded(model, inputs, lambda output: output.logits))
        if not logits.isfinite().all():
            raise ModelError("The classifier's scores are not numbers: its weights are damaged.")
        return logits.double().softmax(-1)  # in float32, sure answers would all round to 1

    def classify(self, texts: Sequence[str], pairs: Sequence[str] | None = None) -> Tensor:
        """Probabilities [texts, labels] in fp32."""
        return self.probabilities(split_inputs(self.tokenizer.encode_inputs(texts, pairs)), True)


def load_classifier(name: str, hardware: Hardware) -> Classifier:
    def load() -> tuple[Classifier, int]:
        adapter = find_adapter(name)
        model = _load_adapted(adapter) if adapter else _load_whole(name)
        labels = tuple(str(model.config.id2label[n]) for n in range(model.config.num_labels))
        if len(labels) < 2:
            raise ModelError(f"{name} gives one score, not a choice between classes.")
        own_tokenizer = adapter is None or model_file(name, "tokenizer_config.json")
        tokenizer = Tokenizer(adapter.base if adapter and not own_tokenizer else name, model.config)
        full = Hardware(hardware.device, "fp32")
        used = hardware if can_pack(model, hardware.device) else full
        exact = packed_copy(model, full)
        quick = exact if used == full else packed_copy(model, used)
        classifier = Classifier(exact, quick, tokenizer, labels, used, revision(name))
        return classifier, weight_bytes(model) * 5 // 4

    return MODELS.get(("classifier", name, revision(name), hardware), load)


def _load_whole(name: str) -> Any:
    config = load_config(name)
    if config.architectures and not is_classifier(config):
        raise ModelError(f"{name} is a {config.architectures[0]}, not a sequence classifier.")
    return load_weights(name, transformers.AutoModelForSequenceClassification)


def _load_adapted(adapter: Adapter) -> Any:
    with explained(adapter.name), safe_open(adapter.weights, "pt") as file:
        keys = file.keys()
        heads = [file.get_slice(key).get_shape()[0] for key in keys if key.endswith(_HEAD_WEIGHTS)]
    if not heads:
        return adapter.merged_into(_load_whole(adapter.base))
    labels = model_json(adapter.name, LABELS_FILE).get("labels")
    labels = labels or [f"LABEL_{number}" for number in range(heads[0])]
    auto_class = transformers.AutoModelForSequenceClassification
    return adapter.merged_into(load_weights(adapter.base, auto_class, labels=labels)).eval()
