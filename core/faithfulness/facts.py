"""The names and numbers of a summary that its source lacks. Numbers compare by value."""

import re
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from core.faithfulness.moments import Moment, moments
from core.faithfulness.quantities import Quantity, quantities
from core.text.function_words import STOP_WORDS
from core.text.language import ENGLISH, language_of
from core.text.lexicon import load_lexicon
from core.text.spans import Span, word_spans, words

_HEDGE = re.compile(
    r"\b(?:(?P<near>about|around|roughly|approximately|some)|(?P<below>nearly|almost)"
    r"|over|than|under|least|to) $",
    re.IGNORECASE,
)
_ROUGH_SHARE = Decimal("0.1")

Rewrite = tuple[Span, str]


@dataclass(frozen=True)
class KnownForms:
    """A source's words, its quantities by their value, and its times and dates."""

    language: str
    words: frozenset[str]
    quantities: dict[Decimal, list[Quantity]]
    moments: list[Moment]

    def equal(self, wanted: Quantity) -> list[Quantity]:
        found = (other for value in wanted.amounts() for other in self.quantities.get(value, ()))
        return [other for other in found if other.same_currency(wanted)]

    def within(self, reach: Decimal, wanted: Quantity) -> list[Quantity]:
        values = (value for value in self.quantities if abs(value - wanted.value) <= reach)
        return [
            other for v in values for other in self.quantities[v] if other.same_currency(wanted)
        ]

    def same_moment(self, wanted: Moment) -> Moment | None:
        """Return the source's least ambiguous form of it. A date with no year fits any year."""
        endings = tuple(value for value in wanted.values if value.startswith("-"))
        found = (
            other
            for other in self.moments
            if any(value in wanted.values or value.endswith(endings) for value in other.values)
        )
        return min(found, key=lambda other: len(other.values), default=None)


class MissingFact(NamedTuple):
    span: Span
    is_number: bool
    conflicts: bool = False  # the source has it in another currency, magnitude or half of the day


def known_forms(document: str, language: str | None = None) -> KnownForms:
    language, by_value = language or language_of(document), defaultdict(list)
    for quantity in quantities(document, language):
        for amount in quantity.amounts():
            by_value[amount].append(quantity)
    times = moments(document, language)
    return KnownForms(language, frozenset(words(document)), dict(by_value), times)


def find_missing(
    sentence: str, known: KnownForms, language: str | None = None
) -> list[MissingFact]:
    """Return what the source lacks. `language` is the sentence's, if it is not the source's.

    A name is told by its capital, and only in English: translation changes names, and German
    gives every noun a capital.
    """
    language = language or known.language
    found, settled = [], []
    for moment in moments(sentence, language):
        if known.same_moment(moment):
            settled.append(moment.span)
        elif any(moment.opposite in other.values for other in known.moments):
            settled.append(moment.span)
            found.append(MissingFact(moment.span, True, conflicts=True))
    for amount in quantities(sentence, language):
        is_settled = amount.is_vague or any(map(amount.span.overlaps, settled))
        if not is_settled and not _is_stated(amount, sentence, known):
            found.append(MissingFact(amount.span, True, _conflicts(amount, known)))
        settled.append(amount.span)
    has_names = language == known.language == ENGLISH
    for position, span in enumerate(word_spans(sentence)):
        word = span.of(sentence)
        if words(word)[0] in known.words or any(map(span.overlaps, settled)):
            continue
        has_digit = any(map(str.isdigit, word))
        if has_digit or (has_names and is_name(word, opens=position == 0)):
            found.append(MissingFact(span, has_digit))
    return sorted(found)


def respellings(
    sentence: str, known: KnownForms, language: str | None = None, near: int = 0
) -> list[Rewrite]:
    """Return the source's form of each time, date and amount that it writes otherwise.

    Models miss that "5:45 pm" is "17:45", and that 79.6% is "about 80%". Of several figures that
    round to the same, the one nearest to the source's character `near` is taken.
    """
    language = language or known.language
    times = moments(sentence, language)
    found = [(time.span, same.text) for time in times if (same := known.same_moment(time))]
    for amount in quantities(sentence, language):
        if any(amount.span.overlaps(time.span) for time in times):
            continue
        equal = [other for other in known.equal(amount) if other.value == amount.value]
        alike = [o for o in equal if o.currency == amount.currency and not o.is_vague]
        alike = [other for other in alike if other.is_percentage == amount.is_percentage]
        if alike and (amount.value > 20 or amount.value % 1):
            if amount.text.lower() not in (other.text.lower() for other in equal):
                found.append((amount.span, alike[0].text))
        elif not equal and (rounded := _before_rounding(amount, sentence, known, near)):
            found.append(rounded)
    kept = {span: new for span, new in sorted(found) if new != span.of(sentence)}
    return [(a, new) for a, new in kept.items() if not any(b < a and b.overlaps(a) for b in kept)]


def is_name(word: str, opens: bool) -> bool:
    """Return whether a word is a name. `opens` says that it begins a sentence."""
    if len(word) < 2 or word == word.lower() or word.lower() in STOP_WORDS:
        return False
    return not opens or word[1:] != word[1:].lower() or not load_lexicon().readings(word.lower())


def _hedge(wanted: Quantity, sentence: str) -> re.Match[str] | None:
    """Return the "about" or "over" that stands before a quantity, unless that is a year."""
    is_year = 1900 <= wanted.value <= 2100 and wanted.text.isdigit()
    start = wanted.span.start
    return None if is_year else _HEDGE.search(sentence, max(0, start - 20), start)


def _rounding_error(wanted: Quantity, is_hedged: bool) -> Decimal:
    """Return half of the last digit's worth. The zeros of "about 2,000" are no digits."""
    is_scaled = wanted.value != wanted.figure
    if not wanted.figure or not (is_hedged or is_scaled or wanted.is_percentage):
        return Decimal(0)
    figure = wanted.figure.normalize() if is_hedged else wanted.figure
    return Decimal("0.5").scaleb(int(figure.as_tuple().exponent)) * wanted.value / wanted.figure


def _before_rounding(
    wanted: Quantity, sentence: str, known: KnownForms, near: int
) -> Rewrite | None:
    hedge = _hedge(wanted, sentence)
    if hedge and not hedge.lastgroup:  # "Over 80" is a bound, which the judge can compare.
        return None
    reach = min(_rounding_error(wanted, bool(hedge)), wanted.value * _ROUGH_SHARE / 2)
    found = [
        other
        for other in known.within(reach, wanted)
        if (other.currency, other.is_percentage) == (wanted.currency, wanted.is_percentage)
        and not (hedge and hedge["below"] and other.value > wanted.value)
    ]
    nearest = min(found, key=lambda other: abs(other.span.start - near), default=None)
    start = hedge.start() if hedge else wanted.span.start
    return (Span(start, wanted.span.end), nearest.text) if nearest else None


def _is_stated(wanted: Quantity, sentence: str, known: KnownForms) -> bool:
    """Return whether the source has it. "About 500" stands for anything near."""
    rough = wanted.value * _ROUGH_SHARE if _hedge(wanted, sentence) else 0
    reach = max(_rounding_error(wanted, False), Decimal(rough))
    return bool(known.equal(wanted) or (reach and known.within(reach, wanted)))


def _conflicts(wanted: Quantity, known: KnownForms) -> bool:
    """Return whether the source has a missing quantity in another currency or magnitude."""
    if wanted.currency and wanted.value in known.quantities:
        return True
    return any(
        min(wanted.value, other.value) >= 1000 or bool(wanted.currency and other.currency)
        for factor in (Decimal(1000) ** power for power in (-2, -1, 1, 2))
        for other in known.quantities.get(wanted.value * factor, ())
    )
