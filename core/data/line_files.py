"""One text a line, in files that are paired line by line, as fairseq and BRIO write them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BufferedReader
from itertools import islice
from pathlib import Path

from core.data.streams import opened
from core.data.table import ReadContext, Row, counted
from core.errors import InputError

ROLE_SUFFIXES = {
    "document": (".source", ".src"),
    "reference": (".target", ".tgt", ".reference", ".ref"),
    "prediction": (".hypo", ".hyp", ".out", ".pred"),
}
_FORMS = (".tokenized", ".tok")  # may follow the suffix


@dataclass(frozen=True)
class LineFiles:
    """A source with one text a line, whatever its file is called.

    Args:
        path: The file, or "-". Its lines are what the task needs first: the documents to
            summarize, the predictions to score, or the texts to attack or probe.
        references: A file of references, line for line, or several such files.
        documents: A file of the documents, line for line.
        systems: Files of summaries to compare. Each becomes a column, named as it is given.
    """

    path: str | Path
    references: str | Path | Sequence[str | Path] = ()
    documents: str | Path | None = None
    systems: Sequence[str | Path] = ()

    def __str__(self) -> str:
        return str(self.path)

    @property
    def reference_paths(self) -> list[str | Path]:
        paths = self.references
        return [paths] if isinstance(paths, str | Path) else list(paths)

    @property
    def beside(self) -> dict[str, Path]:
        """The files that are paired with `path`, by the column that each fills."""
        paths = self.reference_paths
        files = {f"reference{n if len(paths) > 1 else ''}": p for n, p in enumerate(paths, 1)}
        files |= {"document": self.documents} if self.documents else {}
        files |= {str(path): path for path in self.systems}
        return {column: Path(path).expanduser() for column, path in files.items()}

    @property
    def paths(self) -> list[str | Path]:
        return [self.path, *self.beside.values()]


def role_by_name(path: Path) -> str | None:
    suffix = _parts(path)[1].lower()
    return next((role for role, suffixes in ROLE_SUFFIXES.items() if suffix in suffixes), None)


def companions(path: Path, roles: Sequence[str]) -> dict[str, Path]:
    """Return the files that share this one's stem, by role: test.target for test.bart.hypo."""
    stem, _, ending = _parts(path)
    words = stem.split(".")
    stems = [".".join(words[:count]) for count in range(len(words), 0, -1)]
    files = {}
    for role in roles:
        paths = (
            path.with_name(name + suffix + end)
            for name in stems
            for end in (ending, "", ".gz")
            for suffix in ROLE_SUFFIXES[role]
        )
        if other := next((other for other in paths if other.is_file()), None):
            files[role] = other
    return files


def line_rows(
    stream: BufferedReader,
    column: str,
    others: Mapping[str, Path],
    reading: ReadContext,
    limit: int | None,
) -> list[Row]:
    """Return a row for each line. `others` has the files to pair with it, by column."""
    if column in others:
        raise InputError(f"The lines of {reading.name} are the {column}s already.")
    names, texts = {column: reading.name}, {column: _lines(stream, reading, limit)}
    for name, path in others.items():
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        with opened(path) as other:
            names[name], texts[name] = path.name, _lines(other, reading.part(path.name), limit)
    reading.origins.update(names)
    reading.note("one text a line")
    # Blank lines at the very end are no rows. Past a limit, the end is not in sight.
    ends = {name: _filled_length(lines) for name, lines in texts.items()}
    is_cut = limit is not None and all(len(lines) > limit for lines in texts.values())
    count = len(texts[column]) if is_cut else max(ends.values())
    if short := next((name for name in texts if len(texts[name]) < count), None):
        longest = max(ends, key=lambda name: ends[name])
        more = "more" if limit and count > limit else f"{count:,}"
        raise InputError(
            f"{names[short]} has {counted(len(texts[short]), 'line')} but {names[longest]} has "
            f"{more}, so their lines cannot be paired."
        )
    return [Row({name: lines[n] for name, lines in texts.items()}, n + 1) for n in range(count)]


def _lines(stream: BufferedReader, reading: ReadContext, limit: int | None) -> list[str]:
    lines = list(islice(reading.lines(stream), limit and limit + 1))
    # Articles may hold carriage returns, so those end lines only in a file without newlines.
    if len(lines) == 1 and not lines[0].endswith("\n"):
        lines = lines[0].removesuffix("\r").split("\r")
    return [line.replace("\r", " ").strip() for line in lines]


def _filled_length(lines: list[str]) -> int:
    return next((count for count in range(len(lines), 0, -1) if lines[count - 1]), 0)


def _parts(path: Path) -> tuple[str, str, str]:
    """Split a file's name into its stem, the suffix that names its role, and the rest."""
    name = Path(path.name.removesuffix(".gz") or path.name or "-")
    if name.suffix in _FORMS:
        name = Path(name.stem)
    return name.stem, name.suffix, path.name.removeprefix(name.name)
