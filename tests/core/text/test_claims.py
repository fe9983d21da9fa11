import pytest

from core.faithfulness.facts import find_missing, known_forms, respellings
from core.text.claims import find_claims

CLAIMS = ["The pool opens in June", "Entry costs 4 euros"]


def missing(sentence, document):
    return [fact.span.of(sentence) for fact in find_missing(sentence, known_forms(document))]


@pytest.mark.parametrize(
    "layout",
    [
        "{}. {}.",
        "1. {}.\n2. {}.",
        "1) {}\r\n2) {}",
        "1. {}. 2. {}.",
        "- {}\n- {}",
        "• {}\n• {}",
        "Here is a summary:\n\n{}. {}.",
        "Here is a summary: {}. {}.",
        "Sure! Here's a summary of the article in 50 words:\n* {}.\n* {}.\n\nI hope this helps!",
        "## Summary\n\n**Key points:**\n1. {}.\n2. {}.",
        "TL;DR: {}. {}.",
    ],
)
def test_layout_and_courtesies_are_not_claims(layout):
    summary = layout.format(*CLAIMS)
    assert [claim.span.of(summary).rstrip(".") for claim in find_claims(summary)] == CLAIMS


@pytest.mark.parametrize(
    "sentence", ["12 boats sank.", "Here is where the dam broke.", "Verdict: guilty of 3 thefts."]
)
def test_a_statement_that_looks_like_layout_is_a_claim(sentence):
    assert [claim.text for claim in find_claims(sentence)] == [sentence]


def test_a_claim_that_points_back_carries_the_sentence_with_the_name():
    claims = find_claims("Ida won. She smiled. She left. Rain fell.")
    assert [claim.before for claim in claims] == ["", "Ida won.", "Ida won.", ""]


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Anna paid 1250 euros for 3 goats.", []),
        ("Zbigniew paid 1,520 to NATO for four goats.", ["Zbigniew", "1,520", "NATO", "four"]),
        ("Farmers met Anna's one friend in Oslo.", ["Oslo"]),
    ],
)
def test_names_and_numbers_that_the_source_lacks(sentence, expected):
    assert missing(sentence, "anna paid 1,250 euros for three goats.") == expected


@pytest.mark.parametrize(
    ("written", "stated", "is_same"),
    [
        ("£7 million", "£7,000,000", True),
        ("£7m", "7 million pounds", True),
        ("€2.5bn", "2,500 million euros", True),
        ("forty-two", "42", True),
        ("half a million", "500,000", True),
        ("$80", "$80.00", True),
        ("7.2 million", "7,214,000", True),
        ("about 500", "487", True),
        ("£7 billion", "£7,000,000", False),
        ("£7", "£7 million", False),
        ("$7 million", "£7 million", False),
        ("500", "487", False),
        ("about 2020", "2019", False),
    ],
)
def test_numbers_compare_by_value(written, stated, is_same):
    assert (not missing(f"it was {written} then", f"it was {stated} then")) == is_same


def test_a_judge_gets_the_sources_spelling_of_an_amount():
    ((span, new),) = respellings("It cost £7m.", known_forms("It cost £7,000,000."))
    assert (span.of("It cost £7m."), new) == ("£7m", "£7,000,000")
