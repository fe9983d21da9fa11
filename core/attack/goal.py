"""A goal says what counts as success, and makes every query of the victim."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from core.attack.constraints import protected_spans, target_words
from core.attack.meter import LimitReached, Setup
from core.attack.recipes import Attacker
from core.attack.results import Attack, Outcome
from core.text.spans import Span

Result = TypeVar("Result", bound=Attack)


class Goal(ABC, Generic[Result]):
    """`result` is always the best so far, and `on_progress` sees each change to it."""

    def __init__(
        self,
        setup: Setup,
        result: Result,
        protect: Sequence[tuple[int, int]],
        on_progress: Callable[[Result], None] | None,
    ) -> None:
        self.setup, self.result, self.on_progress = setup, result, on_progress
        self.text, self.options, self.meter = setup.text, setup.options, setup.meter
        self._protected = protected_spans(self.text, self.options.protect, protect)
        self.attacker = Attacker(setup)

    @property
    def succeeded(self) -> bool:
        """Whether the best so far would be a success if a limit ended the search now."""
        return False

    @abstractmethod
    def search(self) -> Outcome: ...

    def pursue(self) -> Result:
        try:
            status, reason = self.search()
        except LimitReached as limit:
            status, reason = "success" if self.succeeded else limit.status, str(limit)
        return self.report(status=status, reason=reason)

    def changeable_words(self, characters_read: int) -> list[Span]:
        words = target_words(self.text, characters_read, self._protected)
        return list(filter(self.attacker.may_change, words))

    def report(self, **changes: Any) -> Result:
        spent = {"queries": self.meter.queries, "seconds": self.meter.seconds}
        self.result = replace(self.result, **{**changes, **spent})
        if self.on_progress:
            self.on_progress(self.result)
        return self.result
