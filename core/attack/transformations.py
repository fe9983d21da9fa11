"""Transformations: the edits that an attack may try on a word.

Models are imported and loaded when a part is made, so that the list of recipes needs no torch.
"""

import heapq
import math
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from core.attack.constraints import FIXED_WORDS, WordRoles
from core.attack.settings import NO_JUDGE, AttackSetup
from core.models.names import weights_of
from core.text.edits import Edit, article_for, match_case
from core.text.function_words import STOP_WORDS
from core.text.labels import may_be_sentiment
from core.text.lexicon import Tag, load_lexicon, other_spellings
from core.text.spans import Span, surroundings, tokens_in

if TYPE_CHECKING:
    from torch import Tensor

_OPTIONS_A_PIECE = 4
_COMBINATIONS = 24
_LONGEST_WORD = 12

LOWEST_JUDGED_FIT = 0.5
_MOST_JUDGED = 14
NEIGHBOURS = 10
_CONTEXT = 100  # characters on each side
_VOTERS = 40
_LOWEST_FIT = -14.0  # a log-probability, with the word masked
_UNKNOWN_FIT = -10.0  # assumed for a word of several pieces
_MOST_PIECES = 3
_LOWEST_TAG_SHARE = 0.25

_ARTICLE = re.compile(r"(?i)\b(an?)\W+$")


class Transformation:
    kind: ClassVar[str] = "substitute"  # of its edits
    settings: ClassVar[tuple[str, ...]] = ()  # the options that only this part reads
    guards: ClassVar[tuple[str, ...]] = ("stop_words",)  # as the signature lists them
    sentiment_guards: ClassVar[tuple[str, ...]] = ()  # added if the labels may be sentiments
    risks_meaning: ClassVar[bool] = True  # so that a recipe's constraints must judge its edits
    is_default: ClassVar[bool] = True  # Otherwise it is used only if `kinds` names it.
    tried_a_word: ClassVar[int | None] = 4  # how many of its edits the search by kinds tries

    def __init__(self, setup: AttackSetup) -> None:
        self.setup = setup
        self.text, self.options, self.meter = setup.text, setup.options, setup.meter

    def may_change(self, word: Span) -> bool:
        """Return False if the word surely has no edit. This must not run a model."""
        return False

    def edits(self, word: Span) -> list[Edit]:
        """Return the word's candidate edits, the best first."""
        return []

    def text_edits(self) -> list[Edit]:
        """Return the edits that target no single word. This must not run a model."""
        return []

    def revisions(self, edit: Edit) -> list[Edit]:
        """Return new edits that build on this one, which came nearest to a flip."""
        return []

    def allows(self, edits: Sequence[Edit]) -> bool:
        """Return whether these edits, all of this kind, may be made together."""
        return True

    def edit(self, span: tuple[int, int], new: str) -> Edit:
        return Edit(*span, self.text[span[0] : span[1]], new, self.kind)


class WordSubstitution(Transformation, ABC):
    def __init__(self, setup: AttackSetup) -> None:
        from core.models.masked_lm import load_masked_lm

        super().__init__(setup)
        self.model = load_masked_lm(self.options.masked_lm, setup.hardware)
        self.lexicon = load_lexicon()

    def edits(self, word: Span) -> list[Edit]:
        return [self.edit(word, new) for new in self.substitutes(word)]

    @abstractmethod
    def substitutes(self, word: Span) -> list[str]:
        """Return the words that could replace this one, best first and in its case."""

    def _fits(self, word: Span) -> "Tensor":
        """Return the log-probability of each token in the vocabulary, with the word masked."""
        near = surroundings(self.text, word, _CONTEXT)
        return self.model.fill(near.of(self.text), Span(*(end - near.start for end in word)))

    def _likeliest(self, fits: "Tensor", words: Iterable[str]) -> list[tuple[float, str]]:
        """Return each word with its log-probability in `fits`, the likeliest first."""
        ids = self.model.whole_words
        scored = ((fits[ids[new]].item() if new in ids else _UNKNOWN_FIT, new) for new in words)
        return sorted(scored, reverse=True)


@dataclass(frozen=True)
class _Window:
    offsets: list[tuple[int, int]]  # in the whole text
    log_probs: "Tensor"  # [tokens, K]
    tokens: "Tensor"


class MaskedLMSubstitutes(WordSubstitution):
    """Substitutes a masked LM's top K tokens on the unmasked text, as BERT-Attack does."""

    settings, sentiment_guards = ("subwords",), ("antonyms",)

    def __init__(self, setup: AttackSetup) -> None:
        super().__init__(setup)
        self._windows: list[_Window] = []
        self._read_to = 0

    def may_change(self, word: Span) -> bool:
        encode = self.model.tokenizer.encode
        return self.options.subwords or len(encode(" " + word.of(self.text))) < 2

    def substitutes(self, word: Span) -> list[str]:
        window = self._window_of(word)
        positions = tokens_in(window.offsets, *word)
        if len(positions) == 1:
            token_ids = window.tokens[positions[0], : self.options.top_k, None].tolist()
        elif 1 < len(positions) <= _LONGEST_WORD and self.options.subwords:
            combinations = self._combinations(window, positions)
            token_ids = self._by_perplexity(combinations)[: self.options.top_k]
        else:
            return []
        old = word.of(self.text)
        texts = ("".join(self.model.pieces[token] for token in tokens) for tokens in token_ids)
        starts_word = (text[1:] for text in texts if text[:1] == " ")
        allowed = (new for new in starts_word if self._allows(old.lower(), new.lower()))
        return list(dict.fromkeys(match_case(new, old) for new in allowed))

    def _allows(self, old: str, new: str) -> bool:
        if new == old or not new.replace(" ", "").isalnum():
            return False
        if not STOP_WORDS.isdisjoint(new.split()):
            return False
        return not (may_be_sentiment(self.setup.labels) and self.lexicon.are_antonyms(old, new))

    def _window_of(self, word: Span) -> _Window:
        """Return the masked LM's window that holds the word, reading on as far as needed."""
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

    def _combinations(self, window: _Window, positions: Sequence[int]) -> list[list[int]]:
        """Return the likeliest token sequences for a word's positions, by beam search."""
        beams: list[tuple[float, list[int]]] = [(0.0, [])]
        for position in positions:
            scores = window.log_probs[position, :_OPTIONS_A_PIECE].tolist()
            tokens = window.tokens[position, :_OPTIONS_A_PIECE].tolist()
            longer = [
                (total + score, [*prefix, token])
                for total, prefix in beams
                for score, token in zip(scores, tokens, strict=True)
            ]
            beams = heapq.nlargest(_COMBINATIONS, longer)
        return [tokens for _, tokens in beams]

    def _by_perplexity(self, combinations: list[list[int]]) -> list[list[int]]:
        """Sort token sequences by perplexity, without context, as the authors' code does."""
        self.meter.step()
        tokenizer = self.model.tokenizer
        tables = self.model.log_probs([tokenizer.frame(tokens) for tokens in combinations])
        losses = [
            -sum(table[len(tokenizer.opening) + n, token].item() for n, token in enumerate(tokens))
            for table, tokens in zip(tables, combinations, strict=True)
        ]
        return [tokens for _, tokens in sorted(zip(losses, combinations, strict=True))]


class Synonyms(WordSubstitution):
    """Substitutes WordNet's synonyms, inflected alike, that the masked LM finds likely.

    A judge adds the word's neighbours in its table of tokens, and keeps only those that fit.
    """

    kind, settings = "synonym", ("substitute_judge",)
    guards = ("stop_words", "antonyms", "negation", "numbers", "names", "synonyms")

    def __init__(self, setup: AttackSetup) -> None:
        from core.models.substitute_judge import load_substitute_judge

        super().__init__(setup)
        self._roles, self._judge = WordRoles(self.text), None
        if (name := setup.judge) != NO_JUDGE:
            self._judge = load_substitute_judge(
                weights_of(name, "substitute_judge"), setup.hardware
            )

    def may_change(self, word: Span) -> bool:
        return any(self._by_tag(word).values())

    def substitutes(self, word: Span) -> list[str]:
        by_tag, old = self._by_tag(word), word.of(self.text)
        if not any(by_tag.values()):
            return []
        self.meter.step()
        fits = self._fits(word)
        tag = self._tag_in_context(old.lower(), fits)
        scored = self._likeliest(fits, by_tag.get(tag, ()))
        likely = [match_case(new, old) for fit, new in scored if fit >= _LOWEST_FIT]
        return self._judged(word, likely)[: self.options.top_k]

    def _judged(self, word: Span, likeliest: list[str]) -> list[str]:
        """Return the substitutes that the judge accepts, best first, or all if it is absent."""
        if self._judge is None:
            return likeliest
        self.meter.step()
        respelt = other_spellings().get(word.of(self.text).lower())  # a kind of its own
        shortlist = [new for new in likeliest if new.lower() != respelt][:_MOST_JUDGED]
        scored = zip(self._judge.fits(self.text, word, shortlist), shortlist, strict=True)
        return [new for fit, new in sorted(scored, reverse=True) if fit >= LOWEST_JUDGED_FIT]

    def _by_tag(self, word: Span) -> dict[Tag, list[str]]:
        """Return the word's allowed synonyms under each part of speech that it can have."""
        old = word.of(self.text).lower()
        if not self._roles.is_free(word):
            return {}
        article = _ARTICLE.search(self.text[max(0, word.start - 8) : word.start])
        near = self._judge.neighbours(old, NEIGHBOURS) if self._judge else ()
        alike = {new for new in near if self.lexicon.are_alike_in_form(old, new)}
        synonyms = self.lexicon.synonyms(old)
        return {
            tag: [
                new
                for new in synonyms.get(tag, set()) | alike
                if new not in FIXED_WORDS
                and new != old
                and (not article or article[1].lower() == article_for(new))
                and self._is_usual(new, tag)
                and self.lexicon.tag_shares(new).get(tag, 0) >= _LOWEST_TAG_SHARE
                and not self.lexicon.are_antonyms(old, new)
            ]
            for tag in self.lexicon.tag_shares(old)
        }

    def _is_usual(self, word: str, tag: Tag) -> bool:
        """Return whether a word has few tokens, unlike a rule's non-word "adjacentest"."""
        most = 1 if tag.ending in ("er", "est") else _MOST_PIECES
        return len(self.model.tokenizer.encode(" " + word)) <= most

    def _tag_in_context(self, old: str, fits: "Tensor") -> Tag:
        """Return the word's tag, by a vote among the tokens that would fit its position."""
        votes: dict[Tag, float] = defaultdict(lambda: 1e-3)
        likeliest = fits.topk(min(_VOTERS, len(fits)))
        for fit, token in zip(likeliest.values.tolist(), likeliest.indices.tolist(), strict=True):
            voter = self.model.pieces[token].strip().lower()
            if voter != old and voter not in STOP_WORDS:
                for tag, share in self.lexicon.tag_shares(voter).items():
                    votes[tag] += math.exp(fit) * share
        shares = self.lexicon.tag_shares(old)
        return max(shares, key=lambda tag: votes[tag] * math.sqrt(shares[tag]))
