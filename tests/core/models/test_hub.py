"""Models and data sets through the Hub's real clients, from a mock Hub on loopback."""

import json
import shutil
import socket
import threading
from pathlib import Path

import datasets
import huggingface_hub
import pandas as pd
import pytest
import torch
import transformers.utils.hub
from safetensors.torch import load_file

import core
from core.data.journal import read_journal
from core.data.reader import typical_rows
from core.data.records import read_records
from core.models.cache import MODELS
from core.models.loading import revision
from demo.cli import main
from tests.mock_servers import MockHub
from tests.tiny_models import SENTENCES
from training.cli import main as train
from training.summarizer.examples import split_examples
from training.summarizer.recipe import Recipe

NEWS = "hf:mock/news:test"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """No other address can be reached, and a try at one fails the test."""
    others, look_up = [], socket.getaddrinfo

    def only_the_mock(host, port, *more, **named):
        if (host, port) != server.server_address:
            others.append(host)
            raise socket.gaierror(f"{host} is not the mock Hub")
        return look_up(host, port, *more, **named)

    with MockHub() as server:
        monkeypatch.setattr(socket, "getaddrinfo", only_the_mock)
        settings = {
            huggingface_hub.constants: {
                "ENDPOINT": server.url,
                "HUGGINGFACE_CO_URL_TEMPLATE": server.url
                + "/{repo_id}/resolve/{revision}/{filename}",
                "HF_HUB_CACHE": str(tmp_path / "hub"),
                "HF_HUB_OFFLINE": False,
                "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
                "HF_HUB_DISABLE_TELEMETRY": True,
            },
            huggingface_hub.hf_api.api: {"endpoint": server.url},
            transformers.utils.hub: {"_hf_api": None},  # its client keeps the first endpoint
            datasets.config: {
                "HF_ENDPOINT": server.url,
                "HF_DATASETS_CACHE": tmp_path / "datasets",
                "HF_HUB_OFFLINE": False,
                "HF_UPDATE_DOWNLOAD_COUNTS": False,
                "USE_PARQUET_EXPORT": False,
            },
        }
        for owner, values in settings.items():
            for name, value in values.items():
                monkeypatch.setattr(owner, name, value)
        huggingface_hub.close_session()  # a connection that is already open needs no look-up
        yield server
        huggingface_hub.close_session()
    assert others == []


def pickled(source, folder, shards=1):
    """A copy of a model with only .bin weights."""
    shutil.copytree(source, folder)
    weights = load_file(folder / "model.safetensors")
    names = (
        [f"pytorch_model-{n}.bin" for n in range(shards)] if shards > 1 else ["pytorch_model.bin"]
    )
    files = {key: names[number % shards] for number, key in enumerate(weights)}
    for name in names:
        torch.save({key: weights[key] for key in files if files[key] == name}, folder / name)
    if shards > 1:
        index = {"metadata": {}, "weight_map": files}
        (folder / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    (folder / "model.safetensors").unlink()
    return folder


def summary(model):
    return core.load_summarizer(model, precision="fp32").summarize(SENTENCES[0]).text


@pytest.mark.parametrize(
    ("name", "message"), [("mock/missing", "no such public model"), ("mock/gated", "it is gated")]
)
def test_a_missing_or_gated_model_gets_one_line(hub, run, write_rows, name, message):
    hub.repositories["mock/gated"] = None
    done = run(main, "summarize", write_rows([{"text": "It rained."}]), "--model", name)
    assert (done.status, done.err.count("\n"), message in done.err) == (2, 1, True)


@pytest.mark.parametrize("shards", [1, 2])
def test_bin_weights_load_unconverted_and_then_offline(hub, tiny, tmp_path, monkeypatch, shards):
    name = f"mock/pickled-{shards}"
    hub.repositories[name] = pickled(tiny["bart"], tmp_path / "model", shards)
    assert summary(name) == summary(tiny["bart"])
    assert revision(name) == hub.COMMIT[:8]
    assert not [path for path in hub.paths if "discussions" in path or "commits" in path]
    assert not [thread for thread in threading.enumerate() if "conversion" in thread.name]
    MODELS.clear()
    hub.paths.clear()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert (summary(name), hub.paths) == (summary(tiny["bart"]), [])


def test_safetensors_come_first(hub, tiny, tmp_path):
    folder = hub.repositories["mock/both"] = shutil.copytree(tiny["bart"], tmp_path / "model")
    before = revision(str(folder))
    (folder / "pytorch_model.bin").write_bytes(b"never read")
    assert summary("mock/both") == summary(tiny["bart"]) and revision(str(folder)) == before
    assert not [path for path in hub.paths if path.endswith(".bin")]


def test_changed_bin_weights_are_noticed_and_code_in_them_is_never_run(tiny, tmp_path):
    class Code:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    folder = pickled(tiny["bart"], tmp_path / "model")
    assert summary(folder) == summary(tiny["bart"])
    before = revision(str(folder))
    torch.save({"weight": Code()}, folder / "pytorch_model.bin")
    assert revision(str(folder)) != before
    with pytest.raises(core.ModelError, match="holds code"):
        summary(folder)
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def news(hub, tmp_path):
    """Sorted by outlet, as CNN/DailyMail is."""
    rows = [
        {"article": f"{outlet} wrote this on day {day}. It rained.", "highlights": outlet}
        for outlet in ("Post", "Mail")
        for day in range(50)
    ]
    (folder := tmp_path / "news").mkdir()
    pd.DataFrame(rows).to_parquet(folder / "test-00000-of-00001.parquet")
    hub.repositories["mock/news"] = folder


def outlets(rows):
    return {row.reference for row in rows}


def test_a_parquet_data_set_is_streamed_or_sampled(news):
    first = read_records(NEWS, limit=10)
    assert (len(first), outlets(first), "use --sample" in first.description) == (10, {"Post"}, True)
    drawn = read_records(NEWS, **typical_rows(NEWS, 10))
    assert (len(drawn), outlets(drawn)) == (10, {"Post", "Mail"})
    assert drawn == read_records("hf:mock/news/test-00000-of-00001.parquet", sample=10)
    with pytest.raises(core.InputError, match="Cannot read hf:mock/missing:test"):
        read_records("hf:mock/missing:test")


def test_a_recipe_samples_its_validation_rows(news, write_rows):
    data = write_rows([{"document": f"Text {n}.", "reference": "Text."} for n in range(3)])
    recipe = Recipe(data=str(data), validation_data=NEWS, validation_rows=10)
    assert outlets(split_examples(recipe)[1]) == {"Post", "Mail"}


def test_a_study_samples_its_rows_and_says_when_it_starts_again(news, run, tmp_path):
    sizes = "train_rows=20\nvalidation_rows=2\ntest_rows=12\nfaithfulness_rows=0\n"
    parts = f"datasets.news.train='{NEWS}'\nsystems.lead.kind='lead'"
    (config := tmp_path / "study.toml").write_text(sizes + parts)

    def tested_on(out, *flags):
        done = run(train, "matrix", config, "--out", tmp_path / out, "--device=cpu", *flags)
        written = (tmp_path / out / "outputs" / "lead").glob("*/shard-0.jsonl")
        return {row["prediction"][:4] for path in written for row in read_journal(path)}, done.err

    assert tested_on("new")[0] == {"Post", "Mail"}
    assert tested_on("old", "--set=sampled=none")[0] == {"Post"}
    found, said = tested_on("old")
    assert found == {"Post", "Mail"} and "2 cells are of other settings or methods" in said
    assert "0 to do now" in tested_on("old", "--set=sampled=none")[1]
