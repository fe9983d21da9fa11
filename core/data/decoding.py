"""Bytes to text, whatever program saved them."""

import codecs
import re

import charset_normalizer

from core.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1b]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]{3,}")
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
# Mac Roman's quotes and accented letters, as they look inside a word when read as Windows-1252.
_MAC_ROMAN_SIGN = re.compile(r"[a-z][ÕŽˆ‡Š‰Ÿ†]|Ò\w.*Ó")


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """The text, with every kind of line end as a plain newline."""
    encoding = encoding or _detect(data, name)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name} is not valid {encoding} at line {line}: save it as UTF-8 or name its encoding."
        ) from None
    if len(_CONTROL.findall(text[:4096])) > max(2, len(text[:4096]) // 50):
        raise InputError(f"{name} is not a text file.")
    return re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff").removesuffix("\x1a"))


def _detect(data: bytes, name: str) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 16 + 8 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        return _detect_legacy(data, name)
    return "utf-8"


def _detect_legacy(data: bytes, name: str) -> str:
    high = len(_HIGH_BYTE.findall(data))
    # UTF-8 with a damaged spot: reading it as anything else would garble all the rest.
    if sum(map(len, _UTF8_CHARACTER.findall(data))) > 0.7 * high:
        return "utf-8"
    # Scattered accents and quotes are Western text, on which statistical guesses often miss.
    if sum(map(len, _HIGH_RUN.findall(data))) < high / 3:
        western = data.decode("cp1252", "replace")
        return "mac_roman" if "\ufffd" in western or _MAC_ROMAN_SIGN.search(western) else "cp1252"
    guess = charset_normalizer.from_bytes(data).best()
    if guess is None:
        raise InputError(f"{name} is not a text file, or its encoding is unknown.")
    return guess.encoding
