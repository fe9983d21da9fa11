"""Each row knows its language, and an English model gives no verdict on another."""

import json

import pytest

import core
from core.models import names
from demo.cli import main

GERMAN = (
    "Der Gemeinderat hat am 3. Mai beschlossen, die alte Brücke über den Fluss zu erneuern. "
    "Die Arbeiten beginnen im Herbst und sollen zwei Jahre dauern."
)
ENGLISH = "The council has decided to renew the old bridge over the river. Work starts in autumn."


@pytest.fixture
def shipped(monkeypatch, tiny, berts):
    monkeypatch.setitem(names._HUB_IDS, "bart", tiny["bart"])
    monkeypatch.setitem(names._HUB_IDS, "sentiment", berts["victim"])


def test_our_summarizer_refuses_a_foreign_row_and_other_models_take_it(
    run, write_rows, shipped, tiny
):
    def rows(*flags):
        done = run(main, "summarize", write_rows([{"text": GERMAN}, {"text": ENGLISH}]), *flags)
        return list(map(json.loads, done.out.splitlines()))

    german, english = rows("--model=bart")
    assert (german["language"], german["prediction"], english["language"]) == ("de", None, "en")
    assert "seems to be German" in german["error"] and "an endpoint" in german["error"]
    assert "error" not in english
    assert not any("error" in row for row in rows("--model", tiny["bart"]))
    assert rows("--model=lead-1")[0]["prediction"].endswith("zu erneuern.")
    forced = rows("--model=bart", "--language=en")[0]
    assert ("error" in forced, forced["language"], forced["settings"]["language"]) == (
        False,
        "en",
        "en",
    )
    assert run(main, "summarize", "-", "--language=xx-nowhere").status == 2


def test_a_foreign_text_gets_only_edits_that_suit_any_language(helpers, shipped):
    asked = []

    def victim(texts):
        asked.extend(texts)
        return [[0.9, 0.1]] * len(texts)

    found = core.attack_classifier(GERMAN, victim, core.AttackOptions(**helpers))
    assert len(asked) > 2 and set(found.by_kind) <= {"any", "typo", "case", "punctuation"}
    with pytest.raises(core.InputError, match="--preset typos"):
        core.attack_classifier(GERMAN, victim, core.AttackOptions(preset="paper", **helpers))
    options = core.AttackOptions(preset="typos", max_queries=2, **helpers)
    report = core.attack_file(
        [{"text": GERMAN}, {"text": ENGLISH}], victim="sentiment", options=options
    )
    assert [row["status"] == "invalid" for row in report.rows] == [True, False]


def test_no_probe_is_made_of_a_foreign_sentence_but_ones_own_model_scores_it():
    sentence = "Das Essen war wirklich sehr lecker, aber die Bedienung war leider unfreundlich."
    rows = [{"sentence": sentence, "term": "Essen", "polarity": "positive"}]
    with pytest.raises(core.InputError, match="Write the probes yourself"):
        core.make_probes(sentence, "Essen")
    assert (
        core.score_probes(rows, model=lambda asked: ["positive"] * len(asked)).rows[0]["language"]
        == "de"
    )
