"""What a judge is shown of citations, times, rounded figures, tables and other languages."""

import pytest

import core
from core.faithfulness import trained
from core.faithfulness.checker import FaithfulnessChecker
from core.faithfulness.judges import FunctionJudge
from core.faithfulness.quantities import quantities
from core.faithfulness.source import Source
from core.models.names import resolve
from core.text.cleaning import as_prose
from core.text.language import assume_language


def read(summary, document):
    """Return the claims that a judge who agrees with everything is asked, and the verdicts."""
    asked = []

    def agree(pairs):
        asked.extend(as_prose(claim) for _, claim in pairs)
        return [0.9] * len(pairs)

    return asked, FaithfulnessChecker(agree).check(summary, document).sentences


@pytest.mark.parametrize(
    "cited",
    [
        " [1].",
        "[2][13].",
        ".[1]",
        " [1, 4-6].",
        ".[^2]",
        " (Source 3).",
        " (sources 1 and 2).",
        " [doc_7].",
        " [1](https://example.com/a).",
        "【4:0†source】.",
        ".²",
    ],
)
def test_a_citation_is_no_part_of_a_claim(cited):
    asked, found = read(
        f"The mill shut{cited} Staff left{cited}", "The mill closed and staff went."
    )
    assert asked == ["The mill shut.", "Staff left."]
    assert [sentence.missing for sentence in found] == [(), ()]


def test_a_number_in_brackets_that_is_no_citation_is_checked():
    (found,) = read("Some staff (12) left in spring [2019].", "Staff left.")[1]
    assert found.missing == ("12", "2019")


@pytest.mark.parametrize(
    ("written", "stated", "is_same"),
    [
        ("6:20 pm", "18:20", True),
        ("18:20", "6.20pm", True),
        ("8 p.m.", "20:00", True),
        ("12:10 am", "00:10", True),
        ("6:20 am", "18:20", False),
        ("6:20 pm", "06:20", False),
        ("7 June 2031", "2031-06-07", True),
        ("June 7", "06/07/2031", True),
        ("about 60%", "59.7%", True),
        ("60%", "59.7%", True),
        ("nearly 3,000", "2,961", True),
        ("£2.4 million", "£2,380,000", True),
    ],
)
def test_a_judge_gets_the_sources_form_of_a_time_a_date_or_a_rounded_figure(
    written, stated, is_same
):
    asked, (found,) = read(f"We noted {written} then.", f"The log showed {stated} that day.")
    assert asked == [f"We noted {stated if is_same else written} then."]
    assert (found.supported, bool(found.missing)) == (is_same, not is_same)


@pytest.mark.parametrize(
    ("written", "stated"),
    [
        ("over 60%", "59.7%"),
        ("nearly 60%", "60.4%"),
        ("about 70%", "59.7%"),
        ("about 100", "140"),
        ("about 60", "59.7%"),
        ("8 June 2031", "2031-06-07"),
    ],
)
def test_a_figure_that_is_no_rounding_is_left_for_the_judge(written, stated):
    asked, _ = read(f"We noted {written} then.", f"The log showed {stated} that day.")
    assert asked == [f"We noted {written} then."]


def test_a_rounded_figure_is_taken_from_the_sentence_on_its_matter():
    document = "Exports made up 60.1% of sales. Of the voters, 59.2% chose the tram."
    assert read("About 60% chose the tram.", document)[0] == ["59.2% chose the tram."]


@pytest.mark.parametrize(
    "table",
    [
        "| Farm | Cows | Goats |\n|---|--:|---|\n| High Ash | 40 | 7 |\n| Brook | | 25 |",
        "Farm | Cows | Goats\r\n--- | --- | ---\r\n**High Ash** | 40 | 7\r\nBrook | | 25",
        "+--+\n| Farm | Cows | Goats |\n+--+\n| High Ash | 40 | 7 |\n| Brook | | 25 |\n+--+",
        "Farm\tCows\tGoats\nHigh Ash\t40\t7\nBrook\t\t25",
        "Farm: High Ash; Cows: 40; Goats: 7\nFarm: Brook; Goats: 25",
    ],
)
def test_each_value_of_a_table_stays_with_its_heading(table):
    source = Source(f"We counted.\n\n{table}\n\n| Vet | Fee |\n|-|-|\n| Ann | 9 |\n\nIt rained.")
    assert list(map(source.quote, source.sentences)) == [
        "We counted.",
        "Farm: High Ash; Cows: 40; Goats: 7",
        "Farm: Brook; Goats: 25",
        "Vet: Ann; Fee: 9",
        "It rained.",
    ]
    assert "Brook" in source.sentences[2].of(source.text)


@pytest.mark.parametrize(
    "table",
    [
        "Farm Cows Goats\n\nHigh Ash 40 7\n\nBrook 25",
        "Farm      Cows  Goats\nHigh Ash  40    7\nBrook           25",
    ],
)
def test_a_value_whose_column_cannot_be_told_is_no_evidence(table):
    source = Source(table)
    assert source.prose(source.sentences) == (
        "Farm: High Ash; Cows: 40; Goats: 7. Farm: Brook; Other columns: unclear."
    )


@pytest.mark.parametrize(
    "text",
    [
        "Name\tBo\nAge\t31\nHeight\t180",
        "09:01\tAnn\tHello\n09:02\tBo\tRoom 4",
        "It rained.  We left.  Bo stayed.\nAt 9 it cleared.  We ate 2.  Bo slept.",
        "Oslo 12 14\nRome 20 22",
    ],
)
def test_lines_that_have_no_headings_are_read_as_they_stand(text):
    source = Source(text)
    assert " ".join(map(source.quote, source.sentences)).split() == text.split()


@pytest.mark.parametrize(
    ("language", "text", "values"),
    [
        ("en", "7.500 or 7,500, two dozen, a million", [7.5, 7500, 24, 10**6]),
        ("de", "7.500 oder 7,5 oder 2,5 Mio. Euro, zwölf", [7500, 7.5, 2_500_000, 12]),
        ("de", "3 Billionen", [3 * 10**12]),
        ("fr", "7\u202f500 ou 7 500 ou 2 milliards, quatre-vingts", [7500, 7500, 2 * 10**9, 80]),
        ("es", "7.500 o 3 mil millones", [7500, 3 * 10**9]),
        ("es_MX", "7,500", [7500]),
        ("zh", "共有3万人", [30_000]),
    ],
)
def test_numbers_are_read_as_their_language_writes_them(language, text, values):
    assert [quantity.value for quantity in quantities(text, language)] == values


GERMAN = "Die neue Brücke kostet die Gemeinde 75.000 Euro. Sie öffnet am 04.05.2031 um 18 Uhr."


def test_an_english_summary_of_a_german_document_is_compared_by_value():
    summary = "It costs 75,000 euros. It costs 75 euros. It opens on 4 May at 6 pm."
    asked, found = read(summary, GERMAN)
    assert (asked[0], asked[2]) == ("It costs 75.000 Euro.", "It opens on 04.05.2031 at 18 Uhr.")
    assert [sentence.missing for sentence in found] == [(), ("75 euros",), ()]
    assert [sentence.supported for sentence in found] == [True, False, True]


def test_our_checker_hands_other_languages_to_the_multilingual_judge(berts, monkeypatch):
    english = FunctionJudge(resolve(lambda pairs: [0.0] * len(pairs)))
    monkeypatch.setattr("core.faithfulness.checker.load_judge", lambda *_: english)
    monkeypatch.setattr(trained.MultilingualJudge, "_embed", None)
    monkeypatch.setattr(trained, "MULTILINGUAL_MODEL", "/no/such/model")
    checker, summary = FaithfulnessChecker("checker"), "A bridge will be built for the village."
    assert checker.check(summary, "The village is getting a new bridge.").score == 0
    monkeypatch.setattr(trained, "MULTILINGUAL_MODEL", berts["agrees"])
    assert checker.check(summary, GERMAN).supported == 100
    assert checker.check("Das Dorf bekommt eine neue Brücke.", summary).supported == 100
    with assume_language("en"):
        assert checker.check(summary, GERMAN).score == 0
    assert FaithfulnessChecker(berts["victim"]).check(summary, GERMAN).score == 0


@pytest.mark.real_model
def test_the_real_multilingual_judge_tells_true_from_false():
    summary = "Die Gemeinde zahlt 75.000 Euro für eine Brücke. Die Brücke kostet nichts."
    found = core.check_faithfulness(summary, GERMAN)
    assert [sentence.supported for sentence in found.sentences] == [True, False]
    assert "mDeBERTa" in found.signature
