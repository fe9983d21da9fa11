"""Where a tab shows its result, and the buttons that download it."""

import json
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.processing_utils import save_file_to_cache
from gradio.utils import get_upload_folder
from markupsafe import Markup

from core.data.export import export_rows
from core.report.document import Report, read_asset
from core.report.junit import write_junit
from core.report.markup import draw_busy, draw_line, tag
from core.runs.run import Run

STORED = "This is an example, stored from a real run."
_FORMATS = {"report": ".html", "CSV": ".csv", "JSONL": ".jsonl", "JUnit": ".xml"}


@dataclass(frozen=True)
class Result:
    report: Report
    rows: Sequence[Mapping[str, Any]] = ()
    run: Run | None = None  # of a file
    made_from: Mapping[int, Any] | None = None  # as in `Job`
    remark: str = ""  # on where it comes from


def in_page(*parts: Any) -> str:
    return str(tag("div.report", parts))


def html_view(*parts: Markup, elem_id: str | None = None) -> gr.HTML:
    value = in_page(*parts) if parts else ""
    return gr.HTML(value, padding=False, apply_default_css=False, elem_id=elem_id)


def purpose(sentence: str) -> None:
    html_view(draw_line(sentence, "purpose"))


def stored_example(tab: str) -> dict[str, Any]:
    """Return the result that a tab opens on, as `python -m benchmarks.examples` stored it."""
    return dict(json.loads(read_asset("results/examples.json"))[tab])


class ResultView:
    """A result with its download buttons. `stem` names the files, and `first` opens the page."""

    def __init__(self, elem_id: str, stem: str, first: Result | None = None) -> None:
        self.elem_id, self.stem, self._first = elem_id, stem, first
        self._watched: list[Any] = []
        files = self._files(first) if first else {}
        # The style hides a disabled button.
        with gr.Row(elem_classes="downloads", elem_id=f"{elem_id}-downloads"):
            self.buttons = {
                name: gr.DownloadButton(
                    f"Download {name}",
                    files.get(name),
                    interactive=name in files,
                    size="sm",
                    scale=0,
                    min_width=140,
                )
                for name in _FORMATS
            }
        self.view = html_view(elem_id=elem_id)
        self.view.value = self._drawn(first) if first else ""

    @property
    def outputs(self) -> list[Any]:
        return [self.view, *self.buttons.values()]

    def show(self, result: Result) -> dict[Any, Any]:
        return {self.view: self._drawn(result), **self.downloads(result)}

    def downloads(self, result: Result) -> dict[Any, Any]:
        return self._offer(self._files(result))

    def show_only(self, *parts: Any) -> dict[Any, Any]:
        """Return the updates that show something other than a result, with no downloads."""
        return {self.view: in_page(*parts) if any(parts) else "", **self._offer({})}

    def busy(self, status: str) -> dict[Any, Any]:
        return self.show_only(draw_busy(status))

    def belongs_to(
        self, inputs: Sequence[Any], settings: Iterable[Any], other_ids: Sequence[str] = ()
    ) -> None:
        """Hide a result while one of its `inputs` has changed, and mark it while a setting has.

        Args:
            other_ids: The ids of the page's other parts that are to be hidden with it.
        """
        self._watched = [*inputs, *(box for box in settings if not box.stateful)]
        if self._first:
            made_from = {box._id: box.value for box in self._watched}
            self.view.value = self._drawn(replace(self._first, made_from=made_from))
        about = {
            "parts": [self.elem_id, f"{self.elem_id}-downloads", *other_ids],
            "boxes": [box._id for box in self._watched],
            "inputCount": len(inputs),
        }
        script = f"(...values) => summlabPage.markStale({json.dumps(about)}, values)"
        changes = [box.change for box in (self.view, *self._watched)]
        options = {"api_visibility": "private", "trigger_mode": "multiple"}
        gr.on(changes, None, self._watched, js=script, **options)

    def _drawn(self, result: Result) -> str:
        given = result.made_from or {}
        made_from = {box._id: given[box._id] for box in self._watched if box._id in given}
        parts = draw_line(result.remark, "stored"), result.report.content()
        return str(tag("div.report", parts, data_made_from=made_from))

    def _offer(self, files: Mapping[str, str]) -> dict[Any, Any]:
        return {
            button: gr.update(value=files.get(name), interactive=name in files)
            for name, button in self.buttons.items()
        }

    def _files(self, result: Result) -> dict[str, str]:
        """Write the result in each format to Gradio's cache, and return the paths by format."""
        writers: dict[str, Callable[[Path], None]] = {"report": result.report.save}
        if result.rows:
            writers |= dict.fromkeys(("CSV", "JSONL"), partial(export_rows, result.rows))
        if result.run:
            writers["JUnit"] = partial(write_junit, [result.run])
        with tempfile.TemporaryDirectory() as folder:
            paths = {name: Path(folder, self.stem + _FORMATS[name]) for name in writers}
            for name, write in writers.items():
                write(paths[name])
            return {n: save_file_to_cache(path, get_upload_folder()) for n, path in paths.items()}
