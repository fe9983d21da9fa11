"""A result is on disk as soon as it exists, and a folder has one writer at a time."""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import core
import core.faithfulness.checker
import core.report.systems
from core.data.journal import read_journal
from core.runs.store import Store
from demo.cli import main
from tests.tiny_models import invented_rows

PLAIN = {"metrics": "rouge"}


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers()), min_size=1), st.integers(0, 9))
def test_the_latest_row_of_a_key_counts_and_a_torn_line_is_dropped(tmp_path_factory, puts, cut):
    store = Store(path := tmp_path_factory.mktemp("store") / "rows.jsonl")
    for key, value in puts:
        store.put([{"key": key, "value": value}])
    whole = path.read_bytes()
    path.write_bytes(whole + b'{"key": "a", "value": 0}'[:cut])
    Store(path).put([{"key": "d", "value": 1}])
    assert {key: row["value"] for key, row in Store(path).rows.items()} == {**dict(puts), "d": 1}
    assert path.read_bytes().startswith(whole)


@pytest.mark.parametrize(
    ("command", "out", "journal"),
    [
        (["summarize"], "out.jsonl", "out.jsonl"),
        (["summarize"], "out.csv", "out.csv.partial.jsonl"),
        (["compare", "--metrics=novelty"], "out", "out/work/openai-m-*.jsonl"),
    ],
)
def test_a_kill_during_retries_loses_no_reply(
    run, serve, write_rows, tmp_path, monkeypatch, command, out, journal
):
    """The first retried row hangs, so the later replies come out of order."""
    source = write_rows([{"text": f"Ticket {number} is late."} for number in range(20)])
    arguments = [*command, str(source), "--model=openai:m", f"--out={tmp_path / out}"]
    monkeypatch.setenv("SUMMLAB_RETRIES", "0")
    server = serve(lambda prompt: "Done." if "Ticket 1" in prompt else (500, {"error": "Busy."}))
    assert run(main, *arguments).status == 0

    def answered():
        return sum(
            "error" not in row for path in tmp_path.glob(journal) for row in read_journal(path)
        )

    assert answered() == 11
    server.answer = lambda prompt: ("Ticket 0 " in prompt and server.closing.wait()) or "Done."
    with subprocess.Popen([sys.executable, "-m", "summlab", *arguments]) as process:
        while process.poll() is None and answered() < 19:
            time.sleep(0.02)
        process.kill()
    server.answer, asked = lambda prompt: "Done.", len(server.requests)
    assert run(main, *arguments).status == 0
    assert ["Ticket 0 " in prompt for prompt in server.prompts[asked:]] == [True]


def test_two_comparisons_cannot_write_one_folder(tmp_path):
    def start_another(_row, _total):
        core.compare_systems(invented_rows(1), tmp_path, models="lead-2", **PLAIN)

    with pytest.raises(core.InputError, match="Another run is writing"):
        core.compare_systems(
            invented_rows(1), tmp_path, models="lead", on_row=start_another, **PLAIN
        )
    assert list(core.compare_systems(invented_rows(1), tmp_path, models="lead", **PLAIN).rows) == [
        "lead"
    ]


def test_no_system_gets_a_file_name_that_windows_reserves(tmp_path):
    names = ["CON", "nul.v2", "Com1", "console"]
    core.compare_systems(invented_rows(1), tmp_path, models=dict.fromkeys(names, "lead"), **PLAIN)
    stems = {path.name.partition(".")[0].lower() for path in tmp_path.rglob("*.jsonl")}
    assert stems.isdisjoint({"con", "nul", "com1"}) and "console" in stems
    assert list(core.load_comparison(tmp_path).rows) == names


def test_one_text_that_breaks_a_function_loses_only_its_own_row():
    def fragile(documents):
        return [f"{1 // ('x' not in text)} text." for text in documents]

    rows = core.summarize_file([{"text": text} for text in "abxd"], model=fragile)
    assert [row["prediction"] for row in rows] == ["1 text.", "1 text.", None, "1 text."]
    assert "ZeroDivisionError" in rows[2]["error"]


def test_the_users_columns_reach_every_output(run, write_rows, helpers, tmp_path):
    mine = {"Ticket #": "T-07", "notes": "Call back", "minutes": 3, "gist": "Not a reference."}
    source = write_rows([{"text": "The tea is cold. It rains.", **mine}])
    kept = {"Ticket #": "T-07", "input_notes": "Call back", "minutes": 3}.items()
    run(main, "summarize", source, "--model=lead-1", "--out", summaries := tmp_path / "s.jsonl")
    run(main, "score", summaries, "--out", scores := tmp_path / "scores.jsonl")
    run(main, "compare", source, "--model=lead", "--metrics=novelty", "--out", tmp_path / "c")
    options = core.AttackOptions(preset="typos", max_queries=2, **helpers)
    attack = core.attack_file(
        source, victim=lambda texts: [[0.9, 0.1]] * len(texts), options=options
    )
    for (row,) in (*map(read_journal, (summaries, scores, tmp_path / "c/lead.jsonl")), attack.rows):
        assert row.items() >= kept
    figures = json.loads((tmp_path / "c/comparison.json").read_text())
    assert "minutes" not in figures["systems"]["lead"]
    core.save_report(attack, tmp_path / "a.html")
    assert all(
        "T-07" in path.read_text() for path in (tmp_path / "a.html", tmp_path / "c/report.html")
    )
    for _ in range(2):  # The second run resumes from the spreadsheet.
        assert (
            run(main, "summarize", source, "--model=lead", "--out", tmp_path / "s.csv").status == 0
        )
    with (tmp_path / "s.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["Ticket #"] == "T-07"


def test_a_users_column_never_becomes_the_reference_of_our_own_file(tmp_path):
    rows = [{"text": "One. Two.", "summary": "Not wanted.", "output": "Nor this."}]
    core.summarize_file(
        rows, out := tmp_path / "out.jsonl", model="lead-1", columns={"reference": ""}
    )
    scores = core.score_file(out)
    assert "rouge1" not in scores.means and scores.means["novel1"].mean == 0


def test_a_full_report_keeps_the_worst_rows_and_is_drawn_once(
    run, write_rows, tmp_path, monkeypatch
):
    monkeypatch.setattr("core.report.browser.MOST_BYTES", 12_000)
    rows = [{"id": f"r{n}x", "reference": "a b c", "mine": "a b c"} for n in range(200)]
    rows[150]["mine"], rows[170]["mine"], rows[199]["mine"] = "a z", "y z", None
    drawn = []
    draw = core.report.systems.draw_browser
    monkeypatch.setattr("core.report.systems.draw_browser", lambda *a: drawn.append(1) or draw(*a))
    flags = ("--predictions=mine", "--out", tmp_path / "out", "--html", tmp_path / "copy.html")
    run(main, "compare", write_rows(rows), *flags)
    page = Path(tmp_path, "copy.html").read_text()
    assert (
        all(f'data-id="r{n}x"' in page for n in (150, 170, 199)) and 'data-id="r100x"' not in page
    )
    assert "worst of 200 rows" in page and drawn == [1]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_one_precision_reaches_the_mending_and_the_scoring(tiny, monkeypatch, precision):
    loaded, load = [], core.faithfulness.checker.load_judge

    def judge(_name, device, precision):
        loaded.append(precision)
        return load(lambda pairs: [1.0] * len(pairs), device)

    monkeypatch.setattr("core.faithfulness.checker.load_judge", judge)
    options = core.SummaryOptions(prefer_supported=True)
    found = core.compare_systems(
        invented_rows(1), models={"a": tiny["bart"]}, options=options, precision=precision
    )
    assert set(loaded) == {precision} and found.rows["a"][0]["judged"] == "draft"


def test_a_cell_is_read_as_a_reply_is():
    cells = [
        "It rains.",
        "<think>Maybe snow.</think>It rains.",
        "<pad> It rai\xadns.</s>",
        "<think>Hm",
    ]
    scores = core.score_file([{"prediction": cell, "reference": "It rains."} for cell in cells])
    assert [row["rouge1"] for row in scores.rows] == [100] * 3 and scores.run.missing() == 1
    answers = [
        "Positive.",
        "**Positive**",
        "<think>Negative?</think>It is positive.",
        "<think>Negative",
    ]
    rows = [{"sentence": "Tea.", "polarity": "positive", "mine": answer} for answer in answers]
    report = core.score_probes(rows, predictions="mine")
    assert (report.accuracy.mean, report.accuracy.n, report.run.missing()) == (100, 3, 1)
