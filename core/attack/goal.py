"""A goal says what counts as success, and makes every query of the victim."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from core.attack.attacker import Attacker
from core.attack.constraints import protected_spans, target_words
from core.attack.meter import LimitReached
from core.attack.results import Attack, Outcome
from core.signature import Signature
from core.text.edits import Edit
from core.text.spans import Span

AttackResult = TypeVar("AttackResult", bound=Attack)


class Goal(ABC, Generic[AttackResult]):
    """Runs a search. `result` is the best attack so far, and `on_progress` gets each update."""

    def __init__(
        self,
        attacker: Attacker,
        result: AttackResult,
        protect: Sequence[tuple[int, int]],
        on_progress: Callable[[AttackResult], None] | None,
    ) -> None:
        self.attacker, self.result, self.on_progress = attacker, result, on_progress
        setup = attacker.setup
        self.text, self.options, self.meter = setup.text, setup.options, setup.meter
        setup.protected = protected_spans(self.text, self.options.protect, protect)
        self.loose_edits: list[Edit] = []  # those that target no single word

    @property
    @abstractmethod
    def succeeded(self) -> bool:
        """Whether the best result so far would be a success if the search ended now."""

    def pursue(self, search: Callable[[], Outcome], advice: str) -> AttackResult:
        """Run `search` and return the result. `advice` is added to the reason of a failure."""
        try:
            status, reason = search()
        except LimitReached as limit:
            status, reason = "success" if self.succeeded else limit.status, str(limit)
        if status == "failed":
            reason = f"{reason} {advice}"
        return self.report(status=status, reason=reason)

    def find_targets(self, characters_read: int) -> list[Span]:
        """Return the words that may change, and store the other edits in `loose_edits`."""
        self.loose_edits = self._text_edits(characters_read)
        words = target_words(self.text, characters_read, self.attacker.setup.protected)
        return list(filter(self.attacker.may_change, words))

    def _text_edits(self, characters_read: int) -> list[Edit]:
        """Return the text-level edits that the victim would read and that are not protected."""
        unread = self.text[characters_read:].strip()
        return [
            edit
            for edit in self.attacker.text_edits()
            if not (unread and edit.end > characters_read)
            and not any(
                span.overlaps(Span(edit.start, edit.end)) for span in self.attacker.setup.protected
            )
        ]

    def draw(
        self, words: Sequence[Span], count: int, kinds: Sequence[str], guarded: bool = False
    ) -> list[Edit]:
        """Return up to `count` compatible edits, each of a random kind at a random position.

        Unless `guarded`, the slow constraints are left for the caller to check.
        """
        allows = self.attacker.allows if guarded else self.attacker.go_together
        rng = random.Random(f"{self.options.seed} {kinds} {self.text!a}")
        streams = [self._shuffled(words, kind, rng) for kind in kinds]
        edits: list[Edit] = []
        while streams and len(edits) < count:
            stream = rng.choice(streams)
            if edit := next((e for e in stream if allows([*edits, e])), None):
                edits.append(edit)
            else:
                streams.remove(stream)
        return edits

    def _shuffled(self, words: Sequence[Span], kind: str, rng: random.Random) -> Iterator[Edit]:
        """Yield all the edits of one kind, in random order."""
        targets: list[Span | Edit] = [*words, *(e for e in self.loose_edits if e.kind == kind)]
        for target in rng.sample(targets, len(targets)):
            edits = [target] if isinstance(target, Edit) else self.attacker.edits(target, kind)
            yield from rng.sample(edits, len(edits))

    def report(self, **changes: Any) -> AttackResult:
        """Update and return `result`. Without a `status`, it gets that of stopping now."""
        spent = {"queries": self.meter.queries, "seconds": self.meter.seconds}
        self.result = replace(self.result, **{**changes, **spent})
        if self.result.usage.sampled_replies:
            signature = Signature(self.result.signature, "sampled")
            self.result = replace(self.result, signature=signature)
        if "status" not in changes:
            self.result = replace(self.result, status="success" if self.succeeded else "stopped")
        if self.on_progress:
            self.on_progress(self.result)
        return self.result
