"""Token classifiers, read a span at a time. One pass over a text serves all of its spans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from core.models.encoders import packed_copy, run_inputs, split_inputs
from core.models.hardware import Hardware
from core.models.heads import load_with_head
from core.models.loading import cached_model, revision, weight_bytes
from core.models.tokenizer import Tokenizer
from core.text.spans import Span, tokens_in


@dataclass(frozen=True)
class SpanClassifier:
    model: Any
    tokenizer: Tokenizer
    labels: tuple[str, ...]
    revision: str
    hardware: Hardware

    def classify(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> list[Tensor]:
        """Return each text's probabilities [spans, labels]. They are 0 for a span not read."""
        if not texts:
            return []
        distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        encoded = self.tokenizer.encode_inputs(list(distinct))
        logits = run_inputs(self.model, split_inputs(encoded), self.hardware)
        offsets = encoded["offset_mapping"]
        tables = []
        for text, text_spans in zip(texts, spans, strict=True):
            means = span_logits(logits[distinct[text]], offsets[distinct[text]], text_spans)
            tables.append(means.double().softmax(-1) * means.any(-1, keepdim=True))
        return tables


def span_logits(
    logits: Tensor, offsets: Sequence[tuple[int, int]], spans: Sequence[Span]
) -> Tensor:
    """Return the mean over each span's tokens, or 0 if it has none."""
    weights = torch.zeros(len(spans), len(logits))
    for row, span in enumerate(spans):
        weights[row, tokens_in(offsets, *span)] = 1
    return (weights / weights.sum(1, keepdim=True).clamp_min(1)).to(logits) @ logits


@cached_model
def load_span_classifier(name: str, hardware: Hardware) -> tuple[SpanClassifier, int]:
    model, tokenizer, labels = load_with_head(name, "token")
    packed = packed_copy(model, hardware)
    return SpanClassifier(packed, tokenizer, labels, revision(name), hardware), weight_bytes(model)
