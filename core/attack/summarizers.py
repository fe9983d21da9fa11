"""Attacking a summarizer: changing a few words of a document so that its summary changes most."""

import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby, islice

from core.attack.base_victim import refusal_reason
from core.attack.goal import Goal
from core.attack.kind_search import random_edits
from core.attack.meter import LimitReached
from core.attack.options import AttackOptions, attack_signature, build_attacker
from core.attack.recipes import RECIPES
from core.attack.results import Outcome, SummarizerAttack, count_words
from core.attack.settings import AttackSettings
from core.attack.summary_changes import describe_change
from core.errors import FunctionFailed, StopCheck, stoppable
from core.metrics.rouge import rouge
from core.models.language_model import RequestFailed
from core.models.names import ModelName
from core.summarize.loading import load_summarizer
from core.summarize.summarizer import Summarizer, SummaryOptions
from core.text.alignment import align
from core.text.cleaning import one_line, require_text
from core.text.edits import Edit, apply_edits
from core.text.spans import Span, words

# The attack is on the model itself: checking each query would nearly double its time and memory.
ONE_WINDOW = SummaryOptions(long_documents="cut", keep_to_source=False, prefer_supported=False)

_USUAL_EDITS = 5
_USUAL_TRIALS = 20
_SUBSTITUTES_A_WORD = 3
_TRIALS_A_WORD = 2
_REPEATS = 2
_ECHO = 0.8  # the share of a text's words that a summary repeats
_GENERATIONS_AFTER_TRIALS = 3  # two sets of edits, and the control


def attack_summarizer(
    document: str,
    victim: ModelName | Summarizer,
    options: AttackOptions | None = None,
    *,
    reference: str | None = None,
    protect: Sequence[tuple[int, int]] = (),
    device: str = "auto",
    on_progress: Callable[[SummarizerAttack], None] | None = None,
    should_stop: StopCheck | None = None,
) -> SummarizerAttack:
    """Change a few words of a document so that its summary loses ROUGE-1.

    `victim` is as in `load_summarizer`. ROUGE is against `reference`, or else against the original
    summary. The other arguments and the errors are those of `attack_classifier`.

    Returns:
        The edits, and the summaries before them, after them and after as many random edits.
    """
    options, text = options or AttackOptions(), require_text(document, "document")
    victim = exact = load_summarizer(victim, device=device).for_document(text)
    # Rounding alone can change a summary, and that would pass for the attack's work.
    if victim.model and victim.model.hardware.precision != "fp32":
        exact = load_summarizer(victim.ref, precision="fp32", device=victim.model.hardware.device)
    options = options.for_language_of(document)
    if victim.language_model:
        victim.language_model.announce(most_queries(options))
    start = SummarizerAttack(
        text=document,
        reference=reference if reference and reference.strip() else None,
        words=count_words(text),
        signature=attack_signature(victim.signature(ONE_WINDOW).of_victim(), options),
    )
    attacker = build_attacker(document, options, device, "summarize")
    goal = RougeDrop(attacker, start, protect, on_progress)
    goal.victim, goal.exact = victim, exact
    with stoppable(should_stop):
        return goal.pursue(goal.search, RECIPES[options.preset].advice)


def most_queries(options: AttackSettings) -> int:
    return options.max_queries or 2 + _USUAL_TRIALS + _GENERATIONS_AFTER_TRIALS


class RougeDrop(Goal[SummarizerAttack]):
    """Ranks edits by how unlikely they make the original summary, then summarizes again."""

    victim: Summarizer
    exact: Summarizer  # the same in fp32
    _prompt_characters = 0  # set if a prompted victim read only part of the text
    _words: frozenset[Span]  # that may change

    @property
    def succeeded(self) -> bool:
        return self._is_success(self.result.drop or 0, self.result.change)

    def _is_success(self, drop: float, change: str | None) -> bool:
        """Return whether the drop is enough. A summary that only copies edits does not count."""
        return drop > 0 and drop >= (self.result.needed_drop or 0) and change != "copied"

    @property
    def _repeats(self) -> int:
        """The number of extra summaries of each text, which a victim that samples needs."""
        model = self.victim.language_model
        return _REPEATS if model and model.samples else 0

    def search(self) -> Outcome:
        """Summarize the original, try the strongest edits, then try as many random ones."""
        summary = self._summarize([])
        score = self._rouge(summary, summary)
        self.report(summary=summary, adversarial_summary=summary, rouge=score, drop=0.0)
        # What a victim loses by chance, on the same text, is not the attack's work.
        by_chance = max([0, *(self._drop(self._summarize([])) for _ in range(self._repeats))])
        self.report(needed_drop=self.options.min_drop * score + by_chance)
        if score == 0:
            return "skipped", "The summary scores 0 already, so there is nothing to attack."
        text_words = Counter(words(self.text))
        if (text_words & Counter(words(summary))).total() >= _ECHO * text_words.total():
            return "skipped", "The summary repeats the text, so any edit would change it."
        self._words = frozenset(self.find_targets(self._characters_read()))
        targets = sorted(self._words | {Span(edit.start, edit.end) for edit in self.loose_edits})
        most = min(self.attacker.most_edits, self.options.max_edits or _USUAL_EDITS)
        searches = RECIPES[self.options.preset].search is not random_edits
        pool = self._rank(targets, summary) if searches else self._random_edits(targets, "attack ")
        edits = self._compatible(pool, most)
        if not edits:
            return "failed", "No edit that the guards allow makes the summary less likely."
        # More edits do not always change a summary more, so half of them are tried too.
        for count in sorted({len(edits), (len(edits) + 1) // 2} if searches else {len(edits)}):
            with self._skipping_refusal():
                self._confirm(edits[:count])
        if not self.result.edits:  # The victim refused every set of edits, so nothing was measured.
            raise RequestFailed(self.result.refusals[-1])
        with self._skipping_refusal():
            self._control(targets)
        if self.succeeded:
            return "success", ""
        if self.result.change == "copied":
            return "failed", self.result.change_in_words
        drop, needed = self.result.drop, self.result.needed_drop
        return "failed", f"ROUGE-1 fell by {drop:.1f}, short of the {needed:.1f} that is needed."

    @contextmanager
    def _skipping_refusal(self) -> Iterator[None]:
        try:
            yield
        except (FunctionFailed, RequestFailed) as failure:
            refusals = (*self.result.refusals, refusal_reason(failure))
            self.result = replace(self.result, refusals=refusals)

    def _rank(self, targets: Sequence[Span], summary: str) -> list[Edit]:
        """Return the single edits that lower the summary's likelihood, the strongest first."""
        left = most_queries(self.options) - self.meter.queries
        trials = left - 1 - _GENERATIONS_AFTER_TRIALS - 2 * self._repeats
        if trials < 1:
            raise LimitReached("budget", "The query budget is too small to rank and confirm edits.")
        baseline = self._likelihood([], summary)
        drops: dict[Edit, float] = {}
        for word in _near_summary(targets, self.text, summary):
            tried = Counter(edit.kind for edit in drops)
            rarest_first = sorted(self._edits_of(word), key=lambda edit: tried[edit.kind])
            fluent = filter(self.attacker.passes_screening, rarest_first)
            for edit in islice(fluent, _TRIALS_A_WORD):
                if len(drops) < trials and edit not in drops:
                    drops[edit] = 0.0
                    with self._skipping_refusal():
                        drops[edit] = baseline - self._likelihood([edit], summary)
                    by_drop = sorted(drops.items(), key=lambda pair: pair[1])
                    self.report(importance={Span(e.start, e.end): drop for e, drop in by_drop})
            # Under a time limit, half is saved for writing the summaries.
            if len(drops) == trials or self.meter.seconds > (self.options.time_limit or 1e9) / 2:
                break
        return sorted((edit for edit in drops if drops[edit] > 0), key=lambda edit: -drops[edit])

    def _compatible(self, candidates: Iterable[Edit], count: int) -> list[Edit]:
        """Return the first `count` candidates that pass the constraints together."""
        edits: list[Edit] = []
        for edit in candidates:
            if self.attacker.allows([*edits, edit]):
                edits.append(edit)
            if len(edits) == count:
                break
        return edits

    def _confirm(self, edits: Sequence[Edit]) -> None:
        """Summarize the edited text, and keep the edits if they beat the result so far."""
        summary = min((self._summarize(edits) for _ in range(1 + self._repeats)), key=self._drop)
        drop, similarity = self._drop(summary), self.attacker.similarity.cosine(edits)
        change, in_words = describe_change(self.text, edits, self.result.summary or "", summary)
        best = self.succeeded, self.result.drop or 0
        if not self.result.edits or (self._is_success(drop, change), drop) > best:
            figures = {"edits": tuple(sorted(edits)), "similarity": similarity, "drop": drop}
            texts = {"adversarial_summary": summary, "change": change, "change_in_words": in_words}
            self.report(**figures, **texts)

    def _control(self, targets: Sequence[Span]) -> None:
        """Record the drop that as many random edits cause."""
        edits = self._compatible(self._random_edits(targets), len(self.result.edits))
        summary = self._summarize(edits)
        drop = self._drop(summary)
        self.report(control_edits=tuple(sorted(edits)), control_summary=summary, control_drop=drop)

    def _random_edits(self, targets: Sequence[Span], salt: str = "") -> Iterator[Edit]:
        rng = random.Random(f"{salt}{self.options.seed} {self.text!a}")
        shuffled = (self._edits_of(word) for word in rng.sample(targets, len(targets)))
        return (edit for choices in shuffled for edit in rng.sample(choices, len(choices)))

    def _edits_of(self, target: Span) -> list[Edit]:
        """Return the first few edits of each kind at a target span."""
        candidates = [edit for edit in self.loose_edits if (edit.start, edit.end) == target]
        candidates += self.attacker.edits(target) if target in self._words else ()
        by_kind = groupby(candidates, lambda edit: edit.kind)
        return [edit for _, edits in by_kind for edit in islice(edits, _SUBSTITUTES_A_WORD)]

    def _summarize(self, edits: Sequence[Edit]) -> str:
        self.meter.step(queries=1)
        summary = self.exact.summarize(apply_edits(self.text, edits), ONE_WINDOW)
        self.result = replace(self.result, usage=self.result.usage + summary.usage)
        model = self.victim.language_model
        if model and not edits and summary.reading == "cut":
            self._prompt_characters = len("".join(model.split(self.text)[: summary.read_tokens]))
        return summary.text

    def _likelihood(self, edits: Sequence[Edit], summary: str) -> float:
        """Return the summary's log-probability after the edits or, lacking that, ROUGE-1."""
        if (model := self.victim.model) is None:
            return rouge(self._summarize(edits), summary, ("rouge1",))["rouge1"]
        self.meter.step(queries=1)
        source = model.source(model.encode(one_line(apply_edits(self.text, edits))))
        (log_probs,) = model.log_probs(source, [model.target(summary)])
        return log_probs[model.forced_tokens :].sum().item()

    def _characters_read(self) -> int:
        if (model := self.victim.model) is None:
            return self._prompt_characters or len(self.text)

        def overflows(end: int) -> bool:
            return len(model.encode(one_line(self.text[: end + 1]))) > model.capacity

        return bisect_left(range(len(self.text)), True, key=overflows)

    def _rouge(self, summary: str, original: str) -> float:
        return rouge(summary, self.result.reference or original, ("rouge1",))["rouge1"]

    def _drop(self, summary: str) -> float:
        return (self.result.rouge or 0) - self._rouge(summary, self.result.summary or "")


def _near_summary(targets: Sequence[Span], text: str, summary: str) -> list[Span]:
    """Sort the targets by their distance from the passages that the summary copied."""
    copies = [mark.source for mark in align(summary, text) if mark.source]
    used = set(words(summary))

    def distance(word: Span) -> tuple[int, bool]:
        gaps = (max(0, copy.start - word.end, word.start - copy.end) for copy in copies)
        return min(gaps, default=0), word.of(text).lower() not in used

    return sorted(targets, key=distance)
