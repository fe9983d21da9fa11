"""One optimiser step over a batch of lessons, shared among the processes."""

import math
import random
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object

from core.errors import ModelError
from training.learner import Learner
from training.memory import release_free_memory
from training.objective import Lesson, lesson_losses
from training.recipe import Recipe


def update(
    learner: Learner,
    optimizer: torch.optim.Optimizer,
    lessons: Sequence[Lesson],
    batch_size: int,
    recipe: Recipe,
    accelerator: Accelerator,
) -> dict[str, float]:
    """`lessons` is this process's share of `batch_size` documents. Returns the batch's means."""
    measured = []
    for lesson in lessons:
        with accelerator.autocast():
            terms = lesson_losses(learner.model, recipe, lesson)
        accelerator.backward(terms["total"] / batch_size)
        measured.append({name: term.item() for name, term in terms.items()})
        release_free_memory()
    norm = step_together(optimizer, recipe.clip_norm or math.inf, accelerator)
    rows = gather_object(measured)
    names = dict.fromkeys(name for row in rows for name in row)
    means = {name: fmean(row[name] for row in rows if name in row) for name in names}
    return {**means, "gradient_norm": norm}


def step_together(
    optimizer: torch.optim.Optimizer, clip_norm: float, accelerator: Accelerator
) -> float:
    """Step on the sum of all processes' gradients, and return its norm."""
    weights = optimizer.param_groups[0]["params"]
    for weight in weights:
        # Summed here rather than by DistributedDataParallel, so that shares can be uneven.
        gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
        weight.grad = accelerator.reduce(gradient, "sum")
    norm = float(torch.nn.utils.clip_grad_norm_(weights, clip_norm))
    if not math.isfinite(norm):
        raise ModelError("Training diverged: lower learning_rate. The best model so far is kept.")
    optimizer.step()
    optimizer.zero_grad()
    return norm


@lru_cache(maxsize=1)
def shuffled(count: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed} {epoch}").sample(range(count), count)
