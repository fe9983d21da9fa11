"""Every setting of a training run, read from TOML and checked before any work starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from importlib import resources
from typing import Annotated, Any

from pydantic import Field

from core.errors import InputError
from core.settings import Amount, Count, Share, Whole, check_settings, one_of
from training.schedule import Schedule
from training.settings import check_names, parse_override, read_toml

RANKING_METRICS = ("rouge1", "rouge2", "rougeL", "rougeLsum", "bertscore", "bartscore")

VARIANTS: Mapping[str, Mapping[str, float]] = {
    "simmcs": {},
    "supported": {"support_first": True, "clean_references": True},
    "no-sdsa": {"sdsa_rate": 0},
    "no-coarse": {"coarse_weight": 0},
    "no-fine": {"fine_weight": 0},
    "fixed-margin": {"fixed_margin": 0.001},
    "brio": {"sdsa_rate": 0, "coarse_weight": 0, "fixed_margin": 0.001},
    "likelihood": {"sdsa_rate": 0, "coarse_weight": 0, "fine_weight": 0},
}


@dataclass(frozen=True, kw_only=True)
class PairColumns:
    """How to read a file of documents and references."""

    document_column: str = ""
    reference_column: str = ""
    encoding: str = ""


@dataclass(frozen=True, kw_only=True)
class Recipe(PairColumns):
    """docs/training.md explains each setting. The objective's defaults are the paper's."""

    model: str = "facebook/bart-large-cnn"
    data: str = ""
    validation_data: str = ""
    limit: Whole = 0
    sample: Whole = 0
    prompt: str = ""
    lowercase: bool = False
    clean_references: bool = False
    source_tokens: Annotated[int, Field(ge=8)] = 1024
    summary_tokens: Annotated[int, Field(ge=8)] = 120

    candidates: Annotated[int, Field(ge=2, le=100)] = 16
    diversity_penalty: Amount = 1.0
    rank_by: Annotated[str, one_of(RANKING_METRICS)] = "rouge1"
    support_first: bool = False
    checker: str = "checker"
    negatives: Count = 2

    reference_weight: Amount = 1.0
    label_smoothing: Share = 0.1
    fine_weight: Amount = 100.0
    coarse_weight: Amount = 0.1
    coarse_strength: Amount = 2.0
    length_exponent: Amount = 2.0
    score_scale: Amount = 1.0
    margin_min: Amount = 1e-4
    margin_max: Amount = 2e-3
    fixed_margin: Amount = 0.0
    sdsa_rate: Share = 0.3

    lora_rank: Whole = 0
    lora_alpha: Amount = 16.0
    adapter_scales: Annotated[Sequence[Amount], Field(min_length=1)] = (1.0,)
    train_encoder: bool = True
    dropout: Share = 0.1

    epochs: Count = 1
    stop_after: Whole = 0
    batch_size: Count = 8
    learning_rate: Amount = 2e-5
    warmup_steps: Whole = 10_000
    schedule: Annotated[str, one_of(("inverse_sqrt", "linear"))] = "inverse_sqrt"
    clip_norm: Amount = 1.0
    seed: Whole = 0

    validation_rows: Count = 100
    validate_every: Count = 1000
    checkpoint_every: Count = 1000
    precision: Annotated[str, one_of(("auto", "bf16", "fp32"))] = "auto"
    activation_checkpointing: bool = False
    candidate_batch_size: Whole = 0

    def __post_init__(self) -> None:
        check_settings(self)
        if self.margin_min > self.margin_max:
            raise InputError("margin_min is above margin_max.")
        if not (self.reference_weight or self.contrastive):
            raise InputError("Every loss has a weight of 0, so there is nothing to learn.")

    @property
    def contrastive(self) -> bool:
        return bool(self.fine_weight or self.coarse_weight)

    def schedule_for(self, rows: int) -> Schedule:
        shared = {field.name for field in fields(Schedule)} & {field.name for field in fields(self)}
        settings = {name: getattr(self, name) for name in shared}
        return Schedule(rows=rows, decay=self.schedule, validates_start=True, **settings)


def load_recipe(
    name: str, variant: str = "simmcs", overrides: Sequence[str] = (), **flags: Any
) -> Recipe:
    """Read a recipe, and apply a variant, then KEY=VALUE overrides, then flags."""
    if variant not in VARIANTS:
        raise InputError(f"Unknown variant {variant!r}: use {', '.join(VARIANTS)}.")
    loaded = read_toml(name, resources.files("training") / "recipes", "recipe")
    settings = {**loaded, **VARIANTS[variant], **dict(parse_override(o, Recipe) for o in overrides)}
    settings.update({key: value for key, value in flags.items() if value is not None})
    check_names(settings, [setting.name for setting in fields(Recipe)])
    return Recipe(**settings)
