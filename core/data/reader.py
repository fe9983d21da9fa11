"""The one reader behind every command and tab: a file, a folder or a Hub data set to a table."""

import io
import logging
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from core.data.aspect_formats import ASPECT_SUFFIXES, aspect_rows, semeval_rows
from core.data.columns import KNOWN_NAMES, plain_name
from core.data.conversations import with_turns
from core.data.data_sets import HUB_PREFIX, hub_file, hub_rows, memory_rows, parquet_rows
from core.data.decoding import plain_line_ends
from core.data.delimited import delimited_rows
from core.data.documents import DOCUMENT_SUFFIXES, PLAIN_SUFFIXES, document_text
from core.data.export import as_written, is_export
from core.data.grids import known_count
from core.data.journal import unfinished_marker
from core.data.json_rows import json_rows
from core.data.line_files import ROLE_SUFFIXES, LineFiles, companions, line_rows, role_by_name
from core.data.streams import buffered, opened
from core.data.table import LazyRows, ReadContext, Row, Table, archive_bytes, check_amounts, draw
from core.data.workbooks import workbook_rows
from core.errors import InputError, SummLabError, check_stop, first_line

log = logging.getLogger(__name__)

_JSON_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".tab")
TABLE_SUFFIXES = (*_JSON_LINES, ".json", *_DELIMITED, ".xlsx", ".parquet", ".xml")

_UNTYPED = ("", *PLAIN_SUFFIXES, *ASPECT_SUFFIXES)  # only their content tells what they are
_BINARY = {".pdf": "PDF", ".docx": "Word", ".xlsx": "Excel", ".parquet": "Parquet"}
_SAVE_AS = {".xls": ".xlsx", ".ods": ".xlsx", ".doc": ".docx", ".rtf": ".docx", ".odt": ".docx"}
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"')
_SNIFFED_LINES = 10

# A path or its like, a table that was read before, or rows in memory: a DataFrame, a Dataset or a
# list of dictionaries.
DataSource = str | Path | LineFiles | Table | Iterable[Any]


def read_table(
    source: DataSource,
    *,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
    expected_columns: Collection[str] = (),
    role: str = "document",
    sheet: str | None = None,
) -> Table:
    """Read a source's rows, and no more of it than `limit` needs.

    Args:
        source: A path, "-", hf:OWNER/NAME[:CONFIG]:SPLIT, hf:OWNER/NAME/FILE, or rows.
        sample: Keep so many rows, drawn by `seed` from those within `limit`, in their own order.
        expected_columns: Unusual names that help to find the header.
        role: The text that the task needs first, which the lines of `LineFiles` are taken for.
        sheet: A workbook's sheet. Default: the one whose header has the most known names.

    Raises:
        InputError: The source is missing or damaged, or none of its rows can be read.
    """
    check_amounts(limit=limit, sample=sample)
    if isinstance(source, Table):
        return source.first(limit).sample(sample, seed)
    beside = None
    if isinstance(source, LineFiles):
        beside, source = source.beside, source.path
    is_path = isinstance(source, str | os.PathLike)
    path = Path(source if isinstance(source, str | os.PathLike) else "").expanduser()
    is_hub = is_on_hub(source)
    name = f"the {type(source).__name__}" if not is_path else path.name or str(source)
    name = str(source) if is_hub else "standard input" if is_path and source == "-" else name
    reading = ReadContext(name, {*KNOWN_NAMES, *map(plain_name, expected_columns)}, encoding, sheet)
    rows: Iterable[Row]
    with _explained(name, _suffix(path)):
        if not is_path:
            rows = memory_rows(source)
        elif not is_hub:
            require_source(source)
            rows = _path_rows(None if source == "-" else path, reading, limit, beside, role)
        elif name.count("/") > 1 and name.count(":") == 1:
            rows = _path_rows(hub_file(name), reading, limit, beside, role)
        elif beside is not None:
            raise InputError(f"{name} is a data set, and only a file has one text a line.")
        else:
            rows = hub_rows(reading, limit)
        indices: list[int] = []
        if sample:
            pool = rows if isinstance(rows, LazyRows) and not limit else list(islice(rows, limit))
            indices = draw(range(len(pool)), sample, seed) if sample < len(pool) else []
            rows = [pool[index] for index in indices] or pool
        table = reading.table((with_turns(row, reading) for row in rows), limit)
    table = replace(table, sample_indices=tuple(indices))
    if is_path and path.is_file() and (marker := unfinished_marker(path)).exists():
        log.warning("%s is from a run that did not finish.", name)
        count = marker.read_text()
        table = replace(table, promised_rows=int(count) if count.isdigit() else 0)
    if _suffix(path) in (".csv", ".tsv", ".xlsx") and is_export(table.columns):
        escaped = _suffix(path) != ".xlsx"
        rows = (replace(row, values=as_written(row.values, escaped)) for row in table.rows)
        return replace(table, rows=tuple(rows))
    return table


def is_on_hub(source: DataSource) -> bool:
    return isinstance(source, str) and source.startswith(HUB_PREFIX)


def typical_rows(source: DataSource, count: int | None) -> dict[str, Any]:
    """Return the reader's arguments for `count` rows that must stand for the whole source.

    Data sets on the Hub are often sorted: CNN/DailyMail lists all of CNN first, and those rows
    score far lower. So they are sampled, while a file keeps the order that its owner gave it.
    """
    return {"sample" if is_on_hub(source) else "limit": count}


def announce(description: str) -> None:
    """Log the line on what was read. The commands tell it from others by its `is_preamble`."""
    log.info("%s", description, extra={"is_preamble": True})


def is_table(path: str | Path) -> bool:
    return _suffix(Path(path)) in TABLE_SUFFIXES


def described_document(path: str | Path) -> tuple[str, str]:
    """Return the text of a single document's file, and the line on what was read.

    Raises:
        InputError: The file is of another kind, is damaged, or holds no text.
    """
    reading = ReadContext(Path(path).name)
    text = _document(Path(path), reading)
    return text, reading.table([reading.document(reading.name, text)], None).describe({})


def require_source(source: DataSource) -> None:
    source = source.path if isinstance(source, LineFiles) else source
    if not isinstance(source, str | os.PathLike):
        return
    path = Path(source).expanduser()
    if source != "-" and not str(source).startswith(HUB_PREFIX) and not path.exists():
        hint = "" if path.suffix else f" A Hub data set is written {HUB_PREFIX}OWNER/NAME:SPLIT."
        raise InputError(f"There is no file or folder {path}.{hint}")


def _document(path: Path, reading: ReadContext) -> str:
    require_source(path)
    if (suffix := _suffix(path)) not in DOCUMENT_SUFFIXES:
        advice = f" Save it as {_SAVE_AS[suffix]}." if _SAVE_AS.get(suffix) == ".docx" else ""
        raise InputError(f"{path.name} is not a txt, md, html, pdf, docx, vtt or srt file.{advice}")
    with _explained(path.name, suffix), opened(path) as stream:
        text = document_text(stream, suffix, reading)
    if not text:
        raise InputError(f"{path.name} holds no text.")
    return text


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _path_rows(
    path: Path | None,
    reading: ReadContext,
    limit: int | None,
    beside: Mapping[str, Path] | None,
    role: str,
) -> Iterable[Row]:
    """Read a file, a folder or, without a path, standard input. `beside` has paired files."""
    name, suffix = reading.name, _suffix(path) if path else ""
    if path and path.is_dir():
        if beside is not None:
            raise InputError(f"{name} is a folder, and only a file has one text a line.")
        return _folder_rows(path, reading)
    if path and path.suffix == ".parquet" and beside is None:
        return parquet_rows(path, name)
    if path and (named := role_by_name(path)) and (beside is None or named == role):
        taken = {named, *(column.rstrip("0123456789") for column in beside or ())}
        wanted = ROLE_SUFFIXES if role == "prediction" else ("document", "reference")
        others = companions(path, [other for other in wanted if other not in taken])
        role, beside = named, {**others, **(beside or {})}
    with opened(path) if path else nullcontext(buffered(sys.stdin.buffer, name)) as stream:
        if beside is None:
            return list(islice(_file_rows(stream, suffix, reading), limit and limit + 1))
        if suffix in _BINARY or (beside and suffix in TABLE_SUFFIXES):
            raise InputError(f"{name} is a {suffix} file, so it does not have one text a line.")
        return line_rows(stream, role, beside, reading, limit)


def _file_rows(stream: io.BufferedReader, suffix: str, reading: ReadContext) -> Iterable[Row]:
    name = reading.name
    if suffix in (*_JSON_LINES, ".json", *_DELIMITED, *_UNTYPED):
        return _text_rows(_plain_lines(reading.lines(stream)), suffix, reading)
    if suffix == ".parquet":
        return parquet_rows(io.BytesIO(stream.read()), name)
    if suffix == ".xlsx":
        return workbook_rows(archive_bytes(stream, name), reading)
    if suffix == ".xml":
        return semeval_rows(stream.read(), name)
    if suffix in DOCUMENT_SUFFIXES:
        return [reading.document(name, document_text(stream, suffix, reading))]
    kinds = (*TABLE_SUFFIXES, *DOCUMENT_SUFFIXES, *(s[0] for s in ROLE_SUFFIXES.values()))
    advice = f"These can be read: {', '.join(kinds)}; and with --lines, any text file."
    advice = f"Save it as {_SAVE_AS[suffix]}." if suffix in _SAVE_AS else advice
    raise InputError(f"{name} is of an unknown kind. {advice}")


def _plain_lines(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        yield from io.StringIO(plain_line_ends(line)) if "\r" in line else [line]


def _text_rows(lines: Iterator[str], suffix: str, reading: ReadContext) -> Iterable[Row]:
    """Parse text in the format that its suffix names, or else that its first lines show."""
    head = list(islice(lines, _SNIFFED_LINES))
    start, lines = "".join(head).lstrip("\n"), chain(head, lines)
    if suffix in _DELIMITED:
        return delimited_rows(lines, reading)
    if suffix not in _UNTYPED or _JSON_START.match(start):
        return json_rows(lines, reading, by_line=suffix != ".json")
    # Excel saves tab-separated tables as .txt, and a table in a pipe has no name at all.
    header = start.partition("\n")[0]
    if known_count(re.split("[\t,;]", header), reading.known) > 1 and ", " not in header:
        return delimited_rows(lines, reading)
    if (aspects := aspect_rows(text := "".join(lines), reading)) is not None:
        return aspects
    if suffix in ASPECT_SUFFIXES:
        raise InputError(
            f"{reading.name} is in no format of PyABSA or ASTE. For one text a line, use --lines."
        )
    if (count := text.strip().count("\n") + 1) > 1 and "\n\n" not in text.strip():
        reading.note(f"its {count:,} lines are one document (for a row a line, use --lines)")
    return [reading.document(reading.name, text.strip())]


def _folder_rows(folder: Path, reading: ReadContext) -> Sequence[Row]:
    paths = []
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if is_hidden or not path.is_file():
            continue
        if _suffix(path) in DOCUMENT_SUFFIXES:
            paths.append(path)
        else:
            reading.skip(f"{_suffix(path) or 'unnamed kind of'} file")

    def read(path: Path) -> Row:
        check_stop()
        name = path.relative_to(folder).as_posix()
        try:
            return reading.document(name, _document(path, reading.part(path.name)))
        except InputError as error:
            return Row({"id": name}, problem=str(error))

    return LazyRows(paths, read)


@contextmanager
def _explained(name: str, suffix: str) -> Iterator[None]:
    """Turn whatever error a parser raises for a damaged file into a plain InputError."""
    try:
        yield
    except (SummLabError, MemoryError):
        raise
    except Exception as error:
        cause = first_line(error)
        if isinstance(error, EOFError):
            cause = "it ends too early, as a download that was cut short does."
        elif suffix in _BINARY and not isinstance(error, PermissionError):
            is_local = not name.startswith(HUB_PREFIX)
            kind = f"it is damaged, has a password, or is no {_BINARY[suffix]} file."
            cause = kind if is_local else cause
        raise InputError(f"Cannot read {name}: {cause}") from error
