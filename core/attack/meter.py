"""Counting an attack's queries and time against their limits."""

import sys
from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import TypeVar

from core.attack.results import Status
from core.errors import check_stop

Item = TypeVar("Item")


class LimitReached(Exception):
    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Meter:
    def __init__(self, max_queries: int | None, time_limit: float | None) -> None:
        self.queries = 0
        self._budget = max_queries or sys.maxsize
        self._time_limit = time_limit
        self._slowest_step = 0.0
        self._largest_batch = 0
        self.start_clock()

    def start_clock(self) -> None:
        self._began = self._last_step = perf_counter()

    @property
    def seconds(self) -> float:
        return perf_counter() - self._began

    @property
    def left(self) -> int:
        return self._budget - self.queries

    def step(self, queries: int = 0) -> None:
        """Count one call of a model, or raise `LimitReached` if it could pass a limit."""
        check_stop()
        if queries > self.left:
            raise LimitReached("budget", f"The budget of {self._budget} queries is used up.")
        now = perf_counter()
        self._slowest_step = max(self._slowest_step, now - self._last_step)
        self._last_step = now
        if self._time_limit and now - self._began + 2 * self._slowest_step > self._time_limit:
            raise LimitReached("timeout", f"The time limit of {self._time_limit:g} s is used up.")
        self.queries += queries

    def batches(self, items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
        """Yield the items in batches that count as queries, saving one to confirm a flip."""
        position = 0
        while position < len(items):
            # Under a time limit batches at most double, so that `step` can foresee their cost.
            most = min(size, 2 * self._largest_batch) if self._time_limit else size
            batch = items[position : position + max(1, min(most, self.left - 1))]
            self.step(len(batch))
            self._largest_batch = max(self._largest_batch, len(batch))
            position += len(batch)
            yield batch
