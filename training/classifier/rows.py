"""A classifier run's settings, and the labelled rows that it learns from."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar

from core.attack.stored import StoredAttack, read_attacks
from core.data.records import read_records
from core.errors import InputError
from core.settings import check_settings, flag, one_of
from core.text.labels import plain_label, require_label
from core.text.spans import ends_a_sentence
from training.schedule import hold_out

log = logging.getLogger(__name__)

TrainingRow = TypeVar("TrainingRow")

KINDS = ("encoder", "word-lstm", "esim")
VECTORS = "sentence-transformers/all-MiniLM-L6-v2"
ON_WORDS = {"learning_rate": 2e-3, "epochs": 8}  # for a network that starts from word vectors

Vectors = Annotated[str, flag("For a network on words: a GloVe file, or a model's embeddings.")]

_MOST_HELD_OUT = 500


@dataclass(frozen=True, kw_only=True)
class FineTuning:
    """What every run that puts a head on an encoder has. Fields with a description are flags."""

    rates: ClassVar[tuple[float, float]] = (2e-3, 5e-5)  # the default with LoRA, and without

    model: Annotated[str, flag("An encoder: Hub id or folder.")]
    learning_rate: Annotated[float | None, flag("Default: by the kind and the rank.", ge=0)] = None
    lora_rank: Annotated[int, flag("0 trains all the weights.", ge=0)] = 8
    epochs: Annotated[int | None, flag("Passes over the rows. Default: by the kind.", ge=1)] = None
    batch_size: Annotated[int, flag("Rows in an update, over all processes.", ge=1)] = 32
    max_tokens: Annotated[int, flag("Longer texts are cut.", ge=8)] = 128
    limit: Annotated[int | None, flag("Use only the first N rows of each file.", ge=1)] = None
    sample: Annotated[int | None, flag("Use N rows of each file, drawn by --seed.", ge=1)] = None
    seed: Annotated[int, flag("Seeds the order, the head and the held-out rows.", ge=0)] = 0
    consistency: Annotated[
        float, flag("With --adversarial: how hard edited rows are held to their originals.", ge=0)
    ] = 0.0
    columns: Mapping[str, str | None] = field(default_factory=dict)
    encoding: Annotated[str | None, flag("The files' encoding, if it is guessed wrong.")] = None

    def __post_init__(self) -> None:
        check_settings(self)
        for name, usual in self.usual_values().items():
            object.__setattr__(self, name, getattr(self, name) or usual)

    def usual_values(self) -> dict[str, Any]:
        """Return the values of the settings that are not given."""
        return {"learning_rate": self.rates[not self.lora_rank], "epochs": 1}


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(FineTuning):
    data: str = ""
    validation_data: str | None = None
    adversarial: Annotated[str | None, flag("Add the successes in this result of an attack.")] = (
        None
    )
    model: Annotated[str, flag("An encoder.")] = "sentence-transformers/all-MiniLM-L6-v2"
    kind: Annotated[str, flag(f"One of {', '.join(KINDS)}."), one_of(KINDS)] = "encoder"
    vectors: Vectors = VECTORS

    def usual_values(self) -> dict[str, Any]:
        return super().usual_values() if self.kind == "encoder" else ON_WORDS


class LabelledText(NamedTuple):
    text: str
    text_pair: str | None
    label: str


class Paired(NamedTuple, Generic[TrainingRow]):
    """A row and an edited copy. Their first `shared` labels should get the same logits."""

    original: TrainingRow
    edited: TrainingRow
    shared: int = 1


def split_rows(
    settings: ClassifierSettings,
) -> tuple[list[LabelledText | Paired[LabelledText]], list[LabelledText], list[str]]:
    """Return training rows, validation rows and the labels' names."""
    rows = _read_labelled(settings.data, settings, settings.limit, settings.sample)
    rarest_first = reversed(Counter(row.label for row in rows).most_common())
    labels = sorted({plain_label(label): label for label, _ in rarest_first}.values())
    if len(labels) < 2 or len(labels) > len(rows) / 2:
        raise InputError(
            f"A classifier needs two or more labels, each on several rows, but {len(rows)} rows "
            f"have {len(labels)} labels."
        )
    if settings.validation_data:
        held_out = _read_labelled(settings.validation_data, settings)
    else:
        random.Random(settings.seed).shuffle(rows)
        held_out = rows[: min(_MOST_HELD_OUT, max(1, len(rows) // 10))]
    rows, held_out = hold_out(rows, held_out, lambda row: row[:2])
    edited = _attacked_rows(settings, rows, held_out)
    everything = (*rows, *held_out, *(pair.edited for pair in edited))
    if len({row.text_pair is None for row in everything}) > 1:
        raise InputError("Some of these files hold pairs of texts, and some single texts.")
    if settings.kind == "esim" and rows[0].text_pair is None:
        raise InputError("ESIM compares two texts, and these rows have one.")

    def renamed(row: LabelledText) -> LabelledText:
        return row._replace(label=labels[require_label(row.label, labels)])

    added: list[LabelledText | Paired[LabelledText]] = [
        Paired(renamed(original), renamed(copy)) if settings.consistency else renamed(copy)
        for original, copy, _ in edited
    ]
    return [*map(renamed, rows), *added], list(map(renamed, held_out)), labels


def _attacked_rows(
    settings: ClassifierSettings, rows: list[LabelledText], held_out: list[LabelledText]
) -> list[Paired[LabelledText]]:
    """Return the attacks that succeeded, and with a consistency loss those that failed too."""
    if not settings.adversarial:
        if settings.consistency:
            raise InputError("--consistency needs edited rows: add --adversarial.")
        return []
    unseen = {row[:2] for row in held_out}  # their edited copies would leak them into training
    attacks = [
        attack
        for attack in read_attacks(settings.adversarial)
        if not attack.problem
        if attack.original not in unseen
        if attack.success or (settings.consistency and attack.edited != attack.original)
    ]
    pairs = [
        Paired(LabelledText(*a.original, a.label), LabelledText(*a.edited, a.label))
        for a in attacks
    ]
    pairs += _counterweights(attacks, rows, random.Random(settings.seed))
    log.info("Adding %d adversarial rows.", len(pairs))
    return pairs


def _counterweights(
    attacks: list[StoredAttack], rows: list[LabelledText], chance: random.Random
) -> Iterator[Paired[LabelledText]]:
    """Yield each sentence or frame that an attack added, put on a row of each other label.

    An attack adds one only to the label that it pushes away from. A model that saw it
    there alone would take it for a sign of that label, and flip more often than before.
    """
    by_label = defaultdict(list)
    for row in rows:
        by_label[plain_label(row.label)].append(row)
    for attack in attacks:
        for label, label_rows in by_label.items():
            if label == plain_label(attack.label):
                continue
            if attack.frame:
                row = chance.choice(label_rows)
                framed = f"{attack.frame} {row.text[:1].lower()}{row.text[1:]}"
                yield Paired(row, row._replace(text=framed))
            if attack.added_sentence:
                row = chance.choice(label_rows)
                joint = " " if ends_a_sentence(body := row.text.rstrip()) else ". "
                yield Paired(row, row._replace(text=body + joint + attack.added_sentence))


def _read_labelled(
    source: str, settings: ClassifierSettings, limit: int | None = None, sample: int | None = None
) -> list[LabelledText]:
    records = read_records(
        source,
        required=("text", "label"),
        optional=("text_pair",),
        columns=settings.columns,
        limit=limit,
        sample=sample,
        seed=settings.seed,
        encoding=settings.encoding,
    )
    paired = any(record.text_pair for record in records)
    # Beside 1 alone, -1 is a class. Elsewhere it marks an unlabelled row, as in the Hub's SNLI.
    signed = {record.label for record in records} <= {"-1", "1", "+1", ""}
    rows = []
    for record in records:
        label, problem = (record.label or "").strip(), record.problem
        if label == "-1" and not signed:
            problem = problem or "The label is -1."
        if paired and not record.text_pair:
            problem = problem or "The second text is missing."
        if problem:
            log.warning("%s: %s", record.row_label, problem)
        else:
            rows.append(
                LabelledText(record.text or "", record.text_pair if paired else None, label)
            )
    return rows
