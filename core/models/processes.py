"""The processes that torchrun or Accelerate starts together, each on a device of its own."""

import os
from datetime import timedelta

from core.errors import InputError

# One process can finish its share hours before another.
PATIENCE = timedelta(days=2)


def launched_processes() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def is_main_process() -> bool:
    """Of several launched together, only this one reports."""
    return os.environ.get("RANK", "0") == "0"


def require_connected(connected: int) -> None:
    if connected != launched_processes():
        raise InputError(f"{launched_processes()} processes were launched, but did not connect.")


def process_device(device: str) -> str:
    if launched_processes() == 1:
        return device
    from accelerate import PartialState

    from core.models.hardware import choose_device

    # Without `cpu`, CPU processes each believe that they are alone.
    state = PartialState(cpu=choose_device(device) == "cpu", timeout=PATIENCE)
    require_connected(state.num_processes)
    return str(state.device)
