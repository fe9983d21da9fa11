"""A chat model or an endpoint as a summarizer, for documents of any length."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from core.models.language_model import (
    LanguageModel,
    PromptTooLong,
    Reply,
    RequestFailed,
    Usage,
    load_language_model,
)
from core.models.names import ModelRef
from core.models.prompts import SUMMARIZE
from core.signature import Signature
from core.summarize.sections import Ending, mend_ending, split_into_sections
from core.summarize.summarizer import Summarizer, Summary, SummaryOptions
from core.text.spans import sentence_spans

log = logging.getLogger(__name__)

_USUAL_TOKENS = 256
_SMALLEST_SECTION = 128  # tokens
_BEAM_SETTINGS = ("beams", "min_tokens", "length_penalty", "no_repeat_ngram")


class PromptedSummarizer(Summarizer):
    language_model: LanguageModel

    def __init__(self, ref: ModelRef, precision: str, device: str, prompt: str | None) -> None:
        super().__init__(ref)
        self.prompt = SUMMARIZE.choose(prompt)
        self.language_model = load_language_model(ref, precision, device)

    def signature(self, options: SummaryOptions) -> Signature:
        return Signature(
            self.language_model.signature,
            prompt=self.prompt.signature,
            max_tokens=self._max_tokens(options),
            long_documents=options.long_documents,
        )

    def announce(self, documents: Sequence[str], options: SummaryOptions) -> None:
        if unused := [name for name in _BEAM_SETTINGS if getattr(options, name) is not None]:
            log.warning("%s has no beam search, and ignores %s.", self.name, " and ".join(unused))
        self.language_model.announce(sum(self._most_requests(text, options) for text in documents))

    def _most_requests(self, document: str, options: SummaryOptions) -> int:
        """Return a bound on requests: one for the whole text, and rounds that each halve it."""
        capacity = self.language_model.capacity(self.prompt, self._max_tokens(options))
        if options.long_documents == "cut" or len(self.language_model.split(document)) <= capacity:
            return 1
        return 1 + 2 * len(self._sections(document, capacity))

    def _summarize_batch(self, documents: Sequence[str], options: SummaryOptions) -> list[Summary]:
        return [self._summarize(document, options) for document in documents]

    def _summarize(self, document: str, options: SummaryOptions) -> Summary:
        model, began, replies = self.language_model, time.perf_counter(), list[Reply]()
        size = len(model.split(document))
        usual = model.capacity(self.prompt, self._max_tokens(options))
        capacity = usual if model.is_context_known else size
        while True:
            try:
                summary = self._read(document.strip(), options, capacity, replies)
                break
            except PromptTooLong:
                capacity = usual if capacity > usual else min(capacity, size) // 2
                if capacity < _SMALLEST_SECTION:
                    raise
        usage = sum((reply.usage for reply in replies), Usage())
        signature = Signature(summary.signature, "sampled" if usage.sampled_replies else "")
        return replace(
            summary, signature=signature, usage=usage, seconds=time.perf_counter() - began
        )

    def _read(
        self, text: str, options: SummaryOptions, capacity: int, replies: list[Reply]
    ) -> Summary:
        def write(part: str, max_tokens: int) -> tuple[str, Ending]:
            reply = model.answer(self.prompt.fill(document=part), max_tokens, may_be_cut=True)
            replies.append(reply)
            return mend_ending(reply.text, True) if reply.is_cut else (reply.text, "complete")

        model, limit = self.language_model, self._max_tokens(options)
        size = len(tokens := model.split(text))
        summary = Summary(
            text="",
            model=self.name,
            signature=self.signature(options),
            source_tokens=size,
            read_tokens=size,
        )
        if size > capacity and options.long_documents == "cut":
            text, size = "".join(tokens[:capacity]), capacity
            summary = replace(summary, reading="cut", read_tokens=capacity)
        while size > capacity:
            shorten = partial(write, max_tokens=min(limit, capacity // 4))
            parts = tuple(part for part, _ in model.map(shorten, self._sections(text, capacity)))
            summary = replace(
                summary, reading="sections", section_summaries=summary.section_summaries or parts
            )
            text = "\n\n".join(parts)
            if (shorter := len(model.split(text))) >= size:
                raise RequestFailed(f"{self.name} does not shorten this document: ask for it cut.")
            size = shorter
        text, ending = write(text, limit)
        return replace(summary, text=text, ending=ending)

    def _sections(self, text: str, capacity: int) -> list[str]:
        """Split a text to fit. Line breaks stay, since they show who speaks in a transcript."""
        starts = [0, *(span.start for span in sentence_spans(text)[1:]), len(text)]
        sentences = [self.language_model.split(text[start:end]) for start, end in pairwise(starts)]
        return ["".join(section).strip() for section in split_into_sections(sentences, capacity)]

    def _max_tokens(self, options: SummaryOptions) -> int:
        return options.max_tokens or min(_USUAL_TOKENS, self.language_model.context // 4)
