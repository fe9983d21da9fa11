"""Searches: the order in which edits are tried on a classifier. Each returns a status and why."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.attack.meter import LimitReached
from core.attack.results import Outcome
from core.text.edits import Edit
from core.text.spans import Span

if TYPE_CHECKING:
    from core.attack.classifiers import LabelFlip

Search = Callable[["LabelFlip", Sequence[Span]], Outcome]


@dataclass(frozen=True)
class GreedySearch:
    """BERT-Attack's: the words by importance, and for each the edit that lowers the label most."""

    least_gain: float = 0.0  # in log-odds, for an edit that does not flip the label
    most_checks: int | None = None  # of such edits for one word, since constraints are slow
    prunes: bool = False

    def __call__(self, goal: "LabelFlip", words: Sequence[Span]) -> Outcome:
        allowed = goal.options.edits_allowed(goal.result.words)
        for word in goal.rank(words):
            if len(goal.result.edits) == allowed:
                return "failed", f"The label held through {allowed} edits, the most allowed."
            if self._try(goal, goal.attacker.edits(word)):
                if self.prunes:
                    _prune(goal)
                return "success", ""
            goal.report()
        return "failed", f"No allowed substitute for any of {len(words)} words flipped the label."

    def _try(self, goal: "LabelFlip", candidates: Sequence[Edit]) -> bool:
        """Keep the first that flips the label, else the one that lowers it most, if any does."""
        tried = []
        for edits, verdict in goal.query([(*goal.result.edits, edit) for edit in candidates]):
            if goal.is_flipped(verdict):
                if not goal.attacker.allows(edits):
                    continue
                if goal.is_flipped(verdict := goal.confirm(edits)):
                    goal.keep(edits, verdict)
                    return True
            tried.append((goal.log_odds(verdict), edits, verdict))
        bar = goal.log_odds(goal.current) - self.least_gain
        for odds, edits, verdict in sorted(tried, key=lambda trial: trial[0])[: self.most_checks]:
            if odds < bar and goal.attacker.allows(edits):
                goal.keep(edits, verdict)
                break
        return False


def _prune(goal: "LabelFlip") -> None:
    """Undo the edits that a flip does not need. It stands even if the budget ends meanwhile."""
    with suppress(LimitReached):
        for edit in goal.result.edits:
            rest = [other for other in goal.result.edits if other != edit]
            if (
                rest
                and goal.is_flipped(verdict := goal.confirm(rest))
                and goal.attacker.allows(rest)
            ):
                goal.keep(rest, verdict)
