"""The panel in which a tab works through an uploaded file."""

import time
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gradio as gr

from core.data.reader import read_table
from core.data.table import Table
from core.report.markup import draw_line
from core.runs.corrections import Corrections
from core.text.labels import parse_label_map
from demo.hosting import check_table
from demo.inputs import Values
from demo.jobs import QUICK_EVENT, Job, JobEvents, connect_job, in_page_words, shown_errors
from demo.previews import Preview, UploadedFile
from demo.results import Result, ResultView
from demo.visits import VISITS, Visit

_BYTES_A_GPU_SECOND = 500


@dataclass(kw_only=True)
class FileJob(Job):
    file: UploadedFile
    reading: Mapping[str, Any]  # columns, limit and perhaps label_map
    rows: list[dict[str, Any]] = field(default_factory=list)
    total: int = 0
    status: str = "Starting"
    unit: str = "rows"  # what `rows` holds, in the user's words
    corrections: Sequence[Mapping[str, Any]] = ()  # from the file that was uploaded with it
    visit: Visit = field(default_factory=Visit)
    began: str = field(default_factory=lambda: time.strftime("%H:%M:%S"))

    def run(self) -> None:
        check_table(table := self.file.table(self.reading["limit"]))
        self.work(table)

    @property
    def title(self) -> str:
        return f"{self.file.name} at {self.began}"

    @property
    def flags(self) -> dict[str, Any]:
        """The flags with which a command would read the file in the same way."""
        return {**self.reading, **self.file.flags}

    @abstractmethod
    def work(self, table: Table) -> None: ...

    def on_row(self, row: dict[str, Any], total: int) -> None:
        self.rows.append(row)
        self.total, self.status = total, f"{len(self.rows):,} of {total:,} {self.unit}"

    def ended_early(self) -> list[str]:
        """Return a note that says how far the job got, or none if it did every row."""
        done = f"It ended after {len(self.rows):,} of {self.total:,} {self.unit}. {self.problem}"
        return [done.strip()] if len(self.rows) < self.total else []

    def needs_model(self) -> bool:
        return True

    def gpu_seconds(self) -> float:
        by_size = 10 + Path(self.file.path).stat().st_size / _BYTES_A_GPU_SECOND
        return min(by_size, 10 * (self.reading["limit"] or by_size)) if self.needs_model() else 0


class UploadPanel:
    """An upload, its buttons and its results. `columns` has the title of each role."""

    def __init__(
        self, name: str, label: str, columns: Mapping[str, str], mapping: str = ""
    ) -> None:
        self.name, self.visits, self.preview = name, VISITS.get(), Preview(name, label, columns)
        with self.preview.settings:
            self.label_map = (
                gr.Textbox(label="Label mapping", placeholder=mapping) if mapping else None
            )
            self.limit = gr.Number(0, label="First rows (0: all)", minimum=0, precision=0)

    def add_buttons(self, action: str) -> None:
        with gr.Accordion("Corrections from a file", open=False):
            self.corrections = gr.File(
                label="A file that “Export the corrections” wrote", height=100
            )
        with gr.Row():
            self.run = gr.Button(action, variant="primary", scale=0, min_width=240)
            self.stop = gr.Button("Stop", scale=0)

    def add_results(self, view_id: str, download_stem: str) -> None:
        self.results = ResultView(view_id, download_stem)

    def connect(
        self,
        start: Callable[..., Any],
        result: Callable[[Any, Corrections], Result],
        inputs: set[Any],
        describe: Callable[[Table, dict[str, Any], Values], str],
    ) -> JobEvents:
        """Wire the panel's buttons, and return the events that run its job.

        Args:
            start: Makes the job, when called as `start(values, file=, reading=)`.
            result: Returns the result of a job that has rows, under the given corrections.
            inputs: The boxes outside the panel that `start` reads.
            describe: Returns the line on what the job would read from a table.
        """
        self._result, visit_box = result, self.visits.box

        def make_job(values: Values) -> FileJob:
            job = start(values, file=self.preview.file(values), reading=self._reading(values))
            if path := values[self.corrections]:
                job.corrections = [row.values for row in read_table(path).rows]
                Corrections(job.corrections)  # A mistake in them should not wait for the end.
            job.visit = Visit.parse(values[visit_box])
            self.visits.keep(job.visit, self.name, job)
            return job

        def finish(job: FileJob, _whole: bool) -> dict[Any, Any]:
            if job.rows:
                return self.show(job, job.visit, job.made_from)
            return self.results.show_only(draw_line(job.problem, "note.error"))

        self._keep_up_with_visits()
        boxes = [box for box in (self.label_map, self.limit) if box]
        settings = {*inputs, *boxes, *self.preview.inputs, self.corrections}
        self.results.belongs_to([self.preview.upload], settings - {self.preview.upload})
        self.preview.connect(lambda table, v: describe(table, self._reading(v), v), boxes)
        return connect_job(
            [self.run.click],
            {*settings, visit_box},
            self.results.outputs,
            start=make_job,
            progress=lambda job, waiting: self.results.busy(waiting or job.timed(job.status)),
            finish=finish,
            stop=self.stop.click,
        )

    def jobs(self, visit: Visit) -> list[Any]:
        """Return the visitor's jobs in this panel that have rows, the latest first."""
        return [job for job in self.visits.runs(visit, self.name) if job.rows]

    def show(
        self, job: FileJob, visit: Visit, made_from: Mapping[int, Any] | None
    ) -> dict[Any, Any]:
        """Return the updates that show a job's result for as long as `made_from` holds."""
        self.visits.keep(visit, self.name, job)
        remark = f"These are the results of {job.title}."
        result = replace(self._corrected(job, visit), made_from=made_from, remark=remark)
        return self.results.show(result)

    def _corrected(self, job: FileJob, visit: Visit) -> Result:
        result = self._result(job, Corrections([*job.corrections, *visit.corrections]))
        report = replace(
            result.report,
            findings=list(map(in_page_words, result.report.findings)),
            notes=list(map(in_page_words, result.report.notes)),
            command="" if job.file.sheet else result.report.command,  # No flag chooses a sheet.
        )
        return replace(result, report=report)

    def _keep_up_with_visits(self) -> None:
        """Show the visitor's latest run after a reload, and redraw it after each correction."""
        fold, figures = self.preview.upload.parent, gr.Textbox(visible=False)

        def restore(text: str) -> Any:
            with shown_errors():
                if not (jobs := self.jobs(visit := Visit.parse(text))):
                    return gr.skip()
                shown = self.show(jobs[0], visit, {self.preview.upload._id: None})
                return {**shown, fold: gr.update(open=True)}

        def redraw(text: str) -> dict[Any, Any]:
            with shown_errors():
                if not (jobs := self.jobs(visit := Visit.parse(text))):
                    return {figures: ""}
                result = self._corrected(jobs[0], visit)
                return {figures: str(result.report.figures()), **self.results.downloads(result)}

        box, buttons = self.visits.box, list(self.results.buttons.values())
        self.visits.opened.then(restore, box, [*self.results.outputs, fold], **QUICK_EVENT)
        script = f"(html) => summlabReports.redraw('{self.results.elem_id}', html)"
        self.visits.corrected.then(
            redraw, box, [figures, *buttons], trigger_mode="always_last", **QUICK_EVENT
        ).then(None, figures, js=script, api_visibility="private")

    def _reading(self, values: Values) -> dict[str, Any]:
        reading = {"columns": self.preview.columns(values), "limit": values[self.limit] or None}
        if self.label_map:
            reading["label_map"] = parse_label_map(values[self.label_map] or "")
        return reading
