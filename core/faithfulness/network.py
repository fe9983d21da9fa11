"""DeBERTa-v3 on packed weights, giving a verdict for every token of a claim.

With transformers' own layers in fp32, the large model would be too slow for a CPU, to use or
to train. Here the linear layers are packed, and see all the pairs of a batch as one matrix.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from core.errors import ModelError, check_stop
from core.models.attention import Layout, attention
from core.models.deberta import distance_bias, distance_buckets, has_shared_distances
from core.models.linear import Linear, add_low_rank
from core.models.tokenizer import Tokenizer
from core.models.weights import MakeLinear, Weights, measure_inputs
from core.text.spans import Span, tokens_in, word_spans

_QUERY, _KEY, _VALUE = (f"attention.self.{part}_proj" for part in ("query", "key", "value"))
_OUT_PROJ, _UP_PROJ, _DOWN_PROJ = "attention.output.dense", "intermediate.dense", "output.dense"
# Queries and keys also project the distances, which are computed once, so they are not adapted.
ADAPTED_LAYERS = (_VALUE, _OUT_PROJ, _UP_PROJ, _DOWN_PROJ)
_CONTEXT_WORDS = 20  # of the sentence before a claim; its subject comes early
_SAMPLE_PAIR = (
    'Anna: "We won\'t open the bridge on 3 May," the mayor of Leeds said, after costs rose by 12%.',
    "The bridge will stay closed because it became more expensive.",
)

LowRank = Mapping[str, tuple[Tensor, Tensor]]  # LoRA's (down, scaled up), by module name


class Pair(NamedTuple):
    """Evidence and a claim, as tokens."""

    ids: list[int]
    words: list[Span]  # in the claim
    positions: list[list[int]]  # for each word, the positions of its tokens

    def word_logits(self, logits: Tensor) -> Tensor:
        """Return each word's log-odds of support: the mean over its tokens."""
        return torch.stack([logits[tokens].mean() for tokens in self.positions or [[0]]])


class CheckerNetwork:
    """The frozen part of a checker.

    Args:
        weights: Of a DeBERTa-v3 classifier, with `extra_tensors`.
        wrap: Changes each packed layer, given its name. The trainer uses it to add gradients.
    """

    def __init__(
        self, weights: Weights, wrap: Callable[[str, Linear], Linear] = lambda _, packed: packed
    ) -> None:
        self.tokenizer, self.hardware = weights.tokenizer, weights.hardware
        self.config, self.entailed = weights.config, weights.tensor("entailed").bool().cpu()
        self.embeddings = weights.tensor("deberta.embeddings.word_embeddings.weight")
        self.norm = _norm(weights, "deberta.embeddings.LayerNorm")
        self.pooler, self.classifier = (_affine(weights, n) for n in ("pooler.dense", "classifier"))

        def assemble(make_linear: MakeLinear) -> list[_Layer]:
            numbers = range(self.config.num_hidden_layers)
            return [
                _Layer(weights, n, lambda name: wrap(name, make_linear([name]))) for n in numbers
            ]

        self.layers = weights.build(assemble)

    def pair(self, evidence: str, claim: str, before: str = "") -> Pair:
        """Tokenize evidence and a claim. The start of `before` is context, and is not judged."""
        context = " ".join([*before.split()[:_CONTEXT_WORDS], "| "]) if before else ""
        encoded = self.tokenizer.encode_pair(evidence, context + claim)
        halves = zip(encoded.offsets, encoded.sequence_ids, strict=True)
        offsets, shift = [span if half == 1 else (0, 0) for span, half in halves], len(context)
        positions = {
            span: found
            for span in word_spans(claim)
            if (found := tokens_in(offsets, span.start + shift, span.end + shift))
        }
        return Pair(encoded.ids, list(positions), list(positions.values()))

    def logits(self, pairs: Sequence[Pair], low_rank: LowRank) -> list[Tensor]:
        """Return each pair's log-odds of support by token, on the CPU. The first is the claim's."""
        sizes, device = [len(pair.ids) for pair in pairs], self.hardware.device
        layout, reach = Layout(sizes, self.hardware), self.config.max_position_embeddings
        buckets = [
            distance_buckets(width, self.config.position_buckets, reach, device)
            for width in layout.widths
        ]
        tokens = torch.tensor([token for pair in pairs for token in pair.ids], device=device)
        hidden = self.norm(self.embeddings[tokens])
        for layer in self.layers:
            check_stop()
            hidden = layer(hidden, layout, buckets, low_rank)
        pooled = functional.gelu(functional.linear(hidden, *self.pooler))
        classes, entailed = functional.linear(pooled, *self.classifier).cpu(), self.entailed
        return list((classes[:, entailed][:, 0] - classes[:, ~entailed].logsumexp(1)).split(sizes))


class _Layer:
    def __init__(self, weights: Weights, number: int, pack: Callable[[str], Linear]) -> None:
        self.prefix = prefix = f"deberta.encoder.layer.{number}."
        self.linear = {name: pack(prefix + name) for name in (_QUERY, _KEY, *ADAPTED_LAYERS)}
        self.norms = [
            _norm(weights, f"{prefix}{n}.LayerNorm") for n in ("attention.output", "output")
        ]
        self.heads, self.hardware = weights.config.num_attention_heads, weights.hardware
        queries, keys = (weights.tensor(f"{prefix}{name}.distances") for name in (_QUERY, _KEY))
        self.scale = (3 * keys.shape[1] / self.heads) ** -0.5
        (self.distance_queries,), (self.distance_keys,) = (
            Layout([len(table)], self.hardware).split(table, self.heads)[0][0]
            for table in (queries * self.scale, keys)
        )

    def __call__(
        self, hidden: Tensor, layout: Layout, buckets: Sequence[Tensor], low_rank: LowRank
    ) -> Tensor:
        queries, keys, values = (self._adapted(n, hidden, low_rank) for n in (_QUERY, _KEY, _VALUE))
        parts = (
            [group[0] for group in layout.split(rows, self.heads)]
            for rows in (queries * self.scale, keys, values)
        )
        attended = layout.join(list(map(self._attend, *parts, layout.masks, buckets)))
        hidden = self.norms[0](hidden + self._adapted(_OUT_PROJ, attended, low_rank))
        expanded = functional.gelu(self._adapted(_UP_PROJ, hidden, low_rank))
        return self.norms[1](hidden + self._adapted(_DOWN_PROJ, expanded, low_rank))

    def _adapted(self, name: str, rows: Tensor, low_rank: LowRank) -> Tensor:
        base, update = self.linear[name](rows), low_rank.get(self.prefix + name)
        return add_low_rank(base, rows, update[0].T, update[1].T, block=16) if update else base

    def _attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, buckets: Tensor
    ) -> Tensor:
        """Return the disentangled attention of one group. The queries are already scaled."""
        distance_queries = self.distance_queries.index_select(1, buckets)
        distance_keys = self.distance_keys.index_select(1, buckets.flip(0))
        bias = distance_bias(queries, keys, distance_queries, distance_keys)
        bias = bias if mask is None else bias + mask
        return attention(queries, keys, values, bias, 1.0, self.hardware)


def _affine(weights: Weights, name: str) -> tuple[Tensor, Tensor]:
    return weights.tensor(f"{name}.weight"), weights.tensor(f"{name}.bias")


def _norm(weights: Weights, name: str) -> Callable[[Tensor], Tensor]:
    (gains, bias), eps = _affine(weights, name), weights.config.layer_norm_eps
    return lambda hidden: torch.layer_norm(hidden, gains.shape, gains, bias, eps)


def weakest(logits: Tensor) -> Tensor:
    """Return a smooth minimum: the log-odds that none of these words is wrong."""
    return -(-logits).logsumexp(0)


def entailment_class(config: Any) -> int:
    labels = [str(config.id2label[n]).strip().casefold() for n in range(config.num_labels)]
    if "entailment" not in labels:
        raise ModelError("A checker starts from a model with a label named entailment.")
    return labels.index("entailment")


def require_deberta(config: Any) -> None:
    """Raise ModelError unless the model is a DeBERTa-v3 with a label named entailment."""
    if not (
        has_shared_distances(config)
        and not config.position_biased_input
        and not getattr(config, "conv_kernel_size", 0)
    ):
        raise ModelError(
            "A checker starts from a DeBERTa-v3 model, such as cross-encoder/nli-deberta-v3-base."
        )
    entailment_class(config)


def extra_tensors(model: Any, tokenizer: Tokenizer) -> dict[str, Tensor]:
    """Return the tensors that `CheckerNetwork` needs beside a DeBERTa-v3's parameters."""
    require_deberta(model.config)
    extras = measure_inputs(
        model, input_ids=torch.tensor([tokenizer.encode_pair(*_SAMPLE_PAIR).ids])
    )
    extras["entailed"] = torch.arange(model.config.num_labels) == entailment_class(model.config)
    distances = model.deberta.encoder.get_rel_embedding()
    for name, module in model.named_modules():
        if name.endswith((_QUERY, _KEY)):
            extras[f"{name}.distances"] = module(distances)
    return extras
