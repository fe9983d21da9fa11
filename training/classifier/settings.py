"""A classifier run's settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings:
    data: str
    learning_rate: float
    validation_data: str | None = None
    adversarial: str | None = None
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    lora_rank: int = 8
    epochs: int = 1
    batch_size: int = 32
    max_tokens: int = 128
    limit: int | None = None
    seed: int = 0
    columns: Mapping[str, str | None] = field(default_factory=dict)
    encoding: str | None = None
