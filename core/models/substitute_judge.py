"""A small model's view of whether people would use a substitute in a word's place.

It reads the passage with the word and with each substitute. The score adds a token head's view of
the substitute to how near its state is to the word's, which is a good guide before any training.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from core.errors import ModelError
from core.models.encoders import packed_copy
from core.models.hardware import Hardware
from core.models.heads import load_with_head
from core.models.loading import cached_model, weight_bytes
from core.models.masked_lm import token_pieces, whole_words
from core.models.tokenizer import Tokenizer
from core.text.spans import Span, surroundings, tokens_in

LABELS = ("unfit", "fit")

_REACH = 36  # characters on each side
_COSINE_WEIGHT, _USUAL_COSINE = 10.0, 0.7


def fit_logits(
    model: Any, tokenizer: Tokenizer, text: str, word: Span, substitutes: Sequence[str]
) -> Tensor:
    """The log-odds that each substitute fits. Training and judging share this."""
    near = surroundings(text, word, _REACH)
    before, after = text[near.start : word.start], text[word.end : near.end]
    fillers = [word.of(text), *substitutes]
    encoded = tokenizer.encode_inputs([before + filler + after for filler in fillers])
    shape = (len(fillers), max(map(len, encoded["input_ids"])))
    tokens, mask = torch.zeros(shape, dtype=torch.long), torch.zeros(shape, dtype=torch.long)
    weights = torch.zeros(shape)
    for row, (filler, ids) in enumerate(zip(fillers, encoded["input_ids"], strict=True)):
        tokens[row, : len(ids)], mask[row, : len(ids)] = torch.tensor(ids), 1
        places = tokens_in(encoded["offset_mapping"][row], len(before), len(before + filler))
        weights[row, places] = 1 / max(1, len(places))
    tokens, mask, weights = (part.to(model.device) for part in (tokens, mask, weights))
    output = model(input_ids=tokens, attention_mask=mask, output_hidden_states=True)
    states, logits = (
        (weights[..., None] * part.float()).sum(1)
        for part in (output.hidden_states[-1], output.logits)
    )
    cosines = functional.cosine_similarity(states[:1], states[1:])
    return logits[1:, 1] - logits[1:, 0] + _COSINE_WEIGHT * (cosines - _USUAL_COSINE)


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

    @torch.inference_mode()
    def fits(self, text: str, word: Span, substitutes: Sequence[str]) -> list[float]:
        """For each substitute, from 0 to 1. It is given in the word's own form."""
        if not substitutes:
            return []
        return fit_logits(self.model, self.tokenizer, text, word, substitutes).sigmoid().tolist()


@cached_model
def load_substitute_judge(name: str, device: str) -> tuple[SubstituteJudge, int]:
    model, tokenizer, labels = load_with_head(name, "token")
    if labels != LABELS:
        raise ModelError(f"{name} is no judge of substitutes: its labels are not unfit and fit.")
    packed = packed_copy(model, Hardware(device, "fp32"))
    judge = SubstituteJudge(packed, tokenizer, EmbeddingNeighbours(model, tokenizer))
    return judge, weight_bytes(model)
