"""BERT-Attack's table for one file under several settings, such as a sweep over K.

Rows are kept in runs/attacks, so a run resumes, and `summlab replay` can read them.
"""

import argparse
import json
import re
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import core
from benchmarks.report import peak_memory_gb, save_report
from core.console import prepare_process
from core.data.export import export_rows
from core.data.reader import typical_rows
from core.data.records import read_records


def parse_options(text: str) -> core.AttackOptions:
    """PRESET[,OPTION=VALUE...]"""
    preset, *rest = text.split(",")
    given: dict[str, Any] = dict(part.split("=") for part in rest)
    for name, value in given.items():
        with suppress(ValueError):
            given[name] = json.loads(value)
    return core.AttackOptions(preset=preset, **given)


def by_length(source: str, words: list[int], out: Path) -> Path:
    """Without their references, so that a drop is measured against the victim's own summary."""
    least, most = words
    records = (r for r in read_records(source) if least <= len((r.document or "").split()) <= most)
    export_rows([{"id": record.id, "document": record.document} for record in records], out)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the figures go to benchmarks/results/attack_NAME.json")
    parser.add_argument("data")
    parser.add_argument("victim")
    parser.add_argument("settings", nargs="+", help="PRESET[,OPTION=VALUE...]")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--words", type=int, nargs=2, help="only documents of LEAST to MOST words")
    parser.add_argument(
        "--untimed", action="store_true", help="leave out times: the machine is busy"
    )
    arguments = parser.parse_args()
    prepare_process()
    folder, data = Path("runs/attacks", arguments.name), arguments.data
    if arguments.words:
        data = by_length(data, arguments.words, folder / "documents.jsonl")
    figures: dict[str, Any] = {}
    for setting in arguments.settings:
        name = re.sub(r"=[^,]*/", "=", setting)  # a file's folder is no part of it
        report = core.attack_file(
            data,
            folder / f"{name}.jsonl",
            victim=arguments.victim,
            options=parse_options(setting),
            **typical_rows(data, arguments.limit),
        )
        times = [r["seconds"] for r in report.rows if r["status"] not in ("invalid", "skipped")]
        figures[name] = {**report.to_dict(), "median_seconds": median(times or [0])}
        if arguments.untimed:
            figures[name] = {k: v for k, v in figures[name].items() if "seconds" not in k}
    save_report(f"attack_{arguments.name}", {**figures, "peak_memory_gb": peak_memory_gb()})


if __name__ == "__main__":
    main()
