"""Every row of an uploaded file, summarized by each chosen model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import gradio as gr

import core
from core.data.results import ResultRow
from demo.downloads import Downloads
from demo.inputs import Values
from demo.jobs import MODEL_EVENT, QUICK_EVENT, heartbeats, shown_errors
from demo.labels import format_estimate, measure_title, model_title
from demo.summarize.controls import Controls, Request
from demo.tables import draw_line, draw_table

_PREVIEW_ROWS = 50
_LISTED_PROBLEMS = 10


@dataclass
class Batch:
    rows: dict[str, list[ResultRow]]  # by model
    status: str = "Reading the file"
    scores: dict[str, core.Scores] = field(default_factory=dict)

    def fill(
        self,
        path: str,
        request: Request,
        reading: Mapping[str, Any],
        should_stop: Callable[[], bool],
    ) -> None:
        for name, rows in self.rows.items():

            def on_row(row: ResultRow, total: int, rows: list[ResultRow] = rows) -> None:
                rows.append(row)
                self.status = f"{model_title(row['model'])}: {len(rows):,} of {total:,} rows"
                if should_stop():
                    raise core.Stopped

            self.status = f"{model_title(name)}: starting"
            core.summarize_file(
                path,
                model=name,
                options=request.options,
                precision=request.precision,
                on_row=on_row,
                should_stop=should_stop,
                **reading,
            )
            self.status = f"{model_title(name)}: scoring"
            done = [row for row in rows if "error" not in row]
            texts = ([row.get(role) for row in done] for role in ("reference", "document"))
            has_reference = any((row.get("reference") or "").strip() for row in done)
            metrics = ["rouge", *request.extra_metrics, "novelty"] if has_reference else None
            self.scores[name] = core.score([r["prediction"] for r in done], *texts, metrics=metrics)

    def all_rows(self) -> list[ResultRow]:
        return [row for rows in self.rows.values() for row in rows]


def build(controls: Controls) -> None:
    upload = gr.File(
        label="A table of documents: CSV, TSV, xlsx, JSON, JSONL or Parquet, gzipped or not",
        height=140,
        elem_id="batch-file",
    )
    with gr.Row():
        document_column = gr.Textbox(label="Document column", placeholder="Found by its name")
        reference_column = gr.Textbox(label="Reference column", placeholder="Found by its name")
        limit = gr.Number(0, label="First rows only (0 for all)", minimum=0, precision=0)
    with gr.Row():
        run = gr.Button("Summarize the file", variant="primary", scale=0, min_width=240)
        stop = gr.Button("Stop", scale=0, elem_id="stop-batch")
    view = gr.HTML(padding=False, apply_default_css=False, elem_id="batch")
    downloads = Downloads("file-summaries")
    latest = gr.State()

    def summarize_file(values: Values) -> Iterator[Any]:
        with shown_errors():
            request = controls.request(values)
            if not values[upload] or not request.models:
                raise core.InputError("Upload a file and choose at least one model.")
            columns = {"document": values[document_column], "reference": values[reference_column]}
            reading = {
                "columns": {role: (name or "").strip() or None for role, name in columns.items()},
                "limit": values[limit] or None,
            }
            batch = Batch({name: [] for name in request.models})
            yield {latest: batch, **downloads.offer([])}
            shown = ""
            for _ in heartbeats(lambda stop: batch.fill(values[upload], request, reading, stop)):
                status = batch.status
                yield gr.skip() if status == shown else {view: draw_line(status, "status busy")}
                shown = status
            yield show(batch)

    def show(batch: Batch | None) -> Any:
        if batch is None:
            return gr.skip()
        return {view: draw_batch(batch), **downloads.offer(batch.all_rows())}

    inputs = {*controls.inputs, upload, document_column, reference_column, limit}
    outputs = [view, latest, *downloads.buttons]
    running = run.click(summarize_file, inputs, outputs, **MODEL_EVENT)
    running.failure(show, latest, outputs, **QUICK_EVENT)
    stop.click(None, cancels=[running], **QUICK_EVENT).then(show, latest, outputs, **QUICK_EVENT)


def draw_batch(batch: Batch) -> str:
    rows = {name: list(own) for name, own in batch.rows.items() if own}
    if not rows:
        return ""
    parts = []
    if len(batch.scores) < len(batch.rows):
        parts.append(draw_line("It did not finish. The rows that are done are below.", "note"))
    first = next(iter(rows.values()))
    problems = [f"Row {n}: {row['error']}" for n, row in enumerate(first, 1) if "error" in row]
    if problems:
        listed = " ".join(problems[:_LISTED_PROBLEMS])
        parts.append(
            draw_line(f"{len(problems)} of {len(first)} rows were left out. {listed}", "note")
        )
    if batch.scores:
        parts.append(_draw_scores(dict(batch.scores)))
    preview = (
        [str(row["id"]), *(_cell(own, index) for own in rows.values())]
        for index, row in enumerate(first[:_PREVIEW_ROWS])
    )
    parts.append(draw_table(["id", *map(model_title, rows)], preview, "preview"))
    if len(first) > _PREVIEW_ROWS:
        parts.append(draw_line(f"The first {_PREVIEW_ROWS} rows. The download has them all."))
    return "".join(parts)


def _cell(rows: list[ResultRow], index: int) -> str:
    if index >= len(rows):
        return "n/a"
    row = rows[index]
    remarks = [row["error"]] if "error" in row else row["notes"]
    return " ".join([row["prediction"] or "", *(f"[{remark}]" for remark in remarks)])


def _draw_scores(scores: Mapping[str, core.Scores]) -> str:
    first = next(iter(scores.values()))
    lines = (
        [
            measure_title(m),
            str(mean.n),
            *(format_estimate(m, s.means.get(m)) for s in scores.values()),
        ]
        for m, mean in first.means.items()
    )
    table = draw_table(["Mean [95% interval]", "n", *map(model_title, scores)], lines)
    notes = [f"{model_title(name)}: {note}" for name, own in scores.items() for note in own.notes]
    return table + "".join(map(draw_line, [*notes, *first.signatures.values()]))
