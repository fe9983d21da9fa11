"""A chat model on this machine, asked through its chat template."""

import copy
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import transformers

from core.errors import ModelError, check_stop
from core.models.adapters import find_adapter
from core.models.hardware import Hardware, choose_hardware
from core.models.language_model import LanguageModel, PromptTooLong, Reply, Usage, context_limit
from core.models.loading import (
    cached_model,
    load_config,
    load_weights,
    model_file,
    revision,
    weight_bytes,
)
from core.models.names import ModelRef
from core.models.tokenizer import Tokenizer
from core.signature import Signature
from core.text.replies import has_thought


class ChatModel(LanguageModel):
    _thinks = False  # until one shows: no prompt leaves a thought open, so each has its mark

    def __init__(self, ref: ModelRef, precision: str, device: str) -> None:
        super().__init__(ref)
        hardware = choose_hardware(device, precision)
        if hardware.precision == "int8":  # only our own networks have int8 layers
            hardware = Hardware(hardware.device, "fp32")
        self.model, self.tokenizer = _load(ref.location, hardware)
        self.context = min(self.tokenizer.window, context_limit())
        self.signature = Signature(
            Signature(model=ref.name, revision=revision(ref.location)),
            str(hardware),
            context=self.context,
        )

    def split(self, text: str) -> list[str]:
        starts = [0, *self.tokenizer.token_starts(text)[1:], len(text)]
        return [text[start:end] for start, end in pairwise(starts)]

    @torch.inference_mode()
    def generate(self, prompt: str, max_tokens: int, log_probs: bool = False) -> Reply:
        tokens = self._encode(prompt, max_tokens)

        def stop_check(_tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            check_stop()
            return scores

        output = self.model.generate(
            tokens,
            logits_processor=[stop_check],
            attention_mask=torch.ones_like(tokens),
            max_new_tokens=max_tokens,
        )
        written = output[0, tokens.shape[1] :].tolist()
        is_cut = written[-1] not in self.model.generation_config.eos_token_id
        text = self.tokenizer.decode_chat(written if is_cut else written[:-1])
        return Reply(text, Usage(1, tokens.shape[1], len(written)), is_cut)

    @torch.inference_mode()
    def loglikelihood(
        self, prompt: str, replies: Sequence[str]
    ) -> tuple[list[float], Usage] | None:
        """The prompt is read once, and each longer reply continues from its cache."""
        check_stop()
        encoded = list(map(self.tokenizer.encode, replies))
        # "good" would always beat "good enough", unless it has to end where it does.
        if any(a != b and b[: len(a)] == a for a in encoded for b in encoded):
            encoded = [[*reply, self.tokenizer.wrapped.eos_token_id] for reply in encoded]
        tokens = self._encode(prompt, max(map(len, encoded)))
        read = self.model(input_ids=tokens, use_cache=True, logits_to_keep=1)
        if has_thought(self.tokenizer.decode_chat([int(read.logits[0, -1].argmax())])):
            return None  # its label comes after a thought, so the reply has to be read
        scores = []
        for reply in encoded:
            logits = read.logits[0, -1:]
            if len(reply) > 1:
                rest = self.model(
                    input_ids=tokens.new_tensor([reply[:-1]]), cache=copy.deepcopy(read.cache)
                )
                logits = torch.cat([logits, rest.logits[0]])
            scores.append(logits.float().log_softmax(-1)[range(len(reply)), reply].sum().item())
        return scores, Usage(1, tokens.shape[1])

    def _encode(self, prompt: str, reply_tokens: int) -> torch.Tensor:
        tokens = self.tokenizer.encode_chat(prompt)
        if len(tokens) + reply_tokens > self.context:
            raise PromptTooLong(
                f"The prompt does not fit {self.ref.name}'s {self.context:,} tokens."
            )
        return torch.tensor([tokens], device=self.model.device)


@cached_model
def _load(name: str, hardware: Hardware) -> tuple[tuple[Any, Tokenizer], int]:
    adapter = find_adapter(name)
    base = adapter.base if adapter else name
    has_tokenizer = adapter is None or model_file(name, "tokenizer_config.json")
    tokenizer = Tokenizer(name if has_tokenizer else base, load_config(base).get_text_config())
    if not tokenizer.wrapped.chat_template:
        raise ModelError(f"{name} has no chat template: use its instruct or chat version.")
    dtype = torch.bfloat16 if hardware.precision == "bf16" else torch.float32
    model = load_weights(base, transformers.AutoModelForCausalLM, dtype)
    model = (adapter.merged_into(model) if adapter else model).to(hardware.device)
    configured = model.generation_config.eos_token_id
    ends = {tokenizer.wrapped.eos_token_id}  # many configs lack the template's end
    ends |= set(configured if isinstance(configured, list) else [configured])
    # The model's other settings go. A repetition penalty, say, would count the prompt's words.
    model.generation_config = transformers.GenerationConfig(
        eos_token_id=sorted(ends - {None}), pad_token_id=min(ends - {None})
    )
    return (model, tokenizer), weight_bytes(model)
