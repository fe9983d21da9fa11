"""English words: their forms, synonyms and opposites from WordNet, and spellings from SCOWL."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import NamedTuple

_ENDINGS = {"n": ("s",), "v": ("s", "ed", "ing"), "a": ("er", "est"), "r": ()}


class Tag(NamedTuple):
    part: str  # n, v, a (adjective) or r (adverb)
    ending: str = ""  # that of the regular form: "took" and "taken" are both (v, ed)


@dataclass(frozen=True, slots=True)
class Entry:
    lemma: str
    part: str
    count: int  # how often WordNet's corpus has it
    irregular: tuple[str, ...]
    synonyms: tuple[str, ...]
    poles: tuple[str, ...]  # its sides of antonym pairs: "+x" is the opposite of "-x"

    def forms(self, ending: str) -> list[str]:
        if not ending:
            return [self.lemma]
        irregular = [form for form in self.irregular if _ending_of(form, self.part) == ending]
        return irregular or [_regular_form(self.lemma, ending)]


class Lexicon:
    """WordNet's words, with their forms, synonyms and antonyms. Ask it in lower case."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries = {(entry.lemma, entry.part): entry for entry in entries}
        self._irregular = defaultdict(list)
        for entry in self._entries.values():
            for form in entry.irregular:
                self._irregular[form].append(entry.lemma)

    def readings(self, word: str) -> list[tuple[Entry, Tag]]:
        """Return each entry of which the word is a form, with the tag of that form."""
        stems = {word[:-cut] + tail for cut in (1, 2, 3, 4) for tail in ("", "e", "y")}
        return [
            (entry, Tag(part, ending))
            for lemma in sorted({word, *stems, *self._irregular.get(word, ())})
            for part, endings in _ENDINGS.items()
            if (entry := self._entries.get((lemma, part)))
            for ending in ("", *endings)
            if word in entry.forms(ending)
        ]

    def tag_shares(self, word: str) -> dict[Tag, float]:
        """Return the share of the word's uses that have each tag, whatever its context."""
        readings = self.readings(word)
        total = sum(entry.count + 1 for entry, _ in readings)
        shares: dict[Tag, float] = defaultdict(float)
        for entry, tag in readings:
            shares[tag] += (entry.count + 1) / total
        return dict(shares)

    def synonyms(self, word: str) -> dict[Tag, set[str]]:
        """Return, for each tag that the word can have, its synonyms in that same form."""
        by_tag: dict[Tag, set[str]] = defaultdict(set)
        for entry, tag in self.readings(word):
            for lemma in entry.synonyms:
                if entry.part != "a" or not self._is_compared(lemma):
                    by_tag[tag].update(self._entries[lemma, entry.part].forms(tag.ending))
        return dict(by_tag)

    def form(self, lemma: str, tag: Tag) -> str | None:
        entry = self._entries.get((lemma, tag.part))
        return entry.forms(tag.ending)[0] if entry else None

    def are_alike_in_form(self, first: str, second: str) -> bool:
        """Say whether two words have no lemma in common, and can have the same tag."""
        ours, theirs = self.readings(first), self.readings(second)
        if {entry.lemma for entry, _ in ours} & {entry.lemma for entry, _ in theirs}:
            return False
        return bool({tag for _, tag in ours} & {tag for _, tag in theirs})

    def inflect(self, verb: str, ending: str) -> str:
        return self.form(verb, Tag("v", ending)) or _regular_form(verb, ending)

    def _is_compared(self, adjective: str) -> bool:
        """Say whether an adjective is a comparative or superlative, which WordNet may list too."""
        return any(tag.ending in ("er", "est") for _, tag in self.readings(adjective))

    def are_antonyms(self, first: str, second: str) -> bool:
        """Say whether WordNet opposes two words, or their clusters, as for great and awful."""
        poles, other = (
            {pole for entry, _ in self.readings(word) for pole in entry.poles}
            for word in (first, second)
        )
        return any(("-" if pole[0] == "+" else "+") + pole[1:] in other for pole in poles)


@cache
def load_lexicon() -> Lexicon:
    rows = (line.split("\t") for line in read_word_list("wordnet.tsv.gz").splitlines())
    return Lexicon(
        Entry(lemma, part, int(count), *(tuple(cell.split()) for cell in lists))
        for lemma, part, count, *lists in rows
    )


def read_word_list(name: str) -> str:
    data = (resources.files("assets") / "lexicon" / name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode()


@cache
def dictionary() -> frozenset[str]:
    """Return every form of common words in lower case, and of names with a capital."""
    return frozenset(read_word_list("words.txt.gz").split())


@cache
def other_spellings() -> dict[str, str]:
    """Map each American spelling to the British one, and the reverse."""
    pairs = [line.split() for line in read_word_list("spellings.tsv").splitlines()]
    return dict(pairs) | {british: american for american, british in pairs}


def is_offensive(text: str) -> bool:
    """Say whether the text holds any form of a listed slur or obscenity."""
    stems, forms = _offensive_words()
    parts = re.findall(r"[a-z]+", text.lower())
    # Word pieces can spell one with a space inside.
    return any(part in forms or stems.search(part) for part in (*parts, "".join(parts[:2])))


@cache
def _offensive_words() -> tuple[re.Pattern[str], frozenset[str]]:
    listed = [line for line in read_word_list("offensive.tsv").splitlines() if line[0] != "#"]
    whole = [word for word in listed if word[-1] != "*"]
    forms = (_regular_form(word, ending) for word in whole for ending in ("s", "ed", "ing"))
    stems = "|".join(word[:-1] for word in listed if word[-1] == "*")
    return re.compile(stems), frozenset((*whole, *forms))


def _regular_form(lemma: str, ending: str) -> str:
    if ending != "ing" and lemma[-1] == "y" and lemma[-2] not in "aeiou":
        return lemma[:-1] + ("ies" if ending == "s" else "i" + ending)
    if ending == "s":
        return lemma + ("es" if lemma.endswith(("s", "x", "z", "ch", "sh")) else "s")
    if lemma[-1] == "e" and not (ending == "ing" and lemma.endswith(("ee", "oe", "ye"))):
        return lemma[:-1] + ending
    return lemma + ending


def _ending_of(irregular: str, part: str) -> str:
    if part == "v":
        return next((ending for ending in ("ing", "s") if irregular.endswith(ending)), "ed")
    return "s" if part == "n" else "est" if irregular.endswith("st") else "er"
