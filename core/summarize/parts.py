"""Finding the parts of a document that are about different things, as in a digest or a report.

A summarizer tells one story, so it would leave out all but one of them. A cut is made where the
text before and the text after share the fewest words, much as in TextTiling (Hearst, 1997).
"""

import math
from collections import Counter
from collections.abc import Sequence

from core.text.spans import Span, sentence_spans
from core.text.stems import content_stems

# On validation documents, the sides of a cut through one article, paper or patent nearly always
# have a higher cosine than this, and two different articles a lower one.
_MOST_COSINE = 0.18
_LEAST_SHARE, _LEAST_CHARACTERS = 0.1, 700  # of a main part


def main_parts(document: str) -> list[str]:
    """Return the document's parts in order. A document on one subject is a single part."""
    shortest = max(_LEAST_CHARACTERS, _LEAST_SHARE * len(document))

    def split(spans: Sequence[Span]) -> list[str]:
        start, end = spans[0].start, spans[-1].end
        cosines = _cosines([Counter(content_stems(span.of(document))) for span in spans])
        cuts = [
            (cosine, index)
            for index, cosine in enumerate(cosines, 1)
            if min(spans[index].start - start, end - spans[index].start) >= shortest
        ]
        cosine, index = min(cuts, default=(1.0, 0))
        if cosine > _MOST_COSINE:
            return [document[start:end]]
        return [*split(spans[:index]), *split(spans[index:])]

    spans = sentence_spans(document)
    return split(spans) if spans else [document]


def _cosines(sentences: Sequence[Counter[str]]) -> list[float]:
    """Return, for each gap between sentences, the cosine of the word counts on its two sides."""
    before: Counter[str] = Counter()
    after = Counter(stem for sentence in sentences for stem in sentence.elements())
    product, square_before, square_after = 0, 0, sum(count**2 for count in after.values())
    cosines = []
    for sentence in sentences[:-1]:
        # The sums change only by the words that cross the gap, which keeps the time linear.
        for stem, count in sentence.items():
            product += count * (after[stem] - before[stem] - count)
            square_before += count * (2 * before[stem] + count)
            square_after -= count * (2 * after[stem] - count)
            before[stem] += count
            after[stem] -= count
        cosines.append(product / math.sqrt(square_before * square_after or 1))
    return cosines
