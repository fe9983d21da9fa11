"""The classifier being trained, with or without LoRA."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from torch import Tensor

from core.attack.catalog import locate
from core.errors import ModelError
from core.models.adapters import find_adapter
from core.models.classifier import LABELS_FILE
from core.models.encoders import split_inputs
from core.models.loading import load_config, load_weights, quiet_transformers
from core.models.tokenizer import Tokenizer
from training.classifier.rows import Labelled
from training.classifier.settings import ClassifierSettings
from training.weights import attach_adapter, restore_weights, save_weights

_ROWS_AT_ONCE = 8
_HEADS = ("pooler", "pre_classifier", "classifier", "classification_head", "score")


class ClassifierLearner:
    def __init__(self, settings: ClassifierSettings, labels: Sequence[str], device: Any) -> None:
        name = locate(settings.model)
        if adapter := find_adapter(name):
            raise ModelError(f"Training starts from a whole model: use {adapter.base}.")
        self.labels, self.device = list(labels), device
        self.tokenizer = Tokenizer(name, load_config(name))
        self.tokenizer.window = min(self.tokenizer.window, settings.max_tokens)
        if self.tokenizer.wrapped.pad_token_id is None:
            raise ModelError(f"{name} has no padding token: train an encoder such as BERT.")
        torch.manual_seed(settings.seed)
        model = load_weights(name, transformers.AutoModelForSequenceClassification, labels=labels)
        self.model = _with_lora(model, settings.lora_rank, name) if settings.lora_rank else model
        self.model.to(device)
        self.weights = [weight for weight in self.model.parameters() if weight.requires_grad]

    def logits(self, rows: Sequence[Labelled]) -> Iterator[tuple[Tensor, Tensor]]:
        """Logits with their true classes, a few rows of like length at a time to spare padding."""
        if not rows:
            return
        pairs = None if rows[0].text_pair is None else [row.text_pair or "" for row in rows]
        inputs = split_inputs(self.tokenizer.encode_inputs([row.text for row in rows], pairs))
        order = sorted(range(len(rows)), key=lambda index: len(inputs[index]["input_ids"]))
        size = _ROWS_AT_ONCE if self.device.type == "cpu" else 8 * _ROWS_AT_ONCE
        for first in range(0, len(order), size):
            own = order[first : first + size]
            with quiet_transformers():
                padded = self.tokenizer.wrapped.pad([inputs[i] for i in own], return_tensors="pt")
            classes = torch.tensor([self.labels.index(rows[index].label) for index in own])
            yield self.model(**padded.to(self.device)).logits.float(), classes.to(self.device)

    def save(self, folder: Path) -> None:
        save_weights(self.model, folder)
        (folder / LABELS_FILE).write_text(json.dumps({"format": 1, "labels": self.labels}) + "\n")
        self.tokenizer.wrapped.save_pretrained(folder)

    def restore(self, folder: Path) -> None:
        restore_weights(self.model, folder)


def _with_lora(model: Any, rank: int, name: str) -> Any:
    names = [key for key, module in model.named_modules() if isinstance(module, torch.nn.Linear)]
    # The pooler is saved with the head, since some checkpoints lack it and get a random one.
    heads = [head for head in _HEADS if any(head in key.split(".") for key in names)]
    config = peft.LoraConfig(
        task_type="SEQ_CLS",
        r=rank,
        lora_alpha=2 * rank,
        target_modules=[key for key in names if not set(heads) & set(key.split("."))],
        modules_to_save=heads,
    )
    return attach_adapter(model, config, name)
