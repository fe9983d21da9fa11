"""Reading peft adapter folders."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor

from core.errors import ModelError
from core.models.loading import explained, model_file, model_json

_LORA_KEY = re.compile(r"base_model\.model\.(.+)\.lora_[AB]\.weight")
_BEYOND_PLAIN_LORA = (
    *("use_dora", "rank_pattern", "alpha_pattern"),
    *("layer_replication", "alora_invocation_tokens"),
)


@dataclass(frozen=True)
class Adapter:
    name: str
    base: str
    config: dict[str, Any]
    weights: Path

    def low_rank_updates(self) -> dict[str, tuple[Tensor, Tensor]] | None:
        """Return each module's (down, scaled up) matrices, or None unless this is plain LoRA."""
        config = self.config
        if config.get("peft_type") != "LORA" or any(map(config.get, _BEYOND_PLAIN_LORA)):
            return None
        if config.get("init_lora_weights", True) not in (True, False, "gaussian"):
            return None  # PiSSA and its kin change the base weights too
        with explained(self.name):
            tensors = load_file(self.weights)
            matches = [_LORA_KEY.fullmatch(key) for key in tensors]
            if not all(matches):
                return None
            scale = config["lora_alpha"] / config["r"] ** (0.5 if config.get("use_rslora") else 1)
            return {
                module: (
                    tensors[f"base_model.model.{module}.lora_A.weight"].float(),
                    tensors[f"base_model.model.{module}.lora_B.weight"].float() * scale,
                )
                for module in {match[1] for match in matches if match}
            }

    def merged_into(self, model: Any) -> Any:
        import peft  # slow to import, and plain LoRA does without it

        with explained(self.name):
            return peft.PeftModel.from_pretrained(model, self.weights.parent).merge_and_unload()


def find_adapter(name: str) -> Adapter | None:
    """Return the adapter at a Hub id or folder, or None if that is a whole model."""
    if not Path(name).is_dir() and model_file(name, "config.json"):
        return None
    config = model_json(name, "adapter_config.json")
    if not config:
        return None
    weights = model_file(name, "adapter_model.safetensors")
    if weights is None:
        raise ModelError(f"The adapter {name} has no adapter_model.safetensors.")
    if not config.get("base_model_name_or_path"):
        raise ModelError(f"The adapter {name} names no base model in its adapter_config.json.")
    return Adapter(name, config["base_model_name_or_path"], config, weights)
