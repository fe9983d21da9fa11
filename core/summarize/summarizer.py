"""What every summarizer takes and gives."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal, overload

from core.errors import InputError
from core.text.cleaning import require_text

MAX_BEAMS = 100

StopCheck = Callable[[], bool]


@dataclass(frozen=True, kw_only=True)
class SummaryOptions:
    """None leaves a setting to the model."""

    beams: int | None = None
    min_tokens: int | None = None
    max_tokens: int | None = None
    length_penalty: float | None = None
    no_repeat_ngram: int | None = None
    long_documents: str = "sections"  # or "cut"

    def __post_init__(self) -> None:
        lowest = {"beams": 1, "min_tokens": 0, "max_tokens": 5, "no_repeat_ngram": 0}
        for name, low in lowest.items():
            value = getattr(self, name)
            if value is not None and (not isinstance(value, int) or value < low):
                raise InputError(f"{name} must be a whole number from {low} up, not {value!r}.")
        if (self.beams or 0) > MAX_BEAMS:
            raise InputError(f"beams must be at most {MAX_BEAMS}, not {self.beams}.")
        if (self.min_tokens or 0) > (self.max_tokens or math.inf):
            raise InputError(
                f"The minimum length ({self.min_tokens}) is above the maximum ({self.max_tokens})."
            )
        if not abs(self.length_penalty or 0) <= 10:
            raise InputError(f"length_penalty must be from -10 to 10, not {self.length_penalty}.")
        if self.long_documents not in ("sections", "cut"):
            raise InputError(f"long_documents is 'sections' or 'cut', not {self.long_documents!r}.")

    def signature(self) -> str:
        chosen = asdict(self).items()
        return "|".join(f"{name}:{value}" for name, value in chosen if value is not None)


@dataclass(frozen=True, kw_only=True)
class Summary:
    text: str
    model: str
    signature: str
    reading: Literal["whole", "sections", "cut", "too_short"] = "whole"
    ending: Literal["complete", "trimmed", "unfinished"] = "complete"
    source_tokens: int | None = None
    read_tokens: int | None = None
    section_summaries: tuple[str, ...] = ()
    seconds: float = 0.0

    @property
    def notes(self) -> list[str]:
        """Whatever a reader should know before trusting this summary."""
        notes = []
        if self.reading == "sections":
            count = len(self.section_summaries)
            notes.append(f"Read all {self.source_tokens:,} tokens in {count} sections.")
        elif self.reading == "cut":
            notes.append(f"Read {self.read_tokens:,} of {self.source_tokens:,} tokens.")
        elif self.reading == "too_short":
            notes.append("The text is too short to summarize, so it is returned unchanged.")
        if not self.text:
            notes.append("The model wrote nothing.")
        elif self.ending == "trimmed":
            notes.append("Reached the length limit; the unfinished last sentence was dropped.")
        elif self.ending == "unfinished":
            notes.append("May be cut: it does not end as a sentence does.")
        return notes


class Summarizer(ABC):
    """Get one from `load_summarizer`. Threads may share it."""

    name: str

    @overload
    def summarize(  # type: ignore[overload-overlap]
        self,
        documents: str,
        options: SummaryOptions | None = None,
        *,
        batch_size: int = 4,
        should_stop: StopCheck | None = None,
    ) -> Summary: ...

    @overload
    def summarize(
        self,
        documents: Iterable[str],
        options: SummaryOptions | None = None,
        *,
        batch_size: int = 4,
        should_stop: StopCheck | None = None,
    ) -> list[Summary]: ...

    def summarize(
        self,
        documents: str | Iterable[str],
        options: SummaryOptions | None = None,
        *,
        batch_size: int = 4,
        should_stop: StopCheck | None = None,
    ) -> Summary | list[Summary]:
        """One summary for a string, else a list. Raises `Stopped` once `should_stop()` is true."""
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}.")
        if isinstance(documents, str) or not isinstance(documents, Iterable):
            text = require_text(documents, "document")
            return self.summarize([text], options, should_stop=should_stop)[0]
        texts = [require_text(text, "document") for text in documents]
        summaries = []
        for first in range(0, len(texts), batch_size):
            began = time.perf_counter()
            batch = texts[first : first + batch_size]
            done = self._summarize_batch(batch, options or SummaryOptions(), should_stop)
            seconds = (time.perf_counter() - began) / len(batch)
            summaries += [replace(summary, seconds=seconds) for summary in done]
        return summaries

    @abstractmethod
    def signature(self, options: SummaryOptions) -> str:
        """Everything that decides this summarizer's output, on one line."""

    @abstractmethod
    def _summarize_batch(
        self, documents: Sequence[str], options: SummaryOptions, should_stop: StopCheck | None
    ) -> list[Summary]: ...
