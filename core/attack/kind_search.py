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

_EDITS_A_WORD = 4
_LOOSE_EDITS = 8  # of a kind
_ADDITIONS = 5  # tried at each step
_MOST_REFUSALS = 3  # of a flip by the guards, which are slow
_BLIND_TRIALS = 16  # for a victim that gives only a label
_LEAST_GAIN = 1e-3  # in log-odds
_WORDS_A_SENTENCE = 3
_PLURALS = {
    "case": "changes of case",
    "punctuation": "changes of punctuation",
    "sentence": "added sentences",
}


def kind_search(goal: LabelFlip, words: Sequence[Span]) -> Outcome:
    """The fewest edits win. Among as few, the earlier kind does, which is the more natural."""
    search, kinds = _KindSearch(goal, words), list(goal.attacker.transformations)
    ranked, pool = goal.rank(words), []
    for kind in kinds:
        if edits := search.candidates(kind, ranked):
            pool += edits
            search.record(kind, [kind], search.find(edits))
    if not pool:
        return "failed", "The text has no place for these kinds of edit."
    if len(kinds) > 1:
        search.record(ALL_KINDS, kinds, goal.result.edits if goal.succeeded else search.find(pool))
    if goal.succeeded:
        return "success", ""
    counts = Counter(edit.kind for edit in pool)
    tried = ", ".join(f"{_PLURALS.get(kind, kind + 's')} ({n})" for kind, n in counts.items())
    return "failed", f"Tried alone, and the strongest together: {tried}."


def random_edits(goal: LabelFlip, words: Sequence[Span]) -> Outcome:
    """The control: as many edits as a search may make, and one query."""
    allowed = goal.attacker.most_edits
    edits = goal.draw(words, allowed, list(goal.attacker.transformations), guarded=True)
    if not edits:
        return "failed", "The text has no place for these kinds of edit."
    goal.keep(edits, goal.confirm(edits))
    return ("success", "") if goal.succeeded else ("failed", f"Random edits made: {len(edits)}.")


class _KindSearch:
    def __init__(self, goal: LabelFlip, words: Sequence[Span]) -> None:
        self.goal, self.attacker, self.words = goal, goal.attacker, words
        self.allowed = goal.attacker.most_edits
        self.is_graded = goal.current.is_graded
        self.verdicts: dict[Edits, Verdict] = {(): goal.current}
        self.refused: set[Edits] = set()
        self.chance = random.Random(f"{goal.options.seed} {goal.text!a}")

    def candidates(self, kind: str, ranked: Sequence[Span]) -> list[Edit]:
        """A few edits of each of the most important words, and a few that belong to no word."""
        loose = [edit for edit in self.goal.loose_edits if edit.kind == kind]
        found = self.chance.sample(loose, min(len(loose), _LOOSE_EDITS))
        changeable = filter(self.attacker.transformations[kind].may_change, ranked)
        for word in islice(changeable, max(_WORDS_A_SENTENCE, self.allowed)):
            found += self.attacker.edits(word, kind)[:_EDITS_A_WORD]
        return found

    def find(self, pool: Sequence[Edit]) -> Edits:
        """Edits that flip the label and that the guards allow, if it finds any."""
        for _ in range(_MOST_REFUSALS):
            if not (edits := self._climb(pool)):
                break
            if self._offer(edits := self._pruned(edits)):
                return edits
            self.refused.add(edits)
            unfit = [e for e in self.attacker.risky(edits) if not self.attacker.allows([e])]
            pool = [edit for edit in pool if edit not in unfit]
        return ()

    def record(self, name: str, kinds: Sequence[str], found: Edits) -> None:
        """With the control: as many edits as flipped the label, or else as came nearest."""
        tried = [edits for edits in self.verdicts if edits and all(e.kind in kinds for e in edits)]
        count = len(found or min(tried, key=self._odds, default=())) or 1
        drawn = tuple(sorted(self.goal.draw(self.words, count, kinds)))
        self._score([drawn])
        flips = self._flips(drawn) and self.goal.verify(drawn) is not None
        # Luck can beat the search, and its flip is as real.
        if flips and not found and self._offer(edits := self._pruned(drawn)):
            found = edits
        self.goal.report(by_kind={**self.goal.result.by_kind, name: KindResult(found, flips)})

    def _climb(self, pool: Sequence[Edit]) -> Edits:
        """From the strongest single edit, add the one that lowers the label most until it flips."""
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
                return self._blind(pool)
            if self._odds(step := min(trials, key=self._odds)) >= self._odds(best):
                break
            self._show(best := step)
            longer = (tuple(sorted((*best, edit))) for edit in helpful)
            fitting = filter(self.attacker.go_together, longer if len(best) < self.allowed else ())
            trials = list(islice(fitting, _ADDITIONS))
        return ()

    def _blind(self, pool: Sequence[Edit]) -> Edits:
        """With no probabilities to follow, it tries the most edits that go together."""
        for _ in range(_BLIND_TRIALS):
            edits: Edits = ()
            for edit in self.chance.sample(pool, len(pool)):
                if len(edits) < self.allowed and self.attacker.go_together((*edits, edit)):
                    edits = tuple(sorted((*edits, edit)))
            self._score([edits])
            if self._flips(edits):
                return edits
        return ()

    def _pruned(self, edits: Edits) -> Edits:
        for edit in edits:
            self._score([rest := tuple(other for other in edits if other != edit)])
            edits = rest if self._flips(rest) else edits
        return edits

    def _offer(self, edits: Edits) -> bool:
        """Whether they are a success. They become the result unless it has as few."""
        if (verdict := self.goal.verify(edits)) is None:
            return False
        if not self.goal.succeeded or len(edits) < len(self.goal.result.edits):
            self.goal.keep(edits, verdict)
        return True

    def _show(self, edits: Edits) -> None:
        """The nearest miss is the result so far, if it needs no slow guard."""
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
