"""The clauses that AddDiff appends: those mined from the user's file, and our lists."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

import numpy as np

from core.probe.aspects import OPPOSITE, Aspect
from core.probe.clauses import on_new_topics
from core.probe.rules.scope import WHOLES
from core.probe.rules.vocabulary import usual_polarity
from core.probe.topics import (
    GENERAL,
    LazyEmbedder,
    Phrase,
    Phrases,
    guess_domains,
    listed_phrases,
    stems,
    widening,
)
from core.text.spans import Span

_LINK = re.compile(r" (is|are|was|were)( (very|really|quite|pretty|extremely|so|always))? ")
_OPENING = re.compile(r"(?i)(^|[,.;!] |\b(?:and|but) )(the|their) $")
_CLOSING = re.compile(r"\s*([,.;!]|$)| (and|but)\b")
# Terms for the whole meal or product. An opinion on one would be about the target too.
_UMBRELLAS = WHOLES | {"food", "meal", "dinner", "lunch", "dish", "place", "restaurant", "menu"}
_UMBRELLAS |= {"quality", "experience", "laptop", "computer", "feature", "performance", "system"}
_UMBRELLAS |= {"use", "hotel", "app", "book", "film", "movie", "game", "phone", "stay"}
# In these, one review's aspects suit another. One product's strap does not suit every product.
_UNIFORM_DOMAINS = ("restaurant", "laptop", "hotel", "phone", "film", "car", "course")
_PRODUCT = "product"  # its topics are about the purchase, not the thing bought
_NEIGHBOURS = 12  # mined clauses for a sentence to choose among


@dataclass(frozen=True)
class PhraseBook:
    """The clauses that AddDiff may add to each sentence. `mined` has those of similar sentences."""

    domains: Mapping[str, str]
    mined: Mapping[str, Phrases] = field(default_factory=dict)

    def draw(
        self, sentence: str, term: str, polarity: str, count: int, rng: random.Random
    ) -> list[Phrase]:
        """Return up to `count` clauses, each on a topic that the sentence and the others lack."""
        domains = widening(_safe_domain(self.domains[sentence], term))
        narrowest, *wider = (listed_phrases(domain)[polarity] for domain in domains)
        mined = self.mined.get(sentence, {}).get(polarity, [])
        pools = [[*mined, *narrowest], *wider]
        shuffled = chain.from_iterable(rng.sample(pool, len(pool)) for pool in pools)
        return on_new_topics(sentence, shuffled, count)


def _safe_domain(domain: str, term: str) -> str:
    """Return the domain, or that of purchases if the term may name the product itself.

    Then "the finish is shoddy" would change its polarity, and "the delivery was slow" would not.
    """
    if domain in _UNIFORM_DOMAINS or _PRODUCT not in (wider := list(widening(domain))):
        return domain
    known = (phrase.topic for name in wider for phrase in listed_phrases(name)["positive"])
    return _PRODUCT if all(map(stems(term).isdisjoint, known)) else domain


def build_phrase_book(
    sentences: Mapping[str, Sequence[Aspect]],
    embed: LazyEmbedder,
    domain: str = "auto",
) -> PhraseBook:
    """Find each sentence's domain, and the clauses that similar sentences can lend it."""
    texts = list(sentences)
    vectors = cache(lambda: embed(texts))
    if domain == "auto" and texts:
        domains = dict(zip(texts, guess_domains(vectors(), embed), strict=True))
    else:
        domains = dict.fromkeys(texts, domain)
    sources = [
        (number, aspect.polarity or "", phrase)
        for number, text in enumerate(texts)
        if domains[text] in _UNIFORM_DOMAINS and len(texts) > 1
        for aspect in sentences[text]
        if (phrase := _mine(text, aspect, domains[text]))
    ]
    mined: dict[str, Phrases] = {text: {"positive": [], "negative": []} for text in texts}
    table = vectors()[[number for number, _, _ in sources]] if sources else None
    for number, text in enumerate(texts if table is not None else ()):
        mentioned = stems(text)
        for nearest in np.argsort(-(table @ vectors()[number]), kind="stable"):
            origin, polarity, phrase = sources[nearest]
            near = mined[text][polarity]
            fits = domains[texts[origin]] == domains[text] and mentioned.isdisjoint(phrase.topic)
            if fits and len(near) < _NEIGHBOURS and phrase not in near:
                near.append(phrase)
            if all(len(group) == _NEIGHBOURS for group in mined[text].values()):
                break
    return PhraseBook(domains, mined)


def _mine(sentence: str, aspect: Aspect, domain: str) -> Phrase | None:
    """Return the aspect's clause if it has the form "the TERM is OPINION", and otherwise None."""
    term = aspect.span.of(sentence)
    if aspect.polarity not in OPPOSITE or not aspect.opinions or stems(term) & _UMBRELLAS:
        return None
    opinion = aspect.opinion_spans[0]
    if not (
        _OPENING.search(sentence[: aspect.start])
        and _LINK.fullmatch(sentence[aspect.end : opinion.start])
        and _CLOSING.match(sentence, opinion.end)
        and usual_polarity(opinion.of(sentence).lower()) == aspect.polarity
    ):
        return None
    listed = (*listed_phrases(domain)["positive"], *listed_phrases(GENERAL)["positive"])
    related = [phrase.topic for phrase in listed if stems(term).intersection(phrase.topic)]
    text = f"the {term}{sentence[aspect.end : opinion.end].lower()}"
    topic = stems(term).union(*(related or [tuple(_UMBRELLAS)]))
    return Phrase(text, Span(4, 4 + len(term)), tuple(sorted(topic)))
