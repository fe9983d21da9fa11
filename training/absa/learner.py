"""The learners of aspect models: one for each way in which a model is told the aspect."""

import random
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor

from core.models.encoders import Inputs, split_inputs
from core.models.names import weights_of
from core.models.span_classifier import span_logits
from core.probe.aspects import POLARITIES
from core.probe.network_inputs import network_inputs
from core.probe.tagger import TAGS
from core.text.spans import Span
from training.absa.rows import KINDS, AspectSettings, Marked, SentenceSplit, training_rows
from training.classifier.learner import HeadLearner
from training.classifier.networks import NetworkLearner, unpaired
from training.classifier.rows import Paired
from training.run_folder import History
from training.schedule import advise_on_size


def train_aspect_model(
    settings: AspectSettings, split: SentenceSplit, out: Path, accelerator: Accelerator
) -> History:
    rows, held_out = training_rows(settings, split, str(accelerator.device))
    advise_on_size(len(rows), len(held_out))
    labels = TAGS if settings.kind == "tagger" else POLARITIES
    kind, device = KINDS[settings.kind], accelerator.device
    learner: HeadLearner[Marked]
    if kind.reads in ("words", "states"):
        texts = [row.text for row in unpaired(rows)] if kind.reads == "words" else None
        learner = TargetLearner(settings, labels, device, texts, settings.frozen_layers)
    else:
        located = replace(settings, model=weights_of(settings.model, "aspect", "tagger"))
        reader = SpanLearner if kind.reads == "spans" else PairLearner
        learner = reader(located, labels, device, settings.frozen_layers)
        learner.settings = settings  # the run records the name as it was given
        for module in learner.model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = settings.dropout
    if kind.is_blind:
        learner.about["ignores_aspect"] = True
    return learner.train(rows, held_out, out, accelerator)


class _OneAspectLearner(HeadLearner[Marked]):
    head = "sequence"

    def logits(self, rows: Sequence[Marked]) -> Iterator[tuple[Tensor, Tensor]]:
        if not rows:
            return
        spans, polarities = zip(*(row.labels[0] for row in rows), strict=True)
        for indices, logits in self._run(self.encode([row.text for row in rows], spans)):
            classes = [self.labels.index(polarities[index]) for index in indices]
            yield logits, torch.tensor(classes, device=self.device)

    @abstractmethod
    def encode(self, texts: Sequence[str], targets: Sequence[Span]) -> list[Inputs]: ...


class PairLearner(_OneAspectLearner):
    """A sequence classifier on the sentence and the term, or on the sentence alone."""

    def encode(self, texts: Sequence[str], targets: Sequence[Span]) -> list[Inputs]:
        terms = None if self.about.get("ignores_aspect") else list(map(Span.of, targets, texts))
        return split_inputs(self.tokenizer.encode_inputs(texts, terms))


class TargetLearner(NetworkLearner[Marked], _OneAspectLearner):
    def encode(self, texts: Sequence[str], targets: Sequence[Span]) -> list[Inputs]:
        return network_inputs(self.tokenizer, self.model.config, texts, targets)


class SpanLearner(HeadLearner[Marked]):
    """A token classifier, which learns a label for each span. A sentence's spans share one pass."""

    head = "token"

    def logits(self, rows: Sequence[Marked]) -> Iterator[tuple[Tensor, Tensor]]:
        if not rows:
            return
        encoded = self.tokenizer.encode_inputs([row.text for row in rows])
        for indices, by_token in self._run(split_inputs(encoded)):
            by_span = [
                span_logits(logits, encoded["offset_mapping"][i], [s for s, _ in rows[i].labels])
                for i, logits in zip(indices, by_token, strict=True)
            ]
            classes = [self.labels.index(label) for i in indices for _, label in rows[i].labels]
            yield torch.cat(by_span), torch.tensor(classes, device=self.device, dtype=torch.long)

    def label_count(self, row: Marked) -> int:
        return len(row.labels)

    def order(self, rows: int, seed: int, epoch: int) -> Sequence[int]:
        """Return runs of rows of like length, in random order. They need next to no padding."""
        shuffled, size = super().order(rows, seed, epoch), self.rows_at_once
        by_length = sorted(shuffled, key=lambda index: _length(self.rows[index]))
        runs = [by_length[first : first + size] for first in range(0, rows, size)]
        chance = random.Random(f"{seed} {epoch}")
        whole = chance.sample(runs[:-1], len(runs) - 1)
        return [index for run in (*whole, runs[-1]) for index in run]


def _length(row: Marked | Paired[Marked]) -> tuple[bool, int]:
    is_pair = isinstance(row, Paired)
    return is_pair, len((row.edited if isinstance(row, Paired) else row).text) // 8
