import json
import random
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import core
from core.summarize.extractive.extractor import ExtractorSettings
from core.summarize.extractive.networks import FEATURES, SentenceFeatures
from core.summarize.extractive.oracle import Overlap
from demo.cli import main as summlab
from tests.processes import run_together
from tests.tiny_models import SENTENCES
from training.cli import main
from training.matrix.config import load_config
from training.matrix.extractive import ExtractorRow, fit_extractor, fit_matcher
from training.matrix.systems import Systems

SIZES = "train_rows=6\nvalidation_rows=2\ntest_rows=3\nfaithfulness_rows=2\ndocument_words=200\n"
DATA = '[datasets]\none = {train = "one.jsonl"}\ntwo = {train = "two.jsonl"}\n'


@pytest.fixture
def study(tmp_path, write_rows, berts):
    """The references of `one` are its first sentence, and those of `two` its first two."""
    generator = random.Random(0)
    for name, count in (("one", 1), ("two", 2)):
        documents = [generator.sample(SENTENCES, 4) for _ in range(11)]
        rows = [
            {"text": " ".join(document), "summary": " ".join(document[:count])}
            for document in documents
        ]
        write_rows(rows, f"{name}.jsonl")

    def write(systems, out="out"):
        path = tmp_path / "study.toml"
        checker = f"faithfulness_model={json.dumps(berts['agrees'])}\n"
        path.write_text(f"{SIZES}{checker}{DATA}[systems]\n{systems}")
        return ["matrix", path, "--out", tmp_path / out, "--device=cpu"]

    return write


@pytest.fixture
def every_kind(tiny, berts):
    recipe = "adapter_scales=[1], batch_size=3, candidates=2, summary_tokens=12, precision='fp32'"
    tuned = f"kind='seq2seq', keep='last', beams=1, recipe={{{recipe}, learning_rate=1e-2}}"
    return f"""
        lead = {{kind='lead'}}
        extractor = {{kind='extractor', encoder='{berts["masked_lm"]}'}}
        matcher = {{kind='matcher', start_from='extractor'}}
        plain = {{model='{tiny["bart"]}', {tuned}}}
        simmcs = {{start_from='plain', variant='simmcs', rows=3, {tuned.replace("1e-2", "1e-4")}}}
        theirs = {{kind='pretrained', models={{one='lead-4'}}}}
        oracle = {{kind='oracle'}}
    """


def means(study, system, measure="rouge1"):
    return [[cell and cell.mean for cell in row] for row in study.matrix(system, measure).cells]


def test_every_kind_of_system_fills_its_cells(run, study, every_kind, tmp_path):
    assert run(main, *study(every_kind)).status == 0
    results = core.load_study(tmp_path / "out")
    (at_home, away), (_, also_at_home) = means(results, "lead")
    assert at_home == also_at_home == 100 > away
    assert means(results, "oracle") == [[100, 100]] * 2
    assert means(results, "theirs")[1] == [None, None]
    assert set(results.rankings()["stiffness"]) == {
        "lead",
        "extractor",
        "matcher",
        "plain",
        "simmcs",
    }
    assert means(results, "matcher", "faithfulness") == [[1, 1]] * 2
    assert results.matrix("lead", "faithfulness").cells[0][0].n == 2
    assert results.profile("two")["coverage"].mean == 100

    def model(system):
        return min((tmp_path / "out" / "models" / system).glob("one-*"))

    plain, further = (
        load_file(model(s) / "adapter_model.safetensors") for s in ("plain", "simmcs")
    )
    for name, weight in plain.items():
        assert 0 < (further[name] - weight).abs().max() < 1e-3
    assert core.load_summarizer(model("simmcs")).model.rules.max_length == 12
    extract = core.load_summarizer(model("matcher")).summarize(" ".join(SENTENCES))
    assert extract.reading == "cut"
    assert any(extract.text.startswith(sentence) for sentence in SENTENCES)


def test_networks_get_more_rows_and_one_that_learns_nothing_is_not_ranked(
    run, study, berts, write_rows, tmp_path
):
    small = f"vectors='{berts['masked_lm']}'"
    systems = f"""
        lead = {{kind='lead'}}
        picker = {{kind='lstm-non', {small}}}
        writer = {{kind='l2l', epochs=1, width=8, beams=1, {small}}}
    """
    command = study(systems)
    write_rows([{"text": f"Day {n} was long.", "summary": "Long."} for n in range(4)], "more.jsonl")
    config = command[1].read_text().replace('"one.jsonl"', '"one.jsonl", more_train=["more.jsonl"]')
    command[1].write_text(config)
    assert run(main, *command, "--set=network_rows=9", "--set=faithfulness_rows=0").status == 0
    results = core.load_study(tmp_path / "out")
    assert results.notes[0].startswith("Systems trained on up to 6 documents")
    assert results.notes[1] == "The networks that learn from scratch got up to 9 documents."
    assert results.failed_to_learn("writer") == ["one", "two"]
    assert "lead" in results.rankings()["stiffness"]
    assert "writer" not in results.rankings()["stiffness"]
    shown = run(summlab, "matrix", tmp_path / "out", "--system=writer").out
    assert "failed to learn from some data sets" in shown and " one † " in shown


def test_a_study_resumes_grows_and_loses_nothing(run, study, tmp_path, monkeypatch):
    lead, results = "lead = {kind='lead'}\n", tmp_path / "out" / "results.jsonl"
    run(main, *study(lead), "--train-on=one")
    assert means(core.load_study(results), "lead")[1] == [None, None]
    assert "3 of 6 cells are done; 3 to do" in run(main, *study(lead)).err
    whole = results.read_text()
    assert "0 of 6 cells" in run(main, *study(lead), "--set=document_words=20").err
    shutil.rmtree(tmp_path / "out" / "outputs")
    with monkeypatch.context() as patch:
        patch.delattr(Systems, "writer")
        assert "6 of 6 cells" in run(main, *study(lead)).err
    assert results.read_text() == whole
    assert "6 of 8 cells" in run(main, *study(lead + "best = {kind='oracle'}")).err


def test_two_processes_give_the_cells_of_one(run, study, berts, tmp_path):
    systems = f"picker = {{kind='extractor', encoder='{berts['masked_lm']}'}}"
    run(main, *study(systems))
    run_together(Path(__file__).parents[2] / "training" / "run.py", *study(systems, "shared"))
    alone, shared = (core.load_study(tmp_path / out).rows() for out in ("out", "shared"))
    assert alone == shared
    assert list((tmp_path / "shared").rglob("shard-1.jsonl"))


@pytest.mark.parametrize(
    ("systems", "message"),
    [
        ("x = {kind='leed'}", "systems.x needs a kind"),
        ("x = {kind='matcher'}", "earlier system of kind extractor"),
        ("x = {kind='seq2seq', modle='a'}", "Did you mean model?"),
        ("x = {kind='seq2seq', model='a', recipe={epochs=0}}", "epochs must be at least 1"),
        ("x = {kind='pretrained'}", "either model or models"),
        ("'../x' = {kind='lead'}", "cannot be a name"),
        ("", "needs a [datasets.NAME] and a [systems.NAME]"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(run, study, tmp_path, systems, message):
    result = run(main, *study(systems))
    assert (result.status, message in result.err) == (2, True)
    assert not (tmp_path / "out").exists()


def test_the_presets_load_and_a_folder_takes_the_hubs_place(tmp_path):
    assert len(load_config("paper").datasets) == 5
    (tmp_path / "xsum").mkdir()
    (tmp_path / "xsum" / "train.csv").touch()
    quick = load_config("quick", data=tmp_path)
    assert [Path(dataset.train).suffix for dataset in quick.datasets.values()][1:] == [".csv"]
    assert quick.systems["bart-base-simmcs"].start_from == "bart-base"
    with pytest.raises(core.InputError, match="pass --data"):
        load_config("few-shot")


def test_leaving_a_system_out_leaves_out_those_that_start_from_it(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text('extends = "paper"\n[systems]\nbart-base = false\nbart-base-simmcs = false\n')
    assert [name for name in load_config(str(config)).systems if "bart" in name] == []
    config.write_text('extends = "paper"\n[systems]\nextractor = false\nmatcher = {}\n')
    with pytest.raises(core.InputError, match="start_from in matcher"):
        load_config(str(config))


def test_the_oracles_measure_is_rouge():
    sentences, reference = SENTENCES[:5], " ".join(SENTENCES[1:6:2])
    overlap = Overlap(sentences, reference)
    (row,) = core.score(" ".join(sentences[:2]), reference).rows
    assert overlap.of([0, 1]) == pytest.approx((row["rouge1"] + row["rouge2"]) / 2)
    assert overlap.oracle() == [1, 3]


def test_the_extractor_learns_what_a_sentence_says_and_how_many_to_take():
    def example(seed):
        wanted = sorted(random.Random(seed).sample(range(6), 2))
        embeddings = torch.eye(2)[[int(number in wanted) for number in range(6)]]
        reading = SentenceFeatures(
            SENTENCES[:6], embeddings, torch.full((6,), 9.0), torch.zeros(6, FEATURES)
        )
        return ExtractorRow(reading, " ".join(SENTENCES[number] for number in wanted))

    train, held_out = list(map(example, range(32))), list(map(example, range(32, 36)))
    new = ExtractorSettings(encoder="", embedding_width=0, document_words=100, sentences=1)
    extractor = fit_extractor(train, held_out, new, 0)
    for model in (extractor, fit_matcher(extractor, train, held_out, 0)):
        assert all(list(model.choose(row.reading)) == row.overlap.oracle() for row in held_out)


def test_a_changed_folder_gets_new_cells(run, study, tiny, tmp_path):
    folder = shutil.copytree(tiny["bart"], tmp_path / "mine")
    command = study("mine = {kind='pretrained', model='mine', beams=1}")
    run(main, *command)
    assert "4 of 4 cells" in run(main, *command).err
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert "2 of 4 cells" in run(main, *command).err


def test_a_dry_run_times_each_system_that_writes(run, study, every_kind, tmp_path):
    done = run(main, *study(every_kind), "--dry-run")
    assert (done.status, done.out.count("Time for training")) == (0, 2), done.err
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]
