"""The amounts in a text, read as its language writes them."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import NamedTuple

import regex
import text_to_num
from babel.numbers import get_decimal_symbol

from core.text.language import ENGLISH, locale_of
from core.text.spans import Span

_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "tn": 10**12}
_CURRENCIES = {"dollar": "$", "usd": "$", "pound": "£", "gbp": "£", "euro": "€", "eur": "€"}
_CURRENCIES |= {"yen": "¥", "jpy": "¥"}
_SIGN = regex.compile(r"(?ir)([$£€¥]|\b(?:usd|gbp|eur|jpy)) ?")
_TOKEN = regex.compile(r"\w+|[^\w\s-]")


class Quantity(NamedTuple):
    span: Span
    text: str
    value: Decimal
    figure: Decimal  # as written, before any "million"
    currency: str
    may_be_unit: bool  # the "m" of "5m" can be metres
    is_percentage: bool
    is_vague: bool  # "one", "ein" and "second" seldom count anything

    def amounts(self) -> set[Decimal]:
        return {self.value, self.figure} if self.may_be_unit else {self.value}

    def same_currency(self, other: "Quantity") -> bool:
        return not self.currency or not other.currency or self.currency == other.currency


class _Notation(NamedTuple):
    figure: regex.Pattern[str]
    suffix: regex.Pattern[str]
    scales: dict[str, int]


class _Token(text_to_num.Token):
    def __init__(self, word: str) -> None:
        self.word = word

    def text(self) -> str:
        return self.word


def quantities(text: str, language: str = ENGLISH) -> list[Quantity]:
    """Return the numbers in digits or in words, each with its magnitude and currency."""
    notation = _notation(language)
    found: list[Quantity] = []
    for (start, end), figure, is_vague in sorted(_figures(text, language)):
        if found and start < found[-1].span.end:  # It is the "million" of the figure before.
            continue
        sign, suffix = _SIGN.match(text, endpos=start), notation.suffix.match(text, end)
        assert suffix  # Every part of it is optional.
        value = figure * _SHORT_SCALES.get((suffix["short"] or "").casefold(), 1)
        for word in suffix.captures("scale"):
            value *= notation.scales.get(word.casefold(), 1)
        name = (sign[1] if sign else suffix["currency"] or "").casefold().rstrip("s")
        span, currency = Span(sign.start() if sign else start, suffix.end()), _CURRENCIES.get(name)
        may_be_unit, is_vague = bool(suffix["short"]) and not name, is_vague and not suffix[0]
        details = (currency or name, may_be_unit, bool(suffix["percent"]), is_vague)
        found.append(Quantity(span, span.of(text), value, figure, *details))
    return found


def _figures(text: str, language: str) -> Iterator[tuple[Span, Decimal, bool]]:
    """Yield where each figure lies, its value, and whether it is vague."""
    for match in _notation(language).figure.finditer(text):
        whole = regex.sub(r"\D", "", match["whole"] or "1")
        digits = f"{whole}.{match['fraction'] or ''}"
        yield Span(*match.span()), Decimal("0.5" if match["half"] else digits), False
    tokens = list(_TOKEN.finditer(text))
    with suppress(ValueError):  # The library does not know every language's words for numbers.
        stream = [_Token(token[0]) for token in tokens]
        for number in text_to_num.find_numbers(stream, locale_of(language).language, 0):
            span = Span(tokens[number.start].start(), tokens[number.end - 1].end())
            yield span, Decimal(f"{number.value:.15g}"), number.is_ordinal or number.value == 1


@cache
def _notation(language: str) -> _Notation:
    locale = locale_of(language)
    scales = {"dozen": 12, "hundred": 100} if language == ENGLISH else {}
    for style in locale.compact_decimal_formats.values():
        for size, form in (item for forms in style.values() for item in forms.items()):
            word = regex.sub(r"[0'.]", "", form.pattern).strip().casefold()
            if form.pattern.count("0") == 1 and not regex.fullmatch("[a-z]?", word):
                scales[word] = int(size)
    scale = "|".join(map(regex.escape, sorted(scales, key=len, reverse=True))) or "(?!)"
    # A mark divides thousands only before three digits, so a German "12.50" is still 12.5.
    marks = (".'’ ", ".,") if get_decimal_symbol(locale) == "," else (",'’", ".")
    group, point = f"[{marks[0]}\u00a0\u202f]", f"[{marks[1]}]"
    figure = (
        rf"(?<![\p{{Latin}}\d])(?:(?P<whole>[1-9]\d{{0,2}}(?:{group}\d{{3}}){{1,8}}(?!\d)|\d{{1,24}})"
        rf"(?:{point}(?P<fraction>\d{{1,24}}))?(?![.,]?\d)|(?P<half>half )?a(?= (?:{scale})\b))"
    )
    suffix = (
        rf"(?:(?:[\s-]?(?P<scale>{scale})(?!\p{{Latin}})(?:\.(?= ?(?:[$£€]|euro)))?){{1,2}}"
        r"|(?P<short>[kmb])\b| ?(?P<short>[mbt]n\b|[km](?=[$£€])))?"
        r"(?:\s?(?P<currency>[$£€¥](?! ?\d)|(?:dollar|pound|euro)s?\b|(?:yen|usd|gbp|eur|jpy)\b)"
        r"|\s?(?P<percent>%|per ?cent\b))?"
    )
    return _Notation(regex.compile(figure, regex.I), regex.compile(suffix, regex.I), scales)
