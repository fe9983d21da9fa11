import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from benchmarks.blend_adapters import blend


def save(folder, alpha, down, up):
    folder.mkdir()
    weights = {"fc1.lora_A.weight": down, "fc1.lora_B.weight": up}
    save_file(
        {name: torch.full((1, 1), value) for name, value in weights.items()},
        folder / "adapter_model.safetensors",
    )
    (folder / "adapter_config.json").write_text(json.dumps({"lora_alpha": alpha}))
    (folder / "generation_config.json").write_text("{}")
    return folder


@pytest.mark.parametrize(
    ("share", "change"), [(0, 4 * 1 * 2), (0.5, 16 * 2 * 1), (1, 16 * 3 * 1.5)]
)
def test_a_blend_runs_from_one_adapters_change_to_the_others(tmp_path, share, change):
    first, second = save(tmp_path / "a", 4, 1.0, 2.0), save(tmp_path / "b", 16, 3.0, 1.5)
    blend(first, second, share, out := tmp_path / "out")
    down, up = load_file(out / "adapter_model.safetensors").values()
    alpha = json.loads((out / "adapter_config.json").read_text())["lora_alpha"]
    assert alpha * down.item() * up.item() == change
