"""A summarizer as a victim: what it writes, and how near it is to writing a given summary."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from core.metrics.rouge import rouge
from core.summarize.abstractive import AbstractiveSummarizer
from core.summarize.catalog import locate
from core.summarize.engine.model import load_model
from core.summarize.summarizer import Summarizer, SummaryOptions
from core.text.cleaning import one_line

_ONE_WINDOW = SummaryOptions(long_documents="cut")


class SummaryVictim:
    def __init__(self, summarizer: Summarizer, should_stop: Callable[[], bool] | None) -> None:
        self.signature = summarizer.signature(_ONE_WINDOW).replace("model:", "victim:", 1)
        self.should_stop = should_stop
        self.quick = summarizer.model if isinstance(summarizer, AbstractiveSummarizer) else None
        self.exact = summarizer
        # Rounding alone can change a summary, and that would pass for the attack's work.
        if self.quick and self.quick.hardware.precision != "fp32":
            hardware = replace(self.quick.hardware, precision="fp32")
            model = load_model(locate(summarizer.name), hardware)
            self.exact = AbstractiveSummarizer(summarizer.name, model)

    def write(self, document: str) -> str:
        return self.exact.summarize(document, _ONE_WINDOW, should_stop=self.should_stop).text

    def likelihood(self, document: str, summary: str) -> float:
        """The summary's log-probability. Lead and functions have none, so they give ROUGE."""
        if (model := self.quick) is None:
            return rouge(self.write(document), summary, ("rouge1",))["rouge1"]
        source = model.source(model.encode(one_line(document)))
        (log_probs,) = model.log_probs(source, [model.target(summary)])
        return log_probs[model.forced_tokens :].sum().item()

    def characters_read(self, document: str) -> int:
        if (model := self.quick) is None:
            return len(document)

        def overflows(end: int) -> bool:
            return len(model.encode(one_line(document[: end + 1]))) > model.room

        return bisect_left(range(len(document)), True, key=overflows)
