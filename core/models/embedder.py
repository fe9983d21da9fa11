"""Sentence embeddings: the mean of an encoder's last layer, as sentence-transformers takes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional

from core.models.cache import MODELS
from core.models.encoders import packed_copy, run_unpadded, split_inputs
from core.models.hardware import Hardware
from core.models.loading import load_config, load_weights, revision, weight_bytes
from core.models.tokenizer import Tokenizer


@dataclass(frozen=True)
class Embedder:
    model: Any
    tokenizer: Tokenizer

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors [texts, width]. A text is read as far as the model's window."""
        inputs = split_inputs(self.tokenizer.encode_inputs(texts))
        means = run_unpadded(self.model, inputs, lambda output: output[0].mean(1))
        return functional.normalize(torch.stack(means))


def load_embedder(name: str, device: str) -> Embedder:
    def load() -> tuple[Embedder, int]:
        tokenizer = Tokenizer(name, load_config(name))
        model = load_weights(name, transformers.AutoModel)
        packed = packed_copy(model, Hardware(device, "fp32"))
        return Embedder(packed, tokenizer), weight_bytes(model)

    return MODELS.get(("embedder", name, revision(name), device), load)
