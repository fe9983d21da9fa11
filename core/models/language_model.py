"""Text in and text out: the one interface behind chat models and endpoints.

Summarizers, victims, aspect models and judges are thin adapters over it.
"""

import logging
import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

from core.errors import InputError, ModelError
from core.models.batching import in_flight
from core.models.names import LANGUAGE_MODELS, ModelRef
from core.models.prompts import Prompt
from core.settings import environment_number
from core.signature import Signature
from core.text.labels import label_in_reply
from core.text.replies import NoAnswer, answer_in, has_thought

# The page shows what is logged here, as well as the commands.
announcements = logging.getLogger("core.announcements")

Item = TypeVar("Item")
Output = TypeVar("Output")

LABEL_TOKENS = 32  # the longest reply from a classifier

_TEMPLATE_TOKENS = 64  # what a chat template adds to a prompt
_LEAST_CAPACITY = 32
_THINKING_TOKENS = (3500, 1500, 500)  # the first that fits is added to the limit on a reply


@dataclass(frozen=True)
class Usage:
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    sampled_replies: int = field(default=0, repr=False)  # those that chance had a part in

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + vars(other)[name] for name, count in vars(self).items()})

    def fields(self) -> dict[str, int | None]:
        """Return a result row's fields. Tokens are None where a server did not count them."""
        counts = asdict(self) if self.requests else {}
        if not self.sampled_replies:
            counts.pop("sampled_replies", None)
        return counts if self.prompt_tokens else {k: n or None for k, n in counts.items()}


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage
    is_cut: bool = False  # by the limit on its length
    has_hidden_thought: bool = False  # one that the server keeps out of the text
    first_tokens: Mapping[str, float] = field(default_factory=dict)  # log-probabilities, if offered


@dataclass(frozen=True)
class Verdict:
    """A classifier's answer about one text, whatever kind of model gave it."""

    probabilities: Mapping[str, float]  # by label; all 0 if the reply names none
    is_graded: bool = True  # false if the model gave only a label
    unlabelled_reply: str | None = None
    usage: Usage = Usage()

    @property
    def label(self) -> str | None:
        if self.unlabelled_reply is not None:
            return None
        return max(self.probabilities, key=self.probabilities.__getitem__)


class RequestFailed(ModelError):
    """One request has no answer, while others may. `retry` is true if the cause should pass."""

    def __init__(self, message: str, retry: bool = False) -> None:
        super().__init__(message)
        self.retry = retry

    def fields(self) -> dict[str, Any]:
        return {"error": str(self), **({"retry": True} if self.retry else {})}


class PromptTooLong(RequestFailed):
    """The prompt does not fit the model's context."""


class LanguageModel(ABC):
    """Threads may share one. Its replies are greedy unless `samples` is true."""

    signature: Signature  # from its name on. It holds what is asked for, and never changes.
    context: int  # tokens in a prompt and its reply together
    is_context_known = True  # otherwise `context` is a cautious guess, and more may fit
    concurrency = 1
    samples = False  # true once the server has refused to be greedy
    _thinks: bool | None = None  # before it answers; None until a reply has shown it
    _was_cut = False

    def __init__(self, ref: ModelRef) -> None:
        self.ref = ref

    @abstractmethod
    def generate(self, prompt: str, max_tokens: int, log_probs: bool = False) -> Reply:
        """Return the raw reply to one user message, or raise `RequestFailed`."""

    def answer(
        self, prompt: str, max_tokens: int, log_probs: bool = False, may_be_cut: bool = False
    ) -> Reply:
        """Return a reply whose text is an answer, or raise `RequestFailed`.

        A cut reply may be a thought, since some thoughts have no opening mark. So it is asked for
        again with room, unless `may_be_cut` is true and the model is known not to think.
        """
        has_room = bool(self._thinks) or (self._was_cut and not may_be_cut)
        reply = self._reply(prompt, max_tokens, log_probs, has_room)
        is_doubtful = reply.is_cut or not reply.text.strip()
        if is_doubtful and not has_room and not (may_be_cut and self._thinks is False):
            again, self._was_cut = self._reply(prompt, max_tokens, log_probs, has_room=True), True
            is_only_wordy = reply.is_cut and may_be_cut and self._thinks is False
            reply = replace(reply if is_only_wordy else again, usage=reply.usage + again.usage)
        if reply.is_cut and not (may_be_cut and self._thinks is False):
            raise RequestFailed(f"{self.ref.name} reached the limit on its reply's length.", True)
        try:
            text = answer_in(reply.text, prompt)
        except NoAnswer as error:
            raise RequestFailed(f"{self.ref.name} gave no answer. {error}", self.samples) from None
        if not text:
            raise RequestFailed(f"{self.ref.name} replied with nothing.", retry=True)
        return replace(reply, text=text)

    def _reply(self, prompt: str, max_tokens: int, log_probs: bool, has_room: bool) -> Reply:
        """Ask once, with as much room for a thought as fits, and note whether the model thinks."""
        *larger, smallest = _THINKING_TOKENS if has_room else (0,)
        reply = None
        for room in larger:
            with suppress(PromptTooLong):
                reply = reply or self.generate(prompt, max_tokens + room, log_probs)
        reply = reply or self.generate(prompt, max_tokens + smallest, log_probs)
        # A reply that is cut far short of its limit has spent the rest out of sight.
        is_stub = reply.is_cut and 2 * len(self.split(reply.text)) < max_tokens
        if is_stub or reply.has_hidden_thought or has_thought(reply.text):
            self._thinks = True
        elif reply.text.strip() and not (reply.is_cut or self._thinks):
            self._thinks = False
        return reply

    def loglikelihood(
        self, prompt: str, replies: Sequence[str]
    ) -> tuple[list[float], Usage] | None:
        """Return the log-probability that the reply begins with each text, if the model can say."""
        return None

    @abstractmethod
    def split(self, text: str) -> list[str]:
        """Return the text in pieces of one token each, or of about one."""

    def announce(self, requests: int, always: bool = False) -> None:  # noqa: B027
        """Tell the user before work that could cost them money. A local model says nothing."""

    def capacity(self, prompt: Prompt, reply_tokens: int) -> int:
        """Return how many tokens of the user's text fit beside the prompt and the reply."""
        left = self.context - len(self.split(prompt.template)) - reply_tokens - _TEMPLATE_TOKENS
        if left < _LEAST_CAPACITY:
            raise InputError(
                f"The prompt and a reply of {reply_tokens} tokens leave no room for the text in "
                f"{self.ref.name}'s context of {self.context:,}."
            )
        return left

    def classify(self, prompt: str, labels: Sequence[str]) -> Verdict:
        """Choose a label by likelihood where the model gives one, and else by reading its reply."""
        spellings = {label: {label, label.lower(), label.capitalize()} for label in labels}
        replies = sorted(set().union(*spellings.values()))
        if found := self.loglikelihood(prompt, replies):
            peak, scores = max(found[0]), dict(zip(replies, found[0], strict=True))
            mass = {
                k: sum(math.exp(scores[s] - peak) for s in sorted(v)) for k, v in spellings.items()
            }
            return Verdict(_normalised(mass), usage=found[1])
        reply = self.answer(prompt, LABEL_TOKENS, log_probs=True)
        label = label_in_reply(reply.text, labels)
        # The first token of a thought says nothing of the label.
        graded = {} if self._thinks else _first_token_shares(reply.first_tokens, labels)
        if label and graded and graded[label] == max(graded.values()):
            return Verdict(graded, usage=reply.usage)
        one_hot = {name: float(name == label) for name in labels}
        return Verdict(one_hot, False, None if label else reply.text, reply.usage)

    def map(self, function: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
        """Yield the results in order, with up to `concurrency` calls under way at once."""
        return in_flight(function, items, self.concurrency, merges=not self.ref.is_remote)


def load_language_model(
    ref: ModelRef, precision: str = "auto", device: str = "auto"
) -> LanguageModel:
    return pkgutil.resolve_name(LANGUAGE_MODELS[ref.kind])(ref, precision, device)


def context_limit() -> int:
    return int(environment_number("SUMMLAB_CONTEXT_TOKENS", 4096))


def _first_token_shares(tokens: Mapping[str, float], labels: Sequence[str]) -> dict[str, float]:
    """Return each label's probability, or nothing if the likely tokens do not tell them apart."""
    mass = dict.fromkeys(labels, 0.0)
    for token, log_prob in tokens.items():
        start = token.strip().casefold()
        begun = [label for label in labels if start and label.casefold().startswith(start)]
        if len(begun) > 1 and log_prob == max(tokens.values()):
            return {}
        if len(begun) == 1:
            mass[begun[0]] += math.exp(log_prob)
    if sum(mass.values()) < 0.5:  # the reply began with something else, such as "The"
        return {}
    # A label outside the listed tokens is at most as likely as the last of them.
    floor = min(math.exp(min(tokens.values())), max(1 - sum(mass.values()), 1e-12))
    return _normalised({label: share or floor for label, share in mass.items()})


def _normalised(mass: Mapping[str, float]) -> dict[str, float]:
    return {label: share / sum(mass.values()) for label, share in mass.items()}
