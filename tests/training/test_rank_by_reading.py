"""A reader's verdicts reach the candidates that they were given on, whatever the sheet's order."""

import json
import re

import pytest

from benchmarks.blind_reading import ask_reader
from benchmarks.rank_by_reading import rank
from training.summarizer.candidates import Candidate

TRUE = {"false": [], "incoherent": False}


def test_each_answer_returns_to_its_summary(tmp_path):
    summaries = [[f"Ferry {n} sails at {hour}." for hour in range(5)] for n in range(20)]
    documents = [f"The timetable of ferry {n}." for n in range(20)]
    assert ask_reader(tmp_path, "Read.", documents, summaries) is None

    sheets = "".join(path.read_text() + "\n" for path in tmp_path.glob("sheet*.txt"))
    shown = re.findall(r"SUMMARY (\w+)\n1\. (.*)", sheets)
    lines = [json.dumps({"summary": name, "read": text}) + "\n" for name, text in shown]
    (tmp_path / "answers.jsonl").write_text("".join(lines))

    answers = ask_reader(tmp_path, "Read.", documents, summaries)
    assert [[answer["read"] for answer in row] for row in answers] == summaries
    assert len({row[0]["summary"][-1] for row in answers}) > 1


@pytest.mark.parametrize(
    ("weight", "kept"), [(0, [50, 47, 40, 30]), (5, [47, 50, 40, 30]), (100, [47, 30, 44, 40])]
)
def test_the_weight_trades_truth_against_rouge(weight, kept):
    read = [
        (50, "The ferry sank.", {**TRUE, "false": [1]}),
        (47, "The ferry sails.", TRUE),
        (44, "It does.", {**TRUE, "incoherent": True}),
        (40, "The ferry sails. CLICK HERE for more news.", TRUE),
        (30, "A boat goes.", TRUE),
    ]
    candidates = [Candidate(text, rouge, rouge) for rouge, text, _ in read]
    ranked = rank(candidates, [answer for *_, answer in read], weight)
    assert [candidate.rouge1 for candidate in ranked] == kept
