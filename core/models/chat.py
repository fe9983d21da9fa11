"""A chat model on this machine, asked through its chat template."""

import copy
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from core.errors import ModelError, check_stop
from core.models.adapters import find_adapter
from core.models.batching import Batcher, batched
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

Continuations = tuple[list[int], list[list[int]]]  # the tokens of a prompt, and of each reply


class ChatModel(LanguageModel):
    _thinks = False  # until one shows: no prompt leaves a thought open, so each has its mark

    def __init__(self, ref: ModelRef, precision: str, device: str) -> None:
        super().__init__(ref)
        # int8 would change some replies, which are results here.
        self.hardware = hardware = choose_hardware(device, precision).without_int8()
        self.concurrency = hardware.batch_rows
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

    def generate(self, prompt: str, max_tokens: int, log_probs: bool = False) -> Reply:
        return self._generate([self._encode(prompt, max_tokens)], max_tokens)[0]

    @batched
    def _generate(self, prompts: Sequence[list[int]], max_tokens: int) -> list[Reply]:
        write, batcher = partial(self._write, max_tokens), Batcher(self.hardware.cache_tokens)
        return batcher.map(write, prompts, [len(tokens) + max_tokens for tokens in prompts])

    @torch.inference_mode()
    def _write(self, max_tokens: int, prompts: Sequence[list[int]]) -> list[Reply]:
        def stop_check(_tokens: Tensor, scores: Tensor) -> Tensor:
            check_stop()
            return scores

        tokens, mask = self._padded(prompts, "left")
        output = self.model.generate(
            tokens, logits_processor=[stop_check], attention_mask=mask, max_new_tokens=max_tokens
        )
        ends, replies = self.model.generation_config.eos_token_id, []
        for prompt, written in zip(prompts, output[:, tokens.shape[1] :].tolist(), strict=True):
            end = next((index for index, token in enumerate(written) if token in ends), None)
            usage = Usage(1, len(prompt), len(written) if end is None else end + 1)
            replies.append(Reply(self.tokenizer.decode_chat(written[:end]), usage, end is None))
        return replies

    def loglikelihood(
        self, prompt: str, replies: Sequence[str]
    ) -> tuple[list[float], Usage] | None:
        check_stop()
        encoded = list(map(self.tokenizer.encode, replies))
        # "good" would always beat "good enough", unless it has to end where it does.
        if any(a != b and b[: len(a)] == a for a in encoded for b in encoded):
            encoded = [[*reply, self.tokenizer.wrapped.eos_token_id] for reply in encoded]
        tokens = self._encode(prompt, max(map(len, encoded)))
        ((likeliest, scores),) = self._likelihoods([(tokens, encoded)])
        if has_thought(self.tokenizer.decode_chat([likeliest])):
            return None  # its label comes after a thought, so the reply has to be read
        return scores, Usage(1, len(tokens))

    @batched
    def _likelihoods(self, requests: Sequence[Continuations]) -> list[tuple[int, list[float]]]:
        """Return each prompt's likeliest next token, and its replies' log-probabilities."""
        batcher = Batcher(self.hardware.batch_tokens, same_length=not self.hardware.padded)
        return batcher.map(self._score, requests, [len(prompt) for prompt, _ in requests])

    @torch.inference_mode()
    def _score(self, requests: Sequence[Continuations]) -> list[tuple[int, list[float]]]:
        """Score one batch. The prompts are read once, and replies continue from their cache."""
        tokens, mask = self._padded([prompt for prompt, _ in requests], "left")
        positions = (mask.cumsum(1) - 1).clamp_min(0)
        read = self.model(
            tokens, attention_mask=mask, position_ids=positions, use_cache=True, logits_to_keep=1
        )
        totals = []
        for number in range(max(len(replies) for _, replies in requests)):
            # A prompt with fewer replies than the others repeats some, which are dropped below.
            replies, is_token = self._padded([r[number % len(r)] for _, r in requests], "right")
            logits = read.logits[:, -1:]
            if (longest := replies.shape[1]) > 1:
                rest = self.model(
                    replies[:, :-1],
                    attention_mask=torch.cat([mask, is_token[:, :-1]], 1),
                    position_ids=positions[:, -1:] + torch.arange(1, longest, device=mask.device),
                    cache=copy.deepcopy(read.cache),
                )
                logits = torch.cat([logits, rest.logits], 1)
            log_probs = logits.float().log_softmax(-1).gather(2, replies[..., None])[..., 0]
            totals.append(log_probs.where(is_token.bool(), 0).sum(1))
        likeliest, scores = read.logits[:, -1].argmax(1).tolist(), torch.stack(totals, 1).tolist()
        return [(likeliest[n], scores[n][: len(request[1])]) for n, request in enumerate(requests)]

    def _padded(self, rows: Sequence[list[int]], side: str) -> tuple[Tensor, Tensor]:
        """Return the rows' tokens as one tensor, and their attention mask."""
        tokens = pad_sequence(list(map(torch.tensor, rows)), True, -1, side).to(self.model.device)
        return tokens.clamp_min(0), (tokens >= 0).long()

    def _encode(self, prompt: str, reply_tokens: int) -> list[int]:
        tokens = self.tokenizer.encode_chat(prompt)
        if len(tokens) + reply_tokens > self.context:
            raise PromptTooLong(
                f"The prompt does not fit {self.ref.name}'s {self.context:,} tokens."
            )
        return tokens


@cached_model
def _load(name: str, hardware: Hardware) -> tuple[tuple[Any, Tokenizer], int]:
    adapter = find_adapter(name)
    base = adapter.base if adapter else name
    has_tokenizer = adapter is None or model_file(name, "tokenizer_config.json")
    tokenizer = Tokenizer(name if has_tokenizer else base, load_config(base).get_text_config())
    if not tokenizer.wrapped.chat_template:
        raise ModelError(f"{name} has no chat template: use its instruct or chat version.")
    model = load_weights(base, transformers.AutoModelForCausalLM, hardware.dtype)
    model = (adapter.merged_into(model) if adapter else model).to(hardware.device)
    configured = model.generation_config.eos_token_id
    ends = {tokenizer.wrapped.eos_token_id}  # many configs lack the template's end
    ends |= set(configured if isinstance(configured, list) else [configured])
    # The model's other settings go. A repetition penalty, say, would count the prompt's words.
    model.generation_config = transformers.GenerationConfig(
        eos_token_id=sorted(ends - {None}), pad_token_id=min(ends - {None})
    )
    return (model, tokenizer), weight_bytes(model)
