"""The substitutes of TextFooler and the genetic attack: a word's neighbours, from a user's file."""

import hashlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from core.attack.settings import WORDNET, AttackSetup
from core.attack.transformations import Transformation, WordSubstitution
from core.data.reader import TABLE_SUFFIXES, read_table
from core.errors import InputError
from core.text.edits import Edit, match_case
from core.text.function_words import STOP_WORDS
from core.text.lexicon import load_lexicon
from core.text.spans import Span
from core.text.vectors import read_vectors

_MOST_NEIGHBOURS, _LOWEST_COSINE = 50, 0.5  # TextFooler's
_NEAREST, _LIKELIEST = 8, 4  # the genetic attack's N and K


class _NeighbourTable(NamedTuple):
    name: str  # in the signature
    near: Callable[[str], Sequence[str]]  # the nearest first


def neighbours_name(source: str) -> str:
    """Return the source's name for a signature. A file's name includes its digest."""
    return _load(source).name


def _load(source: str) -> _NeighbourTable:
    if source == WORDNET:
        return _NeighbourTable(WORDNET, _synonyms)
    if not (path := Path(source).expanduser()).is_file():
        raise InputError(f"There is no file of neighbours or vectors at {source}.")
    return _read(path, path.stat().st_mtime_ns)


def _synonyms(word: str) -> list[str]:
    """Return a word's WordNet synonyms, the commonest first, since it has no distances."""
    lexicon = load_lexicon()
    synonyms = sorted(set().union(*lexicon.synonyms(word).values()))
    return sorted(synonyms, key=lambda new: -sum(entry.count for entry, _ in lexicon.readings(new)))


@lru_cache(1)
def _read(path: Path, _changed: int) -> _NeighbourTable:
    with path.open("rb") as file:
        name = f"{path.name}@{hashlib.file_digest(file, 'sha256').hexdigest()[:8]}"
    is_table = path.name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES)
    return _NeighbourTable(name, _listed(path) if is_table else _by_vectors(path))


def _listed(path: Path) -> Callable[[str], Sequence[str]]:
    table = {}
    for row in read_table(path, expected_columns=("word", "neighbours")).rows:
        word, near = row.values.get("word"), row.values.get("neighbours")
        near = near.replace(",", " ").split() if isinstance(near, str) else near
        if isinstance(word, str) and isinstance(near, list):
            table[word.lower()] = [new for new in near if isinstance(new, str)]
    if not table:
        raise InputError(f"{path.name} needs the columns word and neighbours, which is a list.")
    return lambda word: table.get(word, ())


def _by_vectors(path: Path) -> Callable[[str], Sequence[str]]:
    words, vectors = read_vectors(path)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    rows = {word: row for row, word in enumerate(words)}

    def near(word: str) -> list[str]:
        if word not in rows:
            return []
        cosines = vectors @ vectors[rows[word]]
        close = np.flatnonzero(cosines >= _LOWEST_COSINE)
        return [words[row] for row in close[np.argsort(-cosines[close])][: _MOST_NEIGHBOURS + 1]]

    return near


class _Neighbours(Transformation):
    kind, settings = "neighbour", ("neighbours",)

    def __init__(self, setup: AttackSetup) -> None:
        super().__init__(setup)
        self._source = _load(self.options.neighbours)

    def may_change(self, word: Span) -> bool:
        return bool(self._near(word))

    def _near(self, word: Span) -> list[str]:
        old = word.of(self.text).lower()
        nearest = dict.fromkeys(new.lower() for new in self._source.near(old))
        return [new for new in nearest if new != old and new.isalpha() and new not in STOP_WORDS]


class NeighboursOfSameForm(_Neighbours):
    """Substitutes neighbours that can be the same part of speech, as TextFooler does."""

    guards = ("stop_words", "part_of_speech")

    def edits(self, word: Span) -> list[Edit]:
        def parts(token: str) -> set[str]:
            return {tag.part for tag in load_lexicon().tag_shares(token)} or set("nvar")

        old = word.of(self.text)
        alike = [new for new in self._near(word) if parts(new) & parts(old.lower())]
        return [self.edit(word, match_case(new, old)) for new in alike[: self.options.top_k]]


class LikelyNeighbours(_Neighbours, WordSubstitution):
    """Substitutes the nearest neighbours that a masked LM finds likeliest in context."""

    def substitutes(self, word: Span) -> list[str]:
        self.meter.step()
        likeliest = self._likeliest(self._fits(word), self._near(word)[:_NEAREST])
        kept = likeliest[: min(_LIKELIEST, self.options.top_k)]
        return [match_case(new, word.of(self.text)) for _, new in kept]
