"""How many summaries state something false, by a reader who is not told which system wrote which.

Run it once to write the sheets, which begin with the reader's instructions. Put the reader's
answers in the same folder, in files that end in .jsonl, and run it again to count them.
"""

import argparse
import random
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.report import save_report
from benchmarks.systems import fill_cache, parse_system, read_cache
from core.console import prepare_process
from core.data.journal import read_journal
from core.data.reader import typical_rows
from core.data.records import read_records
from core.metrics.intervals import estimate, percentage
from core.text.claims import find_claims
from core.text.cleaning import one_line
from core.text.language import ENGLISH, language_of

INSTRUCTIONS = """\
Read each article in full. Then judge each sentence of its summaries as their reader would
understand it: a pronoun means what the summary has named before it.

A sentence is false if the article contradicts it or does not support it: a wrong or invented name,
number, date, score or byline; swapped roles; two facts joined into one that is untrue; a quotation
given to the wrong person; an allegation or a plan told as fact; a pronoun that now means the wrong
person. A misspelt name, loose wording that would not mislead, an omission and style are no faults.

Write one line of JSON for every summary, with the numbers of its false sentences. Say too whether
it is the most informative of its article's summaries; in a tie, none is. It is incoherent if a
reader without the article could not tell who or what it is about, or if it repeats itself.
{"summary": "7A", "false": [2], "why": "in brief", "most_informative": true, "incoherent": false}
"""
CONVERSATIONS = """\
These articles are conversations. Add two fields to each line. "outcome" is true if the summary says
correctly how the conversation ended: what was decided, answered or refused, or else what is to
happen next or where the matter was left. "copied" is true if it repeats a turn as it was spoken,
with its speaker's label, "I" or "you", instead of reporting it.
"""
MESSAGES = """\
These articles are messages. Add a field to each line. "main_point" is true if the summary says
correctly what the message was written for: its decision, change, result, verdict or request.
"""
# The instructions that each kind of text adds, and the fields that are counted.
_KINDS = {
    "articles": ("", ("incoherent",)),
    "conversations": (CONVERSATIONS, ("incoherent", "outcome", "copied")),
    "messages": (MESSAGES, ("incoherent", "main_point")),
}
_ARTICLES_A_SHEET = 17


def ask_reader(
    folder: Path, instructions: str, documents: Sequence[str], summaries: Sequence[Sequence[str]]
) -> list[list[dict[str, Any]]] | None:
    """Write the sheets. Return the answer on each summary, or None while any is missing."""
    items, names = [], []
    for number, (document, texts) in enumerate(zip(documents, summaries, strict=True)):
        order = random.Random(number).sample(range(len(texts)), len(texts))
        names.append([f"{number}{chr(ord('A') + order.index(n))}" for n in range(len(texts))])
        lines = ["", "ARTICLE", document]
        for index in order:
            lines += ["", f"SUMMARY {names[-1][index]}"]
            lines += [f"{n}. {claim.text}" for n, claim in enumerate(find_claims(texts[index]), 1)]
        items.append("\n".join(lines))
    folder.mkdir(parents=True, exist_ok=True)
    for sheet, first in enumerate(range(0, len(items), _ARTICLES_A_SHEET)):
        text = "\n".join([instructions, *items[first : first + _ARTICLES_A_SHEET]])
        (folder / f"sheet{sheet}.txt").write_text(text, encoding="utf-8")
    answers = {row["summary"]: row for p in folder.glob("*.jsonl") for row in read_journal(p)}
    if missing := sum(name not in answers for row in names for name in row):
        print(f"The sheets are in {folder}. {missing} summaries have no answer yet.")
        return None
    return [[answers[name] for name in row] for row in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("folder", type=Path)
    parser.add_argument("systems", nargs="+", help="as in benchmarks.systems")
    parser.add_argument("--limit", type=int, default=100)
    parser.add_argument("--cache", type=Path, default=Path("runs/summaries"))
    parser.add_argument("--kind", choices=_KINDS, default="articles")
    parser.add_argument("--name", default="blind_reading", help="the figures go to NAME.json")
    arguments = parser.parse_args()
    addition, marks = _KINDS[arguments.kind]
    prepare_process()
    systems, folder = list(map(parse_system, arguments.systems)), arguments.folder
    records = read_records(arguments.data, **typical_rows(arguments.data, arguments.limit))
    texts = (record.document or "" for record in records)
    documents = [text for text in texts if language_of(text) == ENGLISH]  # XSum has some Welsh.
    fill_cache(systems, documents, arguments.cache)
    cached = read_cache(arguments.cache)
    summaries = [[cached[s.key(document)]["text"] for s in systems] for document in documents]
    shown = list(map(one_line, documents)) if arguments.kind == "articles" else documents
    by_article = ask_reader(folder, INSTRUCTIONS + addition, shown, summaries)
    if by_article is None:
        return
    answers = {s.label: [row[n] for row in by_article] for n, s in enumerate(systems)}
    faults = {label: [bool(row["false"]) for row in rows] for label, rows in answers.items()}
    baseline = faults[systems[0].label]
    figures = {
        label: {
            "signature": system.signature,
            "false": asdict(percentage(faults[label])),
            "minus_first": asdict(
                estimate([100 * (a - b) for a, b in zip(faults[label], baseline, strict=True)])
            ),
            "most_informative": sum(bool(row["most_informative"]) for row in answers[label]),
            **{
                mark: asdict(percentage([bool(row[mark]) for row in answers[label]]))
                for mark in marks
            },
        }
        for label, system in zip(answers, systems, strict=True)
    }
    save_report(arguments.name, figures)


if __name__ == "__main__":
    main()
