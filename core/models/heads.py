"""Loading a model with a head that classifies texts or tokens, whole or as an adapter."""

from typing import Any, Literal

import transformers
from safetensors import safe_open

from core.errors import ModelError
from core.models.adapters import Adapter, find_adapter
from core.models.loading import (
    explained,
    is_classifier,
    load_config,
    load_weights,
    model_file,
    model_json,
)
from core.models.tokenizer import Tokenizer

LABELS_FILE = "labels.json"  # peft does not save the names of an adapter's classes

Head = Literal["sequence", "token"]

_HEAD_WEIGHTS = (".classifier.weight", ".out_proj.weight", ".score.weight")


def auto_class(head: Head) -> Any:
    return getattr(transformers, f"AutoModelFor{head.title()}Classification")


def classifies_tokens(name: str) -> bool:
    adapter = find_adapter(name)
    if adapter:
        return adapter.config.get("task_type") == "TOKEN_CLS"
    return is_classifier(load_config(name), "token")


def load_with_head(name: str, head: Head) -> tuple[Any, Tokenizer, tuple[str, ...]]:
    """Return the model, its tokenizer and its labels."""
    adapter = find_adapter(name)
    model = _load_adapted(adapter, head) if adapter else _load_whole(name, head)
    labels = tuple(str(model.config.id2label[n]) for n in range(model.config.num_labels))
    if len(labels) < 2 or model.config.problem_type == "regression":
        raise ModelError(f"{name} gives scores on a scale, not a choice between classes.")
    if model.config.problem_type == "multi_label_classification":
        raise ModelError(
            f"{name} is a multi-label classifier, whose labels are no choice between classes. Wrap "
            "it in a function that gives one label's probability and its complement."
        )
    has_tokenizer = adapter is None or model_file(name, "tokenizer_config.json")
    tokenizer = Tokenizer(adapter.base if adapter and not has_tokenizer else name, model.config)
    return model, tokenizer, labels


def _load_whole(name: str, head: Head) -> Any:
    config = load_config(name)
    if config.architectures and not is_classifier(config, head):
        raise ModelError(f"{name} is a {config.architectures[0]}, not a {head} classifier.")
    return load_weights(name, auto_class(head))


def _load_adapted(adapter: Adapter, head: Head) -> Any:
    if classifies_tokens(adapter.name) != (head == "token"):
        raise ModelError(f"{adapter.name} is not a {head} classifier.")
    with explained(adapter.name), safe_open(adapter.weights, "pt") as file:
        keys = file.keys()
        sizes = [file.get_slice(key).get_shape()[0] for key in keys if key.endswith(_HEAD_WEIGHTS)]
    if not sizes:
        return adapter.merged_into(_load_whole(adapter.base, head))
    labels = model_json(adapter.name, LABELS_FILE).get("labels")
    labels = labels or [f"LABEL_{number}" for number in range(sizes[0])]
    return adapter.merged_into(load_weights(adapter.base, auto_class(head), labels=labels)).eval()
