"""Divide the public factuality data into the checker's training, validation and test files.

FOLDER has bump, diasumfact, qags_cnndm, qags_xsum, and in train/ cg2c, defacto, ragtruth and
summedits, each as NAME.jsonl.gz with id, document, claim and label. No seed changes the division.
The claims in benchmarks/claims, which a model wrote and labelled, are added.
"""

import argparse
import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from core.data.journal import write_journal
from core.data.reader import read_table
from core.text.spans import words

Rows = list[dict[str, Any]]


class Budget(NamedTuple):
    """The limits spend about an hour of one core where the labels teach most."""

    file: str
    held_out: int  # documents
    documents: int = 10_000
    true_rows: int = 100  # of a document
    false_rows: int = 100
    prefix: str = ""  # of the ids
    most_words: int = 100_000  # in a training document; short ones are read whole, and quickly


BUDGETS = {
    "ragtruth": Budget("train/ragtruth", 13, prefix="summary"),
    "ragtruth_qa": Budget(
        "train/ragtruth", 0, documents=18, true_rows=0, false_rows=1, prefix="qa"
    ),
    "summedits": Budget("train/summedits", 14, documents=110, true_rows=1, false_rows=3),
    "bump": Budget("bump", 12, documents=30, true_rows=1, false_rows=3),
    "defacto": Budget("train/defacto", 60, documents=700, most_words=220),
    "cg2c": Budget("train/cg2c", 0, documents=60, most_words=140),
}
TEST_SETS = ("diasumfact", "qags_cnndm", "qags_xsum")
WRITTEN = Path(__file__).with_name("claims")
_CHOICE = re.compile(r"\{([^/]*)/([^}]*)\}")


def written_claims(path: Path) -> list[Rows]:
    """Read documents that "====" divides, each with its claims below a line of "--".

    A claim after "+" is true and one after "-" is false. "It is {red/blue}." gives a true claim
    with the first choice, and a false one with the second.
    """
    documents = []
    for block in path.read_text("utf-8").split("\n====\n"):
        document, _, claims = block.partition("\n--\n")
        rows: Rows = []
        for line in claims.splitlines():
            if line[0] in "+-":
                rows.append({"claim": line[2:], "label": int(line[0] == "+")})
                continue
            true, false = _CHOICE.sub(r"\1", line), _CHOICE.sub(r"\2", line)
            rows += [{"claim": true, "label": 1}, {"claim": false, "label": 0, "original": true}]
        documents.append([{"document": document, **row} for row in rows])
    return documents


def by_document(path: Path, prefix: str = "") -> list[Rows]:
    """Each document's rows. Documents go by their digest, which is a fixed shuffle."""
    found = defaultdict(list)
    for row in read_table(path).rows:
        if str(row.values["id"]).startswith(prefix):
            found[row.values["document"]].append(dict(row.values))
    return [
        found[text] for text in sorted(found, key=lambda t: hashlib.sha256(t.encode()).digest())
    ]


def word_runs(rows: Rows) -> set[str]:
    """Data sets share articles, but tokenize and cut them differently."""
    found = words(rows[0]["document"])
    return {" ".join(found[start : start + 8]) for start in range(max(1, len(found) - 7))}


def without(documents: Sequence[Rows], reserved: set[str]) -> list[Rows]:
    """Return the documents that share at most a fifth of their word runs with `reserved`."""
    return [
        rows for rows in documents if len((runs := word_runs(rows)) & reserved) <= len(runs) / 5
    ]


def within(rows: Rows, budget: Budget) -> Rows:
    # An answer's remarks on its numbered passages are not claims about their content.
    rows = [row for row in rows if budget.prefix != "qa" or "passage" not in row["claim"].lower()]
    true, false = ([row for row in rows if row["label"] == label] for label in (1, 0))
    return true[: budget.true_rows] + false[: budget.false_rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path, help="It gets train/, validation/ and test/.")
    arguments = parser.parse_args()
    sets = {name: by_document(arguments.folder / f"{name}.jsonl.gz") for name in TEST_SETS}
    given = {
        name: by_document(arguments.folder / f"{budget.file}.jsonl.gz", budget.prefix)
        for name, budget in BUDGETS.items()
    }
    sets["ragtruth"] = given["ragtruth"][: len(given["ragtruth"]) // 3]
    sets["threads"] = written_claims(WRITTEN / "threads.txt")
    parts = {f"test/{name}": documents for name, documents in sets.items()}
    parts["test/multilingual"] = written_claims(WRITTEN / "multilingual.txt")
    half = len(sets["diasumfact"]) // 2
    parts["validation/diasumfact"] = sets["diasumfact"][:half]
    parts["test/diasumfact"] = sets["diasumfact"][half:]
    for name in ("chats", "meetings", "support", "tables"):
        parts[f"train/{name}"] = written_claims(WRITTEN / f"{name}.txt")
    reserved = {run for documents in sets.values() for rows in documents for run in word_runs(rows)}
    for name, budget in BUDGETS.items():
        held_out = without(given[name], reserved)[: budget.held_out]
        parts[f"validation/{name}"] = [within(rows, budget) for rows in held_out]
        reserved.update(*map(word_runs, held_out))
    for name, budget in BUDGETS.items():
        short = [
            rows for rows in given[name] if len(words(rows[0]["document"])) <= budget.most_words
        ]
        kept = without(short, reserved)[: budget.documents]
        parts[f"train/{name}"] = [within(rows, budget) for rows in kept]
    for name, documents in parts.items():
        if rows := [row for document in documents for row in document]:
            (path := arguments.out / f"{name}.jsonl").parent.mkdir(parents=True, exist_ok=True)
            write_journal(path, rows)
            print(f"{name}: {len(rows)} rows on {sum(map(bool, documents))} documents")


if __name__ == "__main__":
    main()
