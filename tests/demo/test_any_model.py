"""Endpoints and functions in files, through each command."""

import json
import re
from pathlib import Path

import pytest

import core
from core.data.journal import read_journal
from core.text.spans import words
from demo import hosting
from demo.cli import main
from tests.tiny_models import document_in, invented_rows
from training.cli import main as train

ROOT = Path(__file__).parents[2]
REVIEWS = [{"text": "a good film", "label": "liked"}, {"text": "a bad story", "label": "disliked"}]
PROBES = [
    {"id": "a", "sentence": "Good tea.", "term": "tea", "polarity": "positive"},
    {"id": "a_adv1", "sentence": "Bad tea.", "term": "tea", "polarity": "negative"},
    {"id": "b", "sentence": "Good soup.", "term": "soup", "polarity": "positive"},
]
FUNCTIONS = """
def shorten(documents):
    print("chatter")
    return [" ".join(document.split()[:5]) for document in documents]

def label(texts):
    return ["liked" if "good" in text else "disliked" for text in texts]

def polarity(questions):
    return ["positive" if "Good" in sentence else "unsure" for sentence, _, _ in questions]

def broken(texts):
    return 1 / 0
"""


@pytest.fixture
def attack(run, helpers, write_rows):
    def run_attack(rows, *flags):
        named = [f"--{name.replace('_', '-')}={folder}" for name, folder in helpers.items()]
        return run(main, "attack", write_rows(rows), "--preset=paper", "--top-k=6", *named, *flags)

    return run_attack


@pytest.fixture
def functions(tmp_path):
    (tmp_path / "mine.py").write_text(FUNCTIONS)
    return tmp_path / "mine.py"


def test_a_function_summarizes_and_its_prints_stay_out_of_the_results(run, functions, write_rows):
    done = run(
        main, "summarize", write_rows([{"text": "a b c d e f"}]), f"--model={functions}:shorten"
    )
    assert (json.loads(done.out)["prediction"], done.err.split()[0]) == ("a b c d e", "chatter")


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (":broken", "line 13 with ZeroDivisionError"),
        (":nope", "no function named"),
        ("", "Name the function"),
    ],
)
def test_a_bad_function_gets_one_line(run, functions, write_rows, ending, message):
    done = run(main, "summarize", write_rows(invented_rows(1)), f"--model={functions}{ending}")
    assert (done.status, done.err.count("\n"), message in done.err) == (2, 1, True)


def test_an_edited_file_resumes_only_on_the_users_word(run, functions, write_rows, tmp_path):
    flags = [
        write_rows(invented_rows(2)),
        f"--model={functions}:shorten",
        "--out",
        tmp_path / "o.jsonl",
    ]
    run(main, "summarize", *flags, "--limit=1")
    functions.write_text(FUNCTIONS.replace(":5", ":2"))
    assert run(main, "summarize", *flags).status == 2
    assert run(main, "summarize", *flags, "--resume").status == 0
    assert [len(row["prediction"].split()) for row in read_journal(flags[-1])] == [5, 2]


def test_a_function_that_gives_only_labels_is_attacked_and_replayed(
    attack, run, functions, tmp_path
):
    victim, out = f"--victim={functions}:label", tmp_path / "out.jsonl"
    report = json.loads(attack(REVIEWS, victim, "--json", "--out", out).out)
    assert (report["clean_accuracy"]["mean"], report["counts"]["success"]) == (100, 1)
    assert [edit["old"] for edit in read_journal(out)[0]["edits"]] == ["good"]
    assert (
        json.loads(run(main, "replay", out, victim, "--json").out)["transfer_rate"]["mean"] == 100
    )


@pytest.mark.parametrize("budget", [1, 3, 10, 60])
def test_a_bare_label_that_needs_two_edits_flips_within_the_budget(helpers, budget):
    seen = []

    def victim(texts):
        seen.extend(texts)
        return [int(bool({"good", "great"} & set(words(text)))) for text in texts]

    options = core.AttackOptions(preset="paper", max_queries=budget, max_changed=1, **helpers)
    found = core.attack_classifier("good town great story", victim, options)
    assert found.queries == len(seen) <= budget
    if budget == 60:
        assert (found.status, [edit.old for edit in found.edits]) == ("success", ["good", "great"])


def test_replies_without_a_label_are_counted_shown_and_no_success(attack, serve, tmp_path):
    server = serve(lambda prompt: "Liked." if "a good film" in prompt else "I cannot say.")
    done = attack(
        REVIEWS, "--victim=openai:m", "--max-queries=9", "--json", "--out", tmp_path / "o.jsonl"
    )
    report, (held, unlabelled) = json.loads(done.out), read_journal(tmp_path / "o.jsonl")
    assert (report["counts"]["success"], report["clean_accuracy"]["mean"]) == (0, 50)
    assert done.err.count("may send") == 1 and "up to 18 requests" in done.err
    assert (
        f"{len(server.requests) - 1} of {len(server.requests)} replies named no label" in done.err
    )
    assert held["unlabelled_replies"] == ["I cannot say."] * (held["queries"] - 1)
    assert "I cannot say." in unlabelled["reason"] and "disliked, liked" in server.prompts[0]


def test_an_endpoint_always_has_a_budget_and_needs_its_classes_in_words(attack, serve):
    serve(lambda _: "liked")
    assert "up to 400 requests" in attack(REVIEWS, "--victim=openai:m").err
    numbered = attack([{**row, "label": n} for n, row in enumerate(REVIEWS)], "--victim=openai:m")
    assert (numbered.status, "--labels" in numbered.err) == (2, True)


def test_without_labels_a_model_that_writes_needs_its_task(attack, serve, functions):
    server = serve(lambda prompt: " ".join(document_in(prompt).split()[:5]))
    rows = [{"text": "The big movie began in town today, and the ferry was full of people."}]
    for victim in ("openai:m", f"{functions}:shorten", f"{functions}:label"):
        done = attack(rows, f"--victim={victim}")
        assert (done.status, "--task" in done.err, done.out) == (2, True, "")
    assert not server.requests
    for victim in ("openai:m", f"{functions}:shorten"):
        assert json.loads(attack(rows, f"--victim={victim}", "--task=summarize").out)["drop"] > 0


def test_an_aspect_reply_without_a_polarity_is_wrong_and_shown(
    run, serve, functions, write_rows, tmp_path
):
    serve(lambda prompt: "Positive" if "Good" in prompt else "unsure")
    for number, model in enumerate(("openai:m", f"{functions}:polarity")):
        out = tmp_path / f"{number}.csv"
        done = run(
            main, "probe", "score", write_rows(PROBES), "--model", model, "--json", "--out", out
        )
        assert (json.loads(done.out)["ars"]["mean"], json.loads(done.out)["ars"]["n"]) == (50, 2)
        assert "1 of 3 replies named no label, such as 'unsure'" in done.err
        assert core.score_probes(out, predictions="prediction").ars.n == 2


def test_a_prompt_is_a_text_or_a_file(run, serve, write_rows, tmp_path):
    server, source = serve(), write_rows([{"text": "Late."}])
    (tmp_path / "p.txt").write_bytes("Résume: {document}\r\n".encode("utf-8-sig"))
    for prompt in (tmp_path / "p.txt", "Be brief. " * 99):
        run(main, "summarize", source, "--model=openai:m", "--prompt", prompt)
    assert server.prompts == ["Résume: Late.", ("Be brief. " * 99).strip() + "\n\nLate."]
    assert "no prompt file" in run(main, "summarize", source, "--prompt=typo.txt").err


def test_they_are_systems_in_a_study(run, serve, functions, tiny, write_rows, tmp_path):
    server = serve(lambda prompt: prompt[:40] if "Copy" in prompt else "Nothing.")
    write_rows(invented_rows(6), "one.jsonl")
    (tmp_path / "study.toml").write_text(f"""
        train_rows = 2\nvalidation_rows = 1\ntest_rows = 2\nfaithfulness_rows = 0
        [datasets]\none = {{train = "one.jsonl"}}
        [systems]
        copies = {{kind = "pretrained", model = "openai:m", prompt = "{{document}} Copy."}}
        usual = {{kind = "pretrained", model = "openai:m"}}
        mine = {{kind = "pretrained", model = "mine.py:shorten"}}
        chat = {{kind = "pretrained", model = '{tiny["chat"]}'}}""")
    command = ["matrix", tmp_path / "study.toml", "--out", tmp_path / "out", "--device=cpu"]

    def scores():
        study = core.load_study(tmp_path / "out")
        return {name: study.matrix(name).stiffness.mean for name in study.systems}

    assert run(train, *command).status == 0
    assert min(scores()["copies"], scores()["mine"]) > scores()["usual"] == 0 and len(scores()) == 4
    server.answer = lambda _: "Nothing."
    assert "may have changed" in run(train, *command).err
    assert run(train, *command, "--resume").status == 0 < scores()["copies"]
    assert run(train, *command, "--overwrite").status == 0 == scores()["copies"]


@pytest.mark.parametrize("public", ["0", "1"])
def test_the_page_runs_only_the_files_and_public_endpoints_that_are_listed(monkeypatch, public):
    monkeypatch.setenv("SUMMLAB_PUBLIC", public)
    monkeypatch.setenv("SUMMLAB_SUMMARIZERS", "mine.py:shorten,openai:m")
    assert len(hosting.SUMMARIZERS.allowed(["mine.py:shorten", "openai:m"], 2)) == 2
    for menu in (hosting.SUMMARIZERS, hosting.VICTIMS, hosting.ASPECT_MODELS, hosting.CHECKERS):
        with pytest.raises(core.InputError, match=r"offers only|runs a file only"):
            menu.allowed(["mine.py:other"])
    if public == "1":
        with pytest.raises(core.InputError, match="offers only"):
            hosting.SUMMARIZERS.allowed(["openai:m@http://127.0.0.1:1/v1"])


def test_the_manuals_function_files_run(attack, run, serve, write_rows, tmp_path, monkeypatch):
    import joblib
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs/models.md").read_text()
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", manual, re.DOTALL):
        Path(name).write_text(code)
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression())
    joblib.dump(
        pipeline.fit(*zip(*(row.values() for row in REVIEWS), strict=True)), "pipeline.joblib"
    )
    report = json.loads(attack(REVIEWS, "--victim=classifier.py:predict", "--json").out)
    assert report["clean_accuracy"]["mean"] == 100 and report["queries"]["mean"] > 1
    service = serve(lambda text: (200, {"summary": text.upper()}))
    monkeypatch.setenv("SUMMARY_SERVICE", service.url)
    done = run(main, "summarize", write_rows([{"text": "Late."}]), "--model=service.py:summarize")
    assert json.loads(done.out)["prediction"] == "LATE."
