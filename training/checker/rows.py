"""A checker's settings, and its data: documents with claims that people or rules have labelled."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Annotated, Any, NamedTuple

from core.data.reader import read_table
from core.data.records import cell_text
from core.errors import InputError
from core.faithfulness.source import Source
from core.models.names import CHECKER_FILE, weights_of
from core.runs.corrections import Corrections
from core.settings import check_settings, flag
from core.text.claims import find_claims
from core.text.spans import Span, word_spans
from training.checker.dialogues import (
    choose_speakers,
    invent_dialogue,
    lay_out,
    reported,
    reporting_verb,
)
from training.checker.errors import ErrorMaker, LabelledClaim, falsified, names_in
from training.schedule import hold_out

_RULE_MADE = 0.13  # claims for each labelled one
_MOST_HELD_OUT = 200  # documents
_LOWER_CASED = 0.12  # of the rows, since many corpora and transcripts have no capitals
_SHORT_DOCUMENT = 200  # words
_AS_MEETINGS = 0.2  # of the short documents that name no speakers


@dataclass(frozen=True, kw_only=True)
class CheckerSettings:
    """What `summlab-train checker` takes. Fields with a description are flags."""

    data: Sequence[str] = ()
    validation_data: Sequence[str] = ()
    model: Annotated[str, flag("A DeBERTa-v3 entailment model, or a checker to go on from.")] = (
        "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
    )
    embedder: Annotated[str, flag("The sentence encoder that finds evidence by meaning.")] = (
        "sentence-transformers/all-MiniLM-L6-v2"
    )
    dialogues: Annotated[int, flag("Add so many invented dialogues.", ge=0)] = 70
    claims_a_document: Annotated[int, flag("Use at most so many labelled ones.", ge=2)] = 16
    learning_rate: Annotated[float, flag("The peak.", gt=0)] = 4e-4
    lora_rank: Annotated[int, flag("The adapter's rank.", ge=1)] = 8
    frozen_layers: Annotated[int, flag("Leave the lowest layers as they are.", ge=0)] = 14
    epochs: Annotated[int, flag("Passes over the claims.", ge=1)] = 1
    batch_size: Annotated[int, flag("Claims in an update, over all processes.", ge=1)] = 8
    stop_after: Annotated[int, flag("End after so many updates; 0 for all.", ge=0)] = 0
    precision: Annotated[str, flag("Of the frozen weights: auto, fp32, bf16 or int8.")] = "auto"
    limit: Annotated[int | None, flag("Use only the first N rows of each file.", ge=1)] = None
    sample: Annotated[int | None, flag("Use N rows of each file, drawn by --seed.", ge=1)] = None
    seed: Annotated[int, flag("Seeds the order and the claims made by rule.", ge=0)] = 0

    def __post_init__(self) -> None:
        check_settings(self)


class LabelledSummary(NamedTuple):
    """A row of a file."""

    text: str
    supported: bool
    wrong: list[Span] | None  # None where the faults were not marked
    original: str  # the true summary that this one is an edit of, if that is known


class Labelled(NamedTuple):
    """A document with labelled sentences, and the labelled summaries that they came from."""

    file: str
    document: str
    examples: list[LabelledClaim]
    summaries: list[LabelledSummary]


class Reading(NamedTuple):
    """A training row: a claim, with the evidence that the check would give it."""

    evidence: str
    example: LabelledClaim


def earlier_checker(settings: CheckerSettings) -> str | None:
    """Return the folder of the checker that training goes on from, if the model is one."""
    folder = weights_of(settings.model, "checker")
    return folder if Path(folder, CHECKER_FILE).is_file() else None


def split_documents(settings: CheckerSettings) -> tuple[list[Labelled], list[Labelled]]:
    """Return the documents to train on, and others to calibrate on.

    Raises:
        InputError: A row cannot be used, or the held-out claims are all true or all false.
    """
    amounts = settings.limit, settings.sample, settings.seed
    documents, given = (
        [document for file in files for document in read_labelled(file, *amounts)]
        for files in (settings.data, settings.validation_data)
    )
    if not given and earlier_checker(settings):
        return documents, []  # It keeps its calibration, which rests on far more claims.
    count = min(_MOST_HELD_OUT, len(documents) // 10)
    validation: list[Labelled] | int = given or count
    training, held_out = hold_out(documents, validation, lambda row: row.document, settings.seed)
    if len({example.supported for row in held_out for example in row.examples}) < 2:
        raise InputError("Calibration needs true and false claims: give more, or --validation.")
    return training, held_out


def read_labelled(
    file: str, limit: int | None = None, sample: int | None = None, seed: int = 0
) -> list[Labelled]:
    """Return the documents of a table of document, claim and label, or of a file of corrections."""
    table = read_table(file, limit=limit, sample=sample, seed=seed)
    if "sentence" in table.columns and "claim" not in table.columns:
        if not (claims := Corrections(file).claims()):
            raise InputError(
                f"No correction in {file} has a known document: use it in a run first."
            )
        table = read_table(claims, limit=limit, sample=sample, seed=seed)
    by_document = defaultdict(list)
    for number, row in table.numbered():
        cells, row_label = row.values, f"{file}, row {number}"
        document, claim, label = (
            cell_text(cells.get(n)) or "" for n in ("document", "claim", "label")
        )
        label = label.strip().lower().removesuffix(".0")
        if row.problem or not (word_spans(document) and word_spans(claim)):
            raise InputError(f"{row_label}: {row.problem or 'it needs a document and a claim.'}")
        if label not in ("0", "1", "false", "true"):
            raise InputError(f"{row_label}: the label must be 1 for supported or 0, not {label!r}.")
        wrong = _spans(cells.get("unsupported"), row_label)
        original = cell_text(cells.get("original"))
        summary = LabelledSummary(claim, label in ("1", "true"), wrong, original or "")
        by_document[document].append(summary)
    return [
        Labelled(file, document, list(dict.fromkeys(_sentences(summaries))), summaries)
        for document, summaries in by_document.items()
    ]


def _spans(cell: Any, row_label: str) -> list[Span] | None:
    try:
        cell = json.loads(cell or "null") if isinstance(cell, str) else cell  # as a CSV holds it
        return None if cell is None else [Span(int(start), int(end)) for start, end in cell]
    except (TypeError, ValueError):
        raise InputError(f"{row_label}: unsupported must be a list such as [[0, 12]].") from None


def _sentences(summaries: Sequence[LabelledSummary]) -> Iterator[LabelledClaim]:
    """Yield the sentences whose label follows from their summary's."""
    first_true = next((summary.text for summary in summaries if summary.supported), "")
    for summary in summaries:
        claims = find_claims(summary.text)
        if summary.supported or summary.wrong:
            for claim in claims:
                start, end = claim.span
                marks = filter(claim.span.overlaps, summary.wrong or ())
                wrong = tuple(Span(max(a, start) - start, min(b, end) - start) for a, b in marks)
                yield LabelledClaim(claim.text, not wrong, wrong, claim.before)
            continue
        # Where one sentence differs from a true summary's, the fault is in the words that differ.
        original = [claim.text for claim in find_claims(summary.original or first_true)]
        added = [claim for claim in claims if claim.text not in original]
        lost = set(original) - {claim.text for claim in claims}
        if len(added) == len(lost) == 1:
            yield falsified(lost.pop(), added[0].text, added[0].before)
        elif len(claims) == 1:
            yield LabelledClaim(claims[0].text, False)


def training_rows(documents: Sequence[Labelled], settings: CheckerSettings) -> list[Reading]:
    """Return the labelled claims, with errors made by rule and with invented dialogues."""
    chance = Random(settings.seed)
    names = [name for labelled in documents for name in names_in(labelled.document[:300])]
    pairs = []
    for labelled in documents:
        source, size = Source(labelled.document), len(labelled.document.split())
        maker = ErrorMaker([source.prose([span]) for span in source.sentences], names, chance)
        examples = _balanced(labelled.examples, settings.claims_a_document, chance)
        is_prose = not any(map(source.speaker, source.sentences))
        if is_prose and size < _SHORT_DOCUMENT and chance.random() < _AS_MEETINGS:
            pairs.append(_as_meeting(maker, examples, chance))
            continue
        if not is_prose:  # The rules would take a speaker's turn for a statement of fact.
            pairs.append((labelled.document, examples))
            continue
        rule_made = int(_RULE_MADE * len(examples) + chance.random())
        # Errors in freely worded sentences too, or only copies would be read closely.
        true = [example for example in examples if example.supported]
        for example in chance.sample(true, int(len(true) * _RULE_MADE / 2 + chance.random())):
            examples += filter(None, [maker.corrupted(example.text, example.before)])
        pairs.append((labelled.document, examples + maker.claims(rule_made)))
    pairs += [invent_dialogue(chance) for _ in range(settings.dialogues)]
    return [row for pair in pairs for row in readings(*_recased(*pair, chance))]


def readings(document: str, examples: Sequence[LabelledClaim]) -> list[Reading]:
    """Pair each claim with its evidence, found by words alone, as embedding would take minutes."""
    source = Source(document)
    return [Reading(source.prose(source.evidence(claim.text).wide), claim) for claim in examples]


def _balanced(examples: Sequence[LabelledClaim], most: int, chance: Random) -> list[LabelledClaim]:
    mixed = chance.sample(examples, len(examples))
    false = [example for example in mixed if not example.supported][: most // 2]
    return false + [example for example in mixed if example.supported][: most - len(false)]


def _as_meeting(
    maker: ErrorMaker, examples: Sequence[LabelledClaim], chance: Random
) -> tuple[str, list[LabelledClaim]]:
    """Share a document among speakers, and attribute each claim to the right or a wrong one."""
    cast = choose_speakers(chance, 3, roles=True)
    turns, speaker = [], cast[0]
    for sentence in maker.sentences:
        speaker = chance.choice(cast) if chance.random() < 0.5 else speaker
        turns.append((speaker, sentence))
    document = lay_out(turns, "meeting", chance)
    source, made = Source(document), []
    copies = [
        LabelledClaim(maker.shortened(sentence), True)
        for sentence in chance.sample(maker.usable, min(2, len(maker.usable)))
    ]
    for example in (*examples, *copies):
        labels = {source.speaker(span) for span in source.evidence(example.text).sentences}
        if len(said := [member for member in cast if member.label in labels]) != 1:
            made.append(example)
            continue
        verb, other = reporting_verb(chance), chance.choice([o for o in cast if o not in said])
        right = reported(said[0], example.text, verb)
        if example.supported and chance.random() < 0.4:
            made.append(
                falsified(
                    right, reported(other._replace(pronoun=said[0].pronoun), example.text, verb)
                )
            )
        else:
            made.append(LabelledClaim(right, example.supported))
    return document, made


def _recased(
    document: str, examples: list[LabelledClaim], chance: Random
) -> tuple[str, list[LabelledClaim]]:
    if chance.random() > _LOWER_CASED:
        return document, examples
    if chance.random() < 0.7:
        examples = [
            example._replace(text=example.text.capitalize(), before=example.before.capitalize())
            for example in examples
        ]
    return document.lower() if chance.random() < 0.7 else document, examples
