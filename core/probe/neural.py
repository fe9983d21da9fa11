"""The ways in which a pretrained model can judge an aspect."""

from collections.abc import Sequence
from typing import Any

from core.errors import ModelError
from core.models.classifier import Classifier, load_classifier
from core.models.hardware import exact_hardware
from core.models.heads import LABELS_FILE, classifies_tokens
from core.models.loading import NETWORK_TYPE, model_json
from core.models.names import ModelRef
from core.models.span_classifier import load_span_classifier
from core.probe.aspect_model import AspectModel, AspectQuery
from core.probe.aspects import POLARITIES, polarity_named
from core.probe.network_inputs import network_inputs
from core.signature import Signature
from core.text.spans import Span, surroundings

_REACH = 600  # characters on each side of the term, so that the model's window holds it
_HYPOTHESES = {"positive": "The {} is good.", "negative": "The {} is bad."}


def load_neural_model(ref: ModelRef, labels: Sequence[str], device: str) -> AspectModel:
    hardware = exact_hardware(device)
    if classifies_tokens(ref.location):
        return SpanModel(ref, load_span_classifier(ref.location, hardware), labels)
    pairs = load_classifier(ref.location, hardware)
    if pairs.exact.config.model_type == NETWORK_TYPE:
        return NetworkModel(ref, pairs, labels)
    if not labels and "entailment" in map(str.lower, pairs.labels):
        return EntailmentModel(ref, pairs)
    return PairModel(ref, pairs, labels)


class _TrainedModel(AspectModel):
    def __init__(self, ref: ModelRef, model: Any, labels: Sequence[str]) -> None:
        self.model, self.polarities = model, _polarities(ref.name, model.labels, labels)
        self.blind = bool(model_json(ref.location, LABELS_FILE).get("ignores_aspect"))
        named = Signature(model=ref.name, revision=model.revision)
        super().__init__(ref, Signature(named, labels=",".join(self.polarities)))


class SpanModel(_TrainedModel):
    """A token classifier, read on the term's tokens, or on all if it is blind to the aspect."""

    def _predict(self, questions: list[AspectQuery]) -> list[str]:
        if self.blind:
            questions = [(sentence, 0, len(sentence)) for sentence, _, _ in questions]
        texts, spans = zip(*map(_near_term, questions), strict=True)
        tables = self.model.classify(texts, [[span] for span in spans])
        if not all(table.sum() > 0 for table in tables):
            raise ModelError(f"{self.name} has no token for a term, or its window ends before it.")
        return [self.polarities[int(table.argmax())] for table in tables]


class PairModel(_TrainedModel):
    """A sequence classifier on the sentence and, unless it is blind to the aspect, the term."""

    def _predict(self, questions: list[AspectQuery]) -> list[str]:
        texts, spans = zip(*map(_near_term, questions), strict=True)
        table = self.model.classify(texts, None if self.blind else list(map(Span.of, spans, texts)))
        return [self.polarities[index] for index in table.argmax(-1).tolist()]


class NetworkModel(_TrainedModel):
    """One of the ARTS paper's networks."""

    def _predict(self, questions: list[AspectQuery]) -> list[str]:
        texts, spans = [q[0] for q in questions], [Span(*q[1:]) for q in questions]
        inputs = network_inputs(self.model.tokenizer, self.model.exact.config, texts, spans)
        table = self.model.probabilities(inputs, exact=True)
        return [self.polarities[index] for index in table.argmax(-1).tolist()]


class EntailmentModel(AspectModel):
    """Predicts zero-shot, by the likelier of two hypotheses, or neutral if neither holds."""

    def __init__(self, ref: ModelRef, model: Classifier) -> None:
        named = Signature(model=ref.name, revision=model.revision)
        super().__init__(ref, Signature(named, "zero-shot"))
        self.model = model

    def _predict(self, questions: list[AspectQuery]) -> list[str]:
        texts, spans = zip(*map(_near_term, questions), strict=True)
        terms = list(map(Span.of, spans, texts))
        label = [name.lower() for name in self.model.labels].index("entailment")
        good, bad = (
            self.model.classify(texts, list(map(pattern.format, terms)))[:, label].tolist()
            for pattern in _HYPOTHESES.values()
        )
        return [
            "neutral" if max(up, down) < 0.5 else "positive" if up > down else "negative"
            for up, down in zip(good, bad, strict=True)
        ]


def _near_term(question: AspectQuery) -> tuple[str, Span]:
    """Return the text around the term, and the term's span in that text."""
    sentence, start, end = question
    near = surroundings(sentence, Span(start, end), _REACH)
    return near.of(sentence), Span(start - near.start, end - near.start)


def _polarities(name: str, classes: Sequence[str], labels: Sequence[str]) -> list[str]:
    named = [polarity for polarity in map(polarity_named, labels or classes) if polarity]
    if len(named) != len(classes) or len(labels or classes) != len(classes):
        raise ModelError(
            f"The classes of {name} are {', '.join(classes[:6])}. Give the polarity of each in "
            f"order, as in --model-labels {','.join(POLARITIES)}."
        )
    return named
