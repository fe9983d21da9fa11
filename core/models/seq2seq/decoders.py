"""Next-token logits for the live beams of several documents, one step at a time."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from core.models.attention import Layout, additive_mask
from core.models.seq2seq.network import Network

# The pool gets room for this many steps at once: few copies, and few shapes to compile kernels for.
_STEPS_PER_GROWTH = 8


class BeamStep(NamedTuple):
    """One document's live beams: the last step's row that each continues, and its new token."""

    document: int
    parents: list[int]
    tokens: list[int]


class Decoder(Protocol):
    def step(self, steps: Sequence[BeamStep]) -> Tensor:
        """Return float32 logits [beams of all the steps, vocabulary]."""


class KVCache:
    """The keys and values that the beams of a group of documents attend to.

    Nothing is stored twice, or reordered at each step. A document's beams share its source. Every
    token that one of them writes takes a slot in the document's pool, and a beam is a row of the
    mask that shows it its ancestors. The mask is kept on the host, so the device is never asked.
    """

    def __init__(self, network: Network, sources: Mapping[int, Sequence[int]]) -> None:
        self.network, self.documents = network, list(sources)
        (self.source,) = network.read(list(sources.values()))
        keys = self.source.layers[0][0]
        count, heads, _, head_width = keys.shape
        self.pool = keys.new_zeros(len(self.source.layers), 2, heads, count, 1, head_width)
        self.is_visible = np.zeros((count, 1, 1), dtype=bool)  # [documents, beams, slots]
        self.positions = np.zeros((count, 1), dtype=np.int64)  # of the token in each slot
        self.newest = slice(1, 1)

    def advance(self, parents: Mapping[int, list[int]], position: int) -> None:
        """Give a slot to each live beam. A document that is not in `parents` has finished."""
        live = [index for index, document in enumerate(self.documents) if document in parents]
        has_shrunk = len(live) < len(self.documents)
        if has_shrunk:
            self.source = self.source.select(live)
            self.documents = [self.documents[index] for index in live]
        beams = max(len(parents[document]) for document in self.documents)
        padded = [(parents[document] * beams)[:beams] for document in self.documents]
        self.is_visible, used = self.is_visible[np.array(live)[:, None], padded], self.newest.stop
        if has_shrunk or used + beams > self.is_visible.shape[2]:
            used = self._compact(live, beams * _STEPS_PER_GROWTH)
        self.newest = slice(used, used + beams)
        self.is_visible[:, :, self.newest] = np.eye(beams, dtype=bool)
        self.positions[:, self.newest] = position
        self.bias = additive_mask(self.is_visible[:, None], self.network.hardware)
        if (table := self.network.decoder.relative_bias) is not None:
            distances = torch.as_tensor(self.positions[:, None] - position, device=table.device)
            self.bias = self.bias + self.network.position_bias(table, distances)

    def attend(self, layer: int, qkv: Tensor) -> Tensor:
        """Store the new tokens' keys and values, and return their self-attention."""
        pool = self.layers[layer]
        pool[:, :, :, self.newest] = qkv[1:]
        return self.network.attend(self.network.decoder, qkv[0], pool[0], pool[1], bias=self.bias)

    def _compact(self, live: list[int], room: int) -> int:
        """Drop the slots of dead beams, which are most, and make room. Return the slots in use."""
        is_used = self.is_visible.any(1)
        used = int(is_used.sum(1).max())
        spare = (0, -(-(used + room) // 32) * 32 - used)
        kept = np.argsort(~is_used, axis=1, kind="stable")[:, :used]
        is_visible = np.take_along_axis(self.is_visible, kept[:, None], 2)
        self.is_visible = np.pad(is_visible, ((0, 0), (0, 0), spare))
        slots = np.pad(kept, ((0, 0), spare)) + np.array(live)[:, None] * is_used.shape[1]
        self.positions = self.positions.ravel()[slots]
        index = torch.as_tensor(slots.ravel(), device=self.pool.device)
        pool = self.pool.flatten(3, 4).flatten(0, 2).index_select(1, index)
        self.pool = pool.view(*self.pool.shape[:3], *slots.shape, -1)
        self.layers = self.pool.transpose(2, 3).unbind()
        return used


class CachedDecoder:
    """The fast path, for the models that `Network` runs."""

    def __init__(self, network: Network, sources: Sequence[Sequence[int]]) -> None:
        self.network, self.position = network, 0
        if network.hardware.padded:
            self.caches = [KVCache(network, dict(enumerate(sources)))]
        else:
            self.caches = [KVCache(network, {n: source}) for n, source in enumerate(sources)]

    def step(self, steps: Sequence[BeamStep]) -> Tensor:
        network, parents = self.network, {step.document: step.parents for step in steps}
        self.caches = [cache for cache in self.caches if parents.keys() & cache.documents]
        for cache in self.caches:
            cache.advance(parents, self.position)
        layout = Layout([len(step.tokens) for step in steps], network.hardware)

        def attend_to_self(layer: int, projected: Tensor) -> Tensor:
            groups = layout.split(projected, network.decoder.heads, 3)
            pairs = zip(self.caches, groups, strict=True)
            return layout.join([cache.attend(layer, qkv) for cache, qkv in pairs])

        tokens = torch.tensor([t for step in steps for t in step.tokens], device=network.device)
        hidden = network.run(
            network.decoder,
            tokens,
            torch.full_like(tokens, self.position),
            attend_to_self,
            partial(network.attend_to_sources, [cache.source for cache in self.caches], layout),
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
