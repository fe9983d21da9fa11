from threading import Event
from types import SimpleNamespace

import pytest

import core
from demo import warming


@pytest.mark.parametrize("downloaded", [True, False])
def test_only_downloaded_models_are_warmed(monkeypatch, downloaded):
    loaded = []
    found = "model.safetensors" if downloaded else None
    monkeypatch.setattr(warming, "try_to_load_from_cache", lambda *_: found)
    monkeypatch.setattr(core, "load_summarizer", loaded.append)
    monkeypatch.setattr(core, "score", lambda *_, metrics, **__: loaded.append(metrics))
    warming.warm()
    assert loaded == ["simmcs", "faithfulness"] * downloaded


def test_warming_waits_for_the_page(monkeypatch):
    page, warmed = SimpleNamespace(is_running=False), Event()
    monkeypatch.setattr(warming, "warm", warmed.set)
    warming.warm_once_up(page)
    assert not warmed.wait(0.2)
    page.is_running = True
    assert warmed.wait(60)
