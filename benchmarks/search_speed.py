"""Our search beside transformers' `generate` and CTranslate2, one article at a time.

Each has its own process, so that none disturbs another's threads or memory. They take turns on
each article, so that a change in the machine's speed touches all alike.
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import asdict
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import torch

import core
from benchmarks.report import peak_memory_gb, ratio_of_sums, save_report
from core.console import prepare_process
from core.data.reader import typical_rows
from core.data.records import read_records
from core.metrics.intervals import estimate
from core.metrics.rouge import rouge
from core.models.hardware import choose_hardware
from core.models.loading import load_config
from core.models.tokenizer import Tokenizer
from core.summarize.candidates import diverse_candidates
from core.summarize.engine.model import load_model
from core.summarize.engine.rules import rules_from_config
from core.text.cleaning import one_line

MODEL = "facebook/bart-large-cnn"
SYSTEMS = ("summlab", "simmcs", "16_candidates", "generate", "ctranslate2")

System = Callable[[str], str]


def own_system(name: str) -> System:
    model = load_model(MODEL, choose_hardware("cpu"))

    def summary(text: str) -> str:
        model.network.cached_encode.cache_clear()  # type: ignore[union-attr]
        if name == "simmcs":
            options = core.SummaryOptions(long_documents="cut")
            return core.load_summarizer(name, device="cpu").summarize(text, options).text
        if name == "16_candidates":
            return diverse_candidates(model, [text])[0][0]
        best = model.search([model.source(model.encode(text))], [model.rules])[0][0]
        return model.tokenizer.decode(best.tokens)

    return summary


def generate_system() -> System:
    from transformers import AutoModelForSeq2SeqLM  # here, or it would add to every system's memory

    model = AutoModelForSeq2SeqLM.from_pretrained(MODEL, dtype=torch.float32)
    tokenizer = Tokenizer(MODEL, model.config)

    def summary(text: str) -> str:
        tokens = model.generate(torch.tensor([tokenizer.frame(tokenizer.encode(text))]))
        return tokenizer.decode(tokens[0].tolist())

    return summary


def ctranslate2_system(folder: Path) -> System:
    import ctranslate2
    from transformers import GenerationConfig

    if not (folder / "model.bin").exists():
        converter = ctranslate2.converters.TransformersConverter(MODEL)
        converter.convert(str(folder), quantization="int8", force=True)
    threads = torch.get_num_threads()
    translator = ctranslate2.Translator(str(folder), compute_type="int8", intra_threads=threads)
    tokenizer = Tokenizer(MODEL, load_config(MODEL))
    vocabulary, rules = (
        tokenizer.wrapped,
        rules_from_config(GenerationConfig.from_pretrained(MODEL)),
    )

    def summary(text: str) -> str:
        (result,) = translator.translate_batch(
            [vocabulary.convert_ids_to_tokens(tokenizer.frame(tokenizer.encode(text)))],
            target_prefix=[[vocabulary.bos_token]],
            beam_size=rules.beams,
            length_penalty=rules.length_penalty,
            no_repeat_ngram_size=rules.no_repeat_ngram,
            min_decoding_length=rules.min_length - 1,  # it does not count the start token
            max_decoding_length=rules.max_length - 1,
        )
        return tokenizer.decode(vocabulary.convert_tokens_to_ids(result.hypotheses[0]))

    return summary


@cache
def load_system(name: str, converted: Path) -> System:
    if name == "ctranslate2":
        return ctranslate2_system(converted)
    return generate_system() if name == "generate" else own_system(name)


def timed(name: str, converted: Path, text: str) -> tuple[float, str]:
    system = load_system(name, converted)
    began = time.perf_counter()
    summary = system(text)
    return time.perf_counter() - began, summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="CNN/DailyMail test articles")
    parser.add_argument("--limit", type=int, default=20)
    parser.add_argument("--converted", type=Path, default=Path("runs/ctranslate2"))
    arguments = parser.parse_args()
    records = read_records(arguments.data, **typical_rows(arguments.data, arguments.limit))
    articles = [one_line(record.document or "") for record in records]
    prepare_process()
    workers = {name: ProcessPoolExecutor(1, get_context("spawn")) for name in SYSTEMS}
    warm_up = articles[0][:300]
    wait([pool.submit(timed, name, arguments.converted, warm_up) for name, pool in workers.items()])

    seconds: dict[str, list[float]] = {name: [] for name in SYSTEMS}
    texts: dict[str, list[str]] = {name: [] for name in SYSTEMS}
    for article in articles:
        for name, pool in workers.items():
            time.sleep(0.3)  # the last system's threads spin for a while
            took, text = pool.submit(timed, name, arguments.converted, article).result()
            seconds[name].append(took)
            texts[name].append(text)
        print({name: round(times[-1], 2) for name, times in seconds.items()}, file=sys.stderr)

    def agreement(name: str) -> dict[str, float]:
        pairs = list(zip(texts[name], texts["generate"], strict=True))
        return {
            "identical": sum(ours == theirs for ours, theirs in pairs),
            "rouge1": fmean(rouge(*pair)["rouge1"] for pair in pairs),
            "words": fmean(len(text.split()) for text in texts[name]),
        }

    figures = {
        "precision": choose_hardware("cpu").precision,
        "seconds": {name: asdict(estimate(times)) for name, times in seconds.items()},
        "time_against_summlab": {
            name: ratio_of_sums(times, seconds["summlab"])
            for name, times in seconds.items()
            if name != "summlab"
        },
        "agreement_with_generate": {
            name: agreement(name) for name in ("summlab", "generate", "ctranslate2")
        },
        "peak_memory_gb": {
            name: pool.submit(peak_memory_gb).result() for name, pool in workers.items()
        },
    }
    save_report("search_speed", figures, ["ctranslate2"])


if __name__ == "__main__":
    main()
