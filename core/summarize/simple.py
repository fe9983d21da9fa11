"""Summarizers without a model: the first sentences, and a user's own function."""

from collections.abc import Callable, Sequence

from core.errors import ModelError
from core.summarize.summarizer import StopCheck, Summarizer, Summary, SummaryOptions
from core.text.cleaning import one_line
from core.text.spans import ends_a_sentence, sentences, word_spans


class Lead(Summarizer):
    """The first sentences. It has no tokenizer, so `max_tokens` counts words."""

    def __init__(self, name: str = "lead", count: int = 3) -> None:
        self.name = name
        self.count = count

    def signature(self, options: SummaryOptions) -> str:
        limit = f"|max_words:{options.max_tokens}" if options.max_tokens else ""
        return f"model:lead|sentences:{self.count}{limit}"

    def _summarize_batch(
        self, documents: Sequence[str], options: SummaryOptions, should_stop: StopCheck | None
    ) -> list[Summary]:
        return [self._lead(document, options) for document in documents]

    def _lead(self, document: str, options: SummaryOptions) -> Summary:
        chosen = [one_line(sentence) for sentence in sentences(document)[: self.count]]
        limit = options.max_tokens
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
        )


class FunctionSummarizer(Summarizer):
    """Wraps a function from a list of documents to a list of summaries."""

    def __init__(self, function: Callable[[list[str]], Sequence[str]]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def signature(self, options: SummaryOptions) -> str:
        return f"function:{self.name}"

    def _summarize_batch(
        self, documents: Sequence[str], options: SummaryOptions, should_stop: StopCheck | None
    ) -> list[Summary]:
        returned = self.function(list(documents))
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
