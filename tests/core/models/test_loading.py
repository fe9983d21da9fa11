import json
import shutil

import pytest
import torch

import core
from core.models.cache import ModelCache
from core.models.hardware import Hardware, choose_hardware, has_fast_int8
from core.models.linear import pack_linear
from core.models.seq2seq.model import load_model
from tests.tiny_models import SENTENCES, save_adapter

EXACT = Hardware("cpu", "fp32")
needs_int8 = pytest.mark.skipif(not has_fast_int8("cpu"), reason="the processor has no AVX2")


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("bart", {}),
        ("bart", {"use_rslora": True}),
        ("bart", {"use_dora": True}),
        ("pegasus", {}),
        ("t5", {"target_modules": ["q", "v"]}),
        ("flan", {"target_modules": ["k", "wi_1"]}),
        ("marian", {}),
    ],
)
def test_an_adapter_gives_what_peft_gives(tiny, tmp_path, kind, settings):
    theirs = save_adapter(tmp_path, tiny[kind], **settings)
    source, target = [5, 6, 7, 8], [9, 10, 11]
    (base,) = load_model(tiny[kind], EXACT).log_probs(source, [target])
    (ours,) = load_model(str(tmp_path), EXACT).log_probs(source, [target])
    loss = theirs(input_ids=torch.tensor([source]), labels=torch.tensor([target])).loss
    assert -ours.mean().item() == pytest.approx(loss.item(), rel=1e-4)
    assert not torch.allclose(ours, base)
    assert torch.equal(load_model(tiny[kind], EXACT).log_probs(source, [target])[0], base)


def test_an_adapter_shares_its_backbone(tiny, tmp_path):
    save_adapter(tmp_path, tiny["bart"])
    base, adapted = (load_model(name, EXACT).network for name in (tiny["bart"], str(tmp_path)))
    assert adapted.embeddings is base.embeddings
    assert (
        adapted.decoder.layers[0].feed_forward.in_proj.base
        is base.decoder.layers[0].feed_forward.in_proj
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "model.safetensors").unlink(), "no safetensors"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"x" * 99), "Cannot load"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "tokenizer"),
        (shutil.rmtree, "neither a model folder nor a Hub id"),
    ],
)
def test_a_damaged_folder_gets_one_sentence(tiny, tmp_path, damage, message):
    folder = shutil.copytree(tiny["bart"], tmp_path / "model")
    damage(folder)
    with pytest.raises(core.ModelError, match=message) as caught:
        core.load_summarizer(folder)
    assert "\n" not in str(caught.value)


def test_the_wrong_kind_of_model_is_named(tiny):
    with pytest.raises(core.ModelError, match="roberta model, which cannot summarize"):
        core.load_summarizer(tiny["roberta"])


def test_case_is_kept_unless_the_model_records_otherwise(tiny, tmp_path):
    folder = shutil.copytree(tiny["bart"], tmp_path / "model")
    cased = load_model(str(folder), EXACT)
    settings = folder / "generation_config.json"
    settings.write_text(json.dumps({**json.loads(settings.read_text()), "lowercase": True}))
    uncased = load_model(str(folder), EXACT)
    assert cased.encode("NASA") != cased.encode("nasa") == uncased.encode("NASA")


def test_a_t5_reads_the_window_that_its_folder_records(tiny, tmp_path):
    folder = shutil.copytree(tiny["flan"], tmp_path / "model")
    stated = load_model(str(folder), EXACT)
    window, settings = 2 * stated.tokenizer.window, folder / "generation_config.json"
    settings.write_text(json.dumps({**json.loads(settings.read_text()), "window": window}))
    tokens = stated.encode("a") * 2 * window
    assert len(load_model(str(folder), EXACT).source(tokens)) == window
    assert len(stated.source(tokens)) == window // 2


def test_control_tokens_in_text_stay_text(tiny):
    tokenizer = load_model(tiny["bart"], EXACT).tokenizer
    tokens = tokenizer.encode("a </s> <mask> <pad> \ud83d")
    assert tokenizer.decode(tokens) == "a </s> <mask> <pad> \ufffd"


@pytest.mark.parametrize(
    ("device", "precision", "message"),
    [
        ("cpu", "fp16", "use bf16 or fp32"),
        ("tpu", "auto", "Unknown device"),
        ("cuda:99", "auto", "no cuda:99"),
    ],
)
def test_impossible_hardware_is_refused(device, precision, message):
    with pytest.raises(core.InputError, match=message):
        choose_hardware(device, precision)


@pytest.mark.parametrize("precision", ["fp32", "bf16", pytest.param("int8", marks=needs_int8)])
def test_packed_layers_stay_near_the_exact_product(precision):
    torch.manual_seed(0)
    weight, bias, rows = torch.randn(48, 64), torch.randn(48), torch.randn(5, 64)
    rows[1] *= 1000  # must not cost the other rows their accuracy
    rows[2] = 0
    packed = pack_linear(weight, bias, Hardware("cpu", precision), torch.rand(64) + 0.5)
    exact = rows @ weight.T + bias
    errors = (packed(rows) - exact).norm(dim=1) / exact.norm(dim=1)
    assert errors.max() < (1e-5 if precision == "fp32" else 0.02)


@pytest.mark.parametrize("kind", ["bart", "pegasus", "t5", "marian"])
def test_bf16_runs_and_is_recorded(tiny, kind):
    summarizer = core.load_summarizer(tiny[kind], precision="bf16", device="cpu")
    assert "cpu:bf16" in summarizer.summarize(SENTENCES[0]).signature


def test_the_cache_drops_the_model_used_longest_ago():
    cache, loads = ModelCache(budget_bytes=10), []
    for key in "abacab":
        cache.get(key, lambda key=key: (loads.append(key), 4))
    assert loads == ["a", "b", "c", "b"]
