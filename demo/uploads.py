"""The panel in which a tab works through an uploaded file."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gradio as gr

from core.errors import InputError
from core.report.markup import draw_line
from core.text.labels import parse_label_map
from demo.hosting import check_table
from demo.inputs import Values
from demo.jobs import (
    Job,
    connect_job,
)
from demo.results import Result, ResultView

_BYTES_A_GPU_SECOND = 500


@dataclass(kw_only=True)
class FileJob(Job):
    path: str
    reading: Mapping[str, Any]  # columns, limit and perhaps label_map
    rows: list[dict[str, Any]] = field(default_factory=list)
    total: int = 0
    status: str = "Starting"

    def run(self) -> None:
        check_table(self.path, self.reading["limit"])
        self.work()

    @abstractmethod
    def work(self) -> None: ...

    def on_row(self, row: dict[str, Any], total: int) -> None:
        self.rows.append(row)
        self.total, self.status = total, f"{(len(self.rows) - 1) % total + 1:,} of {total:,} rows"

    def ended_early(self) -> list[str]:
        """A note for the report, if rows are missing."""
        done = f"It ended after {len(self.rows):,} of {self.total:,} rows. {self.problem}"
        return [done.strip()] if len(self.rows) < self.total else []

    def needs_model(self) -> bool:
        return True

    def gpu_seconds(self) -> float:
        by_size = 10 + Path(self.path).stat().st_size / _BYTES_A_GPU_SECOND
        return min(by_size, 10 * (self.reading["limit"] or by_size)) * self.needs_model()


class UploadPanel:
    """`name` begins the ids of its parts. `columns` has each role's title."""

    def __init__(
        self, name: str, label: str, columns: Mapping[str, str], mapping: str = ""
    ) -> None:
        self.name = name
        self.upload = gr.File(label=label, height=140, elem_id=f"{name}-file")
        with gr.Row() as self.settings:
            self.columns = {
                role: gr.Textbox(label=f"{title} column", placeholder="Found by its name")
                for role, title in columns.items()
            }
            self.label_map = (
                gr.Textbox(label="Label mapping", placeholder=mapping) if mapping else None
            )
            self.limit = gr.Number(0, label="First rows (0: all)", minimum=0, precision=0)

    def add_buttons(self, action: str) -> None:
        with gr.Row():
            self.run = gr.Button(action, variant="primary", scale=0, min_width=240)
            self.stop = gr.Button("Stop", scale=0)

    def add_results(self, view_id: str, download_stem: str) -> None:
        self.results = ResultView(view_id, download_stem)

    def connect(
        self, start: Callable[..., Any], result: Callable[[Any], Result], inputs: set[Any]
    ) -> None:
        """`start(values, path=, reading=)` makes the job. `result` is asked of one with rows."""

        def make_job(values: Values) -> FileJob:
            if not values[self.upload]:
                raise InputError("Upload a file.")
            return start(values, path=values[self.upload], reading=self._reading(values))

        def finish(job: FileJob, _whole: bool) -> dict[Any, Any]:
            if job.rows:
                return self.results.show(result(job))
            return self.results.show_only(draw_line(job.problem, "note.error"))

        boxes = filter(None, (self.upload, *self.columns.values(), self.label_map, self.limit))
        connect_job(
            [self.run.click], {*inputs, *boxes}, self.results.outputs, start=make_job,
            progress=lambda job, waiting: self.results.busy(waiting or job.status), finish=finish,
            stop=self.stop.click,
        )  # fmt: skip

    def _reading(self, values: Values) -> dict[str, Any]:
        columns = {role: (values[box] or "").strip() or None for role, box in self.columns.items()}
        reading = {"columns": columns, "limit": values[self.limit] or None}
        if self.label_map:
            reading["label_map"] = parse_label_map(values[self.label_map] or "")
        return reading
