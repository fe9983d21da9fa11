"""Running slow work for a page: progress while it runs, and an end when Stop is pressed."""

import html
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import gradio as gr

from core.errors import SummLabError
from core.models.downloads import bytes_downloading

# Every button that runs a model waits in one queue: two at once would only slow each other.
MODEL_EVENT: dict[str, Any] = {
    "concurrency_id": "models",
    "concurrency_limit": 1,
    "api_visibility": "private",
    "show_progress": "hidden",
}
QUICK_EVENT: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}

_HEARTBEAT_SECONDS = 0.25


def heartbeats(work: Callable[[Callable[[], bool]], None]) -> Iterator[None]:
    """Run `work(should_stop)` on a thread, yielding often until it ends, and once after.

    Gradio can end a handler only where it yields. That closes this generator, which tells the work.
    """
    stop = threading.Event()
    pool = ThreadPoolExecutor(1)
    running = pool.submit(work, stop.is_set)
    pool.shutdown(wait=False)
    try:
        yield
        while not wait([running], _HEARTBEAT_SECONDS).done:
            yield
        running.result()
        yield
    finally:
        stop.set()


def download_status() -> str:
    """Empty unless a model is on its way."""
    size = bytes_downloading()
    return f"Downloading the model, once only: {size / 1e6:,.0f} MB so far" if size else ""


@contextmanager
def shown_errors() -> Iterator[None]:
    try:
        yield
    except SummLabError as error:
        # A toast renders tags, and the message may quote the user's text.
        raise gr.Error(html.escape(str(error)), print_exception=False) from error
