"""Which language a text is in. A language is a code such as "en", "de" or "es_MX"."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache

import pycld2
import regex
from babel import Locale, UnknownLocaleError

from core.errors import InputError, NotEnglish

ENGLISH = "en"

_ENOUGH_ENGLISH = 40  # percent of a text that mixes languages
_SAMPLE = 20_000  # characters
_UNPRINTABLE = regex.compile(r"\p{C}")  # The detector refuses these.
_ASSUMED: ContextVar[str | None] = ContextVar("assumed_language", default=None)


def language_of(text: str) -> str:
    """Return the assumed language, or else the text's. A text too short to tell is English."""
    return _ASSUMED.get() or _detect(text, guess=False)


def assumed_language() -> str | None:
    return _ASSUMED.get()


def require_english(text: str, subject: str, advice: str) -> None:
    """Raise `NotEnglish` for a text in another language. `subject` is what reads only English."""
    if (language := language_of(text)) != ENGLISH:
        name = locale_of(language).english_name
        shown = language if name == "English" else name
        raise NotEnglish(
            f"The text seems to be {shown}, and {subject} works only in English. {advice} If it "
            "is English, pass --language en."
        )


def language_of_summary(summary: str, document_language: str) -> str:
    """Return a summary's language. A foreign document's summary is in that language or English."""
    if document_language == ENGLISH:
        return language_of(summary)
    return ENGLISH if _detect(summary, guess=True) == ENGLISH else document_language


@contextmanager
def assume_language(code: str | None) -> Iterator[None]:
    """Within this block and thread, `language_of` returns this language. None changes nothing."""
    token = _ASSUMED.set(parse_language(code) if code else _ASSUMED.get())
    try:
        yield
    finally:
        _ASSUMED.reset(token)


def parse_language(code: str) -> str:
    """Return a user's code, such as "DE" or "es-MX", in its usual form, or raise InputError."""
    try:
        locale = Locale.parse(code.strip().replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise InputError(f"Unknown language {code!r}: give a code such as en or de.") from None
    return ENGLISH if locale.language == ENGLISH else str(locale)


@cache
def locale_of(language: str) -> Locale:
    """Return how a language writes numbers and dates, or how English does if that is unknown."""
    try:
        return Locale.parse(language)
    except (UnknownLocaleError, ValueError):
        return Locale(ENGLISH)


@lru_cache(maxsize=1024)  # Several steps ask about each text of a batch.
def _detect(text: str, guess: bool) -> str:
    """Return a text's language. Unless told to `guess`, it leans to English, as for Scots."""
    sample = _UNPRINTABLE.sub(" ", text[:_SAMPLE])
    options = {"bestEffort": True} if guess else {"hintLanguageHTTPHeaders": ENGLISH}
    is_reliable, _, scores = pycld2.detect(sample, isPlainText=True, **options)
    english = sum(percent for _, code, percent, _ in scores if code in (ENGLISH, "sco"))
    return scores[0][1].replace("-", "_") if is_reliable and english < _ENOUGH_ENGLISH else ENGLISH
