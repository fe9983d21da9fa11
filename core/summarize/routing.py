"""The default summarizer, which has a model each for conversations, messages and other texts."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from core.models.names import DIALOGUE, NOTICES, ModelRef, resolve
from core.signature import Signature
from core.summarize.summarizer import Summarizer, Summary, SummaryOptions
from core.text.conversations import is_conversation, is_message

if TYPE_CHECKING:
    from core.models.hardware import Hardware

ARTICLE_MODEL = "simmcs"


class RoutingSummarizer(Summarizer):
    """It loads each model only when a document needs it. A summary's `model` names its writer."""

    hardware: "Hardware"

    def __init__(
        self, ref: ModelRef, precision: str, device: str, load: Callable[..., Summarizer]
    ) -> None:
        from core.models.hardware import choose_hardware  # torch takes seconds to import

        super().__init__(ref)
        self._load, self._precision = load, precision
        self.hardware = choose_hardware(device, precision)

    def signature(self, options: SummaryOptions) -> Signature:
        from core.models.loading import revision  # These two import torch.
        from core.summarize.abstractive import load_checker

        chosen = asdict(options)
        if options.prefer_supported is not False:
            checker = load_checker(self.name, options, self.hardware.device, self._precision)
            chosen |= {"prefer_supported": f"({checker.settings})", "checker": None}
        articles = revision(resolve(ARTICLE_MODEL, "summarizer").location)
        return Signature(
            Signature(model=self.name, revision=articles),
            str(self.hardware),
            conversations=revision(DIALOGUE.location),
            messages=revision(NOTICES.location),
            **chosen,
        )

    def for_document(self, document: str) -> Summarizer:
        return self._writer(_model_for(document))

    def timed_batch(self, documents: Sequence[str], options: SummaryOptions) -> list[Summary]:
        """Each model times its own summaries, so that loading it does not count."""
        return self._summarize_batch(documents, options)

    def _summarize_batch(self, documents: Sequence[str], options: SummaryOptions) -> list[Summary]:
        kinds, written = list(map(_model_for, documents)), {}
        for kind in dict.fromkeys(kinds):
            share = [text for text, other in zip(documents, kinds, strict=True) if other == kind]
            written[kind] = iter(self._writer(kind).timed_batch(share, options))
        return [next(written[kind]) for kind in kinds]

    def _writer(self, model: ModelRef | str) -> Summarizer:
        return self._load(model, precision=self._precision, device=self.hardware.device)


def _model_for(document: str) -> ModelRef | str:
    if is_conversation(document):
        return DIALOGUE
    # A model of news would copy a message's opening, and drop the decision or request at its end.
    return NOTICES if is_message(document) else ARTICLE_MODEL
