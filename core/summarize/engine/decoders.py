"""Next-token logits for the live beams of several documents, one step at a time."""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from core.summarize.engine.network import Network, attend, merge_heads

# The pool gets room for this many steps at once: few copies, and few shapes to compile kernels for.
_STEPS_PER_GROWTH = 8


class BeamStep(NamedTuple):
    """One document's live beams: the last step's row that each continues, and its new token."""

    document: int
    parents: list[int]
    tokens: list[int]


class Decoder(Protocol):
    def step(self, steps: Sequence[BeamStep]) -> Tensor:
        """Float32 logits [beams of all the steps, vocabulary]."""


class _Memory:
    """What one document's beams attend to. Nothing is stored twice, or reordered at each step.

    The source's keys and values are shared. Every token that any beam has written takes one slot
    in a common pool, and a beam is a row of the mask that shows it its own ancestors.
    """

    def __init__(self, network: Network, source: Sequence[int]) -> None:
        self.source = network.read(source)
        keys = self.source[0][0]
        heads, _, head_width = keys.shape
        self.pool = [keys.new_zeros(2, heads, 0, head_width) for _ in self.source]
        self.mask = keys.new_zeros(1, 0)  # [beams, slots]
        self.newest = slice(0, 0)

    def advance(self, parents: list[int]) -> None:
        self.mask, used = self.mask[parents], self.newest.stop
        if used + len(parents) > self.mask.shape[1]:
            # Most slots belong to beams that have died, and would be read at every step.
            alive = (self.mask == 0).any(0).nonzero()[:, 0]
            used = len(alive)
            more = -(-(used + len(parents) * _STEPS_PER_GROWTH) // 32) * 32 - used
            self.pool = [
                functional.pad(p.index_select(2, alive), (0, 0, 0, more)) for p in self.pool
            ]
            self.mask = functional.pad(self.mask[:, alive], (0, more), value=-torch.inf)
        self.newest = slice(used, used + len(parents))
        self.mask[:, self.newest].fill_diagonal_(0)

    def attend_to_self(self, layer: int, projected: Tensor) -> Tensor:
        pool = self.pool[layer]
        pool[:, :, self.newest] = projected[1:]
        return attend(projected[0], pool[0], pool[1], self.mask)

    def attend_to_source(self, layer: int, projected: Tensor) -> Tensor:
        return attend(projected[0], *self.source[layer])


class SharedDecoder:
    """The fast path, for BART and PEGASUS."""

    def __init__(self, network: Network, sources: Sequence[Sequence[int]]) -> None:
        self.network = network
        self.memories = [_Memory(network, source) for source in sources]
        self.position = 0

    def step(self, steps: Sequence[BeamStep]) -> Tensor:
        network = self.network
        memories = [self.memories[step.document] for step in steps]
        counts = [len(step.tokens) for step in steps]
        for memory, step in zip(memories, steps, strict=True):
            memory.advance(step.parents)

        def for_each_document(method: Any, parts: int) -> Any:
            def attention(layer: int, projected: Tensor) -> Tensor:
                split = network.split_heads(projected, network.decoder.heads, parts)
                if len(memories) == 1:
                    return merge_heads(method(memories[0], layer, split))
                pairs = zip(memories, split.split(counts, dim=2), strict=True)
                attended = [method(memory, layer, rows.contiguous()) for memory, rows in pairs]
                return merge_heads(torch.cat(attended, dim=1))

            return attention

        tokens = torch.tensor([t for step in steps for t in step.tokens], device=network.device)
        hidden = network.run(
            network.decoder,
            tokens,
            torch.full_like(tokens, self.position),
            for_each_document(_Memory.attend_to_self, 3),
            for_each_document(_Memory.attend_to_source, 1),
        )
        self.position += 1
        return network.vocabulary_projection(hidden)


def run_encoder(model: Any, source: Sequence[int]) -> Any:
    """Read one document with a transformers model."""
    encoder, tokens = model.get_encoder(), torch.tensor([source], device=model.device)
    if "global_attention_mask" not in inspect.signature(encoder.forward).parameters:
        return encoder(input_ids=tokens)
    # LED attends within a window. To summarize, its first token must also see all the others.
    is_global = torch.zeros_like(tokens)
    is_global[:, 0] = 1
    return encoder(input_ids=tokens, global_attention_mask=is_global)


class GenericDecoder:
    """Any other encoder-decoder, through transformers' own forward pass and cache."""

    def __init__(self, model: Any, sources: Sequence[Sequence[int]]) -> None:
        self.model = model
        self.encoded = [run_encoder(model, source)[0] for source in sources]
        self.caches: dict[int, Any] = {}

    def step(self, steps: Sequence[BeamStep]) -> Tensor:
        return torch.cat([self._step_document(step) for step in steps]).float()

    def _step_document(self, step: BeamStep) -> Tensor:
        from transformers.modeling_outputs import BaseModelOutput  # the fast path does without

        cache = self.caches.get(step.document)
        if cache is not None:
            cache.reorder_cache(torch.tensor(step.parents, device=self.model.device))
        encoded = self.encoded[step.document].expand(len(step.tokens), -1, -1)
        output = self.model(
            encoder_outputs=BaseModelOutput(last_hidden_state=encoded),
            decoder_input_ids=torch.tensor(step.tokens, device=self.model.device)[:, None],
            cache=cache,
            use_cache=True,
        )
        self.caches[step.document] = output.cache
        return output.logits[:, -1]
