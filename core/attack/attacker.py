"""The edits that a recipe offers for one text, and which of them it allows together."""

from collections.abc import Sequence
from itertools import combinations

from core.attack.constraints import Constraint, Similarity
from core.attack.settings import AttackSetup
from core.attack.transformations import Transformation
from core.text.edits import Edit
from core.text.lexicon import is_offensive
from core.text.spans import Span


class Attacker:
    """Holds a recipe's transformations and constraints for one text, with their models loaded."""

    def __init__(
        self,
        setup: AttackSetup,
        transformations: Sequence[type[Transformation]],
        constraints: Sequence[type[Constraint]],
        most_edits: int,
    ) -> None:
        self.setup, self.most_edits = setup, most_edits
        self.transformations = {part.kind: part(setup) for part in transformations}
        self.similarity = Similarity(setup)
        self.constraints = [part(setup) for part in constraints]
        self._edits: dict[tuple[Span, str], list[Edit]] = {}
        setup.meter.start_clock()  # Loading the models does not count as the attack's time.

    def may_change(self, word: Span) -> bool:
        return any(part.may_change(word) for part in self.transformations.values())

    def edits(self, word: Span, kind: str | None = None) -> list[Edit]:
        """Return the candidate edits of a word, of one `kind` or else of every kind."""
        if kind is None:
            return [edit for each in self.transformations for edit in self.edits(word, each)]
        if (word, kind) not in self._edits:
            self._edits[word, kind] = _inoffensive(self.transformations[kind].edits(word))
        return self._edits[word, kind]

    def revisions(self, edit: Edit) -> list[Edit]:
        return _inoffensive(self.transformations[edit.kind].revisions(edit))

    def text_edits(self) -> list[Edit]:
        """Return the edits that target no single word, such as an added sentence."""
        return _inoffensive(
            [e for part in self.transformations.values() for e in part.text_edits()]
        )

    def go_together(self, edits: Sequence[Edit]) -> bool:
        """Return whether the edits can all be made at once, by rules that need no model."""
        return not any(_clash(*pair) for pair in combinations(edits, 2)) and all(
            part.allows([edit for edit in edits if edit.kind == kind])
            for kind, part in self.transformations.items()
        )

    def risky(self, edits: Sequence[Edit]) -> list[Edit]:
        """Return the edits whose kind could change the text's meaning."""
        safe = {kind for kind, part in self.transformations.items() if not part.risks_meaning}
        return [edit for edit in edits if edit.kind not in safe]

    def allows(self, edits: Sequence[Edit]) -> bool:
        """Return whether the edits fit together and pass every constraint."""
        return (
            self.go_together(edits)
            and all(constraint.holds(self.risky(edits)) for constraint in self.constraints)
            and self.similarity.holds(edits)
        )

    def passes_screening(self, edit: Edit) -> bool:
        """Return whether one edit passes the constraints that are cheap to check."""
        return all(part.holds(self.risky([edit])) for part in self.constraints if part.screens)


def _inoffensive(edits: Sequence[Edit]) -> list[Edit]:
    return [edit for edit in edits if not is_offensive(edit.new)]


def _clash(first: Edit, second: Edit) -> bool:
    first_span, second_span = Span(first.start, first.end), Span(second.start, second.end)
    # Each of these kinds relies on the last stop, or may change it.
    kinds = {first.kind, second.kind} & {"sentence", "punctuation", "rewording"}
    share_a_stop = len(kinds) == 2 and first.end == second.end
    return first_span == second_span or first_span.overlaps(second_span) or share_a_stop
