"""The one training loop. A step depends only on its number, so a run resumes exactly."""

import logging
import math
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NoReturn

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from tqdm import tqdm

from core.console import progress_bar
from core.errors import InputError, ModelError
from core.models.hardware import choose_device, has_fast_bf16
from core.models.processes import PATIENCE, require_connected
from training.dry_run import Rehearsed, is_dry_run, seconds_each
from training.run_folder import History, RunFolder, restore_training_state
from training.schedule import Schedule

log = logging.getLogger(__name__)


class Learner(ABC):
    """What is particular to one kind of model. Without an `accelerator` it trains alone."""

    optimizer: torch.optim.Optimizer
    held_out: Sequence[Any]
    accelerator: Accelerator | None = None
    score_field = "score"  # of a validation; higher is better
    later_wins_ties = False

    @abstractmethod
    def backward(self, batch: Sequence[int], step: int, epoch: int) -> dict[str, float]:
        """Add up the gradient of this process's share of these rows. Returns the batch's losses."""

    @abstractmethod
    def validate(self, history: History) -> dict[str, Any]:
        """Return the held-out rows' scores. In a run with a folder, `save` was just called."""

    def prepare(self, rows: Sequence[int]) -> None:  # noqa: B027
        """Make what these rows need before they are trained on, such as candidates."""

    def order(self, rows: int, seed: int, epoch: int) -> Sequence[int]:
        return random.Random(f"{seed} {epoch}").sample(range(rows), rows)

    def save(self, folder: Path) -> None:
        raise NotImplementedError(f"{type(self).__name__} trains without a folder.")

    def restore(self, folder: Path) -> None:
        raise NotImplementedError(f"{type(self).__name__} trains without a folder.")

    def share(self, rows: Sequence[Any]) -> Sequence[Any]:
        """Return the rows that fall to this process."""
        group = self.accelerator
        return rows[group.process_index :: group.num_processes] if group else rows


def fit(learner: Learner, schedule: Schedule, folder: RunFolder | None = None) -> History:
    """Train, or go on from the folder's checkpoint."""
    is_main = learner.accelerator is None or learner.accelerator.is_main_process
    if folder and is_dry_run():
        _rehearse(learner, schedule, folder, is_main)
    learner.prepare(range(schedule.rows))
    history = _begin(learner, schedule, folder, is_main)
    first, began = history.step + 1, time.perf_counter()
    last, size = schedule.last_step, schedule.batch_size
    with progress_bar("Training", is_main) as progress:
        for step in range(first, last + 1):
            epoch, position = divmod(step - 1, schedule.steps_an_epoch)
            if position == 0 or step == first:
                order = learner.order(schedule.rows, schedule.seed, epoch)
            rate = learner.optimizer.param_groups[0]["lr"] = schedule.rate_at(step)
            losses = learner.backward(order[position * size : (position + 1) * size], step, epoch)
            norm = _update(learner, schedule.clip_norm or math.inf)
            history.step = step
            history.steps.append(
                {"step": step, **losses, "gradient_norm": norm, "learning_rate": rate}
            )
            progress(step, last)
            if step == first and folder:
                left = tqdm.format_interval((time.perf_counter() - began) * (last - step))
                log.info("At the first step's pace, the other %d take %s.", last - step, left)
            validates = step % schedule.steps_a_validation == 0 or step == last
            if validates or step % schedule.checkpoint_every == 0:
                if folder:
                    log.info(
                        "Step %d: %s", step, ", ".join(f"{k} {v:.4g}" for k, v in losses.items())
                    )
                _checkpoint(learner, folder, history, validates, is_main)
            if 0 < schedule.patience * schedule.steps_a_validation <= step - history.best_step:
                break
    return history


def _rehearse(learner: Learner, schedule: Schedule, folder: RunFolder, is_main: bool) -> NoReturn:
    """Time a few steps, and a validation on one batch of rows, and raise `Rehearsed`."""
    size, order = schedule.batch_size, learner.order(schedule.rows, schedule.seed, 0)
    preparations = []

    def step(number: int) -> None:
        batch, began = order[(number - 1) * size : number * size], time.perf_counter()
        learner.prepare(batch)
        preparations.append(time.perf_counter() - began)
        learner.optimizer.param_groups[0]["lr"] = schedule.rate_at(number)
        learner.backward(batch, number, 0)
        _update(learner, schedule.clip_norm or math.inf)

    each = seconds_each(step, schedule.rows // size)
    preparing, held_out = fmean(preparations[1:] or preparations), len(learner.held_out)
    learner.held_out = learner.held_out[:size]
    if is_main:
        learner.save(folder.begin_checkpoint())
    _wait(learner)
    validating = seconds_each(lambda _: learner.validate(History(step=1)), 1)
    steps = schedule.last_step
    validations = math.ceil(steps / schedule.steps_a_validation) + schedule.validates_start
    seconds = {
        f"preparing {schedule.rows:,} rows": preparing * schedule.steps_an_epoch,
        f"{steps:,} steps": (each - preparing) * steps,
        f"{validations:,} validations": validating * max(1, held_out / size) * validations,
    }
    raise Rehearsed(seconds)


def _begin(
    learner: Learner, schedule: Schedule, folder: RunFolder | None, is_main: bool
) -> History:
    checkpoint, history = folder.checkpoint() if folder else None, History()
    _wait(learner)
    if folder and checkpoint:
        learner.restore(checkpoint)
        history = restore_training_state(checkpoint, learner.optimizer)
        log.info("Resuming after step %d of %d.", history.step, schedule.total_steps)
        if is_main:
            folder.publish_best(history)
            folder.write_curves(history)
    elif schedule.validates_start:
        _checkpoint(learner, folder, history, True, is_main)
    return history


def _update(learner: Learner, clip_norm: float) -> float:
    """Step on the sum of all processes' gradients, and return its norm."""
    weights = [w for w in learner.optimizer.param_groups[0]["params"] if w.requires_grad]
    for weight in weights if learner.accelerator else ():
        # Summed here rather than by DistributedDataParallel, so that shares can be uneven.
        gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
        weight.grad = learner.accelerator and learner.accelerator.reduce(gradient, "sum")
    norm = float(torch.nn.utils.clip_grad_norm_(weights, clip_norm))
    if not math.isfinite(norm):
        raise ModelError("Training diverged: lower learning_rate. The best model so far is kept.")
    learner.optimizer.step()
    learner.optimizer.zero_grad()
    return norm


def _checkpoint(
    learner: Learner, folder: RunFolder | None, history: History, validates: bool, is_main: bool
) -> None:
    if folder and is_main:
        learner.save(folder.begin_checkpoint())
    _wait(learner)
    if validates:
        newest = {"step": history.step, **learner.validate(history)}
        rivals = [*(v for v in history.validations if v["step"] == history.best_step), newest]
        if learner.later_wins_ties:
            rivals.reverse()
        history.validations.append(newest)
        history.best_step = max(rivals, key=lambda v: v[learner.score_field])["step"]
    if folder and is_main:
        folder.finish_checkpoint(learner.optimizer, history)
        folder.write_curves(history)


def _wait(learner: Learner) -> None:
    if learner.accelerator:
        learner.accelerator.wait_for_everyone()


def start_processes(precision: str, device: str) -> Accelerator:
    device = choose_device(device)
    if ":" in device:
        raise InputError("Choose GPUs for training with CUDA_VISIBLE_DEVICES, not by cuda:N.")
    use_bf16 = precision == "bf16" or (precision == "auto" and has_fast_bf16(device))
    accelerator = Accelerator(
        cpu=device == "cpu",  # without it, CPU processes each believe that they are alone
        mixed_precision="bf16" if use_bf16 else "no",
        kwargs_handlers=[InitProcessGroupKwargs(timeout=PATIENCE)],
    )
    require_connected(accelerator.num_processes)
    if not accelerator.is_main_process:
        logging.getLogger("training").setLevel(logging.ERROR)
    return accelerator
