import json

import pytest

import core
from core.data.journal import read_journal, unfinished_marker
from tests.tiny_models import invented_rows


class Counting:
    def __init__(self, fail_after=None):
        self.seen, self.fail_after = [], fail_after

    def __call__(self, documents):
        if len(self.seen) == self.fail_after:
            raise KeyboardInterrupt
        self.seen += documents
        return [document[:20] + "." for document in documents]


def test_a_bad_row_is_reported_and_the_rest_finish(tmp_path, caplog):
    source = tmp_path / "in.jsonl"
    source.write_text(
        '{"text": "One."}\n{"text": ""}\n{broken\n{"text": null}\n{"text": "Five."}\n'
    )
    rows = core.summarize_file(source, model="lead")
    assert [row["prediction"] for row in rows] == ["One.", None, None, None, "Five."]
    assert [row["id"] for row in rows] == ["1", "2", "3", "4", "5"]
    assert "Row 2 (line 2): The document is empty." in caplog.text
    assert "Row 3 (line 3): It is not valid JSON" in caplog.text


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_an_interrupted_run_resumes(write_rows, tmp_path, name):
    source, out = write_rows(invented_rows(6)), tmp_path / name
    with pytest.raises(KeyboardInterrupt):
        core.summarize_file(source, out, model=Counting(fail_after=4), batch_size=2)
    (journal,) = tmp_path.glob("out*.jsonl")
    assert len(read_journal(journal)) == 4
    assert unfinished_marker(journal).exists()
    with journal.open("a") as file:
        file.write('{"id": "r4", "predi')

    second = Counting()
    core.summarize_file(source, out, model=second)

    assert len(second.seen) == 2
    whole = tmp_path / f"whole-{name}"
    core.summarize_file(source, whole, model=Counting())
    assert out.read_bytes() == whole.read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {source.name, name, whole.name}


def test_a_mended_row_is_redone_alone(write_rows, tmp_path):
    rows, out = invented_rows(3), tmp_path / "out.jsonl"
    core.summarize_file(
        write_rows([rows[0], {**rows[1], "document": ""}, rows[2]]), out, model=Counting()
    )
    second = Counting()
    core.summarize_file(write_rows(rows), out, model=second)
    assert second.seen == [rows[1]["document"]]
    assert all(row["prediction"] for row in read_journal(out))


def test_other_results_are_never_overwritten_unasked(write_rows, tmp_path):
    source, out = write_rows(invented_rows(2)), tmp_path / "out.jsonl"
    core.summarize_file(source, out, model="lead")
    kept = out.read_bytes()
    with pytest.raises(core.InputError, match="these settings"):
        core.summarize_file(source, out, model="lead-1")
    with pytest.raises(core.InputError, match="other input"):
        core.summarize_file(write_rows(invented_rows(2, 1), "other.jsonl"), out, model="lead")
    with pytest.raises(core.InputError, match="also the input"):
        core.summarize_file(out, out, model="lead", overwrite=True)
    assert out.read_bytes() == kept
    core.summarize_file(source, out, model="lead-1", overwrite=True)
    assert {row["model"] for row in read_journal(out)} == {"lead-1"}


def test_a_foreign_file_without_a_final_newline_is_left_alone(write_rows, tmp_path):
    out = tmp_path / "out.jsonl"
    out.write_text(json.dumps({"mine": 1}))
    with pytest.raises(core.InputError, match="these settings"):
        core.summarize_file(write_rows(invented_rows(1)), out, model="lead")
    assert json.loads(out.read_text()) == {"mine": 1}


def test_two_runs_cannot_write_one_file(write_rows, tmp_path):
    source, out = write_rows(invented_rows(1)), tmp_path / "out.jsonl"

    def start_another(_documents):
        return core.summarize_file(source, out, model="lead")

    with pytest.raises(core.InputError, match="Another run"):
        core.summarize_file(source, out, model=start_another)
