"""A dry run: a few real steps in a scratch folder, and from them the cost of the whole run."""

import logging
import math
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from core.models.processes import is_main_process, launched_processes

_MOST_STEPS, _ENOUGH_SECONDS = 5, 30

_IS_DRY: ContextVar[bool] = ContextVar("is_dry", default=False)


class Rehearsed(Exception):
    """Ends a dry run. `seconds` has the time that each part of the whole run would take."""

    def __init__(self, seconds: Mapping[str, float]) -> None:
        super().__init__()
        self.seconds = seconds


def is_dry_run() -> bool:
    return _IS_DRY.get()


@contextmanager
def dry_run(out: Path, settings: Any, accelerator: Any) -> Iterator[Path]:
    """Print the settings, yield a scratch folder beside `out`, and then print the forecast."""
    scratch, token = out.resolve().with_name(f".{out.resolve().name}.dry-run"), _IS_DRY.set(True)
    _show(asdict(settings) | {"device": accelerator.device, "processes": accelerator.num_processes})
    try:
        yield scratch
    except Rehearsed as end:
        parts = {**end.seconds, "the whole run": sum(end.seconds.values())}
        _show({f"Time for {part}": tqdm.format_interval(math.ceil(s)) for part, s in parts.items()})
        _show({"Peak memory of a process": _peak_memory(accelerator.device)})
        accelerator.wait_for_everyone()
    finally:
        _IS_DRY.reset(token)
        if is_main_process():
            shutil.rmtree(scratch, ignore_errors=True)


def seconds_each(work: Callable[[int], object], most: int) -> float:
    """Return the mean time of a few calls, numbered from 1. The first only warms up."""
    times: list[float] = []
    # Several processes must agree on when to stop, so their clocks have no say.
    enough = _ENOUGH_SECONDS if launched_processes() == 1 else math.inf
    while len(times) < max(1, min(most, _MOST_STEPS)) and (len(times) < 2 or sum(times) < enough):
        began = time.perf_counter()
        with _quietly():
            work(len(times) + 1)
        times.append(time.perf_counter() - began)
    return sum(times[1:] or times) / max(1, len(times) - 1)


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the trainers' reports, since scores after a few steps would only mislead."""
    logger = logging.getLogger("training")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _show(values: Mapping[str, Any]) -> None:
    for name, value in values.items() if is_main_process() else ():
        print(f"{name}: {value}", flush=True)


def _peak_memory(device: Any) -> str:
    import psutil
    import torch

    peak = getattr(psutil.Process().memory_info(), "peak_wset", 0)  # on Windows
    with suppress(ImportError):
        import resource

        unit = 1 if sys.platform == "darwin" else 1024
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    on_gpu = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else 0
    return f"{peak / 1e9:.1f} GB" + (f", and {on_gpu / 1e9:.1f} GB on its GPU" if on_gpu else "")
