"""Loading the first tab's default models while the user is still reading the page."""

import json
import logging
import os

from huggingface_hub import try_to_load_from_cache

import core
from core.models.names import SHIPPED_FOLDER
from core.summarize.routing import ARTICLE_MODEL
from demo.hosting import is_zero_gpu
from demo.jobs import prepare_models

log = logging.getLogger(__name__)


def start_warming() -> None:
    """Load the models in the background. ZeroGPU would not keep them."""
    if not is_zero_gpu() and os.environ.get("SUMMLAB_WARM", "1") != "0":
        prepare_models(warm)


def warm() -> None:
    """Load the default models if they are on disk. It downloads nothing."""
    if not all(isinstance(try_to_load_from_cache(n, "model.safetensors"), str) for n in _needed()):
        return
    try:
        core.load_summarizer(ARTICLE_MODEL)
        core.score("It rained.", documents="Rain fell all day.", metrics="faithfulness")
    except core.SummLabError as error:
        log.warning("The default models cannot be loaded: %s", error)


def _needed() -> list[str]:
    """Return the names of the Hub models that the default summarizer and the checker need."""

    def setting(model: str, file: str, name: str) -> str:
        return str(json.loads((SHIPPED_FOLDER / model / file).read_bytes())[name])

    bases = [
        setting(m, "adapter_config.json", "base_model_name_or_path")
        for m in (ARTICLE_MODEL, "checker")
    ]
    return [*bases, setting("checker", "checker.json", "embedder")]
