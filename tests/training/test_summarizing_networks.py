"""CDEvalSumm's networks that learn from scratch."""

import random
from dataclasses import replace

import pytest
import torch

import core
from core.summarize.extractive.extractor import ExtractorSettings
from core.summarize.scratch.decoders import Past
from core.summarize.scratch.network import DESIGNS
from core.summarize.scratch.summarizer import save_network, search_rules, write
from core.summarize.scratch.vocabulary import join_words, split_words
from training.loop import fit
from training.matrix.config import WORD_EXTRACTORS, WRITING_NETWORKS, SystemConfig
from training.matrix.corpus import Document
from training.matrix.extractive import ExtractorRow, fit_extractor
from training.matrix.judge import failed_to_learn
from training.matrix.scratch import ScratchLearner, new_network
from training.schedule import Schedule

NOUNS = ["film", "town", "ferry", "story", "picture", "tale"]
WORDS = [*NOUNS, "the", "was", "good", "bad", "we", "saw", "met", "today", "."]


@pytest.fixture(scope="module")
def glove(tmp_path_factory):
    path, chance = tmp_path_factory.mktemp("vectors") / "glove.txt", random.Random(0)
    lines = (" ".join([word, *(f"{chance.gauss(0, 1):.3f}" for _ in range(16))]) for word in WORDS)
    path.write_text("\n".join(lines))
    return str(path)


def documents(pairs):
    return [Document(str(n), *pair, 100) for n, pair in enumerate(pairs)]


def trained(kind, rows, glove, steps, **settings):
    torch.manual_seed(0)
    system = SystemConfig(kind=kind, vectors=glove, width=32, beams=2, **settings)
    network = new_network(system, rows, 100)
    schedule = Schedule(
        rows=len(rows), epochs=steps, batch_size=len(rows), learning_rate=8e-3, clip_norm=1,
        validate_every=steps,
    )  # fmt: skip
    fit(ScratchLearner(network, rows, rows[:1], 0), schedule)
    return network.eval()


def summary(network, text, **options):
    rules = search_rules(network.settings, core.SummaryOptions(**options))
    return write(network, network.source(text), rules)[0]


@pytest.mark.parametrize("kind", WRITING_NETWORKS)
def test_each_writer_can_overfit_and_loads_as_a_model(kind, glove, berts, tmp_path):
    rows = documents(
        (f"The {noun} was {opinion}.", f"{opinion.title()} {noun}.")
        for noun in NOUNS[:3]
        for opinion in ("good", "bad")
    )
    save_network(trained(kind, rows, glove, 120, encoder=berts["masked_lm"]), tmp_path)
    summaries = core.load_summarizer(tmp_path).summarize([row.whole for row in rows])
    assert [written.text for written in summaries] == [row.reference for row in rows]
    assert f"network:{kind}|beams:2" in summaries[0].signature


@pytest.mark.parametrize("kind", ["l2l-ptr-cov", "l2l", "t2t"])
@torch.no_grad()
def test_a_word_at_a_time_gives_the_states_of_the_whole_summary(kind, glove):
    torch.manual_seed(0)
    system = SystemConfig(kind=kind, vectors=glove, width=16)
    network = new_network(system, documents([("The film was good.", "Good film.")]), 100).eval()
    source, words = network.source("We saw the film today."), torch.randn(2, 5, 16)
    whole = network.decoder(words, network.read([source, source]))[0]
    memory, past = network.read([source]), Past()
    for place in range(5):
        beams = [place % 2, 1 - place % 2]  # they change places at every step
        newest = words[beams, place, None]
        (hidden, _), past = network.decoder.step(newest, memory, past.of([1, 0]))
        torch.testing.assert_close(hidden[:, 0], whole[beams, place])


def test_the_kinds_of_a_study_are_the_designs():
    assert set(DESIGNS) == set(WRITING_NETWORKS)


def test_only_a_pointer_copies_a_word_outside_its_vocabulary(glove):
    rows = documents((f"We met name{n} today.", f"We saw name{n}.") for n in range(12))
    pointer, plain = (trained(kind, rows, glove, 80) for kind in ("l2l-ptr", "l2l"))
    assert "zanzibar" not in pointer.settings.words
    assert summary(pointer, "We met Zanzibar today.") == "We saw zanzibar."
    assert "zanzibar" not in summary(plain, "We met Zanzibar today.")


def test_coverage_lowers_repetition(glove):
    """It must copy a longer list than any that it was trained on."""
    chance = random.Random(0)

    def some_words(count):
        return " ".join(chance.sample([f"word{n}" for n in range(20)], count))

    rows = documents((text, text) for text in map(some_words, [6] * 24))
    longer = list(map(some_words, [8] * 12))

    def repeats(kind):
        network = trained(kind, rows, glove, 30)
        texts = [summary(network, text, min_tokens=8, max_tokens=9) for text in longer]
        return sum(len(words) - len(set(words)) for words in map(split_words, texts))

    assert repeats("l2l-ptr-cov") < 0.75 * repeats("l2l-ptr")


@pytest.mark.parametrize("kind", WORD_EXTRACTORS)
def test_each_extractor_learns_which_sentences_to_take(kind, glove, tmp_path):
    new = ExtractorSettings(encoder=glove, embedding_width=0, document_words=100, sentences=1)
    new = replace(new, network=kind)

    def example(seed):
        chance = random.Random(seed)
        sentences = ["We saw good film.", "We met good town.", "The tale was bad.", "Ferry today."]
        chance.shuffle(sentences)
        wanted = " ".join(sentence for sentence in sentences if "good" in sentence)
        return ExtractorRow(new.read(" ".join(sentences), "cpu"), wanted)

    rows = list(map(example, range(24)))
    fit_extractor(rows, rows[:4], new, 0).save(tmp_path)
    texts = [" ".join(row.reading.sentences) for row in rows]
    extracts = core.load_summarizer(tmp_path).summarize(texts)
    assert [extract.text for extract in extracts] == [row.reference for row in rows]


def test_one_summary_for_every_document_is_a_failure_to_learn():
    rows = documents(
        (f"The {noun} was good. We saw it.", f"The {noun} was good.") for noun in NOUNS
    )
    assert failed_to_learn(["The film was good."] * len(rows), rows)
    assert not failed_to_learn([f"A {noun}." for noun in NOUNS], rows)


def test_words_are_joined_as_they_were_written():
    text = "It cost 1,200.50 (in all), didn't it? Yes."
    assert join_words(split_words(text)) == text
