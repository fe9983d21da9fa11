"""A data set's three splits, with each document whole and as the systems read it."""

import hashlib
import json
import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from core.data.reader import is_on_hub
from core.errors import InputError
from core.metrics.bias import BiasMeter
from core.text.spans import opening_sentences
from training.matrix.config import KINDS, DatasetConfig, MatrixConfig
from training.schedule import hold_out
from training.summarizer.examples import read_pairs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Document:
    id: str
    whole: str
    reference: str
    most_words: int

    @cached_property
    def sentences(self) -> list[str]:
        """Every system reads only these, so that none gains from a longer window."""
        return opening_sentences(self.whole, self.most_words)

    @property
    def opening(self) -> str:
        return " ".join(self.sentences)

    @cached_property
    def bias(self) -> BiasMeter:
        return BiasMeter(self.whole)


@dataclass(frozen=True)
class Corpus:
    train: Sequence[Document]
    validation: Sequence[Document]
    test: Sequence[Document]
    network_train: Sequence[Document]  # for the networks that learn from scratch

    @cached_property
    def training_key(self) -> str:
        return digest(_contents(self.train), _contents(self.validation))

    @cached_property
    def for_networks(self) -> "Corpus":
        return replace(self, train=self.network_train)

    @cached_property
    def test_key(self) -> str:
        return digest(_contents(self.test))


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def read_corpus(name: str, dataset: DatasetConfig, config: MatrixConfig) -> Corpus:
    sizes = {"test": config.test_rows, "validation": config.validation_rows}
    carved = sum(size for split, size in sizes.items() if not getattr(dataset, split))
    pool = _read(dataset.train, dataset, config, carved + config.train_rows)
    splits = {}
    for split, size in sizes.items():
        if source := getattr(dataset, split):
            splits[split] = _read(source, dataset, config, size)
        else:
            splits[split], pool = pool[:size], pool[size:]
    unseen = [*splits["test"], *splits["validation"]]
    try:
        train, _ = hold_out(pool, unseen, lambda d: d.whole)
    except InputError as error:
        raise InputError(f"{name}: {error} Lower test_rows and validation_rows.") from None
    for split, documents in {"train": train, **splits}.items():
        if len(documents) < (wanted := getattr(config, f"{split}_rows")):
            log.warning("%s has %d usable %s rows, not %d.", name, len(documents), split, wanted)
    more = train
    if config.network_rows and any(KINDS[s.kind].from_scratch for s in config.systems.values()):
        count = carved + config.network_rows
        sources = (dataset.train, *dataset.more_train)
        found = {d.whole: d for source in sources for d in _read(source, dataset, config, count)}
        more, _ = hold_out(list(found.values()), unseen, lambda d: d.whole)
        more = more[: config.network_rows]
    return Corpus(train, splits["validation"], splits["test"], more)


def _read(source: str, dataset: DatasetConfig, config: MatrixConfig, count: int) -> list[Document]:
    if config.sampled == "all" or (config.sampled == "hub" and is_on_hub(source)):
        records = read_pairs(source, dataset, sample=count + dataset.spare_rows, seed=config.seed)
        random.Random(config.seed).shuffle(records)  # splits and subsets are cut from the front
    else:
        records = read_pairs(source, dataset, limit=count + dataset.spare_rows)
    return [
        Document(str(record.id), record.document, record.reference, config.document_words)
        for record in records
        if record.document and record.reference and not record.problem
    ][:count]


def _contents(documents: Sequence[Document]) -> list[tuple[str, str, int]]:
    return [(document.whole, document.reference, document.most_words) for document in documents]
