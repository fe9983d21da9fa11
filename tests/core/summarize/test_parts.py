from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import core
from core.summarize.parts import _cosines, main_parts
from core.text.spans import words

FERRY = " ".join(f"The island ferry carried {n} cars to the harbour." for n in range(20))
SCHOOL = " ".join(f"Teachers marked {n} exams at our village school." for n in range(50, 70))
BEES = " ".join(f"Each hive of bees made {n} jars of clover honey." for n in range(100, 120))


@pytest.mark.parametrize("parts", [[FERRY], [FERRY, SCHOOL], [BEES, FERRY, SCHOOL]])
def test_a_document_is_cut_where_its_subject_changes(parts):
    assert main_parts("\n\n".join(parts)) == parts


def test_a_short_aside_is_no_main_part():
    assert len(main_parts(f"{FERRY} {FERRY} Bees make honey. {FERRY}")) == 1


@given(st.lists(st.lists(st.sampled_from("abcde"), min_size=1), min_size=1, max_size=8))
def test_running_sums_give_the_plain_cosine(sentences):
    table = np.array([[sentence.count(stem) for stem in "abcde"] for sentence in sentences])
    sides = [(table[:gap].sum(0), table[gap:].sum(0)) for gap in range(1, len(table))]
    expected = [a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in sides]
    assert _cosines(list(map(Counter, sentences))) == pytest.approx(expected)


def test_each_part_has_its_own_summary_and_share_of_the_length(tiny):
    bart = core.load_summarizer(tiny["bart"], precision="fp32")
    options, half = core.SummaryOptions(max_tokens=44), core.SummaryOptions(max_tokens=22)
    summary = bart.summarize(f"{FERRY}\n\n{SCHOOL}", options)
    assert summary.text == " ".join(bart.summarize(part, half).text for part in (FERRY, SCHOOL))
    assert (summary.reading, summary.signature) == ("sections", bart.signature(options))


@pytest.mark.real_model
def test_a_long_report_on_two_matters_is_summarized_on_both():
    report = f"{FERRY} {FERRY} {FERRY}\n\n{SCHOOL} {SCHOOL} {SCHOOL}"
    summary = core.load_summarizer("bart").summarize(report, core.SummaryOptions(max_tokens=50))
    assert {"ferry", "exams"} <= set(words(summary.text))
