"""Programs and files of each release keep working. `record.py` wrote the folders beside this."""

import json
import shutil
from pathlib import Path

import pytest

import core
from core.data.journal import read_journal
from demo.cli import main
from tests.release import record
from training.absa.rows import AspectSettings
from training.classifier.rows import ClassifierSettings
from training.cli import main as train

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.json"))
# What a default chooses may improve, as long as the argument stays optional.
SHIPPED_DEFAULTS = ("faithfulness_model", "--faithfulness-model", "batch_size", "--batch-size")
# CHANGELOG.md gives the upgrade step for each of these.
NEW_DEFAULTS = {
    "guarded": "everyday",
    "'guarded'": "'everyday'",
    "simmcs": "auto",
    "'simmcs'": "'auto'",
}
REMOVED = (
    "AttackOptions.guarded",
    "SummaryOptions.signature",
    "Scores.against",
    "--mams",
    "AspectModel.stream",
)
# The manual says to get these from a function, so only their attributes are promised.
RESULTS = (
    "Scores",
    "Comparison",
    "AttackReport",
    "ProbeReport",
    "ClassifierAttack",
    "SummarizerAttack",
)
# Their settings fill in some defaults once `--kind` is known. The usual kind keeps the old ones.
BY_KIND = {"summlab-train classifier": ClassifierSettings, "summlab-train absa": AspectSettings}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def files(release, tmp_path, monkeypatch):
    shutil.unpack_archive(release / "files.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def promised(release, part):
    entries = json.loads((release / "interface.json").read_text()).items()
    return {key.partition(" ")[2]: value for key, value in entries if key.startswith(f"{part} ")}


def test_public_names_take_the_same_arguments(release):
    today = record.public_names()
    for name, parameters in promised(release, "names").items():
        if name in (*REMOVED, *RESULTS):
            assert (name in today) == (name in RESULTS)
            continue
        now = {parameter[0]: parameter for parameter in today[name]}
        for position, (word, kind, default) in enumerate(parameters):
            default = NEW_DEFAULTS.get(default, default)
            assert now[word][1] == kind, (name, word)
            assert default in ("required", now[word][2]) or word in SHIPPED_DEFAULTS, (name, word)
            assert kind == "KEYWORD_ONLY" or today[name][position][0] == word, (name, word)
        added = now.keys() - {parameter[0] for parameter in parameters}
        assert not [word for word in added if now[word][2] == "required"], name


def test_commands_take_the_same_flags(release):
    today = record.flags()
    for command, flags in promised(release, "flags").items():
        for flag, default in flags.items():
            if flag in REMOVED:
                continue
            now = today[command][flag]
            if flag != "--variant":  # SimMCS is also a way to train, and still the usual one.
                default = NEW_DEFAULTS.get(default, default)
            if not now and default and command in BY_KIND and flag in ("--epochs", "--model"):
                now = str(getattr(BY_KIND[command](), flag[2:]))
            assert default in ("required", now) or flag in SHIPPED_DEFAULTS, (command, flag)
        assert "required" not in [today[command][flag] for flag in today[command].keys() - flags]


def test_endpoints_take_the_same_arguments(release):
    today = record.endpoints()
    endpoints = promised(release, "endpoints")
    assert len(endpoints) == 4
    for name, parameters in endpoints.items():
        expected = [[word, NEW_DEFAULTS.get(default, default)] for word, default in parameters]
        assert today[name][: len(parameters)] == expected
        assert all(default is not None for _, default in today[name][len(parameters) :])


@pytest.mark.parametrize("name", record.RESULTS)
def test_an_unfinished_result_resumes(run, release, files, name):
    whole = read_journal(Path("finished", name).with_suffix(".jsonl"))
    done = run(main, *record.RESULTS[name].split(), f"--out=unfinished/{name}")
    if (release.name, name) == ("41d539c", "writer.jsonl"):  # It read long texts another way.
        assert (done.status, "so the run starts again" in done.err) == (0, True)
        assert read_journal(Path("unfinished/writer.previous.jsonl")) == whole[:-1]
        return
    assert (done.status, f"{len(whole) - 1} rows are already" in done.err) == (0, True)
    assert [path.name for path in Path("unfinished").glob(f"{name}*")] == [name]
    if name.endswith(".jsonl"):
        *kept, last = read_journal(Path("unfinished", name))
        assert last["input_digest"] == whole[-1]["input_digest"]
        assert last.keys() >= whole[-1].keys()
        for new, old in zip(kept, whole[:-1], strict=True):
            assert new.items() >= {**old, "format": 2, "settings": last["settings"]}.items()


def test_finished_results_open(run, files):
    scores = [core.score_file(f"finished/lead.{kind}") for kind in ("jsonl", "csv", "xlsx")]
    assert scores[0].means["rouge1"].n == 8 and scores[0] == scores[1] == scores[2]
    assert core.replay_attacks("finished/attacks.jsonl", "victim")["clean_accuracy"].n == 12
    assert core.score_probes("finished/verdicts.jsonl", predictions="prediction").ars.n == 2


def test_candidates_and_a_summarizers_run_resume(run, files):
    assert "(1 new)" in run(train, *record.RUNS["candidates"].split()).err  # the held-out row
    assert core.load_summarizer("run").summarize("It rained all day. " * 9).reading == "whole"
    done = run(train, *record.RUNS["run"].split())
    assert (done.status, "Resuming after step 1 of 3" in done.err) == (0, True)
    assert "(0 new)" in done.err


@pytest.mark.parametrize("name", ["classifier", "absa"])
def test_a_classifiers_run_resumes(run, files, name):
    first = json.loads(Path(name, "checkpoint-2/history.json").read_text())
    assert run(train, *record.RUNS[name].split()).status == 0
    history = json.loads(Path(name, "checkpoint-4/history.json").read_text())
    assert history["steps"][:2] == first["steps"]
    assert history["validations"][:1] == first["validations"]
    assert core.load_aspect_model(name).predict([("a good film", 7, 11)])


def test_a_study_and_its_extractor_open_and_resume(run, files):
    before = core.load_study("study").matrix("extractor").cells
    (folder,) = Path("study/models/extractor").iterdir()
    assert core.load_summarizer(folder).summarize("It rained.").text == "It rained."
    assert "7 of 12 cells are done" in run(train, *record.RUNS["study"].split()).err
    after = core.load_study("study").matrix("extractor").cells
    assert after[0] == before[0] and before[1] == [None, None] != after[1]


@pytest.fixture
def comparisons(tmp_path, monkeypatch):
    """41d539c had no comparisons."""
    shutil.unpack_archive(Path(__file__).parent / "20fe305/files.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_a_comparison_opens_whole_with_its_vote(run, comparisons):
    stored, found = (
        json.loads(Path("comparison/comparison.json").read_text()),
        core.load_comparison("comparison"),
    )
    for system, name in stored["files"].items():
        for old, new in zip(
            read_journal(Path("comparison", name)), found.rows[system], strict=True
        ):
            assert new.items() >= {**old, "format": 2}.items()
        for measure, mean in stored["systems"][system].items():
            assert (found.means[system][measure].mean, found.means[system][measure].n) == (
                mean["mean"],
                mean["n"],
            )
    assert any("writer beat lead-1 1 time" in finding for finding in found.findings)
    again = core.load_comparison("comparison", votes="vote.jsonl")  # This writes it in format 2.
    assert core.load_comparison("comparison").to_dict() == again.to_dict() == found.to_dict()


def test_a_stopped_comparison_resumes(run, comparisons):
    before = read_journal(Path("stopped/work/writer.jsonl"))
    done = run(main, *record.COMPARE.split(), "--out=stopped")
    assert (done.status, "starts again" in done.err) == (0, False)
    rows = core.load_comparison("stopped").rows["writer"]
    assert len(rows) == 8 > len(before) > 0
    assert [row["seconds"] for row in rows[: len(before)]] == [row["seconds"] for row in before]


def test_stored_figures_serve_as_baselines(run, comparisons):
    gate = ("--require=change.rouge1==0", "--baseline")
    assert run(main, *record.COMPARE.split(), *gate, "comparison").status == 0
    assert run(main, "score", "finished/lead.jsonl", *gate, "figures.json").status == 0
    other = record.COMPARE.replace("articles", "more").split()
    assert "other texts" in run(main, *other, *gate, "comparison").err
    assert (
        "accents:split"
        in run(main, "score", "finished/lead.jsonl", "--rouge-accents", *gate, "figures.json").err
    )


def test_a_stored_score_by_the_judge_that_mended_is_shown_but_never_gated(run, comparisons):
    found = core.load_comparison("mended")
    assert found.to_dict()["systems"]["writer"]["any_unsupported"]["self_judged"]
    assert not any(
        "for writer" in finding and "unsupported" in finding for finding in found.findings
    )
    assert run(main, "compare", "mended", "--require=writer.any_unsupported<=100").status == 3
    assert run(main, "compare", "mended", "--require=lead-1.any_unsupported<=100").status == 0


def test_an_unfinished_run_of_a_changed_method_starts_again_and_says_so(run, files):
    line = record.RESULTS["attacks.jsonl"].replace("--preset=paper", "--preset=typos")
    done = run(main, *line.split(), "--out=unfinished/attacks.jsonl")
    assert done.status == 0 and "so the run starts again" in done.err
    assert len(read_journal(Path("unfinished/attacks.previous.jsonl"))) == 11
