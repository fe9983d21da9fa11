"""`--sample` and `--seed`, in the reader and in everything that takes rows."""

import inspect
import json

import pytest

import core
from core.data.journal import read_journal
from core.data.reader import read_table
from core.data.records import read_records
from demo.cli import main
from tests.release.record import flags
from training.absa.rows import AspectSettings, split_sentences
from training.checker.rows import read_labelled
from training.classifier.rows import ClassifierSettings, split_rows
from training.summarizer.examples import split_examples
from training.summarizer.recipe import Recipe

ROWS = [
    {"document": f"Ferry {n} left. It rained.", "reference": f"Ferry {n}."} for n in range(1, 41)
]
BATCH_COMMANDS = [
    *(
        f"summlab {name}"
        for name in ("summarize", "compare", "score", "matrix", "attack", "replay")
    ),
    *("summlab probe generate", "summlab probe score"),
    *(f"summlab-train {name}" for name in ("train", "candidates", "classifier", "absa")),
    *("summlab-train checker", "summlab-train matrix", "summlab-train substitutes"),
]
FILE_FUNCTIONS = [
    *("summarize_file", "compare_systems", "score_file", "load_study"),
    *("generate_probes", "score_probes", "attack_file", "replay_attacks"),
]


def test_every_batch_command_and_file_function_takes_all_three():
    commands = flags()
    for name in BATCH_COMMANDS:
        assert commands[name].keys() >= {"--limit", "--sample", "--seed"}, name
    for name in FILE_FUNCTIONS:
        taken = inspect.signature(getattr(core, name)).parameters.keys()
        assert taken >= {"limit", "sample", "seed"}, name


def test_a_sample_is_seeded_and_keeps_order_and_row_numbers(write_rows):
    def numbers(source, **amounts):
        records = read_records(source, **amounts)
        assert all(r.reference == f"Ferry {r.id}." and r.id == str(r.number) for r in records)
        return [record.number for record in records]

    path = write_rows(ROWS)
    drawn = numbers(path, sample=8, seed=1)
    assert drawn == sorted(set(drawn)) and len(drawn) == 8 and drawn[-1] > 20
    assert drawn == numbers(ROWS, sample=8, seed=1) == numbers(read_table(path), sample=8, seed=1)
    assert drawn != numbers(path, sample=8, seed=2)
    assert numbers(path, sample=99) == list(range(1, 41))
    within = numbers(path, sample=3, limit=10)
    assert len(within) == 3 and within[-1] <= 10
    assert "Read a sample of 8 rows of rows.jsonl" in read_records(path, sample=8).description
    with pytest.raises(core.InputError, match="sample must be at least 1"):
        read_table(path, sample=0)


def test_a_sample_of_a_folder_opens_only_its_own_files(tmp_path):
    for number in range(9):
        (tmp_path / f"{number}.txt").write_text("Two words")
    assert "4 words of text" in read_records(tmp_path, sample=2).description


def test_a_sampled_run_resumes_and_is_scored_against_a_whole_one(run, write_rows, tmp_path):
    source, out, whole = write_rows(ROWS), tmp_path / "some.jsonl", tmp_path / "all.jsonl"
    command = ("summarize", source, "--model=lead-1", "--out", out, "--sample=5")
    assert run(main, *command, "--seed=3").status == 0
    drawn = [row["id"] for row in read_journal(out)]
    assert "5 rows are already" in run(main, *command, "--seed=3").err
    assert "other input" in run(main, *command, "--seed=4").err
    core.summarize_file(source, whole, model="lead-1")
    scores = core.score_file(whole, sample=5, seed=3, against=out)
    assert list(scores.ids) == drawn and scores.difference.means["rouge1"].n == 5
    done = run(main, "score", whole, "--sample=6", "--json")
    assert '"n": 6' in done.out and '"n": 40' not in done.out


def test_a_sample_of_probes_keeps_units_whole(run, write_rows, tmp_path):
    dish = {"term": "soup", "polarity": "positive", "opinion": "good"}
    source = write_rows([{"sentence": f"The soup on day {n} was good.", **dish} for n in range(9)])
    out = tmp_path / "probes.jsonl"
    assert run(main, "probe", "generate", source, "--sample=6", "--out", out).status == 0
    probes = [{**row, "guess": "positive"} for row in read_journal(out)]
    assert len({row["source_id"] for row in probes}) == 6 < len(probes)
    done = run(
        main, "probe", "score", write_rows(probes), "--predictions=guess", "--sample=4", "--json"
    )
    ars = json.loads(done.out)["ars"]
    assert (ars["n"], ars["mean"]) == (4, 0)  # each unit kept its reversed probe


@pytest.mark.parametrize("cells", [{"rouge1": 5}, {"prediction": "A.", "reference": "A b."}])
def test_a_studys_cells_share_their_sampled_documents(cells):
    rows = [
        {"system": "s", "train": train, "test": test, "id": number, **cells}
        for train in "ab"
        for test in "ab"
        for number in range(20)
    ]
    study = core.load_study(rows, sample=3, seed=1)
    assert [len(cell.ids) for cell in study._cells] == [3] * 4
    assert len({(cell.test, *cell.ids) for cell in study._cells}) == 2
    assert core.load_study(sample=7).matrix("lead").cells[0][0].n == 7


def test_the_trainers_draw_from_the_whole_file(write_rows):
    more = {"term": "Ferry", "polarity": "positive", "claim": "It rained."}
    path = str(write_rows([{**row, **more, "label": n // 20} for n, row in enumerate(ROWS)]))
    training, held_out = split_examples(Recipe(data=path, sample=10))
    assert len(training + held_out) == 10 and max(int(e.id) for e in training) > 20
    rows, held_out, labels = split_rows(ClassifierSettings(data=path, sample=10))
    assert (len(rows + held_out), labels) == (10, ["0", "1"])
    sentences, held_out = split_sentences(AspectSettings(data=[path], sample=10))
    texts = {*sentences, *held_out}
    assert texts == {document.document for document in read_labelled(path, sample=10)}
    assert len(texts) == 10 and texts != {row["document"] for row in ROWS[:10]}
