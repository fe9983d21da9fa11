"""Saving a benchmark's figures with the machine and versions behind them."""

import json
import platform
import resource
import sys
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from core.metrics.intervals import RESAMPLES, middle_95

RESULTS = Path(__file__).parent / "results"
SHIPPED_RESULTS = Path(__file__).parents[1] / "assets" / "results"  # those that the page shows


def peak_memory_gb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e9 if sys.platform == "darwin" else peak * 1024 / 1e9


def ratio_of_sums(above: Sequence[float], below: Sequence[float]) -> dict[str, float]:
    """With a paired bootstrap interval over the rows."""
    top, bottom = np.array(above), np.array(below)
    draws = np.random.default_rng(0).integers(len(top), size=(RESAMPLES, len(top)))
    low, high = middle_95(top[draws].sum(1) / bottom[draws].sum(1))
    return {"ratio": top.sum() / bottom.sum(), "low": low, "high": high}


def save_report(
    name: str, figures: Mapping[str, Any], packages: Sequence[str] = (), folder: Path = RESULTS
) -> None:
    machine = {
        "processor": torch.cpu.get_capabilities().get("cpu_name", platform.machine()),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "threads": torch.get_num_threads(),
        **{package: version(package) for package in ("torch", "transformers", *packages)},
    }
    exact = json.dumps({**figures, "machine": machine})
    text = json.dumps(json.loads(exact, parse_float=lambda f: round(float(f), 4)), indent=1)
    path = folder / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(text + "\n")
    print(text)
