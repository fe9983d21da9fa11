"""Bytes to text, whatever program saved them."""

import io
import re
from collections.abc import Iterator
from typing import IO

from core.errors import InputError

SAMPLE_BYTES = 1 << 22  # The encoding is found from this much of a file's start.

# A few accents say little: "naïve" fits Czech and Latvian too. So the commoner code page leads.
_PRIORS = {"Windows-1252": 0.02, "Windows-1257": -0.02}
# These are all but unused, and they outbid Windows-1252 on short texts such as "Straße".
_RARE_ENCODINGS = ("iso8859-4", "iso8859-13", "mac-iceland", "mac-turkish")


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """Return the text, with every kind of line end as a plain newline."""
    lines = decoded_lines(io.BytesIO(data), name, encoding or find_encoding(data, name))
    return plain_line_ends("".join(lines))


def find_encoding(start: bytes, name: str) -> str:
    """Guess a file's encoding from its first bytes, or raise InputError if it is binary."""
    import chardet

    # With the code pages of DOS among the choices, "£5" from Windows is read as Greek.
    era = chardet.EncodingEra
    guesses = chardet.detect_all(
        start,
        ignore_threshold=True,
        encoding_era=era.MODERN_WEB | era.LEGACY_ISO | era.LEGACY_MAC,
        exclude_encodings=_RARE_ENCODINGS,
        max_bytes=len(start) + 1,
        prefer_superset=True,
    )
    best = max(guesses, key=lambda g: g["confidence"] + _PRIORS.get(g["encoding"] or "", 0))
    if best["encoding"] is None:
        raise InputError(f"{name} is not a text file.")
    return "utf-8" if start.isascii() and best["encoding"] in _PRIORS else best["encoding"]


def decoded_lines(stream: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    """Yield the lines as they are asked for, with their own line ends."""
    count = 0
    try:
        for line in io.TextIOWrapper(stream, encoding, newline="\n"):
            count += 1
            yield line.lstrip("\ufeff").removesuffix("\x1a")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}.") from None
    except UnicodeError as error:
        count += getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
        raise InputError(
            f"{name} is not valid {encoding} at line {count + 1}: "
            "save it as UTF-8 or name its encoding."
        ) from None


def plain_line_ends(text: str) -> str:
    return re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text
