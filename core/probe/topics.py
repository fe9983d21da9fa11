"""The domains of reviews, the clauses that AddDiff may add in each, and guessing the domain."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from core.data.columns import column_named
from core.data.reader import read_table
from core.errors import InputError
from core.probe.aspects import occurrences
from core.text.function_words import STOP_WORDS
from core.text.lexicon import read_word_list
from core.text.spans import Span, words

GENERAL = "general"

# In cosines, chosen on development sentences.
_MIN_SIMILARITY = 0.33
_LEAD = 0.1  # over any domain that the best one's topics would not suit
_VOTING_LEAD = 0.06  # less, since one wrong vote among many does no harm
_FILE_BONUS = 0.2  # for the domain of most of a file
_MOST_OF_A_FILE = 0.7
_FEWEST_VOTES = 4


@dataclass(frozen=True, order=True)
class Phrase:
    text: str
    term: Span
    topic: tuple[str, ...]  # a sentence with any of these stems already speaks of it


Phrases = dict[str, list[Phrase]]  # by polarity


@dataclass(frozen=True)
class LazyEmbedder:
    """Turns texts into unit vectors, and loads its model at the first call."""

    model: str
    device: str

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        from core.models.encoders import load_embedder
        from core.models.hardware import exact_hardware

        return load_embedder(self.model, exact_hardware(self.device)).embed(texts).numpy()


@cache
def _domains() -> dict[str, Any]:
    return tomllib.loads(read_word_list("topics.toml"))


DOMAINS = tuple(_domains())


def stems(text: str) -> set[str]:
    plain = (word for word in words(text) if word not in STOP_WORDS)
    return {re.sub(r"(?<=sh)es$|s$", "", word) for word in plain}


def widening(domain: str) -> Iterator[str]:
    """Yield the domain, and then each wider domain that contains it."""
    yield domain
    if wider := _domains()[domain].get("within"):
        yield from widening(wider)


@cache
def listed_phrases(domain: str) -> Phrases:
    """Return the domain's clauses from topics.toml, by polarity."""
    phrases: Phrases = {"positive": [], "negative": []}
    for topic in _domains()[domain]["topics"]:
        opening, *opinions, related = topic.split(" | ")
        before, term, after = re.split("[{}]", opening)
        span, same = Span(len(before), len(before) + len(term)), stems(f"{related} {term}")
        for group, opinion in zip(phrases.values(), opinions, strict=True):
            group.append(Phrase(f"{before}{term}{after} {opinion}", span, tuple(sorted(same))))
    return phrases


def read_topics(source: str) -> Phrases:
    """Read a user's table of terms, each with a positive and a negative clause that hold it."""
    wanted = ("term", "positive", "negative")
    table = read_table(source, expected_columns=wanted)
    columns = [column_named(name, table.columns) for name in wanted]
    if None in columns or not table.rows:
        raise InputError(f"{table.name} needs rows under the columns term, positive and negative.")
    phrases: Phrases = {"positive": [], "negative": []}
    for number, row in enumerate(table.rows, 1):
        term, *clauses = (" ".join(str(row.values.get(c or "") or "").split()) for c in columns)
        for (polarity, group), clause in zip(phrases.items(), clauses, strict=True):
            clause = re.sub(r"^(The|Its|Their|An?)\b", lambda m: m[0].lower(), clause.rstrip(" .!"))
            if not (spans := occurrences(clause, term)):
                raise InputError(
                    f"{table.name}, row {number}: the {polarity} cell must be a whole clause that "
                    f"holds the term, such as “the {term or 'lens'} is …”."
                )
            group.append(Phrase(clause, spans[0], tuple(sorted(stems(term) or {term.lower()}))))
    return phrases


def guess_domains(vectors: np.ndarray, embed: LazyEmbedder) -> list[str]:
    """Return a domain for each sentence embedding, favouring one that most sentences share."""
    names = [name for name in DOMAINS if _domains()[name]["about"]]
    similarity = np.stack([(vectors @ _typical(n, embed).T).max(1) for n in names], 1)
    votes = Counter(_surest(names, row, _VOTING_LEAD) for row in similarity)
    del votes[GENERAL]
    for domain in sorted(names, key=lambda name: -len(list(widening(name)))):
        # A vague sentence about a product is no vote against a kind of product.
        wider = list(widening(domain))[1:]
        against = sum(n for d, n in votes.items() if domain not in widening(d) and d not in wider)
        inside = sum(n for d, n in votes.items() if domain in widening(d))
        if inside >= max(_FEWEST_VOTES, _MOST_OF_A_FILE * (inside + against)):
            similarity += _FILE_BONUS * np.array([domain in widening(name) for name in names])
            guesses = (_surest(names, row) for row in similarity)
            return [domain if guess in wider else guess for guess in guesses]
    return [_surest(names, row) for row in similarity]


@cache
def _typical(domain: str, embed: LazyEmbedder) -> np.ndarray:
    return embed(_domains()[domain]["about"])


def _surest(names: Sequence[str], similarity: np.ndarray, lead: float = _LEAD) -> str:
    """Return the narrowest domain that covers all the best matches, or GENERAL if none is close."""
    if similarity.max() < _MIN_SIMILARITY:
        return GENERAL
    floor = similarity.max() - lead
    close = [name for name, value in zip(names, similarity, strict=True) if value > floor]
    return next(d for d in widening(close[0]) if all(d in widening(name) for name in close))
