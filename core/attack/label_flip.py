"""The goal of an attack on a classifier."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from core.attack.base_victim import Context, Refusal, Victim, is_right
from core.attack.goal import Goal
from core.attack.results import ClassifierAttack, Outcome
from core.models.language_model import Verdict
from core.text.edits import Edit, apply_edits
from core.text.labels import find_label, require_label
from core.text.spans import Span

SearchMethod = Callable[["LabelFlip", Sequence[Span]], Outcome]

_REPEATS = 5  # a victim that tosses a coin passes them all once in a thousand times


class LabelFlip(Goal[ClassifierAttack]):
    """Succeeds once the true label is no longer the victim's one likeliest answer."""

    victim: Victim
    context: Context
    label: str
    original: Verdict
    current: Verdict  # of the text as edited so far

    @property
    def succeeded(self) -> bool:
        return bool(self.result.edits) and self.is_flipped(self.current)

    def search(self, method: SearchMethod, sign: Callable[[Sequence[str]], str]) -> Outcome:
        """Classify the original text, and run `method` unless the victim is already wrong.

        `sign` turns labels into a signature. A function's labels are known only from its answer.
        """
        self.original = self.current = self.confirm([])
        before, gold = self.current.probabilities, self.result.label
        labels = list(before)
        is_open = len(labels) < 2  # it gives only a label, and nobody has listed its classes
        if gold is not None and not (is_open and find_label(gold, labels) is None):
            gold = labels[require_label(gold, labels)]
        self.attacker.setup.labels = labels = [] if is_open else labels
        self.label = gold or self.current.label or ""
        self.report(label=self.label or None, before=before, after=before, signature=sign(labels))
        if (reply := self.current.unlabelled_reply) is not None:
            return "skipped", f"The victim's reply names no label: {reply[:200]!r}."
        if self.is_flipped(self.current):
            answer = "undecided" if before.get(self.label) == max(before.values()) else "wrong"
            return "skipped", f"The victim is already {answer}, so there is nothing to attack."
        words = self.find_targets(self.victim.characters_read(self.text, self.context))
        if not words and not self.loose_edits:
            return "failed", "No word may change: all are stop words, protected or guarded."
        return method(self, words)

    def rank(self, words: Sequence[Span], deletes: bool = False) -> list[Span]:
        """Sort words by how far masking or deleting each lowers the true label."""
        importance: dict[Span, float] = {}  # Ranking may use up half of the query budget.
        size = self.victim.batch_size(self.text)
        for batch in self.meter.batches(words[: self.meter.left // 2], size):
            if deletes:
                texts = [self.text[: word.start] + self.text[word.end :] for word in batch]
                verdicts = self._counted(self.victim.query_candidates(texts, self.context, False))
            else:
                verdicts = self._counted(self.victim.query_masked(self.text, batch, self.context))
            drops = [self.log_odds(self.current) - self.log_odds(verdict) for verdict in verdicts]
            importance.update(zip(batch, drops, strict=True))
            self.report(importance=dict(importance))
        return sorted(words, key=lambda word: -importance.get(word, 0))

    def query(self, trials: Sequence[Sequence[Edit]]) -> Iterator[tuple[Sequence[Edit], Verdict]]:
        """Yield each set of edits with its verdict, querying a batch only when it is needed."""
        for batch in self.meter.batches(trials, self.victim.batch_size(self.text)):
            texts = [apply_edits(self.text, edits) for edits in batch]
            verdicts = self._counted(self.victim.query_candidates(texts, self.context, exact=False))
            yield from zip(batch, verdicts, strict=True)

    def confirm(self, edits: Sequence[Edit]) -> Verdict:
        """Return the verdict on the edited text, queried alone and in full precision.

        A victim that samples can flip by chance. Its flip must recur each time that it is asked
        again, while the original stays right. Otherwise the edits count as having changed nothing.
        """
        verdict, model = self._ask(edits), self.victim.language_model
        if edits and model and model.samples and self.is_flipped(verdict):
            for _ in range(_REPEATS):
                if not (self.is_flipped(self._ask(edits)) and is_right(self._ask([]), self.label)):
                    return self.original
        return verdict

    def _ask(self, edits: Sequence[Edit]) -> Verdict:
        self.meter.step(queries=1)
        query = self.victim.query_candidates if edits else self.victim.query
        return self._counted(query([apply_edits(self.text, edits)], self.context, exact=True))[0]

    def keep(self, edits: Sequence[Edit], verdict: Verdict) -> None:
        """Make these edits and their verdict the result so far."""
        similarity, self.current = self.attacker.similarity.cosine(edits), verdict
        self.report(edits=tuple(sorted(edits)), after=verdict.probabilities, similarity=similarity)

    def verify(self, edits: Sequence[Edit]) -> Verdict | None:
        """Return the verdict if the guards allow the edits and their flip is confirmed."""
        if self.attacker.allows(edits) and self.is_flipped(verdict := self.confirm(edits)):
            return verdict
        return None

    def is_flipped(self, verdict: Verdict) -> bool:
        """Return whether the verdict names a wrong label. A reply with no label is no flip."""
        return verdict.label is not None and not is_right(verdict, self.label)

    def log_odds(self, verdict: Verdict) -> float:
        """Return the log-odds of the true label, which an attack tries to lower."""
        if verdict.label is None or (self.original.is_graded and not verdict.is_graded):
            # Such an answer says nothing about how near a flip is.
            return self.log_odds(self.original)
        rest = sum(share for label, share in verdict.probabilities.items() if label != self.label)
        return math.log(verdict.probabilities.get(self.label, 0) + 1e-300) - math.log(rest + 1e-300)

    def _counted(self, verdicts: list[Verdict]) -> list[Verdict]:
        for verdict in verdicts:
            result = replace(self.result, usage=self.result.usage + verdict.usage)
            if isinstance(verdict, Refusal):
                result = replace(result, refusals=(*result.refusals, str(verdict.unlabelled_reply)))
            elif (reply := verdict.unlabelled_reply) is not None:
                result = replace(result, unlabelled_replies=(*result.unlabelled_replies, reply))
            self.result = result
        return verdicts
