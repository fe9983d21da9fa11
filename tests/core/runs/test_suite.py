"""A team's checks, baselines, repeats and corrections."""

import json
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import pytest

import core
from core.data.journal import read_journal
from core.report.suite_view import suite_findings
from demo.cli import main
from demo.summarize.whole_file import page_checks

CODE = """
def judge(pairs):
    names = lambda claim: {word for word in claim.split() if word.istitle()} - {"The", "It"}
    return [float(all(n.strip(".") in evidence for n in names(claim))) for evidence, claim in pairs]

def is_polite(row):
    assert "Crash" not in row["prediction"]
    return (False, f"Rude to {row['team']}.") if "silly" in row["prediction"] else True

def forgets(row):
    pass
"""
CHECKS = """
[short]
require = "words<=8"
[no_address]
forbid = '\\S+@\\S+'
[names_someone]
contains = "Ana"
[polite]
function = "code.py:is_polite"
[facts]
states = "must_say"
"""
JUDGED = ("--metrics=faithfulness", "--faithfulness-model=code.py:judge")
GOOD, FALSE = "Ana got a Refund.", "Ana got a Voucher."
COMMANDS = {
    "score": (("score",), ".jsonl"),
    "score to a spreadsheet": (("score",), ".xlsx"),
    "compare": (("compare", "--predictions=prediction"), ""),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("code.py").write_text(CODE)
    Path("checks.toml").write_text(CHECKS)


def ticket(name, summary=GOOD, **changes):
    document = f"Ana wrote about order {name}, and was given a Refund."
    return {
        "id": name,
        "document": document,
        "prediction": summary,
        "must_say": "It is a Refund.",
        "team": "billing",
        **changes,
    }


@pytest.fixture(params=COMMANDS)
def suite(request, run, write_rows):
    """Runs `score` or `compare` on rows, and returns the result with its `figures`."""
    command, suffix = COMMANDS[request.param]

    def run_suite(rows, *flags, out=None, baseline=None):
        flags += (f"--out={out}{suffix}",) if out else ()
        flags += (f"--baseline={baseline}{suffix}",) if baseline else ()
        done = run(main, *command, write_rows(rows), *JUDGED, "--json", *flags)
        done.figures = json.loads(done.out) if done.out else None
        return done

    return run_suite


def test_each_kind_of_check_fails_its_own_row_and_says_why(suite):
    summaries = [
        GOOD,
        f"{GOOD} {'so ' * 5}good.",
        f"{GOOD} ana@example.org",
        "a Refund came.",
        f"{GOOD} How silly.",
        "Ana wrote.",
    ]
    rows = [ticket(f"t{n}", summary) for n, summary in enumerate(summaries)]
    done = suite(
        rows,
        "--checks=checks.toml",
        "--require=checks.short.failed<=0",
        "--require=checks.facts.rate<=20",
        "--junit=r.xml",
        "--html=r.html",
    )
    assert {check["failed"] for check in done.figures["checks"].values()} == {1}
    rate = done.figures["checks"]["polite"]["rate"]
    assert [round(rate[part]) for part in ("mean", "low", "high", "n")] == [17, 3, 56, 6]
    assert (done.status, done.figures["failing"], done.err.count("Met: ")) == (1, 5, 1)
    cases = ElementTree.parse("r.xml").findall(".//testcase")
    assert [
        case[0].get("message").split(" Unsupported")[0] if len(case) else None for case in cases
    ] == [
        None,
        "short: words is 10, and must be <= 8.",
        "no_address: It has “ana@example.org”.",
        "names_someone: Nothing in it matches Ana",
        "polite: Rude to billing.",
        "facts: It does not state “It is a Refund.”",
    ]
    assert "Fails “polite” (1)" in Path("r.html").read_text()


def test_rows_carry_their_checks_and_lose_them_with_the_flag(run, write_rows):
    command = ("score", write_rows([ticket("a", "How silly.")]), "--out=out.jsonl")
    Path("one.toml").write_text('[polite]\nfunction = "code.py:is_polite"')
    run(main, *command, "--checks=one.toml")
    assert read_journal(Path("out.jsonl"))[0]["checks"] == {
        "polite": {"passed": False, "reason": "Rude to billing."}
    }
    run(main, *command)
    assert "checks" not in read_journal(Path("out.jsonl"))[0]


def test_a_judge_answers_a_question_and_is_asked_once(suite, serve):
    replies = {"Refund": "Yes.", "Voucher": "No.", "Hm": "Perhaps."}
    server = serve(
        lambda prompt: next(r for w, r in replies.items() if w in prompt.partition("Summary:")[2])
    )
    Path("checks.toml").write_text('[next_step]\nquestion = "Is money named?"')
    rows, flags = (
        [ticket("a"), ticket("b", FALSE), ticket("c", "Hm.")],
        ("--checks=checks.toml", "--judge=openai:m", "--require=checks.next_step.failed<=1"),
    )
    done = suite(rows, *flags, out="out")
    assert (done.status, done.figures["missing"]) == (3, 1)
    assert done.figures["checks"]["next_step"]["n"] == 2
    assert "neither yes nor no" in done.err and "Is money named?" in server.prompts[0]
    replies["Hm"], asked = "Yes.", len(server.prompts)
    assert suite(rows, *flags, out="out").status == 0
    assert len(server.prompts) == asked + 1


@pytest.mark.parametrize(
    ("check", "summary"),
    [
        ('function = "code.py:is_polite"', "Crash."),
        ('function = "code.py:forgets"', GOOD),
        ("forbid = '^(a|aa)+$'", "a" * 60 + "!"),
        ('require = "prompt_tokens<=5"', GOOD),
    ],
)
def test_a_check_that_cannot_answer_makes_its_row_missing(
    run, write_rows, monkeypatch, check, summary
):
    monkeypatch.setattr("core.runs.checks._PATTERN_SECONDS", 0.01)
    Path("checks.toml").write_text(f"[mine]\n{check}")
    done = run(
        main,
        "score",
        write_rows([ticket("a", summary)]),
        "--checks=checks.toml",
        "--require=checks.mine.failed<=0",
        "--junit=r.xml",
    )
    assert done.status == 3 and "The check “mine” has no answer." in done.err
    assert (
        ElementTree.parse("r.xml").getroot().attrib.items()
        >= {"errors": "1", "failures": "0"}.items()
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "There is no check"),
        ('[a]\nforbid = "\\S"', "single quotation marks"),
        ('[a]\nforbids = "x"', "one of require, forbid"),
        ('[a]\nforbid = "x"\ncontains = "y"', "one of require, forbid"),
        ("[a]\nforbid = 3", "must be a text"),
        ("[a]\nforbid = '('", "not valid"),
        ("[a]\nforbid = '((a{999}){999}){999}'", "too large"),
        ('[a]\nrequire = "words"', "NAME>=VALUE"),
        ('[a]\nrequire = "rouge1>=30"', "This run measures novel1"),
        ('[a]\nfunction = "code.py:absent"', "no function named absent"),
        ('[a]\nstates = "facts"', "Your other columns: 'must_say', 'team'"),
        ('[a]\nquestion = "Is it good?"', "--judge"),
    ],
)
def test_a_mistake_in_the_checks_is_named_before_any_work(run, write_rows, text, said):
    Path("checks.toml").write_text(text)
    rows = [{k: v for k, v in ticket("a").items() if k != "prediction"}]
    done = run(
        main,
        "compare",
        write_rows(rows),
        "--model=lead",
        "--metrics=novelty",
        "--checks=checks.toml",
        "--out=out",
    )
    assert (done.status, said in done.err, Path("out").exists()) == (2, True, False), done.err


def test_the_page_runs_only_the_functions_that_its_owner_lists(monkeypatch):
    with pytest.raises(core.InputError, match="SUMMLAB_CHECK_FUNCTIONS"):
        page_checks(CHECKS)
    monkeypatch.setenv("SUMMLAB_CHECK_FUNCTIONS", "code.py:is_polite")
    assert "polite" in page_checks(CHECKS)


def test_a_baseline_pairs_rows_by_id_and_a_suite_can_grow(suite):
    before = [
        ticket("same"),
        ticket("worse"),
        ticket("better", FALSE),
        ticket("bad", FALSE),
        ticket("gone"),
        ticket("edited"),
    ]
    suite(before, out="before")
    edited = ticket("edited", FALSE, document="Ana wrote again.")
    now = [
        ticket("added"),
        edited,
        ticket("bad", FALSE),
        ticket("better"),
        ticket("worse", FALSE),
        ticket("same"),
    ]
    done = suite(now, "--require=newly_failing==0", baseline="before", out="after")
    counts = {
        "newly_failing": 1,
        "newly_passing": 1,
        "new_rows": 2,
        "new_rows_failing": 1,
        "removed_rows": 1,
        "regressions": ["worse"],
    }
    assert done.figures.items() >= counts.items()
    assert done.status == 1 and done.err.splitlines()[-1].endswith("The rows: worse.")
    assert (
        suite(
            before,
            "--require=change.any_unsupported==0",
            "--require=newly_failing==0",
            baseline="before",
        ).status
        == 0
    )
    assert (
        "would mean nothing"
        in suite(now, "--require=change.any_unsupported<=50", baseline="before").err
    )


def test_rows_without_ids_are_paired_although_one_is_added_or_removed(suite):
    def numbered(*rows):
        return [{name: cell for name, cell in row.items() if name != "id"} for row in rows]

    suite(numbered(*map(ticket, "abcd")), out="before")
    now = numbered(ticket("a"), ticket("c", FALSE), ticket("d"), ticket("e"))
    done = suite(now, "--require=newly_failing==0", "--require=failing==0", baseline="before")
    assert [done.figures[n] for n in ("newly_failing", "new_rows", "removed_rows")] == [1, 1, 1]
    assert done.status == 1 and done.err.count("The rows: 2.") == 2


def test_a_baseline_whose_rows_cannot_be_told_apart_is_refused(suite):
    suite([ticket("a"), ticket("a", FALSE)], out="before")
    done = suite([ticket("a", FALSE)] * 2, "--require=newly_failing==0", baseline="before")
    assert done.status == 2 and "repeats 'a'" in done.err


@pytest.mark.parametrize("unjudged", [ticket("b", FALSE, document=""), ticket("b", "...")])
def test_a_row_that_the_checker_could_not_judge_does_not_pass(suite, unjudged):
    done = suite([ticket("a"), unjudged], "--require=failing==0")
    assert (done.status, done.figures["missing"]) == (3, 1)


def test_an_unchanged_summary_is_no_regression_under_a_new_judge_or_check():
    rows = [ticket("false", FALSE), ticket("loud", "a Refund!")]
    before = core.compare_systems(rows, "before", predictions="prediction", metrics="novelty")
    now = core.compare_systems(
        rows,
        "now",
        predictions="prediction",
        metrics="faithfulness",
        score_options=core.ScoreOptions(faithfulness_model="code.py:judge"),
        checks={"calm": {"forbid": "!"}},
        baseline=before,
    )
    for found in (now, core.load_comparison("now", baseline="before")):
        assert (found.to_dict()["failing"], found.to_dict()["regressions"]) == (2, [])


def test_no_finding_speaks_for_a_check_that_did_not_answer():
    checks = {"calm": {"forbid": "!"}, "broken": {"function": "code.py:forgets"}}
    scores = core.score_file([ticket("a")], against=[ticket("a", "No!")], checks=checks)
    assert list(suite_findings(scores.run)) == [
        "This system fails no check. No row has an answer to “broken”."
    ]


def test_a_baseline_that_shares_no_row_or_no_judge_is_refused(suite):
    suite([ticket("a")], out="before")
    assert "No row of the baseline" in suite([ticket("b")], baseline="before").err
    Path("other.py").write_text(CODE)
    assert (
        "measured another way"
        in suite([ticket("a")], "--faithfulness-model=other.py:judge", baseline="before").err
    )


def test_the_baseline_is_held_to_todays_checks(suite):
    Path("old.toml").write_text("[old]\nforbid = 'Refund'")
    Path("new.toml").write_text("[new]\nforbid = '!'")
    suite([ticket("same", "No!"), ticket("worse")], "--checks=old.toml", out="before")
    rows = [ticket("same", "No!"), ticket("worse", "a Refund!")]
    figures = suite(rows, "--checks=new.toml", baseline="before").figures
    assert (figures["regressions"], figures["failing"]) == (["worse"], 2)


def test_a_failure_by_a_judge_that_is_gone_hides_no_regression():
    options = core.ScoreOptions(faithfulness_model="code.py:judge")
    before = core.score_file([ticket("a", FALSE)], metrics="faithfulness", options=options)
    checks = {"calm": {"forbid": "!"}}
    now = core.score_file([ticket("a", "No!")], metrics="novelty", checks=checks, baseline=before)
    assert now.to_dict()["regressions"] == ["a"]


def test_a_failure_counts_as_new_where_the_baseline_lost_the_row(suite):
    suite([ticket("a"), ticket("b", None)], out="before")
    assert suite([ticket("a"), ticket("b", FALSE)], baseline="before").figures["regressions"] == [
        "b"
    ]


def test_repeats_tell_a_flaky_row_from_one_that_got_worse(tmp_path):
    rows, calls = (
        [{"id": name, "document": f"{name} is here."} for name in ("ok", "flaky", "worse")],
        count(),
    )
    settings = {"metrics": "novelty", "checks": {"calm": {"forbid": "!"}}}

    def sampling(documents):
        is_unlucky = next(calls) == 1
        return [
            "No!" if "worse" in text or ("flaky" in text and is_unlucky) else "Yes."
            for text in documents
        ]

    before = core.compare_systems(rows, models=lambda texts: ["Yes."] * len(texts), **settings)
    found = core.compare_systems(
        rows, tmp_path / "out", models=sampling, repeats=3, baseline=before, **settings
    )
    figures = found.to_dict()
    assert (figures["regressions"], figures["flaky_rows"], next(calls)) == (["worse"], ["flaky"], 3)
    assert found.findings[0] == (
        "Since the baseline, there are new failures on 1 row: worse. "
        "Some repeats fail and some pass on 1 row: flaky."
    )
    assert core.load_comparison(tmp_path / "out").to_dict() == figures
    assert "repeat 2" in found.report.rows and "in the baseline" in found.report.rows


def test_a_correction_holds_while_the_text_is_unchanged_and_can_be_taken_back(suite, write_rows):
    file = write_rows([{"id": "a", "sentence": FALSE, "supported": True}], "mine.jsonl")
    Path("checks.toml").write_text('[true]\nrequire = "supported>=100"')
    rows, gate = [ticket("a", FALSE), ticket("b")], ("--require=failing==0", "--checks=checks.toml")
    assert suite(rows, *gate, out="out").status == 1
    done = suite(rows, *gate, "--corrections", file, "--resume", "--html=r.html", out="out")
    assert (done.status, done.figures["corrections"]) == (0, 1)
    assert "rests on 1 correction" in done.err
    assert "rest on 1 correction" in Path("r.html").read_text()
    assert suite(rows, *gate, "--resume", out="out").status == 1
    for changed in (
        ticket("a", FALSE, document="Ana has gone."),
        ticket("a", "Ana got a Voucher too."),
        ticket("c", FALSE),
    ):
        assert suite([changed], *gate, "--corrections", file).status == 1
    assert suite(rows, *gate, "--corrections", file).status == 0


def test_a_correction_can_fail_a_sentence_in_both_runs_and_needs_no_model(run, write_rows):
    command = (
        "compare",
        write_rows([ticket("a"), ticket("b")]),
        "--predictions=prediction",
        *JUDGED,
    )
    run(main, *command, "--out=before")
    run(main, *command, "--out=after", "--baseline=before")
    Path("code.py").unlink()
    file = write_rows([{"id": "a", "sentence": GOOD, "supported": False}], "mine.jsonl")
    figures = json.loads(run(main, "compare", "after", "--corrections", file, "--json").out)
    assert (figures["failing"], figures["newly_failing"]) == (1, 0)
    assert read_journal(Path("after/prediction.jsonl"))[0]["any_unsupported"] == 100


def test_corrections_can_be_typed_in_a_spreadsheet(suite):
    Path("mine.csv").write_text(f"ID;Sentence;Supported\r\na; {FALSE} ;TRUE\r\n", "utf-8-sig")
    figures = suite([ticket("a", FALSE)], "--corrections=mine.csv").figures
    assert (figures["failing"], figures["corrections"]) == (0, 1)


@pytest.mark.parametrize(
    "row",
    [
        {"id": "a", "sentence": GOOD},
        {"sentence": GOOD, "supported": True},
        {"id": "a", "sentence": GOOD, "supported": "maybe"},
    ],
)
def test_a_bad_correction_is_named(suite, write_rows, row):
    done = suite([ticket("a")], "--corrections", write_rows([row], "mine.jsonl"))
    assert done.status == 2 and "Row 1 of mine.jsonl needs an id, a sentence" in done.err


def brittle(texts):
    return ["yes" if "colour" in text else "no" for text in texts]


@pytest.fixture
def attack(helpers):
    rows = [
        {"id": n, "text": text, "label": "yes"}
        for n, text in enumerate(["a colour", "my colour", "a hue"])
    ]
    options = core.AttackOptions(kinds="spelling", **helpers)
    return lambda **more: core.attack_file(
        rows, "attacks.jsonl", victim=brittle, labels=["yes", "no"], options=options, **more
    )


def test_a_rejected_example_leaves_the_findings_and_the_file(attack):
    first = attack()
    rejection = {"id": 0, "sentence": first.rows[0]["adversarial"], "rejected": True}
    second = attack(corrections=[rejection], resume=True)
    assert [report.means["success_rate"].mean for report in (first, second)] == [100, 50]
    assert [row["status"] for row in read_journal(Path("attacks.jsonl"))] == [
        "failed",
        "success",
        "skipped",
    ]
    core.save_report(second, "r.html")
    assert "on 1 of 2 rows attacked" in Path("r.html").read_text()
    assert core.replay_file("attacks.jsonl", victim=brittle).failing == [1, 2]
    assert attack(resume=True).rows == first.rows


def test_stored_attacks_become_a_suite(run, attack):
    attack()
    Path("code.py").write_text(
        'def old(texts): return ["yes" if "colour" in t else "no" for t in texts]\n'
        'def new(texts): return ["yes"] * len(texts)'
    )
    command = ("replay", "attacks.jsonl", "--labels=yes,no", "--require=failing==0", "--json")
    done = run(
        main, *command, "--victim=code.py:old", "--out=old.csv", "--html=r.html", "--junit=r.xml"
    )
    assert (done.status, json.loads(done.out)["failing"]) == (1, 3)
    assert (
        "wrong on the original text of 1, and only on edited texts of 2"
        in Path("r.html").read_text()
    )
    assert ElementTree.parse("r.xml").getroot().get("failures") == "3"
    assert run(main, *command, "--victim=code.py:old", "--out=old.csv", "--resume").out == done.out
    assert run(main, *command, "--victim=code.py:new").status == 0
    assert "--json" in run(main, *command, "--victim=code.py:new", "--baseline=old.csv").err
    with Path("attacks.jsonl").open("a") as file:
        file.write('{"id": 9, "status": "success"}\n')
    assert run(main, *command, "--victim=code.py:new").status == 3


def test_a_replay_with_another_label_map_keeps_no_row():
    rows = [
        {"status": "failed", "text": text, "adversarial": text, "label": label}
        for text, label in (("a colour", "1"), ("a hue", "0"))
    ]
    replay = {"out": "out.jsonl", "victim": brittle, "resume": True}
    assert not core.replay_file(rows, label_map={"1": "yes", "0": "no"}, **replay).failing
    with pytest.raises(core.InputError, match="not made with these settings"):
        core.replay_file(rows, label_map={"1": "no", "0": "yes"}, **replay)


def test_a_right_function_of_one_known_class_is_not_called_chance(helpers):
    rows = [{"text": f"colour {number}", "label": "yes"} for number in range(10)]
    options = core.AttackOptions(kinds="spelling", **helpers)
    assert core.attack_file(rows, victim=brittle, options=options).notes == ()


def test_probes_are_replayed_and_rejected(run, write_rows):
    rows = [
        {
            "id": f"{unit}{end}",
            "sentence": f"{unit} tea{more}.",
            "term": "tea",
            "polarity": "positive",
        }
        for unit in ("Good", "Fine")
        for end, more in (("", ""), ("_adv3", ", bad cake"))
    ]
    Path("code.py").write_text(
        'def model(asked): return ["negative" if "bad" in q[0] else "positive" for q in asked]'
    )
    command = (
        "replay",
        write_rows(rows),
        "--model=code.py:model",
        "--json",
        "--require=failing==0",
    )
    assert json.loads(run(main, *command).out)["failing"] == 2
    rejected = [
        {"id": row["id"], "sentence": row["sentence"], "rejected": True} for row in rows[1:3]
    ]
    done = run(main, *command, "--corrections", write_rows(rejected, "mine.jsonl"))
    figures = json.loads(done.out)
    assert (done.status, figures["corrections"]) == (0, 2)
    assert (figures["ars"]["mean"], figures["ars"]["n"]) == (100, 1)


def test_junit_holds_any_text(tmp_path):
    text = "<b>&\x00\x1b\ud83d"
    scores = core.score_file(
        [{"id": text, "prediction": text, "reference": "a"}], checks={"<a>": {"forbid": "b"}}
    )
    core.save_report(scores, tmp_path / "r.xml")
    assert (
        ElementTree.parse(tmp_path / "r.xml").find(".//failure").text.startswith("<a>: It has “b”.")
    )
