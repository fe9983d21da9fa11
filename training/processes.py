"""Sharing work and folders among the processes that were launched together."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

from accelerate import Accelerator
from accelerate.utils import gather_object

from core.runs.store import locked

Item = TypeVar("Item")
Output = TypeVar("Output")


@contextmanager
def one_writer(folder: Path, accelerator: Accelerator) -> Iterator[None]:
    """Make the folder, and keep other runs out of it. The main process holds the lock for all."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder) if accelerator.is_main_process else nullcontext():
        accelerator.wait_for_everyone()
        yield


def publish(folder: Path, fill: Callable[[Path], None], accelerator: Accelerator) -> None:
    """Have the main process fill a folder under another name, so that it exists only whole."""
    if accelerator.is_main_process:
        draft = folder.with_name(f".{folder.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        fill(draft)
        draft.rename(folder)
    accelerator.wait_for_everyone()


def shared_map(
    work: Callable[[Item], Output], items: Sequence[Item], accelerator: Accelerator
) -> list[Output]:
    share = range(accelerator.process_index, len(items), accelerator.num_processes)
    found = dict(gather_object([(number, work(items[number])) for number in share]))
    return [found[number] for number in range(len(items))]
