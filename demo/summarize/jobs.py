"""The Summarize tab's work: one document, its candidates, or a whole file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import core
from core.data.records import Record
from core.data.runner import ResultRow
from core.metrics.faithfulness.results import Faithfulness
from core.metrics.registry import DETAILS
from core.summarize.files import summary_fields
from core.summarize.summarizer import Summary, SummaryOptions
from core.text.alignment import Mark, align
from demo.inputs import System, systems
from demo.jobs import Job, runs_a_model
from demo.labels import model_title
from demo.uploads import FileJob

LOADING = "Loading the model"

_CHARACTERS_A_GPU_SECOND = 1500


@dataclass(frozen=True)
class Request:
    models: list[str]
    options: SummaryOptions = field(default_factory=SummaryOptions)
    precision: str = "auto"
    extra_metrics: Sequence[str] = ()
    checker: str = ""  # the faithfulness check's model, if it is wanted
    prompts: str = ""

    @cached_property
    def systems(self) -> list[System]:
        return systems(self.models, self.prompts, "summarizer")

    def load(self, system: System) -> core.Summarizer:
        ref = system.ref("summarizer")
        return core.load_summarizer(ref, precision=self.precision, prompt=system.prompt)

    @property
    def needs_model(self) -> bool:
        return bool(self.checker or self.extra_metrics) or runs_a_model(self.models)


@dataclass
class Comparison(Job):
    request: Request
    document: str
    reference: str = ""
    pasted: str = ""

    def __post_init__(self) -> None:
        titles = [
            *(model_title(s.name) for s in self.request.systems),
            *["Pasted summary"] * bool(self.pasted),
        ]
        if not titles:
            raise core.InputError("Choose a model, or paste a summary to look at.")
        self.cards = [Card(title) for title in titles]
        self.drawn: tuple[list[Card], str] = [], ""  # the cards last shown, and their HTML

    def gpu_seconds(self) -> float:
        seconds = len(self.cards) * (3 + len(self.document) / _CHARACTERS_A_GPU_SECOND)
        return seconds * self.request.needs_model

    def run(self) -> None:
        """Cards are replaced as they become ready, the quickest first."""
        request = self.request
        if self.pasted:
            self._show(-1, core.Summary(text=self.pasted, model="pasted", signature=""))
        for index, system in sorted(enumerate(request.systems), key=lambda p: p[1].model != "lead"):
            try:
                self._update(index, status=LOADING)
                summarizer = request.load(system)
                self._update(index, status="Summarizing")
                summary = summarizer.summarize(self.document, request.options)
                self._show(index, summary)
            except (core.InputError, core.ModelError) as error:
                self._update(index, error=str(error))
        for index, card in enumerate(self.cards):
            if card.summary and card.summary.text and request.checker:
                self._check(index, card.summary.text)
            if card.summary and self.reference and request.extra_metrics:
                self._show(index, card.summary, ["rouge", "novelty", *request.extra_metrics])

    def rows(self) -> list[dict[str, Any]]:
        record = Record(number=1, id="1", document=self.document, reference=self.reference or None)
        return [
            {
                **summary_fields(record, card.summary),
                **card.scores,
                **_faithfulness_fields(card.faithfulness),
                "signature": card.summary.signature,
            }
            for card in self.cards
            if card.summary
        ]

    def _check(self, index: int, summary: str) -> None:
        self._update(index, checking=True)
        options = core.ScoreOptions(faithfulness_model=self.request.checker)
        try:
            found = core.check_faithfulness(summary, self.document, options)
            self._update(index, faithfulness=found)
        except (core.InputError, core.ModelError) as error:
            self._update(index, unchecked=f"Faithfulness was not checked. {error}")
        finally:
            self._update(index, checking=False)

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


def _faithfulness_fields(found: "core.Faithfulness | None") -> dict[str, Any]:
    if found is None:
        return {}
    return {
        "faithfulness": found.score,
        DETAILS: [sentence.to_dict() for sentence in found.sentences],
    }


@dataclass(frozen=True)
class Card:
    title: str
    status: str = "Waiting"  # until there is a summary or an error
    busy: bool = True
    error: str = ""
    summary: Summary | None = None
    marks: Sequence[Mark] = ()
    scores: Mapping[str, float | None] = field(default_factory=dict)
    signatures: Sequence[str] = ()
    checking: bool = False
    faithfulness: Faithfulness | None = None
    unchecked: str = ""  # why the faithfulness check failed


@dataclass
class Ranking(Job):
    request: Request
    document: str
    reference: str
    found: "core.CandidateRanking | None" = None

    def gpu_seconds(self) -> float:
        return 8 + 2 * len(self.request.models)

    def run(self) -> None:
        # BART writes them if it is there, as it did for training.
        names = sorted(self.request.models, key=lambda name: name != "bart")
        models = [core.load_summarizer(name, precision=self.request.precision) for name in names]
        self.found = core.rank_candidates(self.document, models, self.reference)


@dataclass(kw_only=True)
class FileSummaries(FileJob):
    request: Request
    scores: dict[str, core.Scores] = field(default_factory=dict)  # by model

    def needs_model(self) -> bool:
        return self.request.needs_model

    def work(self) -> None:
        def on_row(row: ResultRow, total: int) -> None:
            self.rows.append(row)
            done = (len(self.rows) - 1) % total + 1
            self.status = f"{model_title(row['model'])}: {done:,} of {total:,} rows"

        request = self.request
        for system in request.systems:
            name = system.name
            self.status = f"{model_title(name)}: starting"
            rows = core.summarize_file(
                self.path, model=request.load(system), options=request.options,
                on_row=on_row, **self.reading,
            )  # fmt: skip
            self.status = f"{model_title(name)}: scoring"
            self.scores[name] = self._score([row for row in rows if "error" not in row])

    def _score(self, rows: list[ResultRow]) -> core.Scores:
        texts = (
            [row.get(role) for row in rows] for role in ("prediction", "reference", "document")
        )
        has_reference = any((row.get("reference") or "").strip() for row in rows)
        metrics = ["rouge", *self.request.extra_metrics] if has_reference else []
        checker = self.request.checker
        return core.score(
            *texts,  # type: ignore[arg-type]
            metrics=[*metrics, "novelty", *(["faithfulness"] if checker else [])],
            options=core.ScoreOptions(faithfulness_model=checker, faithfulness_baseline=False),
        )
