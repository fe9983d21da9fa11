"""Fitting a batch to the memory that there is."""

import gc
import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from core.errors import is_out_of_memory

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher:
    """Works on `size` items at once. When memory runs out it halves that, for good."""

    def __init__(self, size: int) -> None:
        self.size = size

    def map(
        self,
        work: Callable[[Sequence[Item]], Sequence[Result]],
        items: Sequence[Item],
        undo: Callable[[], None] = lambda: None,
    ) -> list[Result]:
        """`work` gives a result for each item. `undo` is called before all is begun again."""
        while True:
            try:
                starts = range(0, len(items), self.size)
                return [made for n in starts for made in work(items[n : n + self.size])]
            except Exception as error:
                if min(self.size, len(items)) == 1 or not is_out_of_memory(error):
                    raise
            # Outside the handler, since the error's traceback holds on to the tensors.
            self.size = min(self.size, len(items)) // 2
            undo()
            gc.collect()
            torch.cuda.empty_cache()
            log.info("Memory ran out, so documents now go through %d at a time.", self.size)
