"""The times of day and the dates in a text, which compare by value however they are written."""

from functools import cache
from typing import NamedTuple

import regex

from core.text.language import ENGLISH, locale_of
from core.text.spans import Span

_TIME = regex.compile(
    r"(?i)(?<![\w:.,])(?P<hour>[01]?\d|2[0-3])"
    r"(?:(?:[:.](?P<minute>[0-5]\d))? ?(?:(?P<half>[ap])(?:m\b|\.m\b\.?)|uhr\b)"
    r"|[:h](?P<minute>[0-5]\d)(?![\d:]))"
)


class Moment(NamedTuple):
    """A time or a date, with each value that it may have, such as "17:45" or "2025-3-4"."""

    span: Span
    text: str
    values: frozenset[str]
    opposite: str = ""  # the same time in the other half of the day


def moments(text: str, language: str) -> list[Moment]:
    """Return the times, and then the dates."""
    found = []
    for match in _TIME.finditer(text):
        hour, minute = int(match["hour"]), match["minute"] or "00"
        if match["half"]:
            hour = hour % 12 + (12 if match["half"] in "pP" else 0)
        value, opposite = f"{hour}:{minute}", f"{(hour + 12) % 24}:{minute}"
        is_plain = not match["half"] and 0 < hour <= 12 and match["hour"][0] != "0"
        values = frozenset([value, opposite] if is_plain else [value])
        found.append(Moment(Span(*match.span()), match[0], values, "" if is_plain else opposite))
    pattern, months = _dates(language)
    for match in pattern.finditer(text):
        day, month = int(match["day"]), months.get(match["month"].casefold().lstrip("0"))
        values = frozenset([f"{match['year'] or ''}-{month}-{day}"])
        if match["slash"] and language == ENGLISH:  # Americans put the month first.
            values |= {f"{match['year']}-{day}-{match['month'].lstrip('0')}"}
        found.append(Moment(Span(*match.span()), match[0], values))
    return found


@cache
def _dates(language: str) -> tuple[regex.Pattern[str], dict[str, int]]:
    """Return the pattern of a language's dates, and the number of each month by its names."""
    names = locale_of(language).months["format"]
    months = {
        name.casefold().rstrip("."): number
        for width in ("wide", "abbreviated")
        for number, name in names[width].items()
    }
    month, year = f"(?P<month>{'|'.join(map(regex.escape, months))})", r"(?P<year>\d{4})"
    day = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
    pattern = (
        rf"(?i)\b(?:{year}-(?P<month>\d\d)-{day}|{day}(?:\.|(?P<slash>/))(?P<month>\d\d?)[./]{year}"
        rf"|(?:{day}\.? (?:of |de )?{month}|{month} {day})(?:(?:,| de)? {year})?)\b(?![.,:]\d)"
    )
    return regex.compile(pattern), months | {str(number): number for number in range(1, 13)}
