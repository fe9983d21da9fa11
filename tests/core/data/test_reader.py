import csv
import datetime
import gzip
import io
import json

import datasets
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import InputError
from core.data.export import export_rows
from core.data.reader import read_table
from core.data.records import read_records

HEADER = ["id", "article", "highlights"]
ROWS = [["007", 'She said "yes", café; £5.\nNext line.', "None"], ["2", "N/A", "It’s fine"]]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def delimited(rows=(HEADER, *ROWS), **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Notes on the data"])
    sheet = book.create_sheet()
    for row in (["Export"], [], HEADER, *ROWS):
        sheet.append(row)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def triples(source, **options):
    return [[r.id, r.document, r.reference] for r in read_records(source, **options)]


LINES = "\n".join(map(json.dumps, OBJECTS))
SAME_TABLE = {
    "plain.csv": delimited().encode(),
    "mark.CSV": delimited().encode("utf-8-sig"),
    "windows.csv": delimited(delimiter=";").encode("cp1252"),
    "mac.csv": delimited(lineterminator="\r").encode(),
    "hint.csv": ("sep=|\r\n" + delimited(delimiter="|")).encode(),
    "title.csv": delimited([["Summary"], [], HEADER, ["", "", ""], *ROWS, []]).encode(),
    "capitals.tsv": delimited([[" ID", "Article ", "HIGHLIGHTS"], *ROWS], delimiter="\t").encode(),
    "excel-unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "no-mark.csv": delimited().encode("utf-16-le"),
    "packed.csv.gz": gzip.compress(delimited().encode()),
    "lines.jsonl": LINES.encode(),
    "lines.json": LINES.replace("}\n", "}\r\n\r\n").encode("utf-8-sig"),
    "chat.jsonl": f"```json\n// two rows\n{LINES}\n```\n".encode(),
    "array.json": json.dumps(OBJECTS, indent=2).encode(),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}).encode(),
    "pandas.json": pd.DataFrame(OBJECTS).to_json().encode(),
    "book.xlsx": workbook(),
    "table.parquet": pd.DataFrame(OBJECTS).to_parquet(),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_form_of_a_table_reads_alike(tmp_path, name):
    (tmp_path / name).write_bytes(SAME_TABLE[name])
    assert triples(tmp_path / name) == ROWS


cells = st.text("ab,;\t|\"'\n é=", min_size=0, max_size=12).map(lambda text: f"x{text}")


@given(
    st.lists(st.lists(cells, min_size=2, max_size=2), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
)
def test_any_cells_survive_any_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("cells") / "table.csv"
    path.write_bytes(delimited([["text", "summary"], *rows], delimiter=separator).encode())
    assert [row[1:] for row in triples(path)] == rows


@pytest.mark.parametrize(
    ("content", "documents"),
    [
        ("text\nOne, two, three.\nFour; five.\n", ["One, two, three.", "Four; five."]),
        ('id\ttext\n1\t"Yes," she said.\n2\tNext.\n', ['"Yes," she said.', "Next."]),
        ('id,text\n1,"Never closed\n2,Next.\n', ['"Never closed', "Next."]),
        ('id,text\n1,"Go now\n2,Next.\n3,A pipe of 5"\n', ['"Go now', "Next.", 'A pipe of 5"']),
        ('id,text\n1,"Say \\"hi\\", Bo."\n2,Next.\n', ['Say "hi", Bo.', "Next."]),
        ('id,text\n1,"Say "hi" now"\n2,One, two.\n3,Next.\n', ['"Say "hi" now"', None, "Next."]),
        ('id,text\n1,"Go\n2,"One, two."\n3,"Yes" I do', ['"Go', "One, two.", '"Yes" I do']),
        ('id,text\n7,"Prize:\n1,000 pounds"\n', ["Prize:\n1,000 pounds"]),
        ("About,,Form\nid,text,kind\n1,One.,story\n", ["One."]),
        ("# Exported today\ntext\nOne.\n", ["One."]),
        ("Source,Helpdesk\nBy,Ann\nid,text\n1,One.\n", ["One."]),
        ("id,text\n1,One, two.\n2,Next.\n", [None, "Next."]),
    ],
)
def test_typed_files_lose_no_row(tmp_path, content, documents):
    (tmp_path / "typed.csv").write_text(content)
    assert [record.document for record in read_records(tmp_path / "typed.csv")] == documents


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"a,b\n1,2\n", "no document column. Its columns are: 'a', 'b'"),
        ("a.csv", b"text,article\n1,2\n", "could be 'text' or 'article'"),
        ("a.csv", b"text,text\n1,2\n", "more than one column"),
        ("a.csv", b'id,text\n1,"Say "hi"\nand go."\n2,Next.\n', "marks from line 2 on"),
        ("a.csv", b'id,text\n1,"Go\n2,"One.\nTwo."\n', "marks from line 2 on"),
        ("a.csv", b'id,text\n1,Whole.\n2,"Cut sho', "marks from line 3 on"),
        ("a.csv", b'id,text\n1,"One.\nTwo."\n2,"Three,\nfour, five\nsix, and', "from line 4 on"),
        ("a.json", b'// By jq\n{\n"text": "a"\n}\n{\n"text": "b"\n}', "line 5.* one object a line"),
        ("a.csv", b"text\n", "no rows"),
        ("a.csv", b"", "is empty"),
        ("a.csv", "text\nçà éé è ü".encode() + b"\n\xff", "line 3"),
        ("a.csv", bytes(range(32)) * 9, "not a text file"),
        ("a.json", b'[\n{"text": "a"},\n', "not valid JSON"),
        ("a.jsonl", b"[" * 100_000, "nested more than 100"),
        ("a.jsonl.gz", gzip.compress(LINES.encode())[:-9], "Cannot read"),
        ("a.xlsx", b"nonsense", "Cannot read"),
        ("a.pdf", b"nonsense", "Cannot read"),
        ("a.xls", b"nonsense", "unknown kind"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_records(tmp_path / name)


def test_unusual_columns_can_be_named(tmp_path):
    (tmp_path / "a.csv").write_text("Title\nInhalt;Kurz\nEins, zwei.;Drei\n")
    columns = {"document": "inhalt", "reference": "Kurz"}
    assert triples(tmp_path / "a.csv", columns=columns) == [["1", "Eins, zwei.", "Drei"]]


def test_a_folder_of_texts(tmp_path):
    for name, text in {"b.txt": "Two.", "a.md": "One.", ".hidden.txt": "No.", "c.pdf": "x"}.items():
        (tmp_path / name).write_text(text)
    records = read_records(tmp_path)
    assert [(r.id, r.document) for r in records] == [
        ("a.md", "One."),
        ("b.txt", "Two."),
        ("c.pdf", None),
    ]
    assert "Cannot read c.pdf" in records[2].problem


@pytest.mark.parametrize("limit", [None, 1])
def test_a_data_set_through_the_datasets_library(tmp_path, monkeypatch, limit):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    (tmp_path / "set").mkdir()
    pd.DataFrame(OBJECTS).to_parquet(tmp_path / "set" / "test.parquet")
    assert triples(f"hf:{tmp_path / 'set'}:test", limit=limit) == ROWS[:limit]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Both cafés† close early.", "cp1252"),
        ("She was naïve.", "cp1252"),
        ("The naïve café owner paid £4.", "cp1252"),
        ("The piñata broke.", "cp1252"),
        ("Straße", "cp1252"),
        ("Zażółć gęślą jaźń", "cp1250"),
        ("Teşekkür ederim.", "cp1254"),
        ("Dome nolēma slēgt tiltu uz remontu līdz jūnijam.", "cp1257"),
        ("The ticket costs £5.", "cp1252"),
        ("Rada miasta ogłosiła, że żłobek będzie otwarty w środę.", "cp1250"),
        ("Совет решил закрыть мост на ремонт.", "cp1251"),
        ("Le conseil a décidé de fermer le pont à Noël.", "mac_roman"),
        ("市議会は橋を修理のため閉鎖することを決めた。", "cp932"),
    ],
)
def test_an_old_encoding_is_found_and_called_a_guess(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    records = read_records(tmp_path / "a.txt")
    assert (records[0].document, "(probably " in records.description) == (text, True)


def test_a_given_encoding_overrides_the_guess(tmp_path):
    (tmp_path / "a.csv").write_bytes(delimited(lineterminator="\r").encode("mac_roman"))
    assert triples(tmp_path / "a.csv", encoding="mac_roman") == ROWS


def test_the_description_names_rows_encoding_columns_and_what_was_skipped(tmp_path):
    (tmp_path / "a.csv").write_text("Export\n\nid,body,tldr,url\n1,It is é.,Yes.,x\n2,,No.,y\n")
    assert read_records(tmp_path / "a.csv").description == (
        "Read 2 rows of a.csv (UTF-8): id from 'id', document from 'body', reference from 'tldr'; "
        "other columns: 'url'; skipped 1 line above the header; 1 row cannot be used."
    )


def test_a_data_row_never_takes_the_headers_place(tmp_path):
    rows = [[f"Day {n}", f"It rained {n} times.", "story", "text"] for n in range(4)]
    (tmp_path / "a.csv").write_text(delimited([["headline", "content", "kind", "form"], *rows]))
    assert [r.document for r in read_records(tmp_path / "a.csv")] == [row[1] for row in rows]


def test_stray_quotes_in_a_tsv_swallow_no_row(tmp_path):
    texts = ['"Go, she said.', "Next.", 'A pipe of 5"', "Last."]
    lines = [f"{name}\t{text}\n" for name, text in zip("wxyz", texts, strict=True)]
    (tmp_path / "a.tsv").write_text("id\ttext\n" + "".join(lines))
    assert [record.document for record in read_records(tmp_path / "a.tsv")] == texts


def test_json_lines_of_one_line_are_one_row(write_rows):
    row = {"text": "Fine.", "edits": [{"start": 0, "end": 4}]}
    assert [r.values for r in read_table(write_rows([row])).rows] == [row]


@pytest.mark.parametrize("name", ["lines.json", "plain.csv", "excel-unicode.txt"])
def test_a_table_on_standard_input(monkeypatch, name):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAME_TABLE[name])))
    assert triples("-") == ROWS


def test_a_table_that_was_read_is_a_source(tmp_path):
    (tmp_path / "a.csv").write_text(delimited())
    table = read_table(tmp_path / "a.csv")
    (tmp_path / "a.csv").unlink()
    assert (triples(table), triples(table, limit=1)) == (ROWS, ROWS[:1])


def test_a_folder_counts_the_files_that_it_skips(tmp_path):
    for name in ("a.txt", "b.rtf", "c.rtf", "d.doc"):
        (tmp_path / name).write_text("One.")
    assert "skipped 2 .rtf files; skipped 1 .doc file" in read_records(tmp_path).description


def test_exported_text_never_runs_as_a_formula(tmp_path):
    rows = [{"text": "=1+1", "score": -1.5}, {"text": " @x", "score": None}]
    export_rows(rows, tmp_path / "a.csv")
    export_rows(rows, tmp_path / "a.xlsx")
    assert [list(row.values.values()) for row in read_table(tmp_path / "a.csv").rows] == [
        ["'=1+1", "-1.5"],
        ["' @x", ""],
    ]
    cell = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_a_workbooks_cells_read_as_excel_shows_them(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "text", "day", "length"])
    book.active.append([1, "One.", datetime.datetime(2024, 3, 1)])
    book.active.append([2, "Two.", datetime.datetime(2024, 3, 1, 9, 30), 0.1 + 0.2])
    book.save(tmp_path / "a.xlsx")
    assert [list(row.values.values()) for row in read_table(tmp_path / "a.xlsx").rows] == [
        ["1", "One.", "2024-03-01", ""],
        ["2", "Two.", "2024-03-01 09:30:00", "0.3"],
    ]
    book.active["B3"] = '=B2&" Two."'
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="cell B3 has a formula with no stored value"):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize("form", ["memory", "stream", "parquet", "hub", "streamed hub"])
def test_a_class_label_gives_its_names(tmp_path, monkeypatch, form):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    rows = datasets.Dataset.from_dict({"text": ["Good.", "Bad.", "Odd."], "label": [1, 0, -1]})
    rows = rows.cast_column("label", datasets.ClassLabel(names=["negative", "positive"]))
    rows.to_parquet(path := tmp_path / "set" / "test.parquet")
    sources = {"memory": rows, "stream": rows.to_iterable_dataset(), "parquet": path}
    source = sources.get(form, f"hf:{path.parent}:test")
    table = read_table(source, limit=3 if form == "streamed hub" else None)
    assert [row.values["label"] for row in table.rows] == ["positive", "negative", -1]
