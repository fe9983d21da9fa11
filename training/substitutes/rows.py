"""A judge's settings, and the words with rated substitutes that it learns from."""

import logging
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from core.data.reader import read_table
from core.errors import InputError
from core.settings import flag
from core.text.edits import match_case
from core.text.lexicon import load_lexicon
from core.text.spans import Span
from training.classifier.rows import FineTuning
from training.schedule import hold_out

log = logging.getLogger(__name__)

_COLUMNS = ("text", "word", "start", "pos", "substitutes")
# By the first letter of a Penn Treebank or Universal Dependencies tag. ADV and ADJ share theirs.
_PARTS = {"N": "n", "V": "v", "J": "a", "R": "r", "ADJ": "a", "ADV": "r"}
_MOST_HELD_OUT = 80
_GOOD, _BAD = 3, 4  # substitutes in a training row
_ROWS_A_RATED_WORD = 3
_NEIGHBOURS = 15
# Assumed shares, where a file only counts who proposed a substitute.
_PROPOSED_ONCE, _PROPOSED_OFTEN, _SYNONYM_NOT_PROPOSED = 0.55, 0.9, 0.1


@dataclass(frozen=True, kw_only=True)
class JudgeSettings(FineTuning):
    rates = (1e-3, 5e-5)

    data: Sequence[str] = ()
    model: Annotated[str, flag("An encoder.")] = "sentence-transformers/all-MiniLM-L6-v2"
    batch_size: Annotated[int, flag("Words in an update, over all processes.", ge=1)] = 8


class RatedWord(NamedTuple):
    """A word in its text, and the share of people who would use each substitute there."""

    text: str
    word: Span
    shares: Mapping[str, float]  # by substitute, in the word's own form
    is_rated: bool  # if not, people only proposed them, and no bad one is listed


def read_targets(source: str, **reading: Any) -> list[RatedWord]:
    """Read rated words, less substitutes of several words or that cannot be inflected."""
    table = read_table(source, expected_columns=_COLUMNS, **reading)
    rows = [row.values for row in table.rows if _is_whole(row.values)]
    if not rows:
        raise InputError(
            f"{table.name} needs text, word, start, pos and substitutes, which gives each lemma a "
            "share from 0 to 1, or a count."
        )
    if damaged := len(table.rows) - len(rows):
        log.warning("%d rows of %s are not whole, and are left out.", damaged, table.name)
    is_rated = any(value < 1 for row in rows for value in row["substitutes"].values())
    return [target for row in rows if (target := _target(row, is_rated)).shares]


def _is_whole(row: Mapping[str, Any]) -> bool:
    text, word, start, pos, substitutes = map(row.get, _COLUMNS)
    if not (isinstance(text, str) and isinstance(word, str) and isinstance(pos, str)):
        return False
    if not (str(start).isdecimal() and word and text.startswith(word, int(str(start)))):
        return False
    return isinstance(substitutes, dict) and all(
        isinstance(value, int | float) and value >= 0 for value in substitutes.values()
    )


def _target(row: Mapping[str, Any], is_rated: bool) -> RatedWord:
    lexicon, word, start = load_lexicon(), row["word"], int(row["start"])
    part = _PARTS.get(row["pos"]) or _PARTS.get(row["pos"][:1])
    tags = {tag: n for tag, n in lexicon.tag_shares(word.lower()).items() if tag.part == part}
    shares = {}
    for lemma, value in row["substitutes"].items() if tags else ():
        form = lexicon.form(lemma, max(tags, key=tags.__getitem__))
        if form and form != word.lower():
            assumed = _PROPOSED_OFTEN if value > 1 else _PROPOSED_ONCE
            shares[match_case(form, word)] = min(1, value) if is_rated else assumed
    return RatedWord(row["text"], Span(start, start + len(word)), shares, is_rated)


def split_targets(settings: JudgeSettings) -> tuple[list[RatedWord], list[RatedWord]]:
    """Return training and held-out words. Only rated ones can show a wrong verdict there."""
    reading = {name: getattr(settings, name) for name in ("limit", "sample", "seed", "encoding")}
    targets = [target for source in settings.data for target in read_targets(source, **reading)]
    if not (rated := [target for target in targets if target.is_rated]):
        raise InputError("One file must give shares from 0 to 1, so that bad substitutes show.")
    size = min(_MOST_HELD_OUT, max(1, len(rated) // 5))
    held_out = random.Random(settings.seed).sample(rated, size)
    return hold_out(targets, held_out, lambda target: (target.text, target.word))


def training_rows(
    targets: Sequence[RatedWord], neighbours: Callable[[str, int], list[str]], seed: int
) -> Iterator[RatedWord]:
    """Yield rows that each have a few good substitutes and a few bad ones."""
    chance = random.Random(seed)

    def some(shares: Mapping[str, float], count: int) -> dict[str, float]:
        return dict(chance.sample(sorted(shares.items()), min(count, len(shares))))

    for target in targets:
        if target.is_rated:
            good = {new: share for new, share in target.shares.items() if share >= 0.4}
            bad = {new: share for new, share in target.shares.items() if share < 0.4}
            for _ in range(_ROWS_A_RATED_WORD):
                yield target._replace(shares=some(good, _GOOD) | some(bad, _BAD))
        elif _PROPOSED_OFTEN in target.shares.values():
            best = sorted(target.shares.items(), key=lambda pair: -pair[1])[:_GOOD]
            synonyms, others = _not_proposed(target, neighbours)
            bad = some(synonyms, _BAD // 2)
            yield target._replace(shares=dict(best) | bad | some(others, _BAD - len(bad)))


def _not_proposed(
    target: RatedWord, neighbours: Callable[[str, int], list[str]]
) -> tuple[dict[str, float], dict[str, float]]:
    """Return what an attack would try and nobody proposed: synonyms, and nearby words."""
    lexicon, written = load_lexicon(), target.word.of(target.text)
    old = written.lower()
    synonyms = set().union(*lexicon.synonyms(old).values())
    near = {new for new in neighbours(old, _NEIGHBOURS) if lexicon.are_alike_in_form(old, new)}

    def rated(found: set[str], share: float) -> dict[str, float]:
        cased = (match_case(new, written) for new in found)
        return {new: share for new in cased if new not in target.shares}

    return rated(synonyms, _SYNONYM_NOT_PROPOSED), rated(near - synonyms, 0.0)
