"""Devices that this machine lacks, through stand-ins for torch's answers about them."""

import os
from types import SimpleNamespace

import pytest
import torch

import core
from core.models import hardware
from core.models.cache import MODELS, ModelCache
from demo.cli import main

TOO_OLD = "The NVIDIA driver on your system is too old (found version 11080).\nPlease update it."


@pytest.fixture
def gpu(monkeypatch):
    """A 4 GB card. While it has a `fault`, any use of it raises that."""
    card, ones = SimpleNamespace(total_memory=4e9, fault=None), torch.ones

    def on_the_card(*shape, device=None, **more):
        if str(device).startswith("cuda") and card.fault:
            raise RuntimeError(card.fault)
        return ones(*shape, **more)

    for name in ("SUMMLAB_DEVICE", "SUMMLAB_CACHE_GB"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(torch, "ones", on_the_card)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(MODELS, "budget_bytes", 6e9)
    monkeypatch.setattr(os, "getpid", lambda: id(card))  # a process that has not tried yet
    yield card
    hardware._default_device.cache_clear()
    hardware._cuda_problem.cache_clear()


def test_a_gpu_that_cannot_be_used_gives_way_to_the_cpu_with_one_notice(gpu, caplog):
    gpu.fault = TOO_OLD
    assert [hardware.choose_device() for _ in range(2)] == ["cpu", "cpu"]
    (notice,) = caplog.messages
    assert "run on the CPU" in notice and "too old" in notice and "\n" not in notice
    with pytest.raises(core.InputError, match="cuda cannot be used: The NVIDIA driver"):
        hardware.choose_device("cuda")


def test_a_forked_worker_tries_the_gpu_again(gpu, monkeypatch):
    gpu.fault = "CUDA must not be initialized in the main process"
    assert hardware.choose_device() == "cpu"
    gpu.fault = None
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert hardware.choose_device() == "cuda"


@pytest.mark.parametrize(("chosen", "budget"), [({}, 2e9), ({"SUMMLAB_CACHE_GB": "6"}, 6e9)])
def test_the_cache_fits_the_card_unless_its_size_is_set(gpu, monkeypatch, chosen, budget):
    for name, value in chosen.items():
        monkeypatch.setenv(name, value)
    assert (hardware.choose_device(), MODELS.budget_bytes) == ("cuda", budget)


def test_apples_gpu_is_used_only_when_asked_for(gpu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (hardware.choose_device(), hardware.choose_device("mps")) == ("cpu", "mps")


def full(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the docs.")


def test_a_model_that_does_not_fit_beside_the_others_replaces_them():
    cache = ModelCache(budget_bytes=10)
    cache.get("a", lambda: ("a", 4))
    assert cache.get("b", lambda: full() if cache._entries else ("b", 4)) == "b"
    with pytest.raises(core.ModelError, match="The GPU ran out of memory"):
        cache.get("c", full)


def test_running_out_of_memory_gets_one_sentence(run, tiny, write_rows, monkeypatch):
    source = write_rows([{"text": "It rained all day, and the river rose over the low fields."}])
    monkeypatch.setattr("core.models.seq2seq.model.Seq2Seq.search", lambda *_, **__: full())
    with pytest.raises(core.ModelError, match=r"GPU ran out of memory.*SUMMLAB_DEVICE=cpu"):
        core.summarize_file(source, model=tiny["bart"])
    monkeypatch.setattr(core, "load_study", lambda *_, **__: torch.empty(2**60, dtype=torch.uint8))
    done = run(main, "matrix")
    assert (done.status, done.err.count("\n")) == (2, 1) and "machine ran out of memory" in done.err
