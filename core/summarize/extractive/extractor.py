"""A trained extractive summarizer, and its folder."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from core.errors import ModelError
from core.models.hardware import choose_device
from core.models.loading import explained, revision
from core.models.names import EXTRACTOR_FILE, ModelRef
from core.signature import Signature
from core.summarize.extractive.networks import (
    ExtractMatcher,
    SentenceFeatures,
    SentenceScorer,
    candidate_extracts,
    read_sentences,
)
from core.summarize.extractive.word_networks import WORD_NETWORKS, SentenceWords
from core.summarize.summarizer import Summarizer, Summary, SummaryOptions
from core.text.spans import opening_sentences, word_spans

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class ExtractorSettings:
    encoder: str  # of sentences, or for a network on words the source of its vectors
    embedding_width: int
    document_words: int
    sentences: int
    matches: bool = False
    network: str = ""  # one of WORD_NETWORKS

    def read(self, document: str, device: str) -> SentenceFeatures | SentenceWords:
        if self.network:
            return SentenceWords(opening_sentences(document, self.document_words), self.encoder)
        return read_sentences(document, self.document_words, self.encoder, device)


class Extractor(nn.Module):
    def __init__(self, settings: ExtractorSettings) -> None:
        super().__init__()
        self.settings = settings
        scorer: Any = WORD_NETWORKS[settings.network] if settings.network else SentenceScorer
        self.scorer = scorer(settings.embedding_width)
        self.matcher = ExtractMatcher(settings.embedding_width) if settings.matches else None

    @torch.no_grad()
    def choose(self, document: Any) -> Sequence[int]:
        if self.matcher is None:
            return sorted(self.scorer.ranking(document)[: self.settings.sentences])
        logits = self.scorer(document)
        extracts = candidate_extracts(logits, self.settings.sentences)
        return extracts[int(self.matcher(document, logits, extracts).argmax())]

    def save(self, folder: Path) -> None:
        save_file(self.state_dict(), folder / "model.safetensors")
        settings = {"format": FORMAT, **asdict(self.settings)}
        (folder / EXTRACTOR_FILE).write_text(json.dumps(settings, indent=2))


def load_extractor(folder: Path) -> Extractor:
    with explained(str(folder)):
        settings = json.loads((folder / EXTRACTOR_FILE).read_bytes())
        if settings.pop("format") != FORMAT:
            raise ModelError(f"{folder} was made by a newer SummLab.")
        extractor = Extractor(ExtractorSettings(**settings))
        extractor.load_state_dict(load_file(folder / "model.safetensors"))
    return extractor.eval()


class ExtractiveSummarizer(Summarizer):
    """A summarizer that picks whole sentences. It has no search, so it ignores the options."""

    def __init__(self, ref: ModelRef, device: str) -> None:
        super().__init__(ref)
        self.device, self.revision = choose_device(device), revision(ref.location)
        self.extractor = load_extractor(Path(ref.location))

    def signature(self, options: SummaryOptions) -> Signature:
        settings = self.extractor.settings
        encoder = Path(settings.encoder).name if settings.network else settings.encoder
        return Signature(
            model=self.name,
            revision=self.revision,
            network=settings.network or None,
            encoder=encoder,
            sentences=settings.sentences,
        )

    def _summarize_batch(self, documents: Sequence[str], options: SummaryOptions) -> list[Summary]:
        return [self._extract(document, options) for document in documents]

    def _extract(self, document: str, options: SummaryOptions) -> Summary:
        reading = self.extractor.settings.read(document, self.device)
        read, whole = len(word_spans(" ".join(reading.sentences))), len(word_spans(document))
        return Summary(
            text=" ".join(reading.sentences[number] for number in self.extractor.choose(reading)),
            model=self.name,
            signature=self.signature(options),
            reading="cut" if read < whole else "whole",
            source_tokens=whole,
            read_tokens=read,
        )
