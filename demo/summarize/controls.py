"""The inputs that the tab's three views share."""

from dataclasses import dataclass

import gradio as gr

from core.data.documents import DOCUMENT_SUFFIXES
from core.data.reader import read_document
from core.errors import InputError
from core.summarize.catalog import SHIPPED_MODELS
from core.summarize.summarizer import SummaryOptions
from core.text.cleaning import require_text
from demo.inputs import Values, check_length, summary_examples
from demo.jobs import QUICK_EVENT, shown_errors

MAX_MODELS = 4


@dataclass(frozen=True)
class Request:
    models: list[str]
    options: SummaryOptions
    precision: str
    extra_metrics: list[str]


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
        }

    def request(self, values: Values) -> Request:
        models = list(dict.fromkeys(str(name).strip() for name in values[self.models] or ()))
        if len(models) > MAX_MODELS:
            raise InputError(f"Choose at most {MAX_MODELS} models.")
        options = SummaryOptions(
            beams=int(values[self.beams] or 0) or None,
            min_tokens=int(values[self.min_tokens] or 0) or None,
            max_tokens=int(values[self.max_tokens] or 0) or None,
            long_documents=values[self.long_documents],
        )
        return Request(models, options, values[self.precision], values[self.extra_metrics] or [])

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
            [(title, name) for name, title in SHIPPED_MODELS.items()],
            value=list(SHIPPED_MODELS)[:2],
            multiselect=True,
            max_choices=MAX_MODELS,
            allow_custom_value=True,
            label="Models",
            info="Up to four. Type a Hub id or a folder, then Enter, to add your own.",
            elem_id="models",
        )

    def _add_comparison(self) -> None:
        with gr.Accordion("Reference and your own summary", open=False):
            self.reference = gr.Textbox(label="Reference summary, for scores", lines=3)
            self.pasted = gr.Textbox(label="A summary from elsewhere, to compare", lines=3)
            self.extra_metrics = gr.CheckboxGroup(
                [("BERTScore", "bertscore"), ("BARTScore", "bartscore")],
                label="Scores besides ROUGE",
                info="Each loads a model of about 1.5 GB.",
            )

    def _add_settings(self) -> None:
        own = "0 leaves it to the model."
        with gr.Accordion("Length and search", open=False):
            self.min_tokens = gr.Slider(0, 300, 0, step=5, label="Minimum tokens", info=own)
            self.max_tokens = gr.Slider(0, 500, 0, step=5, label="Maximum tokens", info=own)
            self.beams = gr.Slider(0, 20, 0, step=1, label="Beams", info=own)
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
                return read_document(path)

        boxes = [self.document, self.reference]
        for button, example in self.examples:
            texts = (example["document"], example["reference"])
            button.click(lambda texts=texts: texts, None, boxes, **QUICK_EVENT)
        self.upload.upload(read_upload, self.upload, self.document, **QUICK_EVENT)
