"""The presets. A recipe is transformations, constraints and a search, and runs under any goal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from core.attack import everyday
from core.attack.constraints import Constraint, MutualEntailment
from core.attack.fluency import Fluency
from core.attack.kind_search import kind_search, random_edits
from core.attack.label_flip import SearchMethod
from core.attack.neighbours import LikelyNeighbours, NeighboursOfSameForm
from core.attack.rewording import Rewordings
from core.attack.searches import GreedySearch, genetic_search
from core.attack.settings import NO_JUDGE
from core.attack.transformations import MaskedLMSubstitutes, Synonyms, Transformation

_TRY_EVERYDAY = "Next, try the everyday preset, which has more kinds of edit."


@dataclass(frozen=True)
class AttackRecipe:
    transformations: tuple[type[Transformation], ...]
    constraints: tuple[type[Constraint], ...]  # the cheapest first; Similarity always follows
    search: SearchMethod  # on a classifier
    min_similarity: float
    most_edits: Callable[[int], int] = lambda words: words  # unless the user sets a limit
    advice: str = _TRY_EVERYDAY  # shown when the attack fails
    judge: str = NO_JUDGE  # of synonyms
    version: int | None = None  # is raised when the method changes, since signatures hold it

    @property
    def kinds(self) -> list[str]:
        return [part.kind for part in self.transformations]

    @property
    def default_kinds(self) -> list[str]:
        return [part.kind for part in self.transformations if part.is_default]

    @property
    def settings(self) -> set[str]:
        return {name for part in self.transformations + self.constraints for name in part.settings}

    def parts(
        self, kinds: Sequence[str]
    ) -> tuple[list[type[Transformation]], list[type[Constraint]]]:
        """Return the transformations of these kinds, or the default ones, and their constraints."""
        wanted = [
            part for part in self.transformations if part.kind in (kinds or self.default_kinds)
        ]
        return wanted, list(self.constraints) if any(p.risks_meaning for p in wanted) else []


_GUARDS = (Fluency, MutualEntailment)
# The most natural come first. Synonyms are last, since they often change the meaning.
_EVERYDAY_EDITS = (
    everyday.Contractions,
    everyday.Spellings,
    everyday.Punctuation,
    everyday.CaseChanges,
    everyday.Names,
    Rewordings,
    everyday.Frames,
    everyday.Typos,
    everyday.NeutralSentence,
    Synonyms,
)
_EVERYDAY = AttackRecipe(
    _EVERYDAY_EDITS,
    _GUARDS,
    kind_search,
    min_similarity=-1,  # a typo moves an embedding far more than it moves a reader
    most_edits=lambda words: max(3, words // 15),
    advice="Next, try another seed, more edits or the kind rewording.",
    judge="substitutes",
    version=2,
)

RECIPES = {
    "everyday": _EVERYDAY,
    # Every edit risks the meaning, so it must gain enough, and the needless ones are undone.
    # It has no judge by default, since with one it finds too few flips.
    "guarded": AttackRecipe(
        (Synonyms,), _GUARDS, GreedySearch(0.25, most_checks=5, prunes=True), 0.7
    ),
    # BERT-Attack (Li, Ma, Guo, Xue and Qiu, 2020).
    "paper": AttackRecipe((MaskedLMSubstitutes,), (), GreedySearch(), 0.2),
    "typos": AttackRecipe((everyday.Typos,), (), kind_search, -1),
    # TextFooler (Jin, Jin, Zhou and Szolovits, 2020).
    "textfooler": AttackRecipe(
        (NeighboursOfSameForm,), (), GreedySearch(deletes=True, prefers_similar=True), 0.5
    ),
    # Alzantot, Sharma, Elgohary, Ho, Srivastava and Chang (2018).
    "genetic": AttackRecipe((LikelyNeighbours,), (), genetic_search, -1),
    "random": replace(
        _EVERYDAY,
        search=random_edits,
        advice="Next, try the everyday preset, which searches among the same edits.",
    ),
}
