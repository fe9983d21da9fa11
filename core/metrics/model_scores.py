"""BERTScore (Zhang et al., 2020) and BARTScore (Yuan et al., 2021), which need a model."""

import csv
from collections.abc import Sequence
from importlib import resources
from typing import Any

import torch
import transformers
from bert_score.utils import greedy_cos_idf, model2layers
from torch.nn.utils.rnn import pad_sequence

from core.errors import InputError
from core.models.batching import Batcher, batched
from core.models.causal_lm import summed_log_probs
from core.models.encoders import run_inputs
from core.models.hardware import Hardware
from core.models.loading import (
    cached_model,
    load_config,
    load_seq2seq,
    load_weights,
    revision,
    weight_bytes,
)
from core.models.tokenizer import Tokenizer
from core.signature import Signature
from core.text.cleaning import one_line

_PREFIX_SPACE_TYPES = ("roberta", "bart", "gpt2", "deberta", "longformer")


class BertScore:
    """Computes F1 without idf, with the bert-score package's matching, layers and baselines.

    Its loading and tokenizing are replaced: on transformers 5 they drop RoBERTa's prefix space and
    crash on blank text.
    """

    def __init__(self, name: str, layer: int | None, rescale: bool, hardware: Hardware) -> None:
        config = load_config(name)
        known = name if name in model2layers else name.rpartition("/")[2]
        depth = config.num_hidden_layers
        self.layer: int = model2layers.get(known, depth) if layer is None else layer
        if not 0 <= self.layer <= depth:
            raise InputError(f"{name} has layers 0 to {depth}, not {self.layer}.")
        self.baseline = _baseline(known, self.layer) if rescale else 0.0
        self.prefix = " " if config.model_type in _PREFIX_SPACE_TYPES else ""
        self.hardware = hardware
        self.encoder, self.tokenizer = _load_encoder(name, hardware.device)
        settings = {"model": name, "revision": revision(name), "layer": self.layer, "idf": "no"}
        settings["prefix_space"] = "yes" if self.prefix else "no"
        self.signature = Signature(
            Signature("bertscore-f1", **settings), "rescaled" if rescale else "raw"
        )

    def cuts(self, text: str) -> bool:
        """Return whether the text is too long for the model's window."""
        return len(self._encode(text)) > self.tokenizer.capacity

    @torch.inference_mode()
    def __call__(self, prediction: str, reference: str) -> float:
        if not self._encode(prediction) or not self._encode(reference):
            return 0.0
        _, _, f1 = greedy_cos_idf(*self._embed(reference), *self._embed(prediction))
        return (float(f1) - self.baseline) / (1 - self.baseline)

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(self.prefix + line) if (line := one_line(text)) else []

    def _embed(self, text: str) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return embeddings, mask and weights for a batch of one. Special tokens weigh nothing."""
        tokens = self.tokenizer.frame(self._encode(text))
        inputs = [{"input_ids": tokens}]
        (states,) = run_inputs(self.encoder, inputs, self.hardware, self._layer_states, True)
        weights = torch.zeros(1, len(tokens))
        weights[:, len(self.tokenizer.opening) : len(tokens) - len(self.tokenizer.closing)] = 1
        return states[None], torch.ones_like(weights), weights

    def _layer_states(self, output: Any) -> torch.Tensor:
        return output.hidden_states[self.layer]


def _baseline(model: str, layer: int) -> float:
    table = resources.files("bert_score") / "rescale_baseline" / "en" / f"{model}.tsv"
    if not table.is_file():
        raise InputError(
            f"BERTScore has no English baseline for {model}, so it cannot be rescaled."
        )
    return float(list(csv.DictReader(table.read_text().splitlines()))[layer]["F"])


class BartScore:
    """Computes the mean log-probability of one text's tokens given another, in fp32."""

    def __init__(self, name: str, hardware: Hardware) -> None:
        self.hardware = hardware
        self.model, self.tokenizer = _load_seq2seq(name, hardware.device)
        self.signature = Signature(
            "bartscore", Signature(model=name, revision=revision(name)), "fp32", "higher_is_better"
        )

    def cuts(self, text: str) -> bool:
        return len(self.tokenizer.encode(one_line(text))) > self.tokenizer.capacity

    def __call__(self, text: str, source: str) -> float:
        tokens = [self.tokenizer.frame(self.tokenizer.encode(one_line(t))) for t in (source, text)]
        return self._scores([tokens])[0]

    @batched
    def _scores(self, pairs: Sequence[Sequence[list[int]]]) -> list[float]:
        batcher = Batcher(self.hardware.batch_tokens)
        return batcher.map(self._score, pairs, [sum(map(len, pair)) for pair in pairs])

    @torch.inference_mode()
    def _score(self, pairs: Sequence[Sequence[list[int]]]) -> list[float]:
        sources, labels = (
            pad_sequence(list(map(torch.tensor, side)), True, -100).to(self.model.device)
            for side in zip(*pairs, strict=True)
        )
        inputs = {"input_ids": sources.clamp_min(0), "attention_mask": (sources >= 0).long()}
        logits = self.model(**inputs, labels=labels, use_cache=False).logits
        return (summed_log_probs(logits, labels) / (labels >= 0).sum(1)).tolist()


@cached_model
def _load_encoder(name: str, device: str) -> tuple[tuple[Any, Tokenizer], int]:
    model = load_weights(name, transformers.AutoModel)
    encoder = (model.get_encoder() if model.config.is_encoder_decoder else model).to(device)
    return (encoder, Tokenizer(name, model.config)), weight_bytes(encoder)


@cached_model
def _load_seq2seq(name: str, device: str) -> tuple[tuple[Any, Tokenizer], int]:
    model = load_seq2seq(name).to(device)
    return (model, Tokenizer(name, model.config)), weight_bytes(model)
