"""A user's word against a verdict: a sentence that the checker misjudged, or an unfair example.

A corrected row keeps its old values under `uncorrected`, so that a correction can be taken back.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from core.data.reader import read_table
from core.errors import InputError
from core.faithfulness.results import PASS_MARK
from core.metrics.registry import DETAILS, DRAFT_DETAILS
from core.runs.rows import ResultRow, digest, document_digest, text_digest
from core.runs.store import Store
from core.text.cleaning import one_line

CorrectionSource = str | os.PathLike[str] | Iterable[Mapping[str, Any]]

_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


class Corrections:
    """Holds rows of `id`, `sentence`, and `supported` or `rejected`. The latest one counts.

    A correction holds while its row's document is unchanged. If it does not name the document, the
    first one that it meets is recorded beside its file, in NAME.documents.jsonl.
    """

    def __init__(self, source: CorrectionSource | None = None) -> None:
        rows: Iterable[Mapping[str, Any]]
        if not isinstance(source, str | os.PathLike):
            rows, name, self._documents = source or (), "the corrections", Store(None)
        else:
            path = Path(source).expanduser()
            name, self._documents = path.name, Store(path.with_name(f"{path.stem}.documents.jsonl"))
            # A team's file is empty until its first correction.
            is_empty = path.is_file() and not path.read_bytes().strip()
            rows = [] if is_empty else [row.values for row in read_table(path).rows]
        self._by_id: dict[str, list[ResultRow]] = {}
        for number, row in enumerate(rows, 1):
            correction = _checked(row, f"Row {number} of {name}")
            self._by_id.setdefault(correction["id"], []).append(correction)

    def __bool__(self) -> bool:
        return bool(self._by_id)

    def of(
        self, row_id: object, source: Mapping[str, Any], sentences: Iterable[str]
    ) -> dict[str, bool]:
        """Return, for those of the sentences that were corrected, whether each is sound.

        Args:
            source: The row that holds the document, or its digest.
        """
        if not (corrections := self._by_id.get(str(row_id))):
            return {}
        return {
            sentence: correction["is_sound"]
            for sentence in sentences
            for correction in corrections
            if correction["sentence"] == one_line(sentence) and self._holds(correction, source)
        }

    def _holds(self, correction: ResultRow, source: Mapping[str, Any]) -> bool:
        """Return whether the row's document is still the one that the correction was for."""
        key, now = correction["key"], document_digest(source)
        if not correction["document_digest"] and key not in self._documents.rows:
            seen = {"key": key, "document": source.get("document"), "document_digest": now}
            with suppress(InputError):  # In a folder that is read-only, it holds for any document.
                self._documents.put([seen])
        recorded = self._documents.rows.get(key, {}).get("document_digest")
        return (correction["document_digest"] or recorded) in (None, now)

    def claims(self) -> list[ResultRow]:
        """Return the corrected sentences whose documents are known, as rows to train a checker."""
        latest = {}
        for correction in (c for rows in self._by_id.values() for c in rows if c["is_claim"]):
            seen = self._documents.rows.get(correction["key"], {})
            if document := correction["document"] or seen.get("document"):
                latest[document, correction["sentence"]] = int(correction["is_sound"])
        return [{"document": d, "claim": c, "label": label} for (d, c), label in latest.items()]


def _checked(row: Mapping[str, Any], where: str) -> ResultRow:
    """Return a user's correction in one form for both kinds, or raise InputError."""
    row = {str(name).strip().lower(): cell for name, cell in row.items()}
    supported = _TRUTHS.get(str(row.get("supported")).strip().lower())
    rejected = _TRUTHS.get(str(row.get("rejected")).strip().lower())
    names_sentence = row.get("id") not in (None, "") and isinstance(row.get("sentence"), str)
    if not names_sentence or (supported is None) == (rejected is None):
        raise InputError(
            f"{where} needs an id, a sentence, and true or false under supported or rejected."
        )
    row_id, sentence = str(row["id"]).strip(), one_line(row["sentence"])
    document = row.get("document")
    return {
        "id": row_id,
        "sentence": sentence,
        "key": digest([row_id, sentence]),
        "is_claim": supported is not None,
        "is_sound": not rejected if supported is None else supported,
        "document": document,
        "document_digest": row.get("document_digest") or (document and text_digest(str(document))),
    }


def uncorrected(row: ResultRow) -> ResultRow:
    """Return a row as it was before any correction."""
    added = ("uncorrected", "corrections")
    rest = {name: value for name, value in row.items() if name not in added}
    return rest | (row.get("uncorrected") or {})


def with_changes(row: ResultRow, changes: ResultRow, sentences: Iterable[str]) -> ResultRow:
    """Return a row with the changes that follow from correcting these sentences."""
    before = {name: row.get(name) for name in changes}
    return {**row, **changes, "corrections": list(sentences), "uncorrected": before}


def judged_sentences(row: ResultRow) -> list[ResultRow]:
    return [*(row.get(DETAILS) or ()), *(row.get(DRAFT_DETAILS) or ())]


def corrected_summary(row: ResultRow, verdicts: Mapping[str, bool]) -> ResultRow:
    """Return a summary's row with the user's verdicts in place of the checker's."""

    def is_overruled(sentence: ResultRow) -> bool:
        is_passed = sentence["support"] >= PASS_MARK
        return bool(verdicts.get(sentence["text"], is_passed) != is_passed)

    def corrected(sentence: ResultRow) -> ResultRow:
        if not is_overruled(sentence):
            return sentence
        return {**sentence, "support": float(verdicts[sentence["text"]]), "corrected": True}

    row = uncorrected(row)
    if not (overruled := [s["text"] for s in judged_sentences(row) if is_overruled(s)]):
        return row
    changes: ResultRow = {
        name: list(map(corrected, row[name])) for name in (DETAILS, DRAFT_DETAILS) if row.get(name)
    }
    supports = [sentence["support"] for sentence in changes.get(DRAFT_DETAILS) or changes[DETAILS]]
    changes["faithfulness"] = fmean(supports)
    changes["supported"] = 100 * fmean(support >= PASS_MARK for support in supports)
    changes["any_unsupported"] = 100.0 * (min(supports) < PASS_MARK)
    return with_changes(row, changes, dict.fromkeys(overruled))
