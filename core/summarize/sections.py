"""Dividing a long document into sections that fit a model's window."""

import math
from collections.abc import Sequence


def split_into_sections(sentences: Sequence[Sequence[int]], capacity: int) -> list[list[int]]:
    """Whole sentences where they fit, in sections of about equal size, so that none is a stub."""
    pieces = [
        tokens[i : i + capacity] for tokens in sentences for i in range(0, len(tokens), capacity)
    ]
    left = sum(map(len, pieces))
    sections: list[list[int]] = []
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
