"""Kinds of model that SummLab does not ship, each used as its own authors use it."""

import json
import shutil

import pytest
import torch
import transformers

import core
from tests.tiny_models import SENTENCES, VOCABULARY, save_adapter, save_tokenizer

DOCUMENT = " ".join(SENTENCES[:2])
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}


def save_classifier(folder, kind, **settings):
    config = transformers.AutoConfig.for_model(kind, vocab_size=VOCABULARY, **SIZES, **settings)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    save_tokenizer(folder, "<s> $A </s>")
    (folder / "tokenizer_config.json").write_text(
        (folder / "tokenizer_config.json")
        .read_text()
        .replace("TokenizersBackend", "RobertaTokenizer")
    )
    return folder


@pytest.mark.parametrize(
    ("kind", "settings", "window"),
    [
        ("xlnet", {"d_head": 8}, 512),
        ("camembert", {"max_position_embeddings": 66}, 64),
        ("longformer", {"max_position_embeddings": 66, "attention_window": 8}, 64),
    ],
)
def test_a_long_text_is_cut_to_the_classifiers_real_window(tmp_path, kind, settings, window):
    victim = core.load_victim(save_classifier(tmp_path, kind, **settings))
    assert victim.classifier.tokenizer.window == window
    assert sum(victim.predict(" ".join(SENTENCES)).values()) == pytest.approx(1)


def test_a_regression_head_is_refused(tmp_path):
    with pytest.raises(core.ModelError, match="scores on a scale"):
        core.load_victim(save_classifier(tmp_path, "roberta", problem_type="regression"))


def test_an_adapters_partial_settings_change_only_what_they_name(tiny, tmp_path):
    save_adapter(tmp_path, tiny["bart"])
    (tmp_path / "generation_config.json").write_text(json.dumps({"num_beams": 2}))
    base, adapted = (core.load_summarizer(name).model.rules for name in (tiny["bart"], tmp_path))
    assert vars(adapted) == vars(base) | {"beams": 2}


def test_led_attends_globally_from_its_first_token(tmp_path):
    torch.manual_seed(0)
    sizes = {"d_model": 32, "attention_window": 4, "init_std": 0.5}
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": 2, f"{side}_attention_heads": 4, f"{side}_ffn_dim": 64}
    theirs = transformers.LEDForConditionalGeneration(
        transformers.LEDConfig(vocab_size=VOCABULARY, **sizes)
    ).eval()
    theirs.save_pretrained(tmp_path)
    save_tokenizer(tmp_path, "<s> $A </s>")
    ours = core.load_summarizer(tmp_path, precision="fp32").model
    source, target = ours.source(ours.encode(DOCUMENT)), ours.target(SENTENCES[0])
    is_global = torch.tensor([[1] + [0] * (len(source) - 1)])
    loss = theirs(
        torch.tensor([source]), global_attention_mask=is_global, labels=torch.tensor([target])
    ).loss
    assert -ours.log_probs(source, [target])[0].mean() == pytest.approx(loss.item(), rel=1e-4)
    assert (
        core.load_summarizer(tmp_path).summarize(DOCUMENT, core.SummaryOptions(max_tokens=9)).text
    )


def test_an_uncased_summarizer_reads_lower_case(tiny, tmp_path):
    model = core.load_summarizer(shutil.copytree(tiny["bart"], tmp_path / "news-uncased")).model
    assert model.encode("The Ferry") == model.tokenizer.encode("the ferry")


@pytest.mark.parametrize(
    ("card", "prompt"),
    [("tags: [text2text-generation]", "summarize:"), ("pipeline_tag: summarization", "")],
)
def test_t5_is_told_its_task_unless_its_card_says_that_it_has_only_one(
    tiny, tmp_path, card, prompt
):
    folder = shutil.copytree(tiny["t5"], tmp_path / "t5")
    (folder / "README.md").write_text(f"---\n{card}\n---\n")
    assert core.load_summarizer(folder).model.prompt == prompt


def test_t5_reads_a_prompt_around_the_document_and_signs_it(tiny):
    summarizer = core.load_summarizer(tiny["t5"], prompt="Text: {document} In short:")
    model, long = summarizer.model, " ".join(SENTENCES)
    source = model.source(model.encode(long))
    read = model.tokenizer.decode(source)
    assert read.startswith(f"Text:{long[:20]}") and read.endswith("In short:")
    assert len(source) == model.tokenizer.window
    assert "In short:" in summarizer.summarize(DOCUMENT).signature.fields["prompt"]
    assert core.load_summarizer(tiny["t5"]).model.prompt == "summarize:"
    with pytest.raises(core.InputError, match="takes no prompt"):
        core.load_summarizer(tiny["bart"], prompt="Be brief.")
