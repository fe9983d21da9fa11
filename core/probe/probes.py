"""Probes, the settings of making them, and carrying a sentence's aspects through its edits."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path
from typing import Annotated

from core.errors import InputError
from core.probe.aspects import Aspect
from core.probe.topics import DOMAINS
from core.settings import check_settings, flag, one_of
from core.signature import Signature
from core.text.edits import Edit, moved
from core.text.spans import Span

MOST_ADDED = 5

STRATEGIES = ("original", "revtgt", "revnon", "adddiff", "combined")


class Unsound(Exception):
    """No probe can be made whose label is certain. The message says why."""


@dataclass(frozen=True, kw_only=True)
class ProbeOptions:
    """The settings of making probes. Each field is a flag of `summlab probe generate`.

    Raises:
        InputError: A value is of the wrong type or out of range.
    """

    added_aspects: Annotated[
        int | None, flag("How many AddDiff appends. Default: 1 to 3.", ge=1, le=MOST_ADDED)
    ] = None
    combined: Annotated[bool, flag("Also make a probe with all three strategies.")] = False
    domain: Annotated[
        str, flag(f"Of AddDiff's clauses: auto, {', '.join(DOMAINS)}."), one_of(("auto", *DOMAINS))
    ] = "auto"
    tagger: Annotated[str, flag("A tagger of your own.")] = "tagger"
    seed: Annotated[int, flag("Seeds --sample and AddDiff's clauses.", ge=0)] = 0
    topics: Annotated[
        str | None, flag("A table of your own clauses for AddDiff: term, positive, negative.")
    ] = None
    writer: Annotated[
        str | None, flag("Writes added clauses and reversals: writer, or a chat model.")
    ] = None
    check: Annotated[bool, flag("Keep only probes that pass the two checks.")] = True
    label_model: Annotated[str, flag("Checks labels.")] = "cross-encoder/nli-deberta-v3-xsmall"
    fluency_model: Annotated[str, flag("Checks fluency.")] = "openai-community/gpt2"
    similarity_model: Annotated[str, flag("Chooses clauses by meaning.")] = (
        "sentence-transformers/all-MiniLM-L6-v2"
    )

    def __post_init__(self) -> None:
        check_settings(self, from_python=True)
        if self.writer and self.domain != "auto":
            raise InputError("A writer chooses its own words: omit domain.")

    def signature(self) -> Signature:
        """Return the settings that affect the probes, which print on one line."""
        unused = ["similarity_model"] if self.writer else []
        unused += [] if self.check else ["label_model", "fluency_model"]
        named = {"topics": self.topics and Path(self.topics).name}
        return Signature(**asdict(self) | named | dict.fromkeys(unused))


@dataclass(frozen=True)
class Probe:
    """Holds a probed sentence, the `edits` that made it, its target and the `others`."""

    strategy: str
    sentence: str
    target: Aspect
    edits: tuple[Edit, ...] = ()
    others: tuple[Aspect, ...] = ()

    @property
    def term(self) -> str:
        return self.target.span.of(self.sentence)

    @property
    def aspects(self) -> tuple[Aspect, ...]:
        return (self.target, *self.others)


@dataclass(frozen=True)
class ProbeSet:
    """The original and its probes. `skipped` says why a strategy gave none."""

    probes: tuple[Probe, ...]
    skipped: Mapping[str, str]
    signature: Signature


def edits_between(before: str, after: str) -> tuple[Edit, ...]:
    old, new = (re.findall(r"\w+|\W", text) for text in (before, after))
    starts = [0, *accumulate(map(len, old))]
    return tuple(
        Edit(starts[a], starts[b], "".join(old[a:b]), "".join(new[c:d]))
        for kind, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if kind != "equal"
    )


def touches(edits: Sequence[Edit], span: Span) -> bool:
    return any(edit.start < span.end and span.start < edit.end for edit in edits)


def carried_over(aspects: Sequence[Aspect], edits: Sequence[Edit]) -> list[Aspect]:
    """Return the aspects that no edit touches, placed in the edited sentence.

    Each keeps those of its opinions that no edit touches either.
    """

    def placed(span: Span) -> Span:
        start = moved(span.start, edits)
        return Span(start, start + span.end - span.start)

    return [
        Aspect(*placed(aspect.span), aspect.polarity, tuple(map(placed, opinions)))
        for aspect in aspects
        if not touches(edits, aspect.span)
        for opinions in [[span for span in aspect.opinion_spans if not touches(edits, span)]]
    ]
