"""The examples of docs/architecture.md, each added to its table and then used."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

import summlab
from core.attack import recipes
from core.metrics import registry
from core.models import language_model, names
from tests.tiny_models import invented_rows
from training.cli import main as train
from training.matrix import config, systems


@pytest.fixture(autouse=True)
def extended(monkeypatch):
    module = ModuleType("examples")
    for source in (config, systems, recipes, registry, language_model):
        vars(module).update({k: v for k, v in vars(source).items() if not k.startswith("__")})
    tables = {n: getattr(module, n) for n in ("RECIPES", "METRICS", "KINDS", "WRITERS")}
    vars(module).update({name: {} for name in tables})
    page = (Path(__file__).parents[1] / "docs/architecture.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), vars(module))
    for name, table in tables.items():
        for key, row in getattr(module, name).items():
            monkeypatch.setitem(table, key, row)
    monkeypatch.setitem(sys.modules, "examples", module)
    monkeypatch.setitem(names.LANGUAGE_MODELS, "echo", "examples:Echo")


def test_a_back_end_does_every_job():
    summarizer = summlab.load_summarizer("echo:x", prompt="{document}")
    assert summarizer.summarize("It rained.").text == "It rained."
    victim = summlab.load_victim("echo:x", labels=["good", "bad"], prompt="{text}")
    assert victim.language_model.classify("bad", victim.labels).label == "bad"
    aspects = summlab.load_aspect_model("echo:x", prompt="{sentence}")
    assert aspects.predict([("Negative tea.", 9, 12)]) == ["negative"]


def test_a_recipe_is_a_preset(berts, helpers):
    options = summlab.AttackOptions(preset="fluent", top_k=4, **helpers)
    attack = summlab.attack_classifier("a good film", berts["victim"], options)
    assert "fluency" in attack.signature and "entailment" not in attack.signature


def test_a_metric_scores():
    scores = summlab.score(["ab"], documents=["abcd"], metrics=["compression"])
    assert scores.means["compression"].mean == 0.5


def test_a_kind_of_system_joins_a_study(run, write_rows, tmp_path):
    write_rows(invented_rows(6), "one.jsonl")
    (tmp_path / "study.toml").write_text("""
        train_rows = 2\nvalidation_rows = 1\ntest_rows = 2\nfaithfulness_rows = 0
        datasets.one.train = "one.jsonl"
        systems.mine.kind = "last" """)
    assert run(train, "matrix", tmp_path / "study.toml", "--out", tmp_path / "out").status == 0
    assert summlab.load_study(tmp_path / "out").matrix("mine", "coverage").stiffness.mean == 100
