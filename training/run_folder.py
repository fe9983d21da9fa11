"""A run's folder: its settings, its newest checkpoint and its best model.

A checkpoint is built under another name and renamed when whole, so a kill never leaves half of one.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import peft
import torch
from safetensors.torch import load_file, load_model, save_file

from core.data.journal import write_atomically, write_journal
from core.errors import InputError
from core.models.loading import quiet_transformers
from core.report.curves import curves_report
from core.runs.migrations import upgrade_training_run
from core.runs.rows import FORMAT

log = logging.getLogger(__name__)

# These leave each step as it is, so a run may resume with other values.
_FREE_SETTINGS = (
    *("data", "validation_data", "adversarial", "checkpoint_every", "validate_every", "stop_after"),
    *("activation_checkpointing", "candidate_batch_size"),
)
_TRAINING_STATE = ("optimizer.safetensors", "history.json")
_STEP_CURVES = {
    "loss": "Loss",
    "total": "Total loss",
    "reference": "Reference loss",
    "fine": "Fine loss",
    "coarse": "Coarse loss",
    "margin": "Margin",
    "favourite_rouge1": "ROUGE-1 of the favourite candidate",
    "gradient_norm": "Gradient norm",
    "learning_rate": "Learning rate",
}
_VALIDATION_CURVES = {
    "mean": "Validation accuracy",
    "rouge1": "Validation ROUGE-1",
    "rouge2": "Validation ROUGE-2",
    "rougeLsum": "Validation ROUGE-Lsum",
    "words": "Validation words a summary",
}


@dataclass
class History:
    step: int = 0
    best_step: int = 0
    steps: list[dict[str, float]] = field(default_factory=list)
    validations: list[dict[str, Any]] = field(default_factory=list)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.draft = path / ".draft"
        self.best = path / "best"

    def claim(self, chosen: Mapping[str, Any], example_keys: Sequence[str]) -> None:
        """Record the settings, or refuse to go on with a run that was begun under others."""
        examples, record = "".join(example_keys), self.path / "run.json"
        digest = hashlib.sha256(examples.encode()).hexdigest()[:16]
        settings = json.loads(json.dumps({"format": FORMAT, **chosen, "examples": digest}))
        if (checkpoint := self.checkpoint()) and record.exists():
            stored = upgrade_training_run(json.loads(record.read_text()), examples)
            changed = [
                k for k in settings if k not in _FREE_SETTINGS and stored.get(k) != settings[k]
            ]
            if changed == ["examples"] and stored.get("method_changed"):
                earlier = self.path / "earlier"
                earlier.mkdir(exist_ok=True)
                for model in filter(Path.exists, (self.best, checkpoint)):
                    model.rename(earlier / model.name)
                log.warning(
                    "This run began with other rows, so it starts again. "
                    "Its models so far are in %s.",
                    earlier,
                )
            elif changed:
                name = changed[0]
                raise InputError(
                    f"The run in {self.path} has {name} {stored.get(name)}, not {settings[name]}: "
                    "choose another --out."
                )
        elif not record.exists() and (self.best.exists() or self.checkpoint()):
            raise InputError(f"{self.path} holds another program's models: choose another --out.")
        self.path.mkdir(parents=True, exist_ok=True)
        write_atomically(record, json.dumps(settings, indent=2).encode())

    def checkpoint(self) -> Path | None:
        found = self.path.glob("checkpoint-*[0-9]")
        return max(found, key=lambda path: int(path.name.rpartition("-")[2]), default=None)

    def begin_checkpoint(self) -> Path:
        shutil.rmtree(self.draft, ignore_errors=True)
        self.draft.mkdir()
        return self.draft

    def finish_checkpoint(self, optimizer: torch.optim.Optimizer, history: History) -> None:
        moments = {
            f"{index}.{name}": tensor
            for index, state in optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        save_file(moments, self.draft / "optimizer.safetensors")
        (self.draft / "history.json").write_text(json.dumps(asdict(history)))
        finished = self.draft.rename(self.path / f"checkpoint-{history.step}")
        self.publish_best(history)
        for older in self.path.glob("checkpoint-*[0-9]"):
            if older != finished:
                shutil.rmtree(older.rename(self.draft))  # renamed first, in case of a kill

    def publish_best(self, history: History) -> None:
        """Copy the checkpoint to best/ if it is the best. A resumed run calls this again."""
        if history.best_step != history.step:
            return
        copy, replaced = self.path / ".best-new", self.path / ".best-old"
        for leftover in (copy, replaced):
            shutil.rmtree(leftover, ignore_errors=True)
        copy_model(self.path / f"checkpoint-{history.step}", copy)
        if self.best.exists():
            self.best.rename(replaced)
        copy.rename(self.best)
        shutil.rmtree(replaced, ignore_errors=True)

    def write_curves(self, history: History) -> None:
        for name, rows in (("log", history.steps), ("validation", history.validations)):
            write_journal(self.path / f"{name}.jsonl", rows)
        curves = {
            title: [(row["step"], row[name]) for row in rows if name in row]
            for titles, rows in (
                (_STEP_CURVES, history.steps),
                (_VALIDATION_CURVES, history.validations),
            )
            for name, title in titles.items()
        }
        curves_report(curves).save(self.path / "curves.html")


def copy_model(checkpoint: Path, target: Path) -> None:
    skipped = shutil.ignore_patterns(*_TRAINING_STATE)
    shutil.copytree(checkpoint, target, ignore=skipped, dirs_exist_ok=True)


def restore_training_state(checkpoint: Path, optimizer: torch.optim.Optimizer) -> History:
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in load_file(checkpoint / "optimizer.safetensors").items():
        index, name = key.split(".")
        state.setdefault(int(index), {})[name] = tensor.clone()
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    stored: Mapping[str, Any] = json.loads((checkpoint / "history.json").read_text())
    return History(**stored)


def attach_adapter(model: Any, config: Any, name: str) -> Any:
    """Return the model with an adapter, which names its base so as to load from any folder."""
    adapted = peft.get_peft_model(model, config)
    config.base_model_name_or_path = str(Path(name).resolve()) if Path(name).is_dir() else name
    return adapted


def save_weights(model: Any, folder: Path) -> None:
    with quiet_transformers():
        model.save_pretrained(folder)
    (folder / "README.md").unlink(missing_ok=True)  # peft's blank card


def restore_weights(model: Any, folder: Path) -> None:
    if isinstance(model, peft.PeftModel):
        peft.set_peft_model_state_dict(model, load_file(folder / "adapter_model.safetensors"))
    else:
        load_model(model, folder / "model.safetensors", strict=False)
