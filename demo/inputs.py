"""What the tabs' boxes and buttons have in common: examples, and files to download."""

import json
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.processing_utils import save_file_to_cache

from core.data.export import export_rows
from core.errors import InputError, SummLabError
from core.models.names import ModelRef, resolve
from core.models.prompts import TaskPrompt
from demo.hosting import MOST_MODELS, check_length

Values = Mapping[Any, Any]  # each input component's value

_FORMATS = {"CSV": ".csv", "JSONL": ".jsonl"}


def fill_on_click(button: Any, texts: Mapping[Any, str]) -> Any:
    """In the browser, so that the boxes are full before any other button can be pressed."""
    script = f"() => {json.dumps(list(texts.values()))}"
    return button.click(None, None, list(texts), js=script, api_visibility="private")


def summary_examples() -> list[dict[str, str]]:
    return _read_examples("examples.json")


def attack_examples() -> list[dict[str, str]]:
    article = {"title": "Article", "victim": "simmcs", "text": summary_examples()[0]["document"]}
    return [*_read_examples("attack_examples.json"), article]


def probe_examples() -> list[dict[str, str]]:
    return _read_examples("probe_examples.json")


def _read_examples(name: str) -> list[dict[str, str]]:
    return list(json.loads((resources.files("assets") / name).read_text("utf-8")))


class Downloads:
    """A hidden button for each format."""

    def __init__(self, stem: str) -> None:
        self.stem = stem
        with gr.Row(elem_classes="downloads") as self.row:
            self.buttons = [
                gr.DownloadButton(f"Download {name}", visible=False, size="sm", scale=0)
                for name in _FORMATS
            ]

    def offer(self, rows: Sequence[Mapping[str, Any]]) -> dict[gr.DownloadButton, Any]:
        """Updates that show the buttons with these rows, or hide them if there are none."""
        if not rows:
            return {button: gr.update(visible=False) for button in self.buttons}
        paths = {
            button: cached_file(self.stem + suffix, partial(export_rows, rows), button)
            for button, suffix in zip(self.buttons, _FORMATS.values(), strict=True)
        }
        return {button: gr.update(value=path, visible=True) for button, path in paths.items()}


def cached_file(name: str, write: Callable[[Path], object], button: gr.DownloadButton) -> str:
    """Only files in Gradio's cache are served, and they expire with it."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, name))
        return str(save_file_to_cache(Path(folder, name), button.GRADIO_CACHE))


@dataclass(frozen=True)
class System:
    """A chosen model, with its prompt if it takes one. It is plain data, for a job to keep."""

    model: str
    prompt: str | None = None
    suffix: str = ""  # tells two prompts on one model apart

    @property
    def name(self) -> str:
        return self.model + self.suffix

    def ref(self, *roles: str) -> ModelRef:
        return replace(resolve(self.model, *roles), name=self.name)


def prompt_box(task: TaskPrompt, elem_id: str, several: bool = True) -> gr.Textbox:
    info = "Only chat models and endpoints read it. Leave it empty for the one shown."
    info += " To compare prompts, put a line of --- between them." * several
    return gr.Textbox(label="Prompt", info=info, placeholder=task.default, lines=4, elem_id=elem_id)


def systems(models: Sequence[str], prompts: str | None, *roles: str) -> list[System]:
    """Each model once, or once for each prompt if it takes them. A prompt is never a file here."""
    check_length(prompts)
    texts = [part.strip() for part in re.split(r"(?m)^\s*---\s*$", prompts or "") if part.strip()]
    if len(texts) > MOST_MODELS:
        raise InputError(f"Give at most {MOST_MODELS} prompts.")
    found = []
    for model in models:
        takes_prompt = False
        with suppress(SummLabError):  # loading the model will say what is wrong with it
            takes_prompt = bool(texts) and resolve(model, *roles).is_language_model
        suffix = " (prompt {})" if len(texts) > 1 else ""
        prompted = [System(model, text, suffix.format(n)) for n, text in enumerate(texts, 1)]
        found += prompted if takes_prompt else [System(model)]
    return found
