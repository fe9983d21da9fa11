import json
import math
import socket
import threading
from contextvars import ContextVar
from itertools import count

import pytest

import core
from core.data.journal import read_journal, unfinished_marker
from core.errors import Unreachable
from core.models.language_model import announcements
from core.models.names import resolve
from core.text.spans import words
from demo.cli import main
from tests.tiny_models import SENTENCES, document_in

KEY = "sk-test-0123456789abcdef"
ROWS = [{"text": f"Ticket {number} is about a late parcel."} for number in range(3)]


def error(status, message):
    return status, {"error": {"message": message}}


def summarize(text="The parcel is late.", **options):
    return core.load_summarizer("openai:m").summarize(text, core.SummaryOptions(**options))


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("openai:llama3:8b", ("llama3:8b", None)),
        ("openai:@cf/meta/m@https://example.test/v1/", ("@cf/meta/m", "https://example.test/v1")),
    ],
)
def test_a_name_gives_its_model_and_address(name, place):
    assert (resolve(name).location, resolve(name).url) == place


@pytest.mark.parametrize(
    "name",
    ["openai:", "openai:m@localhost:1", f"openai:m@http://a:{KEY}@b", f"openai:m@http://b?k={KEY}"],
)
def test_a_bad_name_is_refused_without_being_repeated(name):
    with pytest.raises(core.InputError) as caught:
        resolve(name)
    assert KEY not in str(caught.value)


def test_the_command_announces_its_requests_and_records_tokens(run, serve, write_rows):
    server = serve(lambda prompt: f"<think>Hm.</think> On {document_in(prompt).split()[1]}.")
    done = run(main, "summarize", write_rows(ROWS), "--model=openai:m")
    rows = list(map(json.loads, done.out.splitlines()))
    assert [row["prediction"] for row in rows] == ["On 0.", "On 1.", "On 2."]
    assert f"up to 3 requests to {server.url}" in done.err
    used = rows[0]["requests"], rows[0]["prompt_tokens"], rows[0]["completion_tokens"]
    assert used == (1, len(server.prompts[0].split()), 3) and rows[0]["seconds"] > 0
    assert server.requests[0]["temperature"] == 0


def test_requests_run_together_up_to_the_bound(serve, monkeypatch):
    monkeypatch.setenv("SUMMLAB_CONCURRENCY", "5")
    together, inside, most = threading.Barrier(5), set(), []

    def answer(prompt):
        inside.add(prompt)
        together.wait(60)  # breaks unless five are under way at once
        most.append(len(inside))
        together.wait(60)
        inside.remove(prompt)
        return document_in(prompt).split()[0]

    serve(answer)
    rows = core.summarize_file([{"text": str(n)} for n in range(20)], model="openai:m")
    assert ([row["prediction"] for row in rows], max(most)) == (list(map(str, range(20))), 5)


@pytest.mark.parametrize("status", [429, 500])
def test_a_passing_error_is_retried_and_announced(serve, caplog, status):
    answers = iter([error(status, "Busy."), "Fine."])
    serve(lambda _: next(answers))
    assert summarize().text == "Fine."
    (retry,) = (record for record in caplog.records if record.name == "core.announcements")
    assert f"answered {status}. Try 2 of 2" in retry.getMessage()


def test_a_retry_is_announced_in_the_context_of_its_caller(serve, monkeypatch):
    answers, job, seen = iter([error(500, "Busy."), "Fine."]), ContextVar("job"), []
    serve(lambda _: next(answers))
    monkeypatch.setattr(announcements, "warning", lambda *_: seen.append(job.get(None)))
    job.set("ours")
    assert (summarize().text, seen) == ("Fine.", ["ours"])


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@pytest.mark.parametrize("fault", ["500", "hang", "html"])
def test_a_lasting_fault_costs_one_row_and_a_rerun_asks_only_for_it(
    serve, monkeypatch, tmp_path, fault, suffix
):
    if fault == "hang":
        monkeypatch.setenv("SUMMLAB_TIMEOUT", "3")
        monkeypatch.setenv("SUMMLAB_RETRIES", "0")

    def answer(prompt):
        if "Ticket 1" not in prompt:
            return "Fine."
        server.closing.wait(60 * (fault == "hang"))
        return (200, "<html>") if fault == "html" else error(500, "Broken.")

    server, out = serve(answer), tmp_path / f"out{suffix}"
    rows = core.summarize_file(ROWS, out, model="openai:m")
    assert [row["prediction"] for row in rows] == ["Fine.", None, "Fine."]
    assert {"500": "Broken.", "hang": "no answer", "html": "did not answer"}[fault] in rows[1][
        "error"
    ]
    assert unfinished_marker(out).exists()
    server.answer, server.requests = lambda _: "Mended.", []
    rows = core.summarize_file(ROWS, out, model="openai:m")
    assert [row["prediction"] for row in rows] == ["Fine.", "Mended.", "Fine."]
    assert (len(server.requests), list(tmp_path.iterdir())) == (1, [out])


@pytest.mark.parametrize(
    ("status", "message", "exit_status"),
    [
        (401, "OPENAI_API_KEY", 2),
        (403, "OPENAI_API_KEY", 2),
        (404, "has no model m", 2),
        (500, "in a row", 3),
    ],
)
def test_a_server_that_cannot_work_ends_the_run_early(
    run, serve, write_rows, status, message, exit_status
):
    server = serve(lambda _: error(status, "No."))
    done = run(main, "summarize", write_rows(ROWS * 100), "--model=openai:m")
    assert (done.status, message in done.err, len(server.requests) < 200) == (
        exit_status,
        True,
        True,
    )


def test_no_server_gets_one_sentence(monkeypatch):
    monkeypatch.setenv("SUMMLAB_RETRIES", "0")
    with socket.socket() as closed, pytest.raises(Unreachable, match="is its server running"):
        closed.bind(("127.0.0.1", 0))  # ours, and never listening
        core.summarize_file(ROWS, model=f"openai:m@http://127.0.0.1:{closed.getsockname()[1]}/v1")


def test_stop_does_not_wait_for_a_hanging_server(serve):
    server = serve(lambda _: str(server.closing.wait()))
    with pytest.raises(core.Stopped):
        core.summarize_file(ROWS, model="openai:m", should_stop=lambda: bool(server.requests))


def test_a_key_goes_only_to_its_own_host(serve, monkeypatch):
    home, listed, other = serve(), serve(), serve()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("SUMMLAB_API_KEYS", f"{listed.url}=second=key")
    for server in (home, listed, other):
        core.load_summarizer(f"openai:m@{server.url}").summarize("A text.")
    sent = [str(server.requests[0]["headers"]) for server in (home, listed, other)]
    assert [KEY in headers for headers in sent] == [True, False, False]
    assert ["org-private" in headers for headers in sent] == [True, False, False]
    assert ["Bearer second=key" in headers for headers in sent] == [False, True, False]
    assert "authorization" not in sent[2].lower()


@pytest.mark.parametrize("status", [200, 400, 401, 404, 500])
def test_a_key_that_a_server_repeats_is_never_shown(run, serve, write_rows, monkeypatch, status):
    serve(lambda _: f"Hello {KEY}." if status == 200 else error(status, f"{'x' * 190} {KEY}"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY + "\n")
    done = run(main, "summarize", write_rows(ROWS), "--model=openai:m")
    assert done.status == {200: 0, 401: 2, 404: 2}.get(status, 3)
    assert KEY[:8] not in done.out + done.err


def test_a_finished_file_is_reused_only_on_the_users_word(serve, tmp_path):
    server, out = serve(), tmp_path / "out.jsonl"
    core.summarize_file(ROWS, out, model="openai:m", limit=2)
    with pytest.raises(core.InputError, match="may have changed"):
        core.summarize_file(ROWS, out, model="openai:m")
    core.summarize_file(ROWS, out, model="openai:m", resume=True)
    assert len(server.requests) == len(read_journal(out)) == 3


def test_parameters_that_a_server_refuses_are_dropped(serve):
    def answer(_prompt):
        for name in ("max_tokens", "temperature", "logprobs"):
            if name in server.requests[-1]:
                return error(400, f"Unsupported parameter: '{name}'.")
        return "good"

    server = serve(answer)
    assert core.load_victim("openai:m", labels=["good", "bad"]).predict("A.") == {
        "good": 1,
        "bad": 0,
    }
    assert server.requests[-1]["max_completion_tokens"] == 32


@pytest.mark.parametrize("server_limit", [math.inf, 1500])
def test_a_long_document_is_read_to_its_end(serve, monkeypatch, caplog, server_limit):
    monkeypatch.setenv("SUMMLAB_CONTEXT_TOKENS", "1024")
    monkeypatch.setenv("SUMMLAB_CONCURRENCY", "1")
    read, numbers = [], count()

    def answer(prompt):
        if len(prompt) > server_limit:
            return error(400, "This request exceeds the available context size.")
        read.append(prompt.removeprefix("Shorten: "))
        return f"Part {next(numbers)}."

    server, document = serve(answer), "\n".join([*SENTENCES * 2, "The key fact comes last."])
    summary = core.load_summarizer("openai:m", prompt="Shorten: {document}").summarize(document)
    assert (summary.reading, read[-1]) == ("sections", "\n\n".join(summary.section_summaries))
    assert words(" ".join(read[-1 - len(summary.section_summaries) : -1])) == words(document)
    assert "\n" in read[0] and max(map(len, server.prompts)) < 3 * 1024
    assert server_limit < math.inf or len(read) <= int(caplog.text.split("up to ")[1].split()[0])


def test_log_probabilities_grade_a_verdict(serve):
    options = [("Pos", 0.6), (" positive", 0.15), ("neg", 0.2), ("The", 0.05)]
    tokens = [{"token": token, "logprob": math.log(share)} for token, share in options]
    logprobs = {"content": [{**tokens[0], "top_logprobs": tokens}]}
    serve(lambda _: {"message": {"content": "Positive."}, "logprobs": logprobs})
    found = core.load_victim("openai:m", labels=["negative", "positive"]).predict("A film.")
    assert found == pytest.approx({"negative": 0.2 / 0.95, "positive": 0.75 / 0.95})
