"""The names and numbers of a summary that its source lacks. Numbers compare by value."""

import re
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from core.text.function_words import COUNTING_WORDS, STOP_WORDS
from core.text.lexicon import load_lexicon
from core.text.spans import Span, word_spans, words

_TENS = ("thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SPELLED = {word: value for value, word in enumerate(COUNTING_WORDS)} | {
    word: 10 * tens for tens, word in enumerate(_TENS, 3)
}
_ORDINALS = (
    *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"),
    *("tenth", "eleventh", "twelfth"),
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES["trillion"] = 10**12
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "tn": 10**12}
_CURRENCIES = {
    name: sign
    for sign, names in {
        "$": "dollar usd",
        "£": "pound gbp",
        "€": "euro eur",
        "¥": "yen jpy",
    }.items()
    for name in (sign, *names.split())
}
_SMALL, _SCALE = "|".join(_SPELLED), "|".join(_SCALES)
_UNDER_100 = rf"(?:(?:twenty|{'|'.join(_TENS)})[- ](?:{'|'.join(COUNTING_WORDS[1:10])})|{_SMALL})\b"
_QUANTITY = re.compile(
    r"(?:(?P<sign>[$£€¥]|\b(?:usd|gbp|eur|jpy)) ?)?(?<![^\W_])"
    r"(?:(?P<digits>(?:\d{1,3}(?:,\d{3}){1,8}(?!\d)|\d{1,24})(?:\.\d{1,24})?)(?![.,]?\d)"
    rf"(?:(?P<scale>(?:[ -]?(?:{_SCALE})\b){{1,2}})|(?P<short>(?:[kmb]| ?[mbt]n)\b))?"
    rf"|(?P<spelled>(?:{_UNDER_100}|(?:half )?a(?= (?:{_SCALE})\b))"
    rf"(?:[ -](?:{_SCALE})\b(?: (?:and )?{_UNDER_100})?){{0,4}}))"
    r"(?: ?(?P<unit>[$£€¥](?! ?\d)|(?:dollar|pound|euro)s?\b|(?:yen|usd|gbp|eur|jpy)\b))?",
    re.IGNORECASE,
)
_ROUGHLY = re.compile(
    r"\b(?:about|around|roughly|approximately|some|nearly|almost|over|than|under|least|to) $",
    re.IGNORECASE,
)
_ROUGH_SHARE = Decimal("0.1")


class Quantity(NamedTuple):
    span: Span
    text: str
    value: Decimal
    figure: Decimal  # as written, before any "million"
    currency: str
    may_be_unit: bool  # the "m" of "5m" can be metres

    def amounts(self) -> set[Decimal]:
        return {self.value, self.figure} if self.may_be_unit else {self.value}

    def same_currency(self, other: "Quantity") -> bool:
        return not self.currency or not other.currency or self.currency == other.currency


@dataclass(frozen=True)
class KnownForms:
    """A source's words, and its quantities by their value."""

    words: frozenset[str]
    quantities: dict[Decimal, list[Quantity]]

    def equal(self, wanted: Quantity) -> list[Quantity]:
        found = (own for amount in wanted.amounts() for own in self.quantities.get(amount, ()))
        return [own for own in found if own.same_currency(wanted)]


class MissingFact(NamedTuple):
    span: Span
    is_number: bool
    conflicts: bool = False  # the source has this very figure, in another currency or magnitude


def known_forms(document: str) -> KnownForms:
    by_value = defaultdict(list)
    for quantity in quantities(document):
        for amount in quantity.amounts():
            by_value[amount].append(quantity)
    return KnownForms(frozenset(words(document)), dict(by_value))


def find_missing(sentence: str, known: KnownForms) -> list[MissingFact]:
    """A name is told by its capital, so none is found in lower-cased text."""
    amounts = quantities(sentence)
    found = [
        MissingFact(own.span, True, _conflicts(own, known))
        for own in amounts
        # "One" is more often a pronoun.
        if own.text.lower() != "one" and not _is_stated(own, sentence, known)
    ]
    for position, span in enumerate(word_spans(sentence)):
        word = span.of(sentence)
        if words(word)[0] in known.words or any(span.overlaps(own.span) for own in amounts):
            continue
        if (has_digit := any(map(str.isdigit, word))) or is_name(word, opens=position == 0):
            found.append(MissingFact(span, has_digit))
    return sorted(found)


def respellings(sentence: str, known: KnownForms) -> list[tuple[Span, str]]:
    """The source's spelling of each amount that it writes otherwise, as models miss the match."""
    found = []
    for own in quantities(sentence):
        equal = [other for other in known.equal(own) if other.value == own.value > 20]
        alike = [other for other in equal if other.currency == own.currency]
        if alike and own.text.lower() not in (other.text.lower() for other in equal):
            found.append((own.span, alike[0].text))
    return found


def quantities(text: str) -> list[Quantity]:
    """Numbers in digits or in words, each with its magnitude and currency."""
    found = []
    for match in _QUANTITY.finditer(text):
        currency = _CURRENCIES.get((match["sign"] or match["unit"] or "").lower().rstrip("s"), "")
        if match["digits"]:
            figure = value = Decimal(match["digits"].replace(",", ""))
            for word in words(match["scale"] or match["short"] or ""):
                value *= _SCALES.get(word) or _SHORT_SCALES.get(word, 1)
        else:
            figure = value = _spelled_value(words(match["spelled"]))
        may_be_unit = bool(match["short"]) and not currency
        found.append(Quantity(Span(*match.span()), match[0], value, figure, currency, may_be_unit))
    return found


def is_name(word: str, opens: bool) -> bool:
    """`opens` says that the word begins a sentence, where every word has a capital."""
    if len(word) < 2 or word == word.lower() or word.lower() in STOP_WORDS:
        return False
    return not opens or word[1:] != word[1:].lower() or not load_lexicon().readings(word.lower())


def _spelled_value(parts: list[str]) -> Decimal:
    total = group = Decimal(0)
    for word in parts:
        if word not in _SCALES:
            group += _SPELLED.get(word, 0)
        elif _SCALES[word] <= 100:
            group = (group or Decimal(1)) * _SCALES[word]
        else:
            total, group = total + (group or 1) * _SCALES[word], Decimal(0)
    return (total + group) / (2 if parts[0] == "half" else 1)


def _is_stated(wanted: Quantity, sentence: str, known: KnownForms) -> bool:
    if known.equal(wanted):
        return True
    if (
        wanted.value in range(1, len(_ORDINALS) + 1)
        and _ORDINALS[int(wanted.value) - 1] in known.words
    ):
        return True
    # "3.2 million" stands for whatever rounds to it, and "about 500" for anything near.
    reach = Decimal(0)
    if wanted.figure and wanted.value != wanted.figure:
        reach = (
            Decimal("0.5").scaleb(int(wanted.figure.as_tuple().exponent))
            * wanted.value
            / wanted.figure
        )
    is_year = 1900 <= wanted.value <= 2100 and "," not in wanted.text
    if not is_year and _ROUGHLY.search(sentence, max(0, wanted.span.start - 20), wanted.span.start):
        reach = max(reach, wanted.value * _ROUGH_SHARE)
    return bool(reach) and any(
        abs(value - wanted.value) <= reach and any(map(wanted.same_currency, own))
        for value, own in known.quantities.items()
    )


def _conflicts(wanted: Quantity, known: KnownForms) -> bool:
    """Asked only of a quantity that the source does not state."""
    if wanted.currency and wanted.value in known.quantities:
        return True
    return any(
        min(wanted.value, own.value) >= 1000 or bool(wanted.currency and own.currency)
        for factor in (Decimal(1000) ** power for power in (-2, -1, 1, 2))
        for own in known.quantities.get(wanted.value * factor, ())
    )
