"""Resuming, stopping and saving, which all the file functions share."""

import json
import shutil
import subprocess
import sys

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import core
from core.data.export import export_rows, read_export
from core.data.journal import read_journal, unfinished_marker
from core.data.records import read_records
from core.models.loading import revision
from demo.cli import main
from tests.tiny_models import SENTENCES, invented_rows

SUFFIXES = [".jsonl", ".csv", ".tsv", ".xlsx"]
PROBES = [
    {"id": f"{unit}{end}", "sentence": "Tea.", "polarity": "pos", "mine": "neg" if end else "pos"}
    for unit in "abc"
    for end in ("", "_adv3")
]


def after(count):
    """A `should_stop` that says yes from its so-manieth call on."""
    calls = iter(range(count))
    return lambda: next(calls, None) is None


def interrupt_at(number):
    def on_row(row, _total):
        if row["id"] == f"r{number}":
            raise KeyboardInterrupt

    return on_row


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_changed_function_never_gets_the_old_rows(helpers, tmp_path, suffix):
    weights, out = {"a": 0.9, "b": 0.1}, tmp_path / f"out{suffix}"
    victim = core.load_victim(lambda texts: [weights] * len(texts), labels=["a", "b"])
    options = core.AttackOptions(preset="paper", max_queries=1, **helpers)

    def accuracy(**flags):
        rows = [{"text": "A film", "label": label} for label in "aaab"]
        return (
            core.attack_file(rows, out, victim=victim, options=options, **flags)
            .means["clean_accuracy"]
            .mean
        )

    assert accuracy() == 75
    first, weights = out.read_bytes(), {"a": 0.1, "b": 0.9}
    assert (accuracy(resume=True), accuracy()) == (75, 25)
    assert out.with_stem("out.previous").read_bytes() == first


def test_a_folders_revision_follows_its_last_byte(tiny, tmp_path):
    folder = shutil.copytree(tiny["bart"], tmp_path / "model")
    before, weights = revision(str(folder)), folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    assert revision(tiny["bart"]) == before != revision(str(folder))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_resumes_after_an_overwrite_and_after_a_mended_row(tmp_path, suffix, caplog):
    caplog.set_level("INFO")
    rows, out = invented_rows(4), tmp_path / f"out{suffix}"
    damaged = [*rows[:3], {**rows[3], "document": ""}]
    core.summarize_file(rows, out, model="lead-2")
    with pytest.raises(KeyboardInterrupt):
        core.summarize_file(damaged, out, model="lead-1", overwrite=True, on_row=interrupt_at(1))
    core.summarize_file(damaged, out, model="lead-1")
    assert core.score_file(out).means["rouge1"].n == 3  # the failed row scores nothing, not 0
    assert core.summarize_file(rows, out, model="lead-1") == core.summarize_file(
        rows, model="lead-1"
    )
    # The whole batch was on disk before its second row interrupted the run.
    assert "3 rows are already" in caplog.text and "4 rows are already" in caplog.text
    assert (core.score_file(out).means["rouge1"].n, list(tmp_path.iterdir())) == (4, [out])


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_every_task_resumes_from_its_finished_spreadsheet(berts, helpers, tmp_path, suffix):
    texts = [{"text": text, "prediction": "=1", "reference": "1 2"} for text in SENTENCES[:3]]
    options = core.AttackOptions(preset="paper", max_queries=9, **helpers)
    tasks = [
        lambda out: core.score_file(texts, out).means["rouge1"],
        lambda out: core.score_probes(PROBES, out, predictions="mine").to_dict(),
        lambda out: [
            (row["edits"], row["label_given"], list(row["before"]))
            for row in core.attack_file(texts, out, victim=berts["victim"], options=options).rows
        ],
    ]
    for number, task in enumerate(tasks):
        first, saved = task(out := tmp_path / f"{number}{suffix}"), out.read_bytes()
        second = task(out)
        assert second.mean == pytest.approx(first.mean) if number == 0 else second == first
        assert out.read_bytes() == saved


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_shortened_input_and_another_programs_file_are_refused(tmp_path, suffix):
    core.summarize_file(invented_rows(3), out := tmp_path / f"out{suffix}", model="lead")
    with pytest.raises(core.InputError, match="3 rows, but the input has 2"):
        core.summarize_file(invented_rows(2), out, model="lead")
    out.write_text("my notes")
    with pytest.raises(core.InputError, match="exists"):
        core.summarize_file(invented_rows(2), out, model="lead")
    assert out.read_text() == "my notes"


def test_a_text_too_long_for_excel_is_refused_before_the_work(tmp_path):
    rows = [{"text": "One."}, {"text": "a " * 17_000}]
    with pytest.raises(core.InputError, match=r"Row 2 .* Excel"):
        core.summarize_file(rows, tmp_path / "o.xlsx", model=lambda _: pytest.fail("It ran."))


def test_redirected_input_is_not_replaced_and_errors_need_no_stderr(write_rows):
    path = write_rows([{"prediction": "a", "reference": "a"}])
    before, command = path.read_bytes(), f"'{sys.executable}' -m summlab score - --out '{path}'"
    done = subprocess.run(f"{command} --overwrite < '{path}' 2>&-", shell=True, capture_output=True)
    assert (done.returncode, done.stdout, path.read_bytes()) == (2, b"", before)


def test_a_tilde_is_the_home_folder(write_rows, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(write_rows(invented_rows(1)).parent))
    core.summarize_file("~/rows.jsonl", "~/out.jsonl", model="lead")
    assert len(read_journal(tmp_path / "out.jsonl")) == 1
    with pytest.raises(core.InputError, match="also the input"):
        core.summarize_file("~/rows.jsonl", tmp_path / "rows.jsonl", model="lead", overwrite=True)


def test_a_cut_unit_is_left_out_and_not_passed(write_rows, caplog):
    cut = core.score_probes(PROBES, predictions="mine", limit=3)
    assert (cut.ars.mean, cut.ars.n, "1 of 3 rows are left out" in cut.notes[0]) == (0, 1, True)
    unfinished_marker(path := write_rows(PROBES[:5])).touch()
    assert core.score_probes(path, predictions="mine").ars.mean == 0
    assert "did not finish" in caplog.text


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_limited_run_leaves_a_longer_one_unfinished(tmp_path, suffix):
    rows, out = invented_rows(6), tmp_path / f"out{suffix}"
    with pytest.raises(KeyboardInterrupt):
        core.summarize_file(rows, out, model="lead", limit=5, on_row=interrupt_at(2))
    for limit, is_unfinished in ((2, True), (4, True), (5, False)):
        core.summarize_file(rows, out, model="lead", limit=limit)
        assert unfinished_marker(out).exists() == is_unfinished


@pytest.mark.parametrize(
    "work",
    [
        lambda stop: core.summarize_file(invented_rows(40), model="lead", should_stop=stop),
        lambda stop: core.load_summarizer(list).summarize(SENTENCES, should_stop=stop),
        lambda stop: core.score_file([{"output": "a", "gold": "a"}] * 40, should_stop=stop),
        lambda stop: core.score(" ".join(SENTENCES), " ".join(SENTENCES), should_stop=stop),
        lambda stop: core.score_probes(PROBES, predictions="mine", should_stop=stop),
    ],
)
def test_all_work_stops_even_inside_one_long_row(work):
    with pytest.raises(core.Stopped):
        work(after(3))


@given(st.lists(st.text("'=+-@1 a\t\n", min_size=1, max_size=6), min_size=1, max_size=4))
def test_any_text_reads_back_as_written_and_is_never_a_formula(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("cells") / "out.csv"
    export_rows(rows := [{"text": text, "n": -1.5, "signature": "s"} for text in texts], path)
    assert read_export(path, lambda name: name != "n") == rows
    cells = pd.read_csv(path, dtype=str, keep_default_na=False)["text"]
    assert all(c.lstrip()[:1] not in tuple("=+-@") or c[1:].isdigit() for c in cells)


def test_our_spreadsheets_are_read_without_their_escapes(tmp_path):
    rows = [{"id": "-1", "text": "- A list."}, {"id": "=2", "text": "'=x"}]
    core.summarize_file(rows, tmp_path / "o.csv", model="lead")
    assert [{"id": r.id, "text": r.document} for r in read_records(tmp_path / "o.csv")] == rows


@pytest.mark.parametrize("table", [list, pd.DataFrame, datasets.Dataset.from_list])
def test_tables_in_memory_read_as_files_do(write_rows, table):
    rows = [*invented_rows(2), {"id": "r2", "document": None, "summary": "None"}]
    written = core.summarize_file(table(rows), model="lead-1")
    assert written == core.summarize_file(write_rows(rows), model="lead-1")
    summaries = core.load_summarizer("lead-1").summarize(table(rows[:2]))
    assert list(summaries.to_pandas()["text"]) == [row["prediction"] for row in written[:2]]
    scores = core.score_file(written.to_pandas(), against=written).to_pandas()
    assert (list(scores.index), list(scores["rouge1"])) == (["r0", "r1"], [100, 100])
    assert len(core.score_probes(table(PROBES), predictions="mine").to_pandas()) == 6


def test_a_dataframes_index_is_its_id_and_a_study_becomes_one():
    frame = pd.DataFrame(invented_rows(2)).set_index("id")
    assert [row["id"] for row in core.summarize_file(frame, model="lead")] == ["r0", "r1"]
    with pytest.raises(core.InputError, match="score_file"):
        core.score(frame, frame)
    cells = [
        {"train": a, "test": b, "rouge1": len(a + b)} for a in ("x", "yy") for b in ("x", "yy")
    ]
    study = core.load_study(pd.DataFrame(cells))
    assert list(study.to_pandas()["score"]) == [2, 3, 3, 4]
    assert study.matrix("system").to_pandas().loc["yy", "x"] == 3


def test_every_other_system_is_compared(run, write_rows):
    def system(name, text):
        return write_rows([{"prediction": text, "reference": "a b"}] * 5, f"{name}.jsonl")

    ours, half, none = system("a", "a b"), system("b", "a x"), system("c", "x")
    report = json.loads(
        run(main, "score", ours, "--against", half, "--against", none, "--json").out
    )
    gains = {name: both["difference"]["rouge1"] for name, both in report["comparisons"].items()}
    assert {name: gain["mean"] for name, gain in gains.items()} == {str(half): 50, str(none): 100}
    # Five equal rows prove nothing, so the interval is the whole scale.
    assert (gains[str(half)]["low"], gains[str(half)]["high"]) == (-100, 100)
    assert "100.00 [too few rows]" in run(main, "score", ours).out
    assert "only the last is used" in run(main, "score", ours, "--limit=1", "--limit=2").err
