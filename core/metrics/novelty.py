"""How much of a summary is not in its source."""

from core.text.spans import words

SIZES = (1, 2, 3, 4)


def novel_ngrams(summary: str, document: str) -> dict[str, float | None]:
    """Percent of the summary's n-grams that the source lacks; None if it has none of that size."""
    summary_words, source_words = words(summary), words(document)
    shares: dict[str, float | None] = {}
    for size in SIZES:
        own, source = _ngrams(summary_words, size), set(_ngrams(source_words, size))
        novel = sum(ngram not in source for ngram in own)
        shares[f"novel{size}"] = 100 * novel / len(own) if own else None
    return shares


def _ngrams(tokens: list[str], size: int) -> list[tuple[str, ...]]:
    return list(zip(*(tokens[offset:] for offset in range(size)), strict=False))
