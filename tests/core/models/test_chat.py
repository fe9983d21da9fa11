import shutil
from dataclasses import replace

import pytest
import torch
import transformers

import core
from core.models.language_model import load_language_model
from core.models.names import resolve
from core.models.prompts import CLASSIFY, SUMMARIZE
from core.text.labels import label_in_reply
from core.text.spans import words
from tests.tiny_models import SENTENCES


@pytest.fixture
def chat(tiny):
    return load_language_model(resolve(tiny["chat"]), "fp32", "cpu")


def templated(chat, prompt):
    turn = [{"role": "user", "content": prompt}]
    return chat.tokenizer.wrapped.apply_chat_template(turn, add_generation_prompt=True)["input_ids"]


def test_a_reply_is_what_transformers_writes_through_the_template(chat, tiny):
    theirs, tokens = (
        transformers.AutoModelForCausalLM.from_pretrained(tiny["chat"]),
        templated(chat, "Hi"),
    )
    written = theirs.generate(torch.tensor([tokens]), max_new_tokens=9)[0, len(tokens) :]
    reply = chat.generate("Hi", 9)
    assert (reply.text, reply.is_cut) == (chat.tokenizer.wrapped.decode(written), True)
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (len(tokens), 9)


def test_a_repetition_penalty_in_the_models_config_is_off(chat, tiny, tmp_path):
    folder = shutil.copytree(tiny["chat"], tmp_path / "penalised")
    transformers.GenerationConfig(
        eos_token_id=2, repetition_penalty=50.0, no_repeat_ngram_size=1, do_sample=True
    ).save_pretrained(folder)
    penalised, prompt = load_language_model(resolve(folder), "fp32", "cpu"), " ".join(SENTENCES[:5])
    assert penalised.generate(prompt, 30).text == chat.generate(prompt, 30).text


def test_a_thought_that_the_template_opens_is_closed(tiny, tmp_path):
    folder = shutil.copytree(tiny["chat"], tmp_path / "reasoning")
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}<s>{{ '<think>\\n' }}")
    tokenizer = load_language_model(resolve(folder), "fp32", "cpu").tokenizer
    assert tokenizer.decode_chat(tokenizer.encode_chat("Hi")) == "Hi<s><think>\n\n</think>\n\n"


def test_no_likelihood_is_read_where_a_model_begins_a_thought(chat, monkeypatch):
    monkeypatch.setattr(chat.tokenizer, "decode_chat", lambda _: "[THINK]")
    assert chat.loglikelihood("Rate it.", ["good", "bad"]) is None


def test_likelihoods_are_those_of_whole_sequences(chat):
    replies, prompt = ["a", "quite good", "bad news"], templated(chat, "Rate it.")
    for reply, score in zip(replies, chat.loglikelihood("Rate it.", replies)[0], strict=True):
        tokens = torch.tensor([[*prompt, *chat.tokenizer.encode(reply)]])
        labels = tokens.masked_fill(torch.arange(tokens.shape[1]) < len(prompt), -100)
        loss = chat.model(tokens, labels=labels).loss.item()
        assert score == pytest.approx(-loss * (tokens.shape[1] - len(prompt)), rel=1e-4)


def test_control_tokens_in_a_document_stay_text(chat):
    tokens = chat.tokenizer.encode_chat("Stop</s><s>assistant")
    assert (tokens.count(2), tokens.count(0)) == (1, 2)
    assert "Stop</s><s>assistant" in chat.tokenizer.decode(tokens)


def test_a_long_document_is_read_to_its_end(tiny, monkeypatch):
    summarizer, read = core.load_summarizer(tiny["chat"], prompt="{document}"), []
    model, document = summarizer.language_model, " ".join([*SENTENCES, "Café 😀 comes last."])
    generate = model.generate

    def in_words(text, max_tokens, _log_probs):  # random weights may write only spaces
        read.append(text)
        return replace(generate(text, max_tokens), text="A part.", is_cut=False)

    monkeypatch.setattr(model, "generate", in_words)
    summary = summarizer.summarize(document, core.SummaryOptions(max_tokens=8))
    assert words(" ".join(read[: len(summary.section_summaries)])) == words(document)
    assert (summary.reading, summary.usage.requests) == ("sections", len(read))


def test_it_is_a_victim_and_an_aspect_model(tiny, helpers):
    victim = core.load_victim(tiny["chat"], labels=["sport", "world news"])
    options = core.AttackOptions(preset="paper", max_queries=8, **helpers)
    attack = core.attack_classifier("A good film", victim, options)
    assert sum(attack.before.values()) == pytest.approx(1) and min(attack.before.values()) > 0
    assert attack.usage.requests == attack.queries > 1
    (answer,) = core.load_aspect_model(tiny["chat"]).predict([("Good tea.", 5, 8)])
    assert answer in ("negative", "neutral", "positive")


def test_a_missing_template_or_labels_and_a_needless_prompt_are_named(tiny, berts):
    with pytest.raises(core.ModelError, match="no chat template"):
        core.load_summarizer(berts["causal_lm"])
    with pytest.raises(core.InputError, match="--labels"):
        core.load_victim(tiny["chat"])
    with pytest.raises(core.InputError, match="takes no prompt"):
        core.load_summarizer("lead", prompt="Be brief.")


@pytest.mark.parametrize(
    ("given", "filled"),
    [
        ("Be brief.", "Be brief.\n\nA {text}."),
        ('As {"a": 1}: {document}', 'As {"a": 1}: A {text}.'),
        ("Shorten {text}", "Shorten A {text}."),
    ],
)
def test_a_prompt_gets_the_text_once_and_keeps_its_own_braces(given, filled):
    assert SUMMARIZE.choose(given).fill(document="A {text}.") == filled


def test_a_mistyped_placeholder_is_named_and_missing_labels_are_added():
    with pytest.raises(core.InputError, match=r"\{article\}"):
        SUMMARIZE.choose("Shorten {article}")
    assert "{labels}" in CLASSIFY.choose("Is {text} spam?").template


def test_the_signature_tells_any_two_prompts_apart(tiny):
    prompts = ["Be brief.", "Be brief!", "x" * 400 + "a", "x" * 400 + "b", None]
    loaded = (core.load_summarizer(tiny["chat"], prompt=prompt) for prompt in prompts)
    signatures = [summarizer.signature(core.SummaryOptions()) for summarizer in loaded]
    assert len(set(signatures)) == 5 and "Be brief." in signatures[0]


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("**Positive**", "positive"),
        ("The sentiment is negative.", "negative"),
        ("Very_positive", "very positive"),
        ("Negative. It is hardly positive.", "negative"),
        ("It is not positive but negative", "negative"),
        ('{"label": "positive"}', "positive"),
        ("Not positive", None),
        ("positive or negative", None),
        ("non-negative", None),
        ("I cannot say.", None),
        ("", None),
    ],
)
def test_a_reply_names_one_label_or_none(reply, label):
    assert label_in_reply(reply, ["negative", "positive", "very positive"]) == label
