"""The presets. A recipe is transformations, constraints and a search, and runs under any goal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.attack.constraints import Constraint, MutualEntailment, Similarity
from core.attack.fluency import Fluency
from core.attack.meter import Setup
from core.attack.searches import GreedySearch, Search
from core.attack.transformations import MaskedLMSubstitutes, Synonyms, Transformation
from core.signature import Signature
from core.text.edits import Edit
from core.text.spans import Span

if TYPE_CHECKING:
    from core.attack.options import AttackOptions


@dataclass(frozen=True)
class Recipe:
    transformations: tuple[type[Transformation], ...]
    constraints: tuple[type[Constraint], ...]  # the cheapest first; Similarity always follows
    search: Search  # on a classifier that gives probabilities
    min_similarity: float

    @property
    def settings(self) -> set[str]:
        return {name for part in self.transformations + self.constraints for name in part.settings}


RECIPES = {
    # Every edit risks the meaning, so it must gain enough, and the needless ones are undone.
    "guarded": Recipe(
        (Synonyms,),
        (Fluency, MutualEntailment),
        GreedySearch(0.25, most_checks=5, prunes=True),
        0.7,
    ),
    # BERT-Attack (Li, Ma, Guo, Xue and Qiu, 2020).
    "paper": Recipe((MaskedLMSubstitutes,), (), GreedySearch(), 0.2),
}


def attack_signature(
    victim: str, options: "AttackOptions", labels: Sequence[str] = ()
) -> Signature:
    recipe = RECIPES[options.preset]
    guards = [guard for part in recipe.transformations for guard in part.guards(labels)]
    guards += [*(constraint.name for constraint in recipe.constraints), Similarity.name]
    return Signature(victim, options.signature(), guards="+".join(dict.fromkeys(guards)))


class Attacker:
    """A recipe's parts, made for one text. Their models load here, before the clock starts."""

    def __init__(self, setup: Setup) -> None:
        from core.models.hardware import choose_device

        setup.device, recipe = choose_device(setup.device), RECIPES[setup.options.preset]
        self.search = recipe.search
        self.transformations = [part(setup) for part in recipe.transformations]
        self.similarity = Similarity(setup)
        self.constraints = [*(part(setup) for part in recipe.constraints), self.similarity]
        setup.meter.start_clock()

    def may_change(self, word: Span) -> bool:
        return any(part.may_change(word) for part in self.transformations)

    def edits(self, word: Span) -> list[Edit]:
        return [edit for part in self.transformations for edit in part.edits(word)]

    def allows(self, edits: Sequence[Edit]) -> bool:
        return all(constraint.holds(edits) for constraint in self.constraints)

    def passes_screening(self, edit: Edit) -> bool:
        return all(part.holds([edit]) for part in self.constraints if part.screens)
