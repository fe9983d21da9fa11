import json
from random import Random

import numpy as np
import pytest

import core
from core.faithfulness.judges import sigmoid, weighted
from core.faithfulness.source import Source
from tests.tiny_models import SENTENCES
from training.checker.calibration import HeldOut, fit_weights
from training.checker.dialogues import invent_dialogue
from training.checker.errors import ErrorMaker
from training.checker.rows import read_labelled
from training.cli import main

ROWS = [
    {"document": document, "claim": f"a {word} film", "label": int(word == "good")}
    for document in SENTENCES[:10]
    for word in ("good", "bad")
]
REPORT = [
    "Maria Lopez was sentenced to 23 months in prison on Monday.",
    "She had denied taking the money from Peter Grant in the spring.",
    "Tom Reed was accused of hiding the stolen van in a barn.",
    "He left the country on Friday with two of his friends.",
    "The trial was held in Leeds under heavy guard last winter.",
]


@pytest.fixture
def train(run, deberta, berts, write_rows, tmp_path, monkeypatch):
    monkeypatch.setenv("SUMMLAB_PRECISION", "fp32")

    def run_training(*flags, rows=ROWS):
        models = ["--model", deberta, "--embedder", berts["masked_lm"], "--frozen-layers=0"]
        data = [write_rows(rows), "--dialogues=1", "--out", tmp_path / "run"]
        return run(main, "checker", *data, *models, *flags)

    return run_training


def test_a_checker_learns_resumes_and_judges(train, tmp_path):
    flags = ("--epochs=8", "--learning-rate=0.02")
    assert train(*flags).status == 0
    stored = (tmp_path / "run/best/checker.json").read_text()
    assert json.loads(stored)["format"] == 2 and "words" in json.loads(stored)["weights"]
    options = core.ScoreOptions(faithfulness_model=str(tmp_path / "run"))
    good, bad = core.check_faithfulness(
        "A good film. A bad film.", SENTENCES[11], options
    ).sentences
    assert (good.supported, good.doubtful, bad.supported) == (True, (), False)
    assert "bad" in " ".join(bad.doubtful)
    assert "Resuming" in train(*flags).err
    assert (tmp_path / "run/best/checker.json").read_text() == stored


def test_a_checker_of_format_1_judges_conversations_by_its_one_mark(train, tmp_path):
    assert train().status == 0
    path = tmp_path / "run/best/checker.json"
    options = core.ScoreOptions(faithfulness_model=str(path.parent))
    stored = json.loads(path.read_text())

    def support(document, version, **weights):
        path.write_text(json.dumps(stored | {"format": version, "weights": weights}))
        return core.check_faithfulness("A bad film.", document, options).sentences[0].support

    chat = "Ann: Did you like the story?\nBo: I did.\nAnn: I am glad."
    for document, odds in ((chat, -1), (SENTENCES[11], 1)):
        assert support(document, 1, constant=1) == pytest.approx(sigmoid(1))
        assert support(document, 2, constant=1, conversation=-2) == pytest.approx(sigmoid(odds))


def test_a_checker_goes_on_to_learn_from_corrections(train, run, write_rows, tmp_path):
    assert train("--epochs=8", "--learning-rate=0.02").status == 0
    document, sentence = SENTENCES[11], "A bad film."

    def support(folder):
        options = core.ScoreOptions(faithfulness_model=str(tmp_path / folder))
        return core.check_faithfulness(sentence, document, options).sentences[0].support

    file = write_rows([{"id": "a", "sentence": sentence, "supported": True}], "corrections.jsonl")
    command = ["checker", file, "--model", tmp_path / "run", "--out", tmp_path / "taught"]
    command += ["--dialogues=0", "--epochs=30", "--learning-rate=0.02"]
    assert "use it in a run first" in run(main, *command).err
    options = core.ScoreOptions(faithfulness_model=str(tmp_path / "run"))
    rows = [{"id": "a", "document": document, "prediction": sentence}]
    core.score_file(rows, metrics="faithfulness", options=options, corrections=file)
    assert run(main, *command).status == 0
    assert support("run") < 0.5 < support("taught")
    calibrations = {path.read_text() for path in tmp_path.glob("*/best/checker.json")}
    assert len(calibrations) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "maybe"}, "row 1: the label must be 1"),
        ({"claim": " "}, "row 1: it needs a document and a claim"),
        ({"unsupported": "all"}, "row 1: unsupported must be a list"),
        ({"label": 1}, "true and false claims"),
    ],
)
def test_bad_data_is_named_before_training(train, change, message):
    done = train(rows=[{**row, **change} for row in ROWS])
    assert (done.status, message in done.err) == (2, True)


@pytest.mark.parametrize(
    "fault", [{"unsupported": [[18, 22]]}, {"unsupported": "[[18, 22]]"}, {"original": None}]
)
def test_a_summarys_label_reaches_the_sentence_and_words_at_fault(write_rows, fault):
    true = {
        "document": "Ida won. She sold ten goats.",
        "claim": "Ida won. She sold ten.",
        "label": 1,
    }
    false = {**true, "claim": "Ida won. She sold nine.", "label": 0, **fault}
    (found,) = read_labelled(str(write_rows([true, false])))
    assert [(e.text, e.supported, [s.of(e.text) for s in e.wrong]) for e in found.examples] == [
        ("Ida won.", True, []),
        ("She sold ten.", True, []),
        ("She sold nine.", False, ["nine"]),
    ]


def test_rules_make_a_summarizers_kinds_of_error_and_never_call_a_copy_false():
    maker = ErrorMaker(REPORT, ["Ola Berg"], Random(0))
    made = [*maker.claims(300), *(maker.corrupted(REPORT[0]) for _ in range(30))]
    false = {example.text for example in made if not example.supported and not example.before}
    assert not false & set(REPORT)
    for kind in ("Lopez and ", "was convicted of hiding", "Ola Berg", "Tom Reed was held in"):
        assert any(kind in text for text in false), kind
    assert 0.35 < np.mean([example.supported for example in made]) < 0.65


@pytest.mark.parametrize("seed", range(12))
def test_an_invented_dialogue_has_speakers_and_no_claim_with_both_labels(seed):
    document, claims = invent_dialogue(Random(seed))
    source = Source(document)
    assert all(source.speaker(span) or source.is_header(span) for span in source.sentences)
    assert len({claim.text for claim in claims}) == len({claim[:2] for claim in claims})


def test_calibration_lets_most_long_true_summaries_pass():
    chance = Random(0)

    def signals(true):
        return {"constant": 1.0, "claim": chance.gauss(1 if true else -1, 1)}

    sentences = [HeldOut("f", true, [signals(true)]) for true in (True, False) * 200]
    long = [HeldOut("g", True, [signals(True) for _ in range(6)]) for _ in range(100)]
    weights = fit_weights(sentences, [*sentences, *long])

    def passing(rows):
        return np.mean([all(weighted(weights, s) >= 0 for s in row.signals) for row in rows])

    assert passing(long) >= 0.7 and passing(sentences[1::2]) < 0.6


def test_conversations_get_their_own_pass_mark():
    chance = Random(0)

    def row(true, conversation):
        claim = chance.gauss(2 if true else -2, 1) + 3 * conversation
        signals = {"constant": 1.0, "claim": claim, "conversation": float(conversation)}
        return HeldOut(f"file {conversation}", true, [signals])

    rows = [row(true, conversation) for true in (True, False) * 100 for conversation in (0, 1)]
    weights = fit_weights(rows, rows)
    right = [(weighted(weights, row.signals[0]) >= 0) == row.supported for row in rows]
    assert weights["conversation"] < 0 and np.mean(right) > 0.95
