from dataclasses import replace

import pytest

import core
from core.cross_dataset.beside import MeasureMatch, beside, guess_datasets, guess_measure
from core.data.export import export_rows
from core.report.studies import study_findings
from core.report.study_view import View, first_view


@pytest.fixture(scope="module")
def ours():
    return core.load_study()


def table(measure, datasets=("cnndm", "xsum"), **at_home):
    """Each system scores as given at home, and half of that away."""
    return [
        {"system": system, "train": train, "test": test, measure: score / (1 + (train != test))}
        for system, score in at_home.items()
        for train in datasets
        for test in datasets
    ]


def with_ours(ours, source, **answers):
    theirs = core.load_study(source)
    (measure,) = theirs.measures
    match = replace(guess_measure(ours, theirs, measure), **answers)
    return beside(ours, theirs, measure, match, guess_datasets(ours, theirs))


@pytest.mark.parametrize("score", [48, 0.48])
@pytest.mark.parametrize("measure", ["R-1", "ROUGE-1 F1", "rouge1_fmeasure"])
def test_usual_names_and_fractions_of_rouge_stand_beside_ours(ours, measure, score):
    both = with_ours(ours, table(measure, ("CNN / Daily Mail", "XSUM"), mine=score))
    assert both.matrix("mine").in_dataset.mean == pytest.approx(48)
    assert next(iter(both.rankings()["stiffness"])) == "mine"
    lead = ours.only(["cnndm", "xsum"]).matrix("lead").stiffness.mean
    assert both.difference("mine", "lead (ours)").stiffness.mean == pytest.approx(36 - lead)
    assert any("multiplied by 100" in note for note in both.notes) == (score < 1)


def test_a_matrix_takes_its_measure_from_its_corner_or_title(tmp_path):
    for text in ("R-2,a,b\na,4,2\nb,2,4\n", "ROUGE-2\ntrain,a,b\na,4,2\nb,2,4\n"):
        (tmp_path / "t.csv").write_text(text)
        assert core.load_study(tmp_path / "t.csv").measures == ("rouge2",)


def test_recall_is_not_taken_for_our_rouge(ours):
    assert with_ours(ours, table("R1-r", mine=48)).systems == ("mine",)


def test_ours_stay_away_until_an_unclear_scale_is_given(ours):
    rows = table("repetition", mine=0.8)
    assert with_ours(ours, rows).systems == ("mine",)
    for are_fractions, mean in ((True, 80), (False, 0.8)):
        both = with_ours(ours, rows, are_fractions=are_fractions)
        assert "lead (ours)" in both.systems
        assert both.matrix("mine", "repetition").in_dataset.mean == pytest.approx(mean)


def test_a_percentage_is_brought_down_to_a_measure_that_runs_to_one(ours):
    theirs = core.load_study(table("support", mine=90))
    both = beside(ours, theirs, "support", MeasureMatch("faithfulness"), {"xsum": "xsum"})
    assert both.matrix("mine", "faithfulness").in_dataset.mean == pytest.approx(0.9)


def test_a_table_of_two_scales_is_not_ranked_across_them(ours):
    rows = table("rouge1", small=0.5, large=40, larger=45)
    study = core.load_study(rows)
    assert study.rankings()["stiffness"] == {"larger": 1, "large": 2}
    assert "may be on another scale" in study_findings(first_view(study))[-2]
    assert with_ours(ours, rows).systems == study.systems
    assert with_ours(ours, rows, are_fractions=True).rankings()["stiffness"]["small"] == 1


def test_the_pages_own_table_is_ranked_as_the_page_ranked_it(ours, tmp_path):
    export_rows(View(ours, "rouge1", "matcher", "lead").rows(), tmp_path / "t.csv")
    again = core.load_study(tmp_path / "t.csv")
    assert (again.systems, again.rankings()) == (ours.systems, ours.rankings())
    both = with_ours(ours, table("rouge1", mine=40))
    export_rows(View(both, "rouge1", "mine", "lead (ours)").rows(), tmp_path / "t.csv")
    assert with_ours(ours, tmp_path / "t.csv").systems == both.systems


def test_an_oracle_in_a_table_is_a_ceiling():
    study = core.load_study(table("rouge1", mine=30, Oracle=50))
    assert study.rankings()["stiffness"] == {"mine": 1}
