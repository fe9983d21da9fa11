"""The Summarize tab's layout and events."""

from dataclasses import replace
from typing import Any

import gradio as gr

from core.models.names import model_title
from core.report.markup import draw_busy
from core.report.summaries import Card, side_by_side_report
from demo import hosting
from demo.address import Choices
from demo.inputs import Values
from demo.jobs import connect_job
from demo.results import STORED, Result, ResultView, html_view, in_page, purpose, stored_example
from demo.summarize.candidates import ranking_report
from demo.summarize.controls import SummaryControls
from demo.summarize.jobs import Ranking, SideBySide
from demo.summarize.whole_file import WholeFilePanel


def build() -> Choices:
    purpose("Compare summaries of your text: what each one copies, makes up and leaves out.")
    example = stored_example("summarize")
    controls = SummaryControls(example["rows"][0])
    _add_side_by_side(controls, example)
    with gr.Accordion("A whole file: which summarizer is better on your documents?", open=False):
        WholeFilePanel(controls)
    with gr.Accordion("16 candidates: what contrastive training changes", open=False):
        _add_candidates(controls)
    named = ("models", "check", "long_documents")
    return Choices(
        {name: getattr(controls, name) for name in named}, {"models": hosting.SUMMARIZERS}
    )


def _add_side_by_side(controls: SummaryControls, example: Values) -> None:
    document, reference = (example["rows"][0][role] for role in ("document", "reference"))
    cards = [Card(model_title(row["model"]), row) for row in example["rows"]]
    stored = side_by_side_report(document, reference, cards, example["signatures"])
    results = ResultView("results", "summaries", Result(stored, example["rows"], remark=STORED))
    results.belongs_to(controls.text_boxes, controls.settings)

    def progress(job: SideBySide, waiting: str) -> dict[Any, Any]:
        cards = [
            replace(c, status=waiting) if waiting and c.busy and not any(c.draft) else c
            for c in (replace(c, status=job.timed(c.status)) if c.busy else c for c in job.cards)
        ]
        if job.drawn[0] != cards:  # a long source is too slow to draw at every heartbeat
            job.drawn = cards, side_by_side_report(job.document, job.reference, cards).body
        return results.show_only(job.drawn[1])

    def finish(job: SideBySide, _whole: bool) -> dict[Any, Any]:
        report = side_by_side_report(
            job.document, job.reference, job.settled_cards(), [*job.signatures.values()], job.notes
        )
        return results.show(Result(report, job.rows(), made_from=job.made_from))

    connect_job(
        [controls.run.click],
        controls.inputs,
        results.outputs,
        start=lambda values: SideBySide(controls.request(values), *controls.texts(values)),
        progress=progress,
        finish=finish,
        stop=controls.stop.click,
    )


def _add_candidates(controls: SummaryControls) -> None:
    gr.Markdown(
        "BART writes 16 different summaries of the document above, and each chosen model puts them "
        "in order. SimMCS is trained to put first those that are nearer to the reference."
    )
    with gr.Row():
        run = gr.Button("Rank candidates", variant="primary", scale=0, min_width=200)
        stop = gr.Button("Stop", scale=0, elem_id="stop-candidates")
    status = html_view(elem_id="candidates-status")
    results = ResultView("candidates", "candidates")
    results.belongs_to([controls.document, controls.reference], [controls.models])

    def finish(job: Ranking, _whole: bool) -> dict[Any, Any]:
        if not (found := job.found):  # the table on show stays
            return {status: ""}
        rows = found.to_pandas().to_dict("records")
        result = Result(ranking_report(found), rows, made_from=job.made_from)
        return {status: "", **results.show(result)}

    connect_job(
        [run.click],
        controls.inputs,
        [status, *results.outputs],
        stop=stop.click,
        finish=finish,
        start=lambda values: Ranking(controls.request(values), *controls.texts(values)[:2]),
        progress=lambda _, wait: {status: in_page(draw_busy(wait or "Writing and scoring them"))},
    )
