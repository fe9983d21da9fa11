"""DeBERTa-v3 on packed weights, giving a verdict for every token of a claim.

With transformers' own layers in fp32, the large model would be too slow for a CPU, to use or
to train. Here the linear layers are packed, and see all the pairs of a batch as one matrix.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from core.errors import ModelError, check_stop
from core.models.hardware import Hardware
from core.models.linear import Linear, pack_linear
from core.models.tokenizer import Tokenizer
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
    places: list[list[int]]  # for each word, the positions of its tokens

    def word_logits(self, logits: Tensor) -> Tensor:
        """Each word's log-odds of support: the mean over its tokens."""
        return torch.stack([logits[own].mean() for own in self.places or [[0]]])


class CheckerNetwork:
    """The frozen part of a checker.

    Args:
        model: A DeBERTa-v3 classifier with a label named entailment.
        tokenizer: Its tokenizer.
        hardware: Where it runs, and in what precision.
        wrap: Changes each packed layer. Training adds gradients so.

    Raises:
        ModelError: The model is of another kind.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Tokenizer,
        hardware: Hardware,
        wrap: Callable[[nn.Linear, Linear], Linear] = lambda _layer, packed: packed,
    ) -> None:
        require_deberta(model.config)
        model.requires_grad_(False).to(hardware.device)
        self.tokenizer, self.hardware, self.config = tokenizer, hardware, model.config
        self.embeddings = model.deberta.embeddings
        self.pooler, self.classifier = model.pooler.dense, model.classifier
        sizes = _input_sizes(model, tokenizer) if hardware.precision == "int8" else {}

        def pack(layer: nn.Linear) -> Linear:
            return wrap(layer, pack_linear(layer.weight, layer.bias, hardware, sizes.get(layer)))

        distances = model.deberta.encoder.get_rel_embedding()
        self.layers = [
            _Layer(layer, number, distances, pack, hardware.attention_dtype)
            for number, layer in enumerate(model.deberta.encoder.layer)
        ]

    def pair(self, evidence: str, claim: str, before: str = "") -> Pair:
        """The claim follows the start of the sentence `before`, whose words are not judged."""
        context = " ".join([*before.split()[:_CONTEXT_WORDS], "| "]) if before else ""
        encoded = self.tokenizer.encode_inputs([evidence], [context + claim])
        halves = zip(encoded["offset_mapping"][0], encoded.sequence_ids(0), strict=True)
        offsets, shift = [span if half == 1 else (0, 0) for span, half in halves], len(context)
        places = {
            span: found
            for span in word_spans(claim)
            if (found := tokens_in(offsets, span.start + shift, span.end + shift))
        }
        return Pair(encoded["input_ids"][0], list(places), list(places.values()))

    def logits(self, pairs: Sequence[Pair], low_rank: LowRank) -> list[Tensor]:
        """For each pair, its tokens' log-odds of support. The first token's are the claim's."""
        sizes = [len(pair.ids) for pair in pairs]
        buckets = list(map(self._buckets, sizes))
        hidden = self._embed([token for pair in pairs for token in pair.ids])
        for layer in self.layers:
            check_stop()
            hidden = layer(hidden, buckets, low_rank)
        classes = self.classifier(functional.gelu(self.pooler(hidden)))
        entailed = self._tensor(range(classes.shape[1])) == entailment_class(self.config)
        return list((classes[:, entailed][:, 0] - classes[:, ~entailed].logsumexp(1)).split(sizes))

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, device=self.hardware.device)

    def _embed(self, tokens: Sequence[int]) -> Tensor:
        return self.embeddings.LayerNorm(self.embeddings.word_embeddings(self._tensor(tokens)))

    def _buckets(self, size: int) -> Tensor:
        """For each query and key, the row of their distance in the table of distances."""
        half, window = self.config.position_buckets, self.config.max_position_embeddings
        places = self._tensor(range(size))
        buckets = make_log_bucket_position(places[:, None] - places, half, window).long()
        return (buckets + half).clamp(0, 2 * half - 1)


class _Layer:
    def __init__(
        self,
        layer: Any,
        number: int,
        distances: Tensor,
        pack: Callable[[nn.Linear], Linear],
        dtype: torch.dtype,
    ) -> None:
        self.linear = {
            name: pack(layer.get_submodule(name)) for name in (_QUERY, _KEY, *ADAPTED_LAYERS)
        }
        self.prefix, self.dtype = f"deberta.encoder.layer.{number}.", dtype
        self.norms = layer.attention.output.LayerNorm, layer.output.LayerNorm
        attention = layer.attention.self
        self.heads = attention.num_attention_heads
        self.scale = (3 * attention.attention_head_size) ** -0.5
        self.distance_queries = self._split(attention.query_proj(distances) * self.scale)
        self.distance_keys = self._split(attention.key_proj(distances))

    def __call__(self, hidden: Tensor, buckets: Sequence[Tensor], low_rank: LowRank) -> Tensor:
        sizes = list(map(len, buckets))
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
        near = slice(int(buckets.min()), int(buckets.max()) + 1)
        rows = buckets - near.start
        to_distance = queries @ self.distance_keys[:, near].mT
        from_distance = keys @ self.distance_queries[:, near].mT
        bias = to_distance.gather(2, rows.expand(self.heads, -1, -1))
        bias = bias + from_distance.gather(2, rows.T.contiguous().expand(self.heads, -1, -1)).mT
        mixed = torch.baddbmm(bias, queries, keys.mT).softmax(-1) @ values
        return mixed.transpose(0, 1).flatten(1)

    def _split(self, rows: Tensor) -> Tensor:
        """[tokens, width] as [heads, tokens, width of a head]."""
        return rows.to(self.dtype).view(len(rows), self.heads, -1).transpose(0, 1).contiguous()


def weakest(logits: Tensor) -> Tensor:
    """A smooth minimum: the log-odds that none of these words is wrong."""
    return -(-logits).logsumexp(0)


def entailment_class(config: Any) -> int:
    labels = [str(config.id2label[n]).strip().casefold() for n in range(config.num_labels)]
    if "entailment" not in labels:
        raise ModelError("A checker starts from a model with a label named entailment.")
    return labels.index("entailment")


def require_deberta(config: Any) -> None:
    """Raises ModelError unless the model is built as DeBERTa-v3 is, and knows entailment."""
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


@torch.no_grad()
def _input_sizes(model: Any, tokenizer: Tokenizer) -> dict[nn.Module, Tensor]:
    """How large each linear layer's inputs are on a sample. int8 errs less if it is told."""
    sizes: dict[nn.Module, Tensor] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peaks = inputs[0].flatten(0, -2).abs().amax(0)
        sizes.setdefault(layer, peaks.clamp_min(max(float(peaks.median()), 1e-6)).sqrt())

    layers = (module for module in model.modules() if isinstance(module, nn.Linear))
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    tokens = tokenizer.encode_inputs(_SAMPLE_PAIR[:1], _SAMPLE_PAIR[1:])["input_ids"]
    model(input_ids=torch.tensor(tokens, device=model.device))
    for hook in hooks:
        hook.remove()
    return sizes
