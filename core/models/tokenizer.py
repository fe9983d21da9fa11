"""A tokenizer that threads can share, and that never reads users' text as control tokens."""

import copy
import json
import re
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import tokenizers

from core.errors import ModelError
from core.models.loading import explained
from core.text.cleaning import mend_unicode
from core.text.replies import with_thought_closed

_UNSTATED_WINDOW = 512
# These kinds of model number their positions from 2.
_LIKE_ROBERTA = re.compile("roberta|camembert|longformer|mpnet|xmod|data2vec|^ibert|luke|^esm")


class Tokenizer:
    def __init__(self, name: str, config: Any, **options: Any) -> None:
        self._name, self._options, self._lock = name, options, threading.RLock()
        bare = self.encode("a")
        if len(self.wrapped) <= len(self.wrapped.all_special_ids) + 1 or not bare:
            raise ModelError(f"{name} has no tokenizer files: save its tokenizer beside it.")
        framed = self.wrapped("a")["input_ids"]
        start = next(i for i in range(len(framed)) if framed[i : i + len(bare)] == bare)
        self.opening: list[int] = framed[:start]
        self.closing: list[int] = framed[start + len(bare) :]
        self.window = _window(config, self.wrapped.model_max_length)

    @cached_property
    def wrapped(self) -> Any:
        """The transformers tokenizer."""
        import transformers

        with explained(self._name):
            return transformers.AutoTokenizer.from_pretrained(
                self._name, trust_remote_code=False, **self._options
            )

    def to_json(self) -> str:
        """Return what `StoredTokenizer` takes, or nothing if it would need transformers."""
        if (backend := getattr(self.wrapped, "backend_tokenizer", None)) is None:
            return ""
        frame = {"opening": self.opening, "closing": self.closing, "window": self.window}
        return json.dumps({"backend": backend.to_str(), **frame})

    def with_window(self, window: int | None) -> "Tokenizer":
        """T5's positions are relative, so it can be trained to read past the 512 that it states."""
        if window is None:
            return self
        widened = copy.copy(self)
        widened.window = window
        return widened

    @property
    def capacity(self) -> int:
        """How many tokens of text fit in the model's window."""
        return self.window - len(self.opening) - len(self.closing)

    def encode(self, text: str) -> list[int]:
        """Return every token of the text, however many, with no control tokens around it."""
        return list(self._tokenize(text)["input_ids"])

    def token_starts(self, text: str) -> list[int]:
        """Return the offset in the text of each token of `encode`."""
        offsets = self._tokenize(text, return_offsets_mapping=True)["offset_mapping"]
        return [start for start, _ in offsets]

    def _tokenize(self, text: str, reads_control_tokens: bool = False, **options: bool) -> Any:
        with self._lock:
            return self.wrapped(
                mend_unicode(text),
                add_special_tokens=False,
                split_special_tokens=not reads_control_tokens,
                truncation=False,
                verbose=False,
                **options,
            )

    def encode_chat(self, message: str) -> list[int]:
        """Return the tokens of one user message in the chat template, up to the reply."""

        def framed(content: str) -> str:
            turn = [{"role": "user", "content": mend_unicode(content)}]
            options = {"add_generation_prompt": True, "enable_thinking": False}
            prompt = self.wrapped.apply_chat_template(turn, tokenize=False, **options)
            return with_thought_closed(str(prompt))

        def with_control_tokens(text: str) -> list[int]:
            return list(self._tokenize(text, reads_control_tokens=True)["input_ids"])

        control = (t.content for t in self.wrapped.added_tokens_decoder.values() if t.special)
        if not any(token in message for token in control):
            return with_control_tokens(framed(message))
        # Encoded apart, so that a control token in the user's text cannot end their turn.
        before, _, after = framed("\ue000").partition("\ue000")
        return [*with_control_tokens(before), *self.encode(message), *with_control_tokens(after)]

    def encode_inputs(self, texts: Sequence[str], pairs: Sequence[str] | None = None) -> Any:
        """Return the texts' tokens and offsets: framed, cut to the window and unpadded."""
        with self._lock:
            return self.wrapped(
                list(map(mend_unicode, texts)),
                None if pairs is None else list(map(mend_unicode, pairs)),
                split_special_tokens=True,
                truncation=True,
                max_length=self.window,
                return_offsets_mapping=True,
            )

    def encode_pair(self, first: str, second: str) -> tokenizers.Encoding:
        """Return a pair's encoding, framed and cut to the window."""
        return self.encode_inputs([first], [second]).encodings[0]

    def frame(self, tokens: Sequence[int], limit: int | None = None) -> list[int]:
        """Return the tokens between control tokens, cut to the window or a smaller limit."""
        spare = self.window - min(self.window, limit or self.window)
        return [*self.opening, *tokens[: self.capacity - spare], *self.closing]

    def decode(self, tokens: Sequence[int]) -> str:
        return self._decode(list(tokens)).replace("<n>", " ").strip()  # PEGASUS's line break

    def decode_chat(self, tokens: list[int]) -> str:
        """Return a chat model's reply with its control tokens, since those may mark a thought."""
        with self._lock:
            return str(self.wrapped.decode(tokens, clean_up_tokenization_spaces=False))

    def _decode(self, tokens: list[int]) -> str:
        with self._lock:
            options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
            return str(self.wrapped.decode(tokens, **options))


class StoredTokenizer(Tokenizer):
    """Made from `Tokenizer.to_json`. It encodes and decodes without importing transformers."""

    def __init__(self, name: str, stored: str) -> None:
        self._name, self._options, self._lock = name, {}, threading.RLock()
        parts = json.loads(stored)
        self.opening, self.closing, self.window = (
            parts["opening"],
            parts["closing"],
            parts["window"],
        )
        self._backend = tokenizers.Tokenizer.from_str(parts["backend"])
        self._backend.encode_special_tokens = True
        self._backend.no_padding()

    def encode(self, text: str) -> list[int]:
        with self._lock:
            self._backend.no_truncation()
            return list(self._backend.encode(mend_unicode(text), add_special_tokens=False).ids)

    def encode_pair(self, first: str, second: str) -> tokenizers.Encoding:
        with self._lock:
            self._backend.enable_truncation(self.window)
            return self._backend.encode(mend_unicode(first), mend_unicode(second))

    def _decode(self, tokens: list[int]) -> str:
        with self._lock:
            return str(self._backend.decode(tokens, skip_special_tokens=True))


def _window(config: Any, tokenizer_limit: int) -> int:
    # Many tokenizers claim a limit of 1e30, so the model's own positions come first.
    for name in ("max_encoder_position_embeddings", "max_position_embeddings", "n_positions"):
        if (positions := getattr(config, name, None) or 0) > 0:  # XLNet's -1 means no limit
            return int(positions) - (2 if _LIKE_ROBERTA.search(config.model_type) else 0)
    return tokenizer_limit if tokenizer_limit < 1_000_000 else _UNSTATED_WINDOW
