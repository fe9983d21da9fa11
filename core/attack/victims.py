"""Classifiers as victims, and loading any victim by name."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from core.errors import InputError, ModelError
from core.models.language_model import (
    LABEL_TOKENS,
    LanguageModel,
    Verdict,
    announcements,
    load_language_model,
)
from core.models.names import ModelName, ModelRef, resolve
from core.models.prompts import CLASSIFY, Prompt, refuse_prompt
from core.signature import Signature
from core.summarize.loading import load_summarizer
from core.summarize.summarizer import Summarizer
from core.text.edits import Edit, apply_edits
from core.text.labels import find_label, label_in_reply
from core.text.spans import Span

TASKS = ("auto", "classify", "summarize")


@dataclass(frozen=True)
class Context:
    """What stands beside the attacked text: nothing, or the other half of a pair."""

    other: str | None = None
    side: str | None = None  # of the attacked text

    def arrange(self, texts: Sequence[str]) -> tuple[Sequence[str], Sequence[str] | None]:
        """First and second texts, in the victim's order."""
        if self.other is None:
            return texts, None
        others = [self.other] * len(texts)
        return (others, texts) if self.side == "hypothesis" else (texts, others)


class Victim(ABC):
    """A classifier under attack. Get one from `load_victim`. Threads may share it."""

    language_model: LanguageModel | None = None  # for one that is prompted

    def __init__(self, ref: ModelRef, labels: Sequence[str]) -> None:
        self.ref, self.name, self.labels = ref, ref.name, tuple(map(str, labels))

    @property
    @abstractmethod
    def signature(self) -> Signature:
        """Everything that decides this victim's answers, on one line."""

    def predict(self, text: str, text_pair: str | None = None) -> dict[str, float]:
        """Each label's probability for a text or a pair of texts, in full precision."""
        return dict(self.query([text], Context(text_pair, "premise"), exact=True)[0].probabilities)

    @abstractmethod
    def query(self, texts: Sequence[str], context: Context, exact: bool) -> list[Verdict]:
        """For attacks: the answer to each text. Unless `exact`, a lower precision will do."""

    def query_masked(self, text: str, words: Sequence[Span], context: Context) -> list[Verdict]:
        """For attacks: the answers with each word masked in turn."""
        texts = [apply_edits(text, [Edit(*word, word.of(text), "[MASK]")]) for word in words]
        return self.query(texts, context, exact=False)

    def characters_read(self, text: str, context: Context) -> int:
        """For attacks: how much of the text fits the model's window."""
        return len(text)

    def batch_size(self, text: str) -> int:
        """For attacks. It is small, since the queries that follow a flip are wasted."""
        return 8

    def _verdicts(self, probabilities: Any) -> list[Verdict]:
        return [Verdict(dict(zip(self.labels, row, strict=True))) for row in probabilities.tolist()]


class FunctionVictim(Victim):
    expected_labels: tuple[str, ...] = ()  # the data's, for a function that gives only labels

    @property
    def signature(self) -> Signature:
        return Signature(victim=self.ref.name, revision=self.ref.code_revision)

    def query(self, texts: Sequence[str], context: Context, exact: bool) -> list[Verdict]:
        firsts, seconds = context.arrange(texts)
        inputs = list(firsts if seconds is None else zip(firsts, seconds, strict=True))
        answer = self.ref.call(inputs)
        answer = (
            list(answer) if isinstance(answer, Iterable) and not isinstance(answer, str) else []
        )
        if len(answer) == len(texts) and all(isinstance(a, str | Integral | None) for a in answer):
            return list(map(self._label_verdict, answer))
        scores = self._as_matrix(answer, len(texts))
        if (scores >= 0).all() and np.allclose(scores.sum(1), 1, atol=1e-2):
            return self._verdicts(scores)
        weights = np.exp(scores - scores.max(1, keepdims=True))  # they are logits
        return self._verdicts(weights / weights.sum(1, keepdims=True))

    def _label_verdict(self, answer: object) -> Verdict:
        text, labels = "" if answer is None else str(answer), self.labels or self.expected_labels
        if not labels:
            return Verdict({text: 1.0} if text else {}, False, None if text else text)
        index = find_label(text, labels)
        if index is None and type(answer) is int and 0 <= answer < len(self.labels):
            index = answer  # the number of a class, in the order in which the user named them
        label = label_in_reply(text, labels) if index is None else labels[index]
        return Verdict(
            {name: float(name == label) for name in labels}, False, None if label else text
        )

    def _as_matrix(self, rows: list[Any], count: int) -> np.ndarray:
        labels = self.labels
        try:
            if isinstance(rows[0], Mapping):
                named = [{str(label): score for label, score in row.items()} for row in rows]
                labels = labels or tuple(named[0])
                rows = [[row[label] for label in labels] for row in named]
            scores = np.array(rows, dtype=np.float64)
            labels = labels or tuple(map(str, range(scores.shape[1])))
            sound = scores.shape == (count, len(labels)) and np.isfinite(scores).all()
        except (IndexError, KeyError, TypeError, ValueError):
            sound = False
        if not sound or len(labels) < 2:
            raise ModelError(
                f"{self.name} must return, for each text, a label or else a finite score for each "
                "of two or more labels: as a list, or as a dictionary by label."
            )
        self.labels = labels
        return scores


class PromptedVictim(Victim):
    """A chat model or an endpoint, asked for one of the labels."""

    language_model: LanguageModel

    def __init__(
        self, ref: ModelRef, labels: Sequence[str], precision: str, device: str, prompt: str | None
    ) -> None:
        super().__init__(ref, labels)
        if len({label.casefold() for label in self.labels}) < max(2, len(self.labels)):
            raise InputError(
                f"Name two or more distinct classes for {ref.name}, as in --labels a,b."
            )
        self.prompt = Prompt(CLASSIFY.choose(prompt).fill(labels=", ".join(self.labels)))
        self.language_model = load_language_model(ref, precision, device)

    @property
    def signature(self) -> Signature:
        model = self.language_model.signature.of_victim()
        return Signature(model, labels=",".join(self.labels), prompt=self.prompt.signature)

    def query(self, texts: Sequence[str], context: Context, exact: bool) -> list[Verdict]:
        def classify(text: str) -> Verdict:
            (first,), second = context.arrange([text[: self.characters_read(text, context)]])
            both = f"{first}\nSecond text: {second[0]}" if second else first
            return self.language_model.classify(self.prompt.fill(text=both), self.labels)

        return list(self.language_model.map(classify, texts))

    def characters_read(self, text: str, context: Context) -> int:
        model = self.language_model
        left = model.capacity(self.prompt, LABEL_TOKENS) - len(model.split(context.other or ""))
        return len("".join(model.split(text)[: max(1, left)]))

    def batch_size(self, text: str) -> int:
        return self.language_model.concurrency


def load_victim(
    model: ModelName | Victim,
    *,
    labels: Sequence[str] = (),
    precision: str = "auto",
    device: str = "auto",
    prompt: str | None = None,
) -> Victim:
    """Load a classifier to attack.

    Args:
        model: A name from docs/models.md, or a function over a list of texts.
        labels: The classes of a model that names none.
        precision: That of the search. Verdicts are always confirmed in fp32.
        prompt: A chat model's instruction, in which {text} and {labels} are filled in.

    Raises:
        InputError: The name is empty, or `labels` does not fit the model.
        ModelError: The model cannot be found, or is no classifier.
    """
    if isinstance(model, Victim) and not (labels or prompt):
        return model
    if isinstance(model, Victim):
        labels, model = labels or model.labels, model.ref
    ref = resolve(model, "victim", "summarizer")
    if ref.is_language_model:
        return PromptedVictim(ref, labels, precision, device, prompt)
    refuse_prompt(ref, prompt)
    if ref.kind == "function":
        return FunctionVictim(ref, labels)
    if labels:
        raise InputError(f"{ref.name} names its own labels, so give none.")
    from core.attack.model_victim import ModelVictim  # torch takes seconds to import

    return ModelVictim(ref, precision, device)


def victim_task(model: ModelName | Victim | Summarizer, task: str, labels: Sequence[str]) -> str:
    """classify or summarize. It is auto if the model could do either, so its data must tell."""
    if task not in TASKS:
        raise InputError(f"The task is one of {', '.join(TASKS)}, not {task!r}.")
    if task != "auto" and not isinstance(model, Victim | Summarizer):
        return task
    if isinstance(model, Victim | Summarizer):
        return "classify" if isinstance(model, Victim) else "summarize"
    ref = resolve(model, "victim", "summarizer")
    if ref.kind in ("lead", "extractor", "network", "seq2seq"):
        return "summarize"
    return "classify" if labels or callable(model) or ref.kind == "encoder" else "auto"


def load_any_victim(
    model: ModelName | Victim | Summarizer,
    text: str,
    task: str = "auto",
    labels: Sequence[str] = (),
    data_labels: Sequence[str] = (),
    **settings: Any,
) -> Victim | Summarizer:
    """A classifier or a summarizer, for data with these labels of which `text` is an example."""
    task = victim_task(model, task, labels or data_labels)
    if isinstance(model, Summarizer):
        return load_summarizer(model, **settings)
    ref = model.ref if isinstance(model, Victim) else resolve(model, "victim", "summarizer")
    if task == "auto":
        task = "summarize" if ref.is_language_model or _writes_prose(ref, text) else "classify"
        if task == "summarize":
            announcements.warning(
                "%s is attacked as a summarizer. For a classifier, give its labels.", ref.name
            )
    if task == "summarize":
        return load_summarizer(ref, **settings)
    if ref.is_language_model and not labels and not isinstance(model, Victim):
        if all(label.lstrip("+-").isdigit() for label in data_labels):
            raise InputError(
                f"{ref.name} needs its classes in words: give --labels, and --label-map if need be."
            )
        labels = data_labels
    victim = copy.copy(
        load_victim(model if isinstance(model, Victim) else ref, labels=labels, **settings)
    )
    if isinstance(victim, FunctionVictim) and len(data_labels) > 1:
        victim.expected_labels = tuple(data_labels)
    return victim


def _writes_prose(ref: ModelRef, text: str) -> bool:
    answer = ref.call([text])
    return isinstance(answer, list | tuple) and any(
        isinstance(a, str) and len(a.split()) > 3 for a in answer
    )


def refuse_single_text(victim: Victim) -> None:
    """The shipped inference model reads a premise and a hypothesis, so one text means nothing."""
    if victim.ref.location == resolve("inference", "victim").location:
        raise InputError("Inference judges a pair: give the hypothesis as a second text.")
