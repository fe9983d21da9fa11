"""The paper's substitutes: a masked LM's top K at each place of the unmasked text."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from core.attack.meter import Meter
from core.attack.options import AttackOptions
from core.models.encoders import tokens_in
from core.models.masked_lm import MaskedLM
from core.text.edits import match_case
from core.text.function_words import STOP_WORDS
from core.text.lexicon import load_lexicon
from core.text.spans import Span

_OPTIONS_A_PIECE = 4
_COMBINATIONS = 24
_MOST_PIECES = 12


class Substitutes(Protocol):
    def may_change(self, word: Span) -> bool:
        """False if the word surely has no substitute. It runs no model."""

    def of(self, word: Span) -> list[str]:
        """Best first, in the word's own case."""


@dataclass(frozen=True)
class _Window:
    offsets: list[tuple[int, int]]  # in the whole text
    log_probs: Tensor  # [tokens, K]
    tokens: Tensor


class PaperSubstitutes:
    def __init__(
        self, text: str, model: MaskedLM, options: AttackOptions, meter: Meter, antonyms: bool
    ) -> None:
        """`antonyms` says whether they are allowed."""
        self.text, self.model, self.options, self.meter = text, model, options, meter
        self.antonyms = antonyms
        self._windows: list[_Window] = []
        self._read_to = 0

    def may_change(self, word: Span) -> bool:
        return (
            self.options.subwords or len(self.model.tokenizer.encode(" " + word.of(self.text))) < 2
        )

    def of(self, word: Span) -> list[str]:
        window = self._window_of(word)
        places = tokens_in(window.offsets, *word)
        if len(places) == 1:
            found = [[token] for token in window.tokens[places[0], : self.options.top_k].tolist()]
        elif 1 < len(places) <= _MOST_PIECES and self.options.subwords:
            found = self._by_perplexity(self._combinations(window, places))[: self.options.top_k]
        else:
            return []
        old = word.of(self.text)
        texts = ("".join(self.model.pieces[token] for token in tokens) for tokens in found)
        starts_word = (text[1:] for text in texts if text[:1] == " ")
        allowed = (new for new in starts_word if self._allows(old.lower(), new.lower()))
        return list(dict.fromkeys(match_case(new, old) for new in allowed))

    def _allows(self, old: str, new: str) -> bool:
        if new == old or not new.replace(" ", "").isalnum():
            return False
        if not STOP_WORDS.isdisjoint(new.split()):
            return False
        return self.antonyms or not load_lexicon().are_antonyms(old, new)

    def _window_of(self, word: Span) -> _Window:
        """A text longer than the masked LM's window is read in several, as far as is needed."""
        while self._read_to < word.end:
            self.meter.step()
            start = self._read_to
            tokens, offsets = self.model.tokenize(self.text[start:])
            end = start + max(high for _, high in offsets)
            if len(tokens) < self.model.tokenizer.window:
                end = len(self.text)
            elif (space := self.text.rfind(" ", start, end)) > start:
                end = space  # the window's last word may be cut, so the next begins with it
            size = min(max(self.options.top_k, _OPTIONS_A_PIECE), len(self.model.pieces))
            best = self.model.log_probs([tokens])[0].topk(size)
            kept = [(start + a, start + b) if start + b <= end else (0, 0) for a, b in offsets]
            self._windows.append(_Window(kept, best.values, best.indices))
            self._read_to = max(end, start + 1)
        return next((w for w in self._windows if tokens_in(w.offsets, *word)), self._windows[-1])

    def _combinations(self, window: _Window, places: Sequence[int]) -> list[list[int]]:
        """The likeliest few, found a piece at a time, so that their number never multiplies."""
        beams: list[tuple[float, list[int]]] = [(0.0, [])]
        for place in places:
            scores, tokens = (
                table[place, :_OPTIONS_A_PIECE].tolist()
                for table in (window.log_probs, window.tokens)
            )
            longer = [
                (total + score, [*prefix, token])
                for total, prefix in beams
                for score, token in zip(scores, tokens, strict=True)
            ]
            beams = heapq.nlargest(_COMBINATIONS, longer)
        return [tokens for _, tokens in beams]

    def _by_perplexity(self, combinations: list[list[int]]) -> list[list[int]]:
        """Each is read on its own, as the authors do."""
        self.meter.step()
        tokenizer = self.model.tokenizer
        tables = self.model.log_probs([tokenizer.frame(tokens) for tokens in combinations])
        losses = [
            -sum(table[len(tokenizer.opening) + n, token].item() for n, token in enumerate(tokens))
            for table, tokens in zip(tables, combinations, strict=True)
        ]
        return [tokens for _, tokens in sorted(zip(losses, combinations, strict=True))]
