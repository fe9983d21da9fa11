"""A sentence scorer after BERT_non (Zhong et al., 2019), a matcher after MatchSum (2020), and
the features of a document's sentences that they read.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.models.encoders import load_embedder
from core.models.hardware import exact_hardware
from core.text.spans import opening_sentences, word_spans
from core.text.stems import content_stems

FEATURES = 6

_WIDTH = 64
_DROPOUT = 0.2
_SPARE_SENTENCES = 3  # beyond the usual count, from which the matcher's extracts are drawn


@dataclass(frozen=True)
class SentenceFeatures:
    sentences: list[str]
    embeddings: Tensor  # [sentences, width]
    lengths: Tensor  # in words
    features: Tensor  # [sentences, FEATURES]


@lru_cache(maxsize=1024)  # a study shows each test document to every extractor
def read_sentences(document: str, most_words: int, encoder: str, device: str) -> SentenceFeatures:
    sentences = opening_sentences(document, most_words)
    embeddings = load_embedder(encoder, exact_hardware(device)).embed(sentences).clone()
    lengths = torch.tensor([max(1, len(word_spans(sentence))) for sentence in sentences]).float()
    stems = [set(content_stems(sentence)) for sentence in sentences]
    counts = Counter(stem for group in stems for stem in group)
    recurrence = [fmean([math.log(counts[stem]) for stem in group] or [0]) for group in stems]
    positions = torch.arange(len(sentences))
    features = [
        1 / (1 + positions),
        positions / len(sentences),
        lengths.log() - 3,
        embeddings @ functional.normalize(lengths @ embeddings, dim=0),
        (embeddings @ embeddings[0]) * (positions > 0),
        torch.tensor(recurrence),
    ]
    return SentenceFeatures(sentences, embeddings, lengths, torch.stack(features, 1))


class ExtractorNetwork(nn.Module):
    """A network whose `forward` gives each sentence's log-odds of being in the oracle."""

    def loss(self, document: Any, oracle: Sequence[int]) -> Tensor:
        labels = torch.zeros(len(document.sentences))
        labels[list(oracle)] = 1
        return functional.binary_cross_entropy_with_logits(self(document), labels)

    def ranking(self, document: Any) -> list[int]:
        """Return the indices of the document's sentences, the best first."""
        return self(document).argsort(descending=True, stable=True).tolist()


class SentenceScorer(ExtractorNetwork):
    """A small document Transformer over frozen sentence embeddings."""

    def __init__(self, embedding_width: int) -> None:
        super().__init__()
        self.meaning = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(embedding_width, _WIDTH))
        self.counts = nn.Linear(FEATURES, _WIDTH)
        layer = nn.TransformerEncoderLayer(
            _WIDTH, 4, 2 * _WIDTH, _DROPOUT, batch_first=True, norm_first=True
        )
        self.document = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(_WIDTH, 1)

    def forward(self, document: SentenceFeatures) -> Tensor:
        hidden = self.meaning(document.embeddings) + self.counts(document.features)
        return self.head(self.document(hidden[None]))[0, :, 0]


class ExtractMatcher(nn.Module):
    """Scores whole extracts, by a learned cosine to the document and by what they are made of."""

    def __init__(self, embedding_width: int) -> None:
        super().__init__()
        self.emphasis = nn.Parameter(torch.ones(embedding_width))
        self.head = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 1))

    def forward(
        self, document: SentenceFeatures, logits: Tensor, extracts: Sequence[Sequence[int]]
    ) -> Tensor:
        members = torch.zeros(len(extracts), len(logits))
        for row, extract in enumerate(extracts):
            members[row, list(extract)] = 1
        weighted = document.lengths[:, None] * document.embeddings * self.emphasis
        sizes, words = members.sum(1), members @ document.lengths
        alike = (document.embeddings @ document.embeddings.T).fill_diagonal_(0)
        signals = [
            5 * functional.cosine_similarity(members @ weighted, weighted.sum(0)[None]) - 4,
            ((members @ alike) * members).sum(1) / (sizes * (sizes - 1)).clamp_min(1),
            members @ logits / sizes,
            members @ logits.sigmoid(),
            2 * (words.log() - 4),
            sizes.log(),
        ]
        return self.head(torch.stack(signals, 1))[:, 0]


def candidate_extracts(logits: Tensor, count: int) -> list[tuple[int, ...]]:
    """Return every set of about `count` sentences that the highest scoring ones can form."""
    pool = sorted(logits.argsort(descending=True, stable=True)[: count + _SPARE_SENTENCES].tolist())
    sizes = {min(max(1, size), len(pool)) for size in (count - 1, count, count + 1)}
    return [extract for size in sorted(sizes) for extract in combinations(pool, size)]
