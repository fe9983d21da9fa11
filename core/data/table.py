"""Rows as every reader returns them, the line that says what was read, and the bounds on size."""

import io
import random
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import IO, Any, TypeVar

from core.data.decoding import decoded_lines, find_encoding
from core.errors import InputError
from core.settings import environment_number
from core.text.spans import word_spans

MOST_COLUMNS = 2000
DEEPEST = 100  # lists and objects inside each other

_UNPACKED_MB = 4000

Item = TypeVar("Item")


@dataclass(frozen=True)
class Row:
    """Holds a row's cells by column and its line in the file, or why it could not be read."""

    values: Mapping[str, Any] = field(default_factory=dict)
    line: int | None = None
    problem: str | None = None


@dataclass(frozen=True)
class LazyRows(Sequence[Row]):
    """Rows that are read only when asked for, so that a sample costs no more than its size."""

    items: Sequence[Any]
    read: Callable[[Any], Row]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        return self.read(self.items[index])

    def __iter__(self) -> Iterator[Row]:
        return map(self.read, self.items)


@dataclass(frozen=True)
class Table:
    """What was read from a source. Any function that takes a source takes this too."""

    name: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    encodings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what was skipped, and how the rest was understood
    titles: tuple[str, ...] = ()  # the cells above the header
    is_cut: bool = False  # whether the source has more rows
    sheets: tuple[str, ...] = ()  # the names of all the visible sheets, in a workbook
    # In the output of a run that did not finish: how many rows it was to have, or 0 if unknown.
    promised_rows: int | None = None
    # The columns that are not the source's own, each with the file that it holds, if any.
    origins: Mapping[str, str] = field(default_factory=dict)
    sample_indices: tuple[int, ...] = ()  # where a sample's rows are in the source, from 0

    def first(self, limit: int | None) -> "Table":
        if limit is None or limit >= len(self.rows):
            return self
        indices = self.sample_indices[:limit]
        return replace(self, rows=self.rows[:limit], sample_indices=indices, is_cut=True)

    def sample(self, size: int | None, seed: int) -> "Table":
        if size is None or size >= len(self.rows):
            return self
        numbers, rows = zip(*draw(list(self.numbered()), size, seed), strict=True)
        return replace(self, rows=rows, sample_indices=tuple(number - 1 for number in numbers))

    def numbered(self) -> Iterator[tuple[int, Row]]:
        """Yield each row with its number in the source, from 1."""
        indices = self.sample_indices or range(len(self.rows))
        return ((index + 1, row) for index, row in zip(indices, self.rows, strict=True))

    def describe(
        self,
        roles: Mapping[str, Sequence[str]],
        notes: Sequence[str] = (),
        count: int | None = None,
        unused: bool = True,
    ) -> str:
        """Return a line on what was read, naming each role's columns and the `unused` ones."""
        used = {column for columns in roles.values() for column in columns}
        shown = {
            role: [name for column in columns if (name := self.origins.get(column, column))]
            for role, columns in roles.items()
        }
        sources = (f"{role} from {listed(names)}" for role, names in shown.items() if names)
        parts = [", ".join(sources)]
        others = [name for c in self.columns if c not in used and (name := self.origins.get(c, c))]
        if others and unused and "signature" not in others:  # our own files have many fields
            parts.append(f"other columns: {listed(others)}")
        rows = counted(len(self.rows) if count is None else count, "row")
        encodings = f" ({', '.join(self.encodings)})" if self.encodings else ""
        said = "; ".join(filter(None, (*parts, *self.notes, *notes)))
        is_one_text = self.origins.get("id") == "" and rows == "1 row" and not self.is_cut
        amount = "" if is_one_text else f"{rows} of "
        if self.sample_indices or self.is_cut:
            amount = f"a sample of {rows} of " if self.sample_indices else f"the first {rows} of "
        what = f"{amount}{self.name}{encodings}"
        return f"Read {what}: {said}." if said else f"Read {what}."


@dataclass
class ReadContext:
    """Gives a parser its file's name and encoding, and collects its notes for the user."""

    name: str
    known: Collection[str] = ()  # the plain names that a header is likely to contain
    encoding: str | None = None  # the user's
    sheet: str | None = None  # the user's
    sheets: tuple[str, ...] = ()
    encodings: list[str] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    origins: dict[str, str] = field(default_factory=dict)
    _notes: Counter[tuple[str, str]] = field(default_factory=Counter)

    def lines(self, stream: io.BufferedReader) -> Iterator[str]:
        """Return the lines with their own line ends. They are read only when asked for."""
        encoding = self.encoding or find_encoding(stream.peek(), self.name)
        if encoding.lower().startswith("utf"):
            self.encodings.append(encoding.upper().removesuffix("-SIG"))
        else:
            self.encodings.append(self.encoding or f"probably {encoding}")
        return decoded_lines(stream, self.name, encoding)

    def note(self, text: str, thing: str = "", count: int = 1) -> None:
        """Add a note to the line on what was read. A {} in it becomes the count of `thing`."""
        self._notes[text, thing] += count

    def skip(self, thing: str, count: int = 1, where: str = "") -> None:
        self.note(f"skipped {{}} {where}".strip(), thing, count)

    def part(self, name: str) -> "ReadContext":
        """Return the context for one file of several, which shares this one's notes."""
        return replace(self, name=name)

    def document(self, name: str, text: str) -> Row:
        """Return a row that holds a whole file's text, and note its number of words."""
        self.origins.update(id="", document="")
        self.note("{} of text", "word", len(word_spans(text)))
        return Row({"id": name, "document": text})

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(
            text.replace("{}", counted(count, thing), 1) if thing else text
            for (text, thing), count in self._notes.items()
            if count
        )

    def table(self, rows: Iterable[Row], limit: int | None) -> Table:
        """Return a table of the first `limit` rows, reading one more to learn if it is cut."""
        read = tuple(islice(rows, limit and limit + 1))
        kept = read[:limit]
        if not kept:
            why = f" ({'; '.join(self.notes)})" if self.notes else ""
            raise InputError(f"{self.name} has no rows{why}.")
        if all(row.problem for row in kept):
            where = f" at line {kept[0].line}" if kept[0].line else ""
            raise InputError(
                f"No row of {self.name} can be read. The first{where}: {kept[0].problem}"
            )
        columns = tuple(dict.fromkeys(key for row in kept for key in row.values))
        check_columns(len(columns), self.name)
        encodings = tuple(dict.fromkeys(self.encodings))
        titles, is_cut = tuple(self.titles), len(read) > len(kept)
        table = Table(self.name, columns, kept, encodings, self.notes, titles, is_cut, self.sheets)
        return replace(table, origins=self.origins)


def draw(items: Sequence[Item], size: int | None, seed: int) -> list[Item]:
    """Return `size` items at random in their original order, or all if `size` is None."""
    check_amounts(sample=size)
    if size is None or size >= len(items):
        return list(items)
    return [items[index] for index in sorted(random.Random(seed).sample(range(len(items)), size))]


def check_amounts(**amounts: int | None) -> None:
    for name, amount in amounts.items():
        if amount is not None and amount < 1:
            raise InputError(f"The {name} must be at least 1, not {amount}.")


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def listed(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(repr(name if len(name) <= 40 else f"{name[:40]}…") for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def check_columns(count: int, name: str) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"{name} has more than {MOST_COLUMNS:,} columns.")


def check_unpacked(size: int, name: str) -> None:
    most = environment_number("SUMMLAB_UNPACKED_MB", _UNPACKED_MB, least=0)
    if size > most * 1e6:
        raise InputError(
            f"{name} unpacks to more than {most:,.0f} MB: split it, or raise SUMMLAB_UNPACKED_MB."
        )


def archive_bytes(stream: IO[bytes], name: str) -> io.BytesIO:
    """Read an xlsx or docx file. A zip file's members are never read past their stated sizes."""
    with zipfile.ZipFile(data := io.BytesIO(stream.read())) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), name)
    return data


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST + 1):
        level = [item for item in level if isinstance(item, list | dict)]
        if not level:
            return False
        level = [
            part for item in level for part in (item.values() if isinstance(item, dict) else item)
        ]
    return True
