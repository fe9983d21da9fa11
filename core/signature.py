"""The settings behind a result: fields that print on one line, as in sacreBLEU (Post, 2018)."""

import re
from collections.abc import Mapping

Fields = Mapping[str, str | None]  # a tag, such as "fp32", is a field without a value

# The half of a folder's revision that format 1 did not have at first. See `loading.revision`.
_FULL_DIGEST = re.compile(r"(?<=[@+][0-9a-f]{8})\.[0-9a-f]{8}")
# The second way to read a long document. Runs of the first resume, and their rows say which.
SECTIONS = "sections+opening"
_REVISION = re.compile(r"@[0-9a-f]{8}\b")


class Signature(str):
    """A string such as `model:bart@37f520fa|cpu:int8|beams:4`, with the `fields` that it prints.

    Programs compare the fields, and never read the text.
    """

    fields: Fields

    def __new__(cls, *parts: "str | Fields", **settings: object) -> "Signature":
        """Each part is a tag, a signature or its fields. A setting that is None is left out."""
        fields: dict[str, str | None] = {}
        for part in filter(None, parts):
            if isinstance(part, Signature):
                fields |= part.fields
            else:
                fields |= {part: None} if isinstance(part, str) else part
        fields |= {name: str(value) for name, value in settings.items() if value is not None}
        signature = super().__new__(cls, _printed(fields))
        signature.fields = fields
        return signature

    def of_victim(self) -> "Signature":
        """Return a model's signature as an attack records it."""
        return Signature({"victim" if k == "model" else k: v for k, v in self.fields.items()})

    def accepts(self, stored: object, any_revision: bool = False) -> bool:
        """Whether work that was stored under that signature was done with these settings."""
        if any_revision:
            return _REVISION.sub("", str(stored)) == _REVISION.sub("", self)
        own, stored = (text.replace(SECTIONS, "sections") for text in (self, str(stored)))
        return stored in (own, _FULL_DIGEST.sub("", own))


def _printed(fields: Fields) -> str:
    text = ""
    for name, value in fields.items():
        if name == "revision":
            text += f"@{value}"
        else:
            text += f"|{name}" if value is None else f"|{name}:{value}"
    return text.removeprefix("|")
