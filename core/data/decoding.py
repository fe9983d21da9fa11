"""Bytes to text, whatever program saved them."""

import codecs
import re

from core.errors import InputError

# A few accents say little: "naïve" fits Czech and Latvian too. So the commoner code page leads.
_PRIORS = {"Windows-1252": 0.02, "Windows-1257": -0.02}


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """The text, with every kind of line end as a plain newline."""
    return plain_line_ends(text_and_encoding(data, name, encoding)[0])


def text_and_encoding(
    data: bytes, name: str, encoding: str | None = None, is_whole: bool = True
) -> tuple[str, str]:
    """The text, and the encoding that was given or found. Part of a file may end mid-character."""
    import chardet

    # With the code pages of DOS among the choices, "£5" from Windows is read as Greek.
    era = chardet.EncodingEra
    likely = era.MODERN_WEB | era.LEGACY_ISO | era.LEGACY_MAC
    if not encoding:
        guesses = chardet.detect_all(
            data,
            ignore_threshold=True,
            encoding_era=likely,
            exclude_encodings=("iso8859-4", "iso8859-13"),
            max_bytes=len(data) + 1,
            prefer_superset=True,
        )
        best = max(guesses, key=lambda g: g["confidence"] + _PRIORS.get(g["encoding"] or "", 0))
        encoding = best["encoding"]
    if encoding is None:
        raise InputError(f"{name} is not a text file.")
    try:
        b"a".decode(encoding, "ignore")  # refuses codecs that are not for text, such as hex
        text = codecs.getincrementaldecoder(encoding)().decode(data, is_whole)
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{name} is not valid {encoding} at line {line}: save it as UTF-8 or name its encoding."
        ) from None
    return text.lstrip("\ufeff").removesuffix("\x1a"), encoding


def plain_line_ends(text: str) -> str:
    return re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text
