"""The Summarize tab's inputs: the texts, the models and their settings."""

from typing import Any

import gradio as gr

import core
from core.data.documents import DOCUMENT_SUFFIXES
from core.data.reader import described_document
from core.models.names import SHIPPED
from core.models.prompts import SUMMARIZE
from core.report.markup import draw_line
from core.summarize.summarizer import SummaryOptions
from core.text.cleaning import require_text
from core.text.function_words import STOP_WORDS
from core.text.spans import words
from demo import hosting
from demo.hosting import check_length
from demo.inputs import Values, fill_on, prompt_box, summary_examples
from demo.jobs import QUICK_EVENT
from demo.results import html_view, in_page
from demo.summarize.jobs import Request

_MODELS = (
    "Up to four. Auto gives chats, meetings and threads to Dialogue, short notices, e-mails and "
    "posts to Notices, and the rest to SimMCS. "
    "BART was trained on news, so it is weaker on other text. SimMCS is BART trained "
    "further to prefer its better drafts, and it mends sentences that the check doubts. "
    "Lead-3 is the first three sentences."
)
_GUARDS = {
    "keep_to_source": "Keep out names and numbers that the source lacks",
    "prefer_supported": "Avoid or mend sentences that the check doubts",
}
_SWITCH = {"As the model says": None, "On": True, "Off": False}
_OLD_REFERENCE = (
    "The reference was written for another document, so it is not used. Change it to use it."
)


class SummaryControls:
    def __init__(self, example: Values) -> None:
        self.documents = gr.State({})  # by reference, the document that it was first used with
        with gr.Row(equal_height=False):
            with gr.Column(scale=3):
                self._add_document(example)
            with gr.Column(scale=2):
                self._add_models()
                self._add_comparison()
                self._add_settings()
                with gr.Row():
                    self.run = gr.Button("Summarize", variant="primary", scale=2)
                    self.stop = gr.Button("Stop", scale=1, min_width=80)
        self._connect_sources()
        self.text_boxes = [self.document, self.reference, self.pasted]
        self.settings = {
            *(self.models, self.extra_metrics),
            *(self.beams, self.min_tokens, self.max_tokens, self.long_documents, self.precision),
            *(self.check, self.checker, self.prompt, *self.guards.values()),
        }
        self.inputs = {*self.text_boxes, *self.settings, self.documents}

    def request(self, values: Values) -> Request:
        models = hosting.SUMMARIZERS.allowed(values[self.models], hosting.MOST_MODELS)
        checker = "".join(hosting.CHECKERS.allowed([values[self.check] and values[self.checker]]))
        switches: dict[str, Any] = {name: _SWITCH[values[box]] for name, box in self.guards.items()}
        options = SummaryOptions(
            beams=int(values[self.beams] or 0) or None,
            min_tokens=int(values[self.min_tokens] or 0) or None,
            max_tokens=int(values[self.max_tokens] or 0) or None,
            long_documents=values[self.long_documents],
            **switches,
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

    def texts(self, values: Values) -> tuple[str, str, str, list[str]]:
        """Return the document, the reference, the pasted summary, and notes on them."""
        document, reference, pasted = (values[box] or "" for box in self.text_boxes)
        check_length(document, reference, pasted)
        require_text(document, "document")
        # A reference stays in its box when the document is replaced.
        known = {e["reference"]: e["document"] for _, e in self.examples} | values[self.documents]
        if reference.strip() and not is_same_document(known.get(reference, document), document):
            return document, "", pasted.strip(), [_OLD_REFERENCE]
        values[self.documents][reference] = document
        return document, reference.strip(), pasted.strip(), []

    def _add_document(self, example: Values) -> None:
        self.document = gr.Textbox(
            example["document"],
            label="Document",
            placeholder="Paste an article, pick an example or upload a file.",
            lines=8,
            max_lines=8,
            autoscroll=False,
            elem_id="document",
        )
        with gr.Row(elem_classes="sources"):
            self.examples = [
                (gr.Button(e["title"], size="sm", min_width=90), e) for e in summary_examples()
            ]
            self.upload = gr.UploadButton(
                "Upload a document or subtitles",
                file_types=list(DOCUMENT_SUFFIXES),
                size="sm",
                min_width=230,
                elem_id="upload",
            )
        self.upload_note = html_view(elem_id="upload-note")
        self.reference = gr.Textbox(
            example["reference"],
            label="Reference summary (optional)",
            placeholder="A summary that you trust. ROUGE counts the words shared with it.",
            max_lines=3,
            autoscroll=False,
            elem_id="reference",
        )

    def _add_models(self) -> None:
        self.models = gr.Dropdown(
            value=list(SHIPPED["summarizer"])[:2],
            multiselect=True,
            max_choices=hosting.MOST_MODELS,
            label="Models",
            elem_id="models",
            **hosting.SUMMARIZERS.dropdown(_MODELS),
        )
        self.check = gr.Checkbox(True, label="Check each sentence against the source")
        with gr.Accordion("Prompt, for chat models", open=False):
            self.prompt = prompt_box(SUMMARIZE, "summary-prompt")

    def _add_comparison(self) -> None:
        with gr.Accordion("Your own summary, and more scores", open=False):
            self.pasted = gr.Textbox(label="A summary from elsewhere, to compare", lines=3)
            self.extra_metrics = gr.CheckboxGroup(
                [("BERTScore", "bertscore"), ("BARTScore", "bartscore")],
                label="Scores besides ROUGE",
                info="Each loads a model of about 1.5 GB.",
            )
            self.checker = gr.Dropdown(
                value=next(iter(hosting.CHECKERS.shipped)),
                label="The model that checks faithfulness",
                elem_id="checker",
                **hosting.CHECKERS.dropdown(),
            )

    def _add_settings(self) -> None:
        hint = "0 leaves it to the model."
        with gr.Accordion("Length and search", open=False):
            tokens = f"A token is about ¾ of a word. Lead and chat models ignore it. {hint}"
            self.min_tokens = gr.Slider(0, 300, 0, step=5, label="Minimum tokens", info=tokens)
            self.max_tokens = gr.Slider(0, 500, 0, step=5, label="Maximum tokens", info=hint)
            self.beams = gr.Slider(
                0, 20, 0, step=1, label="Beams", info=f"Drafts kept in the search. {hint}"
            )
            self.long_documents = gr.Radio(
                [("Read to the end, in sections", "sections"), ("Cut", "cut")],
                value="sections",
                label="Documents longer than the model's window",
            )
            self.guards = {
                name: gr.Radio(list(_SWITCH), value="As the model says", label=title)
                for name, title in _GUARDS.items()
            }
            self.precision = gr.Radio(
                [("Fastest on this machine", "auto"), ("Exact (fp32)", "fp32")],
                value="auto",
                label="Precision",
            )

    def _connect_sources(self) -> None:
        def read_upload(path: str) -> dict[Any, str]:
            try:
                text, description = described_document(path)
                check_length(text)
            except core.InputError as error:  # the box keeps what it holds
                return {self.upload_note: in_page(draw_line(str(error), "note.error"))}
            return {self.document: text, self.upload_note: in_page(draw_line(description))}

        for button, example in self.examples:
            texts = {self.document: example["document"], self.reference: example["reference"]}
            fill_on(button.click, {**texts, self.upload_note: ""})
        fill_on(self.document.input, {self.upload_note: ""})
        outputs = [self.document, self.upload_note]
        self.upload.upload(read_upload, self.upload, outputs, **QUICK_EVENT)


def is_same_document(before: str, now: str) -> bool:
    """Say whether `now` is an edit of `before`: it keeps half of its content words."""
    old, new = (set(words(text)) - STOP_WORDS for text in (before, now))
    return 2 * len(old & new) >= len(old)
