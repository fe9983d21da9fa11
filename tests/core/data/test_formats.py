"""Columns, several references, chats, and files of one text a line."""

import json

import pytest

import core
from core.data.records import read_records
from demo.cli import main

STORY = "The mill reopens in June. Forty people will work there. The mayor is glad."
SUMMARY, OTHER = "The mill reopens in June.", "Jobs return to town."


def texts(records):
    return [(record.document, *record.references) for record in records]


def test_a_column_of_names_is_not_taken_for_the_text():
    (record,) = read_records([{"source": "Daily Post", "title": "Mill", "content": STORY}])
    assert record.document == STORY
    (record,) = read_records([{"title": "A mill is to reopen soon", "description": STORY}])
    assert record.document == STORY
    row = {"system": "bart", "model_output": SUMMARY, "reference": SUMMARY}
    assert core.score_file([row]).rows[0]["rouge1"] == 100


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"source": "Daily Post", "inhalt": STORY}, "'source' or 'inhalt'"),
        ({"content": "news", "inhalt": STORY}, "'content' or 'inhalt'"),
        ({"title": "Mill", "story_text": STORY}, "no document column"),
        ({"description": "A mill reopens soon.", "inhalt": STORY}, "'description' or 'inhalt'"),
    ],
)
def test_a_doubtful_column_is_asked_about(row, message):
    with pytest.raises(core.InputError, match=f"{message}.* --document-column"):
        read_records([row])


def test_a_summary_beside_highlights_is_the_prediction():
    row = {"article": STORY, "highlights": OTHER, "summary": SUMMARY}
    (record,) = read_records([row], required=("prediction",))
    assert (record.prediction, record.reference) == (SUMMARY, OTHER)


@pytest.mark.parametrize(
    ("cells", "columns"),
    [
        ({"references": [OTHER, SUMMARY]}, {}),
        ({"summaries": str([OTHER, SUMMARY])}, {}),
        ({"summary1": OTHER, "summary2": SUMMARY, "summary3": ""}, {}),
        ({"target": [OTHER, SUMMARY]}, {"references": "target"}),
        ({"ann": OTHER, "bo": SUMMARY}, {"references": "ann,bo"}),
    ],
)
def test_of_several_references_the_best_counts(cells, columns):
    scores = core.score_file([{"prediction": SUMMARY, **cells}], columns=columns)
    assert (scores.rows[0]["rouge2"], "the best counts" in scores.notes[0]) == (100, True)


@pytest.mark.parametrize("cell", [["One.", "Two."], "['One.\\nTwo.']", "['One.' 'Two.']"])
def test_a_list_under_a_singular_name_is_one_text(cell):
    assert texts(read_records([{"text": STORY, "highlights": cell}])) == [(STORY, "One.\nTwo.")]


def test_the_reading_of_a_list_is_said():
    description = read_records([{"text": STORY, "target": ["One.", "Two."]}]).description
    assert "a list in 'target' is the sentences of one text" in description


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_several_references_pass_through_summarize(tmp_path, suffix):
    rows = [{"text": STORY, "refs": [OTHER, SUMMARY]}, {"text": STORY, "refs": [SUMMARY]}]
    made = core.summarize_file(rows, out := tmp_path / f"out{suffix}", model="lead-1")
    assert core.summarize_file(rows, out, model="lead-1") == made
    assert [row["rouge2"] for row in core.score_file(out).rows] == [100, 100]


TURNS = [("system", "Be brief."), ("user", STORY), ("assistant", SUMMARY)]
MESSAGES = [{"role": role, "content": text} for role, text in TURNS]


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    "row",
    [
        {"messages": MESSAGES},
        MESSAGES,
        {"messages": json.dumps(MESSAGES)},
        {"messages": str(MESSAGES)},
        {"prompt": MESSAGES[:2], "completion": MESSAGES[2:]},
        {"conversations": [{"from": "human", "value": STORY}, {"from": "gpt", "value": SUMMARY}]},
        {"messages": [{"role": r, "content": [{"type": "text", "text": t}]} for r, t in TURNS]},
    ],
)
def test_a_chat_is_one_row(write_rows, row, count):
    assert texts(read_records(write_rows([row] * count))) == [(STORY, SUMMARY)] * count


@pytest.fixture
def line_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"source": [STORY, "Rain\rfell."], "target": [SUMMARY, "Rain."], "hypo": [SUMMARY, ""]}
    for (suffix, lines), name in zip(files.items(), ("docs", "refs", "outs"), strict=True):
        for path in (f"test.{suffix}", f"{name}.txt"):
            (tmp_path / path).write_bytes("".join(f"{line}\n" for line in lines).encode())


@pytest.mark.usefixtures("line_files")
def test_line_files_are_paired_by_name(run):
    assert texts(read_records("test.source")) == [(STORY, SUMMARY), ("Rain fell.", "Rain.")]
    done = run(main, "score", "test.hypo", "--json")
    assert json.loads(done.out)["rouge1"]["mean"] == 50
    assert "reference from 'test.target'" in done.err.splitlines()[0]


@pytest.mark.usefixtures("line_files")
def test_any_text_file_can_have_one_text_a_line(run):
    assert "use --lines" in run(main, "summarize", "refs.txt", "--model=lead").err
    done = run(main, "summarize", "docs.txt", "--lines", "--model=lead-1")
    assert [json.loads(row)["prediction"] for row in done.out.splitlines()] == [
        SUMMARY,
        "Rain fell.",
    ]
    flags = "--references=docs.txt --references=refs.txt --documents=docs.txt --against=refs.txt"
    report = json.loads(run(main, "score", "outs.txt", "--json", *flags.split()).out)
    assert (report["rouge1"]["mean"], report["difference"]["rouge1"]["mean"]) == (50, -50)
    assert report["novel1"]["mean"] == 0


@pytest.mark.usefixtures("line_files")
def test_line_files_of_different_lengths_are_refused(run, tmp_path):
    (tmp_path / "test.target").write_text("One.\nTwo.\nThree.\n")
    done = run(main, "score", "test.hypo")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "test.hypo has 2 lines but test.target has 3" in done.err


def test_a_limit_pairs_systems_whose_rows_come_in_another_order(write_rows):
    rows = [{"id": n, "prediction": f"a {n}", "reference": "a 0"} for n in range(4)]
    scores = core.score_file(write_rows(rows), against=write_rows(rows[::-1], "b.jsonl"), limit=2)
    ((theirs, _),) = scores.comparisons.values()
    assert [row["rouge1"] for row in theirs.rows] == [100, 50]


@pytest.mark.usefixtures("line_files")
def test_compare_takes_line_files_and_says_what_it_read(run, tmp_path):
    flags = "--predictions=test.hypo --predictions=refs.txt --model=lead-1 --metrics=rouge --json"
    done = run(main, "compare", "test.source", "--out=out", *flags.split())
    means = {
        name: scores["rouge1"]["mean"] for name, scores in json.loads(done.out)["systems"].items()
    }
    assert means == {"lead-1": pytest.approx(250 / 3), "test.hypo": 50, "refs.txt": 100}
    assert "'test.target', predictions from 'test.hypo', 'refs.txt'" in done.err.splitlines()[0]
    assert "--lines" in (tmp_path / "out/report.html").read_text("utf-8")


def test_compare_counts_the_best_reference_and_passes_over_an_endless_summary():
    row = {"text": STORY, "refs": [OTHER, SUMMARY], "summary": SUMMARY}
    rows = [row, {**row, "summary": "a " * 20_001}]
    found = core.compare_systems(rows, models="lead-1", predictions="summary", metrics="rouge")
    assert [row["rouge2"] for row in found.rows["lead-1"]] == [100, 100]
    assert "ROUGE takes 20,000" in found.rows["summary"][1]["error"]
