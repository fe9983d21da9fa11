"""Our search beside transformers' `generate` and CTranslate2.

Each system has a process of its own, so that none shares threads or memory. They take turns on the
same documents, so that a change in the machine's speed touches all alike. A turn during which other
programs used the processor is taken again. With OMP_NUM_THREADS=1 the clock is the processor time
of the system itself, which suits a machine that is never idle.
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import psutil
import torch

import core
from benchmarks.report import peak_memory_gb, ratio_of_sums, save_report
from core.console import prepare_process
from core.data.reader import typical_rows
from core.data.records import read_records
from core.metrics.intervals import estimate
from core.metrics.rouge import rouge
from core.models.hardware import choose_hardware
from core.models.seq2seq.model import load_model
from core.models.seq2seq.rules import SearchRules
from core.summarize.candidates import diverse_candidates
from core.text.cleaning import one_line

SYSTEMS = "summlab,simmcs,16_candidates,generate,ctranslate2"

_MOST_SHARED = 0.1  # of one core, that other programs may use during a turn
_MOST_TRIES = 3

# Takes documents and their tokens, and returns their summaries as texts or as tokens.
System = Callable[[list[str], list[list[int]]], list[str] | list[list[int]]]


class Setup(NamedTuple):
    model: str
    rules: SearchRules
    converted: Path  # CTranslate2's copy of the model


def our_system(name: str, setup: Setup) -> System:
    hardware = choose_hardware("cpu")
    model = load_model(setup.model, hardware)

    def summaries(texts: list[str], sources: list[list[int]]) -> list[str] | list[list[int]]:
        model.network.cached_encode.cache_clear()  # type: ignore[union-attr]
        if name == "simmcs":
            options = core.SummaryOptions(long_documents="cut")
            written = core.load_summarizer(name, device="cpu").summarize(texts, options)
            return [summary.text for summary in written]
        if name == "16_candidates":
            return [candidates[0] for candidates in diverse_candidates(model, texts)]
        size = hardware.batch_rows  # the default of --batch-size
        batches = (sources[first : first + size] for first in range(0, len(sources), size))
        found = (model.search(batch, [setup.rules] * len(batch)) for batch in batches)
        return [best.tokens for batch in found for best, *_ in batch]

    return summaries


def generate_system(setup: Setup) -> System:
    from transformers import AutoModelForSeq2SeqLM  # here, or it would add to every system's memory

    model = AutoModelForSeq2SeqLM.from_pretrained(setup.model, dtype=torch.float32)
    settings = {"num_beams": setup.rules.beams, "max_length": setup.rules.max_length}
    settings["early_stopping"] = True
    return lambda _texts, sources: [
        model.generate(torch.tensor([source]), **settings)[0].tolist() for source in sources
    ]


def ctranslate2_system(setup: Setup, batch_size: int) -> System:
    import ctranslate2
    from transformers import AutoTokenizer

    if not (setup.converted / "model.bin").exists():
        converter = ctranslate2.converters.TransformersConverter(setup.model)
        converter.convert(str(setup.converted), quantization="int8", force=True)
    translator = ctranslate2.Translator(
        str(setup.converted), compute_type="int8", intra_threads=torch.get_num_threads()
    )
    vocabulary, rules = AutoTokenizer.from_pretrained(setup.model), setup.rules
    prefix = None if rules.forced_first_token is None else [vocabulary.bos_token]

    def summaries(_texts: list[str], sources: list[list[int]]) -> list[list[int]]:
        results = translator.translate_batch(
            list(map(vocabulary.convert_ids_to_tokens, sources)),
            target_prefix=prefix and [prefix] * len(sources),
            max_batch_size=batch_size,
            beam_size=rules.beams,
            length_penalty=rules.length_penalty,
            no_repeat_ngram_size=rules.no_repeat_ngram,
            min_decoding_length=max(0, rules.min_length - 1),  # it does not count the start token
            max_decoding_length=rules.max_length - 1,
        )
        return [vocabulary.convert_tokens_to_ids(result.hypotheses[0]) for result in results]

    return summaries


@cache
def load_system(name: str, setup: Setup) -> System:
    kind, _, batch_size = name.partition(":")
    if kind == "ctranslate2":
        return ctranslate2_system(setup, int(batch_size or 0))
    return generate_system(setup) if kind == "generate" else our_system(kind, setup)


def timed(
    name: str, setup: Setup, texts: list[str], sources: list[list[int]]
) -> tuple[float, float, list[str] | list[list[int]]]:
    """Return the seconds, the cores that other programs used meanwhile, and the summaries."""

    def clocks() -> tuple[float, float]:
        machine = psutil.cpu_times()
        return time.perf_counter(), machine.user + machine.system - time.process_time()

    system, before, began = load_system(name, setup), clocks(), time.process_time()
    summaries = system(texts, sources)
    if torch.get_num_threads() == 1:
        return time.process_time() - began, 0.0, summaries
    seconds, by_others = (now - then for now, then in zip(clocks(), before, strict=True))
    return seconds, by_others / seconds, summaries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="documents, such as CNN/DailyMail's test articles")
    parser.add_argument("--limit", type=int, default=20)
    parser.add_argument("--model", default="facebook/bart-large-cnn")
    parser.add_argument("--together", type=int, default=1, help="documents in a turn")
    parser.add_argument("--systems", default=SYSTEMS, help="ctranslate2:N has batches of N")
    parser.add_argument("--converted", type=Path, default=Path("runs/ctranslate2"))
    parser.add_argument("--name", default="search_speed", help="of the file of results")
    arguments = parser.parse_args()
    prepare_process()
    records = read_records(arguments.data, **typical_rows(arguments.data, arguments.limit))
    model, size = load_model(arguments.model, choose_hardware("cpu")), arguments.together
    # Documents of like length go together, which spares CTranslate2 its padding.
    texts = sorted((one_line(record.document or "") for record in records), key=len)
    sources = [model.source(model.encode(text)) for text in texts]
    converted = arguments.converted / arguments.model.rpartition("/")[2]
    # CTranslate2 always stops once it has as many finished beams as it searches with.
    setup = Setup(arguments.model, replace(model.rules, beams=4, early_stopping=True), converted)
    names = arguments.systems.split(",")
    workers = {name: ProcessPoolExecutor(1, get_context("spawn")) for name in names}
    warm_up = [texts[0][:100]], [model.source(model.encode(texts[0][:100]))]
    for name, pool in workers.items():
        pool.submit(timed, name, setup, *warm_up).result()

    seconds: dict[str, list[float]] = {name: [] for name in names}
    written: dict[str, list[str]] = {name: [] for name in names}
    disturbed = 0
    for turn in (slice(first, first + size) for first in range(0, len(texts), size)):
        for name, pool in workers.items():
            for _ in range(_MOST_TRIES):
                time.sleep(0.3)  # the last system's threads spin for a while
                job = pool.submit(timed, name, setup, texts[turn], sources[turn])
                took, shared, summaries = job.result()
                print(f"{name}: {took:.2f} s, beside {shared:.2f} busy cores", file=sys.stderr)
                if shared <= _MOST_SHARED:
                    break
            disturbed += shared > _MOST_SHARED
            seconds[name].append(took / len(summaries))
            written[name] += [
                s if isinstance(s, str) else model.tokenizer.decode(s) for s in summaries
            ]

    def agreement(name: str) -> dict[str, float]:
        pairs = list(zip(written[name], written["generate"], strict=True))
        return {
            "identical": sum(ours == theirs for ours, theirs in pairs),
            "rouge1": fmean(rouge(*pair)["rouge1"] for pair in pairs),
        }

    figures = {
        "model": arguments.model,
        "precision": model.hardware.precision,
        "documents": len(texts),
        "disturbed_turns": disturbed,
        "seconds": {name: asdict(estimate(times)) for name, times in seconds.items()},
        "time_against_summlab": {
            name: ratio_of_sums(times, seconds["summlab"])
            for name, times in seconds.items()
            if name != "summlab"
        },
        "words": {name: fmean(len(text.split()) for text in written[name]) for name in names},
        "agreement_with_generate": {name: agreement(name) for name in names if "generate" in names},
        "peak_memory_gb": {
            name: pool.submit(peak_memory_gb).result() for name, pool in workers.items()
        },
    }
    save_report(arguments.name, figures, ["ctranslate2"])


if __name__ == "__main__":
    main()
