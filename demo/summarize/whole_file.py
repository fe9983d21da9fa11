"""The Summarize tab's panel for a whole file, with its checks and its earlier runs."""

from dataclasses import replace
from typing import Any

import gradio as gr

import core
from core.comparison.baselines import baseline_run
from core.comparison.documents import read_documents
from core.data.table import Table
from core.report.document import command_line
from core.report.systems import comparison_report
from core.runs.checks import CheckTables, parse_checks
from core.runs.corrections import Corrections
from core.runs.review import reviewed_run
from demo import hosting
from demo.inputs import Values
from demo.jobs import QUICK_EVENT, shown_errors
from demo.previews import UploadedFile
from demo.results import Result
from demo.summarize.controls import SummaryControls
from demo.summarize.jobs import FileSummaries, Request
from demo.uploads import UploadPanel
from demo.visits import Visit

_EXAMPLE_CHECKS = "[short]\nrequire = \"words<=60\"\n[no_address]\nforbid = '\\S+@\\S+'"
_MOST_REPEATS = 10


class WholeFilePanel:
    def __init__(self, controls: SummaryControls) -> None:
        self.controls = controls
        gr.Markdown("It uses the models and settings above. References are optional.")
        self.panel = panel = UploadPanel(
            "batch",
            "A table of documents: CSV, xlsx, JSONL, Parquet, or one text a line",
            {"document": "Document", "reference": "Reference", "id": "Id"},
        )
        with panel.preview.column_row:
            self.several = panel.preview.menu("Several references", several=True)
            self.ready = panel.preview.menu("Columns of ready-made summaries", several=True)
        with gr.Accordion("Your own checks", open=False):
            self._add_checks()
        with gr.Accordion("Earlier runs", open=False) as earlier_runs:
            opener = self._add_earlier_runs()
        panel.add_buttons("Summarize the file")
        panel.add_results("batch", "file-summaries")
        boxes = (self.checks, self.judge, self.repeats, self.earlier, self.is_baseline, self.folder)
        events = panel.connect(self._start, _result, {*controls.settings, *boxes}, self._describe)
        for listen in (earlier_runs.expand, *(event.then for event in events.runs)):
            listen(self._offer_runs, panel.visits.box, self.earlier, **QUICK_EVENT)
        inputs = {self.earlier, panel.visits.box, panel.preview.upload}
        opener.click(self._open, inputs, panel.results.outputs, **QUICK_EVENT)

    def _add_checks(self) -> None:
        self.checks = gr.Textbox(
            label="Checks",
            info="A table of TOML for each, with require, forbid, contains, states or question.",
            placeholder=_EXAMPLE_CHECKS,
            lines=4,
        )
        with gr.Row():
            judges = hosting.JUDGES.dropdown("A chat model or an endpoint.")
            self.judge = gr.Dropdown(label="Judge of questions", value=None, **judges)
            self.repeats = gr.Number(
                1,
                label="Repeats",
                info="To find flaky rows.",
                minimum=1,
                maximum=_MOST_REPEATS,
                precision=0,
            )

    def _add_earlier_runs(self) -> gr.Button:
        is_private = not hosting.is_public()
        self.earlier = gr.Dropdown(
            [],
            label="Earlier run",
            info="One of yours."
            + (" Or type a comparison's folder, then Enter." if is_private else ""),
            allow_custom_value=True,
        )
        with gr.Row():
            self.is_baseline = gr.Checkbox(label="Take it as the baseline of the next run")
            opener = gr.Button("Open it", scale=0, min_width=120)
        self.folder = gr.Textbox(
            label="Save the next run in this folder",
            info="Otherwise it is kept only while the app runs.",
            visible=is_private,
        )
        return opener

    def _runs(self, visit: Visit) -> dict[str, FileSummaries]:
        return {job.title: job for job in self.panel.jobs(visit)}

    def _offer_runs(self, visit: str) -> Any:
        return gr.update(choices=list(self._runs(Visit.parse(visit))))

    def _earlier_job(self, values: Values) -> FileSummaries:
        """Return the chosen run. Only on the visitor's own machine can that be a folder."""
        name = (values[self.earlier] or "").strip()
        if job := self._runs(Visit.parse(values[self.panel.visits.box])).get(name):
            return job
        if hosting.is_public() or not name:
            raise core.InputError("Choose one of your earlier runs.")
        run = baseline_run(name)
        return FileSummaries(
            request=Request([]),
            file=UploadedFile(name),
            reading={},
            rows=run.all_rows(),
            finished=run,
        )

    def _open(self, values: Values) -> dict[Any, Any]:
        with shown_errors():
            visit, upload = Visit.parse(values[self.panel.visits.box]), self.panel.preview.upload
            return self.panel.show(self._earlier_job(values), visit, {upload._id: values[upload]})

    def _with_references(self, reading: dict[str, Any], values: Values) -> dict[str, Any]:
        references = ",".join(values[self.several] or ()) or None
        return {**reading, "columns": {**reading["columns"], "references": references}}

    def _describe(self, table: Table, reading: dict[str, Any], values: Values) -> str:
        columns = self._with_references(reading, values)["columns"]
        predictions = values[self.ready] or ()
        read = read_documents(table, predictions, not predictions, columns, reading["limit"], None)
        return read.records.description

    def _start(self, values: Values, file: UploadedFile, reading: dict[str, Any]) -> FileSummaries:
        if not (request := self.controls.request(values)).models and not values[self.ready]:
            raise core.InputError("Choose a model, or a column of ready-made summaries.")
        folder = None if hosting.is_public() else (values[self.folder] or "").strip()
        return FileSummaries(
            request=request,
            predictions=values[self.ready] or (),
            file=file,
            reading=self._with_references(reading, values),
            checks=page_checks(values[self.checks] or ""),
            judge="".join(hosting.JUDGES.allowed([values[self.judge]])) or None,
            repeats=min(int(values[self.repeats] or 1), _MOST_REPEATS),
            baseline=self._earlier_job(values).result() if values[self.is_baseline] else None,
            folder=folder or None,
        )


def page_checks(text: str) -> CheckTables | None:
    """Read the box of checks. A function in it runs only if the app's owner has listed it."""
    hosting.check_length(text)
    if not text.strip():
        return None
    tables = parse_checks(text, "The box of checks")
    for table in tables.values():
        function = table.get("function") if isinstance(table, dict) else None
        if function is not None and str(function) not in hosting.CHECK_FUNCTIONS.titles:
            raise core.InputError(
                "The page runs a function only if SUMMLAB_CHECK_FUNCTIONS lists it at the start."
            )
    return tables


def _result(job: FileSummaries, corrections: Corrections) -> Result:
    run = reviewed_run(job.result(), corrections or None)
    flags = command_line([], **job.file.flags).removeprefix("summlab")
    report = replace(comparison_report(run), command=run.command and run.command + flags)
    return Result(report, run.all_rows(), run)
