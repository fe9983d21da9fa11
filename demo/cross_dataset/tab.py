"""The Cross-dataset tab's layout and events."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gradio as gr

import core
from core.cross_dataset.study import OURS, beside
from core.metrics.measures import measure_title
from core.report.document import command_line
from core.report.markup import draw_busy, draw_line
from core.report.studies import study_report
from core.report.study_view import View, first_view
from demo.address import Choices
from demo.cross_dataset.published import add_published
from demo.hosting import check_table
from demo.inputs import Values
from demo.jobs import QUICK_EVENT, Job, connect_job, shown_errors
from demo.results import Result, ResultView, html_view, in_page, purpose

_STORED = "This is our study, stored from a real run."
_SCALE = "Normalised gives each cell as a share of the score at home on its test set."


@dataclass
class Opening(Job):
    path: str
    study: core.Study | None = None

    def gpu_seconds(self) -> float:
        return 0

    def run(self) -> None:
        check_table(self.path, None)
        self.study = beside(core.load_study(), core.load_study(self.path))


def build() -> Choices:
    purpose(
        "See how well a summarizer that was trained on one kind of text does on other kinds "
        "(CDEvalSumm, Chen et al., 2020)."
    )
    shipped, uploaded = core.load_study(), gr.State()
    controls = _add_controls(_choices(shipped))
    with gr.Accordion("Your own results, beside ours", open=False):
        upload = gr.File(
            label="results.jsonl, or a table of system, train, test, and scores or summaries",
            height=140,
            elem_id="study-file",
        )
        status = html_view(elem_id="study-status")
    results = ResultView("study", "cross-dataset", _result(first_view(shipped), None), _STORED)
    with gr.Accordion("The paper's Table 4, as published", open=False):
        add_published()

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
        note = "Your results are below. Remove the file to see only ours." if job else ""
        return {
            **{controls[name]: gr.update(**offer) for name, offer in _choices(study).items()},
            **results.show(_result(first_view(study), job)),
            uploaded: job,
            status: in_page(draw_line(note)),
        }

    def finish(job: Opening, whole: bool) -> dict[Any, Any]:
        if whole:
            return show_study(job)
        refusal = draw_line(f"{Path(job.path).name} was not used. {job.problem}", "note.error")
        return {upload: None, status: in_page(refusal)}

    inputs = {*controls.values(), uploaded}
    changes = [control.change for control in controls.values()]
    gr.on(changes, redraw, inputs, results.outputs, trigger_mode="always_last", **QUICK_EVENT)
    everything = [*inputs, *results.outputs, status, upload]
    opening = connect_job(
        [upload.upload], {upload}, everything, start=lambda values: Opening(values[upload]),
        progress=lambda _, waiting: {status: in_page(draw_busy(waiting or "Reading and scoring"))},
        finish=finish,
    )  # fmt: skip
    upload.clear(lambda: show_study(), None, everything, cancels=opening, **QUICK_EVENT)
    return Choices(controls, upload=uploaded)


def _result(view: View, upload: Opening | None) -> Result:
    """The command has only the user's systems, so ours are left out of it."""
    own = {
        role: system
        for role, system in (("system", view.system), ("against", view.against))
        if not (upload and (system or "").endswith(OURS))
    }
    command = command_line(
        ["matrix", *([Path(upload.path).name] if upload else [])], measure=view.measure,
        **(own if "system" in own else {}), normalised=view.normalised or None,
        datasets=",".join(view.study.datasets), html="report.html",
    )  # fmt: skip
    return Result(replace(study_report(view), command=command), view.rows())


def _add_controls(choices: dict[str, dict[str, Any]]) -> dict[str, Any]:
    with gr.Row():
        controls: dict[str, Any] = {
            name: gr.Dropdown(label=title, elem_id=name, **choices[name])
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
