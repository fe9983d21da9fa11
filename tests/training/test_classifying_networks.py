"""The classifiers of the ARTS and BERT-Attack papers."""

import json
import random

import pytest
import torch

import core
from core.models.networks.classifiers import NETWORKS, Words
from core.probe.network_inputs import load_parser
from core.text.vectors import read_vectors
from training.cli import main

POLARITY = {"good": "positive", "bad": "negative"}
ASPECTS = [
    {"sentence": f"{first} film and {second} town", "term": term, "polarity": POLARITY[opinion]}
    for first in POLARITY
    for second in POLARITY
    for term, opinion in (("film", first), ("town", second))
]


def conllu(sentences):
    heads = (2, 0, 5, 5, 2)
    return "\n".join(
        "".join(
            f"{n}\t{word}\t_\t_\t_\t_\t{head}\t_\t_\t_\n"
            for n, (word, head) in enumerate(zip(sentence.split(), heads, strict=True), 1)
        )
        for sentence in sentences
    )


@pytest.fixture
def train(run, write_rows, tmp_path):
    chance, glove = random.Random(0), tmp_path / "glove.txt"
    words = ["good", "bad", "film", "town", "and", "the"]
    glove.write_text(
        "\n".join(" ".join([w, *(str(chance.gauss(0, 1)) for _ in range(16))]) for w in words)
    )

    def run_training(command, rows, held_out, *flags, epochs=40):
        data = [write_rows(rows), "--validation", write_rows([held_out], "held.jsonl")]
        common = ["--vectors", glove, f"--epochs={epochs}", "--out", tmp_path / "run"]
        done = run(main, command, *data, *common, *flags)
        assert done.status == 0, done.err
        return next((tmp_path / "run").glob("checkpoint-*"))

    return run_training


@pytest.fixture(autouse=True)
def one_validation(monkeypatch):
    """Saving after each epoch of one step would take most of the time."""
    from training.classifier import learner

    schedule = learner.Schedule
    monkeypatch.setattr(learner, "Schedule", lambda **given: schedule(validate_every=999, **given))


def answers(model, rows=ASPECTS):
    spans = [(row["sentence"], row["sentence"].index(row["term"])) for row in rows]
    return core.load_aspect_model(model).predict([(text, at, at + 4) for text, at in spans])


@pytest.mark.parametrize("kind", ["memnet", "gated-cnn", "att-lstm", "td-lstm", "gcn"])
def test_each_network_on_words_tells_two_aspects_apart(train, tmp_path, kind):
    held_out = {**ASPECTS[0], "sentence": "good film and the town"}
    trees = tmp_path / "trees.conllu"
    trees.write_text(conllu(row["sentence"] for row in (*ASPECTS, held_out)))
    flags = [f"--kind={kind}", "--learning-rate=0.003", *[f"--parser={trees}"] * (kind == "gcn")]
    model = train("absa", ASPECTS, held_out, *flags, epochs=120)
    assert answers(model) == [row["polarity"] for row in ASPECTS]


@pytest.mark.parametrize("kind", ["bert", "caps-bert", "bert-sent"])
def test_each_bert_overfits_unless_it_is_blind_to_the_aspect(train, berts, kind):
    flags = [f"--kind={kind}", "--model", berts["victim"], "--lora-rank=0"]
    held_out = {**ASPECTS[0], "sentence": "the film"}
    rows = [
        {**row, "polarity": "neutral"} if row["term"] == "town" else row
        for row in ASPECTS
        if row["sentence"].endswith("good town")
    ]
    model = train("absa", rows, held_out, *flags, "--learning-rate=0.005", epochs=60)
    found = answers(model, rows)
    if kind == "bert-sent":
        assert found[::2] == found[1::2]
    else:
        assert found == [row["polarity"] for row in rows]


def test_a_word_lstm_overfits_and_is_a_victim(train):
    rows = [{"text": f"the {a} {noun}", "label": a} for a in POLARITY for noun in ("film", "town")]
    model = train("classifier", rows, {"text": "good", "label": "good"}, "--kind=word-lstm")
    victim = core.load_victim(model)
    assert all(victim.predict(row["text"])[row["label"]] > 0.5 for row in rows)
    assert sum(victim.predict("Zanzibar!").values()) == pytest.approx(1)
    config = json.loads((model / "config.json").read_text())
    (newer := model.rename(model.with_name("newer"))).joinpath("config.json").write_text(
        json.dumps({**config, "format": 2})
    )
    with pytest.raises(core.ModelError, match="newer SummLab"):
        core.load_victim(newer)


def test_esim_learns_whether_two_texts_agree(train):
    rows = [
        {"text": f"the {a} film", "text_pair": f"{b} film", "label": "same" if a == b else "other"}
        for a in POLARITY
        for b in POLARITY
    ]
    victim = core.load_victim(train("classifier", rows, {**rows[0], "text": "good"}, "--kind=esim"))
    assert all(victim.predict(r["text"], r["text_pair"])[r["label"]] > 0.5 for r in rows)


@pytest.mark.parametrize("kind", NETWORKS)
def test_padding_changes_no_answer(kind):
    torch.manual_seed(0)
    network, places = NETWORKS[kind](8, 3).eval(), torch.arange(9)[None]
    padded = Words(torch.randn(1, 9, 8), places < 6, (places == 3) | (places == 4), places // 2)
    alone = Words(*(part[:, :6] for part in padded))
    assert torch.allclose(network(padded), network(alone), atol=1e-5)


def test_a_file_of_trees_names_what_it_lacks(tmp_path):
    (path := tmp_path / "trees.conllu").write_text("\ufeff" + conllu(["a b c d e"]), newline="\r\n")
    parse = load_parser(str(path))
    assert [head for _, head in parse("a b  c de")] == [1, 1, 4, 4, 1]
    with pytest.raises(core.InputError, match="no tree for: a b"):
        parse("a b")


def test_vectors_may_have_a_header_and_words_with_spaces(tmp_path):
    (path := tmp_path / "vectors.txt").write_text("3 2\nthe 1 2\n. . . 3 4\nfilm -5e-1 6\n")
    words, table = read_vectors(path)
    assert (words, table.tolist()) == (["the", "film"], [[1, 2], [-0.5, 6]])
