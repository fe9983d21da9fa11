"""A masked language model's view of which words could stand in a place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor

from core.errors import ModelError
from core.models.encoders import packed_copy, run_inputs
from core.models.hardware import Hardware
from core.models.loading import cached_model, load_config, load_weights, weight_bytes
from core.models.tokenizer import Tokenizer
from core.text.spans import Span, tokens_in


@dataclass(frozen=True)
class MaskedLM:
    model: Any
    tokenizer: Tokenizer
    pieces: Sequence[str]  # by token: its text, after a space if it starts a word
    whole_words: dict[str, int]  # each lower-case word that is one token
    hardware: Hardware

    def tokenize(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the tokens of as much of the text as fits the window, and their offsets."""
        encoded = self.tokenizer.encode_inputs([text])
        return encoded["input_ids"][0], encoded["offset_mapping"][0]

    def log_probs(self, rows: Sequence[Sequence[int]]) -> list[Tensor]:
        """Return each row's log-probabilities [tokens, vocabulary]."""
        inputs = [{"input_ids": row} for row in rows]
        return run_inputs(self.model, inputs, self.hardware, self._log_softmax)

    def _log_softmax(self, output: Any) -> Tensor:
        return output.logits[..., : len(self.pieces)].log_softmax(-1)  # some pad their vocabulary

    def states(self, text: str) -> tuple[Tensor, list[tuple[int, int]]]:
        """Return each token's mean state over the last four layers, and its offsets."""
        tokens, offsets = self.tokenize(text)
        inputs = [{"input_ids": tokens}]
        (states,) = run_inputs(self.model.base_model, inputs, self.hardware, _last_layers, True)
        return states, offsets

    def fill(self, text: str, word: Span) -> Tensor:
        """Return log-probabilities [vocabulary] for a mask that replaces the word."""
        tokens, offsets = self.tokenize(text)
        positions = tokens_in(offsets, *word)
        if not positions:
            return torch.full((len(self.pieces),), -torch.inf)
        tokens[positions[0] : positions[-1] + 1] = [self.tokenizer.wrapped.mask_token_id]
        return self.log_probs([tokens])[0][positions[0]]


def _last_layers(output: Any) -> Tensor:
    return torch.stack(output.hidden_states[-4:]).mean(0)


@cached_model
def load_masked_lm(name: str, hardware: Hardware) -> tuple[MaskedLM, int]:
    tokenizer = Tokenizer(name, load_config(name))
    if tokenizer.wrapped.mask_token_id is None:
        raise ModelError(f"{name} has no mask token, so it is not a masked language model.")
    model = load_weights(name, transformers.AutoModelForMaskedLM)
    pieces = token_pieces(tokenizer)
    loaded = MaskedLM(
        packed_copy(model, hardware), tokenizer, pieces, whole_words(pieces), hardware
    )
    return loaded, weight_bytes(model) * 5 // 4


def whole_words(pieces: Sequence[str]) -> dict[str, int]:
    return {
        piece[1:]: token
        for token, piece in enumerate(pieces)
        if piece[:1] == " " and piece[1:].isalpha() and piece.islower()
    }


def token_pieces(tokenizer: Tokenizer) -> list[str]:
    """Return each token's text as it reads after a word, which shows whether it starts one."""
    wrapped, anchor = tokenizer.wrapped, tokenizer.encode("a")
    rows = [[*anchor, token] for token in range(len(wrapped))]
    texts = wrapped.backend_tokenizer.decode_batch(rows, skip_special_tokens=True)
    return [text.lstrip()[1:] for text in texts]
