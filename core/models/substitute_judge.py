"""A small model's view of whether people would use a substitute in a word's place.

It reads the passage with the word and with each substitute. The score adds a token head's view of
the substitute to how near its state is to the word's, which is a good guide before any training.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from core.errors import ModelError
from core.models.batching import Batcher, batched
from core.models.encoders import packed_copy
from core.models.hardware import Hardware
from core.models.heads import load_with_head
from core.models.loading import cached_model, weight_bytes
from core.models.masked_lm import token_pieces, whole_words
from core.models.tokenizer import Tokenizer
from core.text.spans import Span, surroundings, tokens_in

LABELS = ("unfit", "fit")

_REACH = 36  # characters on each side
_PASSAGE_TOKENS = 20  # about as many as that makes
_COSINE_WEIGHT, _USUAL_COSINE = 10.0, 0.7


Substitution = tuple[str, Span, Sequence[str]]  # a text, a word in it, and the word's substitutes


def fit_logits(model: Any, tokenizer: Tokenizer, requests: Sequence[Substitution]) -> list[Tensor]:
    """Return the log-odds that each substitute fits, on the CPU. Training shares this."""
    passages, spans = [], []
    for text, word, substitutes in requests:
        near = surroundings(text, word, _REACH)
        before, after = text[near.start : word.start], text[word.end : near.end]
        for filler in (word.of(text), *substitutes):
            passages.append(before + filler + after)
            spans.append((len(before), len(before + filler)))
    encoded = tokenizer.encode_inputs(passages)
    shape = (len(passages), max(map(len, encoded["input_ids"])))
    tokens, mask = torch.zeros(shape, dtype=torch.long), torch.zeros(shape, dtype=torch.long)
    weights = torch.zeros(shape)
    for row, (span, ids) in enumerate(zip(spans, encoded["input_ids"], strict=True)):
        tokens[row, : len(ids)], mask[row, : len(ids)] = torch.tensor(ids), 1
        positions = tokens_in(encoded["offset_mapping"][row], *span)
        weights[row, positions] = 1 / max(1, len(positions))
    tokens, mask, weights = (part.to(model.device) for part in (tokens, mask, weights))
    output = model(input_ids=tokens, attention_mask=mask, output_hidden_states=True)
    sizes = [1 + len(substitutes) for _, _, substitutes in requests]
    means = (
        (weights[..., None] * part.float()).sum(1).cpu().split(sizes)
        for part in (output.hidden_states[-1], output.logits)
    )
    odds = []
    for states, logits in zip(*means, strict=True):
        cosines = functional.cosine_similarity(states[:1], states[1:])
        odds.append(logits[1:, 1] - logits[1:, 0] + _COSINE_WEIGHT * (cosines - _USUAL_COSINE))
    return odds


class EmbeddingNeighbours:
    """The words that lie near one in a model's table of tokens. Some are opposites."""

    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        tokens = whole_words(token_pieces(tokenizer))
        self._words, self._rows = list(tokens), {word: row for row, word in enumerate(tokens)}
        table = model.get_input_embeddings().weight.detach()[list(tokens.values())]
        self._vectors = functional.normalize(table.float()).cpu()

    def __call__(self, word: str, count: int) -> list[str]:
        if word not in self._rows:
            return []
        nearest = (self._vectors @ self._vectors[self._rows[word]]).topk(
            min(count + 1, len(self._words))
        )
        return [self._words[row] for row in nearest.indices[1:].tolist()]


@dataclass(frozen=True)
class SubstituteJudge:
    model: Any
    tokenizer: Tokenizer
    neighbours: EmbeddingNeighbours
    hardware: Hardware

    def fits(self, text: str, word: Span, substitutes: Sequence[str]) -> list[float]:
        """Return a score from 0 to 1 for each substitute, which is given in the word's own form."""
        return (
            self._logits([(text, word, substitutes)])[0].sigmoid().tolist() if substitutes else []
        )

    @batched
    @torch.inference_mode()
    def _logits(self, requests: Sequence[Substitution]) -> list[Tensor]:
        batcher = Batcher(self.hardware.batch_tokens)
        lengths = [_PASSAGE_TOKENS * (1 + len(substitutes)) for _, _, substitutes in requests]
        return batcher.map(partial(fit_logits, self.model, self.tokenizer), requests, lengths)


@cached_model
def load_substitute_judge(name: str, hardware: Hardware) -> tuple[SubstituteJudge, int]:
    model, tokenizer, labels = load_with_head(name, "token")
    if labels != LABELS:
        raise ModelError(f"{name} is no judge of substitutes: its labels are not unfit and fit.")
    packed = packed_copy(model, hardware)
    judge = SubstituteJudge(packed, tokenizer, EmbeddingNeighbours(model, tokenizer), hardware)
    return judge, weight_bytes(model)
