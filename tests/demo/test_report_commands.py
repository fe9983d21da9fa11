import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from bs4 import BeautifulSoup

import core
from demo.cli import main
from tests.demo.browsing import HOSTILE
from tests.tiny_models import invented_rows

BREAKOUT = f"</noscript></script></title>{HOSTILE}"


@pytest.fixture
def compare(run, write_rows, tmp_path):
    source = write_rows([{**row, "mine": row["summary"]} for row in invented_rows(12)])
    systems = ("--model", "lead-2", "--predictions", "mine", "--metrics", "rouge")
    return lambda *flags: run(main, "compare", source, *systems, "--out", tmp_path / "out", *flags)


def parsed(path):
    page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
    assert not page.select("img, link, iframe, [src], [href], [onerror]")
    assert len(page.select("script")) == 1
    return page


def test_compare_prints_findings_and_the_promised_json(compare, run, tmp_path):
    assert compare().out.startswith("- mine is ahead on ROUGE-1")
    figures = json.loads(compare("--json").out)
    assert figures["systems"]["mine"]["rouge1"] == {"mean": 100, "low": 100, "high": 100, "n": 12}
    page = parsed(tmp_path / "out" / "report.html")
    assert [item.text for item in page.select(".findings li")] == figures["findings"]
    assert page.select_one(".command").text.startswith("summlab compare ")
    assert json.loads(run(main, "compare", tmp_path / "out", "--json").out) == figures


@pytest.mark.parametrize(
    ("requirement", "status", "said"),
    [
        ("systems.mine.rouge1.mean>=100", 0, "Met: systems.mine.rouge1.mean is 100"),
        ("mine.rouge1 < 100", 1, "Failed: systems.mine.rouge1 is 100"),
        ("rouge1>=100", 1, "Failed: systems.lead-2.rouge1"),
        ("differences.mine.lead-2.rouge1.low>0", 0, "Met: differences"),
        ("systems.mine.rogue1>=1", 2, "The nearest are systems.mine.rouge1"),
    ],
)
def test_a_requirement_sets_the_exit_status(compare, tmp_path, requirement, status, said):
    done = compare("--require", requirement)
    assert done.status == status and said in done.err
    assert ("✗" in parsed(tmp_path / "out" / "report.html").main.text) == (status == 1)


def test_mistakes_in_the_flags_are_found_before_the_work(compare, tmp_path):
    for flags in (["--require", "rouge1"], ["--require", "change.n>=0"], ["--html", "rows.jsonl"]):
        assert compare(*flags).status == 2
    assert not (tmp_path / "out").exists()


def test_a_change_is_measured_from_a_stored_run(run, write_rows, tmp_path):
    def score(prediction, *flags):
        rows = [{"prediction": prediction, "reference": "a b c d"}] * 2
        return run(main, "score", write_rows(rows), *flags)

    (baseline := tmp_path / "before.json").write_text(score("a b c d", "--json").out, "utf-16")
    flags = ("--baseline", baseline, "--require", "change.rouge1>=-25")
    assert score("a b c x", *flags).status == 0
    done = score("a b x y", *flags)
    assert done.status == 1 and "rouge1 went from 100 to 50" in done.err


def test_every_command_writes_a_report_in_which_text_stays_text(run, write_rows, helpers, berts):
    summaries = [{"id": BREAKOUT, "prediction": BREAKOUT, "reference": "a", "document": BREAKOUT}]
    other = write_rows([{**summaries[0], "prediction": "a"}], "other.jsonl")
    models = [f"--{name.replace('_', '-')}={folder}" for name, folder in helpers.items()]
    cases = {
        ("score",): (summaries, "--against", other),
        ("attack",): (
            [{"text": BREAKOUT}],
            "--victim",
            berts["victim"],
            "--max-queries=3",
            "--preset=guarded",
            *models,
        ),
        ("probe", "score"): (
            [{"sentence": BREAKOUT, "polarity": "pos", "p": "neg"}],
            "--predictions=p",
        ),
        ("matrix",): ([{**summaries[0], "system": BREAKOUT, "train": "<a>", "test": "<a>"}],),
    }
    for command, (rows, *flags) in cases.items():
        report = (source := write_rows(rows)).with_name(f"{command[0]}.html")
        figure = f"systems.{BREAKOUT}.rouge1.stiffness" if command == ("matrix",) else "n"
        done = run(main, *command, source, *flags, "--html", report, "--require", f"{figure}>1000")
        assert done.status == 1, done.err
        page = parsed(report)
        assert BREAKOUT in page.main.text and page.select(".findings li")
        assert page.select_one(".command").text.startswith(f"summlab {' '.join(command)} ")


def test_the_library_saves_the_same_reports(tmp_path):
    core.save_report(core.score(["a b", "c"], ["a b", "d"]), tmp_path / "scores.html")
    assert len(parsed(tmp_path / "scores.html").select("details.row")) == 2
    core.save_report(core.load_study(), tmp_path / "study.html")
    assert len(parsed(tmp_path / "study.html").select(".heatmap")) == 15 + 1  # and a difference
    with pytest.raises(core.InputError, match="no report on a list"):
        core.save_report([], tmp_path / "list.html")


def test_the_manuals_workflow_gates_on_a_stored_run(run, berts, tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    workflow = re.search(r"```yaml\n(.*?)```", (root / "docs/reports.md").read_text(), re.DOTALL)[1]
    command = shlex.split(yaml.safe_load(workflow)["jobs"]["gate"]["steps"][3]["run"])[1:]
    command += ["--limit=2", f"--faithfulness-model={berts['agrees']}"]
    monkeypatch.chdir(tmp_path)
    Path("eval").mkdir()
    shutil.copy(root / "examples/documents.csv", "eval")
    Path("eval/checks.toml").write_text('[long]\nrequire = "words>=5"')
    Path("eval/corrections.jsonl").touch()
    Path("summarizer.py").write_text("def summarize(texts): return [t[:200] for t in texts]")
    run(main, *command[:8], *command[-2:], "--out=eval/baseline")
    assert run(main, *command).status == 0
    Path("summarizer.py").write_text("def summarize(texts): return ['It rained.' for t in texts]")
    shutil.rmtree("comparison")
    assert run(main, *command).status == 1
    assert 'failures="2"' in Path("comparison/junit.xml").read_text()


@pytest.mark.real_model
def test_the_manuals_two_weeks_go_as_it_says(run, tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    page = (root / "docs/suites.md").read_text("utf-8").replace("\\\n", "")
    shutil.copytree(root / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    assert (root / "examples/support/checks.toml").read_text() in page
    statuses = []
    for command, shown in re.findall(r"\$ summlab (.*) 2>&1 \| tail -1\n(.*)", page):
        done = run(main, *shlex.split(command))
        assert done.err.splitlines()[-1] == shown
        statuses.append(done.status)
    assert statuses == [0, 1, 1, 0]


def test_a_gate_is_not_passed_by_writing_nothing_or_on_other_rows(run, write_rows, tmp_path):
    rows = [{"document": "a b c", "prediction": "a b" * (n == 0)} for n in range(12)]
    source, flags = write_rows(rows), ("--metrics=novelty", "--require", "novel1<=10")
    for command in (["score"], ["compare", "--predictions=prediction"]):
        done = run(main, *command, source, *flags)
        assert done.status == 3 and "no result for 11 of 12 rows" in done.err
    (baseline := tmp_path / "before.json").write_text(run(main, "score", source, "--json").out)
    command = ("score", source, "--limit=1", "--baseline", baseline, "--require=change.n<=0")
    assert "The baseline lacks 11 of its rows" in run(main, *command).err
    done = run(main, *command, "--allow-missing=11")
    assert done.status == 2 and "has 12 rows and this run has 1" in done.err
