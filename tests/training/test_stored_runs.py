"""Folders that an earlier release began, and folders that another run is writing."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import core
from core.data.journal import read_journal, write_journal
from core.runs.store import locked
from core.text.spans import Span
from tests.release import record
from training.cli import main
from training.run_folder import RunFolder
from training.substitutes.rows import RatedWord


@pytest.fixture
def files(tmp_path, monkeypatch):
    archive = Path(record.__file__).parent / "20fe305/files.tar.xz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def begun(path, examples="", **settings):
    """A format 1 run with one checkpoint."""
    for name in ("checkpoint-1", "best"):
        (path / name).mkdir()
    digest = hashlib.sha256(examples.encode()).hexdigest()[:16]
    (path / "run.json").write_text(json.dumps({"format": 1, **settings, "examples": digest}))
    return RunFolder(path)


def test_a_run_that_had_mams_resumes_with_it_as_unprobed(tmp_path):
    folder = begun(tmp_path, mams="a.json", unprobed=["b.json"])
    folder.claim({"unprobed": ["a.json", "b.json"]}, [])
    assert folder.checkpoint() and json.loads((tmp_path / "run.json").read_text())["format"] == 2


def test_a_judges_run_resumes(tmp_path):
    then = "Target(text='a cat', word=Span(start=2, end=5), shares={'pet': 1}, is_rated=True)"
    folder = begun(tmp_path, then)
    folder.claim({}, [ascii(RatedWord("a cat", Span(2, 5), {"pet": 1}, True))])
    assert folder.checkpoint()


@pytest.mark.parametrize(
    ("stored", "starts_again"),
    [
        ({"adversarial": None, "validation_data": "held.csv"}, True),
        ({"candidates": 2, "validation_data": "hf:some/news:test"}, True),
        ({"dialogues": 70}, True),
        ({"adversarial": None, "validation_data": None}, False),
        ({"candidates": 2, "validation_data": "hf:some/news:test", "sample_hub_data": True}, False),
    ],
)
def test_only_a_changed_method_starts_again(tmp_path, caplog, stored, starts_again):
    folder = begun(tmp_path, "old rows", **stored)
    if starts_again:
        folder.claim({}, ["new rows"])
        assert folder.checkpoint() is None and "starts again" in caplog.text
        assert {path.name for path in tmp_path.glob("earlier/*")} == {"best", "checkpoint-1"}
    else:
        with pytest.raises(core.InputError, match="has examples"):
            folder.claim({}, ["new rows"])


def test_a_studys_summaries_and_set_aside_cells_outlive_the_new_revisions(run, files):
    header, *cells = read_journal(Path("study/results.jsonl"))
    write_journal(Path("study/results.jsonl"), [header, *cells[:-2]])
    write_journal(Path("study/superseded.jsonl"), cells[-2:-1])
    assert "6 of 12 cells are done" in run(main, *record.RUNS["study"].split()).err
    assert len(list(Path("study/outputs/theirs").iterdir())) == 2
    assert read_journal(Path("study/results.jsonl"))[0]["summlab_study"] == 2


def test_a_results_file_alone_is_enough_but_not_for_other_weights(run, files):
    shutil.rmtree("study/outputs")
    weights = Path("writer/model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    done = run(main, *record.RUNS["study"].split(), "--system=references")
    assert "5 of 12 cells are done" in done.err and "2 cells are of other settings" in done.err


@pytest.mark.parametrize(
    ("name", "held"),
    [(name, name) for name in ("candidates", "run", "classifier", "absa")]
    + [("study", "study/one.cells")],
)
def test_a_folder_has_one_writer(run, files, name, held):
    with locked(Path(held)):
        done = run(main, *record.RUNS[name].split())
    assert (done.status, "Another run is writing" in done.err) == (2, True)


def test_runs_on_other_training_sets_share_a_study(run, files):
    with locked(Path("study/one.cells")):
        done = run(main, *record.RUNS["study"].split(), "--train-on=two", "--system=lead")
    assert done.status == 0 and all(map(all, core.load_study("study").matrix("lead").cells))
