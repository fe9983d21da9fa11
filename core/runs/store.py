"""The one store behind all resuming: rows by key, which are appended to disk as they are made."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from core.data.journal import append_to_journal, read_journal
from core.errors import InputError, check_stop
from core.runs.rows import ResultRow


class Store:
    """Rows by their `key_field`. Of two rows with one key, the later counts.

    Args:
        path: A .jsonl file, a folder with one such file for each process, or None for no file.
    """

    def __init__(self, path: Path | None, key_field: str = "key") -> None:
        self.path, self.key_field = path, key_field
        self._file, self._writing = path, threading.Lock()
        self.rows = self.read()

    def read(self) -> dict[Any, ResultRow]:
        """Return the rows that are on disk now."""
        if self.path is None:
            return {}
        # Another process may make the folder at any moment, so only a file is read as one.
        files = [self.path] if self.path.is_file() else sorted(self.path.glob("shard-*.jsonl"))
        return {row.get(self.key_field): row for file in files for row in read_journal(file)}

    def put(self, rows: Sequence[ResultRow]) -> None:
        """Add rows, which are on disk when this returns. Any thread may call it."""
        with self._writing:
            self._write(rows)
            self.rows.update((row[self.key_field], row) for row in rows)

    def _write(self, rows: Sequence[ResultRow]) -> None:
        if self._file:
            append_to_journal(self._file, rows)

    def fill(
        self,
        keys: Iterable[Any],
        work: Callable[[Sequence[Any]], Iterable[ResultRow]],
        batch_size: int,
        on_progress: Callable[[int, int], None] | None = None,
        accelerator: Any = None,
    ) -> dict[Any, ResultRow]:
        """Have `work` make the rows of the keys that are missing, and return all the rows.

        With an `accelerator`, the path is a folder, and the processes share the work.
        """
        missing = [key for key in dict.fromkeys(keys) if key not in self.rows]
        if accelerator and self.path:
            self.path.mkdir(parents=True, exist_ok=True)
            accelerator.wait_for_everyone()  # All must see the same gaps before any is filled.
            missing = missing[accelerator.process_index :: accelerator.num_processes]
            self._file = self.path / f"shard-{accelerator.process_index}.jsonl"
        for first in range(0, len(missing), batch_size):
            check_stop()
            batch = missing[first : first + batch_size]
            made = zip(batch, work(batch), strict=True)
            self.put([{self.key_field: key, **row} for key, row in made])
            if on_progress:
                on_progress(first + len(batch), len(missing))
        if accelerator:
            accelerator.wait_for_everyone()
            self.rows = self.read()
        return self.rows


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only writer of a file or a folder. The lock ends with its process, even on a kill."""
    name = path / ".lock" if path.is_dir() else path.with_name(f".{path.name}.lock")
    lock = FileLock(name, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {path}.") from None
    try:
        yield
    finally:
        lock.release()
        name.unlink(missing_ok=True)
