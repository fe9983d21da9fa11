"""Fitting text to a model's limits: a long document into sections, and a cut summary's end."""

import math
from collections.abc import Sequence
from typing import Literal, TypeVar

from core.text.spans import ends_a_sentence, sentence_spans

Item = TypeVar("Item")
Ending = Literal["complete", "trimmed", "unfinished"]


def split_into_sections(sentences: Sequence[Sequence[Item]], capacity: int) -> list[list[Item]]:
    """Pack tokenized sentences into sections of about equal size, each within `capacity`."""
    pieces = [
        tokens[i : i + capacity] for tokens in sentences for i in range(0, len(tokens), capacity)
    ]
    left = sum(map(len, pieces))
    sections: list[list[Item]] = []
    fair_share = 0.0
    for piece in pieces:
        if (
            not sections
            or len(sections[-1]) >= fair_share
            or len(sections[-1]) + len(piece) > capacity
        ):
            sections.append([])
            # Sections end between sentences, so some of each window stays empty.
            fair_share = left if left <= capacity else left / math.ceil(left / (0.9 * capacity))
        sections[-1] += piece
        left -= len(piece)
    return sections


def mend_ending(text: str, met_limit: bool) -> tuple[str, Ending]:
    """Return the text and how it ends. If it `met_limit`, a last half sentence is dropped."""
    if ends_a_sentence(text):
        return text, "complete"
    spans = sentence_spans(text)
    return (
        (text[: spans[-2].end], "trimmed") if met_limit and len(spans) > 1 else (text, "unfinished")
    )
