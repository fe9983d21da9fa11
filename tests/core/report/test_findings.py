import pytest

import core
from core.attack.report import build_report
from core.cross_dataset.beside import beside, guess_datasets, guess_measure
from core.cross_dataset.study import cell_examples
from core.report.attack_view import draw_attack
from core.report.findings import attack_findings, probe_findings
from core.report.slices import slice_groups
from core.report.studies import study_findings, study_report
from core.report.study_view import View, first_view, standings_table
from core.report.summaries import Card, draw_side_by_side
from core.report.system_findings import comparison_findings
from core.report.systems import comparison_report
from core.runs.run import Basis, Run

SPREAD = [10 + 6 * n for n in range(12)]


def run_of(**scores):
    """`scores` has, by system, each measure's values."""

    def rows(measures):
        return [
            {
                "id": n,
                "prediction": "A.",
                "reference": "A b.",
                **dict(zip(measures, row, strict=True)),
            }
            for n, row in enumerate(zip(*measures.values(), strict=True))
        ]

    by_system = {system: rows(measures) for system, measures in scores.items()}
    return Run(rows=by_system, basis=Basis(len(next(iter(by_system.values())))))


def findings(measure="rouge1", **scores):
    return comparison_findings(run_of(**{system: {measure: v} for system, v in scores.items()}))


def test_a_small_steady_gap_wins_although_the_means_intervals_overlap():
    ahead = [score + 1 + n % 2 for n, score in enumerate(SPREAD)]
    assert findings(a=SPREAD, b=ahead)[0].startswith(
        "b is ahead on ROUGE-1: 44.5 for b and 43.0 for a. a is worse on 12 rows and better on "
        "none, and the gap of 1.5 [1."
    )


def test_a_gap_whose_interval_includes_zero_is_unsettled_and_not_a_tie():
    noisy = [score + (9, -7)[n % 2] for n, score in enumerate(SPREAD)]
    said = findings(a=SPREAD, b=noisy, c=[0] * 12)[0]
    assert said.startswith("b may be ahead on ROUGE-1: 44.0 for b, 43.0 for a and 0.0 for c.")
    assert "a is worse than b on 6 rows and better on 6; too few to be sure." in said
    assert "c is worse than b on 12 rows and better on none, and the gap of 44.0 [" in said
    assert said.endswith("About 600 rows would settle it.") and "tied" not in said


def test_systems_are_tied_only_where_a_gap_that_matters_is_ruled_out():
    close = [score + (0.5, -0.4)[n % 2] for n, score in enumerate(SPREAD)]
    assert (
        "a is tied with b: the gap of 0.0 [-0.2, 0.3] is too small"
        in findings(a=SPREAD, b=close)[0]
    )
    few, many = (findings("any_unsupported", a=[0] * n, b=[0] * n)[0] for n in (12, 100))
    assert "on 12 rows; too few to rule out a gap. About 50 rows" in few and "tied" not in few
    assert "b is tied with a" in many


def test_a_few_rows_name_no_winner():
    (said,) = findings(a=[90, 91, 92], b=[1, 2, 4])
    assert said.startswith("a may be ahead") and "better on none; too few to be sure" in said
    assert "too few to be sure" in findings(a=SPREAD, b=[99, *[None] * 11])[0]
    assert findings(a=[90], b=[1])[0].startswith("With 1 row, there are too few rows")
    few = View(study("rouge1", a=[90, 91, 92], b=[1, 2, 4]), "rouge1", "a")
    assert study_findings(few) == ["No cell has more than 3 rows: too few rows to name a winner."]
    assert few.ranks("stiffness") == {"a": 1, "b": 1}


def test_a_system_that_only_a_third_one_beats_is_not_behind_the_first():
    noisy = [score + (12, -8)[n % 2] for n, score in enumerate(SPREAD)]
    said = findings(a=noisy, b=[score + 1 for score in SPREAD], c=SPREAD)[0]
    assert said.startswith("a may be ahead") and "beyond chance" not in said


def test_one_systems_unsupported_share_is_said_plainly():
    said = findings("any_unsupported", a=[100] * 3 + [0] * 9)[0]
    assert said.startswith("25.0% [") and "of the summaries by a state something" in said


def test_fewer_unsupported_summaries_are_better():
    said = findings("any_unsupported", a=[100] * 9 + [0] * 3, b=[0] * 12)[0]
    assert said.startswith("b is ahead on how few summaries state something unsupported: 0.0% for")
    assert "a is worse on 9 rows and better on none, and the gap of 75.0 [" in said


@pytest.mark.parametrize(("size", "needed"), [(10, 20), (5, 10)])
def test_a_prompt_that_is_false_in_four_rows_is_never_called_tied(size, needed):
    run = run_of(
        v1={"any_unsupported": [0] * size}, v2={"any_unsupported": [100] * 4 + [0] * (size - 4)}
    )
    # Four rows against none would happen by chance one time in eight.
    assert comparison_findings(run)[0].endswith(
        "v2 is worse on 4 rows and better on none; too few to be sure. "
        f"About {needed} rows would settle it."
    )
    assert "· tied" not in (body := comparison_report(run).body) and "unsettled · n" in body


def test_truth_comes_first_then_any_sure_gap_and_there_are_at_most_five():
    noisy = [score + (9, -7)[n % 2] for n, score in enumerate(SPREAD)]
    same = {"conveyed": SPREAD, "rouge2": SPREAD, "rougeLsum": SPREAD}
    said = comparison_findings(
        run_of(
            a={
                "rouge1": SPREAD,
                "any_unsupported": [100] + [0] * 11,
                "bertscore": [0.9] * 12,
                "words": [9] * 12,
                **same,
            },
            b={
                "rouge1": noisy,
                "any_unsupported": [0] * 12,
                "bertscore": [0.8] * 12,
                "words": [90] * 12,
                **same,
            },
        )
    )
    openings = [finding.partition(":")[0] for finding in said]
    assert openings[:3] == [
        "b may be ahead on how few summaries state something unsupported",
        "a is ahead on BERTScore",
        "b may be ahead on ROUGE-1",
    ]
    assert len(said) == 5


def test_slices_are_values_or_thirds():
    assert slice_groups(["x", " y", "", "x"]) == {"x": [0, 3], "y": [1], "(empty)": [2]}
    thirds = slice_groups([str(n) for n in range(15)])
    assert {name: len(rows) for name, rows in thirds.items()} == {
        "0 to 4": 5,
        "5 to 9": 5,
        "10 to 14": 5,
    }
    assert slice_groups([f"name {n}" for n in range(15)]) == {}


def test_a_spent_budget_is_not_a_victim_that_held():
    row = {
        "id": 1,
        "status": "budget",
        "reason": "",
        "text": "Good.",
        "edits": [],
        "queries": 5,
        "seconds": 1,
        "words_changed": 0,
        "similarity": 1,
        "signature": "",
    }
    assert "The queries ran out" in draw_attack(row) and "victim held" not in draw_attack(row)
    assert "do not show that the victim holds" in attack_findings(build_report([row]))[-1]


def test_a_bare_label_is_not_drawn_as_a_likelihood():
    row = {"status": "failed", "reason": "", "text": "Good.", "edits": [], "queries": 5}
    row |= {"seconds": 1, "words_changed": 0, "similarity": 1}
    bare, graded = ({"yes": share, "no": 1 - share} for share in (1.0, 0.75))
    assert "100.0%" not in draw_attack(row | {"before": bare, "after": bare})
    assert "75.0%" in draw_attack(row | {"before": graded, "after": graded})


def test_the_line_above_summaries_gives_both_kinds_of_nearness():
    rows = {"a": {"rouge1": 60, "conveyed": 0}, "b": {"rouge1": 50, "conveyed": 50}}
    cards = [Card(name, {"prediction": name, **row}) for name, row in rows.items()]
    drawn = draw_side_by_side("", "", cards).striptags()
    assert "a shares the most words" in drawn and "b conveys the most" in drawn


def test_probe_findings_name_the_probe_that_hurts():
    rows = [
        {"id": f"{n}{suffix}", "sentence": "Tea.", "polarity": "positive", "mine": answer}
        for n in range(12)
        for suffix, answer in (("", "positive"), ("_adv2", "positive"), ("_adv3", "negative"))
    ]
    said = probe_findings(core.score_probes(rows, predictions="mine"))
    assert said[1].startswith("It loses 100.0 ") and "mood of the whole sentence" in said[1]
    assert said[2] == "No other probe lowers its accuracy beyond chance."
    assert said[3] == (
        "In 12 of its 12 errors where only other aspects changed, it takes their side and not the "
        "target's. It says negative in “Tea.”"
    )


def test_probe_findings_say_what_the_errors_have_in_common():
    def unit(n, truth, answers):
        labels = zip(("", "_adv1"), (truth, "negative"), answers, strict=False)
        return [
            {
                "id": f"{n}{end}",
                "sentence": "Tea.",
                "term": "Tea",
                "polarity": label,
                "mine": answer,
            }
            for end, label, answer in labels
        ]

    rows = [row for n in range(9) for row in unit(n, "positive", ["positive", "positive"])]
    rows += [row for n in range(9, 13) for row in unit(n, "neutral", ["positive"])]
    *_, stuck, confused = probe_findings(core.score_probes(rows, predictions="mine"))
    assert stuck.startswith("In 9 of its 9 errors on reversed targets, it repeats its answer")
    assert confused.startswith(
        "In 4 of its 4 errors on originals, it calls a neutral target positive"
    )


def study(measure, **scores):
    return core.load_study(
        [
            {"system": system, "train": train, "test": test, "id": n, measure: score}
            for system, values in scores.items()
            for train in "xy"
            for test in "xy"
            for n, score in enumerate(values)
        ]
    )


def test_a_study_shows_ties_and_ranks_the_least_repetition_first():
    noisy = [score + (7, -7.001)[n % 2] for n, score in enumerate(SPREAD)]
    view = View(study("repetition", a=SPREAD, b=noisy, c=[90] * 12), "repetition", "b", "a")
    assert view.ranks("stiffness") == {"b": 1, "a": 1, "c": 3}
    assert study_findings(view)[0].startswith(
        "b and a need more test documents to be told apart at home"
    )
    lines = standings_table(view)[1]
    assert lines[0][1].startswith("#1 shared") and lines[-1][1].startswith("0.0 [")


def test_a_study_of_one_data_set_says_nothing_of_other_data():
    rows = [
        {"system": system, "train": "x", "test": "x", "id": n, "rouge1": score + gain}
        for system, gain in (("a", 5), ("b", 0))
        for n, score in enumerate(SPREAD)
    ]
    (said,) = study_findings(View(core.load_study(rows), "rouge1", "a"))
    assert said.startswith("a is ahead at home")


def test_an_upload_stands_beside_ours_and_its_cells_show_their_summaries():
    rows = [
        {
            "system": "mine",
            "train": "XSum",
            "test": "XSum",
            "id": n,
            "reference": "a b c",
            "prediction": text,
        }
        for n, text in enumerate(["a b c", "a b", "a", "<z>"])
    ]
    ours, theirs = core.load_study(), core.load_study(rows)
    match = guess_measure(ours, theirs, "rouge1")
    both = beside(ours, theirs, "rouge1", match, guess_datasets(ours, theirs))
    cell = ours.only(["xsum"]).matrix("lead").cells[0][0]
    assert both.matrix("lead (ours)").cells[0][0].mean == pytest.approx(cell.mean)
    best, worst = cell_examples(both, "mine", "XSum", "XSum", "rouge1")
    assert [e.texts["prediction"] for e in (*best, *worst)] == ["a b c", "a b", "<z>", "a"]
    assert first_view(both).system == "mine"
    assert "&lt;z&gt;" in study_report(first_view(both)).body
    assert "best and worst summaries" in study_report(first_view(both)).body
    assert "worst summaries" not in study_report(first_view(ours)).body
    assert not any("no result" in finding for finding in study_findings(first_view(both)))


def test_standings_are_in_rank_order_and_the_control_is_explained():
    view = View(core.load_study(), "rouge1", "bart-base-simmcs", "bart-base-control")
    names = [line[0] for line in standings_table(view)[1]]
    assert names[:3] == ["matcher", "lead", "extractor"]
    assert names.index("bart-base") < names.index("oracle (a ceiling)") < names.index("t2t †")
    assert "bart-base-control: The control for bart-base-simmcs" in study_report(view).body


def test_the_rows_of_a_view_are_what_it_shows():
    view = View(core.load_study().only(["xsum", "cnndm"]), "rouge2", "lead", "matcher", True)
    rows = [row for row in view.rows() if row["system"] == "lead minus matcher"]
    assert [row["score"] for row in rows] == [
        c.mean for line in view.difference.cells for c in line
    ]
    assert {row["measure"] for row in view.rows()} == {"ROUGE-2, % of in-dataset"}


def test_a_network_that_failed_to_learn_shows_no_stableness():
    view = View(core.load_study(), "rouge1", "be2t")
    assert view.mean("be2t", "stableness") is view.gap("lead", "be2t", "stableness") is None
    assert view.mean("be2t", "stiffness").n == view.mean("lead", "stableness").n == 500
    assert view.study.to_dict()["systems"]["be2t"]["rouge1"]["stableness"] is None
    assert view.study.only(["xsum"]).matrix("l2l").stableness.mean == 100
