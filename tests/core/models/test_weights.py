import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file

import core
from core.models import kernels
from core.models.cache import MODELS
from core.models.hardware import Hardware, has_fast_int8
from core.models.linear import pack_linear
from core.models.loading import load_config
from core.models.tokenizer import StoredTokenizer, Tokenizer
from tests.tiny_models import SENTENCES

DOCUMENT = " ".join(SENTENCES[:2])
needs_int8 = pytest.mark.skipif(not has_fast_int8("cpu"), reason="only int8 weights are stored")


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("SUMMLAB_WEIGHTS_DIR", str(tmp_path / "store"))
    return tmp_path / "store"


def summary(model, precision="int8"):
    MODELS.clear()
    return core.load_summarizer(model, precision=precision, device="cpu").summarize(DOCUMENT).text


@needs_int8
@pytest.mark.parametrize("kind", ["bart", "pegasus", "flan"])
def test_stored_weights_write_what_fresh_ones_do(tiny, kind, store, monkeypatch):
    first, second = summary(tiny[kind]), summary(tiny[kind])
    assert len(list(store.iterdir())) == 1
    monkeypatch.setenv("SUMMLAB_WEIGHTS_GB", "0")
    assert first == second == summary(tiny[kind])


@needs_int8
def test_a_second_start_does_without_transformers(tiny, store):
    script = (
        "import sys, core; found = core.load_summarizer(sys.argv[1], device='cpu')"
        ".summarize(sys.argv[2]); print(ascii(found.text), 'transformers' in sys.modules)"
    )
    expected = f"{summary(tiny['bart'])!a} False\n"
    arguments = [sys.executable, "-c", script, tiny["bart"], DOCUMENT]
    assert subprocess.check_output(arguments, text=True) == expected


@needs_int8
def test_changed_weights_are_stored_anew_and_the_oldest_make_room(
    tiny, store, tmp_path, monkeypatch
):
    folder = shutil.copytree(tiny["bart"], tmp_path / "model")
    before, (old,) = summary(folder), store.iterdir()
    monkeypatch.setenv("SUMMLAB_WEIGHTS_GB", str(1.5 * old.stat().st_size / 1e9))
    tensors = {key: -tensor for key, tensor in load_file(folder / "model.safetensors").items()}
    save_file(tensors, folder / "model.safetensors")
    assert summary(folder) != before
    (new,) = store.iterdir()
    assert new != old


@needs_int8
def test_a_damaged_or_unwritable_store_costs_only_time(tiny, store, caplog):
    expected, (path,) = summary(tiny["bart"]), store.iterdir()
    whole = path.read_bytes()
    MODELS.clear()
    path.write_bytes(whole[:-100])
    assert summary(tiny["bart"]) == expected and path.stat().st_size == len(whole)
    MODELS.clear()
    shutil.rmtree(store)
    store.write_text("A file is in the folder's way.")
    assert summary(tiny["bart"]) == expected and "cannot be written" in caplog.text


@pytest.mark.parametrize("text", [DOCUMENT, " a </s> b <s>[SEP]", "é\ud800 字", "word " * 600])
def test_a_stored_tokenizer_is_the_same_tokenizer(tiny, deberta, text):
    for folder in (tiny["bart"], deberta):
        fresh = Tokenizer(folder, load_config(folder))
        stored = StoredTokenizer(folder, fresh.to_json())
        assert stored.encode_pair(text, "So.").ids == fresh.encode_pair(text, "So.").ids
        assert (tokens := stored.encode(text)) == fresh.encode(text)
        assert stored.decode(stored.frame(tokens)) == fresh.decode(fresh.frame(tokens))


@pytest.fixture
def without_private_operators(monkeypatch):
    """As on Windows, where some raise. Others are gone altogether."""

    class Failing:
        def __getattr__(self, name):
            raise RuntimeError(f"This build has no {name}.")

    def forget():
        kernels.int8_kernel.cache_clear()
        kernels.has_onednn_product.cache_clear()
        MODELS.clear()

    monkeypatch.setattr(torch.ops, "quantized", Failing(), raising=False)
    for library in ("onednn", "mkldnn"):
        monkeypatch.setattr(torch.ops, library, object(), raising=False)
    forget()
    yield
    forget()


def test_all_works_without_private_operators(tiny, berts, request):
    expected = summary(tiny["bart"], "fp32")
    request.getfixturevalue("without_private_operators")
    assert summary(tiny["bart"], "fp32") == expected and summary(tiny["bart"], "auto")
    assert "int8" not in core.load_victim(berts["victim"]).signature
    weight, bias, rows = torch.randn(48, 64), torch.randn(48), torch.randn(5, 64)
    rows[0] = 0
    plain = pack_linear(weight, bias, Hardware("cpu", "int8"))
    torch.testing.assert_close(plain(rows), rows @ weight.T + bias, atol=0.4, rtol=0)
