"""Joining the other processes of a launch, each on a device of its own."""

import os
from datetime import timedelta

from core.errors import InputError
from core.models.hardware import choose_device

# One process can finish its share hours before another.
PATIENCE = timedelta(days=2)


def own_device(device: str) -> str:
    launched = int(os.environ.get("WORLD_SIZE", "1"))
    if launched == 1:
        return device
    from accelerate import PartialState

    # Without `cpu`, CPU processes each believe that they are alone.
    state = PartialState(cpu=choose_device(device) == "cpu", timeout=PATIENCE)
    if state.num_processes != launched:
        raise InputError(f"{launched} processes were launched, but they did not connect.")
    return str(state.device)
