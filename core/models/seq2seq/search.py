"""Beam search and diverse beam search (Vijayakumar et al., 2016), which is the general case.

With one group it picks the same tokens as transformers' `generate`.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from core.errors import ModelError, check_stop
from core.models.seq2seq.decoders import BeamStep, Decoder
from core.models.seq2seq.rules import SearchRules, allowed_log_probs, forced_tokens


class Hypothesis(NamedTuple):
    tokens: list[int]  # from the start token on
    score: float
    parent: int = 0  # its prefix's row in the last step


# Takes a document's best beam so far, and how many of its tokens no later step can change.
OnStep = Callable[[list[int], int], None]


class _Group:
    """One beam search. Scores add up in float32, so that near-ties fall as in transformers."""

    def __init__(self, rules: SearchRules) -> None:
        self.rules = rules
        self.live = [Hypothesis([rules.start_token], 0.0)]
        self.finished: list[Hypothesis] = []

    def advance(self, first_row: int, tokens: np.ndarray, log_probs: np.ndarray) -> None:
        """Extend the live beams, given each one's likeliest next tokens as [beams, options]."""
        rules = self.rules
        length = len(self.live[0].tokens)  # tokens written, once this step is done
        totals = log_probs + np.array([[beam.score] for beam in self.live], dtype=np.float32)
        extended: list[Hypothesis] = []
        for rank, index in enumerate(np.argsort(-totals, axis=None, kind="stable").tolist()):
            row, option = divmod(index, totals.shape[1])
            token, total = int(tokens[row, option]), float(totals[row, option])
            if total == -math.inf or len(extended) == rules.beams:
                break
            sequence = [*self.live[row].tokens, token]
            if token not in rules.end_tokens and len(sequence) < rules.max_length:
                extended.append(Hypothesis(sequence, total, first_row + row))
            elif rank < rules.beams:
                self.finished.append(Hypothesis(sequence, self._normalise(total, length)))
        self.finished = sorted(self.finished, key=lambda done: -done.score)[: rules.beams]
        self.live = extended if extended and self._may_improve(extended[0], length) else []

    def _may_improve(self, best: Hypothesis, length: int) -> bool:
        rules = self.rules
        if len(self.finished) < rules.beams:
            return True
        if rules.early_stopping is True or rules.beams == 1:
            return False
        if rules.early_stopping == "never" and rules.length_penalty > 0:
            length = rules.max_length - 1
        return self._normalise(best.score, length) > self.finished[-1].score

    def _normalise(self, total: float, length: int) -> float:
        return float(np.float32(total) / np.float32(length**self.rules.length_penalty))


class _DocumentSearch:
    def __init__(self, rules: SearchRules) -> None:
        self.rules = rules
        self.groups = [_Group(rules) for _ in range(rules.groups)]

    @property
    def live(self) -> list[Hypothesis]:
        return [beam for group in self.groups for beam in group.live]

    def best_so_far(self) -> tuple[list[int], int]:
        finished = [done for group in self.groups for done in group.finished]
        beams = [beam.tokens for beam in (*self.live, *finished)]
        shared = takewhile(lambda tokens: len(set(tokens)) == 1, zip(*beams, strict=False))
        return beams[0] if beams else [], len(list(shared))

    def advance(self, tokens: np.ndarray, log_probs: np.ndarray) -> None:
        """Extend every group, given each live beam's likeliest next tokens as [beams, options]."""
        rules = self.rules
        if forced := forced_tokens(len(self.live[0].tokens), rules):
            tokens = np.tile(forced, (len(tokens), 1))
            log_probs = np.zeros(tokens.shape, dtype=np.float32)
        chosen: Counter[int] = Counter()
        first_row = 0
        for group in self.groups:
            if not group.live:
                continue
            rows = slice(first_row, first_row + len(group.live))
            uses = [[chosen.get(token, 0) for token in row] for row in tokens[rows].tolist()]
            penalty = np.array(uses, dtype=np.float32) * np.float32(rules.diversity_penalty)
            group.advance(first_row, tokens[rows], log_probs[rows] - penalty)
            chosen.update(beam.tokens[-1] for beam in group.live)
            first_row = rows.stop


def search(
    decoder: Decoder,
    rules: Sequence[SearchRules],
    should_stop: Callable[[], bool] | None = None,
    on_step: OnStep | None = None,
) -> list[list[Hypothesis]]:
    """Return each document's finished hypotheses, by group and best first.

    Each document has its own rules. The host waits for the device once a step.
    """
    # Enough to fill a group even if every end token and every earlier choice is among them.
    options = max(r.beams * r.groups + len(r.end_tokens) for r in rules)
    documents = [_DocumentSearch(document_rules) for document_rules in rules]
    while steps := [
        BeamStep(number, [beam.parent for beam in live], [beam.tokens[-1] for beam in live])
        for number, document in enumerate(documents)
        if (live := document.live)
    ]:
        check_stop(should_stop)
        prefixes = [beam.tokens for document in documents for beam in document.live]
        row_rules = [rules[step.document] for step in steps for _ in step.tokens]
        scores = allowed_log_probs(decoder.step(steps), prefixes, row_rules)
        log_probs, tokens = (p.cpu().numpy() for p in scores.topk(min(options, scores.shape[1])))
        if np.isnan(log_probs).any():
            raise ModelError("The model's scores are not numbers (NaN): its weights are damaged.")
        rows = slice(0, 0)
        for step in steps:
            rows = slice(rows.stop, rows.stop + len(step.tokens))
            documents[step.document].advance(tokens[rows], log_probs[rows])
            if on_step:
                on_step(*documents[step.document].best_so_far())
    return [[done for group in d.groups for done in group.finished] for d in documents]
