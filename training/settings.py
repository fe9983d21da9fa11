"""Reading and checking settings that come from TOML files and --set flags."""

import difflib
import tomllib
from collections.abc import Iterable, Sequence
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from core.data.decoding import decode
from core.errors import InputError


def read_toml(name: str, shipped_in: Traversable, what: str) -> dict[str, Any]:
    shipped = {path.name.removesuffix(".toml"): path for path in shipped_in.iterdir()}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise InputError(
            f"The {what} {name!r} is no file, nor one of {', '.join(sorted(shipped))}."
        )
    text = decode(path.read_bytes(), name)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{name} is not valid TOML: {error}") from None


def parse_override(override: str, defaults: type) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in override.partition("="))
    if not equals:
        raise InputError(f"Write --set as KEY=VALUE, not {override!r}.")
    if isinstance(getattr(defaults, key, None), str):
        return key, value
    try:
        return key, tomllib.loads(f"value = {value.lower()}")["value"]
    except ValueError:
        return key, value


def check_names(given: Iterable[str], known: Sequence[str], where: str = "") -> None:
    for key in given:
        if key not in known:
            guesses = difflib.get_close_matches(key, known, n=1)
            hint = f" Did you mean {guesses[0]}?" if guesses else ""
            raise InputError(f"Unknown setting {key!r}{where}.{hint}")
