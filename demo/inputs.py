"""What the tabs' boxes have in common: examples and prompts."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from typing import Any

import gradio as gr

from core.errors import InputError
from core.models.prompts import System, TaskPrompt, prompted_systems
from demo.hosting import MOST_MODELS, check_length

Values = Mapping[Any, Any]  # each input component's value


def fill_on(listen: Callable[..., Any], texts: Mapping[Any, Any]) -> Any:
    """On an event, give each box its value. The browser does it, before any other can fire."""
    script = f"() => {json.dumps(list(texts.values()))}"
    return listen(None, None, list(texts), js=script, api_visibility="private")


def summary_examples() -> list[dict[str, str]]:
    return _read_examples("examples.json")


def attack_examples() -> list[dict[str, str]]:
    article = {"title": "Article", "victim": "simmcs", "text": summary_examples()[0]["document"]}
    return [*_read_examples("attack_examples.json"), article]


def probe_examples() -> list[dict[str, str]]:
    return _read_examples("probe_examples.json")


def _read_examples(name: str) -> list[dict[str, str]]:
    return list(json.loads((resources.files("assets") / name).read_text("utf-8")))


def prompt_box(task: TaskPrompt, elem_id: str, several: bool = True) -> gr.Textbox:
    info = "Only chat models, endpoints and T5 read it. Leave it empty for the one shown."
    if several:
        info += " To compare prompts, put a line of --- between them."
    return gr.Textbox(label="Prompt", info=info, placeholder=task.default, lines=4, elem_id=elem_id)


def typed_prompts(box: str | None) -> list[str]:
    """Return the prompts in a box, which lines of --- separate. None is read as a file."""
    check_length(box)
    texts = [part.strip() for part in re.split(r"(?m)^\s*---\s*$", box or "") if part.strip()]
    if len(texts) > MOST_MODELS:
        raise InputError(f"Give at most {MOST_MODELS} prompts.")
    return texts


def systems(models: Sequence[str], prompts: str | None, *roles: str) -> list[System]:
    """Return a system for each model, and for each typed prompt if the model takes one."""
    return prompted_systems(models, typed_prompts(prompts), *roles)
