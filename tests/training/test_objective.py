from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import peft
import pytest
import torch
from torch.utils.checkpoint import checkpoint
from transformers import AutoModelForSeq2SeqLM

import core
from benchmarks.training_step import repeated_encoder_losses
from core.models.hardware import Hardware, has_fast_int8
from tests.tiny_models import SENTENCES
from training.summarizer import objective, passes, trainer
from training.summarizer.candidates import Candidate, candidate_row, sort_by_quality
from training.summarizer.examples import Example, pick_negatives
from training.summarizer.model import Seq2SeqModel
from training.summarizer.objective import batch_losses, example_losses, tokenize_example
from training.summarizer.recipe import load_recipe


def prepare(model, variant="simmcs", precision="fp32", padded=False, **settings):
    recipe = load_recipe("few-shot", variant, model=model, **settings)
    learner = Seq2SeqModel(recipe, Hardware("cpu", precision, padded))
    with torch.no_grad():
        for weight in learner.weights.values():
            weight += 0.05 * torch.randn_like(weight)  # LoRA starts at zero
    positives = [Candidate(text, 50 - n, 50 - n) for n, text in enumerate(SENTENCES[2:8])]
    example = Example("a", SENTENCES[0], SENTENCES[1])
    tokenized = tokenize_example(learner.model, recipe, example, positives, SENTENCES[8:10], seed=3)
    return recipe, learner, tokenized


def gradient(learner, terms):
    parts = torch.autograd.grad(terms["total"], list(learner.weights.values()))
    return torch.cat([part.flatten() for part in parts])


def assert_near(ours, theirs):
    assert (ours - theirs).norm() < 1e-4 * theirs.norm()


@pytest.mark.parametrize(
    ("kind", "lora_rank"),
    [("bart", 0), ("bart", 4), ("pegasus", 0), ("pegasus", 4), ("flan", 4)],
)
@pytest.mark.parametrize("train_encoder", [True, False])
def test_loss_and_gradient_equal_transformers_with_a_repeated_encoder(
    tiny, monkeypatch, kind, lora_rank, train_encoder
):
    monkeypatch.setattr("training.summarizer.operations._WORDS_AT_ONCE", 96)
    recipe, learner, tokenized = prepare(
        tiny[kind], lora_rank=lora_rank, train_encoder=train_encoder
    )
    # These share an opening, and so share rows until SDSA hides a key in only some of them.
    tokenized.targets[1:5] = [[*tokenized.targets[0][: 9 * n], 7, 8, 2] for n in (1, 2, 2, 3)]
    ours = example_losses(learner.model, recipe, tokenized)
    theirs = repeated_encoder_losses(learner, recipe, tokenized)
    for name in ("total", "reference", "fine", "coarse", "margin"):
        assert ours[name].item() == pytest.approx(theirs[name].item(), rel=1e-4)
    assert_near(gradient(learner, ours), gradient(learner, theirs))
    assert ours["total"].item() == pytest.approx(
        (ours["reference"] + 100 * ours["fine"] + 0.1 * ours["coarse"]).item()
    )


@pytest.mark.parametrize(
    "saving",
    [
        {"candidate_batch_size": 2},
        {"activation_checkpointing": True},
        {"candidate_batch_size": 4, "activation_checkpointing": True},
    ],
)
@pytest.mark.parametrize("dropout", [0, 0.3])
def test_saving_memory_leaves_the_gradient_alone(tiny, saving, dropout):
    gradients = []
    for settings in ({}, saving):
        recipe, learner, tokenized = prepare(
            tiny["bart"], train_encoder=True, dropout=dropout, **settings
        )
        gradients.append(gradient(learner, example_losses(learner.model, recipe, tokenized)))
    assert_near(*gradients)


def test_a_repeated_micro_batch_needs_no_restored_random_state(tiny, monkeypatch):
    """As on a GPU, whose state `checkpoint` does not restore for a call without tensors."""
    recipe, learner, tokenized = prepare(tiny["bart"], dropout=0.3)
    whole = gradient(learner, example_losses(learner.model, recipe, tokenized))
    monkeypatch.setattr(objective, "checkpoint", partial(checkpoint, preserve_rng_state=False))
    in_parts = example_losses(learner.model, replace(recipe, candidate_batch_size=2), tokenized)
    assert_near(gradient(learner, in_parts), whole)


def test_dropout_has_its_rate_and_differs_by_seed_and_layer(tiny):
    network = prepare(tiny["bart"], dropout=0.25)[1].model.network
    seeded, ones = passes._seeded(network, [1, 2], [200, 200]), torch.ones(400, 32)
    first, second = seeded._drop(ones), seeded._drop(ones)
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    assert first.mean().item() == pytest.approx(1, abs=0.03)
    for one, other in ((first, second), first.chunk(2)):
        assert (one == other).float().mean().item() == pytest.approx(0.75**2 + 0.25**2, abs=0.03)


@pytest.mark.parametrize(("kind", "lora_rank"), [("bart", 4), ("pegasus", 0)])
def test_documents_in_one_pass_get_the_gradient_that_they_get_alone(tiny, kind, lora_rank):
    settings = {"lora_rank": lora_rank, "train_encoder": True, "dropout": 0.2}
    recipe, learner, _ = prepare(tiny[kind], "likelihood", **settings)
    examples = [Example(n, " ".join(SENTENCES[n : 2 * n]), SENTENCES[n // 2]) for n in range(1, 5)]
    batch = [tokenize_example(learner.model, recipe, e, (), (), 99 * e.id) for e in examples]
    for variant in (recipe, replace(recipe, dropout=0)):
        model = replace(
            learner.model, network=replace(learner.model.network, dropout=variant.dropout)
        )
        together = [terms["total"] for terms in batch_losses(model, variant, batch)]
        alone = [example_losses(model, variant, tokenized)["total"] for tokenized in batch]
        assert_near(torch.stack(together), torch.stack(alone))
        assert_near(*(gradient(learner, {"total": sum(each)}) for each in (together, alone)))


@pytest.mark.parametrize("settings", [{}, {"train_encoder": True, "candidate_batch_size": 4}])
def test_the_padded_path_gives_the_packed_paths_losses_and_gradient(tiny, settings):
    found = []
    for padded in (False, True):
        recipe, learner, first = prepare(tiny["bart"], padded=padded, **settings)
        batch = [first, replace(first, source=first.source[:9], targets=first.targets[::-1])]
        totals = torch.stack([t["total"] for t in batch_losses(learner.model, recipe, batch)])
        found.append((totals, gradient(learner, {"total": totals.sum()})))
    for packed, padded in zip(*found, strict=True):
        assert_near(padded, packed)


def test_candidates_are_ranked_on_the_device_that_was_asked_for(tiny, monkeypatch):
    monkeypatch.setenv("SUMMLAB_DEVICE", "cuda:99")  # what "auto" would come to
    options = partial(core.ScoreOptions, bertscore_model=tiny["roberta"])
    monkeypatch.setattr("training.summarizer.candidates.ScoreOptions", options)
    row = candidate_row(Example(1, "", "a b"), ["x", "a b"], "bertscore", Hardware("cpu", "fp32"))
    assert [candidate["text"] for candidate in row["candidates"]] == ["a b", "x"]


@pytest.mark.parametrize(
    ("variant", "terms"),
    [
        ("simmcs", {"fine", "coarse"}),
        ("no-coarse", {"fine"}),
        ("no-fine", {"coarse"}),
        ("brio", {"fine"}),
        ("likelihood", set()),
    ],
)
def test_variants_drop_their_terms(tiny, variant, terms):
    recipe, learner, tokenized = prepare(tiny["bart"], variant)
    assert example_losses(learner.model, recipe, tokenized).keys() & {"fine", "coarse"} == terms


def test_sdsa_and_a_fixed_margin_take_effect(tiny):
    recipe, learner, tokenized = prepare(tiny["pegasus"], "fixed-margin", sdsa_rate=1.0)
    masked = example_losses(learner.model, recipe, tokenized)
    plain = example_losses(learner.model, replace(recipe, sdsa_rate=0), tokenized)
    assert masked["total"].isfinite()
    assert masked["reference"] != plain["reference"]
    assert masked["margin"].item() == pytest.approx(0.001)


@pytest.mark.parametrize("kind", ["bart", "flan"])
def test_the_saved_adapter_is_the_trained_model(tiny, tmp_path, kind):
    _, learner, tokenized = prepare(tiny[kind])
    learner.save(tmp_path)
    loaded = peft.PeftModel.from_pretrained(
        AutoModelForSeq2SeqLM.from_pretrained(tiny[kind]), tmp_path
    )
    target = tokenized.targets[0]
    loss = loaded(input_ids=torch.tensor([tokenized.source]), labels=torch.tensor([target])).loss
    (ours,) = learner.model.log_probs(tokenized.source, [target])
    assert -ours.mean().item() == pytest.approx(loss.item(), rel=1e-4)


def test_candidates_are_distinct_and_best_first():
    ranked = sort_by_quality(["x y", "b a", "", "a b c", "b a"], "a b", "rouge1")
    assert [(c.text, round(c.quality)) for c in ranked] == [("b a", 100), ("a b c", 80), ("x y", 0)]
    assert sort_by_quality(["b a", "a b c"], "a b", "rouge2")[0].text == "a b c"


def test_negatives_overlap_least():
    references = ["red cat sat", "red cat ran", "blue dog", "red cat sat", "green cat hid well"]
    examples = [Example(n, f"document {n}", text) for n, text in enumerate(references)]
    assert pick_negatives(examples[0], examples, 2, seed=0) == ["blue dog", "green cat hid well"]


@pytest.mark.skipif(not has_fast_int8("cpu"), reason="the processor has no AVX2")
def test_an_int8_encoder_leaves_the_gradient_nearly_as_it_is(tiny):
    def gradient(precision):
        recipe, learner, tokenized = prepare(tiny["bart"], "likelihood", precision)
        total = example_losses(learner.model, recipe, tokenized)["total"]
        parts = torch.autograd.grad(total, list(learner.weights.values()))
        return torch.cat([part.flatten() for part in parts])

    assert 0.98 < torch.cosine_similarity(gradient("int8"), gradient("fp32"), 0) < 1


@pytest.mark.skipif(not has_fast_int8("cpu"), reason="the processor has no AVX2")
@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
def test_a_frozen_encoder_is_in_int8_under_torchrun_too(device):
    accelerator = SimpleNamespace(device=torch.device(device), mixed_precision="no")
    assert trainer._hardware(load_recipe("few-shot"), accelerator) == Hardware("cpu", "int8")
