"""Searches: the order in which edits are tried on a classifier. Each returns a status and why."""

import math
import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from core.attack.label_flip import LabelFlip
from core.attack.meter import LimitReached
from core.attack.results import Outcome
from core.models.language_model import Verdict
from core.text.edits import Edit
from core.text.spans import Span

_USUAL_TRIALS = 200
_EDITS_A_WORD = 8
_POPULATION, _GENERATIONS, _TEMPERATURE = 60, 20, 0.3


@dataclass(frozen=True)
class GreedySearch:
    """Goes through the words by importance, keeping the edit that lowers the label most."""

    least_gain: float = 0.0  # in log-odds, for an edit that does not flip the label
    most_checks: int | None = None  # of such edits for one word, since constraints are slow
    prunes: bool = False
    deletes: bool = False  # whether words are ranked by deleting them, rather than masking
    prefers_similar: bool = False  # among a word's edits that flip the label, rather than the first

    def __call__(self, goal: LabelFlip, words: Sequence[Span]) -> Outcome:
        if not goal.current.is_graded:
            return label_only_search(goal, words)
        allowed = goal.attacker.most_edits
        for word in goal.rank(words, self.deletes):
            if len(goal.result.edits) == allowed:
                return "failed", f"The label held through {allowed} edits, the most allowed."
            if self._keep_best(goal, goal.attacker.edits(word)):
                if self.prunes:
                    prune(goal)
                return "success", ""
            goal.report()
        return "failed", f"No allowed substitute flipped the label. Words tried: {len(words)}."

    def _keep_best(self, goal: LabelFlip, candidates: Sequence[Edit]) -> bool:
        """Keep the candidate that flips or most lowers the label. Return whether it flipped."""
        tried = []
        answers = goal.query([(*goal.result.edits, edit) for edit in candidates])
        if self.prefers_similar:
            cosine = goal.attacker.similarity.cosine
            answers = iter(sorted(answers, key=lambda a: goal.is_flipped(a[1]) and -cosine(a[0])))
        for edits, verdict in answers:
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


def genetic_search(goal: LabelFlip, words: Sequence[Span]) -> Outcome:
    """Breed and mutate the sets of edits that lower the label most, as Alzantot et al. do.

    A mutation gives one random word its most harmful substitute. No text is scored twice.
    """
    if not goal.current.is_graded:
        return label_only_search(goal, words)
    rng = random.Random(f"{goal.options.seed} {goal.text!a}")
    allowed = goal.attacker.most_edits
    verdicts: dict[tuple[Edit, ...], Verdict] = {(): goal.current}

    def fitness(edits: tuple[Edit, ...]) -> float:
        is_answered = edits in verdicts and verdicts[edits].label is not None
        return 1 - verdicts[edits].probabilities[goal.label] if is_answered else 0

    def mutated(edits: tuple[Edit, ...]) -> tuple[Edit, ...]:
        changed = {edit.start for edit in edits}
        free = [word for word in words if word.start not in changed and len(edits) < allowed]
        choices = goal.attacker.edits(rng.choice(free)) if free else ()
        trials = [tuple(sorted((*edits, edit))) for edit in choices] or [edits]
        new = [trial for trial in trials if trial not in verdicts]
        verdicts.update((tuple(trial), verdict) for trial, verdict in goal.query(new))
        best = max(trials, key=fitness)
        if best in new and goal.is_flipped(verdicts[best]):
            _accept(goal, best)
        return best

    def child(population: Sequence[tuple[Edit, ...]]) -> tuple[Edit, ...]:
        weights = [math.exp(fitness(member) / _TEMPERATURE) for member in population]
        parents = [{e.start: e for e in p} for p in rng.choices(population, weights, k=2)]
        genes = (rng.choice(parents).get(start) for start in sorted({*parents[0], *parents[1]}))
        return tuple(filter(None, genes))[:allowed]

    population: list[tuple[Edit, ...]] = [()]
    for _ in range(_GENERATIONS):
        bred = [max(population, key=fitness)]
        while len(bred) < _POPULATION:
            bred.append(mutated(child(population)))
            if goal.succeeded:
                return "success", ""
        population, best = bred, max(bred, key=fitness)
        if best and not goal.is_flipped(verdicts[best]) and goal.attacker.allows(best):
            goal.keep(best, verdicts[best])
    return "failed", f"The label held through {len(verdicts) - 1} sets of edits."


def label_only_search(goal: LabelFlip, words: Sequence[Span]) -> Outcome:
    """Find any flip of a victim that gives no probabilities, and undo the needless edits.

    The words whose masking flips the label are tried alone. Then several words change at once, at
    random, as in the first stage of Maheshwary, Maheshwary and Pudi (2021).
    """
    ranked = goal.rank(words)
    decisive = [word for word in ranked if goal.result.importance.get(word, 0) > 0]
    if any(_any_flip(goal, [[edit] for edit in goal.attacker.edits(word)]) for word in decisive):
        return "success", ""
    choices: dict[Span, list[Edit]] = {}

    def edits_of(word: Span) -> list[Edit]:
        if word not in choices:
            screened = filter(goal.attacker.passes_screening, goal.attacker.edits(word))
            choices[word] = list(islice(screened, _EDITS_A_WORD))
        return choices[word]

    rng = random.Random(f"{goal.options.seed} {goal.text!a}")
    allowed, size = goal.attacker.most_edits, goal.victim.batch_size(goal.text)
    seen: set[frozenset[Edit]] = set()
    for _ in range(0, goal.options.max_queries or _USUAL_TRIALS, size):
        trials = []
        for _ in range(size):
            order = filter(edits_of, rng.sample(ranked, len(ranked)))
            edits = [rng.choice(edits_of(word)) for word in islice(order, rng.randint(1, allowed))]
            if edits and frozenset(edits) not in seen:
                seen.add(frozenset(edits))
                trials.append(edits)
        if _any_flip(goal, trials):
            prune(goal)
            return "success", ""
        goal.report()
    reason = f"The victim gives only a label, and kept it through {len(seen)} sets of edits."
    return "failed", reason


def _any_flip(goal: LabelFlip, trials: Sequence[Sequence[Edit]]) -> bool:
    return any(goal.is_flipped(v) and _accept(goal, edits) for edits, v in goal.query(trials))


def _accept(goal: LabelFlip, edits: Sequence[Edit]) -> bool:
    """Keep the edits if they pass the constraints and their flip is confirmed."""
    if verdict := goal.verify(edits):
        goal.keep(edits, verdict)
    return verdict is not None


def prune(goal: LabelFlip) -> None:
    """Undo the edits that a flip does not need. The flip stands if the budget ends meanwhile."""
    with suppress(LimitReached):
        for edit in goal.result.edits:
            rest = [other for other in goal.result.edits if other != edit]
            verdict = goal.confirm(rest) if rest else None
            if verdict and goal.is_flipped(verdict) and goal.attacker.allows(rest):
                goal.keep(rest, verdict)
