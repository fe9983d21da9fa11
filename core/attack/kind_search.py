"""The search that tells what a victim is weak to: each kind of edit alone, then all together."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from core.attack.label_flip import LabelFlip
from core.attack.results import ALL_KINDS, KindResult, Outcome
from core.models.language_model import Verdict
from core.text.edits import Edit
from core.text.spans import Span

Edits = tuple[Edit, ...]  # in the text's order

_LOOSE_EDITS = 8  # of a kind
_ADDITIONS = 5  # tried at each step
_MOST_REFUSALS = 3  # of a flip by the guards, which are slow
_BLIND_TRIALS = 16  # for a victim that gives only a label
_LEAST_GAIN = 1e-3  # in log-odds
_WORDS_A_SENTENCE = 3
_LAST_RESORTS = ("typo", "sentence", "synonym")  # Any flip without them is more natural.
_PLURALS = {
    "case": "changes of case",
    "framing": "frames",
    "punctuation": "changes of punctuation",
    "sentence": "added sentences",
}


def kind_search(goal: LabelFlip, words: Sequence[Span]) -> Outcome:
    """Search with each kind of edit alone, then with all. The most natural flip wins."""
    search, kinds = _KindSearch(goal, words), list(goal.attacker.transformations)
    ranked, pool = goal.rank(words), []
    for kind in kinds:
        if edits := search.candidates(kind, ranked):
            if not (flipping := search.find(edits)) and (revised := search.revisions(edits)):
                flipping = search.find(edits := edits + revised)
            pool += edits
            search.record(kind, [kind], flipping)
    if not pool:
        return "failed", "No edit of these kinds fits the text and passes the checks."
    if len(kinds) > 1:
        search.record(ALL_KINDS, kinds, goal.result.edits if goal.succeeded else search.find(pool))
    if goal.succeeded:
        return "success", ""
    counts = Counter(edit.kind for edit in pool)
    tried = ", ".join(f"{_PLURALS.get(kind, kind + 's')} ({n})" for kind, n in counts.items())
    return "failed", f"Tried alone, and the strongest together: {tried}."


def random_edits(goal: LabelFlip, words: Sequence[Span]) -> Outcome:
    """Make as many random edits as a search may, and query once. This is the control."""
    allowed = goal.attacker.most_edits
    edits = goal.draw(words, allowed, list(goal.attacker.transformations), guarded=True)
    if not edits:
        return "failed", "The text has no place for these kinds of edit."
    goal.keep(edits, goal.confirm(edits))
    return ("success", "") if goal.succeeded else ("failed", f"Random edits made: {len(edits)}.")


def _oddness(edits: Edits) -> tuple[bool, int]:
    return any(edit.kind in _LAST_RESORTS for edit in edits), len(edits)


class _KindSearch:
    def __init__(self, goal: LabelFlip, words: Sequence[Span]) -> None:
        self.goal, self.attacker, self.words = goal, goal.attacker, words
        self.allowed = goal.attacker.most_edits
        self.is_graded = goal.current.is_graded
        self.verdicts: dict[Edits, Verdict] = {(): goal.current}
        self.refused: set[Edits] = set()
        self.rng = random.Random(f"{goal.options.seed} {goal.text!a}")

    def candidates(self, kind: str, ranked: Sequence[Span]) -> list[Edit]:
        """Return a few edits of each of the top-ranked words, and a few text-level edits."""
        loose = [edit for edit in self.goal.loose_edits if edit.kind == kind]
        edits = self.rng.sample(loose, min(len(loose), _LOOSE_EDITS))
        part = self.attacker.transformations[kind]
        for word in islice(filter(part.may_change, ranked), max(_WORDS_A_SENTENCE, self.allowed)):
            edits += self.attacker.edits(word, kind)[: part.tried_a_word]
        return list(dict.fromkeys(edits))

    def revisions(self, tried: Sequence[Edit]) -> list[Edit]:
        """Return new edits that build on the one that lowered the label most."""
        nearest = min(tried, key=lambda edit: self._odds((edit,)))
        return [edit for edit in self.attacker.revisions(nearest) if edit not in tried]

    def find(self, pool: Sequence[Edit]) -> Edits:
        """Return edits from `pool` that flip the label and pass the constraints, or ()."""
        for _ in range(_MOST_REFUSALS):
            if not (edits := self._greedy_flip(pool)):
                break
            if self._submit(edits := self._pruned(edits)):
                return edits
            self.refused.add(edits)
            unfit = [e for e in self.attacker.risky(edits) if not self.attacker.allows([e])]
            pool = [edit for edit in pool if edit not in unfit]
        return ()

    def record(self, name: str, kinds: Sequence[str], flipping: Edits) -> None:
        """Store a kind's flip, and whether as many random edits of it flip the label too."""
        tried = [edits for edits in self.verdicts if edits and all(e.kind in kinds for e in edits)]
        count = len(flipping or min(tried, key=self._odds, default=())) or 1
        drawn = tuple(sorted(self.goal.draw(self.words, count, kinds)))
        self._score([drawn])
        flips = self._flips(drawn) and self.goal.verify(drawn) is not None
        # Luck can beat the search, and its flip is as real.
        if flips and not flipping and self._submit(edits := self._pruned(drawn)):
            flipping = edits
        self.goal.report(by_kind={**self.goal.result.by_kind, name: KindResult(flipping, flips)})

    def _greedy_flip(self, pool: Sequence[Edit]) -> Edits:
        """Add the edit that lowers the label most until it flips. Return the edits, or ()."""
        trials: list[Edits] = [(edit,) for edit in pool]
        self._score(trials)
        gains = {edit: self._odds(()) - self._odds((edit,)) for edit in pool}
        helpful = sorted((e for e in pool if gains[e] > _LEAST_GAIN), key=lambda e: -gains[e])
        best: Edits = ()
        while trials := [trial for trial in trials if trial not in self.refused]:
            self._score(trials)
            if flips := list(filter(self._flips, trials)):
                return min(flips, key=self._odds)
            if not self.is_graded:
                return self._random_flip(pool)
            if self._odds(step := min(trials, key=self._odds)) >= self._odds(best):
                break
            self._keep_if_nearest(best := step)
            longer = (tuple(sorted((*best, edit))) for edit in helpful)
            fitting = filter(self.attacker.go_together, longer if len(best) < self.allowed else ())
            trials = list(islice(fitting, _ADDITIONS))
        return ()

    def _random_flip(self, pool: Sequence[Edit]) -> Edits:
        """Return random edits that flip a victim which gives no probabilities, or ()."""
        for _ in range(_BLIND_TRIALS):
            edits: Edits = ()
            for edit in self.rng.sample(pool, len(pool)):
                if len(edits) < self.allowed and self.attacker.go_together((*edits, edit)):
                    edits = tuple(sorted((*edits, edit)))
            self._score([edits])
            if self._flips(edits):
                return edits
        return ()

    def _pruned(self, edits: Edits) -> Edits:
        """Return the edits without those that the flip does not need."""
        for edit in edits:
            self._score([rest := tuple(other for other in edits if other != edit)])
            edits = rest if self._flips(rest) else edits
        return edits

    def _submit(self, edits: Edits) -> bool:
        """Return whether the flip is confirmed, and keep it if it is the most natural."""
        if (verdict := self.goal.verify(edits)) is None:
            return False
        if not self.goal.succeeded or _oddness(edits) < _oddness(self.goal.result.edits):
            self.goal.keep(edits, verdict)
        return True

    def _keep_if_nearest(self, edits: Edits) -> None:
        """Keep the edits as the result if they come nearest to a flip and risk no meaning."""
        goal = self.goal
        is_nearer = not goal.succeeded and self._odds(edits) < goal.log_odds(goal.current)
        if is_nearer and not self.attacker.risky(edits) and self.attacker.allows(edits):
            goal.keep(edits, self.verdicts[edits])

    def _score(self, trials: Sequence[Edits]) -> None:
        new = [trial for trial in dict.fromkeys(trials) if trial not in self.verdicts]
        self.verdicts.update((tuple(edits), verdict) for edits, verdict in self.goal.query(new))

    def _flips(self, edits: Edits) -> bool:
        return edits not in self.refused and self.goal.is_flipped(self.verdicts[edits])

    def _odds(self, edits: Edits) -> float:
        return self.goal.log_odds(self.verdicts[edits])
