"""The clauses that AddDiff appends: mined from the user's sentences, or from our lists."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from itertools import chain

from core.probe.aspects import OPPOSITE, Aspect
from core.probe.rules.opinions import usual_polarity
from core.text.function_words import STOP_WORDS
from core.text.spans import Span, words

DOMAINS = ("restaurant", "laptop", "general")

_ENOUGH_MINED_TERMS = 8
_DRAWS = 200
_LINK = re.compile(r" (is|are|was|were)( (very|really|quite|pretty|extremely|so|always))? ")
_OPENING = re.compile(r"(?i)(^|[,.;!] |\b(?:and|but) )(the|their) $")
_CLOSING = re.compile(r"\s*([,.;!]|$)| (and|but)\b")
# Terms for the whole meal or product. An opinion on one would be about the target too.
_UMBRELLAS = frozenset(
    ("food", "meal", "dinner", "lunch", "dish", "place", "restaurant", "quality", "experience")
) | {"product", "laptop", "computer", "feature", "performance", "menu", "system", "use"}


@dataclass(frozen=True, order=True)
class Phrase:
    text: str
    term: Span
    topic: tuple[str, ...]  # a sentence with any of these stems already speaks of it


class PhraseBook:
    def __init__(self, domain: str, mined: Mapping[str, Sequence[Phrase]] | None = None) -> None:
        self.domain, self.mined = domain, mined or {}

    def draw(self, sentence: str, polarity: str, count: int, chance: random.Random) -> list[Phrase]:
        """Up to `count`, on aspects that differ from the sentence's and from each other."""
        pools = [
            self.mined.get(polarity, ()),
            *(_listed(d, polarity) for d in (self.domain, "general")),
        ]
        mentioned = _stems(sentence)
        chosen: list[Phrase] = []
        for phrase in chain.from_iterable(chance.sample(p, min(len(p), _DRAWS)) for p in pools):
            if len(chosen) < count and mentioned.isdisjoint(phrase.topic):
                chosen.append(phrase)
                mentioned |= _stems(phrase.term.of(phrase.text))
        return chosen


def build_phrase_book(
    sentences: Mapping[str, Sequence[Aspect]], domain: str = "auto"
) -> PhraseBook:
    domain = _guess_domain(sentences) if domain == "auto" else domain
    mined = defaultdict(set)
    for sentence, aspects in sentences.items():
        for aspect in aspects:
            if phrase := _mine(sentence, aspect, domain):
                mined[aspect.polarity or ""].add(phrase)
    varied = {
        polarity: sorted(phrases)
        for polarity, phrases in mined.items()
        if len({phrase.topic for phrase in phrases}) >= _ENOUGH_MINED_TERMS
    }
    return PhraseBook(domain, varied)


def _mine(sentence: str, aspect: Aspect, domain: str) -> Phrase | None:
    """A whole clause of the form "the TERM is OPINION"."""
    term = aspect.span.of(sentence)
    if aspect.polarity not in OPPOSITE or not aspect.opinions or _stems(term) & _UMBRELLAS:
        return None
    opinion = aspect.opinion_spans[0]
    if not (
        _OPENING.search(sentence[: aspect.start])
        and _LINK.fullmatch(sentence[aspect.end : opinion.start])
        and _CLOSING.match(sentence, opinion.end)
        and usual_polarity(opinion.of(sentence).lower()) == aspect.polarity
    ):
        return None
    stems = _stems(term)
    related = [_stems(t["words"]) for t in _topics()[domain] if stems & _stems(t["words"])]
    text = f"the {term}{sentence[aspect.end : opinion.end].lower()}"
    return Phrase(
        text, Span(4, 4 + len(term)), tuple(sorted(stems.union(*related or [set(_UMBRELLAS)])))
    )


def _guess_domain(sentences: Iterable[str]) -> str:
    by_domain = {d: _stems(" ".join(topic["words"] for topic in _topics()[d])) for d in DOMAINS}
    telling = {
        d: by_domain[d].difference(*(by_domain[o] for o in DOMAINS if o != d)) for d in DOMAINS
    }
    telling["restaurant"] |= {"tasty", "delicious", "frie", "sauce", "eat", "ate", "chef"}
    stems = list(map(_stems, sentences))
    counts = {domain: sum(len(s & telling[domain]) for s in stems) for domain in DOMAINS}
    return max(reversed(DOMAINS), key=lambda domain: counts[domain])


@cache
def _topics() -> dict[str, list[dict]]:
    return dict(json.loads((resources.files("assets") / "probe_topics.json").read_text("utf-8")))


@cache
def _listed(domain: str, polarity: str) -> list[Phrase]:
    phrases = []
    for topic in _topics()[domain]:
        for opening, positive, negative in topic["phrases"]:
            before, term, after = re.split("[{}]", opening)
            text = f"{before}{term}{after} {positive if polarity == 'positive' else negative}"
            stems = tuple(sorted(_stems(f"{topic['words']} {term}")))
            phrases.append(Phrase(text, Span(len(before), len(before) + len(term)), stems))
    return phrases


def _stems(text: str) -> set[str]:
    plain = (word for word in words(text) if word not in STOP_WORDS)
    return {re.sub(r"(?<=sh)es$|s$", "", word) for word in plain}
