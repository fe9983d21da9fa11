"""An uploaded table: its first rows, what was read from it, and the choice of its columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr

from core.data.line_files import LineFiles
from core.data.reader import read_table
from core.data.records import cell_text
from core.data.table import Table, counted
from core.errors import InputError
from core.report.markup import draw_busy, draw_line, draw_table, join
from core.text.cleaning import one_line
from demo.hosting import limits
from demo.inputs import Values, fill_on
from demo.jobs import QUICK_EVENT, Job, connect_job, in_page_words
from demo.results import html_view, in_page

_FIRST_ROWS = 20_001  # more than a public instance takes; of a longer file, a run reads the rest
_SHOWN_ROWS, _SHOWN_COLUMNS, _SHOWN_CHARACTERS = 3, 8, 100
_AUTOMATIC, _NO_COLUMN = "", " "
_USUAL = [("Found by its name", _AUTOMATIC), ("There is none", _NO_COLUMN)]
_ANY_SHEET = ("Found by its columns", _AUTOMATIC)
_ENCODINGS = [
    ("Detected", _AUTOMATIC),
    ("UTF-8", "utf-8"),
    ("Windows, Western", "cp1252"),
    ("Windows, Central European", "cp1250"),
    ("Windows, Cyrillic", "cp1251"),
    ("Mac Roman", "mac_roman"),
]


@dataclass(frozen=True)
class UploadedFile:
    """A file with the way to parse it. `role` and `header_names` are as in `read_table`."""

    path: str
    lines: bool = False
    encoding: str | None = None
    role: str = "document"
    header_names: tuple[str, ...] = ()
    sheet: str | None = None

    @property
    def name(self) -> str:
        return Path(self.path).name

    @property
    def flags(self) -> dict[str, Any]:
        """The flags with which a command would read the file in the same way."""
        return {"lines": self.lines or None, "encoding": self.encoding}

    def table(self, limit: int | None = None) -> Table:
        """Return the first rows: `limit`, or one more than the app takes, so that it can refuse."""
        wanted = min(limit or limits().rows + 1, limits().rows + 1)
        table = _first_rows(self)
        return (
            self.read(wanted) if table.is_cut and wanted > len(table.rows) else table.first(wanted)
        )

    def read(self, limit: int) -> Table:
        return read_table(
            LineFiles(self.path) if self.lines else self.path,
            limit=limit,
            encoding=self.encoding,
            expected_columns=self.header_names,
            role=self.role,
            sheet=self.sheet,
        )


@lru_cache(maxsize=4)  # Gradio names an upload by its content, so a path's rows never change
def _first_rows(file: UploadedFile) -> Table:
    return file.read(_FIRST_ROWS)


@dataclass
class _Parsing(Job):
    file: UploadedFile
    columns: Sequence[str] = ()
    sheets: Sequence[str] = ()

    def gpu_seconds(self) -> float:
        return 0

    def run(self) -> None:
        try:
            table = _first_rows(self.file)
            self.columns, self.sheets = table.columns, table.sheets
        except InputError as error:  # it stands under the file, and needs no toast as well
            self.problem = in_page_words(error)


class Preview:
    """A box for an upload, with its first rows and the menus that say how to read it.

    Args:
        name: The start of its parts' element ids.
        roles: The title of each role that gets a menu of columns.
        header_names: Unusual names that help to find the header.
    """

    def __init__(
        self, name: str, label: str, roles: Mapping[str, str], header_names: Sequence[str] = ()
    ) -> None:
        self._header_names = tuple(header_names)
        self._role = "document" if "document" in roles else "text"
        self.upload = gr.File(label=label, height=140, elem_id=f"{name}-file")
        self.view = html_view(elem_id=f"{name}-preview")
        self._menus: dict[gr.Dropdown, list[tuple[str, str]]] = {}  # with their fixed choices
        with gr.Row() as self.column_row:
            self._columns = {role: self.menu(f"{title} column") for role, title in roles.items()}
        with gr.Row() as self.settings:
            self._sheet = gr.Dropdown([_ANY_SHEET], value=_AUTOMATIC, label="Sheet")
            self._encoding = gr.Dropdown(
                _ENCODINGS, value=_AUTOMATIC, label="Encoding", allow_custom_value=True
            )
            self._lines = gr.Checkbox(label="One text a line", visible=not header_names)

    def menu(self, label: str, blank: str = "", several: bool = False) -> gr.Dropdown:
        """Add a menu of the file's columns, and return it. `blank` is the title of no choice."""
        fixed = [] if several else [(blank, _AUTOMATIC)] if blank else _USUAL
        menu = gr.Dropdown(
            fixed,
            value=[] if several else _AUTOMATIC,
            label=label,
            multiselect=several,
            interactive=True,
            min_width=170,
        )
        self._menus[menu] = fixed
        return menu

    @property
    def inputs(self) -> set[Any]:
        return {self.upload, self._encoding, self._lines, self._sheet, *self._menus}

    def file(self, values: Values) -> UploadedFile:
        if not values[self.upload]:
            raise InputError("Upload a file.")
        encoding = (values[self._encoding] or "").strip() or None
        path, lines, sheet = values[self.upload], bool(values[self._lines]), values[self._sheet]
        return UploadedFile(path, lines, encoding, self._role, self._header_names, sheet or None)

    def columns(self, values: Values) -> dict[str, str | None]:
        """Return each role's column: a name, None to find it by its name, or "" for none."""
        given = {role: values[menu] or None for role, menu in self._columns.items()}
        return {role: "" if name == _NO_COLUMN else name for role, name in given.items()}

    def connect(
        self, describe: Callable[[Table, Values], str], others: Sequence[Any] = ()
    ) -> list[Any]:
        """Read each upload, and redraw the preview whenever a menu or a box of `others` changes.

        Args:
            describe: Returns the line on what was read, from the table and the boxes' values.

        Returns:
            The events after which the preview is up to date.
        """

        def redraw(values: Values) -> str:
            if not values[self.upload]:
                return ""
            try:
                table = _first_rows(self.file(values))
            except InputError:
                return gr.skip()  # the reason is on show
            try:
                line = draw_line(in_page_words(describe(table, values)))
            except InputError as error:
                line = draw_line(in_page_words(error), "note.error")
            return in_page(line, _draw_rows(table))

        def finish(job: _Parsing, _whole: bool) -> dict[Any, Any]:
            if job.problem:
                return {**self._offer(()), self.view: in_page(draw_line(job.problem, "note.error"))}
            sheets = gr.update(choices=[_ANY_SHEET, *job.sheets])
            return {**self._offer(job.columns), self._sheet: sheets}

        inputs, outputs = {*self.inputs, *others}, list(self.cleared())
        parsing = connect_job(
            [self.upload.upload, self._lines.input, self._encoding.input, self._sheet.select],
            {self.upload, self._encoding, self._lines, self._sheet},
            outputs,
            finish=finish,
            trigger_mode="always_last",
            start=lambda values: values[self.upload] and _Parsing(self.file(values)),
            progress=lambda _job, _waiting: {self.view: in_page(draw_busy("Reading the file"))},
        )
        # In the browser, so that the next upload cannot be read with this one's choices.
        fill_on(self.upload.clear, self.cleared())
        self.upload.clear(None, cancels=parsing.all, **QUICK_EVENT)
        choices = [menu.input for menu in self._menus] + [box.change for box in others]
        return [
            gr.on(choices, redraw, inputs, self.view, trigger_mode="always_last", **QUICK_EVENT),
            *(event.success(redraw, inputs, self.view, **QUICK_EVENT) for event in parsing.ends),
        ]

    def cleared(self) -> dict[Any, Any]:
        """Return the updates that empty the preview and reset its menus."""
        no_sheets = gr.update(choices=[_ANY_SHEET], value=_AUTOMATIC)
        return {self.view: "", self._sheet: no_sheets, **self._offer(())}

    def _offer(self, columns: Sequence[str]) -> dict[Any, Any]:
        named = [(name, name) for name in columns if name.strip()]
        return {
            menu: gr.update(choices=[*fixed, *named], value=_AUTOMATIC if fixed else [])
            for menu, fixed in self._menus.items()
        }


def _draw_rows(table: Table) -> str:
    def shortened(cell: Any) -> str:
        text = one_line((cell_text(cell) or ("" if cell is None else str(cell)))[:1000])
        return f"{text[:_SHOWN_CHARACTERS]}…" if len(text) > _SHOWN_CHARACTERS else text

    columns, hidden = table.columns[:_SHOWN_COLUMNS], len(table.columns) - _SHOWN_COLUMNS
    rows = [row.values for row in table.rows if not row.problem][:_SHOWN_ROWS]
    cells = [[shortened(row.get(column)) for column in columns] for row in rows]
    more = f"{counted(hidden, 'more column')} in the file." if hidden > 0 else ""
    return join(draw_table(list(map(shortened, columns)), cells, "first-rows"), draw_line(more))
