"""Write an adapter that lies between one adapter and another that was trained on from it.

This is the weight-space ensembling of Wortsman et al. (2022). It is stored in half precision.
"""

import argparse
import json
import shutil
from pathlib import Path

from safetensors.torch import load_file, save_file

_WEIGHTS, _CONFIG = "adapter_model.safetensors", "adapter_config.json"


def blend(first: Path, second: Path, share: float, out: Path) -> None:
    """A `share` of 0 gives the first adapter, and 1 the second."""
    alphas = [
        json.loads((folder / _CONFIG).read_text())["lora_alpha"] for folder in (first, second)
    ]
    start, end = load_file(first / _WEIGHTS), load_file(second / _WEIGHTS)
    blended = {}
    for name, weight in start.items():
        # The result has the second adapter's settings, so the first's strength moves into B.
        strength = alphas[0] / alphas[1] if ".lora_B." in name else 1
        blended[name] = (strength * weight.float()).lerp(end[name].float(), share).half()
    out.mkdir(parents=True, exist_ok=True)
    save_file(blended, out / _WEIGHTS, metadata={"format": "pt"})
    for name in (_CONFIG, "generation_config.json"):
        shutil.copyfile(second / name, out / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=Path)
    parser.add_argument("second", type=Path)
    parser.add_argument("share", type=float, help="the second's, from 0 to 1")
    parser.add_argument("out", type=Path)
    blend(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
