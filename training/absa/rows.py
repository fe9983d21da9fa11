"""An aspect run's settings, and its sentences with labelled spans."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from core.data.table import draw
from core.errors import InputError
from core.probe.aspects import Aspect
from core.probe.generation import completed_aspects, probe_aspect
from core.probe.reading import Target, aspects_by_sentence, read_targets
from core.probe.rules.phrases import build_phrase_book
from core.probe.rules.strategies import ProbeOptions
from core.probe.tagger import NOTHING, OPINION, marked
from core.settings import flag, one_of
from core.text.spans import Span, word_spans
from training.classifier.rows import FineTuning
from training.schedule import hold_out

log = logging.getLogger(__name__)

KINDS = ("aspect", "sentence-only", "tagger")

Sentences = Mapping[str, Sequence[Aspect]]
Split = tuple[Sentences, Sentences]  # for training, and for validation

_MOST_HELD_OUT = 300


@dataclass(frozen=True, kw_only=True)
class AspectSettings(FineTuning):
    rates = (7e-4, 3e-5)

    data: Sequence[str] = ()
    kind: Annotated[str, flag(f"One of {', '.join(KINDS)}."), one_of(KINDS)] = "aspect"
    validation_data: Sequence[str] = ()
    mams: Annotated[str | None, flag("Add this file's sentences, such as MAMS's, unprobed.")] = None
    probes: int = 0  # for each training sentence
    tagger: Annotated[str, flag("Finds opinions for the probes.")] = "tagger"
    label_map: Mapping[str, str] = field(default_factory=dict)
    model: Annotated[str, flag("An encoder.")] = "cross-encoder/nli-deberta-v3-base"
    batch_size: Annotated[int, flag("Sentences in an update.", ge=1)] = 16
    frozen_layers: Annotated[int, flag("Leave the lowest N layers, which is quicker.", ge=0)] = 0
    dropout: Annotated[float, flag("The encoder's.", ge=0, le=0.9)] = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind == "tagger" and self.probes:
            raise InputError("A tagger cannot train on probes, which have no opinion spans.")


class Marked(NamedTuple):
    text: str
    labels: tuple[tuple[Span, str], ...]


def split_sentences(settings: AspectSettings) -> Split:
    sentences = list(_read_sentences(settings.data, settings).items())
    validation: list | int = min(_MOST_HELD_OUT, len(sentences) // 10)
    if settings.validation_data:
        validation = list(_read_sentences(settings.validation_data, settings, whole=True).items())
    training, held_out = map(dict, hold_out(sentences, validation, lambda s: s[0], settings.seed))
    if settings.kind == "tagger" and not any(a.opinions for s in training.values() for a in s):
        raise InputError("A tagger needs opinion spans, and these files have none.")
    return training, held_out


def training_rows(
    settings: AspectSettings, split: Split, device: str
) -> tuple[list[Marked], list[Marked]]:
    """Training and validation rows. Only training gains the probes and the second set."""
    sentences, held_out = split
    probes = dict(_probes(sentences, settings, device)) if settings.probes else {}
    more = _read_sentences([settings.mams], settings) if settings.mams else {}
    training = {t: a for t, a in {**more, **probes, **sentences}.items() if t not in held_out}
    log.info("%d sentences, %d of them probes.", len(training), len(probes))
    return _rows(training, settings.kind), _rows(held_out, settings.kind)


def _read_sentences(
    sources: Sequence[str], settings: AspectSettings, whole: bool = False
) -> Sentences:
    limit, sample = (None, None) if whole else (settings.limit, settings.sample)
    targets: list[Target] = []
    for source in sources:
        read = read_targets(
            source, required=("term", "polarity"), columns=settings.columns,
            label_map=settings.label_map, limit=limit, encoding=settings.encoding,
        )  # fmt: skip
        for target in read:
            if target.problem:
                log.warning("%s, %s: %s", source, target.place.lower(), target.problem)
        targets += draw(read, sample, settings.seed)
    return aspects_by_sentence(targets)


def _probes(
    sentences: Sentences, settings: AspectSettings, device: str
) -> Iterator[tuple[str, Sequence[Aspect]]]:
    """Every aspect of a probe whose polarity is known gets a label, and not the target alone."""
    options = ProbeOptions(tagger=settings.tagger, seed=settings.seed, combined=True)
    known = completed_aspects(sentences, options.tagger, device)
    book = build_phrase_book(known)
    for sentence, given in sentences.items():
        made = [
            probe
            for aspect in given
            for probe in probe_aspect(sentence, aspect.span, known[sentence], book, options).probes
            if probe.edits
        ]
        # AddDiff is always possible, so an even draw over probes would crowd out the reversals.
        chance = random.Random(f"{settings.seed} {sentence!a}")
        chance.shuffle(made)
        by_strategy = list({probe.strategy: probe for probe in made}.values())
        for probe in chance.sample(by_strategy, min(settings.probes, len(by_strategy))):
            yield probe.sentence, [a for a in (probe.target, *probe.others) if a.polarity]


def _rows(sentences: Sentences, kind: str) -> list[Marked]:
    if kind == "tagger":
        return [row for text, aspects in sentences.items() for row in _tagger_rows(text, aspects)]
    whole = kind == "sentence-only"
    return [
        Marked(
            text,
            tuple((Span(0, len(text)) if whole else a.span, a.polarity or "") for a in aspects),
        )
        for text, aspects in sentences.items()
    ]


def _tagger_rows(sentence: str, aspects: Sequence[Aspect]) -> Iterator[Marked]:
    """The plain sentence teaches aspects. With an aspect marked, it teaches its opinions."""
    words = word_spans(sentence)
    polarities = (
        next((a.polarity or NOTHING for a in aspects if a.span.overlaps(word)), NOTHING)
        for word in words
    )
    yield Marked(sentence, tuple(zip(words, polarities, strict=True)))
    for aspect in aspects:
        if aspect.opinions:
            text, places = marked(sentence, aspect.span, words)
            tags = (
                OPINION if any(map(w.overlaps, aspect.opinion_spans)) else NOTHING for w in words
            )
            yield Marked(text, tuple(zip(places, tags, strict=True)))
