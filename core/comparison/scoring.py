"""Scoring summaries as a task, which `score` and `compare` share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from core.data.records import Record
from core.metrics.registry import DETAILS, DRAFT_DETAILS, JUDGED_METRICS, Texts
from core.metrics.scoring import Scorer, present_texts
from core.models.names import resolve
from core.models.processes import rows_in_flight
from core.runs.migrations import upgrade_row
from core.runs.rows import STAMP_FIELDS, ResultRow, user_columns
from core.runs.task import Task
from core.signature import Signature
from core.text.cleaning import without_soft_hyphens
from core.text.replies import NoAnswer, answer_in
from core.text.spans import word_spans

_TEXT_FIELDS = ("judged", "prediction", "document_digest", "reference_digest")
_QUICK_METRICS = {"rouge", "novelty", "bias"}
_QUICK_BATCH = 200  # Writing to disk after each row would take longer than scoring it.


@dataclass(frozen=True, kw_only=True)
class ScoredRecord(Record):
    """A summary to score.

    Attributes:
        texts: What is scored, by role: the answer in the summary's cell, and its sources.
        is_self_judged: Whether the judge that is to score it also chose its sentences.
        draft: If so, the summary as it was before that, unless its file is too old to have one.
    """

    texts: Texts
    is_self_judged: bool = False
    draft: str | None = None

    @property
    def inputs(self) -> tuple[str | None, ...]:
        return (*super().inputs, self.draft) if self.is_self_judged else super().inputs


def record_texts(record: Record) -> Texts:
    """Return the texts to score, by role. Raise `NoAnswer` if the summary is no answer."""
    document = record.document and without_soft_hyphens(record.document)
    return present_texts(
        prediction=record.prediction and answer_in(record.prediction, document or ""),
        reference=list(map(without_soft_hyphens, record.references)),
        document=document,
    )


def text_roles(records: Sequence[Record]) -> set[str]:
    """Return which of a reference and a document some usable record has."""
    usable = [record for record in records if not record.problem]
    return {
        role
        for role in ("reference", "document")
        if any((getattr(record, role) or "").strip() for record in usable)
    }


def scored_record(record: Record, scorer: Scorer, written: Mapping[str, Any]) -> ScoredRecord:
    """Give a record its `problem`, if it cannot be scored. `written` is its summarizer's row."""
    checker, judge = written.get("checked_by"), scorer.options.faithfulness_model
    is_self_judged = bool(checker) and _identity(str(checker)) == _identity(judge)
    texts: Texts = {}
    try:
        problem = record.problem or _problem(texts := record_texts(record), scorer)
    except NoAnswer as error:
        problem = str(error)
    return ScoredRecord(
        **{**vars(record), "problem": problem},
        texts=texts,
        is_self_judged=is_self_judged and "faithfulness" in scorer.metrics,
        draft=written.get("draft") or None,
    )


def mending_of(record: Record) -> ResultRow:
    """Return the checker and the draft that a file of `summarize` records for its summary."""
    if "input_digest" not in record.other_cells:
        return {}
    written = upgrade_row({"prediction": record.prediction, **record.other_cells})
    return {name: written[name] for name in ("checked_by", "draft") if written.get(name)}


def _identity(judge: str) -> str:
    ref = resolve(judge, "checker")
    return ref.location or ref.name


def _problem(texts: Texts, scorer: Scorer) -> str | None:
    is_judged = scorer.metrics.keys() & JUDGED_METRICS
    if is_judged and "document" in texts and not word_spans(texts["document"]):
        return "The document has no words to check a summary against."
    return scorer.problem(texts)


def score_fields(record: ScoredRecord, scorer: Scorer) -> ResultRow:
    """Return a summary's scores, with any caveats about them under `notes`.

    A judge's verdict on sentences that it chose is no evidence, so the figures of faithfulness are
    then those of the draft. The evidence for the final sentences stays, for their reader.
    """
    scores, notes = scorer.row(record.texts)
    fields = {**scores, "notes": notes}
    if not record.is_self_judged or DETAILS not in scores:
        return fields
    if record.draft is None:
        return {**fields, "judged": "own choice"}
    draft_texts = {**record.texts, "prediction": record.draft}
    draft = dict(scorer.metrics["faithfulness"].measure(draft_texts))
    draft[DRAFT_DETAILS] = draft.pop(DETAILS)
    return {**fields, **draft, "judged": "draft"}


def score_task(
    records: Sequence[ScoredRecord], scorer: Scorer, limit: int | None = None
) -> Task[ScoredRecord]:
    is_judged = scorer.metrics.keys() & JUDGED_METRICS
    judge = resolve(scorer.options.faithfulness_model, "checker") if is_judged else None
    has_model = is_judged or scorer.metrics.keys() & {"bertscore", "bartscore"}
    return Task(
        records=records,
        signature=Signature.of_metrics(scorer.signatures),
        work=lambda batch: [score_fields(record, scorer) for record in batch],
        failure=lambda _record: {},
        is_text=lambda field: field in _TEXT_FIELDS,
        batch_size=_QUICK_BATCH if scorer.metrics.keys() <= _QUICK_METRICS else 1,
        model=judge,
        rows_in_flight=rows_in_flight(judge, scorer.options.device) if has_model else 1,
        limit=limit,
    )


def scored_row(record: Record, scorer: Scorer, written: Mapping[str, Any]) -> ResultRow:
    """Score one summary with no store, and return its row of a `Run`."""
    ready = scored_record(record, scorer, written)
    scored = {"error": ready.problem} if ready.problem else score_fields(ready, scorer)
    return run_row(ready, scored)


def run_row(record: ScoredRecord, scored: ResultRow) -> ResultRow:
    """Return a row of a `Run`: the texts as they were scored, and their scores or the error."""
    sources = {"document": record.document, "reference": record.reference}
    row = {"id": record.id, **{role: text for role, text in sources.items() if text is not None}}
    row |= user_columns(record.other_cells)
    if "error" in scored:
        return row | {name: scored[name] for name in ("error", "retry") if name in scored}
    texts = record.texts
    scores = {name: value for name, value in scored.items() if name not in STAMP_FIELDS}
    scores["caveats"] = scores.pop("notes")
    shown = {role: texts[role] for role in ("prediction", "document") if role in texts}
    return {**row, **shown, **scores, "words": len(word_spans(texts["prediction"]))}
