"""Replies that are no answer, in the forms in which each service sends them."""

import pytest

import core
from core.errors import Unreachable
from core.models.language_model import RequestFailed
from tests.tiny_models import SENTENCES, document_in

ROWS = [{"text": f"Ticket {number} is about a late parcel."} for number in range(3)]
THOUGHT = "Okay, so I need to decide whether the review is bad. " * 40


def completion(content, finish_reason="stop", **usage):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": usage}


def error(status, message, **details):
    return status, {"error": {"message": message, **details}}


def verdict():
    return core.load_victim("openai:m", labels=["good", "bad"]).predict("A film.")


@pytest.mark.parametrize(
    ("cut", "whole"),
    [
        (completion(THOUGHT, "length"), f"{THOUGHT}</think>Good."),
        (completion(f"[THINK]{THOUGHT}", "length"), f"[THINK]{THOUGHT}[/THINK]Good."),
        (completion("Bad", "length"), "Good."),
        (completion(None, "length"), "Good."),
        (completion("", completion_tokens_details={"reasoning_tokens": 250}), "Good."),
        (completion(THOUGHT, "length", completion_tokens_details={"reasoning_tokens": 9}), "Good."),
        (completion(THOUGHT, "length", prompt_tokens=9, total_tokens=99), "Good."),
        (error(400, "Could not finish: max_tokens or model output limit was reached."), "Good."),
    ],
)
def test_a_reply_that_a_thought_has_cut_is_asked_for_again_with_room(serve, cut, whole):
    server = serve(lambda _: whole if server.requests[-1]["max_tokens"] > 2000 else cut)
    first, second = core.load_summarizer("openai:m").summarize("A text."), verdict()
    assert (first.text, first.usage.requests, second) == ("Good.", 2, {"good": 1, "bad": 0})


def test_a_model_that_thinks_gets_its_room_at_once_and_as_much_as_fits(serve):
    def answer(_prompt):
        if (limit := server.requests[-1]["max_tokens"]) > 2000:
            return error(400, "'max_tokens' is too large: the maximum context length is 2048.")
        return "Hm.</think>Done." if limit > 1000 else completion(THOUGHT, "length")

    server, summarizer = serve(answer), core.load_summarizer("openai:m")
    summaries = [summarizer.summarize("A text.") for _ in range(2)]
    assert [(s.text, s.usage.requests) for s in summaries] == [("Done.", 2), ("Done.", 1)]


def test_a_wordy_summary_keeps_to_its_limit_and_loses_its_unfinished_sentence(serve):
    whole, cut = "It is late. It was sent on Monday.", completion("It is late. It was", "length")
    server = serve(lambda _: whole if server.requests[-1]["max_tokens"] > 6 else cut)
    summarizer, options = core.load_summarizer("openai:m"), core.SummaryOptions(max_tokens=6)
    summaries = [summarizer.summarize("A text.", options) for _ in range(2)]
    assert {(s.text, s.ending) for s in summaries} == {("It is late.", "trimmed")}
    assert [s.usage.requests for s in summaries] == [2, 1]


@pytest.mark.parametrize(
    ("reply", "words", "retry"),
    [
        (completion(THOUGHT, "length"), "reached the limit", True),
        (completion(""), "replied with nothing", True),
        (completion("<think>Hm.</think>"), "a thought", False),
        (completion("I'm sorry, but I can't assist with that."), "can't assist", False),
        ({"message": {"content": None, "refusal": "Not this one."}}, "Not this one.", False),
        ({"finish_reason": "content_filter: RECITATION"}, "RECITATION", False),
        (completion("It is bad", "SAFETY"), "SAFETY", False),
        (completion("It is bad", "error"), "broke off", True),
        (
            {"message": {"content": "It is bad"}, "error": {"code": 502, "message": "It fell."}},
            "It fell.",
            True,
        ),
        (error(200, "Provider is down.", code=503), "Provider is down.", True),
        (error(403, "Your input was flagged.", metadata={"reasons": ["x"]}), "flagged", False),
        ((429, [{"error": {"message": "Too many tokens a minute."}}]), "429: Too many", True),
    ],
)
def test_a_reply_without_an_answer_fails_its_own_row(serve, reply, words, retry):
    server = serve(lambda prompt: reply if "Ticket 0" in prompt else "Fine.")
    with pytest.raises(RequestFailed, match=words) as caught:
        core.load_summarizer("openai:m").summarize(ROWS[0]["text"])
    assert caught.value.retry == retry
    server.answer = lambda _: reply
    with pytest.raises(RequestFailed, match=words):
        verdict()


def test_a_flagged_row_is_lost_and_the_others_go_on(serve):
    flagged = error(403, "This model requires moderation, and your input was flagged.")
    serve(lambda prompt: flagged if "Ticket 0" in prompt else "Fine.")
    rows = core.summarize_file(ROWS, model="openai:m")
    assert [row["prediction"] for row in rows] == [None, "Fine.", "Fine."]


@pytest.mark.parametrize(
    "spent", [error(402, "No funds."), error(429, "No funds.", code="insufficient_quota")]
)
def test_a_spent_account_stops_the_run_where_it_can_resume(serve, monkeypatch, tmp_path, spent):
    monkeypatch.setenv("SUMMLAB_CONCURRENCY", "1")
    server = serve(lambda prompt: "Paid." if "Ticket 0" in prompt else spent)
    with pytest.raises(Unreachable, match="No funds"):
        core.summarize_file(ROWS, tmp_path / "out.jsonl", model="openai:m")
    server.answer = lambda _: "Later."
    rows = core.summarize_file(ROWS, tmp_path / "out.jsonl", model="openai:m", resume=True)
    assert [row["prediction"] for row in rows] == ["Paid.", "Later.", "Later."]


def test_a_wordy_classifier_is_cut_only_once(serve):
    cut = completion(
        "It is not good to rush, so let me first go through every word of it", "length"
    )
    server = serve(lambda _: "Bad, as I see it." if server.requests[-1]["max_tokens"] > 99 else cut)
    victim = core.load_victim("openai:m", labels=["good", "bad"])
    assert [victim.predict(text)["bad"] for text in ("One.", "Two.")] == [1, 1]
    assert len(server.requests) == 3


def test_a_wrong_key_that_gets_status_400_ends_the_run(serve):
    serve(lambda _: (400, [{"error": {"message": "API key not valid."}}]))
    with pytest.raises(core.ModelError, match="check its key") as caught:
        verdict()
    assert type(caught.value) is core.ModelError


def test_labels_are_read_from_text_where_log_probabilities_are_refused(serve):
    refusal = 400, [{"error": {"message": "Logprobs is not enabled for this model"}}]
    server = serve(lambda _: refusal if "logprobs" in server.requests[-1] else "**Bad**")
    assert verdict() == {"good": 0, "bad": 1}


def test_a_model_that_refuses_to_be_greedy_is_signed_as_sampling(serve):
    refusal = error(400, "Unsupported value: 'temperature' does not support 0.")
    server = serve(lambda _: refusal if "temperature" in server.requests[-1] else "Fine.")
    summarizer = core.load_summarizer("openai:m")
    assert not summarizer.language_model.samples
    assert "sampled" in summarizer.summarize("A text.").signature.fields
    assert summarizer.language_model.samples
    rows = core.summarize_file(ROWS, model="openai:m")
    assert [row["sampled_replies"] for row in rows] == [1, 1, 1]


def report_of(words):
    return " ".join((" ".join(SENTENCES).split() * 30)[:words]) + " The key fact comes last."


@pytest.mark.parametrize("counted", [2048, 2300])
def test_a_long_text_goes_whole_to_a_server_that_takes_it(serve, counted):
    document = report_of(1800)
    server = serve(lambda p: completion("Fine.", prompt_tokens=counted + p.count(" .")))
    assert core.load_summarizer("openai:m").summarize(document).reading == "whole"
    assert document_in(server.prompts[0]) == document


@pytest.mark.parametrize(("words", "context"), [(1800, 2048), (9000, 2050), (4000, 1234)])
def test_a_server_that_cuts_a_prompt_in_silence_gets_sections(serve, words, context):
    def answer(prompt):
        tokens = len(prompt.split()) * 4 // 3
        text = "Whole." if tokens <= context and "Cut." not in prompt else "Cut."
        return completion(text, prompt_tokens=min(tokens, context))

    serve(answer)
    summary = core.load_summarizer("openai:m").summarize(report_of(words))
    assert (summary.reading, summary.text) == ("sections", "Whole.")
