"""Loading any summarizer by name, and the two that need no model: Lead and a user's function."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from core.errors import ModelError
from core.models.names import ModelName, ModelRef, resolve
from core.models.prompts import refuse_prompt
from core.signature import Signature
from core.summarize.prompted import PromptedSummarizer
from core.summarize.routing import RoutingSummarizer
from core.summarize.summarizer import Summarizer, Summary, SummaryOptions
from core.text.cleaning import one_line
from core.text.spans import ends_a_sentence, has_a_stop, sentences, without_headings, word_spans

DEFAULT_MODEL = "auto"

_USUAL_SENTENCE = 25  # words


class Lead(Summarizer):
    """The first sentences, less headings. It has no tokenizer, so `max_tokens` counts words."""

    def signature(self, options: SummaryOptions) -> Signature:
        return Signature(model="lead", sentences=self.ref.sentences, max_words=options.max_tokens)

    def _summarize_batch(self, documents: Sequence[str], options: SummaryOptions) -> list[Summary]:
        return [self._lead(document, options) for document in documents]

    def _lead(self, document: str, options: SummaryOptions) -> Summary:
        chosen = list(map(one_line, sentences(without_headings(document))[: self.ref.sentences]))
        limit, remarks, text = options.max_tokens, [], " ".join(chosen)
        if not has_a_stop(text) and (count := len(word_spans(text))) > _USUAL_SENTENCE:
            limit = min(limit or count, count, _USUAL_SENTENCE * self.ref.sentences)
            chosen = [text]
            remarks.append(f"The text marks no sentence ends, so this is its first {limit} words.")
        while limit and len(chosen) > 1 and len(word_spans(" ".join(chosen))) > limit:
            chosen.pop()
        text = " ".join(chosen)
        spans = word_spans(text)
        cut = limit is not None and len(spans) > limit
        return Summary(
            text=text[: spans[limit - 1].end] if limit and cut else text,
            model=self.name,
            signature=self.signature(options),
            ending="unfinished" if cut or not ends_a_sentence(text) else "complete",
            remarks=tuple(remarks),
        )


class FunctionSummarizer(Summarizer):
    """Wraps a function from a list of documents to a list of summaries."""

    def signature(self, options: SummaryOptions) -> Signature:
        return Signature(function=self.ref.name, revision=self.ref.code_revision)

    def _summarize_batch(self, documents: Sequence[str], options: SummaryOptions) -> list[Summary]:
        returned = self.ref.call(list(documents))
        texts = list(returned) if isinstance(returned, list | tuple) else []
        if len(texts) != len(documents) or not all(isinstance(text, str) for text in texts):
            raise ModelError(f"{self.name} must return a list with one string for each document.")
        return [
            Summary(
                text=text,
                model=self.name,
                signature=self.signature(options),
                ending="complete" if ends_a_sentence(text) else "unfinished",
            )
            for text in texts
        ]


def load_summarizer(
    model: ModelName | Summarizer = DEFAULT_MODEL,
    *,
    precision: str = "auto",
    device: str = "auto",
    prompt: str | None = None,
) -> Summarizer:
    """Load a summarizer, or find it among those already in memory.

    Args:
        model: A name from docs/models.md, or a function from a list of documents to summaries.
        precision: auto, fp32, bf16 or int8.
        device: auto, cpu, cuda, cuda:N or mps.
        prompt: The instruction for a chat model or T5, in which {document} stands for the text.

    Raises:
        InputError: The name is empty, or the machine lacks the device or the precision.
        ModelError: The model cannot be found, or is no summarizer.
    """
    if isinstance(model, Summarizer) and not prompt:
        return model
    ref = resolve(model.ref if isinstance(model, Summarizer) else model, "summarizer")
    if ref.is_language_model:
        return PromptedSummarizer(ref, precision, device, prompt)
    refuse_prompt(ref, prompt)
    if ref.kind in _LOADERS:
        return _LOADERS[ref.kind](ref, precision, device)
    from core.summarize.abstractive import AbstractiveSummarizer  # late, as below

    return AbstractiveSummarizer(ref, precision, device, prompt)


# These import their modules late, since torch takes seconds and Lead does not need it.
def _extractive(ref: ModelRef, _precision: str, device: str) -> Summarizer:
    from core.summarize.extractive.extractor import ExtractiveSummarizer

    return ExtractiveSummarizer(ref, device)


def _dialogue(ref: ModelRef, precision: str, device: str) -> Summarizer:
    from core.summarize.dialogue import DialogueSummarizer

    return DialogueSummarizer(ref, precision, device)


def _network(ref: ModelRef, _precision: str, device: str) -> Summarizer:
    from core.summarize.scratch.summarizer import NetworkSummarizer

    return NetworkSummarizer(ref, device)


_LOADERS: Mapping[str, Callable[[ModelRef, str, str], Summarizer]] = {
    "lead": lambda ref, *_: Lead(ref),
    "function": lambda ref, *_: FunctionSummarizer(ref),
    "extractor": _extractive,
    "network": _network,
    "dialogue": _dialogue,
    "auto": partial(RoutingSummarizer, load=load_summarizer),
}
