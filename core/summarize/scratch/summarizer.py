"""A trained network's folder, and its summaries through our beam search."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from core.errors import ModelError
from core.models.hardware import choose_device
from core.models.loading import cached_model, explained, revision, weight_bytes
from core.models.names import NETWORK_FILE, ModelRef
from core.models.seq2seq.decoders import BeamStep
from core.models.seq2seq.rules import SearchRules
from core.models.seq2seq.search import search
from core.signature import Signature
from core.summarize.scratch.decoders import Past
from core.summarize.scratch.network import NetworkSettings, Seq2SeqNetwork, SourceTokens
from core.summarize.scratch.vocabulary import END, PAD, START, UNKNOWN, join_words
from core.summarize.sections import mend_ending
from core.summarize.summarizer import Summarizer, Summary, SummaryOptions
from core.text.spans import word_spans

FORMAT = 1
WEIGHTS_FILE = "model.safetensors"


def save_network(network: Seq2SeqNetwork, folder: Path) -> None:
    save_file(network.state_dict(), folder / WEIGHTS_FILE)
    (folder / NETWORK_FILE).write_text(json.dumps({"format": FORMAT, **asdict(network.settings)}))


@cached_model
def load_network(name: str, device: str) -> tuple[Seq2SeqNetwork, int]:
    with explained(name):
        settings = json.loads((Path(name) / NETWORK_FILE).read_bytes())
        if settings.pop("format") != FORMAT:
            raise ModelError(f"{name} was made by a newer SummLab.")
        network = Seq2SeqNetwork(NetworkSettings(**settings))
        network.load_state_dict(load_file(Path(name) / WEIGHTS_FILE))
    return network.to(device).eval(), weight_bytes(network)


class _NetworkDecoder:
    """Gives beam search the next word's log-probabilities, for one document."""

    def __init__(self, network: Seq2SeqNetwork, source: SourceTokens) -> None:
        self.network, self.source, self.memory = network, source, network.read([source])
        self.past = Past()

    def step(self, steps: Sequence[BeamStep]) -> Tensor:
        ((_, parents, tokens),) = steps
        newest = self.memory.tokens.new_tensor(tokens)[:, None]
        log_probs, self.past = self.network.next_log_probs(
            self.memory, newest, self.past.of(list(parents)), len(self.source.copyable)
        )
        return log_probs


def search_rules(settings: NetworkSettings, options: SummaryOptions) -> SearchRules:
    """Return the search's settings. Repeats are allowed by default, to show coverage's effect."""
    longest = options.max_tokens or max(settings.max_tokens, 2 * (options.min_tokens or 0))
    shortest = min(settings.min_tokens, longest // 2)
    return SearchRules(
        start_token=START,
        end_tokens=(END,),
        min_length=1 + (shortest if options.min_tokens is None else options.min_tokens),
        max_length=1 + longest,
        beams=options.beams or settings.beams,
        length_penalty=1.0 if options.length_penalty is None else options.length_penalty,
        no_repeat_ngram=options.no_repeat_ngram or 0,
        banned_sequences=((PAD,), (UNKNOWN,), (START,)),
    )


@torch.no_grad()
def write(network: Seq2SeqNetwork, source: SourceTokens, rules: SearchRules) -> tuple[str, bool]:
    """Return the best summary, and whether it was cut at the length limit."""
    ((best, *_),) = search(_NetworkDecoder(network, source), [rules])
    words = network.vocabulary.decode(best.tokens, source.copyable)
    return join_words(words), best.tokens[-1] != END


class NetworkSummarizer(Summarizer):
    """A summarizer trained from scratch. It reads a document's opening. Its tokens are words."""

    def __init__(self, ref: ModelRef, device: str) -> None:
        super().__init__(ref)
        self.network = load_network(ref.location, choose_device(device))
        self.revision = revision(ref.location)

    def signature(self, options: SummaryOptions) -> Signature:
        rules = search_rules(self.network.settings, options)
        return Signature(
            model=self.name,
            revision=self.revision,
            network=self.network.settings.network,
            beams=rules.beams,
            tokens=f"{rules.min_length - 1}-{rules.max_length - 1}",
            length_penalty=rules.length_penalty,
            no_repeat_ngram=rules.no_repeat_ngram,
        )

    def _summarize_batch(self, documents: Sequence[str], options: SummaryOptions) -> list[Summary]:
        return [self._summary(document, options) for document in documents]

    def _summary(self, document: str, options: SummaryOptions) -> Summary:
        source, rules = self.network.source(document), search_rules(self.network.settings, options)
        text, ending = mend_ending(*write(self.network, source, rules))
        read, whole = len(word_spans(source.text)), len(word_spans(document))
        return Summary(
            text=text,
            model=self.name,
            signature=self.signature(options),
            reading="cut" if read < whole else "whole",
            ending=ending,
            source_tokens=whole,
            read_tokens=read,
        )
