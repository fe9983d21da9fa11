"""Sequence classifiers, whole or as adapters, entailment models among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from core.errors import ModelError
from core.models.encoders import (
    Inputs,
    can_pack,
    finish_first_token_only,
    packed_copy,
    run_inputs,
    split_inputs,
)
from core.models.hardware import Hardware
from core.models.heads import load_with_head
from core.models.loading import cached_model, revision, weight_bytes
from core.models.tokenizer import Tokenizer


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
        logits = torch.stack(run_inputs(model, inputs, self.hardware))
        if not logits.isfinite().all():
            raise ModelError("The classifier's scores are not numbers: its weights are damaged.")
        return logits.double().softmax(-1)  # in float32, sure answers would all round to 1

    def classify(self, texts: Sequence[str], pairs: Sequence[str] | None = None) -> Tensor:
        """Return probabilities [texts, labels] in fp32."""
        return self.probabilities(split_inputs(self.tokenizer.encode_inputs(texts, pairs)), True)


@cached_model
def load_classifier(name: str, hardware: Hardware) -> tuple[Classifier, int]:
    model, tokenizer, labels = load_with_head(name, "sequence")
    finish_first_token_only(model)
    used = hardware if can_pack(model, hardware.device) else hardware.exact
    exact = packed_copy(model, hardware.exact)
    quick = exact if used == hardware.exact else packed_copy(model, used)
    classifier = Classifier(exact, quick, tokenizer, labels, used, revision(name))
    return classifier, weight_bytes(model) * 5 // 4


@dataclass(frozen=True)
class Entailment:
    classifier: Classifier
    label: int

    def probabilities(self, premises: Sequence[str], hypotheses: Sequence[str]) -> list[float]:
        return list(self.classifier.classify(premises, hypotheses)[:, self.label].tolist())


def load_entailment(name: str, hardware: Hardware) -> Entailment:
    classifier = load_classifier(name, hardware)
    labels = [label.strip().casefold() for label in classifier.labels]
    if "entailment" not in labels:
        raise ModelError(f"{name} cannot judge meaning: it has no label named entailment.")
    return Entailment(classifier, labels.index("entailment"))
