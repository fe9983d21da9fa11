"""Keeping a summary to its source: by its names and numbers, and by the faithfulness check."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import regex

from core.faithfulness.checker import Case, prepare
from core.faithfulness.facts import KnownForms, find_missing
from core.faithfulness.judges import Judge, Question
from core.faithfulness.results import PASS_MARK
from core.faithfulness.source import Source
from core.faithfulness.trained import TrainedJudge
from core.text.claims import Claim, find_claims, points_back
from core.text.cleaning import is_link_line
from core.text.spans import word_spans

TokenIds = tuple[int, ...]

# A trained checker first reads a sentence with a little evidence, which takes a third of the time.
# The marks were chosen on validation news. They are stricter than the check's own, since a true
# sentence that fails is only said in the source's words.
_PASSES_AT_A_GLANCE, _PASSES = 0.95, 0.9
_GLANCE_SENTENCES = 3
_BYLINE = regex.compile(r"\p{Lu}[\w.'’-]*(?: \p{Lu}[\w.'’-]*){0,2}:(?= )")


def invented_facts(summary: str, known: KnownForms) -> list[str]:
    """Return the names and numbers of a summary that its source lacks."""
    claims = [claim.text for claim in find_claims(summary)]
    return [fact.span.of(claim) for claim in claims for fact in find_missing(claim, known)]


def bans_for(
    facts: Iterable[str], source: Sequence[int], encode: Callable[[str], list[int]]
) -> list[TokenIds]:
    """Return the token sequences to ban: each fact's shortest prefix that the source lacks.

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


def pairs_within_words(document: str, encode: Callable[[str], list[int]]) -> frozenset[TokenIds]:
    """Return the pairs of adjacent tokens in the source's names, which must be allowed to repeat.

    A ban on repeated n-grams otherwise makes a model misspell a long name the second time.
    """
    names = {word for span in word_spans(document) if (word := span.of(document))[0].isupper()}
    return frozenset(pair for name in names for pair in pairwise(encode(f" {name}")))


class Guard:
    """Screens the sentences that are written about one document.

    Args:
        document: The source, which has at least one word.
        judge: The faithfulness check's model.
        known_facts_only: Whether a name or number that the source lacks fails a sentence.
    """

    def __init__(self, document: str, judge: Judge, known_facts_only: bool) -> None:
        # A summarizer copies so much that shared words find its evidence, with no embedder.
        self.source, self.judge, self.known_facts_only = Source(document), judge, known_facts_only
        self._supports: dict[tuple[str, str, bool], float] = {}

    def doubted(self, claims: Sequence[Claim]) -> list[Claim]:
        """Return the claims that the checker rejects."""
        cases = [prepare(claim, self.source) for claim in claims]
        failed = [case for case in cases if self._fails_by_rule(case)]
        unsure = [case for case in cases if case.question and case not in failed]
        mark = PASS_MARK
        if isinstance(self.judge, TrainedJudge):
            glances = zip(unsure, self._support(unsure, at_a_glance=True), strict=True)
            unsure = [case for case, support in glances if support < _PASSES_AT_A_GLANCE]
            mark = _PASSES
        judged = zip(unsure, self._support(unsure), strict=True)
        failed += [case for case, support in judged if support < mark]
        return [case.claim for case in cases if case in failed]

    def _fails_by_rule(self, case: Case) -> bool:
        invents = any(self.known_facts_only or fact.conflicts for fact in case.missing)
        # CNN's opinion pieces taught the model to open with an author, whom it guesses.
        byline = _BYLINE.match(case.claim.text)
        is_guessed = byline is not None and byline[0] not in self.source.text
        return invents or is_guessed or is_link_line(case.claim.text)

    def _support(self, cases: Sequence[Case], at_a_glance: bool = False) -> list[float]:
        keys = [(case.claim.text, case.claim.before, at_a_glance) for case in cases]
        asked = {
            key: self._narrowed(case.question) if at_a_glance else case.question
            for key, case in zip(keys, cases, strict=True)
            if case.question and key not in self._supports
        }
        verdicts = self.judge.verdicts(self.source, list(asked.values())) if asked else ()
        self._supports.update(zip(asked, (verdict.support for verdict in verdicts), strict=True))
        return [self._supports[key] for key in keys]

    def _narrowed(self, question: Question) -> Question:
        """Return the question with only its best evidence as `wide`, which a judge reads."""
        evidence, sentences = question.evidence, self.source.sentences
        read = set(evidence.sentences[:_GLANCE_SENTENCES] or [evidence.nearest])
        if points_back(evidence.nearest.of(self.source.text)):
            read.add(sentences[max(0, sentences.index(evidence.nearest) - 1)])
        return replace(question, evidence=replace(evidence, wide=tuple(sorted(read))))
