"""The one reader behind every command and tab: a file, a folder or a Hub data set to a table."""

import io
import logging
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from core.data.columns import USUAL_NAMES, plain_name
from core.data.decoding import decode
from core.data.documents import DOCUMENT_SUFFIXES, document_text
from core.data.export import as_written, is_export
from core.data.grids import delimited_rows, spreadsheet_rows
from core.data.journal import unfinished_marker
from core.data.json_rows import json_rows
from core.data.table import Row, Table, check_archive, check_unpacked, gunzip, make_table
from core.errors import InputError, SummLabError, first_line

log = logging.getLogger(__name__)

TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".parquet", ".xml")
HUB_PREFIX = "hf:"

# A path or its like, or rows in memory: a DataFrame, a Dataset or a list of dictionaries.
Source = str | Path | Table | Iterable[Any]


def read_table(
    source: Source,
    *,
    limit: int | None = None,
    encoding: str | None = None,
    expected_columns: Collection[str] = (),
) -> Table:
    """`source` is a path, "-", hf:OWNER/NAME[:CONFIG]:SPLIT, hf:OWNER/NAME/FILE or rows."""
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, not {limit}.")
    if isinstance(source, Table):
        return replace(source, rows=source.rows[:limit])
    known = {*map(plain_name, expected_columns), *(n for ns in USUAL_NAMES.values() for n in ns)}
    if not isinstance(source, str | os.PathLike):
        with _explained(name := f"the {type(source).__name__}"):
            return make_table(name, _memory_rows(source), limit)
    path = Path(source).expanduser()
    name = path.name or str(source)
    rows: Iterable[Row]
    if isinstance(source, str) and source.startswith(HUB_PREFIX):
        with _explained(source):
            if source.count("/") > 1 and source.count(":") == 1:
                data, suffix = _read_bytes(_hub_file(source))
                return make_table(source, _file_rows(data, source, suffix, encoding, known), limit)
            return make_table(source, _hub_rows(source, limit), limit)
    with _explained(name):
        if source == "-":
            name, data = "standard input", sys.stdin.buffer.read()
            rows = _file_rows(data, name, "", encoding, known)
        elif path.is_dir():
            rows = _folder_rows(path, encoding)
        else:
            data, suffix = _read_bytes(path)
            rows = _file_rows(data, name, suffix, encoding, known)
        table = make_table(name, rows, limit)
    if is_unfinished(source):
        log.warning("%s is from a run that did not finish: rows may be missing.", name)
    if _suffix(path) in (".csv", ".tsv", ".xlsx") and is_export(table.columns):
        escaped = _suffix(path) != ".xlsx"
        rows = (replace(row, values=as_written(row.values, escaped)) for row in table.rows)
        return replace(table, rows=tuple(rows))
    return table


def is_unfinished(source: Source) -> bool:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    return path is not None and path.is_file() and unfinished_marker(path).exists()


def read_document(path: str | Path, encoding: str | None = None) -> str:
    """The text of a txt, md, html, pdf or docx file."""
    path = Path(path)
    with _explained(path.name):
        data, suffix = _read_bytes(path)
        if suffix not in DOCUMENT_SUFFIXES:
            raise InputError(f"{path.name} is not a txt, md, html, pdf or docx file.")
        return document_text(data, path.name, suffix, encoding)


def require_source(source: Source) -> None:
    if not isinstance(source, str | os.PathLike):
        return
    path = Path(source).expanduser()
    if source != "-" and not str(source).startswith(HUB_PREFIX) and not path.exists():
        hint = "" if path.suffix else f" A Hub data set is written {HUB_PREFIX}OWNER/NAME:SPLIT."
        raise InputError(f"There is no file or folder {path}.{hint}")


def _read_bytes(path: Path) -> tuple[bytes, str]:
    require_source(path)
    data = path.read_bytes()
    data = gunzip(data, path.name) if data.startswith(b"\x1f\x8b") else data
    if _suffix(path) in (".xlsx", ".docx"):
        check_archive(data, path.name)
    return data, _suffix(path)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _file_rows(
    data: bytes, name: str, suffix: str, encoding: str | None, known: Collection[str]
) -> Iterable[Row]:
    if not data:
        raise InputError(f"{name} is empty.")
    if suffix == ".parquet":
        return _parquet_rows(data, name)
    if suffix == ".xlsx":
        return spreadsheet_rows(data, name, known)
    if suffix == ".xml":
        return semeval_rows(data, name)
    if suffix in (".csv", ".tsv"):
        return delimited_rows(_unfenced(decode(data, name, encoding)), name, known)
    if suffix in TABLE_SUFFIXES or (not suffix and data.lstrip().startswith((b'{"', b"[{"))):
        return json_rows(_unfenced(decode(data, name, encoding)), name)
    if suffix and suffix not in DOCUMENT_SUFFIXES:
        kinds = ", ".join((*TABLE_SUFFIXES, *DOCUMENT_SUFFIXES))
        raise InputError(f"{name} is of an unknown kind. These can be read: {kinds}.")
    text = document_text(data, name, suffix, encoding)
    # Excel saves tab-separated tables as .txt.
    first_cells = text.partition("\n")[0].split("\t")
    if sum(plain_name(cell) in known for cell in first_cells) > 1:
        return delimited_rows(text, name, known)
    return [Row({"id": name, "document": text})]


def _memory_rows(rows: Any) -> Iterator[Row]:
    import pandas as pd

    if isinstance(rows, Mapping):
        if any(isinstance(part, str) or hasattr(part, "features") for part in rows.values()):
            raise InputError(f"Give a list of rows, or one of these: {', '.join(map(str, rows))}.")
        rows = pd.DataFrame(rows)
    if isinstance(rows, pd.DataFrame):
        if len(repeated := rows.columns[rows.columns.duplicated()]):
            raise InputError(f"The DataFrame has more than one column named {repeated[0]!r}.")
        index = [name for name in rows.index.names if name and name not in rows.columns]
        rows = (rows.reset_index(index) if index else rows).to_dict("records")
    for row in rows:
        cells = {"text": row} if isinstance(row, str) else row
        if not isinstance(cells, Mapping):
            yield Row(problem="It is not a dictionary.")
            continue
        plain = {str(k): v.tolist() if hasattr(v, "tolist") else v for k, v in cells.items()}
        yield Row({k: None if pd.isna(v) is True else v for k, v in plain.items()})


def _unfenced(text: str) -> str:
    """Without the Markdown fence that a table gets when it is copied from a chat."""
    fenced = re.fullmatch(r"```\w*(\n.*\n)```", text.strip(), re.DOTALL)
    return fenced[1] if fenced else text


def _parquet_rows(data: bytes, name: str) -> Iterator[Row]:
    from pyarrow import parquet

    file, size = parquet.ParquetFile(io.BytesIO(data)), 0
    for group in range(file.num_row_groups):
        check_unpacked(file.metadata.row_group(group).total_byte_size, name)
    # A repeated text is stored once, so only reading tells the whole size.
    for batch in file.iter_batches(16):
        check_unpacked(size := size + batch.nbytes, name)
        yield from map(Row, batch.to_pylist())


def _folder_rows(folder: Path, encoding: str | None) -> Iterator[Row]:
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        hidden = any(part.startswith((".", "~$")) for part in relative.parts)
        if path.is_file() and _suffix(path) in DOCUMENT_SUFFIXES and not hidden:
            try:
                yield Row({"id": relative.as_posix(), "document": read_document(path, encoding)})
            except InputError as error:
                yield Row({"id": relative.as_posix()}, problem=str(error))


def _hub_file(source: str) -> Path:
    """For data sets whose own loader is a script, which is never run."""
    from huggingface_hub import hf_hub_download

    owner, name, path = source.removeprefix(HUB_PREFIX).split("/", 2)
    return Path(hf_hub_download(f"{owner}/{name}", path, repo_type="dataset"))


def _hub_rows(source: str, limit: int | None) -> Iterator[Row]:
    import datasets

    name, *parts = source.removeprefix(HUB_PREFIX).split(":")
    if len(parts) not in (1, 2):
        raise InputError(f"Write {source} as {HUB_PREFIX}OWNER/NAME[:CONFIG]:SPLIT.")
    # With a limit, streaming spares the download of the whole set.
    rows = datasets.load_dataset(name, *parts[:-1], split=parts[-1], streaming=limit is not None)
    return map(Row, rows)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Parsers of damaged files raise errors of every kind."""
    try:
        yield
    except (SummLabError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"Cannot read {name}: {first_line(error)}") from error


def semeval_rows(data: bytes, name: str) -> Iterator[Row]:
    """2014's `aspectTerm`s, or the `Opinion`s with a target of 2015 and 2016."""
    try:
        root = ElementTree.fromstring(data)
    except DefusedXmlException:
        raise InputError(f"{name} declares XML entities, which are not read.") from None
    sentences = list(root.iter("sentence"))
    if not sentences:
        raise InputError(f"{name} has no <sentence>. Only SemEval's XML can be read.")
    for number, sentence in enumerate(sentences, 1):
        found = (
            (tag.get("term") or tag.get("target"), *map(tag.get, ("from", "to", "polarity")))
            for tag in (*sentence.iter("aspectTerm"), *sentence.iter("Opinion"))
        )
        # Later years repeat a target for each of its categories.
        named = dict.fromkeys(aspect for aspect in found if aspect[0] not in (None, "NULL"))
        for place, aspect in enumerate(named):
            identity = {"id": f"{sentence.get('id', number)}_{place}"}
            cells = dict(zip(("term", "from", "to", "polarity"), aspect, strict=True))
            yield Row({**identity, "sentence": sentence.findtext("text"), **cells})
