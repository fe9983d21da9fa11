"""One encoder-decoder, whose parts are chosen by a row of DESIGNS."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from core.models.encoders import load_embedder
from core.models.hardware import exact_hardware
from core.models.networks.layers import BiLSTM, transformer_encoder, with_positions
from core.summarize.scratch.decoders import LSTMDecoder, Memory, Past, TransformerDecoder
from core.summarize.scratch.vocabulary import END, PAD, START, UNKNOWN, Vocabulary, split_words
from core.text.spans import opening_sentences

_DROPOUT = 0.1
_COVERAGE_WEIGHT = 0.5


class Design(NamedTuple):
    encoder: str
    decoder: str
    pointer: bool = False  # See, Liu and Manning (2017)
    coverage: bool = False


DESIGNS = {
    "l2l": Design("lstm", "lstm"),
    "l2l-ptr": Design("lstm", "lstm", pointer=True),
    "l2l-ptr-cov": Design("lstm", "lstm", pointer=True, coverage=True),
    "t2t": Design("transformer", "transformer"),
    "be2t": Design("pretrained", "transformer"),
}


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    network: str
    width: int
    encoder: str  # the pretrained one, if the design has one
    encoder_width: int
    document_words: int
    min_tokens: int
    max_tokens: int
    beams: int
    words: Sequence[str]


class SourceTokens(NamedTuple):
    text: str  # the part of the document that is read
    tokens: list[int]
    copyable: list[str]  # its words outside the vocabulary, for a pointer


class Seq2SeqNetwork(nn.Module):
    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings, self.design = settings, DESIGNS[settings.network]
        self.vocabulary, width = Vocabulary(settings.words), settings.width
        self.embeddings = nn.Embedding(len(settings.words), width)
        nn.init.normal_(self.embeddings.weight, std=0.4)
        self.dropout = nn.Dropout(_DROPOUT)
        encoders = {
            "lstm": lambda: BiLSTM(width, width // 2),
            "transformer": lambda: transformer_encoder(width, _DROPOUT),
            "pretrained": lambda: nn.Linear(settings.encoder_width, width),
        }
        self.encoder: nn.Module = encoders[self.design.encoder]()
        self.decoder = (
            LSTMDecoder(width, self.design.pointer, self.design.coverage)
            if self.design.decoder == "lstm"
            else TransformerDecoder(width, _DROPOUT)
        )
        self.bias = nn.Parameter(torch.zeros(len(settings.words)))

    def source(self, document: str) -> SourceTokens:
        text = " ".join(opening_sentences(document, self.settings.document_words))
        words = split_words(text)
        copyable = self.vocabulary.unknown(words) if self.design.pointer else []
        return SourceTokens(text, [*self.vocabulary.encode(words, copyable), END], copyable)

    def target(self, summary: str, source: SourceTokens) -> list[int]:
        words = split_words(summary)[: self.settings.max_tokens]
        return [START, *self.vocabulary.encode(words, source.copyable), END]

    def read(self, sources: Sequence[SourceTokens]) -> Memory:
        tokens = self._padded([source.tokens for source in sources])
        mask = tokens != PAD
        if self.design.encoder == "pretrained":
            device = tokens.device
            found = [_states(s.text, self.settings.encoder, str(device)) for s in sources]
            mask = self._padded([[1] * len(row) for row in found]).bool()
            states = self.encoder(pad_sequence(found, True).to(device, torch.float32))
        elif self.design.encoder == "lstm":
            states = self.encoder(self._embed(tokens), mask)
        else:
            states = self.encoder(with_positions(self._embed(tokens)), src_key_padding_mask=~mask)
        return Memory(self.dropout(states), mask, tokens)

    def loss(self, sources: Sequence[SourceTokens], targets: Sequence[Sequence[int]]) -> Tensor:
        """Return each document's mean negative log-likelihood, plus any coverage penalty."""
        memory, tokens = self.read(sources), self._padded(targets)
        wanted, known = tokens[:, 1:], len(self.bias)
        hidden, pointer = self.decoder(self._embed(tokens[:, :-1]), memory)
        real = wanted != PAD
        log_probs = self._logits(hidden[real]).log_softmax(-1)
        losses = -log_probs.gather(1, wanted[real].clamp_max(known - 1)[:, None])[:, 0]
        if pointer:
            attention, generates = pointer
            copied = (attention * (memory.tokens[:, None] == wanted[..., None])).sum(-1)[real]
            written = (-losses).exp() * (wanted[real] < known)
            losses = -(torch.lerp(copied, written, generates[real]) + 1e-9).log()
            if self.design.coverage:
                repeated = torch.minimum(attention, attention.cumsum(1) - attention).sum(-1)
                losses = losses + _COVERAGE_WEIGHT * repeated[real]
        return torch.stack([row.mean() for row in losses.split(real.sum(1).tolist())])

    def next_log_probs(
        self, memory: Memory, newest: Tensor, past: Past, copyable: int
    ) -> tuple[Tensor, Past]:
        """Return the next word's log-probabilities [beams, words], and the updated cache."""
        (hidden, pointer), past = self.decoder.step(self._embed(newest), memory, past)
        logits = self._logits(hidden[:, -1])
        if not pointer:
            return logits.log_softmax(-1), past
        share, attention = pointer.generates[:, -1:], pointer.attention[:, -1]
        written = nn.functional.pad(share * logits.softmax(-1), (0, copyable))
        tokens, copied = memory.tokens.expand(len(newest), -1), (1 - share) * attention
        return (written.scatter_add(1, tokens, copied) + 1e-12).log(), past

    def _logits(self, hidden: Tensor) -> Tensor:
        return nn.functional.linear(self.dropout(hidden) / 2, self.embeddings.weight, self.bias)

    def _embed(self, tokens: Tensor) -> Tensor:
        return self.dropout(self.embeddings(tokens.where(tokens < len(self.bias), UNKNOWN)))

    def _padded(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return pad_sequence(list(map(torch.tensor, rows)), True, PAD).to(self.bias.device)


@lru_cache(maxsize=1 << 14)  # the encoder is frozen, and each epoch reads the same documents
def _states(text: str, encoder: str, device: str) -> Tensor:
    return load_embedder(encoder, exact_hardware(device)).states([text])[0].half()
