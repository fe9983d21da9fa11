"""A loaded encoder-decoder: tokens in, hypotheses or likelihoods out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from huggingface_hub import metadata_load
from torch import Tensor

from core.errors import explained_memory
from core.models.adapters import Adapter, find_adapter
from core.models.batching import Batcher, batched
from core.models.cache import MODELS
from core.models.hardware import Hardware
from core.models.loading import (
    explained,
    load_seq2seq,
    model_file,
    model_json,
    revision,
    weight_bytes,
)
from core.models.seq2seq.architectures import extra_tensors, fits_network
from core.models.seq2seq.decoders import CachedDecoder, GenericDecoder, run_encoder
from core.models.seq2seq.likelihood import target_logits, token_log_probs
from core.models.seq2seq.network import Network
from core.models.seq2seq.packing import PackedNetwork, pack_network
from core.models.seq2seq.rules import SearchRules, rules_from_config
from core.models.seq2seq.search import Hypothesis, OnStep, search
from core.models.tokenizer import Tokenizer
from core.models.weights import open_weights, weights_from
from core.text.cleaning import one_line

GUARDS = ("keep_to_source", "prefer_supported")  # options that generation_config.json can turn on

SearchRequest = tuple[Sequence[int], SearchRules]  # a source, and the rules for its summary
ScoreRequest = tuple[Sequence[int], Sequence[Sequence[int]]]  # a source, and the targets to score


@dataclass(frozen=True)
class Seq2Seq:
    network: Network | Any  # ours for BART, PEGASUS and T5, else the transformers model
    tokenizer: Tokenizer
    rules: SearchRules
    hardware: Hardware
    revision: str = ""
    prompt: str = ""  # T5 is told its task in words, before the document
    prompt_end: str = ""  # and perhaps after it
    lowercase: bool = False
    guards: tuple[str, ...] = ()  # those of GUARDS that it uses unless it is told otherwise

    @property
    def capacity(self) -> int:
        """How many tokens of a document the model reads at once."""
        prompt = map(self.tokenizer.encode, (self.prompt, self.prompt_end))
        return self.tokenizer.capacity - sum(map(len, prompt))

    @property
    def forced_tokens(self) -> int:
        """How many of a target's first tokens the search forces, and the model never chooses."""
        return int(self.tokenizer.opening == [self.rules.forced_first_token])

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text.lower() if self.lowercase else text)

    def source(self, tokens: Sequence[int], limit: int | None = None) -> list[int]:
        before, after = map(self.tokenizer.encode, (self.prompt, self.prompt_end))
        return self.tokenizer.frame([*before, *tokens[: self.capacity], *after], limit)

    def target(self, summary: str, limit: int | None = None) -> list[int]:
        return self.tokenizer.frame(self.encode(one_line(summary)), limit)

    @explained_memory()
    def search(
        self,
        sources: Sequence[Sequence[int]],
        rules: Sequence[SearchRules],
        should_stop: Callable[[], bool] | None = None,
        on_step: OnStep | None = None,
    ) -> list[list[Hypothesis]]:
        """Return each source's finished hypotheses under its rules, by group and best first."""
        return self._search(list(zip(sources, rules, strict=True)), should_stop, on_step)

    @batched
    @torch.inference_mode()
    def _search(self, searches: Sequence[SearchRequest], *watchers: Any) -> list[list[Hypothesis]]:
        def run(batch: Sequence[SearchRequest]) -> list[list[Hypothesis]]:
            sources, rules = zip(*batch, strict=True)
            kind = CachedDecoder if isinstance(self.network, Network) else GenericDecoder
            return search(kind(self.network, sources), rules, *watchers)

        lengths = [len(source) for source, _ in searches]
        return Batcher(self.hardware.cache_tokens).map(run, searches, lengths)

    def log_probs(self, source: Sequence[int], targets: Sequence[Sequence[int]]) -> list[Tensor]:
        """Return the log-probability of each token of each target, on the CPU."""
        return self.score([(source, targets)])[0]

    @batched
    def score(self, requests: Sequence[ScoreRequest]) -> list[list[Tensor]]:
        """Return `log_probs` for each source and its targets."""
        lengths = [len(source) + sum(map(len, targets)) for source, targets in requests]
        return Batcher(self.hardware.batch_tokens).map(self._score, requests, lengths)

    @torch.inference_mode()
    def _score(self, requests: Sequence[ScoreRequest]) -> list[list[Tensor]]:
        network, start = self.network, self.rules.start_token
        sources = [source for source, _ in requests]
        documents = [number for number, request in enumerate(requests) for _ in request[1]]
        targets = [target for request in requests for target in request[1]]
        if isinstance(network, Network):
            logits = target_logits(network, network.read(sources), targets, start, None, documents)
        else:
            encoded, logits = [run_encoder(network, source) for source in sources], []
            for number, target in zip(documents, targets, strict=True):
                tokens = torch.tensor([[start, *target[:-1]]], device=network.device)
                output = network(encoder_outputs=encoded[number], decoder_input_ids=tokens)
                logits.append(output.logits[0])
        flat = token_log_probs(torch.cat(logits), [token for t in targets for token in t]).cpu()
        found = iter(flat.split(list(map(len, targets))))
        return [[next(found) for _ in request[1]] for request in requests]


def load_model(name: str, hardware: Hardware) -> Seq2Seq:
    """Load a Hub id, model folder or adapter folder. Plain LoRA shares its base's weights."""
    adapter = find_adapter(name)
    if adapter is None:
        return _backbone(name, hardware)[0]
    updates = adapter.low_rank_updates()
    if updates is not None and _has_fast_path(adapter.base):
        model, packed = _backbone(adapter.base, hardware)
        assert packed is not None
        model = replace(model, network=packed.adapted(updates))
    else:
        model, _ = _backbone(adapter.base, hardware, adapter)
    generation = model_json(name, "generation_config.json")
    # A saved config leaves out its defaults. One without its tokens is only a list of changes.
    is_whole = {"decoder_start_token_id", "eos_token_id"} <= generation.keys()
    return replace(
        model,
        tokenizer=model.tokenizer.with_window(generation.get("window")),
        rules=rules_from_config(SimpleNamespace(**generation), None if is_whole else model.rules),
        revision=f"{model.revision}+{revision(name)}",
        prompt=generation.get("prompt", model.prompt),
        lowercase=generation.get("lowercase", model.lowercase),
        guards=tuple(g for g in GUARDS if generation.get(g, g in model.guards)),
    )


def describe_model(name: str, model: Any, network: Network | Any, hardware: Hardware) -> Seq2Seq:
    """Gather the tokenizer and search settings that belong with a transformers model."""
    tokenizer = Tokenizer(name, model.config)
    return _described(name, model.config, model.generation_config, tokenizer, network, hardware)


def _described(
    name: str, config: Any, generation: Any, tokenizer: Tokenizer, network: Any, hardware: Hardware
) -> Seq2Seq:
    task = (getattr(config, "task_specific_params", None) or {}).get("summarization", {})
    if generation.max_length is None and generation.max_new_tokens is None:
        vars(generation).update({key: task[key] for key in task.keys() & vars(generation).keys()})
    prompt = getattr(generation, "prompt", task.get("prefix", ""))
    return Seq2Seq(
        network=network,
        tokenizer=tokenizer.with_window(getattr(generation, "window", None)),
        rules=rules_from_config(generation),
        hardware=hardware,
        revision=revision(name),
        prompt=prompt.strip() or _usual_prompt(name, config),
        # A model of lower-case text may keep a cased tokenizer, and then only its name tells.
        lowercase=getattr(generation, "lowercase", "uncased" in Path(name).name.lower()),
        guards=tuple(guard for guard in GUARDS if getattr(generation, guard, False)),
    )


def _usual_prompt(name: str, config: Any) -> str:
    """Return the prompt that tells T5 its task, unless its card says that it only summarizes."""
    if config.model_type != "t5":
        return ""
    with explained(name):
        card = (metadata_load(path) if (path := model_file(name, "README.md")) else None) or {}
    tags = [card.get("pipeline_tag"), *(card.get("tags") or ())]
    return "" if "summarization" in tags else "summarize:"


def _has_fast_path(name: str) -> bool:
    return fits_network(SimpleNamespace(**model_json(name, "config.json")))


def _backbone(
    name: str, hardware: Hardware, merged: Adapter | None = None
) -> tuple[Seq2Seq, PackedNetwork | None]:
    def whole() -> Any:
        return merged.merged_into(load_seq2seq(name)) if merged else load_seq2seq(name)

    def load() -> tuple[tuple[Seq2Seq, PackedNetwork | None], int]:
        if _has_fast_path(name):
            if merged:
                weights = weights_from(name, whole(), hardware, extra_tensors)
            else:
                weights = open_weights(name, hardware, whole, extra_tensors)
            packed, settings = pack_network(weights), (weights.config, weights.generation)
            described = _described(name, *settings, weights.tokenizer, packed.network, hardware)
            return (described, packed), weights.nbytes
        used = hardware.without_int8()
        model = whole().to(used.device, used.dtype)
        return (describe_model(name, model, model, used), None), weight_bytes(model)

    key = ("seq2seq", name, revision(name), hardware, merged and revision(merged.name))
    return MODELS.get(key, load)
