"""LSTM_non, Trans_non and Trans_auto (Zhong et al., 2019), which read word vectors and no BERT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from core.models.networks.layers import BiLSTM, transformer_encoder, with_positions
from core.models.networks.vectors import load_word_vectors
from core.summarize.extractive.networks import ExtractorNetwork
from core.summarize.scratch.vocabulary import split_words

MOST_SENTENCES = 10  # in a summary

_WIDTH = 96
_WINDOW = 3  # words
_DROPOUT = 0.2
_LONGEST_SENTENCE = 50  # words read


@dataclass(frozen=True)
class SentenceWords:
    sentences: list[str]
    source: str  # of the word vectors

    @cached_property
    def words(self) -> list[list[str]]:
        return [split_words(sentence)[:_LONGEST_SENTENCE] or [""] for sentence in self.sentences]

    @property
    def vectors(self) -> Tensor:
        """The word vectors, as [words, width]. Caching a whole corpus's would fill the memory."""
        return load_word_vectors(self.source).of(
            [word for sentence in self.words for word in sentence]
        )


class WordScorer(ExtractorNetwork):
    """A convolution makes each sentence a vector, and an LSTM or a Transformer reads those."""

    def __init__(self, embedding_width: int, is_recurrent: bool) -> None:
        super().__init__()
        self.narrow = nn.Linear(embedding_width, _WIDTH // 2)
        self.filters = nn.Linear(_WINDOW * (_WIDTH // 2), _WIDTH)
        self.dropout = nn.Dropout(_DROPOUT)
        self.document = (
            BiLSTM(_WIDTH, _WIDTH // 2) if is_recurrent else transformer_encoder(_WIDTH, _DROPOUT)
        )
        self.head = nn.Linear(_WIDTH, 1)

    def states(self, document: SentenceWords) -> Tensor:
        by_sentence = self.narrow(document.vectors).split(list(map(len, document.words)))
        words = functional.pad(pad_sequence(list(by_sentence), True), (0, 0, 1, _WINDOW - 1))
        # A convolution as one product: torch's own compiles a kernel for each new shape.
        found = self.filters(words.unfold(1, _WINDOW, 1).flatten(2)).relu().amax(1)
        sentences = self.dropout(found)[None]
        if isinstance(self.document, BiLSTM):
            return self.document(sentences, torch.ones(1, len(found), dtype=torch.bool))[0]
        return self.document(with_positions(sentences))[0]

    def forward(self, document: SentenceWords) -> Tensor:
        return self.head(self.states(document))[:, 0]


class WordPointer(WordScorer):
    """A scorer that picks one sentence at a time, with an LSTM that remembers its picks."""

    def __init__(self, embedding_width: int) -> None:
        super().__init__(embedding_width, is_recurrent=False)
        self.decoder = nn.LSTM(_WIDTH, _WIDTH)
        self.first, self.keys = nn.Parameter(torch.zeros(1, _WIDTH)), nn.Linear(_WIDTH, _WIDTH)

    def loss(self, document: SentenceWords, oracle: Sequence[int]) -> Tensor:
        wanted = list(oracle) or [0]
        scores = self._scores(self.states(document), wanted[:-1])
        return functional.cross_entropy(scores, torch.tensor(wanted))

    def ranking(self, document: SentenceWords) -> list[int]:
        states, picked = self.states(document), list[int]()
        while len(picked) < min(len(states), MOST_SENTENCES):
            picked.append(int(self._scores(states, picked)[-1].argmax()))
        return picked

    def _scores(self, states: Tensor, picked: Sequence[int]) -> Tensor:
        """Return logits [steps, sentences], with a step before each pick and one after the last."""
        queries = self.decoder(torch.cat([self.first, states[list(picked)]]))[0]
        scores = self.head((self.keys(states) + queries[:, None]).tanh())[..., 0]
        taken = torch.zeros_like(scores, dtype=torch.bool)
        for step, sentence in enumerate(picked, 1):
            taken[step:, sentence] = True
        return scores.masked_fill(taken, -1e4)


WORD_NETWORKS: dict[str, Callable[[int], ExtractorNetwork]] = {
    "lstm-non": lambda width: WordScorer(width, is_recurrent=True),
    "trans-non": lambda width: WordScorer(width, is_recurrent=False),
    "trans-auto": WordPointer,
}
