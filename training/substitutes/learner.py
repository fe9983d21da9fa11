"""Fine-tuning the judge of substitutes on the shares of people who would use them."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch import Tensor

from core.models.substitute_judge import LABELS, EmbeddingNeighbours, fit_logits
from training.classifier.learner import HeadLearner
from training.run_folder import History
from training.substitutes.rows import JudgeSettings, RatedWord, training_rows

log = logging.getLogger(__name__)


def train_judge(
    settings: JudgeSettings,
    targets: Sequence[RatedWord],
    held_out: Sequence[RatedWord],
    out: Path,
    accelerator: Accelerator,
) -> History:
    learner = JudgeLearner(settings, LABELS, accelerator.device)
    for module in learner.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0  # its noise would pass for a difference between two words
    neighbours = EmbeddingNeighbours(learner.model, learner.tokenizer)
    rows = list(training_rows(targets, neighbours, settings.seed))
    log.info("%d rows are for training, and %d words for validation.", len(rows), len(held_out))
    return learner.train(rows, held_out, out, accelerator)


class JudgeLearner(HeadLearner[RatedWord]):
    head, score_field = "token", "average_precision"

    def logits(self, rows: Sequence[RatedWord]) -> Iterator[tuple[Tensor, Tensor]]:
        for text, word, shares, _ in rows:
            (odds,) = fit_logits(self.model, self.tokenizer, [(text, word, list(shares))])
            fit = odds.new_tensor(list(shares.values()))
            yield torch.stack([torch.zeros_like(odds), odds], 1), torch.stack([1 - fit, fit], 1)

    @torch.no_grad()
    def validate(self, history: History) -> dict[str, Any]:
        """Return average precision. Accuracy would reward a judge that refuses every substitute."""
        self.model.eval()
        scored = [
            pair
            for logits, shares in self.logits(self.share(self.held_out))
            for pair in zip(logits[:, 1].tolist(), (shares[:, 1] > 0.5).tolist(), strict=True)
        ]
        ranked = [is_good for _, is_good in sorted(gather_object(scored), key=lambda p: -p[0])]
        ranks = [rank for rank, is_good in enumerate(ranked, 1) if is_good]
        score = sum(found / rank for found, rank in enumerate(ranks, 1)) / max(1, len(ranks))
        log.info("Step %d: average precision %.3f on %d pairs", history.step, score, len(ranked))
        return {"average_precision": score, "n": len(ranked)}
