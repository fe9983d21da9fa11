"""Training the papers' small classifiers, which start from word vectors or from a BERT's states."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from core.models.encoders import Inputs
from core.models.loading import load_config
from core.models.networks.model import network_on_encoder, network_on_words
from core.models.tokenizer import Tokenizer
from training.classifier.learner import ClassifierLearner, HeadLearner, freeze
from training.classifier.rows import ClassifierSettings, LabelledText, Paired, TrainingRow


class NetworkLearner(HeadLearner[TrainingRow]):
    """The vocabulary comes from `texts`. Without them, the network reads an encoder's states."""

    def __init__(
        self,
        settings: Any,
        labels: Sequence[str],
        device: Any,
        texts: Sequence[str] | None,
        frozen_layers: int = 0,
    ) -> None:
        self.texts = texts
        super().__init__(settings, labels, device, frozen_layers)
        if texts:  # a step is quick, and the table of vectors is slow to save
            self.rows_at_once, self.checkpoint_every = 32, 2000
            self.tokenizer.window = self.model.config.max_position_embeddings

    def start(self, frozen_layers: int) -> tuple[Any, Tokenizer]:
        settings: Any = self.settings
        if not self.texts:
            model = network_on_encoder(settings.model, self.labels, network=settings.kind)
            if frozen_layers:
                freeze(model.words, frozen_layers)
            return model, Tokenizer(settings.model, load_config(settings.model))
        if (parser := getattr(settings, "parser", None)) and Path(parser).exists():
            parser = str(Path(parser).resolve())
        with tempfile.TemporaryDirectory() as folder:
            model = network_on_words(
                Path(folder),
                settings.vectors,
                self.texts,
                self.labels,
                network=settings.kind,
                parser=parser,
            )
            return model, Tokenizer(folder, model.config)

    def _padded(self, inputs: Sequence[Inputs]) -> Any:
        rows = [{**row, "attention_mask": [1] * len(row["input_ids"])} for row in inputs]
        return {
            name: pad_sequence([torch.tensor(row[name]) for row in rows], True).to(self.device)
            for name in rows[0]
        }


class _WordClassifierLearner(NetworkLearner[LabelledText], ClassifierLearner):
    pass


def classifier_learner(
    settings: ClassifierSettings,
    labels: Sequence[str],
    rows: Sequence[LabelledText | Paired[LabelledText]],
    device: Any,
) -> ClassifierLearner:
    if settings.kind == "encoder":
        learner = ClassifierLearner(settings, labels, device)
    else:
        texts = [f"{row.text} {row.text_pair or ''}" for row in unpaired(rows)]
        learner = _WordClassifierLearner(settings, labels, device, texts)
    if next(unpaired(rows)).text_pair is not None:
        learner.about["reads_pairs"] = True
    return learner


def unpaired(rows: Sequence[TrainingRow | Paired[TrainingRow]]) -> Iterator[TrainingRow]:
    for row in rows:
        yield from (row.original, row.edited) if isinstance(row, Paired) else (row,)
