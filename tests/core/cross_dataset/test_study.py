import json
import random
from importlib import resources
from itertools import product
from pathlib import Path
from statistics import fmean

import openpyxl
import pytest

import core
from core.cross_dataset.loading import header_row
from core.data.journal import read_journal
from demo.cli import main

PAPER = {"A": [[48, 40], [41, 45]], "B": [[61, 43], [46, 69]]}


def score_rows(matrices, measure="rouge1"):
    return [
        {"system": system, "train": "ab"[row], "test": "ab"[column], measure: cells[row][column]}
        for system, cells in matrices.items()
        for row, column in product(range(2), repeat=2)
    ]


def means(matrix):
    return [[cell and cell.mean for cell in row] for row in matrix.cells]


def test_the_papers_example(write_rows, run):
    report = json.loads(run(main, "matrix", write_rows(score_rows(PAPER)), "--json").out)
    first, second = (report["systems"][name]["rouge1"] for name in "AB")
    assert (report["datasets"], first["cells"]) == (["a", "b"], PAPER["A"])
    figures = [matrix[name] for matrix in (first, second) for name in ("stiffness", "stableness")]
    assert figures == pytest.approx([43.5, 93.6, 54.75, 84.4], abs=0.05)
    assert first["intervals"]["stiffness"] is None
    ranks = report["rankings"]["rouge1"]
    assert [list(ranks[by]) for by in ranks] == [["B", "A"], ["B", "A"], ["A", "B"]]


def test_differences_raw_and_normalised(write_rows):
    study = core.load_study(write_rows(score_rows(PAPER)))
    assert means(study.difference("A", "B")) == [[-13, -3], [-5, -24]]
    normalised = means(study.difference("A", "B", normalised=True))
    assert normalised[0] == pytest.approx([0, 100 * (40 / 45 - 43 / 69)])


@pytest.mark.parametrize(
    ("matrices", "gaps"),
    [
        (PAPER, ["-18.5", "-11.2", "9.1"]),
        ({"A": [[-10, -20], [-30, -20]], "B": [[-20, -20], [-20, -20]]}, ["5.0", "0.0", "n/a"]),
    ],
)
def test_the_command_gives_the_differences_of_the_means(write_rows, run, matrices, gaps):
    shown = run(main, "matrix", write_rows(score_rows(matrices)), "--system=A", "--against=B")
    assert shown.out.splitlines()[-1].split()[:6] == ["A", "minus", "B", *gaps]


def test_intervals_are_paired_by_document(write_rows):
    generator = random.Random(0)
    ease = {(test, n): generator.gauss(40, 10) for test in "ab" for n in range(400)}
    rows = [
        {"system": system, "train": train, "test": test, "id": n, "rouge1": score + bonus}
        for system, bonus in (("A", 1), ("B", 0))
        for train in "ab"
        for (test, n), score in generator.sample(list(ease.items()), len(ease))
    ]
    study = core.load_study(write_rows(rows))
    cell, stiffness = study.matrix("A").cells[0][1], study.matrix("A").stiffness
    assert (cell.n, cell.high - cell.low) == (400, pytest.approx(2 * 1.96 * 10 / 20, rel=0.15))
    assert (stiffness.n, stiffness.high - stiffness.low) == (800, pytest.approx(1.39, rel=0.15))
    gain, stableness = study.difference("A", "B").stiffness, study.matrix("A").stableness
    assert (gain.low, gain.high, stableness.low, stableness.high) == pytest.approx((1, 1, 100, 100))


def test_a_worse_negative_score_still_looks_worse(write_rows):
    study = core.load_study(write_rows(score_rows({"A": [[-1.2, -2], [-3.5, -2]]}, "BARTScore")))
    matrix = study.matrix("A", "bartscore")
    assert matrix.stableness is None
    assert means(matrix.normalised()) == [[0, 0], [pytest.approx(-2.3), 0]]
    assert "no stableness" in study.notes[0]


def test_a_missing_cell_stays_missing_through_an_export(write_rows, run, tmp_path):
    path, out = write_rows(score_rows({**PAPER, "=C": [[0, "n/a"], [3, 4]]})), tmp_path / "t.csv"
    shown = run(main, "matrix", path, "--out", out, "--system", "=C")
    assert "n/a" in shown.out
    assert "=C lacks 1 of 4 cells" in shown.err
    assert "'=C,rouge1,a,b,n/a" in out.read_text()
    study = core.load_study(out)
    matrix = study.matrix(study.systems[-1])
    assert (means(matrix), matrix.stiffness) == ([[0, None], [3, 4]], None)
    assert means(matrix.normalised()) == [[None, None], [None, 100]]
    assert len(study.rankings()["stiffness"]) == 2
    assert study.only(["b"]).matrix(study.systems[-1]).stiffness.mean == 4


@pytest.mark.parametrize(
    "text",
    [
        "Mine\n\nModel;Trained on;Tested on;ROUGE-1\nx;a;a;48,0\nx;A;b;40\nx;b;a;41%\nx;b;B;45\n",
        "train,test,metric,value\na,a,rouge1,48\na,b,rouge1,40\nb,a,rouge1,41\nb,b,rouge1,45\n",
        "train,a,b,avg\na,48,40,44\nb,41,45,43\navg,44.5,42.5,43.5\n",
        ",a,b\na,48,40\nb,41,45\n",
        "b,a,train,remarks\n40,48,a,checked\n45,41,b.,\n85,89,Total,\n",
    ],
)
def test_tables_as_people_write_them(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    study = core.load_study(tmp_path / "t.csv")
    assert means(study.matrix(*study.systems, *study.measures)) == PAPER["A"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train,test,rouge1\na,a,4\na,a,5\n", "Row 2 .* repeats"),
        ("train,test,rouge1\na,a,4\na,b,four\n", "Row 2 .* 'four'"),
        ("train,test,rouge1\na,,4\n", "names no test set"),
        ("system,test,rouge1\nx,a,4\n", "no train column"),
        ("train,test,remark\na,a,fine\n", "no column of scores"),
        ("id,text\n1,hello\n", "no test column"),
        ("train → / test ↓,a,b\na,48,41\nb,40,45\n", "write in its corner"),
        (",,Trained on,\n,,a,b\nTested on,a,48,41\n,b,40,45\n", "write in its corner"),
        (",,a,b\nTested on,a,48,41\n,b,40,45\n", "write in its corner"),
        (",Training set,\n,a,b\na,48,41\nb,40,45\n", "write in its corner"),
        ("test,a,b\ntrain,,\na,48,40\nb,41,45\n", "write in its corner"),
        ("system,train,a,b\nmine,a,48,40\n,b,41,45\n", "Row 2 .* no system.* merged"),
        ("train,test,R1\na,a,48\n,b,40\nb,a,41\n,b,45\n", "Row 2 .* training set.* merged"),
        ("train,a,b\n,100,100\na,48,40\nb,41,45\n", "only some rows"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(core.InputError, match=message):
        core.load_study(tmp_path / "t.csv")


def test_summaries_are_scored_and_give_the_profiles(write_rows):
    rows = [
        {"train": train, "test": test, "document": f"{test} {n} cats sat", "reference": "cats sat"}
        | {"prediction": "cats sat" if train == test else "cats flew"}
        for train, test, n in product("xy", "xy", range(3))
    ]
    study = core.load_study(write_rows(rows))
    matrix = study.matrix("system")
    assert (means(matrix), matrix.stableness.mean) == ([[100, 50], [50, 100]], 75)
    assert study.profile("x")["coverage"] == core.Estimate(100, 100, 100, 3)


@pytest.mark.parametrize(
    ("prediction", "mean", "problem"),
    [
        (None, 100, "is missing"),
        ("<think>Hm.", 100, "no answer"),
        ("", 75, "is empty"),
        ("<think>Hm.</think>cats sat", 100, None),
    ],
)
def test_a_lost_summary_is_not_taken_for_a_measured_one(prediction, mean, problem):
    rows = [
        {"train": "a", "test": "a", "id": n, "reference": "cats sat", "prediction": text}
        for n, text in enumerate([prediction, *["cats sat"] * 3])
    ]
    study = core.load_study(rows)
    assert means(study.matrix("system")) == [[mean]]
    run = study.runs["a"]
    first, *others = map(run.problem, run.inputs)
    assert (problem in first if problem else first is None) and others == [None] * 3


def test_a_newer_or_damaged_file_is_refused(write_rows):
    with pytest.raises(core.InputError, match="newer SummLab"):
        core.load_study(write_rows([{"summlab_study": 3}]))
    with pytest.raises(core.InputError, match="damaged"):
        core.load_study(write_rows([{"summlab_study": 1}]))
    header = header_row(["x"], ["lead"], [], {}, [])
    cell = {"system": "lead", "train": None, "test": "x", "ids": [7], "scores": {"rouge1": [40]}}
    assert core.load_study(write_rows([header, cell])).matrix("lead").stiffness.mean == 40
    with pytest.raises(core.InputError, match="damaged, at 'scores' of cell 2"):
        core.load_study(write_rows([header, cell, cell | {"scores": {"rouge1": ["high"]}}]))


def test_the_shipped_study_has_its_settings_and_sample_sizes():
    study = core.load_study()
    assert (len(study.datasets), study.measures[0]) == (5, "rouge1")
    assert study.settings["document_words"]
    networks, pretrained = study.systems[:8], study.systems[8:]
    assert (networks[-1], pretrained[0], len(pretrained)) == ("be2t", "lead", 7)
    sizes = {"rouge1": 100, "faithfulness": 30}
    for system, measure in (*product(pretrained, sizes), *product(networks, ["rouge1"])):
        cells = study.matrix(system, measure).cells
        assert {cell.n for row in cells for cell in row} == {sizes[measure]}


@pytest.mark.parametrize("name", ["cross_dataset.jsonl", "cross_dataset_networks.jsonl"])
def test_the_shipped_study_has_the_default_checker_and_no_text_of_its_data(name):
    header, *cells = read_journal(Path(str(resources.files("assets") / "results" / name)))
    assert header["settings"]["faithfulness_model"] == core.ScoreOptions().faithfulness_model
    assert not any(cell.get("examples") for cell in cells)


def test_a_limit_counts_the_cells_of_both_shipped_runs():
    whole = core.load_study()
    assert core.load_study(limit=1000).systems == whole.systems
    first = core.load_study(limit=10)  # five cells of references, and then the oracle's
    assert first.systems == ("oracle",)
    assert any(note.startswith("Not yet run: lstm-non, ") for note in first.notes)


def test_the_shipped_studys_two_runs_have_the_same_test_documents():
    few_shot, networks = (
        core.load_study(str(resources.files("assets") / "results" / f"cross_dataset{end}.jsonl"))
        for end in ("", "_networks")
    )
    # Fusion is left out, since it also follows the version of the sentence splitter.
    for name, measure in product(few_shot.datasets, ("words", "coverage", "novelty")):
        assert networks.profile(name)[measure] == few_shot.profile(name)[measure]


def test_the_published_matrices_agree_with_the_published_means():
    path = resources.files("assets") / "results" / "cross_dataset_published.json"
    table = json.loads(path.read_bytes())
    for pair in table["differences"]:
        first, second = (table["systems"][pair[side]] for side in ("first", "second"))
        for cells, mean in (("raw", "stiffness"), ("normalised", "stableness")):
            gap = first[mean] - second[mean]
            assert fmean(map(fmean, pair[cells])) == pytest.approx(gap, abs=0.03)


@pytest.mark.parametrize(
    "text",
    [
        "Test \\ Train,a,b\na,48,41\nb,40,45\n",
        "test,a,b\na,48,41\nb,40,45\n",
        "Train/Test,a,b\na,48,40\nb,41,45\n",
        "Scores on the test sets\nTrained on,a,b\na,48,40\nb,41,45\n",
        "train,a,b\n,%,%\na,48,40\nb,41,45\n",
        ",a,b\nunit,F1 (0-100),F1 (0-100)\na,48,40\nb,41,45\nn,100,100\n",
        "train,test,R1\n,,(%)\na,a,48\na,b,40\nb,a,41\nb,b,45\n",
        "Unnamed: 0,train,test,R1\n0,a,a,48\n1,a,b,40\n2,b,a,41\n3,b,b,45\n",
        "train,test,epoch,lr,meteor\na,a,3,.1,48\na,b,3,.1,40\nb,a,2,.1,41\nb,b,2,.1,45\n",
    ],
)
def test_a_table_is_read_as_it_is_drawn(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    study = core.load_study(tmp_path / "t.csv")
    (system,), (measure,) = study.systems, study.measures
    assert means(study.matrix(system, measure)) == PAPER["A"]


def test_merged_cells_stand_in_each_of_their_rows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["system", "test", "train", "rouge1"])
    for row in (["A", "a", "a", 48], ["", "", "b", 41], ["", "b", "a", 40], ["", "", "b", 45]):
        book.active.append(row)
    for cells in ("A2:A5", "B2:B3", "B4:B5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    assert means(core.load_study(tmp_path / "t.xlsx").matrix("A")) == PAPER["A"]


def test_an_unlabelled_matrix_says_how_it_was_taken(run, tmp_path):
    (tmp_path / "t.csv").write_text(",a,b\na,48,40\nb,41,45\n")
    assert "not labelled, and are taken as training" in run(main, "matrix", tmp_path / "t.csv").err


def test_matrices_side_by_side_are_refused_with_the_cure(tmp_path):
    (tmp_path / "t.csv").write_text(",R1,,R2,\ntrain,a,b,a,b\na,4,3,2,1\nb,3,4,1,2\n")
    with pytest.raises(core.InputError, match="below each other"):
        core.load_study(tmp_path / "t.csv")


def test_summaries_beside_numbers_are_still_scored(write_rows):
    rows = [
        {"train": train, "test": test, "reference": "cats sat", "length": 8, "human": 4}
        | {"prediction": "cats sat" if train == test else "cats flew"}
        for train, test in product("xy", "xy")
    ]
    study = core.load_study(write_rows(rows))
    assert study.measures == ("rouge1", "rouge2", "rougeL", "rougeLsum", "length", "human")
    assert means(study.matrix("system")) == [[100, 50], [50, 100]]


def test_unusual_columns_can_be_named(run, tmp_path):
    (tmp_path / "t.csv").write_text("from,to,R1\na,a,48\na,b,40\nb,a,41\nb,b,45\n")
    done = run(main, "matrix", tmp_path / "t.csv", "--train-column=from", "--test-column=to")
    assert "train from 'from', test from 'to'" in done.err and "43.5" in done.out
