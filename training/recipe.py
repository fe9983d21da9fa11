"""Every setting of a training run, read from TOML and checked before any work starts."""

import difflib
import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from importlib import resources
from pathlib import Path
from typing import Any

from core.errors import InputError

RANKING_METRICS = ("rouge1", "rouge2", "rougeL", "rougeLsum", "bertscore", "bartscore")

VARIANTS: Mapping[str, Mapping[str, float]] = {
    "simmcs": {},
    "no-sdsa": {"sdsa_rate": 0},
    "no-coarse": {"coarse_weight": 0},
    "no-fine": {"fine_weight": 0},
    "fixed-margin": {"fixed_margin": 0.001},
    "brio": {"sdsa_rate": 0, "coarse_weight": 0, "fixed_margin": 0.001},
    "likelihood": {"sdsa_rate": 0, "coarse_weight": 0, "fine_weight": 0},
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """docs/training.md explains each setting. The objective's defaults are the paper's."""

    model: str = "facebook/bart-large-cnn"
    data: str = ""
    validation_data: str = ""
    document_column: str = ""
    reference_column: str = ""
    encoding: str = ""
    limit: int = 0
    lowercase: bool = False
    source_tokens: int = 1024
    summary_tokens: int = 120

    candidates: int = 16
    diversity_penalty: float = 1.0
    rank_by: str = "rouge1"
    negatives: int = 2

    reference_weight: float = 1.0
    label_smoothing: float = 0.1
    fine_weight: float = 100.0
    coarse_weight: float = 0.1
    coarse_strength: float = 2.0
    length_exponent: float = 2.0
    score_scale: float = 1.0
    margin_min: float = 1e-4
    margin_max: float = 2e-3
    fixed_margin: float = 0.0
    sdsa_rate: float = 0.3

    lora_rank: int = 0
    lora_alpha: float = 16.0
    adapter_scales: Sequence[float] = (1.0,)
    train_encoder: bool = True
    dropout: float = 0.1

    epochs: int = 1
    stop_after: int = 0
    batch_size: int = 8
    learning_rate: float = 2e-5
    warmup_steps: int = 10_000
    schedule: str = "inverse_sqrt"
    clip_norm: float = 1.0
    seed: int = 0

    validation_rows: int = 100
    validate_every: int = 1000
    checkpoint_every: int = 1000
    precision: str = "auto"
    activation_checkpointing: bool = False
    candidate_batch_size: int = 0

    def __post_init__(self) -> None:
        for setting in fields(self):
            _check_type(setting.name, getattr(self, setting.name), type(setting.default))
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise InputError(f"{name} must be {bounds}, not {getattr(self, name)}.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                listing = ", ".join(choices)
                raise InputError(f"{name} must be one of {listing}, not {getattr(self, name)!r}.")
        if self.margin_min > self.margin_max:
            raise InputError("margin_min is above margin_max.")
        if not (self.reference_weight or self.contrastive):
            raise InputError("Every loss has a weight of 0, so there is nothing to learn.")

    @property
    def contrastive(self) -> bool:
        return bool(self.fine_weight or self.coarse_weight)

    def rate_at(self, step: int, total_steps: int) -> float:
        """Steps count from 1. `learning_rate` is the peak, reached at the end of the warm-up."""
        warmup = max(1, self.warmup_steps)
        if self.schedule == "inverse_sqrt":
            return self.learning_rate * min(step / warmup, math.sqrt(warmup / step))
        warmup = min(warmup, total_steps)
        decay = (total_steps - step + 1) / (total_steps - warmup + 1)
        return self.learning_rate * min(step / warmup, decay)


_COUNTS = ("epochs", "batch_size", "validation_rows", "validate_every", "checkpoint_every")
_RANGES: Mapping[str, tuple[float, float]] = {
    **dict.fromkeys((*_COUNTS, "negatives"), (1, math.inf)),
    **dict.fromkeys(("source_tokens", "summary_tokens"), (8, math.inf)),
    **dict.fromkeys(("sdsa_rate", "label_smoothing", "dropout"), (0, 1)),
    "candidates": (2, 100),
}
_CHOICES = {
    "rank_by": RANKING_METRICS,
    "schedule": ("inverse_sqrt", "linear"),
    "precision": ("auto", "bf16", "fp32"),  # fp16 gives NaN in PEGASUS
}


def load_recipe(
    name: str, variant: str = "simmcs", overrides: Sequence[str] = (), **flags: Any
) -> Recipe:
    """A shipped recipe or a TOML file, then a variant, then KEY=VALUE overrides, then flags."""
    if variant not in VARIANTS:
        raise InputError(f"Unknown variant {variant!r}: use {', '.join(VARIANTS)}.")
    settings = {**_read_toml(name), **VARIANTS[variant], **dict(map(_parse_override, overrides))}
    settings.update({key: value for key, value in flags.items() if value is not None})
    known = [setting.name for setting in fields(Recipe)]
    for key in settings.keys() - known:
        guesses = difflib.get_close_matches(key, known, n=1)
        hint = f" Did you mean {guesses[0]}?" if guesses else ""
        raise InputError(f"Unknown setting {key!r}.{hint}")
    return Recipe(**settings)


def _read_toml(name: str) -> dict[str, Any]:
    shipped = {
        p.name.removesuffix(".toml"): p for p in (resources.files("training") / "recipes").iterdir()
    }
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise InputError(
            f"The recipe {name!r} is no file, nor one of {', '.join(sorted(shipped))}."
        )
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{name} is not valid TOML: {error}") from None


def _parse_override(override: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in override.partition("="))
    if not equals:
        raise InputError(f"Write --set as KEY=VALUE, not {override!r}.")
    if isinstance(getattr(Recipe, key, None), str):
        return key, value
    try:
        return key, tomllib.loads(f"value = {value.lower()}")["value"]
    except ValueError:
        return key, value


def _check_type(name: str, value: Any, kind: type) -> None:
    if kind is tuple:
        if not isinstance(value, list | tuple) or not value:
            raise InputError(f"{name} must be a list of numbers such as [1, 0.5], not {value!r}.")
        for item in value:
            _check_type(name, item, float)
        return
    wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}[kind]
    if type(value) is not kind and not (kind is float and type(value) is int):
        raise InputError(f"{name} must be {wanted}, not {value!r}.")
    if isinstance(value, int | float) and not 0 <= value < math.inf:
        raise InputError(f"{name} must be finite and not negative, but is {value}.")
