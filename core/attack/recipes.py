"""The presets. A recipe is transformations, constraints and a search, and runs under any goal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

from core.attack import everyday
from core.attack.constraints import Constraint, MutualEntailment, Similarity
from core.attack.fluency import Fluency
from core.attack.kind_search import kind_search, random_edits
from core.attack.meter import Setup
from core.attack.neighbours import LikelyNeighbours, NeighboursOfSameForm
from core.attack.searches import GreedySearch, Search, genetic_search, label_only_search
from core.attack.transformations import NO_JUDGE, MaskedLMSubstitutes, Synonyms, Transformation
from core.signature import Signature
from core.text.edits import Edit
from core.text.lexicon import is_offensive
from core.text.spans import Span

if TYPE_CHECKING:
    from core.attack.options import AttackOptions

_TRY_EVERYDAY = "Next, try the everyday preset, which has more kinds of edit."


@dataclass(frozen=True)
class Recipe:
    transformations: tuple[type[Transformation], ...]
    constraints: tuple[type[Constraint], ...]  # the cheapest first; Similarity always follows
    search: Search  # on a classifier that gives probabilities
    min_similarity: float
    label_only_search: Search = label_only_search
    most_edits: Callable[[int], int] = lambda words: words  # unless the user sets a limit
    advice: str = _TRY_EVERYDAY  # for a text that holds
    judge: str = NO_JUDGE  # of synonyms

    @property
    def kinds(self) -> list[str]:
        return [part.kind for part in self.transformations]

    @property
    def settings(self) -> set[str]:
        return {name for part in self.transformations + self.constraints for name in part.settings}

    def parts(
        self, kinds: Sequence[str]
    ) -> tuple[list[type[Transformation]], list[type[Constraint]]]:
        """Those that these kinds need, or all if none is named."""
        chosen = [part for part in self.transformations if not kinds or part.kind in kinds]
        return chosen, list(self.constraints) if any(p.risks_meaning for p in chosen) else []


def _few(words: int) -> int:
    return max(3, words // 15)


_GUARDS = (Fluency, MutualEntailment)
# The most natural come first. Synonyms are last, since only they can change the meaning.
_EVERYDAY = (
    *(everyday.Contractions, everyday.Spellings, everyday.Punctuation, everyday.Case),
    *(everyday.Names, everyday.Typos, everyday.NeutralSentence, Synonyms),
)

RECIPES = {
    # Every edit risks the meaning, so it must gain enough, and the needless ones are undone.
    # It has no judge by default, since with one it finds too few flips.
    "guarded": Recipe((Synonyms,), _GUARDS, GreedySearch(0.25, most_checks=5, prunes=True), 0.7),
    # BERT-Attack (Li, Ma, Guo, Xue and Qiu, 2020).
    "paper": Recipe((MaskedLMSubstitutes,), (), GreedySearch(), 0.2),
    # A typo moves an embedding far more than it moves a reader, so these set no least similarity.
    "everyday": Recipe(
        _EVERYDAY, _GUARDS, kind_search, -1, kind_search, _few,
        "Next, try another seed or more edits, or the paper preset, which may change the meaning.",
        judge="substitutes",
    ),
    "typos": Recipe((everyday.Typos,), (), kind_search, -1, kind_search),
    # TextFooler (Jin, Jin, Zhou and Szolovits, 2020).
    "textfooler": Recipe(
        (NeighboursOfSameForm,), (), GreedySearch(deletes=True, prefers_similar=True), 0.5
    ),
    # Alzantot, Sharma, Elgohary, Ho, Srivastava and Chang (2018).
    "genetic": Recipe((LikelyNeighbours,), (), genetic_search, -1),
    "random": Recipe(
        _EVERYDAY, _GUARDS, random_edits, -1, random_edits, _few,
        "Next, try the everyday preset, which searches among the same edits.",
        judge="substitutes",
    ),
}  # fmt: skip


def attack_signature(
    victim: str, options: "AttackOptions", labels: Sequence[str] = ()
) -> Signature:
    transformations, constraints = RECIPES[options.preset].parts(options.kinds)
    guards = [guard for part in transformations for guard in part.guards(labels)]
    guards += [*(constraint.name for constraint in constraints), Similarity.name]
    return Signature(victim, options.signature(), guards="+".join(dict.fromkeys(guards)))


class Attacker:
    """A recipe's parts, made for one text. Their models load here, before the clock starts."""

    def __init__(self, setup: Setup) -> None:
        from core.models.hardware import choose_device

        setup.device, self.recipe = choose_device(setup.device), RECIPES[setup.options.preset]
        transformations, constraints = self.recipe.parts(setup.options.kinds)
        self.transformations = {part.kind: part(setup) for part in transformations}
        self.similarity = Similarity(setup)
        self.constraints = [part(setup) for part in constraints]
        self._edits: dict[tuple[Span, str], list[Edit]] = {}
        setup.meter.start_clock()

    def may_change(self, word: Span) -> bool:
        return any(part.may_change(word) for part in self.transformations.values())

    def edits(self, word: Span, kind: str | None = None) -> list[Edit]:
        """Of one kind, or of all."""
        if kind is None:
            return [edit for each in self.transformations for edit in self.edits(word, each)]
        if (word, kind) not in self._edits:
            self._edits[word, kind] = _decent(self.transformations[kind].edits(word))
        return self._edits[word, kind]

    def text_edits(self) -> list[Edit]:
        return _decent([e for part in self.transformations.values() for e in part.text_edits()])

    def go_together(self, edits: Sequence[Edit]) -> bool:
        """It runs no model."""
        return not any(_clash(*pair) for pair in combinations(edits, 2)) and all(
            part.allows([edit for edit in edits if edit.kind == kind])
            for kind, part in self.transformations.items()
        )

    def risky(self, edits: Sequence[Edit]) -> list[Edit]:
        """Those that could change the meaning."""
        safe = {kind for kind, part in self.transformations.items() if not part.risks_meaning}
        return [edit for edit in edits if edit.kind not in safe]

    def allows(self, edits: Sequence[Edit]) -> bool:
        return (
            self.go_together(edits)
            and all(constraint.holds(self.risky(edits)) for constraint in self.constraints)
            and self.similarity.holds(edits)
        )

    def passes_screening(self, edit: Edit) -> bool:
        return all(part.holds(self.risky([edit])) for part in self.constraints if part.screens)


def _decent(edits: Sequence[Edit]) -> list[Edit]:
    return [edit for edit in edits if not is_offensive(edit.new)]


def _clash(first: Edit, second: Edit) -> bool:
    ours, theirs = Span(first.start, first.end), Span(second.start, second.end)
    # An added sentence relies on the stop before it.
    is_joint = {first.kind, second.kind} == {"sentence", "punctuation"} and first.end == second.end
    return ours == theirs or ours.overlaps(theirs) or is_joint
