"""The Cross-dataset tab's layout and events."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import gradio as gr

import core
from core.cross_dataset.layout import HEADER_NAMES, Layout
from core.cross_dataset.loading import MARK
from core.cross_dataset.study import OURS, beside
from core.data.table import Table
from core.metrics.measures import measure_title
from core.report.document import command_line
from core.report.markup import draw_busy, draw_line
from core.report.studies import study_report
from core.report.study_view import View, first_view
from demo.address import Choices
from demo.cross_dataset.published import add_published
from demo.hosting import check_table
from demo.inputs import Values
from demo.jobs import QUICK_EVENT, Job, connect_job, in_page_words, shown_errors
from demo.previews import Preview, UploadedFile
from demo.results import Result, ResultView, html_view, in_page, purpose

_ROLES = ("system", "train", "test", "prediction", "reference")
_STORED = "This is our study, stored from a real run."
_SCALE = "Normalised gives each cell as a share of the score at home on its test set."


@dataclass
class Opening(Job):
    """The job that reads an uploaded study, and adds our systems to it."""

    ours: core.Study
    file: UploadedFile
    columns: dict[str, str | None]
    has_columns: bool = False  # enough of them that choosing others may help
    study: core.Study | None = None

    def gpu_seconds(self) -> float:
        return 0

    def run(self) -> None:
        try:
            check_table(table := self.file.table())
            self.has_columns = len(table.columns) >= 3
            self.study = beside(self.ours, core.load_study(table, columns=self.columns))
        except core.InputError as error:  # it stands under the file, and needs no toast as well
            self.problem = in_page_words(error)


def build() -> Choices:
    purpose(
        "See how well a summarizer that was trained on one kind of text does on other kinds "
        "(CDEvalSumm, Chen et al., 2020)."
    )
    shipped, uploaded = core.load_study(), gr.State()
    controls = _add_controls(_choices(shipped))
    with gr.Accordion("Your own results, beside ours", open=False):
        label = "results.jsonl, or a table of system, train, test, and scores or summaries"
        preview = Preview("study", label, {role: role.title() for role in _ROLES}, HEADER_NAMES)
        upload = preview.upload
        status = html_view(elem_id="study-status")
    results = ResultView("study", "cross-dataset", _result(first_view(shipped), None), _STORED)
    with gr.Accordion("The paper's Table 4, beside our differences", open=False):
        add_published(shipped)

    def redraw(values: Values) -> Any:
        job, chosen = values[uploaded], {name: values[box] for name, box in controls.items()}
        study = job.study if job else shipped
        with shown_errors():
            datasets = study.only(name for name in study.datasets if name in chosen["datasets"])
            scale = chosen["scale"] == "Normalised"
            view = View(datasets, chosen["measure"], chosen["system"], chosen["against"], scale)
            return results.show(_result(view, job))

    def show_study(job: Opening | None = None) -> dict[Any, Any]:
        study = job.study if job and job.study else shipped
        note = (
            "Your results are below. Remove the file, or reload the page, to see only ours."
            if job
            else ""
        )
        return {
            **{controls[name]: gr.update(**offer) for name, offer in _choices(study).items()},
            **results.show(_result(first_view(study), job)),
            uploaded: job,
            status: in_page(draw_line(note)),
        }

    def describe(table: Table, values: Values) -> str:
        if MARK in table.columns:
            return f"Read {table.name}: a study that SummLab ran."
        with suppress(core.InputError):  # the refusal below gives the reason
            return Layout(table, preview.columns(values)).description
        return ""

    def start(values: Values) -> Opening | None:
        if not values[upload]:
            return None
        return Opening(shipped, preview.file(values), preview.columns(values))

    def finish(job: Opening, _whole: bool) -> dict[Any, Any]:
        if job.study:
            return show_study(job)
        refusal = draw_line(f"{job.file.name} was not used. {job.problem}", "note.error")
        removed = {} if job.has_columns else {upload: None, **preview.cleared()}
        return {**show_study(), **removed, status: in_page(refusal)}

    inputs = {*controls.values(), uploaded}
    changes = [control.change for control in controls.values()]
    gr.on(changes, redraw, inputs, results.outputs, trigger_mode="always_last", **QUICK_EVENT)
    everything = [*inputs, *results.outputs, status, upload, *preview.cleared()]
    opening = connect_job(
        [event.success for event in preview.connect(describe)], preview.inputs, everything,
        start=start,
        progress=lambda _, waiting: {status: in_page(draw_busy(waiting or "Reading and scoring"))},
        finish=finish,
    )  # fmt: skip
    upload.clear(lambda: show_study(), None, everything, cancels=opening, **QUICK_EVENT)
    return Choices(controls, upload=uploaded)


def _result(view: View, upload: Opening | None) -> Result:
    """Return the view's report and rows, with a command that names none of our added systems."""
    systems = {
        role: system
        for role, system in (("system", view.system), ("against", view.against))
        if not (upload and (system or "").endswith(OURS))
    }
    command = command_line(
        ["matrix", *([upload.file.name] if upload else [])], measure=view.measure,
        **({"columns": upload.columns, **upload.file.flags} if upload else {}),
        **(systems if "system" in systems else {}), normalised=view.normalised or None,
        datasets=",".join(view.study.datasets), html="report.html",
    )  # fmt: skip
    return Result(replace(study_report(view), command=command), view.rows())


def _add_controls(choices: dict[str, dict[str, Any]]) -> dict[str, Any]:
    with gr.Row():
        controls: dict[str, Any] = {
            name: gr.Dropdown(label=title, elem_id=name, min_width=200, **choices[name])
            for name, title in (("measure", "Measure"), ("system", "System"), ("against", "Minus"))
        }
    with gr.Row():
        controls["datasets"] = gr.CheckboxGroup(label="Data sets", **choices["datasets"])
        controls["scale"] = gr.Radio(
            ["Raw", "Normalised"], label="Scale", info=_SCALE, **choices["scale"]
        )
    return controls


def _choices(study: core.Study) -> dict[str, dict[str, Any]]:
    first, systems = first_view(study), [(name, name) for name in study.systems]
    measures = [(measure_title(measure), measure) for measure in study.measures]
    return {
        "measure": {"choices": measures, "value": first.measure},
        "system": {"choices": systems, "value": first.system},
        "against": {"choices": [("Nothing", ""), *systems], "value": first.against},
        "scale": {"value": "Raw"},
        "datasets": {"choices": list(study.datasets), "value": list(study.datasets)},
    }
