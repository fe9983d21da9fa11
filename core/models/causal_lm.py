"""How likely a left-to-right language model finds a text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from core.errors import ModelError, check_stop
from core.models.loading import cached_model, load_config, load_weights, weight_bytes
from core.models.tokenizer import Tokenizer

_TEXTS_AT_ONCE = 8


@dataclass(frozen=True)
class CausalLM:
    model: Any
    tokenizer: Tokenizer
    start_token: int

    def log_prob(self, text: str) -> float:
        return self.log_probs([text])[0]

    @torch.inference_mode()
    def log_probs(self, texts: Sequence[str]) -> list[float]:
        window = self.tokenizer.window
        rows = {t: [self.start_token, *self.tokenizer.encode(" " + t)][:window] for t in texts}
        order, scores = sorted(rows, key=lambda text: len(rows[text])), {}
        for first in range(0, len(order), _TEXTS_AT_ONCE):
            check_stop()
            batch = order[first : first + _TEXTS_AT_ONCE]
            # Padding comes last, so no real token attends to it.
            tokens = pad_sequence([torch.tensor(rows[t]) for t in batch], True, -100)
            tokens = tokens.to(self.model.device)
            logits = self.model(input_ids=tokens[:, :-1].clamp_min(0), use_cache=False).logits
            for text, own, wanted in zip(batch, logits, tokens[:, 1:], strict=True):
                scores[text] = -functional.cross_entropy(own, wanted, reduction="sum").item()
        return [scores[text] for text in texts]


@cached_model
def load_causal_lm(name: str, device: str) -> tuple[CausalLM, int]:
    config = load_config(name)
    kind = (config.architectures or ["ForCausalLM"])[0]
    if not kind.endswith(("ForCausalLM", "LMHeadModel")):
        raise ModelError(f"{name} is a {kind}, not a left-to-right language model.")
    tokenizer = Tokenizer(name, config)
    known = (tokenizer.wrapped.bos_token_id, tokenizer.wrapped.eos_token_id, 0)
    model = load_weights(name, transformers.AutoModelForCausalLM).to(device)
    start = next(token for token in known if token is not None)
    return CausalLM(model, tokenizer, start), weight_bytes(model)
