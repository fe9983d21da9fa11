"""Fine-tuning a summarizer with SimMCS."""

import logging
import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from safetensors.torch import save_file
from tqdm import tqdm

from core.errors import ModelError, is_out_of_memory
from core.models.batching import Batcher
from core.models.cache import MODELS, release_free_memory
from core.models.hardware import Hardware, choose_device, has_fast_int8
from training.dry_run import is_dry_run
from training.loop import Learner, fit
from training.run_folder import History, RunFolder
from training.schedule import advise_on_size
from training.summarizer import validation
from training.summarizer.candidates import Candidate, ensure_candidates
from training.summarizer.examples import ExampleSplit, pick_negatives
from training.summarizer.model import Seq2SeqModel, set_lora_alpha
from training.summarizer.objective import TokenizedExample, batch_losses, tokenize_example
from training.summarizer.recipe import Recipe
from training.summarizer.support import rank_by_support

log = logging.getLogger(__name__)


def train(
    recipe: Recipe, split: ExampleSplit, out: Path, candidate_folder: Path, accelerator: Accelerator
) -> History:
    folder, (examples, held_out) = RunFolder(out), split
    with accelerator.main_process_first():
        folder.claim(asdict(recipe), [example.key for example in (*examples, *held_out)])
    with memory_advice(recipe):
        learner = SummarizerLearner(recipe, folder, split, candidate_folder, accelerator)
        if folder.checkpoint() is None:
            if accelerator.is_main_process:  # a full disk should show now, and not after hours
                trial = folder.begin_checkpoint() / "trial.safetensors"
                save_file(dict(learner.trained.weights), trial)
            advise_on_size(len(examples), len(held_out))
        if folder.checkpoint() is None and not is_dry_run():
            log.info("The run takes roughly %s.", tqdm.format_interval(learner.forecast_seconds()))
            if recipe.support_first and recipe.contrastive:
                log.info("Checking the candidates comes on top, and can take several times that.")
        history = fit(learner, recipe.schedule_for(len(examples)), folder)
    if history.best_step == 0:
        log.warning("No step beat step 0 on validation, so %s is the starting model.", folder.best)
    else:
        log.info("The best model, from step %d, is in %s.", history.best_step, folder.best)
    return history


def _hardware(recipe: Recipe, accelerator: Accelerator) -> Hardware:
    device = choose_device(str(accelerator.device))  # Under torchrun, the CPU is named "cpu:0".
    if accelerator.mixed_precision == "bf16":
        return Hardware(device, "bf16")
    source_is_frozen = recipe.lora_rank and not recipe.train_encoder
    quick = recipe.precision == "auto" and source_is_frozen and has_fast_int8(device)
    return Hardware(device, "int8" if quick else "fp32")


class SummarizerLearner(Learner):
    accelerator: Accelerator

    def __init__(
        self,
        recipe: Recipe,
        folder: RunFolder,
        split: ExampleSplit,
        candidate_folder: Path,
        accelerator: Accelerator,
    ) -> None:
        self.recipe, self.folder, self.accelerator = recipe, folder, accelerator
        (self.examples, self.held_out), self.candidate_folder = split, candidate_folder
        self.trained = Seq2SeqModel(recipe, _hardware(recipe, accelerator))
        self.optimizer = torch.optim.Adam(self.trained.optimized)
        self.batcher = Batcher(self.trained.hardware.batch_tokens)
        self.candidates: Mapping[str, Sequence[Candidate]] = {}

    def prepare(self, rows: Sequence[int]) -> None:
        recipe, examples = self.recipe, [self.examples[index] for index in rows]
        if not recipe.contrastive:
            return
        folder, accelerator = self.candidate_folder, self.accelerator
        self.candidates = ensure_candidates(examples, recipe, folder, accelerator)
        if recipe.support_first:
            self.candidates = rank_by_support(
                self.candidates, examples, recipe, folder, accelerator
            )
        if not is_dry_run():  # which would count the loading again for every batch
            MODELS.clear()

    def backward(self, batch: Sequence[int], step: int, epoch: int) -> dict[str, float]:
        def learn(examples: Sequence[TokenizedExample]) -> list[dict[str, float]]:
            found = self._losses(examples)
            self.accelerator.backward(sum(terms["total"] for terms in found) / len(batch))
            release_free_memory()
            return [{name: term.item() for name, term in terms.items()} for terms in found]

        examples = [
            self._tokenize(index, epoch, self.candidates.get(self.examples[index].key, ()))
            for index in self.share(batch)
        ]
        lengths = [example.kept_tokens(self.recipe) for example in examples]
        rows = gather_object(self.batcher.map(learn, examples, lengths, self.optimizer.zero_grad))
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: fmean(row[name] for row in rows if name in row) for name in names}

    def validate(self, history: History) -> dict[str, Any]:
        scales = self.recipe.adapter_scales if self.recipe.lora_rank and history.step else (1,)
        tried = []
        for scale in scales:
            self._scale_draft(scale)
            scores = validation.validate(
                self.folder.draft, self.held_out, self.recipe, self.accelerator
            )
            tried.append({**scores, "adapter_scale": scale})
        now = max(tried, key=lambda scores: scores["score"])
        self._scale_draft(now["adapter_scale"])
        start = history.validations[0] if history.validations else now
        log.info("Step %d: %s", history.step, validation.report(now, start))
        if sign := validation.collapse(now, start):
            advice = "Lower learning_rate or fine_weight, or raise reference_weight."
            log.warning("The model is collapsing: %s. %s", sign, advice)
        return now

    def save(self, folder: Path) -> None:
        self.trained.save(folder)

    def restore(self, folder: Path) -> None:
        self.trained.restore(folder)

    @torch.no_grad()
    def forecast_seconds(self) -> float:
        """Guess the run's time from one forward pass. A backward pass or a search is as long."""
        recipe, began = self.recipe, time.perf_counter()
        stand_in = Candidate(self.examples[0].reference, 0, 0)
        self._losses([self._tokenize(0, 0, [stand_in] * recipe.candidates * recipe.contrastive)])
        steps = recipe.schedule_for(len(self.examples)).last_step
        validations = 1 + len(recipe.adapter_scales) * math.ceil(steps / recipe.validate_every)
        searches = len(self.examples) * recipe.contrastive + validations * len(self.held_out)
        passes = 2 * steps * min(recipe.batch_size, len(self.examples)) + searches
        return passes * (time.perf_counter() - began) / self.accelerator.num_processes

    def _tokenize(self, index: int, epoch: int, positives: Sequence[Candidate]) -> TokenizedExample:
        recipe, example, model = self.recipe, self.examples[index], self.trained.model
        seed = random.Random(f"{recipe.seed} {epoch} {index}").getrandbits(62)
        count = recipe.negatives if recipe.coarse_weight else 0
        negatives = pick_negatives(example, self.examples, count, seed)
        return tokenize_example(model, recipe, example, positives, negatives, seed)

    def _losses(self, batch: Sequence[TokenizedExample]) -> list[dict[str, Any]]:
        with self.accelerator.autocast():
            return batch_losses(self.trained.model, self.recipe, batch)

    def _scale_draft(self, scale: float) -> None:
        """Scale the saved adapter. Training goes on at full strength."""
        if self.recipe.lora_rank and self.accelerator.is_main_process:
            set_lora_alpha(self.folder.draft, scale * self.recipe.lora_alpha)
        self.accelerator.wait_for_everyone()


@contextmanager
def memory_advice(recipe: Recipe) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        size = recipe.candidate_batch_size or recipe.candidates
        if recipe.contrastive and size > 1:
            advice = f"--set candidate_batch_size={size // 2}"
        elif not recipe.activation_checkpointing:
            advice = "--set activation_checkpointing=true"
        else:
            advice = f"--set source_tokens={recipe.source_tokens // 2} and another --out"
        raise ModelError(f"Out of memory. Run the command again with {advice}.") from error
