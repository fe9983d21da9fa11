"""Keeping a summary to its source: by its names and numbers, and by the faithfulness check."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from core.metrics.faithfulness.checker import Case, prepare
from core.metrics.faithfulness.claims import Claim, find_claims, points_back
from core.metrics.faithfulness.facts import KnownForms, find_missing
from core.metrics.faithfulness.judges import Judge, Question
from core.metrics.faithfulness.results import PASS_MARK
from core.metrics.faithfulness.source import Source
from core.metrics.faithfulness.trained import TrainedJudge
from core.metrics.rouge import content_stems
from core.text.cleaning import is_link_line
from core.text.function_words import STOP_WORDS
from core.text.spans import Span, ends_a_sentence, word_spans, words

Tokens = tuple[int, ...]

# A trained checker first reads a sentence with a little evidence, which takes a third of the time.
# The marks were chosen on validation news. They are stricter than the check's own, since a true
# sentence that fails is only said in the source's words.
_FAILS_AT_A_GLANCE, _PASSES_AT_A_GLANCE, _PASSES = 0.5, 0.95, 0.92
_GLANCE_SENTENCES = 3
_LEAST_LIKENESS = 0.45  # between a sentence and its stand-in: the F1 of their content words
_HALF_SAID, _MOSTLY_SAID = 0.6, 0.8  # shares of content words, from which a sentence is a repeat
_LONGEST_STAND_IN = 45  # words
_QUOTATION_MARKS, _CLOSING_MARKS = "\"'“‘", "\"'”’"
_PAGE_FURNITURE = re.compile(
    r" ?\((?:pictured|file p)[^()]*\)| \((?:far )?(?:left|right|centre|center|above|below)\)"
    r"|^[\w ,]{0,30}\(CNN\)(?: -+ )?| (?=\.$)"
)


def invented_facts(summary: str, known: KnownForms) -> list[str]:
    """The names and numbers of a summary that its source lacks."""
    claims = [claim.text for claim in find_claims(summary)]
    return [fact.span.of(claim) for claim in claims for fact in find_missing(claim, known)]


def bans_for(
    facts: Iterable[str], source: Sequence[int], encode: Callable[[str], list[int]]
) -> list[Tokens]:
    """Each fact's shortest opening that the source lacks.

    Banning only a whole word would let the search misspell its end, and banning its first token
    could forbid a name that the source has.
    """
    bans = []
    for tokens in (tuple(encode(space + fact)) for fact in facts for space in ("", " ")):
        for size in range(1, len(tokens) + 1):
            runs = (tuple(source[start : start + size]) for start in range(len(source)))
            if tokens[:size] not in runs:
                bans.append(tokens[:size])
                break
    return bans


def pairs_within_words(document: str, encode: Callable[[str], list[int]]) -> frozenset[Tokens]:
    """Neighbouring tokens of the source's names, which must be allowed to repeat.

    A ban on repeated n-grams otherwise makes a model misspell a long name the second time.
    """
    names = {word for span in word_spans(document) if (word := span.of(document))[0].isupper()}
    return frozenset(pair for name in names for pair in pairwise(encode(f" {name}")))


class Mended(NamedTuple):
    text: str
    draft: int  # the one that it comes from
    replaced: int = 0
    dropped: int = 0
    passes: bool = True  # false if mending would have left nothing

    @property
    def remarks(self) -> list[str]:
        if not self.passes:
            return ["The check doubts every sentence of this summary."]
        counts = {"replaced by the source's own words": self.replaced, "left out": self.dropped}
        done = " and ".join(f"{count} {what}" for what, count in counts.items() if count)
        return [f"Sentences that the check doubted: {done}."] if done else []


class Guard:
    """Screens the summaries of one document.

    Args:
        document: The source, which has at least one word.
        judge: The faithfulness check's model.
        known_facts_only: Whether a name or number that the source lacks fails a sentence.
        fits: Whether a summary is within its length limit.
    """

    def __init__(
        self, document: str, judge: Judge, known_facts_only: bool, fits: Callable[[str], bool]
    ) -> None:
        # A summarizer copies so much that shared words find its evidence, with no embedder.
        self.source, self.judge, self.known_facts_only = Source(document), judge, known_facts_only
        self.fits = fits
        self._supports: dict[tuple[str, str, bool], float] = {}
        self._failed: set[tuple[str, str]] = set()

    def choose(self, drafts: Sequence[str]) -> Mended:
        """The likeliest draft that passes, or else the likeliest of all, mended."""
        for place, draft in enumerate(drafts):
            claims = find_claims(draft)
            # Beams often differ by a word, and each is another chance for an error to slip through.
            is_new = self._failed.isdisjoint((claim.text, claim.before) for claim in claims)
            if claims and is_new and not self._doubted(claims, thorough=place == 0):
                return Mended(draft, place)
        return self._mend(drafts[0])

    def _mend(self, draft: str) -> Mended:
        """Each change can alter what a later "he" means, so the rest is judged again after it."""
        stand_ins: list[str] = []
        orphans: list[str] = []
        text, dropped = draft, 0
        while True:
            own = [c for c in find_claims(text) if not any(c.span.of(text) in s for s in stand_ins)]
            if not (doubted := [c for c in own if c.text in orphans] or self._doubted(own)):
                break
            claim = doubted[0]
            before, after = _around(text, claim.span)
            stand_in = self._stand_in(claim.text, before, after)
            for other in reversed(find_claims(after)):
                if _share_said(other.text, stand_in) >= _MOSTLY_SAID:
                    after = " ".join(filter(None, _around(after, other.span)))
            if _loses_its_subject(claim.text, f"{before} {stand_in}", after):
                orphans.append(find_claims(after)[0].text)
            stand_ins += filter(None, [stand_in])
            dropped += not stand_in
            text = " ".join(filter(None, (before, stand_in, after)))
        if not find_claims(text):
            return Mended(draft, 0, passes=not dropped)
        return Mended(text, 0, len(stand_ins), dropped)

    def _doubted(self, claims: Sequence[Claim], thorough: bool = True) -> list[Claim]:
        cases = [prepare(claim, self.source) for claim in claims]
        failed = [case for case in cases if self._fails_by_rule(case)]
        unsure = [case for case in cases if case.question and case not in failed]
        mark = PASS_MARK
        if isinstance(self.judge, TrainedJudge):
            glances = list(zip(unsure, self._support(unsure, at_a_glance=True), strict=True))
            least = _FAILS_AT_A_GLANCE if thorough else _PASSES_AT_A_GLANCE
            failed += [case for case, own in glances if own < least]
            unsure = [case for case, own in glances if least <= own < _PASSES_AT_A_GLANCE]
            mark = _PASSES
        failed += [c for c, own in zip(unsure, self._support(unsure), strict=True) if own < mark]
        self._failed.update((case.claim.text, case.claim.before) for case in failed)
        return [case.claim for case in cases if case in failed]

    def _fails_by_rule(self, case: Case) -> bool:
        invents = any(self.known_facts_only or fact.conflicts for fact in case.missing)
        return invents or is_link_line(case.claim.text)

    def _support(self, cases: Sequence[Case], at_a_glance: bool = False) -> list[float]:
        keys = [(case.claim.text, case.claim.before, at_a_glance) for case in cases]
        asked = {
            key: self._narrowed(case.question) if at_a_glance else case.question
            for key, case in zip(keys, cases, strict=True)
            if case.question and key not in self._supports
        }
        verdicts = self.judge.verdicts(self.source, list(asked.values())) if asked else ()
        self._supports.update(zip(asked, (own.support for own in verdicts), strict=True))
        return [self._supports[key] for key in keys]

    def _narrowed(self, question: Question) -> Question:
        evidence, sentences = question.evidence, self.source.sentences
        read = set(evidence.sentences[:_GLANCE_SENTENCES] or [evidence.nearest])
        if points_back(evidence.nearest.of(self.source.text)):
            read.add(sentences[max(0, sentences.index(evidence.nearest) - 1)])
        return replace(question, evidence=replace(evidence, wide=tuple(sorted(read))))

    def _stand_in(self, doubted: str, before: str, after: str) -> str:
        """The source's sentence most like it, of those that stand alone and add something."""
        wanted = set(content_stems(doubted))

        def likeness(sentence: str) -> float:
            stems = set(content_stems(sentence))
            return 2 * len(stems & wanted) / max(1, len(stems) + len(wanted))

        usable = (s for s in map(self._tidied, self.source.sentences) if _stands_alone(s))
        new = (own for own in usable if _share_said(own, before) < _HALF_SAID)
        ranked = sorted(new, key=likeness, reverse=True)
        best = next((own for own in ranked if self.fits(f"{before} {own} {after}")), "")
        # Without its opening, a summary does not say what it is about.
        is_near = likeness(best) >= _LEAST_LIKENESS or (likeness(best) > 0 and not before)
        return best if is_near and not is_link_line(doubted) else ""

    def _tidied(self, sentence: Span) -> str:
        return _PAGE_FURNITURE.sub("", self.source.prose([sentence])).strip()


def _stands_alone(sentence: str) -> bool:
    """Out of its place, a pronoun or a bare quotation would be taken for someone else's."""
    is_quotation = sentence[:1] in _QUOTATION_MARKS or sentence.count('"') % 2
    is_short = len(sentence.split()) <= _LONGEST_STAND_IN and ends_a_sentence(sentence)
    return is_short and not (is_quotation or points_back(sentence) or is_link_line(sentence))


def _around(text: str, sentence: Span) -> tuple[str, str]:
    """What comes before and after, less the sentence's own quotation marks."""
    before, after = text[: sentence.start], text[sentence.end :]
    return before.rstrip(_QUOTATION_MARKS).rstrip(), after.lstrip(_CLOSING_MARKS).lstrip()


def _share_said(sentence: str, text: str) -> float:
    stems = set(content_stems(sentence))
    return len(stems.intersection(content_stems(text))) / max(1, len(stems))


def _loses_its_subject(removed: str, before: str, after: str) -> bool:
    """Whether `after` opens with a "he" or "she" whose name has gone with the removed sentence."""
    opening = [span.of(removed) for span in word_spans(removed)[:2]]
    names = [word for word in opening if word[0].isupper() and word.lower() not in STOP_WORDS]
    is_personal = words(after[:20])[:1] in (["he"], ["she"], ["his"], ["her"])
    return is_personal and bool(names) and not any(name in before for name in names)
