"""Every job, against an OpenAI-compatible server that someone else wrote."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import summlab
from core.text.spans import words

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
NOTICE = (
    "The town library will close for two weeks in March, because its roof leaks. "
    "Books can be returned at the post office. No fines will be charged."
)


@pytest.fixture
def served(monkeypatch):
    monkeypatch.setenv("SUMMLAB_TIMEOUT", "600")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", "--host=127.0.0.1"]
    with subprocess.Popen(
        [*command, f"--port={port}", "--device=cpu", "--dtype=float32"]
    ) as server:
        try:
            while server.poll() is None and not is_listening(port):
                time.sleep(0.2)
            yield f"openai:{MODEL}@http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.real_model
def test_every_job_runs_on_a_real_server(served, helpers):
    # The limit cuts the second sentence, so the server is asked again to see if that was a thought.
    options = summlab.SummaryOptions(max_tokens=22)
    local = summlab.load_summarizer(MODEL, precision="fp32").summarize(NOTICE, options)
    (row,) = summlab.summarize_file([{"text": NOTICE}], model=served, options=options)
    assert (row["prediction"], row["ending"], row["requests"]) == (local.text, "trimmed", 2)
    assert row["prompt_tokens"] == 2 * local.usage.prompt_tokens and "library" in words(local.text)

    victim = summlab.load_victim(served, labels=["negative", "positive"])
    budget = summlab.AttackOptions(preset="paper", max_queries=3, **helpers)
    attack = summlab.attack_classifier("A bad story and an awful film.", victim, budget)
    assert attack.before == {"negative": 1, "positive": 0}
    assert attack.usage.requests == attack.queries > 1

    probes = [{"sentence": "The tea was awful.", "term": "tea", "polarity": "negative"}]
    assert summlab.score_probes(probes, model=served).rows[0]["prediction"] == "negative"

    judged = summlab.ScoreOptions(faithfulness_model=served)
    (sentence,) = summlab.check_faithfulness("The library will shut.", NOTICE, judged).sentences
    assert sentence.support == 1
