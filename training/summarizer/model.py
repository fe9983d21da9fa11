"""The model being trained: a transformers model, with or without LoRA, run by our own network."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import peft
import torch
from torch import Tensor
from torch.nn import functional
from transformers import GenerationConfig

from core.errors import ModelError
from core.models.adapters import Adapter, find_adapter
from core.models.hardware import Hardware
from core.models.linear import Linear, pack_linear
from core.models.loading import load_seq2seq, model_json
from core.models.names import weights_of
from core.models.seq2seq.architectures import assemble_network, extra_tensors, fits_network
from core.models.seq2seq.model import describe_model
from core.models.tokenizer import Tokenizer
from training.run_folder import attach_adapter, restore_weights, save_weights
from training.summarizer.operations import adapted_linear, vocabulary_log_probs
from training.summarizer.recipe import Recipe

# Adapting the source's keys and values would add a backward pass over every source token.
_ADAPTED = r"model\.{sides}\.layers\.\d+\.(self_attn\.\w+_proj|encoder_attn\.(q|out)_proj|fc1|fc2)"
_ADAPTED_IN_T5 = r"{sides}\..*(SelfAttention\.[qkvo]|EncDecAttention\.[qo]|Dense\.w[io](_\d)?)"
_READS_SOURCE = re.compile(r"\bencoder\.|encoder_attn\.[kv]_proj|EncDecAttention\.[kv]")


class Seq2SeqModel:
    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        """Load the model. With int8, only the frozen layers that read the source use it."""
        self.hardware, self.dtype = hardware, hardware.dtype
        start = find_adapter(name := weights_of(recipe.model, "summarizer"))
        name = start.base if start else name
        model = _load_trainable(name, recipe)
        with torch.no_grad():
            extras = extra_tensors(model, Tokenizer(name, model.config))
        self._extras = {key: tensor.to(hardware.device) for key, tensor in extras.items()}
        self.transformer = model
        self.saved_as: Any = model
        if recipe.lora_rank:
            for module in model.modules():
                if isinstance(module, torch.nn.Linear):
                    module.to(self.dtype)  # frozen weights need no fp32 copy
            self.saved_as = _with_lora(model, recipe, name)
        elif not recipe.train_encoder:
            model.get_encoder().requires_grad_(False)
        if start:
            _continue_from(start, self.saved_as, recipe)
        model.to(hardware.device)
        # A checkpoint numbers Adam's moments by this list, so what is frozen below stays in it.
        self.optimized = [weight for weight in model.parameters() if weight.requires_grad]
        if model.config.model_type == "pegasus":  # its positions are sines, which loading unfreezes
            for stack in (model.model.encoder, model.model.decoder):
                stack.embed_positions.requires_grad_(False)
        if recipe.lowercase:
            model.generation_config.lowercase = True
        if recipe.prompt:
            model.generation_config.prompt = recipe.prompt
        attending = hardware.without_int8()
        network = replace(
            assemble_network(model.config, self._tensor, self._make_linear, attending),
            dropout=recipe.dropout,
            checkpointing=recipe.activation_checkpointing,
        )
        self.model = describe_model(name, model, network, hardware)
        self.weights = {key: w for key, w in model.named_parameters() if w.requires_grad}

    def save(self, folder: Path) -> None:
        """Write a folder that transformers or peft loads, with tokenizer and search settings."""
        save_weights(self.saved_as, folder)
        generation = self.transformer.generation_config.to_diff_dict()
        generation.pop("_from_model_config", None)
        (folder / "generation_config.json").write_text(json.dumps(generation, indent=2))
        self.model.tokenizer.wrapped.save_pretrained(folder)

    def restore(self, folder: Path) -> None:
        restore_weights(self.saved_as, folder)

    def _tensor(self, name: str) -> Tensor:
        return self._extras[name] if name in self._extras else self.transformer.get_parameter(name)

    def _make_linear(self, names: Sequence[str]) -> Linear:
        modules = [self.transformer.get_submodule(name) for name in names]
        biases = list(map(self._bias, names, modules))
        if self.hardware.precision == "int8" and _READS_SOURCE.search(names[0]):
            weight = torch.cat([module.weight for module in modules])
            input_sizes = self._extras.get(f"{names[0]}.input_sizes")
            return pack_linear(weight, torch.cat(biases), self.hardware, input_sizes)
        return LiveLinear(modules, biases, self.dtype)

    def _bias(self, name: str, module: Any) -> Tensor:
        """Return a layer's bias. BART keeps that of its logits apart, and T5 has none."""
        if module.bias is not None:
            return module.bias
        return self._extras.get(f"{name}.bias", module.weight.new_zeros(len(module.weight)))


class LiveLinear:
    """transformers' or peft's modules as one layer, through which gradients reach their weights."""

    def __init__(
        self, modules: Sequence[Any], biases: Sequence[Tensor], dtype: torch.dtype
    ) -> None:
        self.weights, self.biases = [module.weight for module in modules], biases
        self.adapted, self.dtype = [m for m in modules if hasattr(m, "lora_A")], dtype
        if self.adapted:  # they are frozen, so they are joined once and live on as views
            joined = _joined(self.weights)
            for weight, view in zip(self.weights, joined.chunk(len(modules)), strict=True):
                weight.data = view
            self.weights = [joined]

    def __call__(self, rows: Tensor) -> Tensor:
        layer = rows.to(self.dtype), _joined(self.weights), _joined(self.biases)
        if not self.adapted:
            return functional.linear(*layer)
        down = _joined([m.lora_A["default"].weight for m in self.adapted])
        ups = (m.lora_B["default"].weight.T * m.scaling["default"] for m in self.adapted)
        return adapted_linear(*layer, down.to(self.dtype), torch.block_diag(*ups).to(self.dtype))

    def log_probs(self, states: Tensor, rows: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return `vocabulary_log_probs` under this layer, the projection onto the vocabulary."""
        layer = states.to(self.dtype), _joined(self.weights), _joined(self.biases)
        return vocabulary_log_probs(*layer, rows, tokens)


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(parts)) if len(parts) > 1 else parts[0]


def set_lora_alpha(folder: Path, alpha: float) -> None:
    path = folder / "adapter_config.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "lora_alpha": alpha}, indent=2))


def _load_trainable(name: str, recipe: Recipe) -> Any:
    model = load_seq2seq(name)
    if not fits_network(model.config):
        raise ModelError(
            f"Only T5, and BART and PEGASUS with tied embeddings, can be trained, not {name}."
        )
    # Our network reads T5's norms and position biases once, so they cannot be learned.
    if model.config.model_type == "t5" and not recipe.lora_rank:
        raise ModelError(f"{name} is a T5, which is trained only as an adapter: set lora_rank.")
    return model


def _adapted_modules(model: Any, recipe: Recipe) -> str:
    pattern = _ADAPTED_IN_T5 if model.config.model_type == "t5" else _ADAPTED
    return pattern.format(sides="(encoder|decoder)" if recipe.train_encoder else "decoder")


def _continue_from(adapter: Adapter, model: Any, recipe: Recipe) -> None:
    config = adapter.config
    if (config.get("r"), config.get("target_modules")) != (
        recipe.lora_rank,
        _adapted_modules(model, recipe),
    ):
        raise ModelError(
            f"Training starts from a whole model, such as {adapter.base}, or from one of its own "
            f"adapters with the same train_encoder and lora_rank ({config.get('r')})."
        )
    restore_weights(model, adapter.weights.parent)
    # An adapter is saved at the strength that validation chose, which must carry over.
    for key, weight in model.named_parameters():
        if ".lora_B." in key:
            weight.data *= config["lora_alpha"] / recipe.lora_alpha
    if generation := model_json(adapter.name, "generation_config.json"):
        model.get_base_model().generation_config = GenerationConfig(**generation)


def _with_lora(model: Any, recipe: Recipe, name: str) -> Any:
    torch.manual_seed(recipe.seed)
    config = peft.LoraConfig(
        task_type="SEQ_2_SEQ_LM",
        r=recipe.lora_rank,
        lora_alpha=recipe.lora_alpha,
        target_modules=_adapted_modules(model, recipe),
    )
    return attach_adapter(model, config, name)
