"""Files for the page to offer."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.processing_utils import save_file_to_cache

from core.data.export import export_rows

_FORMATS = {"CSV": ".csv", "JSONL": ".jsonl"}


class Downloads:
    """A hidden button for each format."""

    def __init__(self, stem: str) -> None:
        self.stem = stem
        with gr.Row(elem_classes="downloads"):
            self.buttons = [
                gr.DownloadButton(f"Download {name}", visible=False, size="sm", scale=0)
                for name in _FORMATS
            ]

    def offer(self, rows: Sequence[Mapping[str, Any]]) -> dict[gr.DownloadButton, Any]:
        """Updates that show the buttons with these rows, or hide them if there are none."""
        if not rows:
            return {button: gr.update(visible=False) for button in self.buttons}
        updates = {}
        with tempfile.TemporaryDirectory() as folder:
            for button, suffix in zip(self.buttons, _FORMATS.values(), strict=True):
                path = Path(folder, self.stem + suffix)
                export_rows(rows, path)
                cached = save_file_to_cache(path, button.GRADIO_CACHE)
                updates[button] = gr.update(value=cached, visible=True)
        return updates
