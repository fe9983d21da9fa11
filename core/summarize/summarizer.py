"""What every summarizer takes and gives."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, overload

from core.data.records import read_records
from core.data.table import check_amounts
from core.errors import InputError, StopCheck, check_stop, stoppable
from core.models.language_model import LanguageModel, Usage
from core.models.names import ModelRef
from core.runs.rows import Rows
from core.settings import check_settings, flag, one_of
from core.signature import Signature
from core.text.cleaning import require_text

if TYPE_CHECKING:
    from core.models.hardware import Hardware
    from core.models.seq2seq.model import Seq2Seq

_USUAL_BATCH = 4  # documents, for a function and others that have no device of ours


@dataclass(frozen=True, kw_only=True)
class SummaryOptions:
    """How to write a summary. None leaves a setting to the model.

    Raises:
        InputError: A value is of the wrong type or out of range.
    """

    beams: Annotated[int | None, flag("Beam width.", ge=1, le=100)] = None
    min_tokens: Annotated[int | None, flag("The shortest summary.", ge=0)] = None
    max_tokens: Annotated[int | None, flag("The longest summary.", ge=5)] = None
    length_penalty: Annotated[float | None, flag("Higher favours longer.", ge=-10, le=10)] = None
    no_repeat_ngram: Annotated[int | None, flag("0 allows any repeat.", ge=0)] = None
    long_documents: Annotated[
        str, flag("sections reads to the end; cut reads one window."), one_of(("sections", "cut"))
    ] = "sections"
    keep_to_source: Annotated[
        bool | None, flag("Keep out names and numbers that the document lacks.")
    ] = None
    prefer_supported: Annotated[
        bool | None, flag("Avoid or mend sentences that the faithfulness check doubts.")
    ] = None
    checker: Annotated[str | None, flag("The model for that check. Default: ours.")] = None

    def __post_init__(self) -> None:
        check_settings(self, from_python=True)
        if (self.min_tokens or 0) > (self.max_tokens or math.inf):
            raise InputError(
                f"The minimum length ({self.min_tokens}) is above the maximum ({self.max_tokens})."
            )


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A summary, with how its document was read and how its text ends."""

    text: str
    model: str
    signature: str
    reading: Literal["whole", "sections", "cut", "too_short"] = "whole"
    ending: Literal["complete", "trimmed", "unfinished"] = "complete"
    source_tokens: int | None = None
    read_tokens: int | None = None
    section_summaries: tuple[str, ...] = ()
    seconds: float = 0.0
    usage: Usage = Usage()  # a chat model's or an endpoint's requests and tokens
    remarks: tuple[str, ...] = ()  # the summarizer's own notes
    checked_by: str | None = None  # the checker that chose its sentences, if one did
    draft: str | None = None  # the summary before that checker mended it

    @property
    def notes(self) -> list[str]:
        """Whatever a reader should know before trusting this summary."""
        notes = list(self.remarks)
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

    model: "Seq2Seq | None" = None  # the network, for the uses that need likelihoods
    hardware: "Hardware | None" = None  # for one that searches
    language_model: LanguageModel | None = None  # for one that is prompted

    def __init__(self, ref: ModelRef) -> None:
        self.ref, self.name = ref, ref.name

    @overload
    def summarize(
        self, documents: str, options: SummaryOptions | None = None, **keywords: Any
    ) -> Summary: ...

    @overload
    def summarize(
        self, documents: Iterable[Any], options: SummaryOptions | None = None, **keywords: Any
    ) -> Rows[Summary]: ...

    def summarize(  # type: ignore[misc]
        self,
        documents: str | Iterable[Any],
        options: SummaryOptions | None = None,
        *,
        batch_size: int | None = None,
        should_stop: StopCheck | None = None,
    ) -> Summary | Rows[Summary]:
        """Summarize one text, several, or the documents in a table.

        Args:
            documents: A string, strings, a DataFrame, a Dataset or a list of dictionaries.
            batch_size: How many documents a neural model searches at once. The default is 4 on a
                CPU, and 32 on a GPU.
            should_stop: Asked before each step. Once it returns true, `Stopped` is raised.

        Returns:
            One summary for a string, else a list of them.

        Raises:
            InputError: A document is empty or is not text.
            ModelError: The model failed.
        """
        if isinstance(documents, str) or not isinstance(documents, Iterable):
            text = require_text(documents, "document")
            return self.summarize([text], options, should_stop=should_stop)[0]
        texts = [require_text(text, "document") for text in _documents_in(documents)]
        with stoppable(should_stop):
            return Rows(self.stream(texts, options or SummaryOptions(), batch_size))

    def stream(
        self, documents: Sequence[str], options: SummaryOptions, batch_size: int | None = None
    ) -> Iterator[Summary]:
        """Yield the summaries in order, each as soon as it is ready."""
        size = self.batch_size(batch_size)
        self.announce(documents, options)
        run_all = self.language_model.map if self.language_model else map
        batches = (documents[first : first + size] for first in range(0, len(documents), size))
        for summaries in run_all(partial(self.timed_batch, options=options), batches):
            yield from summaries

    def batch_size(self, asked: int | None) -> int:
        """Return how many documents go in a batch. A prompted model batches its own requests."""
        check_amounts(batch_size=asked)
        if self.language_model:
            return 1
        return asked or (self.hardware.batch_rows if self.hardware else _USUAL_BATCH)

    def for_document(self, document: str) -> "Summarizer":
        """Return the summarizer that writes this document's summary. Only `auto` has several."""
        return self

    def announce(self, documents: Sequence[str], options: SummaryOptions) -> None:  # noqa: B027
        """Tell the user what this work may cost, and which of the options it will ignore."""

    def timed_batch(self, documents: Sequence[str], options: SummaryOptions) -> list[Summary]:
        """Summarize the documents together, and share the time out among them."""
        check_stop()
        for document in documents:
            self.ref.require_language(document)
        began = time.perf_counter()
        summaries = self._summarize_batch(documents, options)
        seconds = (time.perf_counter() - began) / len(documents)
        return [replace(summary, seconds=seconds) for summary in summaries]

    @abstractmethod
    def signature(self, options: SummaryOptions) -> Signature:
        """Everything that decides this summarizer's output, on one line."""

    @abstractmethod
    def _summarize_batch(
        self, documents: Sequence[str], options: SummaryOptions
    ) -> list[Summary]: ...


def _documents_in(documents: Iterable[Any]) -> list[Any]:
    """Iterating over a DataFrame or a dictionary would give the names of its columns."""
    if not (hasattr(documents, "columns") or isinstance(documents, Mapping)):
        documents = list(documents)
        if not any(isinstance(row, Mapping) for row in documents):
            return documents
    return [record.document for record in read_records(documents, optional=())]
