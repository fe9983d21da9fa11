"""Word vectors, from a user's GloVe file or from a pretrained model's table of embeddings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from core.models.loading import load_config, load_weights
from core.models.tokenizer import Tokenizer
from core.text.vectors import read_vectors

_SPREAD = 0.4  # of a coordinate, about as in GloVe


@dataclass(frozen=True)
class WordVectors:
    words: Sequence[str]  # the commonest first
    table: Tensor
    rows: Callable[[str], Sequence[int]]  # a word's pieces; none if it is unknown

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def of(self, words: Sequence[str]) -> Tensor:
        """Return [words, width]: the mean of each word's pieces, or zeros."""
        pieces = [list(self.rows(word)) for word in words]
        starts = torch.tensor([0, *map(len, pieces)]).cumsum(0)[:-1]
        flat = torch.tensor(
            [row for word_pieces in pieces for row in word_pieces], dtype=torch.long
        )
        return torch.nn.functional.embedding_bag(flat, self.table, starts, mode="mean")


@lru_cache(1)
def load_word_vectors(source: str) -> WordVectors:
    if (path := Path(source).expanduser()).is_file():
        words, table = read_vectors(path)
        word_rows = {word: [row] for row, word in enumerate(words)}
        return WordVectors(words, torch.from_numpy(table), lambda word: word_rows.get(word, []))
    import transformers

    tokenizer = Tokenizer(source, load_config(source))
    table = load_weights(source, transformers.AutoModel).get_input_embeddings().weight.detach()
    table = table - table.mean(0)
    tokens = tokenizer.wrapped.convert_ids_to_tokens(range(len(tokenizer.wrapped)))
    whole = dict.fromkeys(w for token in tokens if (w := token.lstrip("▁Ġ").lower()).isalpha())
    rows = lru_cache(1 << 17)(lambda word: tokenizer.encode(f" {word}"))
    return WordVectors(list(whole), table * _SPREAD / table.std(), rows)
