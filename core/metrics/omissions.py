"""What a summary leaves out: of its reference, and of its source."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any

from core.errors import check_stop
from core.faithfulness.source import Source
from core.signature import Signature
from core.text.claims import find_claims
from core.text.function_words import NEGATORS, word_set
from core.text.spans import Span, word_spans, words
from core.text.stems import content_stems

if TYPE_CHECKING:
    from core.faithfulness.checker import FaithfulnessChecker

_ENOUGH_WORDS = 0.5  # of a sentence's content words, the rarer counting more
_SAME_MEANING = 0.7  # cosine
_REFUSALS = NEGATORS | word_set(
    "refuse refused refuses reject rejected rejects decline declined declines deny denied denies",
    "cancel cancelled canceled cancels withdraw withdrew withdrawn unable against postponed cannot",
)


@dataclass(frozen=True, kw_only=True)
class Omission:
    """Something that a summary leaves out.

    Attributes:
        text: A sentence of the reference, or a run of the source's after its speaker's name.
        span: Where it lies in the reference or the source.
        is_refusal: Whether it is a turn of a conversation that refuses or calls off something
            that the summary tells of. Leaving it out may mislead.
    """

    text: str
    span: Span
    is_refusal: bool = False


@dataclass(frozen=True, kw_only=True)
class Omissions:
    """What a summary leaves out. A figure is None if the text that it needs was not given.

    Attributes:
        conveyed: The percentage of the reference's sentences that the summary supports.
        reference: The other sentences of the reference.
        untouched: The percentage of the source's words in sentences that no claim draws on.
        source: Those sentences, in order, joined into runs by one speaker.
        signature: The settings behind these figures.
    """

    conveyed: float | None = None
    reference: tuple[Omission, ...] = ()
    untouched: float | None = None
    source: tuple[Omission, ...] = ()
    signature: str

    def to_dict(self) -> dict[str, Any]:
        """Return what was left out, as a result row holds it."""
        return {
            name: [
                {"text": part.text, "span": list(part.span)}
                | ({"is_refusal": True} if part.is_refusal else {})
                for part in parts
            ]
            for name, parts in (("reference", self.reference), ("source", self.source))
        }


def measure_omissions(
    checker: "FaithfulnessChecker", summary: str, document: str | None, reference: str | None
) -> Omissions:
    """Return what a summary leaves out of its document and its reference, where given.

    Raises:
        InputError: The document has no words.
    """
    omissions = Omissions(signature=omissions_signature(checker))
    if document:
        share, parts = _untouched(summary, checker.index(document, summary))
        omissions = replace(omissions, untouched=share, source=parts)
    if reference and (claims := find_claims(reference)):
        missed = [claim.span for claim in claims]
        if find_claims(summary):
            # The check in reverse: the summary is the source, and the reference makes the claims.
            checked = checker.check(reference, summary).sentences
            missed = [sentence.span for sentence in checked if not sentence.supported]
        parts = tuple(Omission(text=span.of(reference), span=span) for span in missed)
        omissions = replace(
            omissions, conveyed=100 * (1 - len(missed) / len(claims)), reference=parts
        )
    return omissions


def omissions_signature(checker: "FaithfulnessChecker") -> Signature:
    return Signature("omissions", checker.settings)


def _untouched(summary: str, source: Source) -> tuple[float, tuple[Omission, ...]]:
    """Return the percentage of the source's words that no claim draws on, and those parts."""

    def size(spans: Iterable[Span]) -> int:
        return sum(len(word_spans(span.of(source.text))) for span in spans)

    sentences = [span for span in source.sentences if not source.is_header(span)]
    unused = set(sentences) - _touched(summary, sentences, source)
    groups = groupby(source.sentences, lambda span: (span in unused, source.speaker(span)))
    parts, summary_stems, is_reply = [], set(content_stems(summary)), False
    reports_refusal = not (_REFUSALS - NEGATORS).isdisjoint(words(summary))
    for (is_unused, speaker), group in groups:
        run = list(group)
        text, said = source.prose(run), " ".join(span.of(source.text) for span in run)
        if is_unused:
            is_on_topic = is_reply or len(summary_stems.intersection(content_stems(said))) > 1
            is_refusal = bool(speaker) and is_on_topic and _refuses(said) and not reports_refusal
            span = Span(run[0].start, run[-1].end)
            parts.append(Omission(text=text, span=span, is_refusal=is_refusal))
        if not source.is_header(run[0]):
            is_reply = not is_unused
    return 100 * size(unused) / max(1, size(sentences)), tuple(parts)


def _touched(summary: str, sentences: Sequence[Span], source: Source) -> set[Span]:
    """Return the sentences that are a claim's best evidence, or that it repeats or rewords."""
    stems = {span: set(content_stems(source.quote(span))) for span in sentences}
    counts = Counter(chain.from_iterable(stems.values()))

    def idf(terms: set[str]) -> float:
        return math.fsum(math.log(1 + len(sentences) / counts[stem]) for stem in terms)

    touched = set()
    for claim in (claim.text for claim in find_claims(summary)):
        check_stop()
        said, copied = set(content_stems(claim)), source.copy_of(claim)
        # Later evidence may add a single word, which does not convey its sentence.
        near = {copied} if copied else set(source.evidence(claim).sentences[:1])
        near |= {span for span, cosine in source.cosines(claim).items() if cosine >= _SAME_MEANING}
        near |= {s for s, terms in stems.items() if idf(terms & said) > _ENOUGH_WORDS * idf(terms)}
        # A refusal shares its words with the offer, and is what a reader most needs to see.
        plain = {span for span in near if not _refuses(span.of(source.text))}
        touched |= near if _refuses(claim) else plain or near
    return touched


def _refuses(sentence: str) -> bool:
    return not _REFUSALS.isdisjoint(words(sentence))
