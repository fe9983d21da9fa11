"""DeBERTa-v3 on packed weights, giving a verdict for every token of a claim.

With transformers' own layers in fp32, the large model would be too slow for a CPU, to use or
to train. Here the linear layers are packed, and see all the pairs of a batch as one matrix.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.errors import ModelError, check_stop
from core.models.linear import Linear
from core.models.tokenizer import Tokenizer
from core.models.weights import MakeLinear, Weights
from core.text.spans import Span, tokens_in, word_spans

_QUERY, _KEY, _VALUE = (f"attention.self.{part}_proj" for part in ("query", "key", "value"))
_MIX, _EXPAND, _CONTRACT = "attention.output.dense", "intermediate.dense", "output.dense"
# Queries and keys also project the distances, which are computed once, so they are not adapted.
ADAPTED_LAYERS = (_VALUE, _MIX, _EXPAND, _CONTRACT)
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
        self.config, self.entailed = weights.config, weights.tensor("entailed").bool()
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
        """Return each pair's log-odds of support by token. The first token's are the claim's."""
        sizes = [len(pair.ids) for pair in pairs]
        buckets = list(map(self._buckets, sizes))
        tokens = self._tensor([token for pair in pairs for token in pair.ids])
        hidden = self.norm(self.embeddings[tokens])
        for layer in self.layers:
            check_stop()
            hidden = layer(hidden, buckets, low_rank)
        pooled = functional.gelu(functional.linear(hidden, *self.pooler))
        classes, entailed = functional.linear(pooled, *self.classifier), self.entailed
        return list((classes[:, entailed][:, 0] - classes[:, ~entailed].logsumexp(1)).split(sizes))

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, device=self.hardware.device)

    def _buckets(self, size: int) -> Tensor:
        """Return the row in the table of distances for each distance from 1 - size to size - 1."""
        half, window = self.config.position_buckets, self.config.max_position_embeddings
        distances, near = self._tensor(range(1 - size, size)), half // 2
        # Beyond `near`, distances share rows on a logarithmic scale.
        growth = (distances.abs() / near).log() / math.log((window - 1) / near)
        far = ((growth * (near - 1)).ceil() + near) * distances.sign()
        buckets = torch.where(distances.abs() <= near, distances, far).long()
        return (buckets + half).clamp(0, 2 * half - 1)


class _Layer:
    def __init__(self, weights: Weights, number: int, pack: Callable[[str], Linear]) -> None:
        self.prefix = prefix = f"deberta.encoder.layer.{number}."
        self.linear = {name: pack(prefix + name) for name in (_QUERY, _KEY, *ADAPTED_LAYERS)}
        self.norms = [
            _norm(weights, f"{prefix}{n}.LayerNorm") for n in ("attention.output", "output")
        ]
        self.heads, self.dtype = (
            weights.config.num_attention_heads,
            weights.hardware.attention_dtype,
        )
        queries, keys = (weights.tensor(f"{prefix}{name}.distances") for name in (_QUERY, _KEY))
        self.scale = (3 * keys.shape[1] / self.heads) ** -0.5
        self.distance_queries, self.distance_keys = map(self._split, (queries * self.scale, keys))

    def __call__(self, hidden: Tensor, buckets: Sequence[Tensor], low_rank: LowRank) -> Tensor:
        sizes = [(len(rows) + 1) // 2 for rows in buckets]
        parts = [self._adapted(n, hidden, low_rank).split(sizes) for n in (_QUERY, _KEY, _VALUE)]
        mixed = torch.cat(list(map(self._attend, *parts, buckets))).float()
        hidden = self.norms[0](hidden + self._adapted(_MIX, mixed, low_rank))
        expanded = functional.gelu(self._adapted(_EXPAND, hidden, low_rank))
        return self.norms[1](hidden + self._adapted(_CONTRACT, expanded, low_rank))

    def _adapted(self, name: str, rows: Tensor, low_rank: LowRank) -> Tensor:
        base, update = self.linear[name](rows), low_rank.get(self.prefix + name)
        return base if update is None else torch.addmm(base, rows @ update[0].T, update[1].T)

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, buckets: Tensor) -> Tensor:
        """Disentangled attention: content to content, content to distance, and back."""
        queries, keys, values = map(self._split, (queries * self.scale, keys, values))
        to_distance = queries @ self.distance_keys.index_select(1, buckets.flip(0)).mT
        from_distance = keys @ self.distance_queries.index_select(1, buckets).mT
        bias = _relative_shift(to_distance) + _relative_shift(from_distance).mT.contiguous()
        mixed = torch.baddbmm(bias, queries, keys.mT).softmax(-1) @ values
        return mixed.transpose(0, 1).flatten(1)

    def _split(self, rows: Tensor) -> Tensor:
        """Reshape [tokens, width] to [heads, tokens, width of a head]."""
        return rows.to(self.dtype).view(len(rows), self.heads, -1).transpose(0, 1).contiguous()


def _relative_shift(scores: Tensor) -> Tensor:
    """View [heads, tokens, distances] as [heads, tokens, tokens], as Transformer-XL does."""
    heads, size, width = scores.shape
    return scores.as_strided((heads, size, size), (size * width, width - 1, 1), size - 1)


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
        config.model_type == "deberta-v2"
        and getattr(config, "share_att_key", False)
        and getattr(config, "position_buckets", 0) > 0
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
    extras = _input_sizes(model, tokenizer)
    extras["entailed"] = torch.arange(model.config.num_labels) == entailment_class(model.config)
    distances = model.deberta.encoder.get_rel_embedding()
    for name, module in model.named_modules():
        if name.endswith((_QUERY, _KEY)):
            extras[f"{name}.distances"] = module(distances)
    return extras


def _input_sizes(model: Any, tokenizer: Tokenizer) -> dict[str, Tensor]:
    """Return the scale of each linear layer's inputs on a sample, to lessen int8's error."""
    sizes: dict[str, Tensor] = {}
    names = {layer: name for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}

    def record(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        peaks = inputs[0].flatten(0, -2).abs().amax(0)
        floor = max(float(peaks.median()), 1e-6)
        sizes.setdefault(f"{names[layer]}.input_sizes", peaks.clamp_min(floor).sqrt())

    hooks = [layer.register_forward_pre_hook(record) for layer in names]
    model(input_ids=torch.tensor([tokenizer.encode_pair(*_SAMPLE_PAIR).ids]))
    for hook in hooks:
        hook.remove()
    return sizes
