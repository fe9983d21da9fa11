"""Settings are declared once, as a dataclass's fields. Their checks and flags follow from that.

A field such as `beams: Annotated[int, Field(description="Beam width.", ge=1)]` is checked by
pydantic, and its description makes it a flag of the commands that take its class.
"""

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields, replace
from functools import cache
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from core.errors import InputError

Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]

Settings = TypeVar("Settings")

_WANTED = {  # by pydantic's name for the error
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "finite",
    "bool_type": "true or false",
    "string_type": "text",
    "dict_type": "a table",
}


def flag(description: str, **bounds: Any) -> Any:
    """Return a field's annotation: its help text, and bounds such as `ge`, `gt` and `le`."""
    return Field(description=description, **bounds)


def one_of(choices: Iterable[str]) -> AfterValidator:
    def check(value: str) -> str:
        if value not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return value

    return AfterValidator(check)


def with_seed(settings: Settings, seed: int | None) -> Settings:
    """Return the settings with their seed replaced, unless `seed` is None."""
    return settings if seed is None else replace(settings, seed=seed)  # type: ignore[type-var]


def check_settings(settings: Any, where: str = "", from_python: bool = False) -> None:
    """Raise InputError for the first bad field. `from_python` allows paths, and 1 for True."""
    kind: type = type(settings)
    for field in fields(settings):
        value, adapter = getattr(settings, field.name), _adapter(kind, field.name)
        try:
            adapter.validate_python(value.item() if hasattr(value, "item") else value, strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            if not from_python or first["type"] not in ("bool_type", "string_type"):
                wanted = _WANTED.get(first["type"]) or _wanted(first, adapter)
                raise InputError(f"{field.name}{where} must be {wanted}, not {value!r}.") from None


@cache
def _adapter(kind: type, name: str) -> TypeAdapter:
    return TypeAdapter(get_type_hints(kind, include_extras=True)[name])


def _wanted(error: Any, adapter: TypeAdapter) -> str:
    """Describe the values that a field accepts, such as "at least 1"."""
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    schema = adapter.json_schema()
    schema = schema.get("anyOf", [schema])[0]
    if schema.get("type") == "array":
        return "a list, such as [1, 0.5]"
    if "minimum" in schema and "maximum" in schema:
        return f"from {schema['minimum']} to {schema['maximum']}"
    bounds = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most"}
    return " and ".join(f"{text} {schema[key]}" for key, text in bounds.items() if key in schema)


def environment_number(name: str, default: int, least: float = 1) -> float:
    text = os.environ.get(name, "").strip() or str(default)
    with suppress(ValueError):
        if least <= float(text) < math.inf:
            return float(text)
    raise InputError(f"{name} must be a number from {least} up, not {text!r}.")
