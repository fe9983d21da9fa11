"""A victim that refuses one edited text loses that candidate, and not the row."""

import pytest

import core

TEXT = "The big ferry left Dover with many people. A good story about the storm came later."
ROWS = [{"text": TEXT, "label": "yes"}]


@pytest.fixture(params=["function", "endpoint"])
def attack(request, serve, helpers):
    """Attacks a victim that answers by `answer`, and refuses a text for which that is None."""

    def run(answer, task="classify", preset="typos"):
        if request.param == "function":
            victim = lambda texts: [answer(text).strip() for text in texts]  # noqa: E731
        else:
            refusal = 400, {"error": {"message": "Flagged.", "code": "content_filter"}}
            run.server, victim = serve(lambda prompt: answer(prompt) or refusal), "openai:m"
        labels = ["yes", "no"] if task == "classify" else []
        options = core.AttackOptions(preset=preset, top_k=6, **helpers)
        return core.attack_file(ROWS, victim=victim, task=task, labels=labels, options=options)

    return run


def refusing_one(answer):
    """Return `answer`, except that it refuses the first edited text that it meets."""
    refused = []

    def guarded(text):
        if TEXT not in text and not refused:
            refused.append(text)
        return None if text in refused else answer(text)

    return guarded


@pytest.mark.parametrize("preset", ["typos", "paper"])
@pytest.mark.parametrize("status", ["success", "failed"])
def test_a_classifiers_search_goes_on(attack, preset, status):
    answer = refusing_one(lambda t: "yes" if status == "failed" or "good story" in t else "no")
    report = attack(answer, preset=preset)
    (row,) = report.rows
    assert (row["status"] == "success", len(row["refusals"])) == (status == "success", 1)
    assert report.run.missing() == 0 and "refused 1 edited text," in report.notes[0]
    if hasattr(attack, "server"):
        assert row["queries"] == len(attack.server.requests)


def test_a_summarizers_search_goes_on(attack):
    answer = refusing_one(lambda text: "The big ferry left." if TEXT in text else "Nothing came.")
    (row,) = attack(answer, "summarize").rows
    assert (row["status"], len(row["refusals"])) == ("success", 1)


def test_a_victim_that_refuses_most_edits_has_not_held(attack):
    report = attack(lambda text: "yes" if TEXT in text else None)
    assert report.rows[0]["status"] == "failed" and "refused" in report.run.lost()[0].reason


def test_a_passing_fault_is_no_refusal(serve, helpers, monkeypatch):
    monkeypatch.setenv("SUMMLAB_RETRIES", "0")
    answer = refusing_one(lambda _: "yes")
    serve(lambda prompt: answer(prompt) or (500, {"error": "Busy."}))
    options = core.AttackOptions(preset="typos", **helpers)
    with pytest.raises(core.ModelError, match="answered 500"):
        core.attack_file(ROWS, victim="openai:m", labels=["yes", "no"], options=options)
