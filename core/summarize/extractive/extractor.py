"""A trained extractive summarizer, and its folder."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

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
    best_sentences,
    candidate_extracts,
    read_sentences,
)
from core.summarize.summarizer import Summarizer, Summary, SummaryOptions
from core.text.spans import word_spans

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class ExtractorSettings:
    encoder: str
    embedding_width: int
    document_words: int
    sentences: int
    matches: bool = False


class Extractor(nn.Module):
    def __init__(self, settings: ExtractorSettings) -> None:
        super().__init__()
        self.settings = settings
        self.scorer = SentenceScorer(settings.embedding_width)
        self.matcher = ExtractMatcher(settings.embedding_width) if settings.matches else None

    @torch.no_grad()
    def choose(self, reading: SentenceFeatures) -> Sequence[int]:
        odds = self.scorer(reading)
        if self.matcher is None:
            return best_sentences(odds, self.settings.sentences)
        extracts = candidate_extracts(odds, self.settings.sentences)
        return extracts[int(self.matcher(reading, odds, extracts).argmax())]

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
    """It takes whole sentences and has no search, so it ignores the options."""

    def __init__(self, ref: ModelRef, device: str) -> None:
        super().__init__(ref)
        self.device, self.revision = choose_device(device), revision(ref.place)
        self.extractor = load_extractor(Path(ref.place))

    def signature(self, options: SummaryOptions) -> Signature:
        model, settings = f"{self.name}@{self.revision}", self.extractor.settings
        return Signature(model=model, encoder=settings.encoder, sentences=settings.sentences)

    def _summarize_batch(self, documents: Sequence[str], options: SummaryOptions) -> list[Summary]:
        return [self._extract(document, options) for document in documents]

    def _extract(self, document: str, options: SummaryOptions) -> Summary:
        settings = self.extractor.settings
        reading = read_sentences(document, settings.document_words, settings.encoder, self.device)
        read, whole = len(word_spans(" ".join(reading.sentences))), len(word_spans(document))
        return Summary(
            text=" ".join(reading.sentences[number] for number in self.extractor.choose(reading)),
            model=self.name,
            signature=self.signature(options),
            reading="cut" if read < whole else "whole",
            source_tokens=whole,
            read_tokens=read,
        )
