"""Fine-tuning an inference model as a checker of claims and of their words."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import peft
import torch
import transformers
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch import Tensor
from torch.nn import functional

from core.errors import InputError
from core.faithfulness.network import (
    ADAPTED_LAYERS,
    CheckerNetwork,
    Pair,
    extra_tensors,
    require_deberta,
    weakest,
)
from core.faithfulness.trained import Calibration, TrainedJudge
from core.metrics.intervals import format_interval, percentage
from core.models.batching import Batcher
from core.models.hardware import choose_hardware
from core.models.loading import load_config, load_weights
from core.models.names import weights_of
from core.models.weights import weights_from
from training.checker.calibration import calibrate
from training.checker.errors import LabelledClaim
from training.checker.rows import (
    CheckerSettings,
    Labelled,
    Reading,
    earlier_checker,
    readings,
    training_rows,
)
from training.frozen import differentiable
from training.loop import Learner, fit
from training.run_folder import History, RunFolder, attach_adapter, restore_weights, save_weights
from training.schedule import Schedule, advise_on_size

log = logging.getLogger(__name__)

_WARMUP_SHARE = 0.06
_WORD_WEIGHT = 0.3  # in the loss, beside the whole claim's
_WATCHED = 40  # held-out claims that score each epoch; calibration reads them all

_Claim = tuple[LabelledClaim, Pair]


def train_checker(
    settings: CheckerSettings,
    documents: Sequence[Labelled],
    held_out: Sequence[Labelled],
    out: Path,
    accelerator: Accelerator,
) -> History:
    """Train an adapter in OUT/best, and calibrate it on the held-out documents."""
    rows = training_rows(documents, settings)
    unseen = [row for item in held_out for row in readings(item.document, item.examples)]
    if held_out:
        advise_on_size(len(rows), len(unseen))
    watched = Random(0).sample(unseen, min(_WATCHED, len(unseen)))
    learner, folder = CheckerLearner(settings, rows, watched, accelerator), RunFolder(out)
    with accelerator.main_process_first():
        folder.claim(asdict(settings), list(map(ascii, rows)))
    steps = settings.epochs * math.ceil(len(rows) / settings.batch_size)
    schedule = Schedule(
        rows=len(rows),
        epochs=settings.epochs,
        batch_size=settings.batch_size,
        clip_norm=1.0,
        learning_rate=settings.learning_rate,
        warmup_steps=round(_WARMUP_SHARE * steps),
        seed=settings.seed,
        checkpoint_every=10,
        stop_after=settings.stop_after,
    )
    history = fit(learner, schedule, folder)
    if held_out and accelerator.is_main_process:
        judge = TrainedJudge(out.name, str(folder.best), str(accelerator.device))
        calibrate(judge, held_out, folder.best)
    log.info("The best model, from step %d, is in %s.", history.best_step, folder.best)
    return history


class CheckerLearner(Learner):
    """Learns each claim's label at its first token, and at the words where the fault lies."""

    score_field = "mean"
    accelerator: Accelerator

    def __init__(
        self,
        settings: CheckerSettings,
        rows: Sequence[Reading],
        held_out: Sequence[Reading],
        accelerator: Accelerator,
    ) -> None:
        self.settings, self.rows, self.held_out = settings, rows, held_out
        self.accelerator, self.later_wins_ties = accelerator, not held_out
        earlier = earlier_checker(settings)
        if earlier:
            lora = peft.LoraConfig.from_pretrained(earlier)
            lora.inference_mode = False
            name, self.calibration = lora.base_model_name_or_path, Calibration.load(earlier)
        else:
            name = weights_of(settings.model)
            lora = _new_adapter(name, settings)
            self.calibration = Calibration(embedder=settings.embedder)
        base = load_weights(name, transformers.AutoModelForSequenceClassification)
        hardware = choose_hardware(accelerator.device.type, settings.precision)
        weights = weights_from(name, base, hardware, extra_tensors)
        layers_by_name = dict(base.requires_grad_(False).to(hardware.device).named_modules())
        self.network = CheckerNetwork(
            weights, lambda key, packed: differentiable(hardware, layers_by_name[key], packed)
        )
        torch.manual_seed(settings.seed)
        self.model = attach_adapter(base, lora, name)
        if earlier:
            restore_weights(self.model, Path(earlier))
        self.adapted = {key: part for key, part in base.named_modules() if hasattr(part, "lora_A")}
        self.optimizer = torch.optim.Adam(w for w in self.model.parameters() if w.requires_grad)
        # The backward pass keeps several times the memory of a forward pass.
        self.batcher = Batcher(hardware.batch_tokens // 4)

    def backward(self, batch: Sequence[int], step: int, epoch: int) -> dict[str, float]:
        def learn(claims: Sequence[_Claim]) -> list[tuple[float, bool]]:
            found = list(zip(claims, self._logits(claims), strict=True))
            losses = torch.stack([_loss(*claim, logits) for claim, logits in found]) / len(batch)
            self.accelerator.backward(losses.sum())
            return list(zip(losses.tolist(), (_is_right(*pair) for pair in found), strict=True))

        claims, lengths = self._claims([self.rows[index] for index in self.share(batch)])
        results = self.batcher.map(learn, claims, lengths, self.optimizer.zero_grad)
        losses, hits = zip(*gather_object(results), strict=True)
        return {"loss": sum(losses), "accuracy": 100 * fmean(hits)}

    @torch.no_grad()
    def validate(self, history: History) -> dict[str, Any]:
        if not self.held_out:
            return {"mean": 0.0}
        claims, lengths = self._claims(self.share(self.held_out))
        hits = list(map(_is_right, claims, self.batcher.map(self._logits, claims, lengths)))
        accuracy = percentage(gather_object(hits))
        shown = format_interval(accuracy, ".1f")
        log.info("Step %d: accuracy %s on %d held-out claims", history.step, shown, accuracy.n)
        return asdict(accuracy)

    def save(self, folder: Path) -> None:
        save_weights(self.model, folder)
        self.calibration.save(folder)

    def restore(self, folder: Path) -> None:
        restore_weights(self.model, folder)

    def _claims(self, rows: Sequence[Reading]) -> tuple[list[_Claim], list[int]]:
        """Return each row's labels and tokens, and how many tokens each has."""
        pairs = [self.network.pair(r.evidence, r.example.text, r.example.before) for r in rows]
        claims = [(row.example, pair) for row, pair in zip(rows, pairs, strict=True)]
        return claims, [len(pair.ids) for pair in pairs]

    def _logits(self, claims: Sequence[_Claim]) -> list[Tensor]:
        low_rank = {}
        for name, layer in self.adapted.items():
            up = layer.lora_B.default.weight * layer.scaling["default"]
            # In column-major order, its gradient is several times quicker to compute on a CPU.
            low_rank[name] = layer.lora_A.default.weight, up.T.contiguous().T
        return self.network.logits([pair for _, pair in claims], low_rank)


def _is_right(claim: _Claim, logits: Tensor) -> bool:
    return bool(logits[0] > 0) == claim[0].supported


def _new_adapter(model: str, settings: CheckerSettings) -> peft.LoraConfig:
    require_deberta(config := load_config(model))
    layers = range(settings.frozen_layers, config.num_hidden_layers)
    if not layers:
        raise InputError(f"frozen_layers must be below {config.num_hidden_layers}.")
    targets = [f"deberta.encoder.layer.{n}.{part}" for n in layers for part in ADAPTED_LAYERS]
    rank = settings.lora_rank
    return peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets)


def _loss(example: LabelledClaim, pair: Pair, logits: Tensor) -> Tensor:
    """Return the logistic loss of the whole claim, plus that of its words."""
    by_word, sign = pair.word_logits(logits), 1 if example.supported else -1
    wrong = torch.tensor([any(map(word.overlaps, example.wrong)) for word in pair.words]).bool()
    if wrong.any():
        # Marked spans are often wider than the fault, so not every word in one need look wrong.
        margins = [-(by_word[wrong].mean() + by_word[wrong].min()) / 2]
        margins += [] if wrong.all() else [by_word[~wrong].mean()]
    else:
        margins = [sign * weakest(by_word)]
    of_words = functional.logsigmoid(torch.stack(margins)).sum()
    return -functional.logsigmoid(sign * logits[0]) - _WORD_WEIGHT * of_words
