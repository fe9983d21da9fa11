"""What a judge of claims is, and the judges that need no training of ours."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from core.errors import ModelError
from core.faithfulness.facts import MissingFact
from core.faithfulness.source import Embed, Evidence, Source
from core.models.hardware import Hardware
from core.models.language_model import LABEL_TOKENS, RequestFailed, load_language_model
from core.models.names import ModelRef
from core.models.prompts import JUDGE
from core.signature import Signature
from core.text.cleaning import as_prose
from core.text.spans import Span

_SETTLED = 0.99
_ANSWERS = ("yes", "no")


@dataclass(frozen=True)
class Question:
    """A claim as a judge is asked about it."""

    claim: str
    before: str  # the sentence before, if the claim leans on it
    evidence: Evidence
    missing: Sequence[MissingFact]


class Judgement(NamedTuple):
    """A judge's answer about one claim."""

    support: float  # from 0 to 1
    doubtful: tuple[Span, ...] = ()  # the claim's least supported words


class Judge(ABC):
    """Says how far a source supports claims.

    Attributes:
        signature: The model and its settings.
        embed: The sentence encoder that finds its evidence, or None to go by shared words.
        at_once: How many claims to give it in one call.
    """

    signature: Signature
    embed: Embed | None = None
    at_once = 8

    @abstractmethod
    def verdicts(self, source: Source, questions: Sequence[Question]) -> list[Judgement]:
        """Return one verdict for each question."""


class EntailmentJudge(Judge):
    """Any classifier with a label named entailment, in fp32. Its probability is the support."""

    at_once = 1

    def __init__(self, name: str, location: str, hardware: Hardware) -> None:
        from core.models.classifier import load_entailment  # it imports transformers

        self.entailment = load_entailment(location, hardware.exact)
        model = Signature(model=name, revision=self.entailment.classifier.revision)
        self.signature = Signature(model, "fp32")

    def verdicts(self, source: Source, questions: Sequence[Question]) -> list[Judgement]:
        return [Judgement(self.probability(source, question)) for question in questions]

    def probability(self, source: Source, question: Question) -> float:
        """Return the highest probability that a part of the evidence entails the claim."""
        evidence, claim = question.evidence, as_prose(question.claim)
        readings = (evidence.sentences[:1], evidence.sentences[:2], evidence.context)
        highest = 0.0
        # Inference models learn from single sentences, and can miss even a copy in a long premise.
        for premise in dict.fromkeys(filter(None, map(source.prose, readings))):
            highest = max(highest, *self.entailment.probabilities([premise], [claim]))
            if highest > _SETTLED:
                break
        return highest


class ChatJudge(Judge):
    """A chat model or an endpoint, asked yes or no about each claim."""

    def __init__(self, ref: ModelRef, device: str, precision: str) -> None:
        self.model, self.prompt = load_language_model(ref, precision, device), JUDGE.choose(None)
        self.capacity = self.model.capacity(self.prompt, LABEL_TOKENS)
        self.signature = Signature(self.model.signature, prompt=self.prompt.signature)

    def verdicts(self, source: Source, questions: Sequence[Question]) -> list[Judgement]:
        prompts = [self._prompt(source, question) for question in questions]
        return list(self.model.map(self._ask, prompts))

    def _prompt(self, source: Source, question: Question) -> str:
        """Return the prompt, with the whole source if it fits, or else with the evidence."""
        claim = question.claim
        if question.before:
            claim += f'\n(It follows this sentence, which you need not judge: "{question.before}")'
        room, evidence = self.capacity - len(self.model.split(claim)), question.evidence
        readings = (source.text, source.prose(evidence.wide), source.prose(evidence.context))
        for text in readings:
            # No tokenizer makes a token of so many characters, so a book need not be split.
            if len(tokens := self.model.split(text[: 20 * self.capacity])) <= room:
                break
        document = text if len(tokens) <= room else "".join(tokens[: max(0, room)])
        return self.prompt.fill(document=document, claim=claim)

    def _ask(self, prompt: str) -> Judgement:
        answer = self.model.classify(prompt, _ANSWERS)
        if answer.label is None:
            reply = (answer.unlabelled_reply or "")[:80]
            raise RequestFailed(f"{self.model.ref.name} answered neither yes nor no: {reply!r}.")
        return Judgement(answer.probabilities["yes"])


class FunctionJudge(Judge):
    """A user's function, from a list of (evidence, claim) pairs to their supports."""

    def __init__(self, ref: ModelRef) -> None:
        self.ref, self.signature = ref, Signature(model=ref.name, revision=ref.code_revision)

    def verdicts(self, source: Source, questions: Sequence[Question]) -> list[Judgement]:
        supports = self.ref.call([(source.prose(q.evidence.wide), q.claim) for q in questions])
        if not (
            isinstance(supports, list | tuple)
            and len(supports) == len(questions)
            and all(isinstance(value, Real) and 0 <= float(value) <= 1 for value in supports)
        ):
            raise ModelError(
                f"{self.ref.name} must return a number from 0 to 1 for each (evidence, claim) pair."
            )
        return [Judgement(float(support)) for support in supports]


def weighted(weights: Mapping[str, float], signals: Mapping[str, float]) -> float:
    return sum(weight * signals[name] for name, weight in weights.items())


def sigmoid(odds: float) -> float:
    return 1 / (1 + math.exp(min(-odds, 700)))
