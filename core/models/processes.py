"""The processes that torchrun or Accelerate starts together, each on a device of its own."""

import os
from datetime import timedelta

from core.errors import InputError
from core.models.names import ModelRef

# One process can finish its share hours before another.
PATIENCE = timedelta(days=2)


def launched_processes() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def is_main_process() -> bool:
    """Return whether this is the one process, of those launched together, that reports."""
    return os.environ.get("RANK", "0") == "0"


def require_connected(connected: int) -> None:
    if connected != launched_processes():
        raise InputError(f"{launched_processes()} processes were launched, but did not connect.")


def rows_in_flight(model: ModelRef | None, device: str) -> int:
    """Return how many rows to work on at once. Functions need not be safe for threads."""
    if model and (model.is_remote or model.named_kind == "function"):
        return 1
    from core.models.hardware import exact_hardware  # torch takes seconds to import

    return exact_hardware(device).rows_in_flight


def process_device(device: str) -> str:
    if launched_processes() == 1:
        return device
    from accelerate import PartialState

    from core.models.hardware import choose_device

    # Without `cpu`, CPU processes each believe that they are alone.
    state = PartialState(cpu=choose_device(device) == "cpu", timeout=PATIENCE)
    require_connected(state.num_processes)
    return str(state.device)
