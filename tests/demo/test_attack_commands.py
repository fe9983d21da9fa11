import csv
import json

import pytest

import core
from demo.cli import main
from tests.processes import run_together
from tests.tiny_models import SENTENCES


@pytest.fixture
def flags(berts, helpers):
    named = [f"--{name.replace('_', '-')}={folder}" for name, folder in helpers.items()]
    return ["--victim", berts["victim"], "--preset=paper", "--top-k=12", *named]


@pytest.fixture
def rows(berts):
    victim = core.load_victim(berts["victim"])
    answers = (victim.predict(text) for text in SENTENCES[:12])
    return [
        {"sentence": text, "label": max(answer, key=answer.get).lower()}
        for text, answer in zip(SENTENCES, answers, strict=False)
    ]


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_bad_rows_are_reported_and_successes_replay(run, flags, rows, write_rows, tmp_path):
    bad = [{"sentence": "A film", "label": -1}, {"sentence": " ", "label": "positive"}]
    source, out = write_rows([*bad, {"sentence": "A film"}, *rows]), tmp_path / "out.jsonl"
    done = run(main, "attack", source, *flags, "--out", out, "--json")
    report, stored = json.loads(done.out), read(out)
    assert all(f"Row {number}" in done.err for number in (1, 2, 3))
    assert [row["status"] for row in stored[:3]] == ["invalid"] * 3
    assert {"id", "status", "text", "adversarial", "label", "queries", "edits"} <= stored[0].keys()
    wins = report["counts"]["success"]
    assert wins > 0 and report["clean_accuracy"]["mean"] == 100
    assert report["accuracy_under_attack"]["mean"] == pytest.approx(100 - 100 * wins / 12)
    assert report["queries"]["mean"] == pytest.approx(sum(row["queries"] for row in stored) / 12)
    replayed = json.loads(run(main, "replay", out, *flags[:2], "--json").out)
    assert (replayed["transfer_rate"]["mean"], replayed["transfer_rate"]["n"]) == (100, wins)
    assert json.loads(run(main, "attack", source, *flags, "--out", out, "--json").out) == report
    damaged = write_rows([*stored, {**stored[3], "text": 7}, {**stored[3], "context": "A"}])
    said = run(main, "replay", damaged, *flags[:2]).err
    assert all(f"Row {number}: It is not a whole attack." in said for number in (16, 17))


def test_other_names_need_a_mapping_and_a_wrong_one_warns(run, flags, rows, write_rows):
    source = write_rows([{**row, "label": int(row["label"] == "positive")} for row in rows])
    refused = run(main, "attack", source, *flags)
    assert refused.status == 2 and "--label-map" in refused.err and "'POSITIVE'" in refused.err
    done = run(main, "attack", source, *flags, "--label-map=1=negative,0=positive", "--json")
    assert json.loads(done.out)["counts"]["skipped"] == 12
    assert "success_rate" not in json.loads(done.out)
    assert "chance is 50%" in done.err


def test_pairs_without_labels_go_to_a_spreadsheet(run, flags, write_rows, tmp_path):
    source = write_rows([{"premise": SENTENCES[0], "hypothesis": "=A good story"}])
    done = run(main, "attack", source, *flags, "--out", tmp_path / "out.csv")
    assert "Queries" in done.out and "Clean accuracy" not in done.out
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["text"], row["context"]) == ("'=A good story", SENTENCES[0])
    assert isinstance(json.loads(row["edits"]), list)


def test_a_summarizer_is_known_by_its_kind(run, flags, tiny, write_rows):
    source = write_rows([{"article": " ".join(SENTENCES[:2])}])
    done = run(main, "attack", source, *flags, "--victim", tiny["bart"], "--max-queries=12")
    assert json.loads(done.out)["control_summary"]
    assert "Drop beyond random edits" in done.err


def test_two_processes_write_what_one_does(run, flags, rows, write_rows, tmp_path):
    source, alone, shared = write_rows(rows[:5]), tmp_path / "one.jsonl", tmp_path / "two.jsonl"
    run(main, "attack", source, *flags, "--out", alone)
    run_together(
        "-c", "from demo.cli import main; main()", "attack", source, *flags, "--out", shared
    )
    assert len(read(tmp_path / "two.jsonl.shards/1-of-2.jsonl")) == 2
    ours, theirs = ([(r["id"], r["adversarial"]) for r in read(path)] for path in (alone, shared))
    assert ours == theirs


def test_several_presets_stand_side_by_side(run, flags, rows, write_rows, tmp_path):
    given = [write_rows(rows), *flags, "--preset=typos,random", "--sample=3", "--seed=1"]
    given += ["--out", tmp_path / "out.jsonl", "--html", tmp_path / "out.html"]
    done = run(main, "attack", *given, "--require=presets.random.queries<=2")
    assert done.status == 0 and done.out.split()[:3] == ["Measure", "typos", "random"]
    typos, control = (read(tmp_path / f"out.{name}.jsonl") for name in ("typos", "random"))
    assert [row["id"] for row in typos] == [row["id"] for row in control] and len(typos) == 3
    assert {edit["kind"] for row in typos for edit in row["edits"]} == {"typo"}
    assert "Kinds of edit: typos" in (tmp_path / "out.html").read_text()
    figures = json.loads(run(main, "attack", *given, "--json").out)
    assert figures["presets"]["typos"]["kinds"]["typo"]["random_rate"]["n"] == 3
    assert "At random" in run(main, "attack", given[0], *flags, "--preset=typos", "--limit=1").err
    assert "preset must be" in run(main, "attack", *given, "--preset=typos,x").err
