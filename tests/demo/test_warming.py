import os
from types import SimpleNamespace

import pytest

import core
from demo import page, warming


@pytest.mark.parametrize("downloaded", [True, False])
def test_only_downloaded_models_are_warmed(monkeypatch, downloaded):
    loaded = []
    found = "model.safetensors" if downloaded else None
    monkeypatch.setattr(warming, "try_to_load_from_cache", lambda *_: found)
    monkeypatch.setattr(core, "load_summarizer", loaded.append)
    monkeypatch.setattr(core, "score", lambda *_, metrics, **__: loaded.append(metrics))
    warming.warm()
    assert loaded == ["simmcs", "faithfulness"] * downloaded


def test_warming_waits_for_a_start_that_no_slow_answer_can_end(monkeypatch):
    steps, asked = [], {}
    blocks = SimpleNamespace(
        launch=lambda **options: steps.append("up") or asked.update(options),
        block_thread=lambda: steps.append("serving"),
    )
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(page, "prepare_process", lambda: None)
    monkeypatch.setattr(page, "build_page", lambda: blocks)
    monkeypatch.setattr(warming, "prepare_models", lambda _load: steps.append("warming"))
    page.launch()
    assert steps == ["up", "warming", "serving"]
    assert asked["prevent_thread_lock"] and asked["_frontend"] is False
