"""The Summarize tab's work: one document, its candidates, or a whole file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import core
from core.comparison.documents import read_documents
from core.comparison.scoring import scored_row, text_roles
from core.data.records import Record
from core.data.table import Table
from core.metrics.registry import JUDGED_METRICS
from core.metrics.scoring import Scorer
from core.models.names import model_title
from core.models.prompts import System
from core.report.summaries import Card
from core.runs.checks import CheckTables
from core.runs.rows import ResultRow, missing_rows
from core.runs.run import Basis, Run
from core.runs.task import column_names
from core.summarize.files import summary_fields
from core.summarize.progress import Progress, watching
from core.summarize.summarizer import SummaryOptions
from demo.inputs import systems
from demo.jobs import Job, in_page_words, runs_a_model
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
    def score_options(self) -> core.ScoreOptions:
        checker = self.checker or core.ScoreOptions.faithfulness_model
        return core.ScoreOptions(
            faithfulness_model=checker, faithfulness_baseline=False, precision=self.precision
        )

    @property
    def summary_options(self) -> SummaryOptions:
        """The options, with the chosen checker as the model that mends."""
        return replace(self.options, checker=self.checker or None)

    @property
    def needs_model(self) -> bool:
        return bool(self.checker or self.extra_metrics) or runs_a_model(self.models)


@dataclass
class SideBySide(Job):
    request: Request
    document: str
    reference: str = ""
    pasted: str = ""
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        titles = [model_title(system.name) for system in self.request.systems]
        if self.pasted:
            titles.append("Pasted summary")
        if not titles:
            raise core.InputError("Choose a model, or paste a summary to look at.")
        self.cards = [Card(title, status="Waiting", busy=True) for title in titles]
        self.signatures: dict[str, str] = {}  # by metric
        self.drawn: tuple[list[Card], str] = [], ""  # the cards last shown, and their HTML

    def gpu_seconds(self) -> float:
        seconds = len(self.cards) * (3 + len(self.document) / _CHARACTERS_A_GPU_SECOND)
        return seconds if self.request.needs_model else 0

    def run(self) -> None:
        """Fill in each card as its summary becomes ready, and then add the slower scores."""
        request = self.request
        if self.pasted:
            self._show(-1, core.Summary(text=self.pasted, model="pasted", signature=""))
        for index, system in sorted(enumerate(request.systems), key=lambda p: p[1].model != "lead"):
            try:
                self._update(index, status=LOADING)
                summarizer = request.load(system).for_document(self.document)
                if system.model == "auto":
                    self._update(index, title=f"Auto: {model_title(summarizer.name)}")
                self._update(index, status="Summarizing")
                with watching(partial(self._follow, index)):
                    self._show(index, summarizer.summarize(self.document, request.summary_options))
            except (core.InputError, core.ModelError) as error:
                self._update(index, row={"error": in_page_words(error)}, status="", busy=False)
        written = [index for index, card in enumerate(self.cards) if card.text]
        for index in written if request.checker else ():
            self._update(index, status="Checking it against the source")
            self._try_to_score(index, JUDGED_METRICS, "Faithfulness was not checked.")
        for index in written if self.reference and request.extra_metrics else ():
            self._try_to_score(index, request.extra_metrics, "Some scores are missing.")

    def rows(self) -> list[ResultRow]:
        return [card.row for card in self.cards if card.row and card.text is not None]

    def settled_cards(self) -> list[Card]:
        """Return the cards of a job that has ended, with any busy one marked as stopped."""
        unchecked = "Stopped before the check, so this summary is not checked."
        return [
            replace(c, status=unchecked if c.row else "Stopped", busy=False) if c.busy else c
            for c in self.cards
        ]

    def _follow(self, index: int, progress: Progress) -> None:
        self._update(index, status=progress.stage, draft=(progress.settled, progress.tentative))

    def _show(self, index: int, summary: core.Summary) -> None:
        row = summary_fields(self._record, summary, timed=bool(summary.signature))
        row = {**self._scored(row, None), "signature": summary.signature}
        waits = bool(self.request.checker and summary.text)
        self._update(index, row=row, status="Waiting for the check" if waits else "", busy=waits)

    def _try_to_score(self, index: int, metrics: Sequence[str], otherwise: str) -> None:
        row = self.cards[index].row or {}
        try:
            self._update(index, row=self._scored(row, metrics))
        except (core.InputError, core.ModelError) as error:
            note = f"{otherwise} {in_page_words(error)}"
            self._update(index, row={**row, "notes": [*row["notes"], note]})
        self._update(index, status="", busy=False)

    def _scored(self, row: ResultRow, metrics: Sequence[str] | None) -> ResultRow:
        """Return a summary's row with these metrics' scores added."""
        record = replace(self._record, prediction=row["prediction"])
        scorer = Scorer(metrics, text_roles([record]), self.request.score_options)
        self.signatures |= scorer.signatures
        scored = scored_row(record, scorer, row)
        if "error" in scored:
            raise core.InputError(scored["error"])
        return row | {
            name: value for name, value in scored.items() if name not in ("id", "caveats")
        }

    @property
    def _record(self) -> Record:
        return Record(number=1, id="1", document=self.document, reference=self.reference or None)

    def _update(self, index: int, **changes: Any) -> None:
        self.cards[index] = replace(self.cards[index], **changes)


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
    predictions: Sequence[str] = ()
    checks: CheckTables | None = None
    judge: str | None = None
    repeats: int = 1
    baseline: Run | None = None
    folder: str | None = None
    basis: Basis | None = None
    columns: Sequence[str] = ()
    finished: Run | None = None

    def needs_model(self) -> bool:
        return self.request.needs_model or bool(self.checks)

    def work(self, table: Table) -> None:
        request, columns = self.request, self.reading.get("columns")
        records = read_documents(
            table, self.predictions, bool(request.models), columns, None, None
        ).records
        metrics, self.columns = [], column_names(records)
        if any((record.reference or "").strip() for record in records):
            metrics += ["rouge", *request.extra_metrics]
        if any(record.document for record in records):
            metrics += ["novelty", *JUDGED_METRICS] if request.checker else ["novelty"]
        self.finished = core.compare_systems(
            table,
            self.folder,
            checks=self.checks,
            repeats=self.repeats,
            baseline=self.baseline,
            models={model_title(name): name for name in request.models},
            predictions=self.predictions,
            metrics=metrics or None,
            prompts=[system.prompt for system in request.systems if system.prompt],
            options=request.summary_options,
            score_options=replace(request.score_options, judge=self.judge),
            on_row=self.on_row,
            on_start=partial(setattr, self, "basis"),
            **self.reading,
        ).run

    def on_row(self, row: ResultRow, total: int) -> None:
        super().on_row(row, total)
        self.status = f"{row['system']}: {self.status} in all"

    def result(self) -> Run:
        """Return the whole run, or else the rows that were done when it stopped."""
        if self.finished:
            return self.finished
        assert self.basis is not None
        rows: dict[str, list[ResultRow]] = {}
        for row in list(self.rows):
            rows.setdefault(row["system"], []).append(row)
        for done in rows.values():
            done += missing_rows(len(done), self.basis.size)
        return Run(
            rows=rows,
            basis=self.basis,
            columns=self.columns,
            checks=self.checks or {},
            remarks=self.ended_early(),
        )
