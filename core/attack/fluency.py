"""Whether a substitute reads as naturally as the word that it replaces, and in the same sense."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from core.attack.constraints import Constraint
from core.attack.settings import AttackSetup
from core.text.edits import Edit
from core.text.spans import Span, surroundings, tokens_in

# Chosen on 294 model-labelled substitutions in MR's training sentences.
_LARGEST_LOSS = 6.0  # in log-probability
_LOWEST_WORD_COSINE = 0.65
_LOWEST_CONTEXT_COSINE = 0.94
_REACH = 90  # characters on each side


class Fluency(Constraint):
    name, settings, screens = "fluency", ("fluency_model",), True

    def __init__(self, setup: AttackSetup) -> None:
        from core.models.causal_lm import load_causal_lm
        from core.models.masked_lm import load_masked_lm

        super().__init__(setup)
        # Cached, since an original passage is compared with each of its word's substitutes.
        self._states = cache(load_masked_lm(self.options.masked_lm, setup.hardware).states)
        self._log_prob = cache(load_causal_lm(self.options.fluency_model, setup.hardware).log_prob)
        self._verdicts: dict[Edit, bool] = {}

    def holds(self, edits: Sequence[Edit]) -> bool:
        self._verdicts |= {edit: self._judge(edit) for edit in edits if edit not in self._verdicts}
        return all(self._verdicts[edit] for edit in edits)

    def _judge(self, edit: Edit) -> bool:
        """Return whether the new word keeps the old one's sense, and is about as likely."""
        from torch import cosine_similarity

        near = surroundings(self.text, Span(edit.start, edit.end), _REACH)
        before, after = self.text[near.start : edit.start], self.text[edit.end : near.end]
        self.meter.step()
        (old_word, old_rest), (new_word, new_rest) = (
            self._hidden_states(before, word, after) for word in (edit.old, edit.new)
        )
        if old_rest.shape != new_rest.shape:
            return False
        # A word of another sense or construction changes how its neighbours are read.
        if (cosine_similarity(old_rest, new_rest) < _LOWEST_CONTEXT_COSINE).any():
            return False
        if not cosine_similarity(old_word, new_word, 0) >= _LOWEST_WORD_COSINE:
            return False
        self.meter.step()
        old, new = (self._log_prob(before + word + after) for word in (edit.old, edit.new))
        return old - new <= _LARGEST_LOSS

    def _hidden_states(self, before: str, word: str, after: str) -> tuple[Any, Any]:
        """Return the masked LM's mean state of the word, and the other tokens' states."""
        states, offsets = self._states(before + word + after)
        in_word = tokens_in(offsets, len(before), len(before) + len(word))
        return states[in_word].mean(0), states[[n for n in range(len(states)) if n not in in_word]]
