import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.text.alignment import align
from core.text.cleaning import as_prose
from core.text.spans import ends_a_sentence, sentences, words
from tests.tiny_models import SENTENCES

texts = st.text(st.sampled_from("aAb1 .!?\"'\n\r\t()é😀。中") | st.characters(), max_size=80)


@given(texts)
def test_sentences_hold_every_character_once(text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())


def test_long_texts_split_as_short_ones_do():
    block = " ".join(SENTENCES[:5])
    assert sentences(" ".join([block] * 200)) == sentences(block) * 200


def test_words():
    assert words("Cafe\u0301") == words("café")
    assert words("Müller paid £1,250.5, in 東京!") == [
        "müller",
        "paid",
        "1,250.5",
        "in",
        "東",
        "京",
    ]


@pytest.mark.parametrize(
    ("text", "finished"), [("Done.", True), ("'Done!' ", True), ("好。", True), ("and the", False)]
)
def test_ends_a_sentence(text, finished):
    assert ends_a_sentence(text) == finished


def test_highlights_become_prose():
    assert as_prose("One thing .\n\nAbout .5 more .") == "One thing. About .5 more."
    assert as_prose("<t> one . </t> <t> two . </t>") == as_prose("one .<q>two .") == "one. two."


def test_marks_show_copies_and_what_is_new():
    document = "The boat leaves. Later the boat leaves at noon from Selby."
    summary = "Happily, the boat leaves at noon for Paris with 40 people."
    marks = align(summary, document)
    assert [(mark.span.of(summary), mark.kind) for mark in marks] == [
        ("Happily", "word"),
        ("the boat leaves at noon", "copied"),
        ("for", "word"),
        ("Paris", "name"),
        ("with", "word"),
        ("40", "number"),
        ("people", "word"),
    ]
    assert marks[1].source.start == document.index("the boat leaves at")


def test_a_copy_does_not_take_the_next_sentences_first_word_by_chance():
    document = "The trip takes an hour. The road is long. The vote follows a campaign."
    summary = "The trip takes an hour. The vote follows a campaign."
    copied = [mark.span.of(summary) for mark in align(summary, document)]
    assert copied == ["The trip takes an hour", "The vote follows a campaign"]
    assert len(align(document, document)) == 1


@given(*[st.lists(st.sampled_from(["a", "B", "b", "7", ",", "é"]), max_size=25).map(" ".join)] * 2)
def test_marks_are_true_and_do_not_overlap(summary, document):
    end = 0
    for mark in align(summary, document):
        assert mark.span.start >= end
        end = mark.span.end
        if mark.source:
            assert words(mark.span.of(summary)) == words(mark.source.of(document))
        else:
            assert words(mark.span.of(summary))[0] not in words(document)


@pytest.mark.parametrize(
    "parts",
    [
        ["The fair opens in May.", "Traders are glad."],
        ["The judge said no.", "Lawyers objected."],
        ["Two cooks fell ill.", "Guests left."],
        ["It surprised me.", "I stayed."],
        ["the fair opens in may .", "traders are glad ."],
        ["Okafor et al. [2009] counted the birds.", "Few came."],
        ["Eq. (2) gives the rate.", "See No. 5 and fig. 3 for more."],
        ["He met Gov. Reed of Springfield, Ill. on May 3."],
    ],
)
def test_sentences_end_where_a_reader_ends_them(parts):
    assert sentences(" ".join(parts)) == parts
