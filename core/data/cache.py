"""Work that is kept on disk by key, so that a stop loses little and processes can share it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from core.data.journal import append_to_journal, read_journal
from core.errors import check_stop

Key = TypeVar("Key", bound=Hashable)
CachedRow = dict[str, Any]


class RowCache:
    """Rows by their `key_field`: in one .jsonl file, in a folder of shards, or only in memory."""

    def __init__(self, path: Path | None, key_field: str = "key") -> None:
        self.path, self.key_field = path, key_field

    def read(self) -> dict[Any, CachedRow]:
        files = sorted(self.path.glob("shard-*.jsonl")) if self.path and self.path.is_dir() else []
        files += [self.path] if self.path and self.path.is_file() else []
        return {row.get(self.key_field): row for file in files for row in read_journal(file)}

    def fill(
        self,
        keys: Iterable[Key],
        work: Callable[[Sequence[Key]], Iterable[CachedRow]],
        batch_size: int,
        on_progress: Callable[[int, int], None] | None = None,
        accelerator: Any = None,
    ) -> dict[Key, CachedRow]:
        """`work` makes the rows of missing keys. With an `accelerator`, the path is a folder."""
        rows, file = self.read(), self.path
        missing = [key for key in dict.fromkeys(keys) if key not in rows]
        if accelerator and self.path:
            self.path.mkdir(parents=True, exist_ok=True)
            accelerator.wait_for_everyone()  # all must see the same gaps before any is filled
            missing = missing[accelerator.process_index :: accelerator.num_processes]
            file = self.path / f"shard-{accelerator.process_index}.jsonl"
        for first in range(0, len(missing), batch_size):
            check_stop()
            batch = missing[first : first + batch_size]
            made = {
                k: {self.key_field: k, **row} for k, row in zip(batch, work(batch), strict=True)
            }
            if file:
                append_to_journal(file, made.values())
            rows |= made
            if on_progress:
                on_progress(first + len(batch), len(missing))
        if accelerator:
            accelerator.wait_for_everyone()
        return self.read() if accelerator else rows
