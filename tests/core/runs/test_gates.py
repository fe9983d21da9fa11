"""A gate passes only what it measured."""

import json
import random
from pathlib import Path

import pytest

import core
from core.data.journal import read_journal, unfinished_marker
from demo.cli import main

SIZE = 12
GOOD, BAD = "The ferry leaves at noon.", "Goats eat hats in silence."
# It crashes on the rows that are marked, and is otherwise wrong on those that mention goats.
MODELS = """
def _checked(texts):
    if any("CRASH" in str(text) for text in texts):
        raise ConnectionError("no route")
    return texts

def write(documents):
    return [text.partition("|")[0] for text in _checked(documents)]

def judge(pairs):
    return [0.0 if "Goats" in claim else 1.0 for _, claim in _checked(pairs)]

def classify(texts):
    return ["bad" if "Goats" in text else "good" for text in _checked(texts)]

def aspects(questions):
    return ["negative" if "Goats" in q[0] else "positive" for q in _checked(questions)]
"""
JUDGED = (
    "--metrics=faithfulness",
    "--faithfulness-model=models.py:judge",
    "--no-faithfulness-baseline",
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models.py").write_text(MODELS)


def summary_row(number, text):
    # The judge is asked only about sentences that are not copies.
    document = f"{text[:-1]} today.| Row {number}."
    return {"id": f"r{number}", "document": document, "reference": GOOD, "prediction": text}


def text_row(number, text):
    return {"id": f"r{number}", "text": f"{text} Row {number}.", "label": "good"}


def aspect_row(number, text):
    sentence = f"{text[:-1]}, and so does tea {number}."
    answer = "negative" if text == BAD else "positive"
    return {
        "id": f"r{number}",
        "sentence": sentence,
        "term": "tea",
        "polarity": "positive",
        "mine": answer,
    }


def study_row(number, text):
    return {**summary_row(number, text), "system": "mine", "train": "news", "test": "news"}


def null(field):
    return lambda row: {**row, field: None}


def empty(field):
    return lambda row: {**row, field: ""}


def marked(field, mark):
    return lambda row: {**row, field: f"{mark} {row[field]}"}


def replaced(field, text):
    return lambda row: {**row, field: text}


def damaged(row):
    return json.dumps(row)[:-9]


def unreached(_row):
    return None


def answer(prompt):
    if "FAULT" in prompt:
        return int(prompt.partition("FAULT")[2][:3]), {"error": {"message": "It went wrong."}}
    if "REFUSE" in prompt:
        return "I'm sorry, but I can't help with that."
    if "good, bad" in prompt or "bad, good" in prompt:
        return "bad" if "Goats" in prompt else "good"
    if "neutral" in prompt:
        return "negative" if "Goats" in prompt else "positive"
    return BAD if "Goats" in prompt else GOOD


def of_file(field):
    return [null(field), empty(field), damaged, unreached]


def of_server(field):
    return [marked(field, mark) for mark in ("FAULT500", "FAULT400", "REFUSE")]


NO_ANSWERS = [replaced("prediction", text) for text in ("<think>Hm.", "I cannot help with that.")]
ATTACK = ("attack", "--preset=typos", "--max-queries=2", "--labels=good,bad")
# A command, what makes its rows, a requirement that the bad rows fail, and the ways to lose a row.
CASES = {
    "score": (
        ("score",),
        summary_row,
        "rouge1>=99",
        [*of_file("prediction"), null("reference"), *NO_ANSWERS],
    ),
    "score by a judge": (
        ("score", *JUDGED),
        summary_row,
        "any_unsupported<=1",
        [*of_file("prediction"), null("document"), marked("prediction", "CRASH")],
    ),
    "compare a column": (
        ("compare", "--predictions=prediction", *JUDGED),
        summary_row,
        "any_unsupported<=1",
        [*of_file("prediction"), *NO_ANSWERS, marked("prediction", "CRASH")],
    ),
    "compare a function": (
        ("compare", "--model=models.py:write", "--metrics=rouge"),
        summary_row,
        "rouge1>=90",
        [*of_file("document"), marked("document", "CRASH")],
    ),
    "compare an endpoint": (
        ("compare", "--model=openai:m", "--metrics=rouge"),
        summary_row,
        "rouge1>=99",
        of_server("document"),
    ),
    "a difference": (
        (
            "compare",
            "--predictions=prediction",
            "--predictions=reference",
            "--reference-column=reference",
            "--metrics=rouge",
        ),
        summary_row,
        "differences.prediction.reference.rouge1>=-1",
        of_file("prediction"),
    ),
    "attack a function": (
        (*ATTACK, "--victim=models.py:classify"),
        text_row,
        "clean_accuracy>=99",
        [*of_file("text"), null("label"), marked("text", "CRASH")],
    ),
    "attack an endpoint": (
        (*ATTACK, "--victim=openai:m"),
        text_row,
        "clean_accuracy>=99",
        of_server("text"),
    ),
    "probe a column": (
        ("probe", "score", "--predictions=mine"),
        aspect_row,
        "ars>=99",
        [*of_file("mine"), null("polarity")],
    ),
    "probe a function": (
        ("probe", "score", "--model=models.py:aspects"),
        aspect_row,
        "ars>=99",
        [*of_file("sentence"), marked("sentence", "CRASH")],
    ),
    "probe an endpoint": (
        ("probe", "score", "--model=openai:m"),
        aspect_row,
        "ars>=99",
        of_server("sentence"),
    ),
    "matrix": (
        ("matrix",),
        study_row,
        "systems.mine.rouge1.stiffness>=99",
        [null("reference"), null("prediction"), empty("prediction"), *NO_ANSWERS, unreached],
    ),
}


def write(rows):
    """A row that is None was not reached by the run that wrote the file."""
    lines = [row if isinstance(row, str) else json.dumps(row) for row in rows if row is not None]
    (path := Path("rows.jsonl")).write_text("".join(f"{line}\n" for line in lines))
    unfinished_marker(path).unlink(missing_ok=True)
    if None in rows:
        unfinished_marker(path).write_text(str(len(rows)))
    return path


@pytest.mark.parametrize("case", CASES)
def test_no_loss_of_rows_turns_a_failure_into_a_pass(case, run, serve, helpers, monkeypatch):
    serve(answer)
    monkeypatch.setenv("SUMMLAB_RETRIES", "0")
    command, make_row, requirement, losses = CASES[case]
    if command[0] == "attack":
        command = (*command, f"--similarity-model={helpers['similarity_model']}")

    def status(rows):
        return run(main, *command, write(rows), "--require", requirement).status

    assert status([make_row(number, GOOD) for number in range(SIZE)]) == 0
    chance = random.Random(case)
    # Each way of losing rows is tried alone, and then all are mixed.
    for ways in [*([loss] for loss in losses), losses, losses, losses]:
        bad = set(chance.sample(range(SIZE), chance.randint(2, 8)))
        rows = [make_row(number, BAD if number in bad else GOOD) for number in range(SIZE)]
        assert status(rows) == 1
        lost = bad | set(chance.sample(range(SIZE), chance.randint(0, 2)))
        kept = [chance.choice(ways)(row) if n in lost else row for n, row in enumerate(rows)]
        assert status(kept) == 3, kept


def score(run, rows, *flags):
    return run(main, "score", write(rows), *flags)


def good_rows(count=SIZE):
    return [summary_row(number, GOOD) for number in range(count)]


def test_a_lost_row_is_named_and_can_be_allowed(run):
    rows = good_rows()
    rows[4]["prediction"] = None
    done = score(run, rows, "--require=rouge1>=99")
    assert done.status == 3 and "1 of 12 rows" in done.err
    assert "Row 5 (id r4): The prediction is missing." in done.err.splitlines()[-1]
    assert score(run, rows, "--require=rouge1>=99", "--allow-missing=1").status == 0
    assert score(run, rows, "--require=rouge1<99", "--allow-missing=1").status == 1
    assert score(run, [*rows, None], "--require=rouge1>=99", "--allow-missing=1").status == 3
    assert score(run, rows).status == 0


def test_an_unfinished_file_stays_unfinished_through_another_command(run):
    write([*good_rows(), None, None])
    assert run(main, "summarize", "rows.jsonl", "--model=lead", "--out=out.csv").status == 0
    done = run(main, "score", "out.csv", "--require=rouge1>=0", "--allow-missing=1")
    assert done.status == 3 and "2 of 14 rows" in done.err
    assert core.score_file("out.csv").run.statuses("out.csv")[-3:] == ["done", "missing", "missing"]


def test_no_allowance_covers_a_file_that_does_not_say_how_much_it_lacks(run):
    unfinished_marker(path := write(good_rows())).touch()
    assert run(main, "score", path, "--require=rouge1>=0", "--allow-missing=99").status == 3


def test_a_system_that_failed_leaves_no_verdict_on_any(run):
    flags = ("--model=lead", "--model=./nowhere", "--metrics=rouge", "--require=lead.rouge1>=0")
    done = run(main, "compare", write(good_rows()), *flags)
    assert done.status == 3 and "./nowhere failed" in done.err.splitlines()[-1]


@pytest.mark.parametrize(("size", "status"), [(2, 1), (9, 1), (10, 0)])
def test_the_gate_and_the_findings_name_a_winner_on_the_same_rows(run, size, status):
    rows = [
        {**row, "other": f"{BAD} {'ferry ' * (n % 2)}"} for n, row in enumerate(good_rows(size))
    ]
    flags = ("--predictions=prediction", "--predictions=other", "--metrics=rouge")
    done = run(
        main, "compare", write(rows), *flags, "--require=differences.prediction.other.rouge1.low>0"
    )
    assert (done.status, "prediction is ahead" in done.out) == (status, status == 0)


@pytest.mark.parametrize(
    ("rows", "flags", "said"),
    [
        ([summary_row(n + 1, GOOD) for n in range(SIZE)], ("--sample=6",), "other texts"),
        (good_rows(), ("--sample=6", "--seed=1"), "another sample"),
        (good_rows(), ("--sample=7",), "it has 6 rows and this run has 7"),
        (good_rows(), ("--sample=6", "--rouge-accents"), "was accents:split, is now accents:kept"),
        (
            good_rows(),
            ("--sample=6", "--faithfulness-model=other.py:judge"),
            "model:other.py:judge",
        ),
    ],
)
def test_a_baseline_that_does_not_fit_is_refused_before_any_work(run, rows, flags, said):
    Path("other.py").write_text(MODELS)
    command = (
        "compare",
        "rows.jsonl",
        "--model=models.py:write",
        *JUDGED,
        "--metrics=rouge,faithfulness",
    )
    write(good_rows())
    assert run(main, *command, "--sample=6", "--out=before").status == 0
    gate = ("--baseline=before", "--require=change.rouge1>=0")
    assert run(main, *command, "--sample=6", *gate).status == 0
    write(rows)
    done = run(main, *command, *flags, *gate, "--out=after")
    assert (done.status, said in done.err, Path("after").exists()) == (2, True, False)


@pytest.mark.parametrize("field", ["prediction", "reference"])
def test_a_baseline_that_lacks_rows_is_refused(run, field):
    rows = [{**row, field: None} if n > 2 else row for n, row in enumerate(good_rows())]
    Path("before.json").write_text(score(run, rows, "--json").out)
    done = score(run, good_rows(), "--baseline=before.json", "--require=change.rouge1>=0")
    assert done.status == 2 and "The baseline lacks 9 of its rows" in done.err


@pytest.mark.parametrize("baseline", ["own", "own/comparison.json", "./own/../own"])
def test_a_run_cannot_replace_its_own_baseline(run, baseline):
    command = ("compare", write(good_rows()), "--model=lead", "--metrics=rouge", "--out=own")
    run(main, *command)
    before = Path("own/comparison.json").read_bytes()
    done = run(main, *command, "--baseline", baseline, "--require=change.rouge1>=0")
    assert (done.status, "would replace the baseline" in done.err) == (2, True)
    assert Path("own/comparison.json").read_bytes() == before


class Mending(core.Summarizer):
    """Its judge has replaced a false draft with a true sentence."""

    def signature(self, options):
        return core.load_summarizer("lead").signature(options)

    def _summarize_batch(self, documents, options):
        mended = {"text": GOOD, "draft": BAD, "checked_by": "models.py:judge"}
        return [core.Summary(model="mending", signature="", **mended) for _ in documents]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_judge_scores_the_drafts_of_a_system_whose_sentences_it_chose(run, suffix):
    Path("other.py").write_text(MODELS)
    model, source = Mending(core.load_summarizer("lead").ref), write(good_rows())
    options = core.ScoreOptions(faithfulness_model="models.py:judge")
    found = core.compare_systems(source, models={"mending": model}, score_options=options)
    assert found.means["mending"]["any_unsupported"].mean == 100
    assert "100.0% [75.8, 100.0] of the summaries by mending (before mending)" in found.findings[0]
    assert "Doubts before mending" in found.report.rows
    assert [s["support"] for s in found.rows["mending"][0]["faithfulness_sentences"]] == [1]

    core.summarize_file(source, out := f"out{suffix}", model=model)
    gate = "--require=any_unsupported<=0"
    for command in (["score", out], ["compare", out, "--predictions=prediction"]):
        done = run(main, *command, *JUDGED, gate)
        assert done.status == 1 and "before mending, is 100" in done.err
        assert run(main, *command, *JUDGED, "--faithfulness-model=other.py:judge", gate).status == 0


def test_a_checker_that_cannot_load_is_an_error_that_names_the_way_on(run, tiny, monkeypatch):
    def offline(*_arguments):
        raise core.errors.Unreachable("The Hub is unreachable.")

    monkeypatch.setattr("core.faithfulness.checker.load_judge", offline)
    source = write(good_rows(2))
    done = run(main, "compare", source, "--model=lead")
    assert done.status == 3 and "--metrics rouge,novelty" in done.err
    command = ("summarize", source, "--model", tiny["bart"], "--out=out.jsonl")
    done = run(main, *command, "--prefer-supported")
    assert done.status == 3 and "--no-prefer-supported" in done.err
    assert run(main, *command, "--no-prefer-supported").status == 0
    assert len(read_journal(Path("out.jsonl"))) == 2
