"""How likely a left-to-right language model finds a text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from core.errors import ModelError
from core.models.batching import Batcher, batched
from core.models.hardware import Hardware
from core.models.loading import cached_model, load_config, load_weights, weight_bytes
from core.models.tokenizer import Tokenizer


@dataclass(frozen=True)
class CausalLM:
    model: Any
    tokenizer: Tokenizer
    start_token: int
    hardware: Hardware

    def log_prob(self, text: str) -> float:
        return self.log_probs([text])[0]

    @batched
    def log_probs(self, texts: Sequence[str]) -> list[float]:
        window = self.tokenizer.window
        rows = [[self.start_token, *self.tokenizer.encode(" " + text)][:window] for text in texts]
        # A token's logits take many times the memory of its states.
        batcher = Batcher(self.hardware.batch_tokens // 8)
        return batcher.map(self._score, rows, list(map(len, rows)))

    @torch.inference_mode()
    def _score(self, rows: Sequence[list[int]]) -> list[float]:
        # Padding comes last, so no real token attends to it.
        tokens = pad_sequence(list(map(torch.tensor, rows)), True, -100).to(self.model.device)
        logits = self.model(input_ids=tokens[:, :-1].clamp_min(0), use_cache=False).logits
        return summed_log_probs(logits, tokens[:, 1:]).tolist()


def summed_log_probs(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the log-probability of each row of labels, in which -100 is padding."""
    losses = functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none")
    return -losses.view_as(labels).sum(1)


@cached_model
def load_causal_lm(name: str, hardware: Hardware) -> tuple[CausalLM, int]:
    config = load_config(name)
    kind = (config.architectures or ["ForCausalLM"])[0]
    if not kind.endswith(("ForCausalLM", "LMHeadModel")):
        raise ModelError(f"{name} is a {kind}, not a left-to-right language model.")
    tokenizer = Tokenizer(name, config)
    known = (tokenizer.wrapped.bos_token_id, tokenizer.wrapped.eos_token_id, 0)
    model = load_weights(name, transformers.AutoModelForCausalLM).to(hardware.device)
    start = next(token for token in known if token is not None)
    return CausalLM(model, tokenizer, start, hardware), weight_bytes(model)
