import json
import logging
import os
import sys
from types import SimpleNamespace

import pytest
import transformers
from accelerate.state import AcceleratorState
from hypothesis import settings

from benchmarks.mock_endpoint import MockEndpoint
from tests import tiny_models

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def stored_weights(tmp_path_factory):
    """Tests leave the user's own folder of int8 weights alone. The workers share another."""
    folder = tmp_path_factory.getbasetemp()
    shared = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUMMLAB_WEIGHTS_DIR", str(shared / "weights"))
        yield


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Model folders by kind."""
    root = tmp_path_factory.mktemp("models")
    kinds = ("bart", "pegasus", "t5", "flan", "marian")  # the last has no fast path
    folders = {kind: tiny_models.save_seq2seq(root / kind, kind) for kind in kinds}
    folders["chat"] = tiny_models.save_chat(root / "chat")
    return {**folders, "roberta": tiny_models.save_encoder(root / "roberta")}


@pytest.fixture(scope="session")
def berts(tmp_path_factory):
    """Folders of the models that an attack needs, and of victims."""
    root = tmp_path_factory.mktemp("berts")
    classifier, inference = transformers.AutoModelForSequenceClassification, ["no", "entailment"]
    kinds = {
        "masked_lm": (transformers.AutoModelForMaskedLM,),
        "causal_lm": (transformers.AutoModelForCausalLM,),
        "victim": (classifier, ["POSITIVE", "NEGATIVE"]),
        "agrees": (classifier, inference, [0.0, 99.0]),
        "judge": (transformers.AutoModelForTokenClassification, ["unfit", "fit"], [0.0, 99.0]),
        "disagrees": (classifier, inference, [99.0, 0.0]),
    }
    return {name: tiny_models.save_bert(root / name, *kind) for name, kind in kinds.items()}


@pytest.fixture(scope="session")
def deberta(tmp_path_factory, berts):
    return tiny_models.save_deberta(tmp_path_factory.mktemp("deberta"), berts["agrees"])


@pytest.fixture
def helpers(berts, monkeypatch):
    """Attack options that name tiny models. Their random states would make no two words alike,
    and any two words neighbours.
    """
    monkeypatch.setattr("core.attack.fluency._LOWEST_WORD_COSINE", -1)
    monkeypatch.setattr("core.attack.transformations.NEIGHBOURS", 0)
    return {
        "masked_lm": berts["masked_lm"],
        "similarity_model": berts["masked_lm"],
        "entailment_model": berts["agrees"],
        "fluency_model": berts["causal_lm"],
        "substitute_judge": berts["judge"],
    }


@pytest.fixture
def serve(monkeypatch):
    """Starts a mock endpoint on loopback. The first is also the one at OPENAI_BASE_URL."""
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SUMMLAB_RETRIES", "1")
    servers = []

    def start(answer=lambda prompt: "It is short."):
        servers.append(MockEndpoint(answer))
        monkeypatch.setenv("OPENAI_BASE_URL", servers[0].url)
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def write_rows(tmp_path):
    def write(rows, name="rows.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a command's `main` in this process."""

    def run_main(main, *arguments):
        monkeypatch.setattr(sys, "argv", ["command", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=exit_info.value.code, out=out, err=err)

    yield run_main
    AcceleratorState._reset_state(reset_partial_state=True)
    for package in ("core", "demo", "training"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [], True
