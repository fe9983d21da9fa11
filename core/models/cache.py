"""Loaded models, shared by all callers and bounded in size."""

import ctypes
import gc
import os
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from core.errors import explained_memory, is_out_of_memory
from core.models.batching import batched
from core.settings import environment_number

Model = TypeVar("Model")

_SHARE_OF_A_GPU = 0.5  # the rest is for the models' work


class ModelCache:
    """Drops the models used longest ago once the rest pass the budget. The newest always stays."""

    def __init__(self, budget_bytes: float) -> None:
        self.budget_bytes = budget_bytes
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        # transformers sets global state while it loads, so only one load runs at a time.
        self._lock = threading.RLock()

    def get(self, key: Hashable, load: Callable[[], tuple[Model, int]]) -> Model:
        """Return the key's model. If it is absent, `load` returns it with its size in bytes."""
        if key in self._entries:
            return self._get(key, load)
        return self._get_all([(key, load)])[0]

    @batched  # so that a model is loaded on the thread that will run it
    def _get_all(self, wanted: Sequence[tuple[Hashable, Any]]) -> list[Any]:
        return [self._get(key, load) for key, load in wanted]

    def _get(self, key: Hashable, load: Callable[[], tuple[Model, int]]) -> Model:
        with self._lock:
            if key not in self._entries:
                self._entries[key] = self._load(load)
                release_free_memory()
            self._entries.move_to_end(key)
            while len(self._entries) > 1 and self._size() > self.budget_bytes:
                self._entries.popitem(last=False)
            return self._entries[key][0]

    def fit_to_gpu(self, memory: int) -> None:
        """Take a share of a card with so many bytes, unless the user has set the budget."""
        if "SUMMLAB_CACHE_GB" not in os.environ:
            self.budget_bytes = _SHARE_OF_A_GPU * memory

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def start_afresh(self) -> None:
        """Forget everything after a fork, in which a lock may be held by a thread that is gone."""
        self._entries, self._lock = OrderedDict(), threading.RLock()

    @explained_memory()
    def _load(self, load: Callable[[], tuple[Model, int]]) -> tuple[Model, int]:
        """Load a model. If it does not fit beside the others, drop them and try again."""
        try:
            return load()
        except Exception as error:
            if not (self._entries and is_out_of_memory(error)):
                raise
        self._entries.clear()
        gc.collect()
        return load()

    def _size(self) -> int:
        return sum(size for _, size in self._entries.values())


def release_free_memory() -> None:
    """Return freed memory to the system. Tensors of ever new sizes fragment glibc's heap."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


MODELS = ModelCache(environment_number("SUMMLAB_CACHE_GB", 6, least=0) * 1e9)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=MODELS.start_afresh)
