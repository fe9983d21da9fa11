import json

import pytest

import core
from core.data.journal import read_journal
from demo.cli import main
from tests.tiny_models import invented_rows
from training.cli import main as train


def test_score_takes_what_summarize_wrote(run, write_rows, tiny, tmp_path):
    source, out = write_rows(invented_rows(5)), tmp_path / "new" / "out.jsonl"
    done = run(
        main, "summarize", source, "--model", tiny["bart"], "--out", out, "--limit", 3, "--seed", 1
    )
    assert (done.status, done.out) == (0, "")
    rows = read_journal(out)
    assert [row["id"] for row in rows] == ["r0", "r1", "r2"]
    assert {"id", "model", "prediction", "document", "reference"} <= rows[0].keys()

    report = json.loads(run(main, "score", out, "--json").out)
    assert report["n"] == 3
    assert report["rouge1"]["low"] <= report["rouge1"]["mean"] <= report["rouge1"]["high"]
    table = run(main, "score", out, "--against", out).out
    assert "0.00 [0.00, 0.00]" in table
    assert "stemmed:yes" in table


def test_results_go_to_standard_output_and_warnings_do_not(run, write_rows):
    done = run(main, "summarize", write_rows([{"text": "Один."}, {"text": ""}]), "--model", "lead")
    assert done.status == 0
    assert [json.loads(line)["prediction"] for line in done.out.splitlines()] == ["Один.", None]
    assert "Row 2" in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["summarize", "missing.csv"], "no file or folder missing.csv"),
        (["summarize", "rows.jsonl", "--document-column", "body"], "'id', 'document', 'summary'"),
        (
            ["summarize", "rows.jsonl", "--min-tokens", "9", "--max-tokens", "8"],
            "above the maximum",
        ),
        (["summarize", "rows.jsonl", "--limit", "0"], "--limit"),
        (["summarize", "rows.jsonl", "--model", "./nowhere"], "neither a model folder"),
        (["summarize", "rows.jsonl", "--out", "out.pdf"], "must end in"),
        (
            ["summarize", "rows.jsonl", "--model", "lead", "--out", "rows.jsonl/a.jsonl"],
            "rows.jsonl",
        ),
        (["score", "rows.jsonl"], "no prediction column"),
        (["score"], "INPUT"),
    ],
)
def test_bad_input_exits_2_with_one_line(run, write_rows, monkeypatch, arguments, message):
    monkeypatch.chdir(write_rows(invented_rows(1)).parent)
    done = run(main, *arguments)
    assert (done.status, done.out) == (2, "")
    assert done.err.count("\n") == 1
    assert message in done.err


def test_help_shows_whole_flags_in_a_narrow_terminal_and_both_commands_have_a_version(
    run, monkeypatch
):
    monkeypatch.setenv("COLUMNS", "80")
    assert "--no-faithfulness-baseline" in run(main, "score", "--help").out
    assert {run(command, "--version").out for command in (main, train)} == {
        f"summlab {core.__version__}\n"
    }
