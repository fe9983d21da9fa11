"""Which rows a run trains on, which it holds out, and when and how fast it learns from them."""

import logging
import math
import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from core.errors import InputError

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_ENOUGH_ROWS = 200


@dataclass(frozen=True, kw_only=True)
class Schedule:
    rows: int
    epochs: int
    batch_size: int  # over all processes
    learning_rate: float  # the peak, at the end of the warm-up
    warmup_steps: int = 0
    decay: str = "linear"  # or "inverse_sqrt" or "none"
    clip_norm: float = 0.0
    seed: int = 0
    validate_every: int = 0  # steps; 0 is once an epoch
    validates_start: bool = False  # whether the starting model competes for the best
    checkpoint_every: int = 100
    stop_after: int = 0
    patience: int = 0  # stop after so many validations without a better score

    @property
    def steps_an_epoch(self) -> int:
        return math.ceil(self.rows / self.batch_size)

    @property
    def total_steps(self) -> int:
        return self.epochs * self.steps_an_epoch

    @property
    def last_step(self) -> int:
        return min(self.total_steps, self.stop_after or self.total_steps)

    @property
    def steps_a_validation(self) -> int:
        return self.validate_every or self.steps_an_epoch

    def rate_at(self, step: int) -> float:
        """Return the learning rate at a step. Steps count from 1."""
        warmup = max(1, self.warmup_steps)
        if self.decay == "linear":
            warmup = min(warmup, self.total_steps)
            share = (self.total_steps - step + 1) / (self.total_steps - warmup + 1)
        else:
            share = math.sqrt(warmup / step) if self.decay == "inverse_sqrt" else 1
        return self.learning_rate * min(step / warmup, share)


def hold_out(
    rows: Sequence[Item],
    validation: Sequence[Item] | int,
    text_of: Callable[[Item], Hashable],
    seed: int = 0,
) -> tuple[list[Item], list[Item]]:
    """Return training and validation rows that share no text. A number draws so many rows."""
    if isinstance(validation, int):
        validation = random.Random(seed).sample(rows, max(1, validation))
    unseen = set(map(text_of, validation))
    training = [row for row in rows if text_of(row) not in unseen]
    if len(training) < 2:
        raise InputError(f"Training needs 2 rows besides those held out, but has {len(training)}.")
    return training, list(validation)


def advise_on_size(training: int, validation: int) -> None:
    log.info("%d rows are for training, and %d for validation.", training, validation)
    if training < _ENOUGH_ROWS:
        log.warning(
            "So few rows seldom improve a model, and cannot show whether they did. Collect %d or "
            "more, or compare ready models with `summlab compare`.",
            _ENOUGH_ROWS,
        )
