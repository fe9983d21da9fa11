"""How likely a left-to-right language model finds a text."""

from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch.nn import functional

from core.errors import ModelError
from core.models.loading import cached_model, load_config, load_weights, weight_bytes
from core.models.tokenizer import Tokenizer


@dataclass(frozen=True)
class CausalLM:
    model: Any
    tokenizer: Tokenizer
    start_token: int

    @torch.inference_mode()
    def log_prob(self, text: str) -> float:
        row = [self.start_token, *self.tokenizer.encode(" " + text)][: self.tokenizer.window]
        tokens = torch.tensor(row, device=self.model.device)
        logits = self.model(input_ids=tokens[None, :-1], use_cache=False).logits[0]
        return -functional.cross_entropy(logits, tokens[1:], reduction="sum").item()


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
