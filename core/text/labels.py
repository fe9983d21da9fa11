"""Matching the data's labels to a victim's, by name and never by order."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from core.errors import InputError

_SENTIMENT = re.compile(r"^(very.?)?(pos|neg)|stars?$|^(good|bad)$", re.IGNORECASE)
_EMPHASIS = re.compile(r"^([*_`]+)(\w.*?)\.?\1$")
_NUMBERED = re.compile(r"(?:label_?)?(\d+)(?:\.0)?")


def find_label(label: object, labels: Sequence[str]) -> int | None:
    """Return the index of a label, matched exactly or else by `plain_label`, or None."""
    if label in labels:
        return labels.index(label)
    plain = [plain_label(name) for name in labels]
    return plain.index(plain_label(label)) if plain_label(label) in plain else None


def require_label(label: object, labels: Sequence[str]) -> int:
    index = find_label(label, labels)
    if index is None:
        raise InputError(f"The label {label!r} is none of the victim's: {', '.join(labels)}.")
    return index


def map_label(label: str, mapping: Mapping[str, str]) -> str:
    index = find_label(label, list(mapping))
    return label if index is None else list(mapping.values())[index]


def check_label_names(data_labels: Sequence[str], labels: Sequence[str]) -> None:
    """Raise InputError if most of the data's labels are unknown. A few are only bad rows."""
    unknown = [label for label in data_labels if find_label(label, labels) is None]
    if 2 * len(unknown) > len(data_labels):
        names = sorted(set(unknown))
        example = ",".join(f"{name}=..." for name in names[:2])
        raise InputError(
            f"The labels {', '.join(map(repr, names[:8]))} are not the victim's, which are "
            f"{', '.join(map(repr, labels))}. Give a mapping, as in --label-map '{example}'."
        )


def parse_label_map(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    if not all(key.strip() and value.strip() for key, _, value in pairs):
        raise InputError(f"Write the label mapping as 0=negative,1=positive, not {text!r}.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def may_be_sentiment(labels: Iterable[str]) -> bool:
    """Return whether any label names a sentiment, or is a number and so might."""
    return any(_SENTIMENT.search(label) or plain_label(label).isdigit() for label in labels)


def plain_label(label: object) -> str:
    """Return a label without case or Markdown emphasis. 1, 1.0 and LABEL_1 all become "1"."""
    name = unicodedata.normalize("NFKC", str(label)).strip().casefold().removesuffix(".")
    name = _EMPHASIS.sub(r"\2", name)
    return match[1] if (match := _NUMBERED.fullmatch(name)) else name


def parse_labels(text: str) -> list[str]:
    return [label.strip() for label in text.split(",") if label.strip()]


def label_in_reply(reply: str, labels: Sequence[str]) -> str | None:
    """Return the one label that a reply gives, or None as for "Not positive" or "A or B"."""

    def spaced(text: str) -> str:
        return re.sub(r"[\s_*`\"]+", " ", unicodedata.normalize("NFKC", text)).strip().casefold()

    by_name, text = {spaced(label): label for label in labels}, spaced(reply)
    names = "|".join(map(re.escape, sorted(by_name, key=len, reverse=True)))
    at_start = rf"['(]?({names})[')]?( ?$|[.:!] | ?[.!]$| [-(]|, (as|because|since) )"
    if opening := re.match(at_start, text):
        return by_name[opening[1]]
    mention = rf"(\b(?:not|never|no|\w+n['’]t) (?:\w+ )?)??(?<![\w-])({names})(?!\w)"
    affirmed = {name for negation, name in re.findall(mention, text) if not negation}
    return by_name[affirmed.pop()] if len(affirmed) == 1 else None


def unlabelled_note(replies: Sequence[str], total: int) -> str:
    examples = ", ".join(repr(reply[:80]) for reply, _ in Counter(replies).most_common(3))
    return f"{len(replies):,} of {total:,} replies named no label, such as {examples}."
