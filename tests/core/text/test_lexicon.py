import pytest

from core.text.edits import Edit, apply_edits, match_case
from core.text.lexicon import Tag, load_lexicon


@pytest.mark.parametrize(
    ("word", "tag", "synonym"),
    [
        ("movie", Tag("n"), "film"),
        ("stories", Tag("n", "s"), "tales"),
        ("began", Tag("v", "ed"), "started"),
        ("starting", Tag("v", "ing"), "beginning"),
        ("biggest", Tag("a", "est"), "largest"),
        ("quickly", Tag("r"), "rapidly"),
    ],
)
def test_synonyms_keep_the_words_form(word, tag, synonym):
    assert synonym in load_lexicon().synonyms(word)[tag]


def test_a_comparative_is_no_synonym_of_a_plain_adjective():
    assert "larger" not in load_lexicon().synonyms("big")[Tag("a")]


@pytest.mark.parametrize(
    ("first", "second", "opposed"),
    [
        ("good", "bad", True),
        ("great", "awful", True),
        ("loved", "hates", True),
        ("best", "worst", True),
        ("good", "great", False),
        ("film", "zzz", False),
    ],
)
def test_antonyms(first, second, opposed):
    lexicon = load_lexicon()
    assert lexicon.are_antonyms(first, second) == lexicon.are_antonyms(second, first) == opposed


@pytest.mark.parametrize("word", ["goed", "paris", "zzz", "s", ""])
def test_names_and_non_words_have_no_reading(word):
    assert load_lexicon().readings(word) == []


def test_edits_apply_in_any_order_and_keep_case():
    edits = [Edit(8, 12, "FILM", match_case("tale", "FILM")), Edit(0, 3, "Big", "Large")]
    assert apply_edits("Big  😀\t FILM!", edits) == "Large  😀\t TALE!"
    assert [match_case("new", old) for old in ("old", "Old", "I")] == ["new", "New", "New"]
