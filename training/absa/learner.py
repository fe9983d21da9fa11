"""A token classifier that learns a label for each span. A sentence's aspects share one pass."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor

from core.models.names import weights_of
from core.models.span_classifier import span_logits
from core.probe.aspects import POLARITIES
from core.probe.tagger import TAGS
from training.absa.rows import AspectSettings, Marked, Split, training_rows
from training.classifier.learner import HeadLearner
from training.classifier.rows import Paired
from training.run_folder import History
from training.schedule import advise_on_size


def train_aspect_model(
    settings: AspectSettings, split: Split, out: Path, accelerator: Accelerator
) -> History:
    rows, held_out = training_rows(settings, split, str(accelerator.device))
    advise_on_size(len(rows), len(held_out))
    labels = TAGS if settings.kind == "tagger" else POLARITIES
    located = replace(settings, model=weights_of(settings.model, "aspect", "tagger"))
    learner = SpanLearner(located, labels, accelerator.device, settings.frozen_layers)
    learner.settings = settings  # the run records the name as it was given
    for module in learner.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = settings.dropout
    if settings.kind == "sentence-only":
        learner.about["ignores_aspect"] = True
    return learner.train(rows, held_out, out, accelerator)


class SpanLearner(HeadLearner[Marked]):
    head = "token"

    def logits(self, rows: Sequence[Marked]) -> Iterator[tuple[Tensor, Tensor]]:
        if not rows:
            return
        encoded = self.tokenizer.encode_inputs([row.text for row in rows])
        for places, by_token in self._run(encoded):
            by_span = [
                span_logits(logits, encoded["offset_mapping"][i], [s for s, _ in rows[i].labels])
                for i, logits in zip(places, by_token, strict=True)
            ]
            classes = [self.labels.index(label) for i in places for _, label in rows[i].labels]
            yield torch.cat(by_span), torch.tensor(classes, device=self.device, dtype=torch.long)

    def label_count(self, row: Marked) -> int:
        return len(row.labels)

    def order(self, rows: int, seed: int, epoch: int) -> Sequence[int]:
        """Runs of rows of like length, in random order. They need next to no padding."""
        shuffled, size = super().order(rows, seed, epoch), self.rows_at_once
        by_length = sorted(shuffled, key=lambda index: _length(self.rows[index]))
        runs = [by_length[first : first + size] for first in range(0, rows, size)]
        chance = random.Random(f"{seed} {epoch}")
        whole = chance.sample(runs[:-1], len(runs) - 1)
        return [index for run in (*whole, runs[-1]) for index in run]


def _length(row: Marked | Paired[Marked]) -> tuple[bool, int]:
    is_pair = isinstance(row, Paired)
    return is_pair, len((row.edited if isinstance(row, Paired) else row).text) // 8
