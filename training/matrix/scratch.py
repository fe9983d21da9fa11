"""Training an abstractive network from scratch on one data set."""

import logging
import math
import random
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from safetensors.torch import load_file

from core.models.loading import load_config
from core.models.networks.vectors import load_word_vectors
from core.summarize.scratch.network import DESIGNS, NetworkSettings, Seq2SeqNetwork
from core.summarize.scratch.summarizer import WEIGHTS_FILE, save_network
from core.summarize.scratch.vocabulary import END, Vocabulary, split_words
from training.loop import Learner, fit
from training.matrix.config import MatrixConfig, SystemConfig
from training.matrix.corpus import Corpus, Document
from training.processes import publish
from training.run_folder import History, RunFolder, copy_model
from training.schedule import Schedule

log = logging.getLogger(__name__)

_LENGTH_QUANTILES = (0.1, 0.95)
_BATCH_SIZE = 16
_BATCHES_A_POOL = 20  # documents of like length, within a pool, share a batch
_RATES = {"lstm": 4e-3, "transformer": 1.5e-3}  # by the decoder
_PATIENCE = 3  # epochs


def fit_network(
    system: SystemConfig,
    _start: Path | None,
    corpus: Corpus,
    config: MatrixConfig,
    folder: Path,
    accelerator: Accelerator,
) -> None:
    """Train a network, and keep its best epoch in `folder`. The run is kept beside it."""
    torch.manual_seed(config.seed)
    network = new_network(system, corpus.train, config.document_words).to(accelerator.device)
    learner = ScratchLearner(network, corpus.train, corpus.validation, config.seed, accelerator)
    run = RunFolder(folder.with_name(folder.name + "-run"))
    with accelerator.main_process_first():
        run.claim(system.settings_of_kind(), [])  # the folder's name holds the digest of the data
    steps = system.epochs * math.ceil(len(corpus.train) / _BATCH_SIZE)
    schedule = Schedule(
        rows=len(corpus.train),
        epochs=system.epochs,
        batch_size=_BATCH_SIZE,
        clip_norm=1.0,
        learning_rate=_RATES[network.design.decoder],
        warmup_steps=min(200, steps // 10),
        patience=_PATIENCE,
        checkpoint_every=500,
        seed=config.seed,
    )
    fit(learner, schedule, run)
    publish(folder, lambda draft: copy_model(run.best, draft), accelerator)


def new_network(system: SystemConfig, train: Sequence[Document], words: int) -> Seq2SeqNetwork:
    texts = (f"{document.opening} {document.reference}" for document in train)
    vocabulary = Vocabulary.of(texts, system.vocabulary)
    lengths = [len(split_words(document.reference)) for document in train]
    short, long = np.quantile(lengths, _LENGTH_QUANTILES).round().astype(int).tolist()
    is_pretrained = DESIGNS[system.kind].encoder == "pretrained"
    settings = NetworkSettings(
        network=system.kind,
        width=system.width,
        encoder=system.encoder if is_pretrained else "",
        encoder_width=load_config(system.encoder).hidden_size if is_pretrained else 0,
        document_words=words,
        min_tokens=short,
        max_tokens=long + 1,
        beams=system.beams or 4,
        words=vocabulary.words,
    )
    network = Seq2SeqNetwork(settings)
    vectors = load_word_vectors(system.vectors).of(vocabulary.words[END + 1 :])
    if (known := vectors.any(1)).sum() < 2:
        log.warning("%s knows next to none of the words, so all start at random.", system.vectors)
        return network
    # The vectors are wider than the network, so it starts from their principal components.
    centred = vectors - vectors.mean(0)
    leading = centred @ torch.linalg.svd(centred, full_matrices=False).Vh[: system.width].T
    start = network.embeddings.weight.data[END + 1 :]
    start[known, : leading.shape[1]] = (leading * start.std() / leading.std())[known]
    return network


class ScratchLearner(Learner):
    def __init__(
        self,
        network: Seq2SeqNetwork,
        train: Sequence[Document],
        validation: Sequence[Document],
        seed: int,
        accelerator: Accelerator | None = None,
    ) -> None:
        self.network, self.seed, self.accelerator = network, seed, accelerator
        self.rows, self.held_out = (
            [
                (source, network.target(document.reference, source))
                for document in documents
                for source in [network.source(document.opening)]
            ]
            for documents in (train, validation)
        )
        self.optimizer = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98))

    def order(self, rows: int, seed: int, epoch: int) -> Sequence[int]:
        shuffled, pool = super().order(rows, seed, epoch), _BATCH_SIZE * _BATCHES_A_POOL
        by_length = [
            index
            for first in range(0, rows, pool)
            for index in sorted(
                shuffled[first : first + pool], key=lambda n: len(self.rows[n][0].tokens)
            )
        ]
        *whole, last = (by_length[n : n + _BATCH_SIZE] for n in range(0, rows, _BATCH_SIZE))
        random.Random(f"{seed} {epoch}").shuffle(whole)
        return [index for batch in (*whole, last) for index in batch]

    def backward(self, batch: Sequence[int], step: int, epoch: int) -> dict[str, float]:
        process = self.accelerator.process_index if self.accelerator else 0
        torch.manual_seed(hash((self.seed, step, process)))  # dropout
        losses = []
        if rows := [self.rows[index] for index in self.share(batch)]:
            loss = self.network.train().loss(*zip(*rows, strict=True)).sum() / len(batch)
            loss.backward()
            losses.append(loss.item())
        return {"loss": sum(gather_object(losses))}

    @torch.no_grad()
    def validate(self, history: History) -> dict[str, Any]:
        rows, network = self.share(self.held_out), self.network.eval()
        batches = (rows[first : first + _BATCH_SIZE] for first in range(0, len(rows), _BATCH_SIZE))
        losses = [loss for b in batches for loss in network.loss(*zip(*b, strict=True)).tolist()]
        loss = fmean(gather_object(losses))
        log.info("Step %d: loss %.3f on %d held-out rows", history.step, loss, len(self.held_out))
        return {"score": -loss}

    def save(self, folder: Path) -> None:
        save_network(self.network, folder)

    def restore(self, folder: Path) -> None:
        self.network.load_state_dict(load_file(folder / WEIGHTS_FILE))
