"""A study's systems: each trained at most once a data set, and then asked for summaries."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from accelerate import Accelerator

from core.cross_dataset.cells import REFERENCES
from core.models.language_model import RequestFailed, load_language_model
from core.models.loading import revision
from core.models.names import ModelRef, resolve
from core.summarize.extractive.extractor import ExtractorSettings, load_extractor
from core.summarize.extractive.oracle import Overlap
from core.summarize.loading import load_summarizer
from core.summarize.summarizer import Summarizer, SummaryOptions
from core.text.language import ENGLISH, assume_language
from training.dry_run import Rehearsed
from training.matrix.abstractive import fit_seq2seq
from training.matrix.config import (
    KINDS,
    WORD_EXTRACTORS,
    WRITING_NETWORKS,
    MatrixConfig,
    SystemConfig,
)
from training.matrix.corpus import Corpus, Document, digest
from training.matrix.extractive import ExtractorRow, fit_extractor, fit_lead, fit_matcher
from training.matrix.scratch import fit_network
from training.processes import publish, shared_map

log = logging.getLogger(__name__)

# A system, the folder of the one it starts from, its data, and the folder to fill.
Fit = Callable[[SystemConfig, Path | None, Corpus, MatrixConfig, Path, Accelerator], None]


@dataclass(frozen=True)
class Writer:
    write: Callable[[Sequence[Document]], list[str]]
    signature: str


@dataclass
class Systems:
    config: MatrixConfig
    corpora: Mapping[str, Corpus]
    out: Path
    accelerator: Accelerator

    def key(self, name: str, train: str | None, version: list[str] | None = None) -> str:
        """Return a digest of all that decides the system's summaries.

        `version` takes the place of what a ready model's files or server say about it.
        """
        if name == REFERENCES:
            return name
        system = self.config.systems[name]
        if model := system.ready_model(train):
            version = _version(resolve(model, "summarizer")) if version is None else version
            return digest(model, system.beams, *version, *filter(None, [system.prompt]))
        start = self.key(system.start_from, train) if system.start_from else None
        data = self.corpus(name, train).training_key if train else None
        return digest(system.settings_of_kind(), start, data, self.config.seed)

    def corpus(self, name: str, train: str) -> Corpus:
        from_scratch = KINDS[self.config.systems[name].kind].from_scratch
        return self.corpora[train].for_networks if from_scratch else self.corpora[train]

    def writer(self, name: str, train: str | None) -> Writer:
        if name == REFERENCES:
            return Writer(lambda documents: [d.reference for d in documents], name)
        return WRITERS[self.config.systems[name].kind](self, name, train or "")

    def summarizer(self, name: str, model: str | Path) -> Writer:
        system, ref = self.config.systems[name], resolve(model, "summarizer")
        # Results get passed on, so they name no folder of this machine.
        ref = (
            replace(ref, name=name) if Path(model).is_dir() or ref.named_kind == "function" else ref
        )
        summarizer = load_summarizer(ref, device=str(self.accelerator.device), prompt=system.prompt)
        options = SummaryOptions(beams=system.beams or None, long_documents="cut")

        def write(documents: Sequence[Document]) -> list[str]:
            texts = [document.opening for document in documents]
            if model := summarizer.language_model:
                summarizer.announce(texts, options)
                return list(model.map(partial(_reply_or_nothing, summarizer, options), texts))
            with assume_language(
                ENGLISH
            ):  # A cell needs a summary of every document, even a stray.
                return [summary.text for summary in summarizer.stream(texts, options, len(texts))]

        if summarizer.language_model:
            documents = sum(len(corpus.test) for corpus in self.corpora.values())
            summarizer.language_model.announce(documents, always=True)

        return Writer(write, summarizer.signature(options))

    def trained(self, name: str, train: str, fit: "Fit") -> Path:
        """Return the system's model folder, which `fit` fills if it is missing."""
        system = self.config.systems[name]
        folder = self.out.resolve() / "models" / name / f"{train}-{self.key(name, train)}"
        exists = folder.exists()
        self.accelerator.wait_for_everyone()
        if not exists:
            start = self.trained(system.start_from, train, fit) if system.start_from else None
            log.info("Training %s on %s.", name, train)
            fit(system, start, self.corpus(name, train), self.config, folder, self.accelerator)
        return folder

    def rehearse(self, names: Sequence[str], training_sets: Sequence[str]) -> NoReturn:
        """Time each system that writes on the first of the data sets, and raise `Rehearsed`."""
        seconds = {}
        for name in names:
            system = first = self.config.systems[name]
            if system.kind not in ("seq2seq", *WRITING_NETWORKS):
                continue
            while first.start_from:  # Training leaves a model's size as it is.
                first = self.config.systems[first.start_from]
            fit = fit_seq2seq if system.kind == "seq2seq" else fit_network
            untrained, corpus = (
                replace(system, model=first.model),
                self.corpus(name, training_sets[0]),
            )
            try:
                fit(untrained, None, corpus, self.config, self.out / name, self.accelerator)
            except Rehearsed as end:
                seconds[f"training {name}"] = sum(end.seconds.values()) * len(training_sets)
        log.info("Extractors, and writing and scoring the test sets, come on top.")
        raise Rehearsed(seconds)


def _version(ref: ModelRef) -> list[str]:
    """Return what can change under a model's name."""
    if ref.is_remote:
        return [load_language_model(ref).signature]
    if ref.named_kind == "function":
        return ["@".join(filter(None, [ref.name, ref.code_revision]))]
    return [revision(ref.location)] if not ref.named_kind and Path(ref.location).is_dir() else []


def _fit_extractive(
    system: SystemConfig,
    start: Path | None,
    corpus: Corpus,
    config: MatrixConfig,
    folder: Path,
    accelerator: Accelerator,
) -> None:
    """Train an extractor, or a matcher on top of one. The processes share only the encoding."""
    extractor = load_extractor(start) if start else None
    on_words = system.kind in WORD_EXTRACTORS
    new = ExtractorSettings(
        encoder=_absolute(system.vectors) if on_words else system.encoder,
        embedding_width=0,
        document_words=config.document_words,
        sentences=1,
        network=system.kind * on_words,
    )
    read = (extractor.settings if extractor else new).read

    def label(document: Document) -> ExtractorRow:
        return ExtractorRow(read(document.opening, str(accelerator.device)), document.reference)

    train, validation = (
        shared_map(label, s, accelerator) for s in (corpus.train, corpus.validation)
    )

    def fill(draft: Path) -> None:
        if extractor:
            fit_matcher(extractor, train, validation, config.seed).save(draft)
        else:
            fit_extractor(train, validation, new, config.seed).save(draft)

    publish(folder, fill, accelerator)


def _absolute(name: str) -> str:
    """Return a file's absolute path, since the model reads it again from wherever it is run."""
    return str(Path(name).resolve()) if Path(name).exists() else name


def _reply_or_nothing(summarizer: Summarizer, options: SummaryOptions, document: str) -> str:
    """Return the summary, or nothing for a refusal. Any other failure ends the run."""
    try:
        return summarizer.timed_batch([document], options)[0].text
    except RequestFailed as failure:
        if failure.retry:
            raise
        log.warning("%s It counts as an empty summary.", failure)
    return ""


def _fitted_by(fit: Fit) -> Callable[[Systems, str, str], Writer]:
    return lambda systems, name, train: systems.summarizer(name, systems.trained(name, train, fit))


def _lead(systems: Systems, name: str, train: str) -> Writer:
    return systems.summarizer(name, f"lead-{fit_lead(systems.corpora[train].train)}")


def _pretrained(systems: Systems, name: str, train: str) -> Writer:
    return systems.summarizer(name, systems.config.systems[name].ready_model(train))


# By kind: from a system's name and its training set, to what writes its summaries.
WRITERS: Mapping[str, Callable[[Systems, str, str], Writer]] = {
    "lead": _lead,
    **dict.fromkeys(("extractor", "matcher", *WORD_EXTRACTORS), _fitted_by(_fit_extractive)),
    **dict.fromkeys(WRITING_NETWORKS, _fitted_by(fit_network)),
    "seq2seq": _fitted_by(fit_seq2seq),
    "pretrained": _pretrained,
    "oracle": lambda *_: Writer(lambda documents: list(map(_oracle, documents)), "oracle:greedy"),
}


def _oracle(document: Document) -> str:
    chosen = Overlap(document.sentences, document.reference).oracle()
    return " ".join(document.sentences[number] for number in chosen)
