import pytest
from safetensors.torch import load_file

import core
from training.absa.rows import AspectSettings, split_sentences, training_rows
from training.classifier.rows import Paired
from training.cli import main

ROWS = [
    {
        "sentence": f"{opinion} {term} and {other} town",
        "term": term,
        "polarity": polarity,
        "opinion": opinion,
    }
    for term in ("film", "movie", "story", "tale", "ferry", "picture")
    for opinion, polarity in (("good", "positive"), ("bad", "negative"))
    for other in ("good", "bad")
]


@pytest.fixture
def train(run, berts, write_rows, tmp_path):
    def run_training(*flags, rows=ROWS):
        held_out = write_rows([{**ROWS[0], "sentence": "a good film"}], "held.jsonl")
        model = ["--model", berts["masked_lm"], "--batch-size=8", "--learning-rate=0.01"]
        data = [write_rows(rows), "--validation", held_out, "--out", tmp_path / "run"]
        return run(main, "absa", *data, *model, *flags)

    return run_training


def test_a_tagger_learns_aspects_polarities_and_opinions(train, tmp_path):
    rows = [{**row, "sentence": f"{row['opinion']} {row['term']}"} for row in ROWS]
    assert train("--kind=tagger", "--lora-rank=0", "--epochs=30", rows=rows).status == 0
    (checkpoint,) = (tmp_path / "run").glob("checkpoint-*")
    (found,) = core.find_aspects("bad story", tagger=str(checkpoint))
    assert (found.span, found.opinions) == ((4, 9), ((0, 3),))


def test_probes_and_a_second_set_join_the_training_rows(train, write_rows, tmp_path):
    more = write_rows([{**ROWS[0], "sentence": "the good film"}], "mams.jsonl")
    done = train("--adversarial=2", "--unprobed", more)
    counts = next(line for line in done.err.split("\n") if "of them probes" in line)
    sentences, probes = (int(word) for word in counts.split() if word.isdigit())
    assert probes > len(ROWS) / 2 and sentences > probes
    (verdict,) = core.load_aspect_model(tmp_path / "run").predict([("good film", 5, 9)])
    assert verdict in ("negative", "neutral", "positive")
    with pytest.raises(core.ModelError, match="not a tagger"):
        core.find_aspects("good film", tagger=str(tmp_path / "run"))
    with pytest.raises(core.ModelError, match="not a sequence classifier"):
        core.load_victim(tmp_path / "run")


def test_a_sentence_only_model_cannot_tell_aspects_apart(train, tmp_path):
    assert train("--kind=sentence-only").status == 0
    text = "good film and bad town"
    questions = [(text, start, start + 1) for start in (0, 5, 10, 14, 18)]
    assert len(set(core.load_aspect_model(tmp_path / "run").predict(questions))) == 1


def test_a_tagger_needs_opinions(train):
    done = train("--kind=tagger", rows=[{**row, "opinion": ""} for row in ROWS])
    assert done.status == 2 and "needs opinion spans" in done.err


def test_an_adapter_trains_further_but_not_into_another_kind(train, tmp_path):
    train()
    first = (tmp_path / "run").rename(tmp_path / "first")
    assert "other classes" in train("--model", first, "--kind=tagger").err
    assert train("--model", first, "--learning-rate=1e-5").status == 0
    before, after = (
        load_file(f / "best/adapter_model.safetensors") for f in (first, tmp_path / "run")
    )
    assert 0 < max((before[key] - after[key]).abs().max() for key in before) < 1e-3


def test_label_keeping_probes_are_paired_with_their_originals(train, write_rows):
    settings = AspectSettings(data=[str(write_rows(ROWS))], probes=5, consistency=1)
    rows, _ = training_rows(settings, split_sentences(settings), "cpu")
    pairs = [row for row in rows if isinstance(row, Paired)]
    assert pairs and any(row.text.startswith("not good ") for row in rows if row not in pairs)
    for original, edited, shared in pairs:
        assert [(span.of(original.text), label) for span, label in original.labels[:shared]] == [
            (span.of(edited.text), label) for span, label in edited.labels[:shared]
        ]
    assert train("--adversarial=2", "--consistency=1").status == 0
    assert "needs probes" in train("--consistency=1").err
