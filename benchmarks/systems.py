"""Several summarizers on the same articles, with paired differences between them.

Summaries are cached, so a run resumes, and processes can share the work through --shard.
"""

import argparse
import hashlib
import json
import os
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import compress, islice
from pathlib import Path
from typing import Any

import core
from benchmarks.report import save_report
from core.console import prepare_process, progress_bar
from core.data.journal import append_to_journal, read_journal
from core.data.reader import is_on_hub, typical_rows
from core.data.records import read_records
from core.metrics.intervals import estimate, percentage
from core.text.cleaning import one_line

_DOCUMENTS_AT_ONCE = 8


@dataclass(frozen=True)
class System:
    label: str
    summarizer: core.Summarizer
    options: core.SummaryOptions

    @property
    def signature(self) -> str:
        return self.summarizer.signature(self.options)

    def key(self, document: str) -> str:
        settings = self.signature.partition("@")[2] or self.signature  # the revision names a model
        return hashlib.sha256(f"{settings}\0{document}".encode()).hexdigest()[:24]


def parse_system(text: str) -> System:
    """LABEL=MODEL[,OPTION=VALUE...]. Long articles are cut, as in the papers, unless it says."""
    first, *rest = text.split(",")
    label, _, model = first.partition("=")
    given = dict(part.split("=") for part in rest)
    precision, prompt = given.pop("precision", "auto"), given.pop("prompt", None)
    summarizer = core.load_summarizer(model or label, precision=precision, prompt=prompt)
    long_documents = given.pop("long_documents", "cut")
    numbers = {name: json.loads(value) for name, value in given.items()}
    return System(label, summarizer, core.SummaryOptions(long_documents=long_documents, **numbers))


def read_cache(folder: Path) -> dict[str, dict[str, str]]:
    return {row["key"]: row for p in folder.glob("*.jsonl") for row in read_journal(p)}


def fill_cache(systems: Sequence[System], documents: Sequence[str], folder: Path) -> None:
    """Systems take turns on a few documents, so that those with one encoder run it once."""
    folder.mkdir(parents=True, exist_ok=True)
    with progress_bar("Articles") as progress:
        for first in range(0, len(documents), _DOCUMENTS_AT_ONCE):
            batch, cached = documents[first : first + _DOCUMENTS_AT_ONCE], read_cache(folder)
            for system in systems:
                missing = [document for document in batch if system.key(document) not in cached]
                done = system.summarizer.summarize(missing, system.options, batch_size=len(batch))
                rows = [
                    {"key": system.key(document), "text": s.text, "draft": s.draft or s.text}
                    for document, s in zip(missing, done, strict=True)
                ]
                append_to_journal(folder / f"{os.getpid()}.jsonl", rows)
            progress(first + len(batch), len(documents))


def means(scores: core.Scores) -> dict[str, Any]:
    return {measure: asdict(mean) for measure, mean in scores.means.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the figures go to benchmarks/results/NAME.json")
    parser.add_argument("data")
    parser.add_argument("systems", nargs="+", help="LABEL=MODEL[,OPTION=VALUE...]")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--long", action="store_true", help="only documents past the window")
    parser.add_argument("--metrics", default="rouge,novelty")
    parser.add_argument("--shard", help="K/N: only write the K-th share of the summaries, from 0")
    parser.add_argument("--cache", type=Path, default=Path("runs/summaries"))
    arguments = parser.parse_args()
    prepare_process()
    systems = [parse_system(text) for text in arguments.systems]
    amount = typical_rows(arguments.data, None if arguments.long else arguments.limit)
    records = list(read_records(arguments.data, **amount))
    if arguments.long and (model := systems[0].summarizer.model):
        if is_on_hub(arguments.data):
            random.Random(0).shuffle(records)
        is_long = (len(model.encode(one_line(r.document or ""))) > model.capacity for r in records)
        records = list(islice(compress(records, is_long), arguments.limit))
    documents = [record.document or "" for record in records]
    shard, shards = map(int, (arguments.shard or "0/1").split("/"))
    fill_cache(systems, documents[shard::shards], arguments.cache)
    if arguments.shard:
        return

    cached, references = read_cache(arguments.cache), [record.reference for record in records]
    figures: dict[str, Any] = {}
    earlier: dict[str, core.Scores] = {}
    for system in systems:
        rows = [cached[system.key(document)] for document in documents]
        texts = [row["text"] for row in rows]
        scores = core.score(texts, references, documents, metrics=arguments.metrics)
        figures[system.label] = {
            "signature": system.signature,
            "words": asdict(estimate([len(text.split()) for text in texts])),
            "mended": asdict(percentage([row["text"] != row["draft"] for row in rows])),
            **means(scores),
            "minus": {
                label: means(core.compare(scores, other)) for label, other in earlier.items()
            },
        }
        earlier[system.label] = scores
    save_report(arguments.name, {"systems": figures, "signatures": scores.signatures})


if __name__ == "__main__":
    main()
