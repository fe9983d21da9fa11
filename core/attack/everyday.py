"""The changes that real writers make, and that leave the meaning alone. None needs a model."""

import random
import re
import string
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, ClassVar

from core.attack.constraints import WordRoles
from core.attack.settings import AttackSetup
from core.attack.transformations import Transformation
from core.text.edits import Edit, match_case
from core.text.function_words import STOP_WORDS
from core.text.labels import may_be_sentiment
from core.text.lexicon import (
    Tag,
    dictionary,
    is_offensive,
    load_lexicon,
    other_spellings,
    read_word_list,
)
from core.text.spans import Span, ends_a_sentence, word_spans, words

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_SHORTEST_FOR_A_TYPO = 4  # letters
_SHORTEST_TO_LOSE_A_LETTER = 6  # a shorter word is hard to read once one of its letters is gone
_TYPOS_A_SENTENCE = 2
_OTHER_NAMES = 4
# A frame cannot stand before a conjunction, a greeting, or a word that already frames the text.
_NO_FRAME = re.compile(
    r"(?i)(?:and|but|or|nor|so|yet|dear|hi|hello|thanks?|please)\b|(?:[\w'’]+ ){0,3}\w+ ?:"
    r"|(?:\w+ly|well|yes|no|oh|ok|okay|sure|alas|still|however|of course|to be \w+) ?,"
)

_NEGATED = "is|are|was|were|do|does|did|has|have|had|would|could|should"
_IRREGULAR = {"ca": "cannot", "wo": "will not"}
_SHORT_VERBS = {"is": "s", "are": "re", "am": "m", "will": "ll"}
_LONG_VERBS = {short: long for long, short in _SHORT_VERBS.items()} | {"ve": "have"}
_SUBJECT = "i|you|he|she|it|we|they|that|there"
# In a question, "isn't it" cannot become "is not it".
_NOT_ASKED = r"(?![^.!?\n]{0,200}\?)(?! (?:i|you|he|she|we|they)\b)"
_CLAUSE_START = re.compile(r"(?i)(?:^|[.!?,;:\n]|\b(?:and|but|so|because|if|when|though|think)) *$")


@cache
def _lists() -> dict[str, Any]:
    return tomllib.loads(read_word_list("everyday.toml"))


class _Everyday(Transformation):
    risks_meaning = False
    guards: ClassVar[tuple[str, ...]] = ("negation", "numbers", "names")

    def __init__(self, setup: AttackSetup) -> None:
        super().__init__(setup)
        self.roles = WordRoles(self.text)

    def _rng(self, offset: int) -> random.Random:
        return random.Random(f"{self.options.seed} {offset} {self.text[:200]!a}")


class Typos(_Everyday):
    """Swaps two letters, or drops, doubles or mistypes one. The first letter stays."""

    kind = "typo"

    def may_change(self, word: Span) -> bool:
        old = word.of(self.text).lower()
        # In lower-cased text, a word that the dictionary lacks is most likely a name.
        is_plain = (
            len(old) >= _SHORTEST_FOR_A_TYPO and old in dictionary() and not is_offensive(old)
        )
        return is_plain and self.roles.is_free(word)

    def edits(self, word: Span) -> list[Edit]:
        """Return typos of the word, taking one of each type in turn."""
        if not self.may_change(word):
            return []
        old, rng = word.of(self.text), self._rng(word.start)
        by_type = [
            sorted(typo for typo in typos if _is_readable(typo, old.lower()))
            for typos in _typos(old.lower())
        ]
        ranked = (pair for typos in by_type for pair in enumerate(rng.sample(typos, len(typos))))
        distinct = dict.fromkeys(new for _, new in sorted(ranked, key=lambda pair: pair[0]))
        return [self.edit(word, match_case(new, old)) for new in distinct][: self.options.top_k]

    def allows(self, edits: Sequence[Edit]) -> bool:
        counts = Counter(self.roles.sentence_of(edit.start) for edit in edits)
        return max(counts.values(), default=0) <= _TYPOS_A_SENTENCE


def _typos(word: str) -> Iterator[set[str]]:
    """Yield the word's typos by type: swapped, doubled, dropped and mistyped letters."""
    inner = range(1, len(word) - 1)
    yield {word[:n] + word[n + 1] + word[n] + word[n + 2 :] for n in inner}
    yield {word[:n] + word[n] + word[n:] for n in range(1, len(word))}
    if len(word) >= _SHORTEST_TO_LOSE_A_LETTER:
        yield {word[:n] + word[n + 1 :] for n in inner}
        yield {word[:n] + key + word[n + 1 :] for n in inner for key in _keys_beside(word[n])}


def _keys_beside(letter: str) -> list[str]:
    positions = ((row, row.index(letter)) for row in _KEYBOARD if letter in row)
    return [row[n] for row, at in positions for n in (at - 1, at + 1) if 0 <= n < len(row)]


def _is_readable(typo: str, word: str) -> bool:
    """Return whether a typo is no real word, and cannot be read as a typo of another."""
    if typo in dictionary() or typo.title() in dictionary() or load_lexicon().readings(typo):
        return False
    near = set()
    for head, tail in ((typo[:n], typo[n:]) for n in range(1, len(typo) + 1)):
        near |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        near |= {head + c + rest for c in string.ascii_lowercase for rest in (tail, tail[1:])}
    return len(typo) > len(word) or dictionary().isdisjoint(near - {word})


class CaseChanges(_Everyday):
    """Puts a word in capitals, or swaps the case of a sentence's first letter."""

    kind = "case"

    def may_change(self, word: Span) -> bool:
        old = word.of(self.text)
        # A shorter word in capitals would read as an abbreviation.
        return len(old) > 3 and not old.isupper() and old.isascii() and self.roles.is_free(word)

    def edits(self, word: Span) -> list[Edit]:
        return [self.edit(word, word.of(self.text).upper())] if self.may_change(word) else []

    def text_edits(self) -> list[Edit]:
        starts = {sentence.start for sentence in self.roles.sentences}
        return [
            self.edit(word, old[0].swapcase() + old[1:])
            for word in word_spans(self.text)
            if word.start in starts and (old := word.of(self.text)).lower() in dictionary()
            if old[1:].islower() and not (self.roles.is_name(word) or self.roles.is_bound(word))
        ]


class Punctuation(_Everyday):
    """Changes the last stop, a comma before a conjunction, or an apostrophe's shape."""

    kind = "punctuation"

    def text_edits(self) -> list[Edit]:
        rules = (
            (r"(?<=[a-z]{3}) ?\.(?=\s*$)", ("", "!")),
            (r"(?<=[a-z]{3})(?= *\Z)", (".",)),
            (r"(?<=\w) ?,(?= (?:and|but|yet|though|although)\b)", ("",)),
            (r"(?<=[a-z])(?<!\ball)(?<!thing)(?= (?:but|although)\b)", (",",)),
            (r"(?<=[a-z])'(?=[a-z])", ("’",)),
            (r"(?<=[a-z])’(?=[a-z])", ("'",)),
        )
        return [
            self.edit(match.span(), new)
            for pattern, choices in rules
            for match in re.finditer(pattern, self.text)
            for new in choices
        ]


class Contractions(_Everyday):
    """Makes contractions or spells them out, also in tokenized text such as "does n't"."""

    kind = "contraction"

    def text_edits(self) -> list[Edit]:
        replacements = (*self._spelt_out(), *self._contracted())
        return [
            self.edit(match.span(), new.upper() if match[0].isupper() else new)
            for match, new in replacements
        ]

    def _spelt_out(self) -> Iterator[tuple[re.Match[str], str]]:
        for match in self._find(rf"({_NEGATED}|ca|wo) ?n['’]t\b{_NOT_ASKED}"):
            yield match, match_case(_IRREGULAR.get(match[1].lower(), f"{match[1]} not"), match[1])
        for match in self._find(rf"({_SUBJECT}) ?['’]({'|'.join(_LONG_VERBS)})(?= \w)"):
            if match[2].lower() != "s" or not self._may_be_has(match.end()):
                yield match, f"{match[1]} {_LONG_VERBS[match[2].lower()]}"

    def _contracted(self) -> Iterator[tuple[re.Match[str], str]]:
        for match in self._find(rf"(?:({_NEGATED}) not|(can) ?not|(will) not)(?= \w)(?! only)"):
            stem = match[1] or match_case("ca" if match[2] else "wo", match[0])
            yield match, f"{stem}n't"
        for match in self._find(rf"({_SUBJECT}) ({'|'.join(_SHORT_VERBS)})(?= \w)"):
            opens = _CLAUSE_START.search(self.text, max(0, match.start() - 12), match.start())
            if opens and match[0].lower() != "there are":
                yield match, f"{match[1]}'{_SHORT_VERBS[match[2].lower()]}"

    def _find(self, pattern: str) -> Iterator[re.Match[str]]:
        return re.finditer(rf"(?ia)(?<![\w-]){pattern}", self.text)

    def _may_be_has(self, offset: int) -> bool:
        """Return whether a participle follows `offset`, as in "it's never worked"."""
        following = re.findall(r"[a-z]+", self.text[offset : offset + 40].lower())[:2]
        return any(
            word in ("been", "got", "had", "come", "become", "run", "put")
            or word.endswith("ed")
            or ("v", "ed") in load_lexicon().tag_shares(word)
            for word in following
        )


class Spellings(_Everyday):
    """Swaps a word's American and British spellings."""

    kind = "spelling"

    def text_edits(self) -> list[Edit]:
        return [
            self.edit(word, match_case(new, word.of(self.text)))
            for word in word_spans(self.text)
            if (new := other_spellings().get(word.of(self.text).lower()))
            if not self.roles.is_name(word)
        ]


class Names(_Everyday):
    """Replaces a first name or a city with another, where that cannot change the label.

    Names stay in pairs and summaries, beside a surname, and when they occur twice. A city also
    stays if the text has another name, or if the labels are not sentiments.
    """

    kind = "name"
    guards = ("negation", "numbers")

    def text_edits(self) -> list[Edit]:
        if self.setup.task != "classify":
            return []
        names = [word for word in word_spans(self.text) if self._is_proper(word)]
        counts = Counter(word.of(self.text) for word in names)
        may_swap_city = len(names) == 1 and may_be_sentiment(self.setup.labels)
        cities = _lists()["places"] if may_swap_city else []
        edits = []
        for word in filter(self._stands_alone, names):
            for group in map(str.split, (*_lists()["first_names"], *cities)):
                if (old := word.of(self.text)) in group and counts[old] == 1:
                    others = [name for name in group if name not in counts]
                    self._rng(word.start).shuffle(others)
                    edits += [self.edit(word, new) for new in others[:_OTHER_NAMES]]
        return edits

    def _is_proper(self, word: Span) -> bool:
        written = word.of(self.text)
        return (
            written[0].isupper() and written.lower() not in STOP_WORDS and self.roles.is_name(word)
        )

    def _stands_alone(self, word: Span) -> bool:
        before, after = self.text[max(0, word.start - 30) : word.start], self.text[word.end :][:8]
        in_longer_name = re.search(r"\b(?:[A-Z]\w+|St\.) $", before) or re.match(
            r",? [A-Z]\w| [A-Z]\.| (?:de|van|von|bin) ", after
        )
        return not in_longer_name and not self.roles.is_bound(word)


class Frames(_Everyday):
    """Opens a statement with words that only vouch for it, such as "To be honest,"."""

    kind = "framing"

    def text_edits(self) -> list[Edit]:
        if self.setup.task != "classify" or not self._opens_with_a_statement():
            return []
        first = word_spans(self.text)[0]
        word = first.of(self.text)
        is_common = word.lower() in STOP_WORDS or not self.roles.is_name(first)
        word = word.lower() if is_common and word.istitle() and word != "I" else word
        frames = (f.lower() if self.text.islower() else f for f in _lists()["frames"])
        return [self.edit(first, f"{frame} {word}") for frame in frames]

    def _opens_with_a_statement(self) -> bool:
        sentence = self.roles.sentence_of(0)
        opening = sentence.of(self.text)
        if not opening[0].isalpha() or "?" in opening or _NO_FRAME.match(opening):
            return False
        # A fragment such as "Never quite works" has no subject for the frame to lead to.
        head = next((w for w in words(opening) if not re.fullmatch(r"\w+ly|never|quite", w)), "")
        lacks_subject = load_lexicon().tag_shares(head).get(Tag("v", "s"), 0) > 0.5
        return not (lacks_subject or self.roles.is_title(sentence))


class NeutralSentence(_Everyday):
    """Appends a sentence with no opinion and no topic, except to half of a text pair."""

    kind = "sentence"

    def text_edits(self) -> list[Edit]:
        if self.setup.task == "pair":
            return []
        body = self.text.rstrip()
        stop = " ." if body.endswith(" .") else "."
        joint = " " if ends_a_sentence(body) else ". "
        written = (s.lower() if body.islower() else s for s in _lists()["sentences"])
        return [self.edit((len(body), len(body)), joint + s[:-1] + stop) for s in written]
