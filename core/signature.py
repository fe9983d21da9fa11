"""The settings behind a result, on one line, as sacreBLEU (Post, 2018) records them."""

import re

# The half of a folder's revision that format 1 did not have at first. See `loading.revision`.
_FULL_DIGEST = re.compile(r"(?<=[@+][0-9a-f]{8})\.[0-9a-f]{8}")
# The second way to read a long document. Runs of the first resume, and their rows say which.
SECTIONS = "sections+opening"
_REVISION = re.compile(r"@[0-9a-f]{8}\b")


class Signature(str):
    """Parts joined by bars, such as `model:bart@37f520fa|cpu:int8|beams:4`.

    A run resumes only under the signature that it began with, so the text is a stored format.
    """

    def __new__(cls, *parts: str, **settings: object) -> "Signature":
        """`parts` stand as they are. Each setting follows as key:value, unless it is None."""
        named = (f"{key}:{value}" for key, value in settings.items() if value is not None)
        return super().__new__(cls, "|".join([*filter(None, parts), *named]))

    def of_victim(self) -> "Signature":
        """A model's signature as an attack records it."""
        role, _, rest = self.partition(":")
        return Signature(victim=rest) if role == "model" else self

    def accepts(self, stored: object, any_revision: bool = False) -> bool:
        """Whether work that was stored under that signature was done with these settings."""
        if any_revision:
            return _REVISION.sub("", str(stored)) == _REVISION.sub("", self)
        own, stored = (text.replace(SECTIONS, "sections") for text in (self, str(stored)))
        return stored in (own, _FULL_DIGEST.sub("", own))
