"""One document, summarized by several models."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any

import gradio as gr

import core
from core.data.records import Record
from core.summarize.files import summary_fields
from core.text.alignment import align
from demo.downloads import Downloads
from demo.inputs import Values
from demo.jobs import MODEL_EVENT, QUICK_EVENT, download_status, heartbeats, shown_errors
from demo.labels import model_title
from demo.summarize.cards import EMPTY, Card, draw_comparison
from demo.summarize.controls import Controls, Request

_LOADING = "Loading the model"


@dataclass
class Comparison:
    document: str
    reference: str
    cards: list[Card]

    def fill(self, request: Request, pasted: str, should_stop: Callable[[], bool]) -> None:
        """Cards are replaced as they become ready, the quickest first."""
        if pasted:
            self._show(-1, core.Summary(text=pasted, model="pasted", signature=""))
        for index, name in sorted(enumerate(request.models), key=lambda pair: pair[1] != "lead"):
            try:
                self._update(index, status=_LOADING)
                summarizer = core.load_summarizer(name, precision=request.precision)
                self._update(index, status="Summarizing")
                summary = summarizer.summarize(
                    self.document, request.options, should_stop=should_stop
                )
                self._show(index, summary)
            except (core.InputError, core.ModelError) as error:
                self._update(index, error=str(error))
        for index, card in enumerate(self.cards):
            if card.summary and self.reference and request.extra_metrics and not should_stop():
                self._show(index, card.summary, ["rouge", "novelty", *request.extra_metrics])

    def rows(self) -> list[dict[str, Any]]:
        record = Record(number=1, id="1", document=self.document, reference=self.reference or None)
        return [
            {
                **summary_fields(record, card.summary),
                **card.scores,
                "signature": card.summary.signature,
            }
            for card in self.cards
            if card.summary
        ]

    def _show(self, index: int, summary: core.Summary, metrics: list[str] | None = None) -> None:
        scores = core.score(summary.text, self.reference, self.document, metrics=metrics)
        self._update(
            index,
            summary=summary,
            marks=align(summary.text, self.document),
            scores=scores.rows[0],
            signatures=[line for name, line in scores.signatures.items() if name != "intervals"],
        )

    def _update(self, index: int, **changes: Any) -> None:
        self.cards[index] = replace(self.cards[index], **changes)


def build(controls: Controls) -> None:
    script = (resources.files("assets") / "link_spans.js").read_text(encoding="utf-8")
    view = gr.HTML(
        EMPTY, js_on_load=script, padding=False, apply_default_css=False, elem_id="results"
    )
    downloads = Downloads("summaries")
    latest = gr.State()

    def summarize(values: Values) -> Iterator[Any]:
        with shown_errors():
            request = controls.request(values)
            document, reference, pasted = controls.texts(values)
            titles = [*map(model_title, request.models), *(["Pasted summary"] if pasted else [])]
            if not titles:
                raise core.InputError("Choose a model, or paste a summary to look at.")
            comparison = Comparison(document, reference, [Card(title) for title in titles])
            yield {latest: comparison, **downloads.offer([])}
            drawn: list[Card] = []
            for _ in heartbeats(lambda should_stop: comparison.fill(request, pasted, should_stop)):
                cards = [_with_download_progress(card) for card in comparison.cards]
                yield gr.skip() if cards == drawn else {view: draw_comparison(document, cards)}
                drawn = cards
            yield downloads.offer(comparison.rows())

    def keep_finished(comparison: Comparison | None) -> Any:
        if comparison is None:
            return gr.skip()
        cards = [replace(card, status="Stopped", busy=False) for card in comparison.cards]
        return {
            view: draw_comparison(comparison.document, cards),
            **downloads.offer(comparison.rows()),
        }

    outputs = [view, latest, *downloads.buttons]
    running = controls.run.click(summarize, controls.inputs, outputs, **MODEL_EVENT)
    stopped = controls.stop.click(None, cancels=[running], **QUICK_EVENT)
    stopped.then(keep_finished, latest, outputs, **QUICK_EVENT)


def _with_download_progress(card: Card) -> Card:
    if card.status == _LOADING and not card.error and (status := download_status()):
        return replace(card, status=status)
    return card
