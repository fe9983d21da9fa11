"""How the weights of BART, PEGASUS and T5, by their names in transformers, make a `Network`."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from core.models.hardware import Hardware
from core.models.seq2seq.network import Network, Operation, Stack, Sublayer, TransformerLayer
from core.models.tokenizer import Tokenizer
from core.models.weights import MakeLinear, measure_inputs

_SAMPLE_DOCUMENT = (
    'summarize: Anna: "We won\'t open the bridge on 3 May," the mayor of Leeds said, after costs '
    "rose by 12%. Tom: Why not? I thought the work was done! Anna: The council wants new tests."
)
_SAMPLE_SUMMARY = "Anna tells Tom that the bridge will stay closed. It became more expensive."

GetTensor = Callable[[str], Tensor]  # any parameter but the linear layers', by name


def fits_network(config: Any) -> bool:
    """Return whether `assemble_network` can stand in for a model with this configuration."""
    kind, is_tied = getattr(config, "model_type", ""), getattr(config, "tie_word_embeddings", True)
    return kind == "t5" or (kind in ("bart", "pegasus") and bool(is_tied))


def assemble_network(
    config: Any, tensor: GetTensor, make_linear: MakeLinear, hardware: Hardware
) -> Network:
    assemble = _t5 if config.model_type == "t5" else _bart
    return assemble(config, tensor, make_linear, hardware)


def extra_tensors(model: Any, tokenizer: Tokenizer) -> dict[str, Tensor]:
    """Return what a packed network needs beside a transformers model's parameters."""
    return _t5_extras(model, tokenizer) if model.config.model_type == "t5" else _bart_extras(model)


def _bart(config: Any, tensor: GetTensor, make_linear: MakeLinear, hardware: Hardware) -> Network:
    norm_first = config.model_type == "pegasus"

    def norm(name: str) -> Operation:
        weight, bias = tensor(f"{name}.weight"), tensor(f"{name}.bias")
        return lambda hidden: torch.layer_norm(hidden, weight.shape, weight, bias)

    def attention(name: str, projections: str) -> Sublayer:
        in_proj = make_linear([f"{name}.{letter}_proj" for letter in projections])
        return Sublayer(norm(f"{name}_layer_norm"), in_proj, make_linear([f"{name}.out_proj"]))

    def layer(name: str) -> TransformerLayer:
        widen, narrow = make_linear([f"{name}.fc1"]), make_linear([f"{name}.fc2"])
        feed_forward = Sublayer(norm(f"{name}.final_layer_norm"), widen, narrow)
        self_attention = attention(f"{name}.self_attn", "qkv")
        if ".encoder." in name:
            return TransformerLayer(self_attention, feed_forward)
        cross = f"{name}.encoder_attn"
        source = make_linear([f"{cross}.k_proj", f"{cross}.v_proj"])
        return TransformerLayer(self_attention, feed_forward, attention(cross, "q"), source)

    def stack(side: str) -> Stack:
        name, depth = f"model.{side}", getattr(config, f"{side}_layers")
        heads = getattr(config, f"{side}_attention_heads")
        return Stack(
            heads=heads,
            attention_scale=(config.d_model // heads) ** -0.5,
            # BART's table begins with two rows that it never uses.
            positions=tensor(f"{name}.embed_positions.weight")[0 if norm_first else 2 :],
            norm=norm(f"{name}.{'layer_norm' if norm_first else 'layernorm_embedding'}"),
            layers=tuple(layer(f"{name}.layers.{number}") for number in range(depth)),
        )

    # The largest matrix goes first, while the fewest others are in memory beside its copies.
    vocabulary_projection = make_linear(["lm_head"])
    return Network(
        embeddings=tensor("model.shared.weight"),
        embedding_scale=config.d_model**0.5 if config.scale_embedding else 1.0,
        padding_token=config.pad_token_id,
        encoder=stack("encoder"),
        decoder=stack("decoder"),
        vocabulary_projection=vocabulary_projection,
        activation=_activation(config.activation_function),
        norm_first=norm_first,
        hardware=hardware,
    )


def _bart_extras(model: Any) -> dict[str, Tensor]:
    """Return the logits' bias, and the input sizes of the decoder's fc1, where int8 errs most."""
    extras = {"lm_head.bias": model.final_logits_bias[0].clone()}
    norm = "final_layer_norm" if model.config.model_type == "pegasus" else "encoder_attn_layer_norm"
    for number, layer in enumerate(model.model.decoder.layers):
        gains = getattr(layer, norm).weight.abs().float()
        sizes = gains.clamp_min(max(gains.median().item(), 1e-6))
        extras[f"model.decoder.layers.{number}.fc1.input_sizes"] = sizes
    return extras


def _t5(config: Any, tensor: GetTensor, make_linear: MakeLinear, hardware: Hardware) -> Network:
    def norm(name: str, scale: float = 1.0) -> Operation:
        return _rms_norm(tensor(f"{name}.weight") * scale, config.layer_norm_epsilon)

    def sublayer(name: str, module: str, inputs: str, output: str) -> Sublayer:
        in_proj = make_linear([f"{name}.{module}.{part}" for part in inputs.split()])
        out_proj = make_linear([f"{name}.{module}.{output}"])
        return Sublayer(norm(f"{name}.layer_norm"), in_proj, out_proj)

    def layer(name: str) -> TransformerLayer:
        self_attention = sublayer(f"{name}.0", "SelfAttention", "q k v", "o")
        widen = "wi_0 wi_1" if config.is_gated_act else "wi"
        if name.startswith("encoder"):
            return TransformerLayer(
                self_attention, sublayer(f"{name}.1", "DenseReluDense", widen, "wo")
            )
        return TransformerLayer(
            self_attention,
            sublayer(f"{name}.2", "DenseReluDense", widen, "wo"),
            sublayer(f"{name}.1", "EncDecAttention", "q", "o"),
            make_linear([f"{name}.1.EncDecAttention.{part}" for part in "kv"]),
        )

    def stack(side: str, depth: int, output_scale: float = 1.0) -> Stack:
        return Stack(
            heads=config.num_heads,
            attention_scale=1.0,
            relative_bias=tensor(f"{side}.relative_bias"),
            norm=norm(f"{side}.final_layer_norm", output_scale),
            layers=tuple(layer(f"{side}.block.{number}.layer") for number in range(depth)),
        )

    def gated(hidden: Tensor) -> Tensor:
        gate, values = hidden.chunk(2, 1)
        return activation(gate) * values

    activation, vocabulary_projection = _activation(config.dense_act_fn), make_linear(["lm_head"])
    output_scale = config.d_model**-0.5 if config.scale_decoder_outputs else 1.0
    return Network(
        embeddings=tensor("shared.weight"),
        encoder=stack("encoder", config.num_layers),
        decoder=stack("decoder", config.num_decoder_layers, output_scale),
        vocabulary_projection=vocabulary_projection,
        activation=gated if config.is_gated_act else activation,
        norm_first=True,
        hardware=hardware,
    )


def _t5_extras(model: Any, tokenizer: Tokenizer) -> dict[str, Tensor]:
    """Return the input sizes of the layers, and each stack's bias for every distance."""
    source, target = (
        torch.tensor([tokenizer.frame(tokenizer.encode(text))])
        for text in (_SAMPLE_DOCUMENT, _SAMPLE_SUMMARY)
    )
    sizes = measure_inputs(model, input_ids=source, labels=target)
    # A sample leaves most of the feed-forward units at rest, so it says nothing of their sizes.
    extras = {name: size for name, size in sizes.items() if ".wo." not in name}
    reach = model.config.relative_attention_max_distance
    for side in ("encoder", "decoder"):
        first = getattr(model, side).block[0].layer[0].SelfAttention
        bias = first.compute_bias(2 * reach + 1, 2 * reach + 1)[0, :, reach]
        extras[f"{side}.relative_bias"] = bias.contiguous()
    return extras


def _rms_norm(weight: Tensor, epsilon: float) -> Operation:
    return lambda hidden: torch.rms_norm(hidden, weight.shape, weight, epsilon)


def _tanh_gelu(hidden: Tensor) -> Tensor:
    """Return GELU's tanh form. torch's CPU kernel rounds by where its threads split the batch."""
    if not hidden.is_cpu or torch.is_grad_enabled():
        return functional.gelu(hidden, approximate="tanh")
    slope = -2 * math.sqrt(2 / math.pi)
    return hidden / hidden.square().mul_(slope * 0.044715).add_(slope).mul_(hidden).exp_().add_(1)


def _activation(name: str) -> Operation:
    if name in ("gelu", "relu"):
        return getattr(functional, name)
    if name == "gelu_new":
        return _tanh_gelu
    from transformers.activations import ACT2FN  # slow to import

    return ACT2FN[name].forward
