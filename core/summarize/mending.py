"""Making one summary that passes the check, from a search's draft and the source's sentences."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from core.summarize.guards import Guard
from core.summarize.salience import Salience
from core.text.claims import Claim, find_claims, points_back
from core.text.cleaning import is_link_line
from core.text.function_words import word_set
from core.text.spans import Span, ends_a_sentence, words
from core.text.stems import content_stems

_LEAST_LIKENESS = 0.3  # between a sentence and its stand-in: the F1 of their content words
_HALF_SAID, _MOSTLY_SAID = 0.6, 0.8  # shares of content words, from which a sentence is a repeat
_SHORTEST_STAND_IN, _LONGEST_STAND_IN = 5, 45  # words; anything shorter is likely a heading
_MOST_WEIGHED = 40  # stand-ins for one sentence, which bounds the time on a long document
_QUOTATION_MARKS, _CLOSING_MARKS = "\"'“‘", "\"'”’"
_OPENS_QUOTATION, _ENDS_QUOTATION = re.compile(r"(?<!\S)['‘“]"), re.compile(r"[,.!?]['’”]")
_FIRST_PERSON = re.compile(r"\b(?:I|[Ww]e|[Mm]y|[Oo]ur|me|us)\b")
_QUOTED = re.compile(r"""(?<!\S)['"‘“].*?['"’”](?!\w)""")
_PAGE_FURNITURE = re.compile(
    r" ?\((?:pictured|file p)[^()]*\)| \((?:\w+ )?(?:left|right|centre|center|above|below)\)"
    r"|^[\w ,]{0,30}\(CNN\)(?: -+ )?| (?=\.$)"
)
_POINTS_AT_PAGE = re.compile(
    r"\b(?:pictured|above (?:image|picture|photo)|(?:shown|seen) (?:above|below|here))\b", re.I
)
_SHORT_DOCUMENT = 250  # words
_CONDITIONS = word_set("except unless only if provided until")


class Mended(NamedTuple):
    text: str
    draft: int  # the index of the draft that was mended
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
    """Takes the draft with the highest expected ROUGE, and mends it with the source's sentences.

    Args:
        guard: The check, with the source.
        drafts: A search's finished beams.
        fits: Whether a summary is within its length limit.
    """

    def __init__(self, guard: Guard, drafts: Sequence[str], fits: Callable[[str], bool]) -> None:
        self.guard, self.drafts, self.fits = guard, drafts, fits
        self.score = Salience(guard.source.text, drafts).expected_rouge
        self._is_short = len(guard.source.text.split()) <= _SHORT_DOCUMENT
        self._used: set[str] = set()

    def best(self) -> Mended:
        """Return the best draft, with each faulty sentence replaced or left out.

        Each change can alter what a later "he" means, so the rest is judged again after it.
        """
        text = draft = max(self.drafts, key=lambda draft: self.score(_without_links(draft)))
        index, replaced, dropped = self.drafts.index(draft), 0, 0
        while splice := self._next_splice(text):
            self._used.add(splice.stand_in)
            replaced, dropped = replaced + bool(splice.stand_in), dropped + (not splice.stand_in)
            text = splice.text
        if not find_claims(text):
            return Mended(draft, index, passes=not dropped)
        return Mended(text, index, replaced, dropped)

    def _next_splice(self, text: str) -> Splice | None:
        """Return the mending of the first sentence that needs it, or None."""
        copied = "\n".join(self._used)
        claims = [claim for claim in find_claims(text) if claim.span.of(text) not in copied]
        if self._is_short:
            for claim in claims:
                if splice := self._with_conditions(claim.text, _around(text, claim.span)):
                    return splice
        if not (doubted := self.guard.doubted(claims)):
            return None
        gap = _around(text, doubted[0].span)._replace(stand_in="")
        return self._replace(doubted[0].text, gap)

    def _with_conditions(self, sentence: str, place: Splice) -> Splice | None:
        """In a short text, give a sentence back a number, an exception or the end of its clause.

        A model of news keeps only the gist, which misleads in a notice, and passes the check.
        """
        whole = next(iter(self._like(sentence)), "")
        lost = set(words(whole)) - set(words(place.text))
        stops_early = f"{sentence.removesuffix('.')} " in whole  # where the source has no pause
        is_cut = stops_early and _share_said(whole, sentence) >= _HALF_SAID
        is_needed = is_cut or any(word in _CONDITIONS or not word.isalpha() for word in lost)
        if not is_needed or _share_said(sentence, whole) < _HALF_SAID:
            return None
        splice = place._replace(stand_in=whole).without_repeats()
        return splice if self.fits(splice.text) else None

    def _replace(self, doubted: str, gap: Splice) -> Splice:
        """Return `gap` with the best stand-in for `doubted`, or with none if that scores higher."""
        if is_link_line(doubted):
            return gap
        # Without its opening, a summary does not say what it is about, so any stand-in will do.
        stand_ins = self._like(doubted, _LEAST_LIKENESS if gap.before else 0)
        splices = (gap._replace(stand_in=sentence).without_repeats() for sentence in stand_ins)
        fitting = [splice for splice in splices if not splice.repeats and self.fits(splice.text)]
        choices = [gap, *fitting] if gap.before else fitting
        return max(choices, key=lambda splice: self.score(splice.text), default=gap)

    def _like(self, sentence: str, least: float = _LEAST_LIKENESS) -> list[str]:
        """Return the source's unused sentences that are like `sentence`, the closest first."""
        wanted, likeness = set(content_stems(sentence)), {}
        for copy in self._copies:
            stems = set(content_stems(copy))
            if (shared := len(stems & wanted)) and copy not in self._used:
                likeness[copy] = 2 * shared / (len(stems) + len(wanted))
        ranked = sorted(likeness, key=lambda copy: -likeness[copy])[:_MOST_WEIGHED]
        return [copy for copy in ranked if likeness[copy] >= least]

    @cached_property
    def _copies(self) -> list[str]:
        """The source's sentences that can stand in, in its order. They need no check."""
        source = self.guard.source
        tidied = (_PAGE_FURNITURE.sub("", source.prose([s])).strip() for s in source.sentences)
        # A forum post's "I" is its writer. In news it is whoever a long quotation belongs to.
        is_own_voice = any(map(_is_first_person, self.drafts))
        plain = (text for text in tidied if is_own_voice or not _is_first_person(text))
        return list(filter(_stands_alone, plain))


def _stands_alone(sentence: str) -> bool:
    """Return whether a source sentence can be understood without its neighbours.

    In a summary, its pronoun or bare quotation would be taken for someone else's.
    """
    is_cut = _ENDS_QUOTATION.search(sentence) and not _OPENS_QUOTATION.search(sentence)
    is_quotation = sentence[:1] in _QUOTATION_MARKS or sentence.count('"') % 2 or is_cut
    has_length = _SHORTEST_STAND_IN <= len(sentence.split()) <= _LONGEST_STAND_IN
    is_statement = ends_a_sentence(sentence) and not sentence.endswith("?")
    points_away = (
        points_back(sentence) or is_link_line(sentence) or _POINTS_AT_PAGE.search(sentence)
    )
    return has_length and is_statement and not (is_quotation or points_away)


def _is_first_person(text: str) -> bool:
    return bool(_FIRST_PERSON.search(_QUOTED.sub("", text)))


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
