"""Where a model's predictions in int8 depart from those in fp32, along each reference summary."""

import argparse
from dataclasses import asdict

import torch
from torch import Tensor

from benchmarks.report import save_report
from core.console import prepare_process
from core.data.reader import typical_rows
from core.data.records import Record, read_records
from core.metrics.intervals import estimate
from core.models.hardware import Hardware
from core.models.names import weights_of
from core.models.seq2seq.likelihood import target_logits
from core.models.seq2seq.model import Seq2Seq, load_model
from core.text.cleaning import as_prose, one_line

_SOURCE_TOKENS = 400


@torch.inference_mode()
def errors(exact: Seq2Seq, rounded: Seq2Seq, record: Record) -> dict[str, Tensor]:
    source = exact.source(exact.encode(one_line(record.document or "")), _SOURCE_TOKENS)
    target, start = exact.target(as_prose(record.reference or "")), exact.rules.start_token
    first = exact.forced_tokens  # the row that predicts the first word
    true, found = (
        target_logits(network, network.read([source]), [target], start)[0][first:].log_softmax(-1)
        for network in (exact.network, rounded.network)
    )
    divergence, gain = (true.exp() * (true - found)).sum(1), found.exp() - true.exp()
    return {
        "kl_first_word": divergence[0],
        "kl_later_words": divergence[1:].mean(),
        "entropy_change": (true.exp() * true - found.exp() * found).sum(1)[1:].mean(),
        "copying_change_percent": 100 * gain[1:, sorted(set(source))].sum(1).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--limit", type=int, default=12)
    parser.add_argument("--model", default="bart")
    arguments = parser.parse_args()
    prepare_process()
    name = weights_of(arguments.model, "summarizer")
    exact, rounded = (load_model(name, Hardware("cpu", bits)) for bits in ("fp32", "int8"))
    records = read_records(arguments.data, **typical_rows(arguments.data, arguments.limit))
    rows = [errors(exact, rounded, record) for record in records]
    figures = {key: asdict(estimate([float(row[key]) for row in rows])) for key in rows[0]}
    suffix = "" if arguments.model == "bart" else f"_{name.rpartition('/')[2]}"
    save_report(f"int8_error{suffix}", figures)


if __name__ == "__main__":
    main()
