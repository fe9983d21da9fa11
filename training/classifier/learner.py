"""Fine-tuning an encoder under a head that classifies, with or without LoRA."""

import json
import logging
import math
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Generic

import peft
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch import Tensor
from torch.nn import functional

from core.errors import ModelError
from core.metrics.intervals import format_interval, percentage
from core.models.adapters import find_adapter
from core.models.encoders import Inputs, split_inputs
from core.models.heads import LABELS_FILE, Head, auto_class, classifies_tokens
from core.models.loading import load_config, load_weights, model_json, quiet_transformers
from core.models.names import weights_of
from core.models.tokenizer import Tokenizer
from training.classifier.rows import FineTuning, LabelledText, Paired, TrainingRow
from training.frozen import pack_frozen_layers
from training.loop import Learner, fit
from training.run_folder import (
    History,
    RunFolder,
    attach_adapter,
    restore_weights,
    save_weights,
)
from training.schedule import Schedule

log = logging.getLogger(__name__)

_HEADS = ("pooler", "pre_classifier", "classifier", "classification_head", "score")

_WARMUP_SHARE = 0.06


class HeadLearner(Learner, Generic[TrainingRow]):
    """An encoder under a new head, or an adapter for these same classes, trained further."""

    head: Head
    rows_at_once = 8
    checkpoint_every = Schedule.checkpoint_every
    score_field = "mean"
    # Accuracies on few labels often tie, and an early epoch may know only a sentence's mood.
    later_wins_ties = True
    accelerator: Accelerator
    rows: Sequence[TrainingRow | Paired[TrainingRow]]
    held_out: Sequence[TrainingRow]

    def __init__(
        self, settings: FineTuning, labels: Sequence[str], device: Any, frozen_layers: int = 0
    ) -> None:
        self.labels, self.device, self.settings = list(labels), device, settings
        self.about: dict[str, Any] = {"format": 1, "labels": self.labels}
        torch.manual_seed(settings.seed)
        self.model, self.tokenizer = self.start(frozen_layers)
        self.tokenizer.window = min(self.tokenizer.window, settings.max_tokens)
        self.model.to(device)
        self.optimizer = torch.optim.Adam(w for w in self.model.parameters() if w.requires_grad)

    def start(self, frozen_layers: int) -> tuple[Any, Tokenizer]:
        """Return the model as it is before training."""
        name = weights_of(self.settings.model, "victim", "summarizer")
        if adapter := find_adapter(name):
            stored = model_json(name, LABELS_FILE).get("labels")
            if stored != self.labels or classifies_tokens(name) != (self.head == "token"):
                raise ModelError(f"{name} has other classes: start from {adapter.base}.")
            name = adapter.base
        tokenizer = Tokenizer(name, load_config(name))
        if tokenizer.wrapped.pad_token_id is None:
            raise ModelError(f"{name} has no padding token: train an encoder such as BERT.")
        model = load_weights(name, auto_class(self.head), labels=self.labels)
        if adapter:
            folder = adapter.weights.parent
            return peft.PeftModel.from_pretrained(model, folder, is_trainable=True), tokenizer
        if frozen_layers:
            freeze(model, frozen_layers)
        if self.settings.lora_rank:
            model = _with_lora(model, self.settings.lora_rank, name, self.head)
        return model, tokenizer

    @abstractmethod
    def logits(self, rows: Sequence[TrainingRow]) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield logits with their true classes, for a few of the rows at a time."""

    def label_count(self, row: TrainingRow) -> int:
        return 1

    def train(
        self,
        rows: Sequence[TrainingRow | Paired[TrainingRow]],
        held_out: Sequence[TrainingRow],
        out: Path,
        accelerator: Accelerator,
    ) -> History:
        self.rows, self.held_out, self.accelerator = rows, held_out, accelerator
        settings, folder = self.settings, RunFolder(out)
        if self.device.type == "cpu" and accelerator.mixed_precision == "no":
            pack_frozen_layers(self.model)
        with accelerator.main_process_first():
            folder.claim(asdict(settings), list(map(ascii, (*rows, *held_out))))
        epochs = settings.epochs or 1
        steps = epochs * math.ceil(len(rows) / settings.batch_size)
        schedule = Schedule(
            rows=len(rows),
            epochs=epochs,
            batch_size=settings.batch_size,
            clip_norm=1.0,
            learning_rate=settings.learning_rate or 0,
            warmup_steps=round(_WARMUP_SHARE * steps),
            seed=settings.seed,
            checkpoint_every=self.checkpoint_every,
        )
        history = fit(self, schedule, folder)
        log.info("The best model, from step %d, is in %s.", history.best_step, folder.best)
        return history

    def backward(self, batch: Sequence[int], step: int, epoch: int) -> dict[str, float]:
        torch.manual_seed(
            hash((self.settings.seed, step, self.accelerator.process_index))
        )  # dropout
        self.model.train()
        losses = []
        with self.accelerator.autocast():
            for total in self._losses([self.rows[index] for index in self.share(batch)]):
                self.accelerator.backward(loss := total / len(batch))
                losses.append(loss.item())
        return {"loss": float(sum(gather_object(losses)))}

    def _losses(self, rows: Sequence[TrainingRow | Paired[TrainingRow]]) -> Iterator[Tensor]:
        """Yield cross-entropy, plus adversarial logit pairing on pairs (Kannan et al., 2018)."""
        for logits, classes in self.logits([row for row in rows if not isinstance(row, Paired)]):
            yield functional.cross_entropy(logits, classes, reduction="sum")
        pairs = sorted((row for row in rows if isinstance(row, Paired)), key=lambda p: len(str(p)))
        size = self.rows_at_once // 2
        for few in (pairs[first : first + size] for first in range(0, len(pairs), size)):
            both = [row for pair in few for row in (pair.original, pair.edited)]
            ((logits, classes),) = self.logits(both)
            # Centred, since adding a constant to every logit changes no answer.
            centred = logits - logits.mean(-1, keepdim=True)
            by_row = centred.split([self.label_count(row) for row in both])
            drift = sum(
                (original[: pair.shared] - edited[: pair.shared]).square().mean(-1).sum()
                for pair, original, edited in zip(few, by_row[::2], by_row[1::2], strict=True)
            )
            entropy = functional.cross_entropy(logits, classes, reduction="sum")
            yield entropy / 2 + self.settings.consistency * drift

    @torch.no_grad()
    def validate(self, history: History) -> dict[str, Any]:
        self.model.eval()
        batches = self.logits(self.share(self.held_out))
        hits = [
            hit for logits, classes in batches for hit in (logits.argmax(-1) == classes).tolist()
        ]
        accuracy = percentage(gather_object(hits))
        shown = format_interval(accuracy, ".1f")
        log.info("Step %d: accuracy %s on %d held-out labels", history.step, shown, accuracy.n)
        return asdict(accuracy)

    def save(self, folder: Path) -> None:
        save_weights(self.model, folder)
        (folder / LABELS_FILE).write_text(json.dumps(self.about) + "\n")
        self.tokenizer.wrapped.save_pretrained(folder)

    def restore(self, folder: Path) -> None:
        restore_weights(self.model, folder)

    def _padded(self, inputs: Sequence[Inputs]) -> Any:
        with quiet_transformers():
            return self.tokenizer.wrapped.pad(inputs, return_tensors="pt").to(self.device)

    def _run(self, inputs: Sequence[Inputs]) -> Iterator[tuple[list[int], Tensor]]:
        """Yield each batch's indices and logits. Rows of like length go together."""
        order = sorted(range(len(inputs)), key=lambda index: len(inputs[index]["input_ids"]))
        size = self.rows_at_once * (1 if self.device.type == "cpu" else 8)
        for first in range(0, len(order), size):
            batch = sorted(order[first : first + size])  # so that pairs come back as they went
            yield batch, self.model(**self._padded([inputs[i] for i in batch])).logits.float()


class ClassifierLearner(HeadLearner[LabelledText]):
    head = "sequence"

    def logits(self, rows: Sequence[LabelledText]) -> Iterator[tuple[Tensor, Tensor]]:
        if not rows:
            return
        pairs = None if rows[0].text_pair is None else [row.text_pair or "" for row in rows]
        encoded = self.tokenizer.encode_inputs([row.text for row in rows], pairs)
        for indices, logits in self._run(split_inputs(encoded)):
            classes = [self.labels.index(rows[index].label) for index in indices]
            yield logits, torch.tensor(classes, device=self.device)


def freeze(model: Any, layers: int) -> None:
    for key, weight in model.base_model.named_parameters():
        number = re.search(r"\.(\d+)\.", key)
        if int(number[1]) < layers if number else key.startswith(("embeddings.", "encoder.")):
            weight.requires_grad_(False)


def _with_lora(model: Any, rank: int, name: str, head: Head) -> Any:
    linear = ((key, m) for key, m in model.named_modules() if isinstance(m, torch.nn.Linear))
    names = [key for key, module in linear if module.weight.requires_grad]
    # The pooler is saved with the head, since some checkpoints lack it and get a random one.
    heads = [part for part in _HEADS if any(part in key.split(".") for key in names)]
    config = peft.LoraConfig(
        task_type="SEQ_CLS" if head == "sequence" else "TOKEN_CLS",
        r=rank,
        lora_alpha=2 * rank,
        target_modules=[key for key in names if not set(heads) & set(key.split("."))],
        modules_to_save=heads,
    )
    return attach_adapter(model, config, name)
