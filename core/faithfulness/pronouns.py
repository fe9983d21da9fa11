"""Finding a pronoun that stands for one thing in a summary and for another in its source."""

import re

from core.faithfulness.facts import is_name
from core.faithfulness.source import Source
from core.text.claims import Claim
from core.text.function_words import AUXILIARIES, COPULAS, word_set
from core.text.lexicon import load_lexicon
from core.text.spans import Span, word_spans, words
from core.text.stems import content_stems

_PRONOUN = re.compile(
    r"(?:[^,]{1,30}, |But |And |Then |Later )?\b(he|she|his|her|they|their|its"
    # Often "it" stands for nothing, as in "it is thought that".
    r"|it(?! (?:is|was|has been|comes|came|seems|appears|follows|remains|takes|took)\b|['’]))\b",
    re.IGNORECASE,
)
_PERSONAL, _POSSESSIVE = word_set("he she his her"), word_set("his her their its")
_TITLES = word_set("mr mrs ms miss dr sir lord lady professor president")
_PEOPLE = word_set(
    "boy girl son wife husband child chief judge nurse pilot coach captain king queen boss chef",
    "victim suspect witness guard star athlete secretary deputy uncle aunt friend priest",
)
_NOT_SUBJECTS = word_set("in on at after last by i we you there this that")
_LONGEST_SUBJECT = 6  # words
_FARTHEST = 4  # sentences between a pronoun and what it stands for


def changed_referent(
    claim: Claim, source: Source, origin: Span, copied: bool
) -> tuple[Span, str] | None:
    """Return the claim's opening pronoun and its referent, if the source's referent differs.

    Args:
        claim: The claim, with the sentence before it.
        source: Its source.
        origin: The source's sentence that the claim comes from.
        copied: Whether it is a copy of that. If not, only "he" and "she" are followed, since a
            paraphrase may call the same thing by other words.
    """
    found = _PRONOUN.match(claim.text)
    if not found or not (subject := _subject(claim.before)):
        return None
    pronoun, meant = found[1].lower(), set(content_stems(_antecedents(source, origin)))
    if pronoun in _PERSONAL:
        is_named = bool(_names(subject)) and not subject.startswith(("The ", "A ", "An "))
        if not is_named and not (copied and _is_person(subject)):
            return None
        told = " ".join([subject, *_names(claim.before)])
    elif copied and pronoun.startswith("the") == (subject.endswith("s") or " and " in subject):
        told = claim.before if pronoun.startswith("the") else subject
    else:
        return None
    if meant & set(content_stems(told)):
        return None
    return Span(*found.span(1)), f"{subject}'s" if pronoun in _POSSESSIVE else subject


def _antecedents(source: Source, origin: Span) -> str:
    """Return a sentence with those before it, back to one that opens with no pronoun."""
    last = first = source.sentences.index(origin)
    while first > max(0, last - _FARTHEST) and _PRONOUN.match(
        source.sentences[first].of(source.text)
    ):
        first -= 1
    return " ".join(map(source.quote, source.sentences[first : last + 1]))


def _subject(sentence: str) -> str:
    """Return the words before the first verb or comma, or "" if they are no short subject."""
    spans = word_spans(sentence)[: _LONGEST_SUBJECT + 1]
    for count, span in enumerate(spans[1:], 1):
        word, subject = span.of(sentence), sentence[spans[0].start : spans[count - 1].end]
        if word == "s":
            return ""  # in "Tom's sister", Tom is not the subject
        if _is_verb(word) or sentence[spans[count - 1].end] == ",":
            is_other = spans[0].of(sentence).lower() in _NOT_SUBJECTS or _PRONOUN.match(sentence)
            return "" if is_other else subject
    return ""


def _is_person(subject: str) -> bool:
    head = words(subject)[-1]
    # Nouns for what a person does mostly end so. The judge still has the last word.
    return head in _PEOPLE or head.endswith(("er", "or", "ist", "man", "ant", "ent", "ian"))


def _is_verb(word: str) -> bool:
    if word in COPULAS | AUXILIARIES:
        return True
    shares = load_lexicon().tag_shares(word) if word.islower() else {}
    return (
        sum(share for tag, share in shares.items() if tag.part == "v" and tag.ending in ("s", "ed"))
        > 0.5
    )


def _names(text: str) -> list[str]:
    found = [span.of(text) for span in word_spans(text)]
    # "Mark" and "Rose" are words too, but as a subject by themselves they are names.
    alone = (len(found) > 1 and _is_verb(found[1])) or len(found) == 1
    return [
        word
        for index, word in enumerate(found)
        if word.lower() not in _TITLES
        and is_name(word, opens=index == 0 and not (alone and not word.endswith(("s", "ce"))))
    ]
