"""Classifiers as victims, and loading any victim by name."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from core.attack.base_victim import Context, Victim
from core.errors import InputError, ModelError
from core.models.language_model import (
    LABEL_TOKENS,
    LanguageModel,
    Verdict,
    load_language_model,
)
from core.models.names import ModelName, ModelRef, resolve
from core.models.prompts import CLASSIFY, Prompt, refuse_prompt
from core.signature import Signature
from core.summarize.loading import load_summarizer
from core.summarize.summarizer import Summarizer
from core.text.labels import find_label, label_in_reply

TASKS = ("auto", "classify", "summarize")


class FunctionVictim(Victim):
    expected_labels: tuple[str, ...] = ()  # the data's, for a function that gives only labels
    scores: str | None = None  # "probabilities" or "logits", as its first scores showed

    @property
    def signature(self) -> Signature:
        return Signature(victim=self.ref.name, revision=self.ref.code_revision, scores=self.scores)

    def query(self, texts: Sequence[str], context: Context, exact: bool) -> list[Verdict]:
        """Call the function, and read its answers as labels, probabilities or logits."""
        firsts, seconds = context.arrange(texts)
        inputs = list(firsts if seconds is None else zip(firsts, seconds, strict=True))
        answer = self.ref.call(inputs)
        is_list = isinstance(answer, Iterable) and not isinstance(answer, str)
        answer = list(answer) if is_list else []
        if len(answer) == len(texts) and all(isinstance(a, str | Integral | None) for a in answer):
            return list(map(self._label_verdict, answer))
        rows, scores = self._read_scores(answer, len(texts))
        sums_to_one = (scores >= 0).all() and np.allclose(scores.sum(1), 1, atol=1e-2)
        if self.scores is None:
            # Counts such as 0 and 1 can sum to one by chance.
            has_counts = any(isinstance(score, Integral) for row in rows for score in row)
            self.scores = "probabilities" if sums_to_one and not has_counts else "logits"
        if self.scores == "probabilities":
            if not sums_to_one:
                raise ModelError(
                    f"{self.name} first gave probabilities, and now gives scores that are none. "
                    "If they are logits, return their softmax."
                )
            return self._verdicts(scores)
        weights = np.exp(scores - scores.max(1, keepdims=True))
        return self._verdicts(weights / weights.sum(1, keepdims=True))

    def _label_verdict(self, answer: object) -> Verdict:
        text, labels = "" if answer is None else str(answer), self.labels or self.expected_labels
        if not labels:
            return Verdict({text: 1.0} if text else {}, False, None if text else text)
        index = find_label(text, labels)
        if index is None and type(answer) is int and 0 <= answer < len(self.labels):
            index = answer  # the number of a class, in the order in which the user named them
        label = label_in_reply(text, labels) if index is None else labels[index]
        one_hot = {name: float(name == label) for name in labels}
        return Verdict(one_hot, False, None if label else text)

    def _read_scores(self, rows: list[Any], count: int) -> tuple[list[Any], np.ndarray]:
        """Return the scores in the order of the labels, as they were given and as a matrix."""
        labels = self.labels
        try:
            if isinstance(rows[0], Mapping):
                named = [{str(label): score for label, score in row.items()} for row in rows]
                labels = labels or tuple(named[0])
                rows = [[row[label] for label in labels] for row in named]
            scores = np.array(rows, dtype=np.float64)
            labels = labels or tuple(map(str, range(scores.shape[1])))
            is_valid = scores.shape == (count, len(labels)) and np.isfinite(scores).all()
        except (IndexError, KeyError, TypeError, ValueError):
            is_valid = False
        if not is_valid or len(labels) < 2:
            raise ModelError(
                f"{self.name} must return, for each text, a label or else a finite score for each "
                "of two or more labels: as a list, or as a dictionary by label."
            )
        self.labels = labels
        return rows, scores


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

        return list(map(classify, texts))

    def query_candidates(
        self, texts: Sequence[str], context: Context, exact: bool
    ) -> list[Verdict]:
        """Send the requests side by side, and each alone, so that a refusal repeats none."""
        ask = super().query_candidates
        return list(self.language_model.map(lambda text: ask([text], context, exact)[0], texts))

    def characters_read(self, text: str, context: Context) -> int:
        model = self.language_model
        left = model.capacity(self.prompt, LABEL_TOKENS) - len(model.split(context.other or ""))
        return len("".join(model.split(text)[: max(1, left)]))

    def batch_size(self, text: str) -> int:
        return self.language_model.concurrency if self.ref.is_remote else 1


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
    """Return "classify" or "summarize", or "auto" if only the data can tell which."""
    if task not in TASKS:
        raise InputError(f"The task is one of {', '.join(TASKS)}, not {task!r}.")
    if isinstance(model, Victim | Summarizer):
        return "classify" if isinstance(model, Victim) else "summarize"
    if task != "auto":
        return task
    ref = resolve(model, "victim", "summarizer")
    if ref.kind in ("lead", "extractor", "network", "seq2seq", "dialogue", "auto"):
        return "summarize"
    return "classify" if labels or ref.kind == "encoder" else "auto"


def load_any_victim(
    model: ModelName | Victim | Summarizer,
    text: str,
    task: str = "auto",
    labels: Sequence[str] = (),
    data_labels: Sequence[str] = (),
    text_pair: str | None = None,
    **settings: Any,
) -> Victim | Summarizer:
    """Load a classifier or a summarizer, for data that has `data_labels`.

    A function is tried on `text`, with `text_pair` if the data holds pairs. That shows how its
    scores are to be read, which its signature must say before the first row is attacked.
    """
    task = victim_task(model, task, labels or data_labels)
    if isinstance(model, Summarizer):
        return load_summarizer(model, **settings)
    ref = model.ref if isinstance(model, Victim) else resolve(model, "victim", "summarizer")
    if task == "summarize":
        return load_summarizer(ref, **settings)
    ambiguous = InputError(
        f"Is {ref.name} a classifier or a summarizer? Name its classes with --labels, or say "
        "classify or summarize with --task."
    )
    if ref.is_language_model and not labels and not isinstance(model, Victim):
        if task == "auto":
            raise ambiguous
        if all(label.lstrip("+-").isdigit() for label in data_labels):
            raise InputError(
                f"{ref.name} needs its classes in words: give --labels, and --label-map if need be."
            )
        labels = data_labels
    loaded = load_victim(model if isinstance(model, Victim) else ref, labels=labels, **settings)
    victim = copy.copy(loaded)
    if isinstance(victim, FunctionVictim):
        if len(data_labels) > 1:
            victim.expected_labels = tuple(data_labels)
        if text and task == "classify":
            with suppress(Exception):  # a text on which it fails is reported with its own row
                _try_function(victim, text, text_pair)
        elif text and not _try_function(victim, text, text_pair):
            raise ambiguous
    return victim


def _try_function(victim: FunctionVictim, text: str, text_pair: str | None) -> bool:
    """Return whether it answers with scores or numbers of classes, which cannot be summaries."""
    # Logits that sum to one by chance will hardly do so for the doubled text as well.
    verdicts = victim.query([text, f"{text} {text}"], Context(text_pair, "premise"), exact=True)
    return all(v.is_graded or (v.label or "").lstrip("-").isdigit() for v in verdicts)


def refuse_single_text(victim: Victim) -> None:
    """Raise InputError if the victim's folder says that it was trained on pairs of texts."""
    from core.models.heads import LABELS_FILE  # torch takes seconds to import
    from core.models.loading import model_json

    folder = victim.ref.location
    is_local = not victim.ref.named_kind and Path(folder).is_dir()
    if is_local and model_json(folder, LABELS_FILE).get("reads_pairs"):
        raise InputError(f"{victim.name} judges a pair: give the hypothesis as a second text.")
