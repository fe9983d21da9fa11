"""Saving and restoring a model in training, whole or as a peft adapter."""

from pathlib import Path
from typing import Any

import peft
from safetensors.torch import load_file, load_model

from core.models.loading import quiet_transformers


def attach_adapter(model: Any, config: Any, name: str) -> Any:
    """The adapter records its base model `name` so that it loads from any folder."""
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
