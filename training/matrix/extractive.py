"""Fitting Lead-k, the sentence extractors and the matcher."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.summarize.extractive.extractor import Extractor, ExtractorSettings
from core.summarize.extractive.networks import candidate_extracts
from core.summarize.extractive.oracle import Overlap
from core.summarize.extractive.word_networks import MOST_SENTENCES
from training.loop import Learner, fit
from training.matrix.corpus import Document
from training.run_folder import History
from training.schedule import Schedule

_ROWS_FOR_A_COUNT = 500
_ROWS_IN_ALL = 12_000  # a large set needs fewer epochs

Loss = Callable[["ExtractorRow"], Tensor]


@dataclass(frozen=True)
class ExtractorRow:
    reading: Any  # as ExtractorSettings.read gives it
    reference: str

    @cached_property
    def overlap(self) -> Overlap:
        return Overlap(self.reading.sentences, self.reference)

    @cached_property
    def oracle(self) -> list[int]:
        return self.overlap.oracle()


def fit_lead(documents: Sequence[Document]) -> int:
    overlaps = [(Overlap(d.sentences, d.reference), len(d.sentences)) for d in documents]
    return _best_count(
        lambda count: fmean(overlap.of(range(min(count, n))) for overlap, n in overlaps)
    )


def fit_extractor(
    train: Sequence[ExtractorRow],
    validation: Sequence[ExtractorRow],
    new: ExtractorSettings,
    seed: int,
) -> Extractor:
    """Train an extractor on the oracle's sentences, and then choose how many it takes."""
    torch.manual_seed(seed)
    first = train[0].reading
    width = (first.vectors if new.network else first.embeddings).shape[-1]
    extractor = Extractor(replace(new, embedding_width=width))
    scorer = extractor.scorer
    learner = _SmallLearner(scorer, lambda e: scorer.loss(e.reading, e.oracle), train, validation)
    learner.train(1e-3, seed)
    with torch.no_grad():
        ranked = [(e.overlap, scorer.ranking(e.reading)) for e in train[:_ROWS_FOR_A_COUNT]]
    count = _best_count(lambda n: fmean(overlap.of(order[:n]) for overlap, order in ranked))
    extractor.settings = replace(extractor.settings, sentences=count)
    return extractor


def fit_matcher(
    start: Extractor, train: Sequence[ExtractorRow], validation: Sequence[ExtractorRow], seed: int
) -> Extractor:
    """Train a matcher to order the extractor's candidate extracts as ROUGE does."""
    torch.manual_seed(seed)
    extractor = Extractor(replace(start.settings, matches=True)).eval()
    extractor.scorer = start.scorer
    matcher = extractor.matcher
    assert matcher is not None
    prepared = {}
    for example in (*train, *validation):
        odds = start.scorer(example.reading).detach()
        extracts = candidate_extracts(odds, start.settings.sentences)
        quality = torch.tensor([example.overlap.of(extract) for extract in extracts])
        prepared[id(example)] = odds, extracts, quality

    def loss(example: ExtractorRow) -> Tensor:
        odds, extracts, quality = prepared[id(example)]
        scores = matcher(example.reading, odds, extracts)
        # Each pair counts by how much better its better extract is.
        gains = (quality[:, None] - quality).clamp_min(0)
        return (gains * functional.softplus(scores - scores[:, None])).mean()

    _SmallLearner(matcher, loss, train, validation).train(1e-2, seed)
    return extractor


def _best_count(quality: Callable[[int], float]) -> int:
    return max(range(1, MOST_SENTENCES + 1), key=quality)


class _SmallLearner(Learner):
    """A network that is too small to share between processes or to checkpoint."""

    def __init__(
        self,
        network: nn.Module,
        loss: Loss,
        train: Sequence[ExtractorRow],
        validation: Sequence[ExtractorRow],
    ) -> None:
        self.network, self.loss, self.rows, self.held_out = network, loss, train, validation
        self.optimizer = torch.optim.AdamW(network.parameters())
        self.states: dict[int, Any] = {}  # by step

    def backward(self, batch: Sequence[int], step: int, epoch: int) -> dict[str, float]:
        self.network.train()
        (loss := torch.stack([self.loss(self.rows[index]) for index in batch]).mean()).backward()
        return {"loss": loss.item()}

    @torch.no_grad()
    def validate(self, history: History) -> dict[str, Any]:
        self.states[history.step] = copy.deepcopy(self.network.eval().state_dict())
        return {"score": -fmean(float(self.loss(example)) for example in self.held_out)}

    def train(self, rate: float, seed: int) -> None:
        """Train, and keep the network of the epoch with the lowest validation loss."""
        epochs = min(12, max(2, _ROWS_IN_ALL // len(self.rows)))
        schedule = Schedule(
            rows=len(self.rows),
            epochs=epochs,
            batch_size=8,
            learning_rate=rate,
            decay="none",
            patience=3,
            seed=seed,
        )
        self.network.load_state_dict(self.states[fit(self, schedule).best_step])
