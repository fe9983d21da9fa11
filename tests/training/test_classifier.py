import json
import re
import shlex
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from scipy.special import logit

import core
from demo.cli import main as summlab
from training.classifier.learner import HeadLearner
from training.classifier.rows import ClassifierSettings, split_rows
from training.cli import main

_train = torch.nn.Module.train

NOUNS = ["film", "movie", "story", "tale", "town", "ferry", "picture", "films"]
ROWS = [
    {"text": f"{article} {adjective} {noun}", "label": label}
    for article in ("a", "the", "one")
    for noun in NOUNS
    for adjective, label in (("good", "liked"), ("bad", "disliked"))
]


@pytest.fixture
def train(run, berts, write_rows):
    def run_training(out, *flags, rows=ROWS):
        model = ["--model", berts["victim"], "--batch-size=8", "--learning-rate=0.01"]
        return run(main, "classifier", write_rows(rows), "--out", out, *model, *flags)

    return run_training


@pytest.mark.parametrize("rank", [0, 4])
def test_a_trained_classifier_loads_as_a_victim(train, write_rows, tmp_path, rank):
    rows = [*ROWS, {"text": "a film", "label": -1}]
    held_out = write_rows([{**row, "text": row["text"].upper()} for row in ROWS], "held.jsonl")
    flags = f"--lora-rank={rank}", "--epochs=12", "--validation", held_out
    done = train(tmp_path / "run", *flags, rows=rows)
    assert done.status == 0 and "Row 49" in done.err
    victim = core.load_victim(tmp_path / "run")
    assert victim.labels == ("disliked", "liked")
    assert all(victim.predict(row["text"])[row["label"]] > 0.5 for row in ROWS)


@pytest.mark.parametrize(
    ("accuracies", "best"), [([80, 70, 80], 3), ([80, 80, 70], 2), ([80, 70, 70], 1)]
)
def test_the_last_of_the_most_accurate_epochs_is_kept(
    train, tmp_path, monkeypatch, accuracies, best
):
    saved, judge = [], HeadLearner.validate

    def scripted(learner, history):
        learner.save(folder := tmp_path / f"epoch-{history.step}")
        saved.append((folder / "adapter_model.safetensors").read_bytes())
        return {**judge(learner, history), "mean": accuracies[history.step - 1]}

    monkeypatch.setattr(HeadLearner, "validate", scripted)
    done = train(tmp_path / "run", "--epochs=3", "--batch-size=64")
    assert f"from step {best}," in done.err and len(set(saved)) == 3
    assert (tmp_path / "run/best/adapter_model.safetensors").read_bytes() == saved[best - 1]


def test_a_run_resumes_exactly(train, tmp_path, monkeypatch):
    train(tmp_path / "whole", "--epochs=2")
    judge = HeadLearner.validate

    def interrupted(learner, history):
        if history.validations:
            raise KeyboardInterrupt
        return judge(learner, history)

    with monkeypatch.context() as patch:
        patch.setattr(HeadLearner, "validate", interrupted)
        assert train(tmp_path / "halves", "--epochs=2").status == 130
    train(tmp_path / "halves", "--epochs=2")
    whole, halves = (
        load_file(tmp_path / name / "checkpoint-12/adapter_model.safetensors")
        for name in ("whole", "halves")
    )
    assert all(whole[key].equal(halves[key]) for key in whole)


def test_successes_join_the_training_rows_unless_their_original_is_held_out(
    train, tmp_path, write_rows
):
    attacks = [{**row, "status": "success", "adversarial": row["text"] + "!"} for row in ROWS]
    attacks[0]["status"] = "failed"
    flags = ["--adversarial", write_rows(attacks, "attacks.jsonl")]
    done = train(tmp_path / "run", *flags, "--validation", write_rows(ROWS[-4:], "held.jsonl"))
    assert "Adding 43 adversarial rows" in done.err
    assert json.loads((tmp_path / "run/checkpoint-11/history.json").read_text())["step"] == 11


def test_validation_texts_are_never_trained_on(write_rows):
    relabelled = {**ROWS[0], "label": "disliked"}
    held = write_rows([relabelled, *ROWS[1:4]], "held.jsonl")
    settings = ClassifierSettings(data=str(write_rows(ROWS * 2)), validation_data=str(held))
    rows, held_out, _ = split_rows(settings)
    assert [row.text for row in rows] == [row["text"] for row in ROWS[4:]] * 2
    assert [row.text for row in held_out] == [row["text"] for row in ROWS[:4]]


def test_a_classifier_of_pairs_refuses_a_single_text(train, tmp_path):
    train(tmp_path / "run", rows=[{**row, "text_pair": "a tale"} for row in ROWS])
    with pytest.raises(core.InputError, match="judges a pair"):
        core.attack_classifier("a film", tmp_path / "run")


def rows_with(attacks, write_rows):
    settings = ClassifierSettings(
        data=str(write_rows(ROWS[:-2])),
        validation_data=str(write_rows(ROWS[-2:], "held.jsonl")),
        adversarial=str(write_rows(attacks, "attacks.jsonl")),
    )
    return split_rows(settings)[0]


def test_an_added_sentence_comes_as_often_with_each_label(write_rows):
    edits = [{"kind": "sentence", "new": ". that is all."}]
    attacks = [
        {**row, "status": "success", "adversarial": row["text"] + ". that is all.", "edits": edits}
        for row in ROWS[:10:2]
    ]
    rows = rows_with(attacks, write_rows)
    added = [row for row in rows if row.text.endswith(". that is all.")]
    assert sorted(row.label for row in added) == ["disliked"] * 5 + ["liked"] * 5
    assert all(("good" in row.text) == (row.label == "liked") for row in added)


def test_a_frame_comes_as_often_with_each_label(write_rows):
    edits = [{"kind": "framing", "new": "in truth, a"}]
    attacks = [
        {**row, "status": "success", "adversarial": "in truth, " + row["text"], "edits": edits}
        for row in ROWS[:10:2]
    ]
    rows = rows_with(attacks, write_rows)
    framed = [row for row in rows if row.text.startswith("in truth, ")]
    assert sorted(row.label for row in framed) == ["disliked"] * 5 + ["liked"] * 5


def test_the_consistency_loss_learns_from_misses_too_and_holds_logits_together(
    train, tmp_path, write_rows, monkeypatch
):
    # In so small a model, dropout moves the logits more than an edit does.
    monkeypatch.setattr("torch.nn.Module.train", lambda model, mode=True: _train(model, False))
    attacks = [{**row, "status": "failed", "adversarial": row["text"] + " town"} for row in ROWS]
    flags = ["--adversarial", write_rows(attacks, "attacks.jsonl"), "--epochs=4", "--lora-rank=0"]
    drifts = []
    for weight in ("1e-6", "30"):
        done = train(tmp_path / weight, *flags, "--consistency", weight)
        assert "Adding 44 adversarial rows" in done.err
        victim = core.load_victim(next((tmp_path / weight).glob("checkpoint-*")), precision="fp32")
        texts = [(row["text"], row["adversarial"]) for row in attacks]
        liked = [[victim.predict(text)["liked"] for text in pair] for pair in texts]
        drifts.append(sum(abs(logit(before) - logit(after)) for before, after in liked))
    assert drifts[1] < drifts[0] / 2
    assert "add --adversarial" in train(tmp_path / "run", "--consistency=1").err


def test_one_label_is_refused(train, tmp_path):
    done = train(tmp_path / "run", rows=ROWS[::2])
    assert done.status == 2 and "two or more labels" in done.err


def test_spellings_of_a_label_are_one_class(train, tmp_path):
    rows = [{"text": "good film", "label": label} for label in ("Liked", "LIKED.")]
    assert train(tmp_path / "run", rows=[*rows, *ROWS]).status == 0
    assert core.load_victim(tmp_path / "run").labels == ("disliked", "liked")


def test_a_repeated_text_is_never_on_both_sides(write_rows):
    settings = ClassifierSettings(data=str(write_rows(ROWS * 3)))
    rows, held_out, _ = split_rows(settings)
    assert len(held_out) == 14 and rows
    assert not {row.text for row in rows} & {row.text for row in held_out}


def test_the_manuals_loop_of_attack_and_training_runs(
    run, berts, helpers, write_rows, tmp_path, monkeypatch
):
    manual = (Path(__file__).parents[2] / "docs/attack.md").read_text().replace("\\\n", "")
    lines = re.search(r"```sh\n(summlab-train .*?)```", manual, re.DOTALL)[1].splitlines()
    monkeypatch.chdir(tmp_path)
    write_rows(ROWS, "train.jsonl"), write_rows(ROWS[:4], "test.jsonl")
    training = ["--model", berts["victim"], "--batch-size=8", "--learning-rate=0.01"]
    attacking = ["--kinds=typo", "--limit=6", "--similarity-model", helpers["similarity_model"]]
    printed = ""
    for line in lines:
        command, _, target = line.replace(".csv", ".jsonl").partition(" > ")
        program, *words = shlex.split(command)
        entry, more = (main, training) if program == "summlab-train" else (summlab, attacking)
        done = run(entry, *words, *more)
        assert done.status == 0 or "Failed: " in done.err, done.err
        printed += done.err
        if target:
            Path(target).write_text(done.out)
    assert re.search(r"Adding \d+ adversarial rows", printed) and "success_rate went" in printed
