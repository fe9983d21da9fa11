"""The Summarize tab's inputs, layout and events."""

from dataclasses import replace
from importlib import resources
from typing import Any

import gradio as gr

import core
from core.data.documents import DOCUMENT_SUFFIXES
from core.data.reader import read_document
from core.models.names import SHIPPED
from core.models.prompts import SUMMARIZE
from core.summarize.summarizer import SummaryOptions
from core.text.cleaning import require_text
from demo import hosting
from demo.hosting import check_length
from demo.inputs import Downloads, Values, fill_on_click, prompt_box, summary_examples
from demo.jobs import QUICK_EVENT, connect_job, shown_errors
from demo.markup import draw_busy
from demo.summarize.jobs import Comparison, FileSummaries, Ranking, Request
from demo.summarize.render import EMPTY, draw_batch, draw_comparison, draw_ranking
from demo.uploads import UploadPanel


def build() -> None:
    controls = Controls()
    _add_side_by_side(controls)
    with gr.Accordion("16 candidates: what contrastive training changes", open=False):
        _add_candidates(controls)
    with gr.Accordion("A whole file, with the models and settings above", open=False):
        _add_whole_file(controls)


class Controls:
    def __init__(self) -> None:
        with gr.Row(equal_height=False):
            with gr.Column(scale=3):
                self._add_document()
            with gr.Column(scale=2):
                self._add_models()
                self._add_comparison()
                self._add_settings()
                with gr.Row():
                    self.run = gr.Button("Summarize", variant="primary", scale=2)
                    self.stop = gr.Button("Stop", scale=1, min_width=80)
        self._connect_sources()
        self.inputs = {
            *(self.document, self.reference, self.pasted, self.models, self.extra_metrics),
            *(self.beams, self.min_tokens, self.max_tokens, self.long_documents, self.precision),
            *(self.check, self.checker, self.prompt),
        }

    def request(self, values: Values) -> Request:
        models = hosting.SUMMARIZERS.allowed(values[self.models], hosting.MOST_MODELS)
        checker = "".join(hosting.CHECKERS.allowed([values[self.check] and values[self.checker]]))
        options = SummaryOptions(
            beams=int(values[self.beams] or 0) or None,
            min_tokens=int(values[self.min_tokens] or 0) or None,
            max_tokens=int(values[self.max_tokens] or 0) or None,
            long_documents=values[self.long_documents],
        )
        extra_metrics = values[self.extra_metrics] or ()
        return Request(
            models,
            options,
            values[self.precision],
            extra_metrics,
            checker,
            values[self.prompt] or "",
        )

    def texts(self, values: Values) -> tuple[str, str, str]:
        """The document, the reference and the pasted summary. Only the first must be there."""
        document, reference, pasted = (
            values[box] or "" for box in (self.document, self.reference, self.pasted)
        )
        check_length(document, reference, pasted)
        # An example's reference stays in its box, unseen, when the document is replaced.
        if any(reference == e["reference"] and document != e["document"] for _, e in self.examples):
            reference = ""
        return require_text(document, "document"), reference.strip(), pasted.strip()

    def _add_document(self) -> None:
        self.document = gr.Textbox(
            label="Document",
            placeholder="Paste an article, pick an example or upload a file.",
            lines=11,
            max_lines=11,
            autoscroll=False,
            elem_id="document",
        )
        with gr.Row(elem_classes="sources"):
            self.examples = [
                (gr.Button(e["title"], size="sm", min_width=90), e) for e in summary_examples()
            ]
            self.upload = gr.UploadButton(
                "Upload txt, md, pdf, docx, html",
                file_types=list(DOCUMENT_SUFFIXES),
                size="sm",
                min_width=230,
                elem_id="upload",
            )

    def _add_models(self) -> None:
        self.models = gr.Dropdown(
            value=list(SHIPPED["summarizer"])[:2],
            multiselect=True,
            max_choices=hosting.MOST_MODELS,
            label="Models",
            elem_id="models",
            **hosting.SUMMARIZERS.dropdown("Up to four."),
        )
        self.check = gr.Checkbox(True, label="Check each sentence against the source")
        with gr.Accordion("Prompt, for chat models", open=False):
            self.prompt = prompt_box(SUMMARIZE, "summary-prompt")

    def _add_comparison(self) -> None:
        with gr.Accordion("Reference and your own summary", open=False):
            self.reference = gr.Textbox(label="Reference summary, for scores", lines=3)
            self.pasted = gr.Textbox(label="A summary from elsewhere, to compare", lines=3)
            self.extra_metrics = gr.CheckboxGroup(
                [("BERTScore", "bertscore"), ("BARTScore", "bartscore")],
                label="Scores besides ROUGE",
                info="Each loads a model of about 1.5 GB.",
            )
            self.checker = gr.Dropdown(
                value=next(iter(hosting.CHECKERS.shipped)),
                label="Entailment model, for faithfulness",
                elem_id="checker",
                **hosting.CHECKERS.dropdown(),
            )

    def _add_settings(self) -> None:
        hint = "0 leaves it to the model."
        with gr.Accordion("Length and search", open=False):
            self.min_tokens = gr.Slider(0, 300, 0, step=5, label="Minimum tokens", info=hint)
            self.max_tokens = gr.Slider(0, 500, 0, step=5, label="Maximum tokens", info=hint)
            self.beams = gr.Slider(0, 20, 0, step=1, label="Beams", info=hint)
            self.long_documents = gr.Radio(
                [("Read to the end, in sections", "sections"), ("Cut", "cut")],
                value="sections",
                label="Documents longer than the model's window",
            )
            self.precision = gr.Radio(
                [("Fastest on this machine", "auto"), ("Exact (fp32)", "fp32")],
                value="auto",
                label="Precision",
            )

    def _connect_sources(self) -> None:
        def read_upload(path: str) -> str:
            with shown_errors():
                check_length(text := read_document(path))
                return text

        for button, example in self.examples:
            texts = {self.document: example["document"], self.reference: example["reference"]}
            fill_on_click(button, texts)
        self.upload.upload(read_upload, self.upload, self.document, **QUICK_EVENT)


def _add_side_by_side(controls: Controls) -> None:
    script = (resources.files("assets") / "link_spans.js").read_text(encoding="utf-8")
    view = gr.HTML(
        EMPTY, js_on_load=script, padding=False, apply_default_css=False, elem_id="results"
    )
    downloads = Downloads("summaries")

    def progress(job: Comparison, waiting: str) -> dict[Any, Any]:
        cards = [
            replace(card, status=waiting) if waiting and card.status != "Summarizing" else card
            for card in job.cards
        ]
        if job.drawn[0] != cards:  # a long source is too slow to draw at every heartbeat
            job.drawn = cards, draw_comparison(job.document, cards)
        return {view: job.drawn[1], **downloads.offer([])}

    def finish(job: Comparison, _whole: bool) -> dict[Any, Any]:
        cards = [replace(card, status="Stopped", busy=False, checking=False) for card in job.cards]
        return {view: draw_comparison(job.document, cards), **downloads.offer(job.rows())}

    connect_job(
        [controls.run.click], controls.inputs, [view, *downloads.buttons],
        start=lambda values: Comparison(controls.request(values), *controls.texts(values)),
        progress=progress, finish=finish, stop=controls.stop.click,
    )  # fmt: skip


def _add_candidates(controls: Controls) -> None:
    gr.Markdown(
        "Diverse beam search writes 16 summaries of the document above, and each chosen model "
        "scores them. SimMCS is trained to give the higher scores to those nearer the reference."
    )
    with gr.Row():
        run = gr.Button("Rank candidates", variant="primary", scale=0, min_width=200)
        stop = gr.Button("Stop", scale=0, elem_id="stop-candidates")
    view = gr.HTML(padding=False, apply_default_css=False, elem_id="candidates")

    connect_job(
        [run.click], controls.inputs, [view], stop=stop.click,
        start=lambda values: Ranking(controls.request(values), *controls.texts(values)[:2]),
        progress=lambda _, waiting: {view: draw_busy(waiting or "Writing and scoring candidates")},
        finish=lambda job, _: {view: draw_ranking(job.found) if job.found else ""},
    )  # fmt: skip


def _add_whole_file(controls: Controls) -> None:
    panel = UploadPanel(
        "batch",
        "A table of documents: CSV, TSV, xlsx, JSON, JSONL or Parquet, gzipped or not",
        {"document": "Document", "reference": "Reference"},
    )
    panel.add_buttons("Summarize the file")
    panel.add_results("batch", "file-summaries")

    def start(values: Values, **upload: Any) -> FileSummaries:
        if not (request := controls.request(values)).models:
            raise core.InputError("Choose at least one model.")
        return FileSummaries(request=request, **upload)

    panel.connect(start, lambda batch: {panel.view: draw_batch(batch)}, controls.inputs)
