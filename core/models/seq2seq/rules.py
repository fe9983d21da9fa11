"""What a search may write: its settings, and the tokens that they forbid or force."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class SearchRules:
    """Lengths count every token of the sequence, the start token too, as transformers does."""

    start_token: int
    end_tokens: tuple[int, ...]
    min_length: int = 0
    max_length: int = 128
    beams: int = 4  # in each group
    groups: int = 1
    diversity_penalty: float = 0.0
    length_penalty: float = 1.0
    early_stopping: bool | str = False
    no_repeat_ngram: int = 0
    repetition_penalty: float = 1.0
    forced_first_token: int | None = None
    forced_last_tokens: tuple[int, ...] = ()
    banned_sequences: tuple[tuple[int, ...], ...] = ()
    repeatable: frozenset[tuple[int, ...]] = frozenset()  # pairs that may end a repeated n-gram


def rules_from_config(config: Any, base: SearchRules | None = None) -> SearchRules:
    """Return the rules of a transformers GenerationConfig, with `base` for what it leaves out."""
    usual = base or SearchRules(getattr(config, "bos_token_id", None) or 0, (), beams=1)

    def setting(name: str, default: Any = None) -> Any:
        value = getattr(config, name, None)
        return default if value is None else value

    def tokens(name: str, default: tuple[int, ...] = ()) -> tuple[int, ...]:
        value = setting(name, default)
        return (value,) if isinstance(value, int) else tuple(value)

    def length(bound: str, default: int) -> int:
        new_tokens = setting(f"{bound}_new_tokens")
        return setting(f"{bound}_length", default) if new_tokens is None else new_tokens + 1

    end_tokens = tokens("eos_token_id", usual.end_tokens)
    banned = [*map(tuple, setting("bad_words_ids", usual.banned_sequences))]
    banned += zip(tokens("suppress_tokens"))
    return SearchRules(
        start_token=setting("decoder_start_token_id", usual.start_token),
        end_tokens=end_tokens,
        min_length=length("min", usual.min_length),
        max_length=length("max", usual.max_length),
        beams=setting("num_beams", usual.beams),
        length_penalty=setting("length_penalty", usual.length_penalty),
        early_stopping=setting("early_stopping", usual.early_stopping),
        no_repeat_ngram=setting("no_repeat_ngram_size", usual.no_repeat_ngram),
        repetition_penalty=setting("repetition_penalty", usual.repetition_penalty),
        forced_first_token=setting("forced_bos_token_id", usual.forced_first_token),
        forced_last_tokens=tokens("forced_eos_token_id", usual.forced_last_tokens),
        banned_sequences=tuple(words for words in banned if words not in zip(end_tokens)),
    )


def allowed_log_probs(
    logits: Tensor, prefixes: Sequence[list[int]], rules: Sequence[SearchRules]
) -> Tensor:
    """Return log-probabilities [rows, vocabulary], with minus infinity for banned tokens.

    Each row has a prefix and rules. All the prefixes are of one length.
    """
    # transformers penalises repeats in the logits when greedy, else in the log-probabilities.
    greedy = [r.repetition_penalty if r.beams * r.groups == 1 else 1.0 for r in rules]
    beamed = [r.repetition_penalty if r.beams * r.groups > 1 else 1.0 for r in rules]
    scores = _penalise_repeats(logits, prefixes, greedy).log_softmax(-1)
    scores = _penalise_repeats(scores, prefixes, beamed)
    banned = [
        row * scores.shape[1] + token
        for row, prefix in enumerate(prefixes)
        for token in _banned_tokens(prefix, rules[row])
    ]
    positions = torch.tensor(banned, dtype=torch.long, device=scores.device)
    scores.view(-1).index_fill_(0, positions, -torch.inf)
    return scores


def forced_tokens(length: int, rules: SearchRules) -> list[int]:
    """Return the only tokens that may follow a prefix of this length, or none if it is free."""
    if length == rules.max_length - 1 and rules.forced_last_tokens:
        return list(rules.forced_last_tokens)
    if length == 1 and rules.forced_first_token is not None:
        return [rules.forced_first_token]
    return []


def _penalise_repeats(
    scores: Tensor, prefixes: Sequence[list[int]], penalties: list[float]
) -> Tensor:
    if set(penalties) == {1}:
        return scores
    used, factors = torch.tensor(prefixes, device=scores.device), scores.new_tensor(penalties)
    old = scores.gather(1, used)
    new = torch.where(old < 0, old * factors[:, None], old / factors[:, None])
    return scores.scatter(1, used, new)


def _banned_tokens(prefix: list[int], rules: SearchRules) -> list[int]:
    banned = list(rules.end_tokens) if len(prefix) < rules.min_length else []
    for *lead, last in rules.banned_sequences:
        if not lead or prefix[-len(lead) :] == lead:
            banned.append(last)
    context = rules.no_repeat_ngram - 1
    if context == 0:
        banned += prefix
    elif context > 0:
        tail = prefix[-context:]
        banned += [
            prefix[end]
            for end in range(context, len(prefix))
            if prefix[end - 1] == tail[-1]
            and prefix[end - context : end] == tail
            and (tail[-1], prefix[end]) not in rules.repeatable
        ]
    return banned
