"""How long the default summarizer takes for one chat of about 300 words. Loading is not timed."""

import argparse
import time
from dataclasses import asdict
from statistics import fmean

import core
from benchmarks.report import peak_memory_gb, save_report
from core.console import prepare_process
from core.data.records import read_records
from core.metrics.intervals import estimate

_WORDS = range(260, 340)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="conversations, such as DialogSum's")
    parser.add_argument("--limit", type=int, default=10)
    arguments = parser.parse_args()
    prepare_process()
    documents = (record.document or "" for record in read_records(arguments.data))
    warm_up, *chats = [d for d in documents if len(d.split()) in _WORDS][: arguments.limit + 1]
    summarizer, seconds = core.load_summarizer("auto"), []
    (summary,) = summarizer.summarize([warm_up])
    for chat in chats:
        began = time.perf_counter()
        summarizer.summarize([chat])
        seconds.append(time.perf_counter() - began)
    figures = {
        "signature": summary.signature,
        "seconds": asdict(estimate(seconds)),
        "slowest": max(seconds),
        "words": fmean(len(chat.split()) for chat in chats),
        "peak_memory_gb": peak_memory_gb(),
    }
    save_report("chat_speed", figures)


if __name__ == "__main__":
    main()
