"""The Cross-dataset tab's layout and events."""

import json
from dataclasses import dataclass
from importlib import resources
from typing import Any

import gradio as gr

import core
from core.cross_dataset.matrix import Measured
from demo.cross_dataset.explorer import Explorer, draw_figures
from demo.cross_dataset.figures import as_page, heatmap
from demo.cross_dataset.view import format_percent
from demo.hosting import check_table
from demo.inputs import Downloads, Values, cached_file
from demo.jobs import QUICK_EVENT, Job, connect_job, shown_errors
from demo.markup import draw_busy, draw_line, draw_table


@dataclass
class Opening(Job):
    path: str
    study: core.Study | None = None

    def gpu_seconds(self) -> float:
        return 0

    def run(self) -> None:
        check_table(self.path, None)
        self.study = core.load_study(self.path)


def build() -> None:
    shipped = core.load_study()
    explorer, uploaded = Explorer(shipped), gr.State()
    prepare = gr.Button("Prepare the figures and tables for download", size="sm")
    downloads = Downloads("cross-dataset")
    with downloads.row:
        page = gr.DownloadButton("Download figures", visible=False, size="sm", scale=0)
    with gr.Accordion("Your own results", open=False):
        upload = gr.File(
            label="results.jsonl, or a table of system, train, test, and scores or summaries",
            height=140,
            elem_id="study-file",
        )
        status = gr.HTML(padding=False, apply_default_css=False, elem_id="study-status")
    with gr.Accordion("The paper's Table 4, as published", open=False):
        _add_published()

    def hidden_downloads() -> dict[Any, Any]:
        return {page: gr.update(visible=False), **downloads.offer([])}

    def redraw(values: Values) -> Any:
        with shown_errors():
            view = explorer.view(_study(values[uploaded], shipped), values)
            return {**explorer.show(view), **hidden_downloads()}

    def offer(values: Values) -> Any:
        with shown_errors():
            view = explorer.view(_study(values[uploaded], shipped), values)
            html = as_page([figure for figure in draw_figures(view).values() if figure is not None])
            path = cached_file(
                "cross-dataset.html", lambda path: path.write_text(html, "utf-8"), page
            )
            return {page: gr.update(value=path, visible=True), **downloads.offer(view.study.rows())}

    def show_study(job: Opening | None = None, whole: bool = True) -> dict[Any, Any]:
        if not whole:
            return {status: ""}
        note = "The figures above are now yours. Remove the file to see ours." if job else ""
        shown = explorer.open(_study(job, shipped))
        return {**shown, **hidden_downloads(), uploaded: job, status: draw_line(note)}

    inputs, offered = {*explorer.controls.values(), uploaded}, [page, *downloads.buttons]
    changes = [control.input for control in explorer.controls.values()]
    gr.on(
        changes,
        redraw,
        inputs,
        [*explorer.outputs, *offered],
        trigger_mode="always_last",
        **QUICK_EVENT,
    )
    prepare.click(offer, inputs, offered, **QUICK_EVENT)
    everything = [*inputs, *explorer.outputs, *offered, status]
    opening = connect_job(
        [upload.upload], {upload}, everything, start=lambda values: Opening(values[upload]),
        progress=lambda _, waiting: {status: draw_busy(waiting or "Reading and scoring")},
        finish=show_study,
    )  # fmt: skip
    upload.clear(lambda: show_study(), None, everything, cancels=opening, **QUICK_EVENT)


def _study(upload: Opening | None, shipped: core.Study) -> core.Study:
    return upload.study if upload and upload.study else shipped


def _add_published() -> None:
    path = resources.files("assets") / "results" / "cross_dataset_published.json"
    table = json.loads(path.read_bytes())
    pairs = {f"{entry['first']} minus {entry['second']}": entry for entry in table["differences"]}

    def draw(pair: str) -> list[Any]:
        return [
            heatmap(
                f"Published: {pair}, {scale}",
                table["datasets"],
                [list(map(Measured, row)) for row in pairs[pair][key]],
                format_percent,
                diverging=True,
            )
            for key, scale in (("raw", "ROUGE-1"), ("normalised", "normalised"))
        ]

    credit = f"Published in {table['source']}, on whole data sets and without intervals."
    gr.HTML(draw_line(f"{credit} Our few-shot figures cannot be set beside these."), padding=False)
    chosen = gr.Dropdown(list(pairs), label="Pair of systems")
    with gr.Row(elem_id="published"):
        plots = [
            gr.Plot(figure, show_label=False, min_width=360) for figure in draw(next(iter(pairs)))
        ]
    lines = (
        [name, *(f"{v:.2f}" for v in entry.values())] for name, entry in table["systems"].items()
    )
    header = ("Published system", "Stiffness in ROUGE-1", "Stableness %")
    gr.HTML(draw_table(header, lines), padding=False, apply_default_css=False)
    chosen.input(draw, chosen, plots, **QUICK_EVENT)
