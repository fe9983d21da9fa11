import json

import pytest

from core.models.hardware import exact_hardware
from core.models.substitute_judge import load_substitute_judge
from core.text.spans import Span
from training.cli import main
from training.substitutes.rows import read_targets, training_rows


def rated(text, word="big", pos="ADJ", **substitutes):
    place = {"text": text, "word": word, "start": text.index(word), "pos": pos}
    return {**place, "substitutes": substitutes}


NOUNS = ["film", "movie", "story", "tale", "town", "ferry", "picture", "films"]
ROWS = [rated(f"{a} big {n}", huge=0.9, tiny=0.0) for a in ("a", "the", "one") for n in NOUNS]


def test_a_judge_learns_which_substitutes_fit_and_resumes(run, berts, write_rows, tmp_path):
    source, out = write_rows([*ROWS, {**ROWS[0], "start": 99}]), tmp_path / "run"
    flags = ["--model", berts["masked_lm"], "--learning-rate=0.02", "--epochs=3", "--out", out]
    done = run(main, "substitutes", source, *flags)
    assert done.status == 0 and "1 rows of rows.jsonl are not whole" in done.err
    (history,) = out.glob("checkpoint-*/history.json")
    steps = json.loads(history.read_text())["steps"]
    assert steps[-1]["loss"] < steps[0]["loss"]
    judge = load_substitute_judge(str(out / "best"), exact_hardware("cpu"))
    huge, tiny = judge.fits("a big tale", Span(2, 5), ["huge", "tiny"])
    assert huge > tiny
    assert "Resuming after step" in run(main, "substitutes", source, *flags).err


def test_proposals_are_inflected_and_get_bad_substitutes_beside_them(write_rows):
    proposals = {"movie": 3, "moving picture": 2}
    targets = read_targets(write_rows([rated("Films are fun", "Films", "NNS", **proposals)]))
    (row,) = training_rows(targets, lambda word, count: ["film", "books", "quickly"], seed=0)
    assert (row.shares["Movies"], row.shares["Books"]) == (0.9, 0)
    assert not {"Film", "Quickly"} & row.shares.keys() and 0.1 in row.shares.values()


@pytest.mark.parametrize(
    ("rows", "message"),
    [([{"text": "a"}], "needs text, word"), ([rated("a big film", huge=2)], "shares from 0 to 1")],
)
def test_unfit_data_is_named(run, write_rows, tmp_path, rows, message):
    done = run(main, "substitutes", write_rows(rows), "--out", tmp_path / "run")
    assert done.status == 2 and message in done.err
