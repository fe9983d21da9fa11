"""Write the rows of the dialogue adapter's last stage, whose summaries are in reported speech."""

import argparse
from pathlib import Path

import core
from core.data.journal import read_journal, write_journal
from core.data.records import read_records
from core.summarize.dialogue import DialogueSummarizer

_WRITTEN = Path(__file__).parent / "written"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meetings", help="the parts of QMSum's training meetings")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    model = core.load_summarizer("dialogue")
    assert isinstance(model, DialogueSummarizer)
    documents = {
        f"qmsum {record.id}.{number}": section
        for record in read_records(arguments.meetings)
        for number, section in enumerate(model.sections(record.document or ""))
    }
    for name in ("conversations", "messy_conversations"):
        for number, row in enumerate(read_journal(_WRITTEN / f"{name}.jsonl")):
            documents[f"{name} {number}"] = row["document"]
    rows = read_journal(_WRITTEN / "long_conversations.jsonl")
    for row in read_journal(_WRITTEN / "reported_summaries.jsonl"):
        rows.append({"document": documents[row["id"]], "summary": row["summary"]})
    for row in rows:  # The model is trained on transcripts in the form in which it is given them.
        row["document"] = "\n".join(model.sections(row["document"]))
    write_journal(arguments.out, rows)


if __name__ == "__main__":
    main()
