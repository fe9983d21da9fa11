"""Attacking a classifier: changing a few words until its label flips."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from core.attack.constraints import count_words
from core.attack.goal import Goal
from core.attack.meter import Meter, Setup
from core.attack.options import AttackOptions
from core.attack.recipes import attack_signature
from core.attack.results import ClassifierAttack, Outcome
from core.attack.victims import Context, Victim, load_victim, refuse_single_text
from core.errors import StopCheck, stoppable
from core.models.language_model import Verdict
from core.models.names import ModelName
from core.text.cleaning import require_text
from core.text.edits import Edit, apply_edits
from core.text.labels import find_label, require_label
from core.text.spans import Span

_REMOTE_QUERIES = 200


def attack_classifier(
    text: str,
    victim: ModelName | Victim,
    options: AttackOptions | None = None,
    *,
    label: str | int | None = None,
    text_pair: str | None = None,
    protect: Sequence[tuple[int, int]] = (),
    device: str = "auto",
    on_progress: Callable[[ClassifierAttack], None] | None = None,
    should_stop: StopCheck | None = None,
) -> ClassifierAttack:
    """Change a few words of a text so that a classifier changes its answer.

    Args:
        victim: As in `load_victim`, or what that returns.
        label: The true label. Without it, the victim's first answer is attacked.
        text_pair: The second text of a pair.
        protect: Character spans of the attacked text that must not change.
        on_progress: Gets the best result so far, whenever that changes.
        should_stop: Asked before each step. Once it returns true, `Stopped` is raised.

    Returns:
        The edits and the probabilities. `status` says whether the label flipped.

    Raises:
        InputError: A text is empty, or `label` is not the victim's.
        ModelError: The victim or one of the attack's models cannot be loaded or run.
    """
    options, context = options or AttackOptions(), Context()
    require_text(text)
    if text_pair is not None:
        require_text(text_pair, "second text")
        text, other = (text_pair, text) if options.side == "hypothesis" else (text, text_pair)
        context = Context(other, options.side)
    victim = load_victim(victim, device=device)
    if text_pair is None:
        refuse_single_text(victim)
    options = with_budget(options, victim)
    if victim.language_model:
        victim.language_model.announce(options.max_queries or 0)
    start = ClassifierAttack(
        text=text, context=context.other, side=context.side, words=count_words(text),
        label=None if label is None else str(label),
        signature=attack_signature(victim.signature, options, victim.labels),
    )  # fmt: skip
    task: Literal["classify", "pair"] = "classify" if text_pair is None else "pair"
    setup = Setup(text, options, Meter(options), device, task=task)
    goal = LabelFlip(setup, start, protect, on_progress)
    goal.victim, goal.context = victim, context
    with stoppable(should_stop):
        return goal.pursue()


def with_budget(options: AttackOptions, victim: Victim) -> AttackOptions:
    """A long text can take thousands of queries, so a remote victim always has a budget."""
    if victim.ref.is_remote and not options.max_queries:
        return replace(options, max_queries=_REMOTE_QUERIES)
    return options


class LabelFlip(Goal[ClassifierAttack]):
    """The victim must find another label likelier than the true one."""

    victim: Victim
    context: Context
    label: str
    current: Verdict  # of the text as edited so far

    @property
    def succeeded(self) -> bool:
        return bool(self.result.edits) and self.is_flipped(self.current)

    def search(self) -> Outcome:
        self.current = self.confirm([])
        first, given = self.current.probabilities, self.result.label
        labels = list(first)  # a function's are known only now
        is_open = len(labels) < 2  # it gives only a label, and nobody has listed its classes
        if given is not None and not (is_open and find_label(given, labels) is None):
            given = labels[require_label(given, labels)]
        self.setup.labels = labels = [] if is_open else labels
        self.label = given or self.current.label or ""
        signature = attack_signature(self.victim.signature, self.options, labels)
        self.report(label=self.label or None, before=first, after=first, signature=signature)
        if (reply := self.current.unlabelled_reply) is not None:
            return "skipped", f"The victim's reply names no label: {reply[:200]!r}."
        if self.is_flipped(self.current):
            return "skipped", "The victim is already wrong, so there is nothing to attack."
        words = self.find_targets(self.victim.characters_read(self.text, self.context))
        if not words and not self.loose_edits:
            return "failed", "No word may change: all are stop words, protected or guarded."
        recipe = self.attacker.recipe
        return (recipe.search if self.current.is_graded else recipe.label_only_search)(self, words)

    def rank(self, words: Sequence[Span], deletes: bool = False) -> list[Span]:
        """By how far masking or deleting each lowers the label. It takes half a budget at most."""
        importance: dict[Span, float] = {}
        size = self.victim.batch_size(self.text)
        for batch in self.meter.batches(words[: self.meter.left // 2], size):
            if deletes:
                texts = [self.text[: word.start] + self.text[word.end :] for word in batch]
                verdicts = self._counted(self.victim.query(texts, self.context, False))
            else:
                verdicts = self._counted(self.victim.query_masked(self.text, batch, self.context))
            drops = [self.log_odds(self.current) - self.log_odds(verdict) for verdict in verdicts]
            importance.update(zip(batch, drops, strict=True))
            self.report(importance=dict(importance))
        return sorted(words, key=lambda word: -importance.get(word, 0))

    def query(self, trials: Sequence[Sequence[Edit]]) -> Iterator[tuple[Sequence[Edit], Verdict]]:
        """Each set of edits with its verdict. A batch is asked only when its turn comes."""
        for batch in self.meter.batches(trials, self.victim.batch_size(self.text)):
            texts = [apply_edits(self.text, edits) for edits in batch]
            yield from zip(
                batch, self._counted(self.victim.query(texts, self.context, False)), strict=True
            )

    def confirm(self, edits: Sequence[Edit]) -> Verdict:
        """The verdict on one text alone, in full precision."""
        self.meter.step(queries=1)
        return self._counted(
            self.victim.query([apply_edits(self.text, edits)], self.context, True)
        )[0]

    def keep(self, edits: Sequence[Edit], verdict: Verdict) -> None:
        similarity, self.current = self.attacker.similarity.cosine(edits), verdict
        self.report(edits=tuple(sorted(edits)), after=verdict.probabilities, similarity=similarity)

    def is_flipped(self, verdict: Verdict) -> bool:
        return max(verdict.probabilities.values(), default=0) > verdict.probabilities.get(
            self.label, 0
        )

    def log_odds(self, verdict: Verdict) -> float:
        if verdict.label is None or (self.current.is_graded and not verdict.is_graded):
            # Such an answer says nothing about how near a flip is.
            return self.log_odds(self.current)
        rest = sum(share for label, share in verdict.probabilities.items() if label != self.label)
        return math.log(verdict.probabilities.get(self.label, 0) + 1e-300) - math.log(rest + 1e-300)

    def _counted(self, verdicts: list[Verdict]) -> list[Verdict]:
        replies = (v.unlabelled_reply for v in verdicts if v.unlabelled_reply is not None)
        self.result = replace(
            self.result, usage=sum((verdict.usage for verdict in verdicts), self.result.usage),
            unlabelled_replies=(*self.result.unlabelled_replies, *replies),
        )  # fmt: skip
        return verdicts
