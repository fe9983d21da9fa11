"""The training loop. A step depends only on its number, so a run resumes exactly."""

import logging
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from accelerate import Accelerator

from core.console import progress_bar
from core.models.cache import MODELS
from core.models.hardware import Hardware, has_fast_int8
from training import validation
from training.candidates import Candidate, ensure_candidates
from training.curves import write_curves
from training.examples import Example, pick_negatives, split_examples
from training.learner import Learner, set_lora_alpha
from training.memory import memory_advice
from training.objective import Lesson, make_lesson
from training.recipe import Recipe
from training.run_folder import History, RunFolder, restore_training_state
from training.update import shuffled, update

log = logging.getLogger(__name__)


def train(recipe: Recipe, out: Path, candidate_folder: Path, accelerator: Accelerator) -> History:
    examples, held_out = split_examples(recipe)
    folder = RunFolder(out)
    with accelerator.main_process_first():
        folder.claim(asdict(recipe), [example.key for example in (*examples, *held_out)])
    with memory_advice(recipe):
        trainer = Trainer(recipe, folder, examples, held_out, accelerator)
        candidates: Mapping[str, Sequence[Candidate]] = {}
        if recipe.contrastive:
            candidates = ensure_candidates(examples, recipe, candidate_folder, accelerator)
            MODELS.clear()
        history = trainer.run(candidates)
    if history.best_step == 0:
        log.warning("No step beat step 0 on validation, so %s is the starting model.", folder.best)
    else:
        log.info("The best model, from step %d, is in %s.", history.best_step, folder.best)
    return history


def _hardware(recipe: Recipe, accelerator: Accelerator) -> Hardware:
    device = str(accelerator.device)
    if accelerator.mixed_precision == "bf16":
        return Hardware(device, "bf16")
    source_is_frozen = recipe.lora_rank and not recipe.train_encoder
    quick = recipe.precision == "auto" and source_is_frozen and has_fast_int8(device)
    return Hardware(device, "int8" if quick else "fp32")


class Trainer:
    def __init__(
        self,
        recipe: Recipe,
        folder: RunFolder,
        examples: Sequence[Example],
        held_out: Sequence[Example],
        accelerator: Accelerator,
    ) -> None:
        self.recipe, self.folder, self.accelerator = recipe, folder, accelerator
        self.examples, self.held_out = examples, held_out
        self.learner = Learner(recipe, _hardware(recipe, accelerator))
        self.optimizer = torch.optim.Adam(self.learner.weights.values())
        self.steps_an_epoch = math.ceil(len(examples) / recipe.batch_size)
        self.total_steps = recipe.epochs * self.steps_an_epoch
        self.history = History()

    def run(self, candidates: Mapping[str, Sequence[Candidate]]) -> History:
        self._start()
        recipe, history = self.recipe, self.history
        last_step = min(self.total_steps, recipe.stop_after or self.total_steps)
        with progress_bar("Training", self.accelerator.is_main_process) as progress:
            for step in range(history.step + 1, last_step + 1):
                rate = recipe.rate_at(step, self.total_steps)
                self.optimizer.param_groups[0]["lr"] = rate
                lessons, size = self._lessons(step, candidates)
                means = update(
                    self.learner, self.optimizer, lessons, size, recipe, self.accelerator
                )
                history.step = step
                history.steps.append({"step": step, **means, "learning_rate": rate})
                progress(step, last_step)
                judged = step % recipe.validate_every == 0 or step == last_step
                if judged or step % recipe.checkpoint_every == 0:
                    log.info(
                        "Step %d: %s", step, ", ".join(f"{k} {v:.4g}" for k, v in means.items())
                    )
                    self._checkpoint(judged)
        return history

    def _start(self) -> None:
        checkpoint = self.folder.checkpoint()
        self.accelerator.wait_for_everyone()
        if checkpoint is None:
            self._checkpoint(judged=True)
            return
        self.learner.restore(checkpoint)
        self.history = restore_training_state(checkpoint, self.optimizer)
        log.info("Resuming after step %d of %d.", self.history.step, self.total_steps)
        if self.accelerator.is_main_process:
            self.folder.publish_best(self.history)
            write_curves(self.folder.path, self.history)

    def _lessons(
        self, step: int, candidates: Mapping[str, Sequence[Candidate]]
    ) -> tuple[list[Lesson], int]:
        """This process's share of the step's batch, and the size of the whole batch."""
        recipe = self.recipe
        epoch, position = divmod(step - 1, self.steps_an_epoch)
        order = shuffled(len(self.examples), recipe.seed, epoch)
        batch = order[position * recipe.batch_size : (position + 1) * recipe.batch_size]
        lessons = []
        for index in batch[self.accelerator.process_index :: self.accelerator.num_processes]:
            example = self.examples[index]
            seed = random.Random(f"{recipe.seed} {epoch} {index}").getrandbits(62)
            count = recipe.negatives if recipe.coarse_weight else 0
            negatives = pick_negatives(example, self.examples, count, seed)
            positives = candidates.get(example.key, ())
            lessons.append(
                make_lesson(self.learner.model, recipe, example, positives, negatives, seed)
            )
        return lessons, len(batch)

    def _checkpoint(self, judged: bool) -> None:
        if self.accelerator.is_main_process:
            self.learner.save(self.folder.begin_checkpoint())
        self.accelerator.wait_for_everyone()
        if judged:
            self._judge()
        if self.accelerator.is_main_process:
            self.folder.finish_checkpoint(self.optimizer, self.history)
            write_curves(self.folder.path, self.history)

    def _judge(self) -> None:
        history = self.history
        scales = self.recipe.adapter_scales if self.recipe.lora_rank and history.step else (1,)
        tried = []
        for scale in scales:
            self._scale_draft(scale)
            judged = validation.validate(
                self.folder.draft, self.held_out, self.recipe, self.accelerator
            )
            tried.append({**judged, "adapter_scale": scale})
        now = max(tried, key=lambda judged: judged["score"])
        self._scale_draft(now["adapter_scale"])
        now["step"] = history.step
        history.validations.append(now)
        start = history.validations[0]
        log.info("Step %d: %s", history.step, validation.report(now, start))
        history.best_step = max(history.validations, key=lambda past: past["score"])["step"]
        if sign := validation.collapse(now, start):
            log.warning(
                "The model is collapsing: %s. Lower learning_rate or fine_weight, or raise "
                "reference_weight.",
                sign,
            )

    def _scale_draft(self, scale: float) -> None:
        """Only the saved model is scaled. Training goes on at full strength."""
        if self.recipe.lora_rank and self.accelerator.is_main_process:
            set_lora_alpha(self.folder.draft, scale * self.recipe.lora_alpha)
        self.accelerator.wait_for_everyone()
