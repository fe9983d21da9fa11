"""Rank a folder's candidates by a blind reader's verdicts, which is quicker than our checker.

Run it once to write the sheets, as for benchmarks.blind_reading. Once they are answered, run it
again to write a folder that `training/run.py train --candidates` takes.
"""

import argparse
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from benchmarks.blind_reading import INSTRUCTIONS, ask_reader
from core.runs.store import Store
from core.text.claims import find_claims
from core.text.cleaning import is_link_line
from training.summarizer.candidates import Candidate, claim_folder, read_candidates
from training.summarizer.examples import read_examples
from training.summarizer.recipe import load_recipe

_WORDS_SHOWN = 500  # more than the 512 tokens from which the candidates were written
_KEPT_AT_EACH_END = 2  # A step's time grows with the candidates, and the middle ones teach least.


def count_faults(text: str, answer: dict[str, Any]) -> int:
    """Count false sentences, incoherence, and lines such as "Click here", which mending drops."""
    links = sum(is_link_line(claim.text) for claim in find_claims(text))
    return len(answer["false"]) + answer["incoherent"] + links


def rank(
    candidates: Sequence[Candidate], answers: Sequence[dict[str, Any]], weight: float
) -> list[Candidate]:
    """Return the best and the worst, once each fault has cost `weight` points."""
    lowered = (
        replace(candidate, quality=candidate.quality - weight * count_faults(candidate.text, said))
        for candidate, said in zip(candidates, answers, strict=True)
    )
    ranked = sorted(lowered, key=lambda candidate: -candidate.quality)
    del ranked[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END]
    return ranked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("candidates", type=Path, help="the folder to read")
    parser.add_argument("sheets", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--recipe", default="few-shot", help="that of the training to follow")
    parser.add_argument("--weight", type=float, default=100, help="in points of ROUGE-1")
    arguments = parser.parse_args()
    recipe, made = load_recipe(arguments.recipe), read_candidates(arguments.candidates)
    # A reader can begin while the later candidates are still being made.
    examples = list(takewhile(lambda e: e.key in made, read_examples(arguments.data, recipe)))
    documents = [" ".join(example.document.split()[:_WORDS_SHOWN]) for example in examples]
    texts = [[candidate.text for candidate in made[example.key]] for example in examples]
    answers = ask_reader(arguments.sheets, INSTRUCTIONS, documents, texts)
    if answers is None:
        return
    rows = []
    for example, verdicts in zip(examples, answers, strict=True):
        ranked = rank(made[example.key], verdicts, arguments.weight)
        rows.append({"key": example.key, "id": example.id, "candidates": list(map(asdict, ranked))})
    arguments.out.mkdir(parents=True, exist_ok=True)
    claim_folder(arguments.out, recipe)
    Store(arguments.out / "shard-0.jsonl").put(rows)


if __name__ == "__main__":
    main()
