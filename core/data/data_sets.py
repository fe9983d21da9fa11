"""Rows that come with their types: in memory, in a Parquet file or on the Hub."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from core.data.table import LazyRows, ReadContext, Row, check_unpacked
from core.errors import InputError

HUB_PREFIX = "hf:"


def memory_rows(rows: Any) -> Iterator[Row]:
    """Yield the rows of a DataFrame, a Dataset, a list, or a dictionary of columns."""
    import pandas as pd

    if isinstance(rows, Mapping):
        if any(isinstance(part, str) or hasattr(part, "features") for part in rows.values()):
            raise InputError(f"Give a list of rows, or one of these: {', '.join(map(str, rows))}.")
        rows = pd.DataFrame(rows)
    classes = _class_names(rows)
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
        yield _row(classes, {k: None if pd.isna(v) is True else v for k, v in plain.items()})


def parquet_rows(source: Path | io.BytesIO, name: str) -> Iterator[Row]:
    from pyarrow import parquet

    file, size = parquet.ParquetFile(source), 0
    for group in range(file.num_row_groups):
        check_unpacked(file.metadata.row_group(group).total_byte_size, name)
    stored = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    features = stored.get("info", {}).get("features", {})
    classes = {name: f["names"] for name, f in features.items() if "names" in f}
    # A repeated text is stored once, so only reading tells the whole size.
    for batch in file.iter_batches(16):
        check_unpacked(size := size + batch.nbytes, name)
        yield from map(partial(_row, classes) if classes else Row, batch.to_pylist())


def hub_file(source: str) -> Path:
    """Download hf:OWNER/NAME/FILE, for data sets whose loader is a script that we never run."""
    from huggingface_hub import hf_hub_download

    owner, name, path = source.removeprefix(HUB_PREFIX).split("/", 2)
    return Path(hf_hub_download(f"{owner}/{name}", path, repo_type="dataset"))


def hub_rows(reading: ReadContext, limit: int | None) -> Iterable[Row]:
    import datasets

    source = reading.name
    name, *parts = source.removeprefix(HUB_PREFIX).split(":")
    if len(parts) not in (1, 2):
        raise InputError(f"Write {source} as {HUB_PREFIX}OWNER/NAME[:CONFIG]:SPLIT.")
    # With a limit, streaming spares the download of the whole set.
    rows = datasets.load_dataset(name, *parts[:-1], split=parts[-1], streaming=limit is not None)
    as_row = partial(_row, _class_names(rows))
    if limit is None:
        return LazyRows(rows, as_row)
    reading.note("a data set's first rows may be unlike the rest (for typical ones, use --sample)")
    return map(as_row, rows)


def _class_names(data_set: Any) -> dict[str, Sequence[str]]:
    """Return the names of the classes in each `datasets.ClassLabel` column."""
    features = getattr(data_set, "features", None)
    columns = features.items() if isinstance(features, dict) else ()
    return {name: feature.names for name, feature in columns if hasattr(feature, "names")}


def _row(classes: Mapping[str, Sequence[str]], cells: Mapping[str, Any]) -> Row:
    """Return a row with class numbers replaced by names. An unlabelled row's -1 stays."""
    named = {
        c: names[cells[c]] for c, names in classes.items() if cells.get(c) in range(len(names))
    }
    return Row({**cells, **named})
