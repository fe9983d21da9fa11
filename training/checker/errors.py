"""True and false claims made by rule from a document, in the kinds of error that summarizers make.

The labels are the rules' own, so a few are wrong: a splice of two sentences can happen to be true.
"""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from random import Random
from typing import NamedTuple

from core.text.function_words import STOP_WORDS, word_set
from core.text.lexicon import load_lexicon
from core.text.spans import Span, word_spans, words

_NAME = re.compile(r"\b[A-Z][a-z]+(?:[ -][A-Z][a-z]+){0,2}\b")
_NUMBER = re.compile(r"\b\d+(?:[.,]\d+)*\b|\b(?:two|three|four|five|six|seven|eight|nine|ten)\b")
_AUXILIARY = re.compile(r" (is|are|was|were|has|have|had|will|would|could|can) (not )?")
_PRONOUN_SUBJECT = re.compile(r"(He|She) (?=[a-z])")
_SUBJECT = re.compile(rf"((?:Mr |Mrs |Ms |Dr )?{_NAME.pattern})(?:, [^,]+,)? (?=[a-z])")
_ASIDE = re.compile(r", (?:who|which|\d+|an?|the|of|from)\b[^,]*,| \([^)]*\)| - [^-]+ -")
_TAIL = re.compile(r",? (?:and|but|after|while|which|because|when|as|before|where|following) ")
_OPENER = re.compile(r"(?:But|And|However,|Meanwhile,|Now,?|(?:In|On|At|Last|After) [^,]{3,30},) ")
_PIVOTS = word_set(
    "is are was were has have had will would said in on at to for with after by from"
)
_CALENDAR = (
    ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    ("January", "February", "March", "April", "June", "July", "August", "October", "December"),
)
_NOT_NAMES = STOP_WORDS | {"mr", "mrs", "ms", "dr"} | {w.lower() for row in _CALENDAR for w in row}
_HEDGES = (
    (r"\b(?:allegedly|reportedly|possibly|apparently) ", ""),
    (r"\b(?:may|might|could) (?=be|have)", "will "),
    (r"\b(?:is|was) (?:accused|suspected) of\b", "was convicted of"),
    (r"\bcharged with\b", "found guilty of"),
    (r"\b(?:is|are|was|were) (?:alleged|believed|thought|said|rumou?red) to have\b", "has"),
    (r"\b(?:hopes|wants|is trying|is hoping) to\b", "has managed to"),
    (r"\bdenie[sd]\b", "admitted"),
    (r"^.{3,60} (?:claim|allege|fear|suspect)(?:s|d|ed)? that ", "It was proved that "),
)
_OPPOSITES = (
    "million/billion thousand/million before/after won/lost rose/fell more/less first/last",
    "increase/decrease increased/decreased higher/lower he/she his/her father/mother son/daughter",
    "man/woman men/women days/weeks months/years hours/minutes north/south east/west bought/sold",
    "accepted/rejected killed/injured most/few all/some highest/lowest support/oppose wife/sister",
)
_OPPOSITE = {
    one: other
    for pair in " ".join(_OPPOSITES).split()
    for one, other in (pair.split("/"), pair.split("/")[::-1])
}


class LabelledClaim(NamedTuple):
    """A claim with its label. `wrong` holds the spans at fault, where they are known."""

    text: str
    supported: bool
    wrong: tuple[Span, ...] = ()
    before: str = ""


def falsified(true: str, false: str, before: str = "") -> LabelledClaim:
    """Return the false claim, with the words that the true one lacks marked as wrong."""
    spans = word_spans(false)
    changes = SequenceMatcher(None, words(true), words(false), autojunk=False).get_opcodes()
    wrong = [
        Span(spans[a].start, spans[b - 1].end)
        for tag, *_, a, b in changes
        if tag != "equal" and b > a
    ]
    return LabelledClaim(false, False, tuple(wrong), before)


class ErrorMaker:
    """Makes claims about one document.

    Args:
        sentences: The document's sentences, in order.
        foreign_names: Names from other documents, for invented details.
        chance: The source of every random choice.
    """

    def __init__(
        self, sentences: Sequence[str], foreign_names: Sequence[str], chance: Random
    ) -> None:
        self.sentences, self.chance = sentences, chance
        self.usable = [s for s in sentences if 7 <= len(s.split()) <= 40 and s[0].isupper()]
        self.text = " ".join(sentences)
        self.names = list(dict.fromkeys(name for text in sentences for name in names_in(text)))
        self.foreign_names = foreign_names

    def claims(self, count: int) -> list[LabelledClaim]:
        """Return up to `count` claims close to the document's wording, about half of them true."""
        made: list[LabelledClaim] = []
        for _ in range(count if len(self.usable) > 2 else 0):
            sentence = self.chance.choice(self.usable)
            true, draw = self.shortened(sentence), self.chance.random()
            if draw < 0.16 and (pair := self._with_antecedent()):
                made += pair
            elif draw < 0.52:
                made.append(LabelledClaim(self._reworded(true), True))
            elif false := (self._spliced(sentence) if draw < 0.78 else self.corrupted(true)):
                made.append(false)
        return made[:count]

    def shortened(self, sentence: str) -> str:
        """Drop an opening phrase, an aside or a last clause, which leaves the sentence true."""
        if opener := _OPENER.match(sentence):
            sentence = sentence[opener.end() :]
        if self.chance.random() < 0.8:
            sentence = _ASIDE.sub("", sentence, count=1)
        tails = [tail.start() for tail in _TAIL.finditer(sentence) if tail.start() > 45]
        if tails and self.chance.random() < 0.75:
            sentence = sentence[: self.chance.choice(tails)] + "."
        return sentence[:1].upper() + sentence[1:]

    def corrupted(self, true: str, before: str = "") -> LabelledClaim | None:
        """Return the claim with one error, or None if no rule fits it."""
        rules: list[Callable[[str], str | None]] = [
            *(self._other_name, self._other_name, self._swapped_roles, self._shared_fate),
            *(self._other_number, self._negated, self._opposite, self._other_date),
        ]
        self.chance.shuffle(rules)
        # Few sentences hedge, and any sentence can take an invented detail.
        first = self._invented if self.chance.random() < 0.1 else self._unhedged
        for rule in (first, *rules):
            if (false := rule(true)) and words(false) != words(true):
                return falsified(true, false, before)
        return None

    def _reworded(self, true: str) -> str:
        """Reword a true claim, so that a new word or a join is not always a sign of error."""
        draw = self.chance.random()
        if draw < 0.15 and len(true) < 110:
            other = self.shortened(self.chance.choice(self.usable))
            if other != true and words(other)[0] in ("the", "a") and len(other) < 110:
                return f"{true.rstrip('. ')}, and {other[0].lower()}{other[1:]}"
        if draw < 0.5:
            true = re.sub(r"\bsaid\b", self.chance.choice(("says", "stated", "has said")), true)
            true = re.sub(r"\b(\d+)(?:,000,000|m)\b", r"\1 million", true)
            true = re.sub(r"\b(?:also|just|now|very|already) ", "", true)
        return true

    def _with_antecedent(self) -> list[LabelledClaim]:
        """Return a sentence about "he", told of the person meant and then of someone else."""
        subjects = [(text, found[1]) for text in self.sentences if (found := _subject(text))]
        pairs = [
            (first, name, second)
            for first, second in zip(self.sentences, self.sentences[1:], strict=False)
            for text, name in subjects
            if text == first and second in self.usable and _PRONOUN_SUBJECT.match(second)
        ]
        if not pairs:
            return []
        first, name, second = self.chance.choice(pairs)
        others = [pair for pair in subjects if not set(words(pair[1])) & set(words(first + second))]
        claim = self.shortened(second)
        rest = claim.partition(" ")[2]
        other = self.chance.choice(others) if others else None
        if self.chance.random() < 0.4:
            true = f"{name} {rest}"
            return [
                LabelledClaim(true, True),
                *([falsified(true, f"{other[1]} {rest}")] if other else []),
            ]
        made = [LabelledClaim(claim, True, before=self.shortened(first))]
        if other:
            made.append(
                LabelledClaim(claim, False, (word_spans(claim)[0],), self.shortened(other[0]))
            )
        return made

    def _spliced(self, sentence: str) -> LabelledClaim | None:
        """Join the start of one sentence to the end of another, at a word that both have."""
        left = self.shortened(sentence).split()
        joins = [
            (i, j, right)
            for other in self.usable
            if other != sentence and (right := self.shortened(other).split())
            for i, word in enumerate(left)
            if word in _PIVOTS and i > 1
            for j in range(1, len(right) - 3)
            if right[j] == word and _differ(left[:i], right[:j]) and _differ(left[i:], right[j:])
        ]
        if not joins:
            return None
        i, j, right = self.chance.choice(joins)
        start, text = " ".join(left[: i + 1]), " ".join(left[:i] + right[j:])
        return LabelledClaim(text, False, (Span(len(start) + 1, len(text)),))

    def _unrelated_name(self, claim: str, names: Sequence[str]) -> str | None:
        said = set(words(claim))
        # A short name may be part of a longer one that the claim uses the other half of.
        said |= {word for name in self.names if said & set(words(name)) for word in words(name)}
        others = [name for name in names if not said & set(words(name))]
        return self.chance.choice(others) if others else None

    def _foreign_name(self) -> str | None:
        name = self.chance.choice(self.foreign_names) if self.foreign_names else None
        return name if name and name not in self.text else None

    def _other_name(self, claim: str) -> str | None:
        names = names_in(claim)
        inside = self.chance.random() < 0.75
        other = self._unrelated_name(claim, self.names) if inside else self._foreign_name()
        return claim.replace(self.chance.choice(names), other, 1) if names and other else None

    def _swapped_roles(self, claim: str) -> str | None:
        names = names_in(claim)
        if len(names) < 2 or set(words(names[0])) & set(words(names[1])):
            return None
        head, _, rest = claim.partition(names[0])
        between, _, tail = rest.partition(names[1])
        if not set(words(between)) - {"and", "or", "of", "s"}:
            return None
        return f"{head}{names[1]}{between}{names[0]}{tail}"

    def _shared_fate(self, claim: str) -> str | None:
        """Return the claim with a second person added to its subject."""
        subject, other = _subject(claim), self._unrelated_name(claim, self.names)
        if not subject or not other:
            return None
        verb, _, rest = claim[subject.end() :].partition(" ")
        verb = {"was": "were", "is": "are", "has": "have"}.get(verb, verb)
        return f"{subject[1]} and {other} {verb} {rest}"

    def _other_number(self, claim: str) -> str | None:
        if not (numbers := list(_NUMBER.finditer(claim))):
            return None
        old = self.chance.choice(numbers)
        others = [
            n for n in _NUMBER.findall(self.text) if n != old[0] and abs(len(n) - len(old[0])) < 2
        ]
        new = self.chance.choice([*others, str(self.chance.randint(11, 99))])
        return claim[: old.start()] + new + claim[old.end() :]

    def _other_date(self, claim: str) -> str | None:
        for names in _CALENDAR:
            for name in (name for name in names if name in claim):
                return claim.replace(name, self.chance.choice([n for n in names if n != name]))
        return None

    def _negated(self, claim: str) -> str | None:
        return _AUXILIARY.sub(
            lambda verb: f" {verb[1]} {'' if verb[2] else 'not '}", claim, count=1
        )

    def _opposite(self, claim: str) -> str | None:
        if not (spans := [span for span in word_spans(claim) if span.of(claim) in _OPPOSITE]):
            return None
        span = self.chance.choice(spans)
        return claim[: span.start] + _OPPOSITE[span.of(claim)] + claim[span.end :]

    def _unhedged(self, claim: str) -> str | None:
        """Return the claim with an allegation or a hope told as a fact, if it has one."""
        changed = (re.sub(hedge, fact, claim, count=1) for hedge, fact in _HEDGES)
        return next((text for text in changed if text != claim), None)

    def _invented(self, claim: str) -> str | None:
        if not (name := self._foreign_name()):
            return None
        claim = claim.rstrip(". ")
        score = f"{self.chance.randint(2, 5)}-{self.chance.randint(0, 1)}"
        inventions = (
            f"{name}: {claim}.",
            f"{claim}, writes {name}.",
            f"{claim}, says {name}.",
            f"{claim} after a {score} win over {name}.",
            f"{claim} in {name}.",
        )
        return self.chance.choice(inventions)


def names_in(sentence: str) -> list[str]:
    """Return the runs of capitalized words, but for an ordinary word that opens the sentence."""
    found = []
    for name in _NAME.finditer(sentence):
        parts = [part for part in name[0].split(" ") if part.lower() not in _NOT_NAMES]
        ordinary = (
            name.start() == 0 and len(parts) == 1 and load_lexicon().readings(parts[0].lower())
        )
        if parts and not ordinary and " ".join(parts) in sentence:
            found.append(" ".join(parts))
    return found


def _subject(sentence: str) -> re.Match[str] | None:
    found = _SUBJECT.match(sentence)
    return found if found and words(found[1])[0] not in STOP_WORDS and names_in(found[1]) else None


def _differ(one: Sequence[str], other: Sequence[str]) -> bool:
    """Return whether two stretches both name something, and not the same thing."""
    first, second = (set(words(" ".join(part))) - STOP_WORDS for part in (one, other))
    return bool(first and second and not first & second)
