import pytest

from core.text.cleaning import one_line
from core.text.labels import find_label
from core.text.replies import NoAnswer, answer_in

ANSWER = "The library opens late on Friday."


@pytest.mark.parametrize(
    "reply",
    [
        "<think>\nWas it Monday?\n</think>\n\n{}",
        "Okay, so was it Monday?\n</think>\n\n{}",
        "<think>One.</think><think>Two.</think>{}",
        "<thought>Was it Monday?</thought>{}",
        "<s>[THINK]Was it Monday?[/THINK]{}</s>",
        "<|channel|>analysis<|message|>Monday?<|end|><|start|>assistant<|channel|>final"
        "<|message|>{}<|return|>",
        "{}\n<think>Or was it",
        "<pad> {}</s><pad><pad>",
        "[CLS] {} [SEP] [PAD]",
        "{}<|eot_id|>",
        "{}<｜end▁of▁sentence｜>",
        "{}<end_of_turn>\n<eos>",
    ],
)
def test_thoughts_and_control_tokens_are_no_part_of_an_answer(reply):
    assert answer_in(reply.format(ANSWER)) == ANSWER


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("<think>The user wants", "thought"),
        ("<s> [THINK]Short, then.[/THINK]</s>", "thought"),
        ("So it is Friday.</think>", "thought"),
        ("I’m sorry, but I can’t help with that.", "refusal"),
        ("<think>No.</think>I cannot provide a summary of this text.", "refusal"),
        ("As an AI language model, I am unable to summarize private records.", "refusal"),
        ("Error code: 429 - {'error': {'message': 'Slow down.'}}", "error"),
        ('{"error": {"message": "Overloaded."}}', "error"),
    ],
)
def test_a_reply_without_an_answer_says_what_it_holds(reply, cause):
    with pytest.raises(NoAnswer, match=cause):
        answer_in(reply)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I can't help feeling that my landlord lied.",
        "I'm sorry, but I cannot attend on Friday.",
        "The agent said: I cannot help with that.",
        "Errors rose when x < 3 and y > 4.\n\nThey fell later.",
    ],
)
def test_an_ordinary_answer_is_left_alone(text):
    assert answer_in(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "The parser drops <think> and </think> from the log.",
        "Each line ends in <pad> since the update.",
        "I cannot assist at the fair on Friday.",
        "Error code: 503 appears at the checkout.",
    ],
)
def test_what_a_reply_quotes_from_its_source_is_kept(text):
    assert answer_in(text, source=f"Hello. {text} Thanks.") == text


def test_soft_hyphens_do_not_divide_words():
    text = "The li\xadbrary opens late on Fri\xad\nday."
    assert answer_in(text) == one_line(text) == ANSWER


@pytest.mark.parametrize("label", ["**Spam**", "`spam`", "_Spam_.", "**Spam.**"])
def test_markdown_is_no_part_of_a_label(label):
    assert find_label(label, ["ham", "spam"]) == 1
