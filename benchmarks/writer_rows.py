"""Turn the model-written edits in benchmarks/written into rows for `--recipe writer`.

A block of edits.txt is a sentence, and then a line for each task. A rewording is "STYLE | new". A
probe's task is "reversal | term | new polarity | new" or "clauses | term | their polarity | new".
A clause's term has spaces inside its brackets, so that T5 reads it as whole words.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from core.data.journal import write_journal
from core.models.writer import WritingRequest

EDITS = Path(__file__).parent / "written" / "edits.txt"


def training_rows(text: str) -> Iterator[dict[str, str]]:
    for block in text.strip().split("\n\n"):
        sentence, *tasks = block.splitlines()
        for line in tasks:
            task, *about, written = line.split(" | ")
            yield {"document": WritingRequest(task, sentence, *about).cue(), "summary": written}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a .jsonl file")
    write_journal(parser.parse_args().out, list(training_rows(EDITS.read_text("utf-8"))))


if __name__ == "__main__":
    main()
