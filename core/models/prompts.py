"""The instruction that a chat model gets for each task, and users' own in its place."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from core.errors import InputError, SummLabError
from core.models.names import ModelName, ModelRef, resolve

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_RECORDED_CHARACTERS = 400


@dataclass(frozen=True)
class Prompt:
    """Placeholders such as {text} are filled in once. All other braces stay as they are."""

    template: str

    def fill(self, **values: str) -> str:
        return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), self.template)

    @property
    def signature(self) -> str:
        """The prompt itself on one line, or its start and a digest if it is long."""
        text, digest = self.template, hashlib.sha256(ascii(self.template).encode()).hexdigest()[:8]
        if len(text) > _RECORDED_CHARACTERS:
            text = f"{text[:_RECORDED_CHARACTERS]}... #{digest}"
        return json.dumps(text).replace("|", "\\u007c")


@dataclass(frozen=True)
class TaskPrompt:
    """`parts` has, for each placeholder, the lines that are added to a prompt that lacks it."""

    default: str
    parts: Mapping[str, str]

    def choose(self, given: str | None) -> Prompt:
        template = (given or "").strip() or self.default
        for alias in {"{document}", "{text}", "{sentence}"} - {
            f"{{{name}}}" for name in self.parts
        }:
            template = template.replace(alias, f"{{{next(iter(self.parts))}}}")
        named = set(_PLACEHOLDER.findall(template))
        if (unknown := named - self.parts.keys()) and next(iter(self.parts)) not in named:
            known = ", ".join(f"{{{name}}}" for name in self.parts)
            raise InputError(
                f"The prompt has {{{min(unknown)}}}, but its placeholders are {known}."
            )
        missing = [lines for name, lines in self.parts.items() if name not in named]
        return Prompt("\n\n".join([template, *missing]))


_ONE_LABEL = "Answer with exactly one of these labels, and nothing else: {labels}."

SUMMARIZE = TaskPrompt(
    # Small models answer a letter, or copy a dialogue, unless the text is set apart like this.
    "Summarize the text between the tags. Use only what it says, and do not answer it.\n\n"
    "<text>\n{document}\n</text>\n\nIn two or three sentences, what does the text say?",
    {"document": "{document}"},
)
CLASSIFY = TaskPrompt(
    "Label the text as one of: {labels}. Reply with the label alone.\n\nText: {text}\nLabel:",
    {"text": "Text: {text}", "labels": _ONE_LABEL},
)
ASPECT = TaskPrompt(
    "Give the sentiment of a review towards one aspect, as one of: {labels}. Reply with the label "
    "alone.\n\nReview: {sentence}\nAspect: {term}\nSentiment:",
    {"sentence": "Review: {sentence}", "term": "Aspect: {term}", "labels": _ONE_LABEL},
)
JUDGE = TaskPrompt(
    "Source:\n{document}\n\nClaim: {claim}\n\nDoes the source support everything in the claim, "
    "including who says or does what? Use only the source. Answer yes or no, and nothing else.",
    {"document": "Source:\n{document}", "claim": "Claim: {claim}"},
)
QUESTION = Prompt(
    "Source:\n{document}\n\nSummary:\n{summary}\n\nA question about the summary: {question}\n"
    "Answer yes or no, and nothing else."
)


def refuse_prompt(ref: ModelRef, prompt: str | None) -> None:
    """Raise InputError if a prompt is given to a model that would ignore it."""
    if prompt and not ref.takes_prompt:
        raise InputError(f"{ref.name} takes no prompt: only a chat model, an endpoint or T5 does.")


@dataclass(frozen=True)
class System:
    """A chosen model, with its prompt if it takes one. It is plain data, for a job to keep."""

    model: str
    prompt: str | None = None
    suffix: str = ""  # tells two prompts on one model apart

    @property
    def name(self) -> str:
        return self.model + self.suffix

    def ref(self, *roles: str) -> ModelRef:
        return replace(resolve(self.model, *roles), name=self.name)


def prompts_for(model: ModelName, prompts: Sequence[str], *roles: str) -> dict[str, str | None]:
    """Return the prompts that a model is to run with, by the suffix that each adds to its name."""
    with suppress(SummLabError):  # loading the model will say what is wrong with it
        if prompts and resolve(model, *roles).takes_prompt:
            suffix = " (prompt {})" if len(prompts) > 1 else ""
            return {suffix.format(n): prompt for n, prompt in enumerate(prompts, 1)}
    return {"": None}


def prompted_systems(models: Iterable[str], prompts: Sequence[str], *roles: str) -> list[System]:
    """Return each model once, or once for each prompt if it takes them."""
    return [
        System(model, prompt, suffix)
        for model in models
        for suffix, prompt in prompts_for(model, prompts, *roles).items()
    ]
