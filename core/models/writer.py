"""The writer: a model that drafts changes to a sentence, which its caller then checks."""

import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from core.errors import InputError
from core.models.language_model import LanguageModel, RequestFailed, load_language_model
from core.models.names import ModelRef, resolve
from core.text.cleaning import one_line
from core.text.lexicon import read_word_list

DEFAULT_WRITER = "writer"
STYLES = ("plain", "formal", "negated", "idiom", "reordered")  # the tasks that keep the meaning

_DRAFTS, _DIVERSITY = 3, 1.0
_SPARE_TOKENS = 40  # in a draft, beyond the sentence's own
_ABOUT_THE_TASK = re.compile(r"(?i)\b(?:sentence|rewrit)")
# Without a colon, the whole line is taken for an announcement.
_PREFACE = re.compile(r"(?i)\A.*\b(?:sentence|rewrit)[^:\n]*:?")


@cache
def _tasks() -> dict[str, Any]:
    return tomllib.loads(read_word_list("writer.toml"))


@dataclass(frozen=True)
class WritingRequest:
    """A task of writer.toml for a sentence. A probe's task names a term and the polarity wanted."""

    task: str
    sentence: str
    term: str = ""
    polarity: str = ""

    def cue(self) -> str:
        """Return the input of a model that was trained as a writer."""
        return f"{_tasks()[self.task]['cue'].format(**vars(self))}: {one_line(self.sentence)}"

    def prompt(self) -> str:
        """Return the message for a chat model."""
        task = _tasks()[self.task]
        pairs = [*task.get("examples", ()), (one_line(self.sentence), "")]
        shown = (f"Sentence: {old}\nRewritten: {new}".strip() for old, new in pairs)
        return "\n\n".join([task["instruction"].format(**vars(self)), *shown])


class Writer(ABC):
    concurrency: int  # how many sentences to work on at once
    is_remote = False

    @abstractmethod
    def drafts(self, requests: Sequence[WritingRequest]) -> list[list[str]]:
        """Return each request's drafts, the likeliest first. One that was cut short is left out."""

    def announce(self, requests: int, always: bool = False) -> None:  # noqa: B027
        """Tell the user before work that could cost them money."""


class TrainedWriter(Writer):
    """An encoder-decoder that was trained on the tasks' cues."""

    def __init__(self, ref: ModelRef, device: str) -> None:
        from core.models.hardware import choose_hardware  # These two import torch.
        from core.models.seq2seq.model import load_model

        self.model = load_model(ref.location, choose_hardware(device, "auto"))
        self.concurrency = 2 * self.model.hardware.batch_rows

    def drafts(self, requests: Sequence[WritingRequest]) -> list[list[str]]:
        model = self.model
        sources = [model.source(model.encode(request.cue())) for request in requests]
        # Plain beams differ too little, and the likeliest of them is often a copy of the sentence.
        diverse = replace(model.rules, beams=1, groups=_DRAFTS, diversity_penalty=_DIVERSITY)
        rules = [replace(diverse, max_length=len(s) + _SPARE_TOKENS) for s in sources]
        results = []
        for beams in model.search(sources, rules):
            whole = (beam.tokens for beam in beams if beam.tokens[-1] in model.rules.end_tokens)
            results.append(list(dict.fromkeys(map(model.tokenizer.decode, whole))))
        return results


class ChatWriter(Writer):
    """A chat model or an endpoint, which gives one draft for each request."""

    def __init__(self, model: LanguageModel) -> None:
        self.model, self.concurrency = model, model.concurrency
        self.is_remote = model.ref.is_remote

    def announce(self, requests: int, always: bool = False) -> None:
        self.model.announce(requests, always)

    def drafts(self, requests: Sequence[WritingRequest]) -> list[list[str]]:
        """Raise `RequestFailed` if a request failed for a passing cause, or if all of them did."""
        failures = []

        def draft(request: WritingRequest) -> list[str]:
            try:
                return self._draft(request)
            except RequestFailed as failure:
                failures.append(failure)
                return []

        drafts = list(self.model.map(draft, requests))
        for failure in failures:
            if failure.retry or len(failures) == len(requests):
                raise failure
        return drafts

    def _draft(self, request: WritingRequest) -> list[str]:
        limit = len(self.model.split(request.sentence)) * 5 // 4 + _SPARE_TOKENS
        reply = self.model.answer(request.prompt(), limit, may_be_cut=True)
        # A model may announce its answer, and may go on after it.
        is_on_topic = _ABOUT_THE_TASK.search(request.sentence)
        text = reply.text if is_on_topic else _PREFACE.sub("", reply.text)
        line, has_ended, _ = text.strip().partition("\n")
        if reply.is_cut and not has_ended:
            return []
        is_quoted = line[:1] == line[-1:] == '"' and line.count('"') == 2
        return [line[1:-1] if is_quoted else line]


def load_writer(name: str, device: str) -> Writer:
    ref = resolve(name, "writer")
    if ref.is_language_model:
        return ChatWriter(load_language_model(ref, device=device))
    if ref.kind != "seq2seq":
        raise InputError(
            f"{name} cannot write: a writer is ours, a run of its recipe, a chat model or an "
            "endpoint."
        )
    return TrainedWriter(ref, device)
