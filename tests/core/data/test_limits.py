import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

import core
from core.data.reader import read_table
from core.settings import environment_number


def test_small_files_that_unpack_to_too_much_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("SUMMLAB_UNPACKED_MB", "1")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"text\n" + b"a" * 2_000_000))
    for name in ("a.xlsx", "a.docx"):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("part.xml", "a" * 2_000_000)
    pd.DataFrame({"text": ["a" * 10_000] * 200}).to_parquet(tmp_path / "a.parquet")
    book = openpyxl.Workbook()
    book.active["A1"], book.active["AZ9000"] = "text", "far away"
    book.save(tmp_path / "sparse.xlsx")
    for name in ("a.csv.gz", "a.xlsx", "a.docx", "a.parquet", "sparse.xlsx"):
        with pytest.raises(core.InputError, match="unpacks to more than 1 MB"):
            read_table(tmp_path / name)


@pytest.mark.parametrize(("depth", "refused"), [(99, False), (100, True), (100_000, True)])
def test_a_row_nested_too_deep_is_a_bad_row(tmp_path, depth, refused):
    (tmp_path / "a.jsonl").write_text(f'{{"text": "a"}}\n{{"x": {"[" * depth}{"]" * depth}}}\n')
    good, deep = read_table(tmp_path / "a.jsonl").rows
    assert (good.problem, "nested more than 100" in str(deep.problem)) == (None, refused)


def test_too_many_columns_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text(",".join(["text", *map(str, range(2000))]) + "\na\n")
    with pytest.raises(core.InputError, match="more than 2,000 columns"):
        read_table(tmp_path / "a.csv")


def test_too_many_keys_are_refused(write_rows):
    with pytest.raises(core.InputError, match="more than 2,000 columns"):
        read_table(write_rows([{"text": "a", **{f"k{n}": n for n in range(5000)}}]))


LONG_ROWS = [{"id": n, "text": f'Line "é" {n}.\n' * 40} for n in range(1000)]
LONG_TABLES = {
    "a.csv": pd.DataFrame(LONG_ROWS).to_csv(index=False).encode(),
    "a.tsv": pd.DataFrame(LONG_ROWS).to_csv(index=False, sep="\t").encode("utf-16"),
    "a.jsonl": "\n".join(json.dumps(row, ensure_ascii=False) for row in LONG_ROWS).encode(),
}


@pytest.mark.parametrize("name", LONG_TABLES)
@pytest.mark.parametrize("sample_bytes", range(600, 606))
def test_a_limit_reads_only_the_start_wherever_that_ends(monkeypatch, name, sample_bytes):
    monkeypatch.setattr("core.data.streams.SAMPLE_BYTES", sample_bytes)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stream := io.BytesIO(LONG_TABLES[name])))
    table = read_table("-", limit=3)
    assert [row.values["text"] for row in table.rows] == [row["text"] for row in LONG_ROWS[:3]]
    assert table.is_cut and stream.tell() < len(LONG_TABLES[name]) / 4


def test_accents_after_a_long_plain_start_are_never_garbled(tmp_path, monkeypatch):
    monkeypatch.setattr("core.data.streams.SAMPLE_BYTES", 600)
    text = "text\n" + "It rained all day.\n" * 2000 + "A café.\n"
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_table(tmp_path / "a.csv").rows[-1].values == {"text": "A café."}
    (tmp_path / "a.csv").write_bytes(text.encode("cp1252"))
    with pytest.raises(core.InputError, match=r"line 2002: .* name its encoding"):
        read_table(tmp_path / "a.csv")


def test_one_file_of_a_hub_data_set(write_rows, monkeypatch):
    asked = []

    def download(*arguments, repo_type):
        asked.append((*arguments, repo_type))
        return write_rows([{"text": "a"}], "posts.json")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert read_table("hf:owner/name/data/posts.json").columns == ("text",)
    assert asked == [("owner/name", "data/posts.json", "dataset")]


@pytest.mark.parametrize("value", ["6GB", "nan", "-1"])
def test_a_limit_that_is_no_number_is_named(monkeypatch, value):
    monkeypatch.setenv("SUMMLAB_CACHE_GB", value)
    with pytest.raises(core.InputError, match="SUMMLAB_CACHE_GB must be a number"):
        environment_number("SUMMLAB_CACHE_GB", 6, least=0)
