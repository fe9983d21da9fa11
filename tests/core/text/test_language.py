import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import InputError
from core.text.language import assume_language, language_of, language_of_summary, locale_of
from core.text.spans import sentences

GERMAN = "Die Fähre fährt im Winter nur noch zweimal am Tag."


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (GERMAN, "de"),
        (GERMAN + "\x00\x7f\ud800", "de"),
        ("El mercado abre todos los sábados por la mañana.", "es"),
        ("渡轮冬天每天只开两班。", "zh"),
        ("", "en"),
        ("ok 12", "en"),
        ("Café olé", "en"),
        (f'The sign said "{GERMAN}" so we waited for hours in the cold with all our bags.', "en"),
    ],
)
def test_a_text_is_english_unless_it_is_plainly_not(text, language):
    assert language_of(text) == language


@given(st.text())
def test_any_text_has_a_language_with_a_locale(text):
    assert locale_of(language_of(text)).months


def test_an_assumed_language_holds_within_its_block():
    with assume_language("es-mx"):
        with assume_language(None):
            assert language_of(GERMAN) == "es_MX"
        with assume_language("en-GB"):
            assert language_of(GERMAN) == language_of_summary(GERMAN, "en") == "en"
    assert language_of(GERMAN) == "de"
    with pytest.raises(InputError, match="such as en or de"), assume_language("Klingon"):
        pass


def test_a_short_summary_of_a_foreign_document_is_in_its_language_or_in_english():
    assert language_of_summary("Es kostet 7.000 Euro.", "de") == "de"
    assert language_of_summary("It cost 7,000 euros.", "de") == "en"


@pytest.mark.parametrize(
    "expected",
    [
        ["Ab dem 9. Mai fährt der 2. Zug z. B. nicht mehr.", "Das gilt bis 2031.", "Wir warten."],
        ["Hier, M. Martin a fermé la boulangerie du village.", "Elle ne rouvrira pas."],
        ["The ferry leaves from pier 9.", "May is its last month."],
    ],
)
def test_sentences_end_as_their_language_has_it(expected):
    assert sentences(" ".join(expected)) == expected
