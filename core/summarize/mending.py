"""Making one summary that passes the check, from a search's drafts and the source's sentences."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from core.summarize.guards import Guard
from core.summarize.salience import Salience
from core.text.claims import Claim, find_claims, points_back
from core.text.cleaning import is_link_line
from core.text.function_words import STOP_WORDS, word_set
from core.text.spans import Span, ends_a_sentence, word_spans, words
from core.text.stems import content_stems

_LEAST_LIKENESS = 0.3  # between a sentence and its stand-in: the F1 of their content words
_HALF_SAID, _MOSTLY_SAID = 0.6, 0.8  # shares of content words, from which a sentence is a repeat
_SHORTEST_STAND_IN, _LONGEST_STAND_IN = 5, 45  # words; anything shorter is likely a heading
_MOST_WEIGHED = 40  # stand-ins for one sentence, which bounds the time on a long document
_MOST_CHECKED = 2  # of those from other drafts; each is another chance for an error to slip through
_QUOTATION_MARKS, _CLOSING_MARKS = "\"'“‘", "\"'”’"
_OPENS_QUOTATION, _ENDS_QUOTATION = re.compile(r"(?<!\S)['‘“]"), re.compile(r"[,.!?]['’”]")
_FIRST_PERSON = re.compile(r"\b(?:I|[Ww]e|[Mm]y|[Oo]ur|me|us)\b")
_QUOTED = re.compile(r"""(?<!\S)['"‘“].*?['"’”](?!\w)""")
_PAGE_FURNITURE = re.compile(
    r" ?\((?:pictured|file p)[^()]*\)| \((?:far )?(?:left|right|centre|center|above|below)\)"
    r"|^[\w ,]{0,30}\(CNN\)(?: -+ )?| (?=\.$)"
)
_POINTS_AT_PAGE = re.compile(
    r"\b(?:pictured|above (?:image|picture|photo)|(?:shown|seen) (?:above|below|here))\b", re.I
)
_CONNECTIVES = word_set(
    "but and or so yet however instead meanwhile then also still that there such another other",
    "others",
)
_PERSONAL = word_set("he she his her")


class Mended(NamedTuple):
    text: str
    draft: int  # the index of the draft that it comes from
    replaced: int = 0
    dropped: int = 0
    passes: bool = True  # false if mending would have left nothing

    @property
    def remarks(self) -> list[str]:
        counts = {"replaced": self.replaced, "left out": self.dropped}
        done = " and ".join(f"{count} {what}" for what, count in counts.items() if count)
        return [f"Sentences of the draft that were mended: {done}."] if done else []


class Splice(NamedTuple):
    """A summary in three parts: one sentence or its replacement, and the text on each side."""

    before: str
    stand_in: str
    after: str

    @property
    def text(self) -> str:
        return " ".join(filter(None, self))

    @property
    def new_claims(self) -> list[Claim]:
        span = Span(len(self.before), len(self.before) + len(self.stand_in))
        return [claim for claim in find_claims(self.text) if claim.span.overlaps(span)]

    @property
    def repeats(self) -> bool:
        """Whether the stand-in repeats much of an earlier sentence, or itself adds little."""
        pairs = [(claim.text, self.stand_in) for claim in find_claims(self.before)]
        pairs.append((self.stand_in, self.before))
        return any(_share_said(*pair) >= _HALF_SAID for pair in pairs)

    def without_repeats(self) -> "Splice":
        """Drop the previous sentence, and any later one, if the stand-in mostly repeats it."""

        def is_said(claim: Claim) -> bool:
            return _share_said(claim.text, self.stand_in) >= _MOSTLY_SAID

        before, after = self.before, self.after
        for claim in filter(is_said, find_claims(before)[-1:]):
            before = _around(before, claim.span).before
        for claim in filter(is_said, reversed(find_claims(after))):
            after = _around(after, claim.span)._replace(stand_in="").text
        return Splice(before, self.stand_in, after)


class Mender:
    """Seeks the summary with the highest expected ROUGE, of those that pass the check.

    Args:
        guard: The check, with the source.
        drafts: A search's finished beams.
        fits: Whether a summary is within its length limit.
    """

    def __init__(self, guard: Guard, drafts: Sequence[str], fits: Callable[[str], bool]) -> None:
        self.guard, self.drafts, self.fits = guard, drafts, fits
        self.score = Salience(guard.source.text, drafts).expected_rouge
        self._used: set[str] = set()

    @cached_property
    def order(self) -> list[int]:
        """The drafts' indices, from the highest expected ROUGE down. The check has no say in it."""
        return sorted(range(len(self.drafts)), key=lambda index: -self._draft_score(index))

    def _draft_score(self, index: int) -> float:
        return self.score(_without_links(self.drafts[index]))

    def best(self) -> Mended:
        """Return the best draft, mended, unless another passes as it is and scores no lower."""
        first, *others = self.order
        mended = self._mend(first)
        if mended.passes and mended.text == self.drafts[first]:
            return mended
        least = self.score(mended.text) if mended.passes else 0
        for index in others:
            claims = find_claims(self.drafts[index])
            if claims and self._draft_score(index) >= least and self._pass(claims):
                return Mended(self.drafts[index], index)
        return mended

    def _pass(self, claims: Sequence[Claim]) -> bool:
        return not (self.guard.has_failed(claims) or self.guard.doubted(claims, thorough=False))

    def _mend(self, index: int) -> Mended:
        """Return the draft at `index`, with each unsupported sentence replaced or left out.

        Each change can alter what a later "he" means, so the rest is judged again after it.
        """
        copies: list[str] = []
        orphans: list[str] = []
        text, replaced, dropped = self.drafts[index], 0, 0
        while True:
            claims = [c for c in find_claims(text) if not any(c.span.of(text) in s for s in copies)]
            doubted = [c for c in claims if c.text in orphans] or self.guard.doubted(claims)
            if not doubted:
                break
            splice = self._replace(doubted[0].text, _around(text, doubted[0].span))
            if _first_word(splice.after) in _PERSONAL and _loses_subject(doubted[0].text, splice):
                orphans.append(find_claims(splice.after)[0].text)
            if splice.stand_in in self._copies:
                copies.append(splice.stand_in)
            self._used.add(splice.stand_in)
            replaced, dropped = replaced + bool(splice.stand_in), dropped + (not splice.stand_in)
            text = splice.text
        if not find_claims(text):
            return Mended(self.drafts[index], index, passes=not dropped)
        return Mended(text, index, replaced, dropped)

    def _replace(self, doubted: str, gap: Splice) -> Splice:
        """Return `gap` with the best stand-in for `doubted`, or with none if that scores higher."""
        gap = gap._replace(stand_in="")
        if is_link_line(doubted):
            return gap
        stand_ins = self._like(doubted, gap)
        splices = [gap._replace(stand_in=sentence).without_repeats() for sentence in stand_ins]
        scores = {splice: self.score(splice.text) for splice in splices}
        # Without its opening, a summary does not say what it is about.
        least, checks = self.score(gap.text) if gap.before else 0, _MOST_CHECKED
        for splice in sorted(splices, key=lambda splice: -scores[splice]):
            # "The striker" in the next sentence would be taken for whoever the stand-in names.
            misleads = _first_word(splice.after) in {"the", *_PERSONAL}
            if scores[splice] <= least or (misleads and self._drops_name(doubted, splice)):
                continue
            if splice.repeats or not self.fits(splice.text):
                continue
            if splice.stand_in in self._copies:
                return splice
            if checks and (claims := splice.new_claims) and not self.guard.has_failed(claims):
                checks -= 1
                if self._pass(claims):
                    return splice
        return gap

    def _drops_name(self, doubted: str, splice: Splice) -> bool:
        is_real = any(name in self.guard.source.text for name in _subject(doubted))
        return is_real and _loses_subject(doubted, splice)

    def _like(self, doubted: str, gap: Splice) -> list[str]:
        """Return the source's and the drafts' sentences that are like `doubted`, closest first."""
        wanted = set(content_stems(doubted))
        lent = (
            _around(draft, claim.span).stand_in
            for draft in self.drafts
            for claim in find_claims(draft)
            if _means_the_same(claim, gap)
        )
        likeness = {}
        for sentence in (*self._copies, *filter(ends_a_sentence, lent)):
            stems = set(content_stems(sentence))
            if (shared := len(stems & wanted)) and sentence not in self._used:
                likeness[sentence] = 2 * shared / (len(stems) + len(wanted))
        ranked = sorted(likeness, key=lambda sentence: -likeness[sentence])[:_MOST_WEIGHED]
        return [text for text in ranked if likeness[text] >= _LEAST_LIKENESS or not gap.before]

    @cached_property
    def _copies(self) -> dict[str, None]:
        """The source's sentences that can stand in, in its order. They need no check."""
        source = self.guard.source
        tidied = (_PAGE_FURNITURE.sub("", source.prose([s])).strip() for s in source.sentences)
        # A forum post's "I" is its writer. In news it is whoever a long quotation belongs to.
        is_own_voice = any(map(_is_first_person, self.drafts))
        plain = (text for text in tidied if is_own_voice or not _is_first_person(text))
        return dict.fromkeys(filter(_stands_alone, plain))


def _stands_alone(sentence: str) -> bool:
    """Return whether a source sentence can be understood without its neighbours.

    In a summary, its pronoun or bare quotation would be taken for someone else's.
    """
    is_cut = _ENDS_QUOTATION.search(sentence) and not _OPENS_QUOTATION.search(sentence)
    is_quotation = sentence[:1] in _QUOTATION_MARKS or sentence.count('"') % 2 or is_cut
    has_length = _SHORTEST_STAND_IN <= len(sentence.split()) <= _LONGEST_STAND_IN
    is_statement = ends_a_sentence(sentence) and not sentence.endswith("?")
    goes_on = points_back(sentence) or _first_word(sentence) in _CONNECTIVES
    points_away = is_link_line(sentence) or _POINTS_AT_PAGE.search(sentence)
    return has_length and is_statement and not (is_quotation or goes_on or points_away)


def _is_first_person(text: str) -> bool:
    return bool(_FIRST_PERSON.search(_QUOTED.sub("", text)))


def _means_the_same(claim: Claim, gap: Splice) -> bool:
    """Return whether the claim's "he" or "this" follows the same subject once it fills `gap`."""
    if not points_back(claim.text):
        return True
    moved = gap._replace(stand_in=claim.text).new_claims
    return bool(moved and claim.before) and words(moved[0].before)[:2] == words(claim.before)[:2]


def _around(text: str, sentence: Span) -> Splice:
    """Split the text around a sentence, which keeps its quotation marks."""
    before = text[: sentence.start].rstrip(_QUOTATION_MARKS).rstrip()
    after = text[sentence.end :].lstrip(_CLOSING_MARKS).lstrip()
    return Splice(before, text[len(before) : len(text) - len(after)].strip(), after)


def _without_links(draft: str) -> str:
    return " ".join(claim.text for claim in find_claims(draft) if not is_link_line(claim.text))


def _share_said(sentence: str, text: str) -> float:
    stems = set(content_stems(sentence))
    return len(stems.intersection(content_stems(text))) / max(1, len(stems))


def _first_word(text: str) -> str:
    return next(iter(words(text[:20])), "")


def _subject(sentence: str) -> list[str]:
    """Return the words of the name that a sentence opens with, if it opens with one."""
    opening = [span.of(sentence) for span in word_spans(sentence)[:2]]
    return [word for word in opening if word[0].isupper() and word.lower() not in STOP_WORDS]


def _loses_subject(removed: str, splice: Splice) -> bool:
    """Return whether the name that opened `removed` is in neither the stand-in nor before it."""
    names, said = _subject(removed), f"{splice.before} {splice.stand_in}".casefold()
    return bool(names) and not any(name.casefold() in said for name in names)
