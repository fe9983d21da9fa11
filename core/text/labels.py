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


def check_label_names(given: Sequence[str], labels: Sequence[str]) -> None:
    """Ask for a mapping if most labels are unknown. A few unknown ones are only bad rows."""
    strange = [label for label in given if find_label(label, labels) is None]
    if 2 * len(strange) > len(given):
        names = sorted(set(strange))
        example = ",".join(f"{name}=..." for name in names[:2])
        raise InputError(
            f"The labels {', '.join(map(repr, names[:8]))} are not the victim's, which are "
            f"{', '.join(map(repr, labels))}. Give a mapping, as in --label-map '{example}'."
        )


def parse_label_map(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    if not all(ours.strip() and theirs.strip() for ours, _, theirs in pairs):
        raise InputError(f"Write the label mapping as 0=negative,1=positive, not {text!r}.")
    return {ours.strip(): theirs.strip() for ours, _, theirs in pairs}


def may_be_sentiment(labels: Iterable[str]) -> bool:
    """Whether a label names a sentiment, or is a number and so might."""
    return any(_SENTIMENT.search(label) or plain_label(label).isdigit() for label in labels)


def plain_label(label: object) -> str:
    """Case and Markdown's emphasis do not count, and 1, 1.0 and LABEL_1 are one name."""
    name = unicodedata.normalize("NFKC", str(label)).strip().casefold().removesuffix(".")
    name = _EMPHASIS.sub(r"\2", name)
    return match[1] if (match := _NUMBERED.fullmatch(name)) else name


def parse_labels(text: str) -> list[str]:
    return [label.strip() for label in text.split(",") if label.strip()]


def label_in_reply(reply: str, labels: Sequence[str]) -> str | None:
    """The one label that a reply gives as its answer. "Not positive" and "A or B" give none."""

    def spaced(text: str) -> str:
        return re.sub(r"[\s_*`\"]+", " ", unicodedata.normalize("NFKC", text)).strip().casefold()

    by_name, text = {spaced(label): label for label in labels}, spaced(reply)
    names = "|".join(map(re.escape, sorted(by_name, key=len, reverse=True)))
    if opening := re.match(
        rf"['(]?({names})[')]?( ?$|[.:!] | ?[.!]$| [-(]|, (as|because|since) )", text
    ):
        return by_name[opening[1]]
    mentions = re.findall(
        rf"(\b(?:not|never|no|\w+n['’]t) (?:\w+ )?)??(?<![\w-])({names})(?!\w)", text
    )
    affirmed = {name for negation, name in mentions if not negation}
    return by_name[affirmed.pop()] if len(affirmed) == 1 else None


def unlabelled_note(replies: Sequence[str], total: int) -> str:
    examples = ", ".join(repr(reply[:80]) for reply, _ in Counter(replies).most_common(3))
    return f"{len(replies):,} of {total:,} replies named no label, such as {examples}."
