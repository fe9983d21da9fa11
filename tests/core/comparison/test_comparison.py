import json
import shlex

import pandas as pd
import pytest

import core
from core.data.journal import read_journal
from core.report.slices import run_slices
from core.runs.summaries import summary_digest
from tests.tiny_models import invented_rows

PLAIN = {"metrics": "rouge,novelty"}


@pytest.fixture
def source(write_rows):
    rows = [
        {**row, "mine": row["summary"], "desk": "ab"[n % 2]}
        for n, row in enumerate(invented_rows(12))
    ]
    return write_rows(rows)


def test_means_and_gaps_are_those_of_score_and_compare(source, tmp_path):
    out = tmp_path / "out"
    found = core.compare_systems(source, out, models=["lead-2"], predictions="mine", **PLAIN)
    scores = {name: core.score_file(out / f"{name}.jsonl") for name in ("lead-2", "mine")}
    assert found.means["mine"]["rouge1"].mean == 100
    assert found.means["lead-2"]["rouge2"] == scores["lead-2"].means["rouge2"]
    gap = core.compare(scores["lead-2"], scores["mine"]).means["rouge1"]
    assert found.difference("lead-2", "mine") == gap
    assert found.difference("mine", "lead-2").low == -gap.high
    assert found.findings[0].startswith("mine is ahead on ROUGE-1: 100.0 for mine and 61.1")
    assert list(found.to_pandas()["system"]) == ["lead-2"] * 12 + ["mine"] * 12
    assert run_slices(found.run)["desk"] == {"a": [0, 2, 4, 6, 8, 10], "b": [1, 3, 5, 7, 9, 11]}
    assert core.load_comparison(out).to_dict() == found.to_dict()


def test_failing_models_leave_the_others(source):
    def broken(_documents):
        raise ConnectionError("no route")

    found = core.compare_systems(source, models=["./nowhere", broken, "lead"], **PLAIN)
    assert list(found.rows) == ["lead"]
    assert "ConnectionError: no route" in found.failures["broken"]
    assert found.findings[0].startswith("./nowhere failed")
    with pytest.raises(core.ModelError, match="No system could be run"):
        core.compare_systems(source, models=[broken], **PLAIN)


def test_a_stopped_run_resumes_and_a_finished_function_runs_again(source, tmp_path):
    asked, seen = [], []

    def model(word):
        return lambda documents: [asked.append(word) or f"{word}." for _ in documents]

    def run(first="one", **settings):
        models = {"first": model(first), "second": model("two")}
        return core.compare_systems(source, tmp_path, models=models, **PLAIN, **settings)

    with pytest.raises(core.Stopped):
        run(on_row=lambda row, _: seen.append(row), should_stop=lambda: len(seen) >= 16)
    assert not (tmp_path / "report.html").exists()
    assert len(run().rows["second"]) == 12
    assert (asked.count("one"), asked.count("two")) == (12, 12)
    assert {row["prediction"] for row in run("new").rows["first"]} == {"new."}
    assert {row["prediction"] for row in read_journal(tmp_path / "first.jsonl")} == {"new."}


def test_a_summary_is_scored_once_and_other_metrics_score_it_again(source, tmp_path, monkeypatch):
    first = core.compare_systems(source, tmp_path, models="lead", metrics="rouge")
    with monkeypatch.context() as patch:
        patch.setattr("core.metrics.scoring.Scorer.row", None)
        again = core.compare_systems(source, tmp_path, models=["lead", "lead-3"], metrics="rouge")
    assert again.means["lead-3"]["rouge1"] == first.means["lead"]["rouge1"]
    assert "novel2" in core.compare_systems(source, tmp_path, models="lead", **PLAIN).means["lead"]


def test_a_column_called_summary_can_be_a_system_and_references_are_optional():
    rows = [{"text": "Ana has goats. Bo has none.", "summary": "Ana has cows.", "b": None}] * 2
    rows[1] = {**rows[1], "b": "Bo has none."}
    found = core.compare_systems(
        pd.DataFrame(rows), predictions=["summary", "b"], metrics="novelty"
    )
    assert found.means["summary"]["novel1"].mean == pytest.approx(100 / 3)
    assert found.rows["b"][0]["error"] == "The summary is missing."
    assert found.findings[0] == (
        "From b there is no result for 1 of 2 rows. Row 1: The summary is missing."
    )
    assert "too few rows" in found.findings[1] and "no references" in found.findings[2]


def test_each_prompt_is_a_system_and_names_become_safe_files(source, serve, tmp_path):
    server, out = serve(lambda prompt: f"{prompt.split()[0]}."), tmp_path / "out"
    name, prompts = f"openai:a/b@{server.url}", ["Short {document}", "Long {document}"]
    found = core.compare_systems(source, out, models=[name, "lead"], prompts=prompts, **PLAIN)
    assert list(found.rows) == [f"{name} (prompt 1)", f"{name} (prompt 2)", "lead"]
    assert [rows[0]["prediction"] for rows in found.rows.values()][:2] == ["Short.", "Long."]
    assert len(list(out.glob("*.jsonl"))) == 3
    assert core.load_comparison(out).rows == found.rows
    with pytest.raises(core.InputError, match="No model here takes a prompt"):
        core.compare_systems(source, models="lead", prompts=prompts, **PLAIN)


def test_the_default_checks_faithfulness(source, berts):
    options = core.ScoreOptions(faithfulness_model=berts["disagrees"])
    found = core.compare_systems(source, models="lead-1", score_options=options, limit=2)
    assert {"rouge1", "novel2", "faithfulness", "seconds", "words"} <= found.means["lead-1"].keys()


def test_no_file_of_the_users_is_replaced(source, tmp_path):
    (tmp_path / "report.html").write_text("Mine.")
    with pytest.raises(core.InputError, match=r"report\.html exists"):
        core.compare_systems(source, tmp_path, models="lead", **PLAIN)
    with pytest.raises(core.InputError, match="is also the input"):
        core.compare_systems(source, tmp_path, models={"rows": "lead"}, overwrite=True, **PLAIN)
    assert (tmp_path / "report.html").read_text() == "Mine."


def test_a_damaged_folder_names_its_fault(source, tmp_path):
    core.compare_systems(source, out := tmp_path / "out", models="lead", **PLAIN)
    (out / "lead.jsonl").unlink()
    with pytest.raises(core.InputError, match=r"lead\.jsonl is missing"):
        core.load_comparison(out)
    (out / "comparison.json").write_text('{"format": 3}')
    with pytest.raises(core.InputError, match="needs a newer SummLab"):
        core.load_comparison(out)
    with pytest.raises(core.InputError, match="no finished comparison"):
        core.load_comparison(tmp_path)


def test_votes_are_kept_counted_once_and_tied_to_their_summaries(source, write_rows, tmp_path):
    out = tmp_path / "out"
    rows = core.compare_systems(source, out, models="lead", predictions="mine", **PLAIN).rows
    votes = [
        {
            "format": 1, "id": f"r{n}", "winner": "lead" if n else None,
            "summaries": {system: summary_digest(rows[system][n]) for system in rows},
        }
        for n in range(12)
    ]  # fmt: skip
    stale = {**votes[1], "summaries": {"lead": "0", "mine": "0"}}
    file = write_rows([*votes, stale], "votes.jsonl")
    core.load_comparison(out, votes=[file, file])
    found = core.compare_systems(source, out, models="lead", predictions="mine", **PLAIN)
    assert found.findings[1] == (
        "In blind votes, lead beat mine 11 times, lost 0 and drew 1. With 100.0% [74.1, 100.0] of "
        "the wins, lead is preferred."
    )
    assert found.notes == ["1 vote on other summaries than these is not counted."]
    with pytest.raises(core.InputError, match=r"Row 1 of rows\.jsonl is not a vote"):
        core.load_comparison(out, votes=source)


def test_the_stored_command_repeats_the_comparison(source, tmp_path, run):
    from demo.cli import main

    found = core.compare_systems(
        source, out := tmp_path / "an out", models=["lead-2"], predictions="mine", limit=11,
        metrics=["rouge"], options=core.SummaryOptions(max_tokens=9), columns={"id": "desk"},
        score_options=core.ScoreOptions(seed=3, rouge_accents=True),
    )  # fmt: skip
    command = json.loads((out / "comparison.json").read_text())["command"]
    done = run(main, *shlex.split(command)[1:], "--json")
    assert json.loads(done.out) == found.to_dict()


def test_only_a_changed_system_runs_again_and_a_narrower_run_warns(source, tmp_path, caplog):
    def run(**models):
        return core.compare_systems(source, tmp_path, models=models, **PLAIN).rows

    first, second = run(a="lead-1", b="lead-2"), run(a="lead-1", b="lead-3")
    assert first["a"] == second["a"] and first["b"] != second["b"]
    old = read_journal(tmp_path / "work" / "b.previous.jsonl")
    assert [row["prediction"] for row in old] == [row["prediction"] for row in first["b"]]
    run(a="lead-1")
    assert "replaces a report on a, b, over 12 rows" in caplog.text


def test_a_sample_is_seeded_and_keeps_rows_whole(source):
    def ids(seed):
        options = core.ScoreOptions(seed=seed)
        found = core.compare_systems(
            source, predictions="mine", sample=4, score_options=options, **PLAIN
        )
        assert found.means["mine"]["rouge1"].mean == 100
        return [row["id"] for row in found.rows["mine"]]

    assert len(ids(0)) == 4 and ids(0) == ids(0) != ids(1)


def test_a_refused_comparison_changes_nothing_on_disk(source, serve, tmp_path):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}

    serve(lambda _: "It rains.")
    out, models = tmp_path / "out", {"a": lambda texts: texts, "b": "lead-1", "c": "openai:m"}
    core.compare_systems(source, out, models=models, **PLAIN)
    before, others = files(), [{"text": "Another text. It is new."}]
    with pytest.raises(core.InputError, match="may have changed since"):
        core.compare_systems(source, out, models=models, metrics="rouge", repeats=2)
    with pytest.raises(core.InputError, match="other input"):
        core.compare_systems(others, out, models={"b": "lead-1"}, metrics="novelty")
    stranger = core.compare_systems(others, models="lead", metrics="novelty")
    assert files() == before
    before[out / "report.html"] = b"Saving would replace this."
    (out / "report.html").write_bytes(before[out / "report.html"])
    with pytest.raises(core.InputError, match="baseline has none"):
        core.load_comparison(out, corrections=[], baseline=stranger)
    assert files() == before
