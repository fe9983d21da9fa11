"""Making batches: of a list that is too long for a device, and of the calls of many rows.

Each model has a method that takes a list and returns a list, and a `Batcher` cuts that list to fit.
Code for one row, such as an attack's search, stays sequential. `in_flight` runs it for several rows
on threads, and merges their calls to `batched` methods.
"""

import gc
import logging
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import wraps
from itertools import accumulate
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar, cast

from core.errors import check_stop, is_out_of_memory, stoppable

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Output = TypeVar("Output")
Method = TypeVar("Method", bound=Callable[..., Any])

# Calls wait so many seconds for a row that is still at work. It may be waiting for one of them.
_PATIENCE = 0.25


@dataclass
class Batcher:
    """Cuts a list into batches of like length.

    Attributes:
        tokens: The most in a batch, with padding. It is halved whenever memory runs out.
        same_length: Whether only items of equal length share a batch, so that none is padded.
    """

    tokens: int
    same_length: bool = False

    def map(
        self,
        work: Callable[[list[Item]], Iterable[Output]],
        items: Sequence[Item],
        lengths: Sequence[int],
        undo: Callable[[], None] | None = None,
    ) -> list[Output]:
        """Return `work`'s result for each item, in the items' order.

        If a batch that runs out of memory can leave a trace, as in gradients, give `undo`. It is
        then called, and all the work begins again.
        """
        order = sorted(range(len(items)), key=lambda index: -lengths[index])
        results: dict[int, Output] = {}
        while (done := len(results)) < len(items):
            if done:
                check_stop()
            longest = lengths[order[done]]
            batch = order[done : done + max(1, self.tokens // max(1, longest))]
            if self.same_length:
                batch = [index for index in batch if lengths[index] == longest]
            try:
                results |= dict(zip(batch, work([items[index] for index in batch]), strict=True))
                continue
            except Exception as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
            # This is outside the handler, since the error's traceback holds on to the tensors.
            self.tokens = longest * len(batch) // 2
            log.info("Memory ran out, so batches now hold up to %d tokens.", self.tokens)
            if undo:
                undo()
                results.clear()
            gc.collect()
        return [results[index] for index in range(len(items))]


class _Call(NamedTuple):
    key: Hashable  # Calls with equal keys are merged.
    work: Callable[[list[Any]], Any]
    items: Sequence[Any]
    answer: "Future[Any]"


# Where a row in flight posts its calls. None is posted when a row ends.
_CALLS: "ContextVar[SimpleQueue[_Call | None] | None]" = ContextVar("calls", default=None)


def batched(method: Method) -> Method:
    """Decorate `method(model, items, *settings)`, which returns a result for each item.

    Rows in flight that call it with the same model and settings then share one call.
    """

    @wraps(method)
    def call(model: Any, items: Sequence[Any], *settings: Hashable) -> Any:
        if (calls := _CALLS.get()) is None:
            return method(model, items, *settings)
        key, answer = (method, id(model), settings), Future[Any]()
        calls.put(_Call(key, lambda merged: call(model, merged, *settings), items, answer))
        return await_result(answer)

    return cast(Method, call)


def in_flight(
    function: Callable[[Item], Output], items: Iterable[Item], count: int, merges: bool = True
) -> Generator[Output, None, None]:
    """Yield `function`'s result for each item in order, with up to `count` under way at once.

    Their `batched` calls are merged, unless `merges` is false, and run on the caller's thread,
    since ZeroGPU lends its GPU to that one. Closing the generator stops those under way.
    """
    if count == 1:
        yield from map(function, items)
        return
    abandoned, pool = threading.Event(), ThreadPoolExecutor(count)
    posted: SimpleQueue[_Call | None] = SimpleQueue()
    rows: deque[Future[Output]] = deque()
    calls: list[_Call] = []

    def run(item: Item) -> Output:
        if merges:
            _CALLS.set(posted)
        with stoppable(abandoned.is_set):
            return function(item)

    def next_result() -> Output:
        while not rows[0].done():
            check_stop()
            if len(calls) < min(count, sum(not row.done() for row in rows)):
                with suppress(Empty):
                    calls.extend(filter(None, [posted.get(timeout=_PATIENCE)]))
                    continue
            if calls:
                calls[:] = _answer_commonest(calls)
        return rows.popleft().result()

    try:
        for item in items:
            rows.append(pool.submit(copy_context().run, run, item))
            rows[-1].add_done_callback(lambda _: posted.put(None))
            # Bounded, since the results that wait behind a slow one are lost at a stop.
            if len(rows) == 4 * count:
                yield next_result()
        while rows:
            yield next_result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _answer_commonest(calls: Sequence[_Call]) -> list[_Call]:
    """Answer the calls of the commonest kind together, and return the others."""
    ((key, _),) = Counter(call.key for call in calls).most_common(1)
    merged = [c for c in calls if c.key == key and c.answer.set_running_or_notify_cancel()]
    try:
        results = merged[0].work([item for call in merged for item in call.items]) if merged else ()
    except Exception as error:
        for call in merged:
            call.answer.set_exception(error)
    else:
        for call, end in zip(merged, accumulate(len(c.items) for c in merged), strict=True):
            call.answer.set_result(results[end - len(call.items) : end])
    return [call for call in calls if call.key != key]


def await_result(future: "Future[Output]") -> Output:
    """Return a future's result, unless the work is told to stop before it is ready."""
    try:
        while not wait([future], 0.1).done:
            check_stop()
        return future.result()
    finally:
        future.cancel()
