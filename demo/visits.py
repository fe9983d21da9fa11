"""What a visitor finds again after a reload: their runs, and their corrections."""

import json
import threading
import time
from collections import deque
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import gradio as gr

from core.errors import InputError

_MOST_RUNS = 40  # over all visitors, since they are kept in memory
_SHORTEST_TOKEN = 32
_MOST_CHARACTERS = 2_000_000  # of one visitor's corrections
_READ = "() => summlabReports.visit()"


@dataclass(frozen=True)
class Visit:
    """A browser's random token, and the corrections that it keeps."""

    token: str = ""
    corrections: tuple[dict[str, Any], ...] = ()

    @classmethod
    def parse(cls, text: str | None) -> "Visit":
        """Read the JSON that report.js sends. Any other text gives a visit that keeps nothing."""
        if len(text or "") > _MOST_CHARACTERS:
            raise InputError("This browser holds too many corrections: export them to a file.")
        try:
            given = json.loads(text or "")
            token, corrections = given["token"], tuple(map(dict, given["corrections"]))
            return cls(token if len(token) >= _SHORTEST_TOKEN else "", corrections)
        except (KeyError, RecursionError, TypeError, ValueError):
            return cls()


class Visits:
    """The page's hidden parts that bring a `Visit`, and the runs that the server keeps for each.

    Args:
        lifetime: The seconds for which a run is kept.
    """

    def __init__(self, page: gr.Blocks, lifetime: float) -> None:
        self.box, self._lifetime = gr.Textbox(visible=False), lifetime
        signal = gr.Button(elem_id="corrections-changed", elem_classes="unseen")
        self.opened, self.corrected = (
            listen(None, None, self.box, js=_READ, api_visibility="private")
            for listen in (page.load, signal.click)
        )
        self._runs: deque[tuple[float, str, str, Any]] = deque(maxlen=_MOST_RUNS)
        self._lock = threading.Lock()

    def keep(self, visit: Visit, panel: str, job: Any) -> None:
        """Make this job the visitor's latest in a panel."""
        with self._lock:
            for entry in [entry for entry in self._runs if entry[3] is job]:
                self._runs.remove(entry)
            if visit.token:
                self._runs.append((time.monotonic(), visit.token, panel, job))

    def keep_only(self, visit: Visit, panel: str, job: Any | None) -> None:
        """Forget the visitor's jobs in a panel, and keep this one if it is given."""
        with self._lock:
            for entry in [entry for entry in self._runs if entry[1:3] == (visit.token, panel)]:
                self._runs.remove(entry)
        if job:
            self.keep(visit, panel, job)

    def runs(self, visit: Visit, panel: str) -> list[Any]:
        """Return this visitor's jobs in one panel, the latest first."""
        with self._lock:
            while self._runs and time.monotonic() - self._runs[0][0] > self._lifetime:
                self._runs.popleft()
            return [job for _, *owner, job in reversed(self._runs) if owner == [visit.token, panel]]


VISITS: ContextVar[Visits] = ContextVar("visits")  # that of the page which is being built
