"""The edits that a recipe offers for one text, and which of them it allows together."""

from collections.abc import Sequence
from itertools import combinations

from core.attack.constraints import Constraint, Similarity
from core.attack.settings import Setup
from core.attack.transformations import Transformation
from core.text.edits import Edit
from core.text.lexicon import is_offensive
from core.text.spans import Span


class Attacker:
    """A recipe's parts, made for one text. Their models load here, before the clock starts."""

    def __init__(
        self,
        setup: Setup,
        transformations: Sequence[type[Transformation]],
        constraints: Sequence[type[Constraint]],
        most_edits: int,
    ) -> None:
        self.setup, self.most_edits = setup, most_edits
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
