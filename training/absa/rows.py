"""An aspect run's settings, and its sentences with labelled spans."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Annotated, Any, NamedTuple

from core.data.table import draw
from core.errors import InputError
from core.probe.aspects import OPPOSITE, Aspect
from core.probe.generation import completed_aspects, original_of, probe_maker
from core.probe.probes import Probe, ProbeOptions, carried_over
from core.probe.reading import Target, aspects_by_sentence, read_targets
from core.probe.rules.negation import is_negator
from core.probe.rules.scope import share_an_opinion
from core.probe.rules.tokens import Tokens
from core.probe.tagger import NOTHING, OPINION, marked
from core.settings import flag, one_of
from core.text.edits import Edit, apply_edits
from core.text.spans import Span, word_spans
from training.classifier.rows import ON_WORDS, VECTORS, FineTuning, Paired, Vectors
from training.schedule import hold_out

log = logging.getLogger(__name__)


class AspectModelKind(NamedTuple):
    """`reads` names its learner in learner.py. `usual` has its defaults."""

    reads: str
    usual: Mapping[str, Any]
    is_blind: bool = False  # to the aspect


_OURS = {"model": "cross-encoder/nli-deberta-v3-base"}
_BERT = {"model": "google-bert/bert-base-uncased", "epochs": 3}

KINDS = {
    "aspect": AspectModelKind("spans", _OURS),
    "sentence-only": AspectModelKind("spans", _OURS, is_blind=True),
    "tagger": AspectModelKind("spans", _OURS),
    **dict.fromkeys(
        ("memnet", "gated-cnn", "att-lstm", "td-lstm", "gcn"), AspectModelKind("words", ON_WORDS)
    ),
    "bert-sent": AspectModelKind("pairs", _BERT, is_blind=True),
    "caps-bert": AspectModelKind("states", {**_BERT, "learning_rate": 5e-5}),
    "bert": AspectModelKind("pairs", _BERT),
    "bert-pt": AspectModelKind("pairs", {**_BERT, "model": "activebus/BERT-PT_rest"}),
}

Sentences = Mapping[str, Sequence[Aspect]]
SentenceSplit = tuple[Sentences, Sentences]  # for training, and for validation

_MOST_HELD_OUT = 300


@dataclass(frozen=True, kw_only=True)
class AspectSettings(FineTuning):
    rates = (7e-4, 3e-5)

    data: Sequence[str] = ()
    kind: Annotated[str, flag(f"One of {', '.join(KINDS)}."), one_of(KINDS)] = "aspect"
    validation_data: Sequence[str] = ()
    unprobed: Sequence[str] = ()
    probes: int = 0  # for each training sentence
    tagger: Annotated[str, flag("Finds opinions for the probes.")] = "tagger"
    label_map: Mapping[str, str] = field(default_factory=dict)
    model: Annotated[str, flag("An encoder. Default: by the kind.")] = ""
    vectors: Vectors = VECTORS
    parser: Annotated[str | None, flag("For gcn: a spaCy pipeline, or a .conllu file.")] = None
    batch_size: Annotated[int, flag("Sentences in an update.", ge=1)] = 16
    frozen_layers: Annotated[int, flag("Leave the lowest N layers, which is quicker.", ge=0)] = 0
    dropout: Annotated[float, flag("The encoder's.", ge=0, le=0.9)] = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind == "tagger" and self.probes:
            raise InputError("A tagger cannot train on probes, which have no opinion spans.")
        if (self.kind == "gcn") != bool(self.parser):
            raise InputError("--kind gcn needs --parser, and no other kind takes one.")

    def usual_values(self) -> dict[str, Any]:
        return {**super().usual_values(), **KINDS[self.kind].usual}


class Marked(NamedTuple):
    text: str
    labels: tuple[tuple[Span, str], ...]


def split_sentences(settings: AspectSettings) -> SentenceSplit:
    if settings.consistency and not settings.probes:
        raise InputError("--consistency needs probes: add --adversarial.")
    sentences = list(_read_sentences(settings.data, settings).items())
    validation: list | int = min(_MOST_HELD_OUT, len(sentences) // 10)
    if settings.validation_data:
        validation = list(_read_sentences(settings.validation_data, settings, whole=True).items())
    training, held_out = map(dict, hold_out(sentences, validation, lambda s: s[0], settings.seed))
    if settings.kind == "tagger" and not any(a.opinions for s in training.values() for a in s):
        raise InputError("A tagger needs opinion spans, and these files have none.")
    return training, held_out


def training_rows(
    settings: AspectSettings, split: SentenceSplit, device: str
) -> tuple[list[Marked | Paired[Marked]], list[Marked]]:
    """Return training and validation rows. Only training gains probes and unprobed sets."""
    sentences, held_out = split
    made = _probes(sentences, settings, device) if settings.probes else ()
    probes = {
        probe.sentence: (original, probe)
        for original, probe in made
        if probe.sentence not in held_out and probe.sentence not in sentences
    }
    more = _read_sentences(settings.unprobed, settings)
    steady = [
        (original, probe)
        for original, probe in probes.values()
        if settings.consistency and probe.strategy in ("revnon", "adddiff")
    ]
    paired = {probe.sentence for pair in steady for probe in pair}
    labelled = {text: _labelled(probe) for text, (_, probe) in probes.items()}
    training = {t: a for t, a in {**more, **labelled, **sentences}.items() if t not in held_out}
    log.info("%d sentences, %d of them probes.", len(training), len(probes))
    alone = _rows({t: a for t, a in training.items() if t not in paired}, settings.kind)
    pairs = [_pair(original, probe, settings.kind) for original, probe in steady]
    return [*alone, *pairs], _rows(held_out, settings.kind)


def _read_sentences(
    sources: Sequence[str], settings: AspectSettings, whole: bool = False
) -> Sentences:
    limit, sample = (None, None) if whole else (settings.limit, settings.sample)
    targets: list[Target] = []
    for source in sources:
        read = read_targets(
            source,
            required=("term", "polarity"),
            columns=settings.columns,
            label_map=settings.label_map,
            limit=limit,
            encoding=settings.encoding,
        )
        for target in read:
            if target.problem:
                log.warning("%s, %s: %s", source, target.row_label.lower(), target.problem)
        targets += draw(read, sample, settings.seed)
    return aspects_by_sentence(targets)


def _probes(
    sentences: Sentences, settings: AspectSettings, device: str
) -> Iterator[tuple[Probe, Probe]]:
    """Yield originals with their probes. A writer or a check would take longer than training."""
    options = ProbeOptions(tagger=settings.tagger, seed=settings.seed, combined=True, check=False)
    known = completed_aspects(sentences, options.tagger, device)
    originals = [original_of(s, a.span, known[s]) for s, given in sentences.items() for a in given]
    sets = probe_maker(known, options, device).probe_all(originals)
    for sentence, probe_sets in groupby(sets, lambda made: made.probes[0].sentence):
        made = [
            (original, probe)
            for original, *probes in (one.probes for one in probe_sets)
            for probe in (*probes, *_negated(original))
        ]
        # AddDiff is the commonest probe, so an even draw over probes would crowd out the reversals.
        chance = random.Random(f"{settings.seed} {sentence!a}")
        chance.shuffle(made)
        by_strategy = list({pair[1].strategy: pair for pair in made}.values())
        yield from chance.sample(by_strategy, min(settings.probes, len(by_strategy)))


def _negated(original: Probe) -> Iterator[Probe]:
    """Yield probes with a bare "not" before each opinion, which our reversals seldom show."""
    target, spans = original.target, original.target.opinion_spans
    has_negator = any(map(is_negator, Tokens.of(original.sentence).lowered))
    if target.polarity not in OPPOSITE or not spans or has_negator:
        return
    if any(map(target.span.overlaps, spans)) or any(a.overlaps(b) for a, b in pairwise(spans)):
        return
    edits = tuple(Edit(span.start, span.start, "", "not ") for span in spans)
    apart = [other for other in original.others if not share_an_opinion(other, target)]
    flipped, *others = carried_over(
        [replace(target, polarity=OPPOSITE[target.polarity]), *apart], edits
    )
    yield Probe("negated", apply_edits(original.sentence, edits), flipped, edits, tuple(others))


def _labelled(probe: Probe) -> list[Aspect]:
    """Return every aspect of a probe whose polarity is known, and not the target alone."""
    return [aspect for aspect in probe.aspects if aspect.polarity]


def _pair(original: Probe, probe: Probe, kind: str) -> Paired[Marked]:
    """Pair a probe with its original. AddDiff keeps every label, and RevNon the target's."""
    first, second = (_rows({p.sentence: _labelled(p)}, kind)[0] for p in (original, probe))
    return Paired(first, second, len(first.labels) if probe.strategy == "adddiff" else 1)


def _rows(sentences: Sentences, kind: str) -> list[Marked]:
    if kind == "tagger":
        return [row for text, aspects in sentences.items() for row in _tagger_rows(text, aspects)]
    if KINDS[kind].reads != "spans":  # the others are told one aspect at a time
        pairs = ((text, aspect) for text, aspects in sentences.items() for aspect in aspects)
        return [Marked(text, ((a.span, a.polarity or ""),)) for text, a in pairs]
    whole = KINDS[kind].is_blind
    return [
        Marked(
            text,
            tuple((Span(0, len(text)) if whole else a.span, a.polarity or "") for a in aspects),
        )
        for text, aspects in sentences.items()
    ]


def _tagger_rows(sentence: str, aspects: Sequence[Aspect]) -> Iterator[Marked]:
    """Yield the plain sentence, to teach aspects, and each marked aspect, to teach opinions."""
    words = word_spans(sentence)
    polarities = (
        next((a.polarity or NOTHING for a in aspects if a.span.overlaps(word)), NOTHING)
        for word in words
    )
    yield Marked(sentence, tuple(zip(words, polarities, strict=True)))
    for aspect in aspects:
        if aspect.opinions:
            text, spans = marked(sentence, aspect.span, words)
            tags = (
                OPINION if any(map(w.overlaps, aspect.opinion_spans)) else NOTHING for w in words
            )
            yield Marked(text, tuple(zip(spans, tags, strict=True)))
