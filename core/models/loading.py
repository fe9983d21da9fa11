"""Finding and loading models by Hub id or folder: with no remote code, and no code in a pickle."""

import hashlib
import json
import logging
import pickle
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, wraps
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import huggingface_hub
import torch
from huggingface_hub import errors as hub_errors
from huggingface_hub.utils import httpx

from core.errors import ModelError, SummLabError, Unreachable, first_line, is_out_of_memory
from core.models.cache import MODELS
from core.models.deberta import has_shared_distances, use_distance_bias

Loaded = TypeVar("Loaded")

NETWORK_TYPE = "summlab-network"  # the model_type of the papers' small networks in config.json

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_OUT_OF_REACH = "it is not a folder or in the cache, and the Hub is unreachable."
_DEFINING_FILES = ("config.json", "adapter_config.json")
_MODEL_FILE = re.compile(r".*\.(json|safetensors|model|jinja)|vocab\.txt|merges\.txt")
_SAFE_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
_PICKLED_FILE = re.compile(r"pytorch_model.*\.bin")
_OPTIONAL_WEIGHT = re.compile(r"pooler|final_logits_bias|embed_positions")


def model_file(name: str, filename: str) -> Path | None:
    """Return the path of one of a model's files, or None if it has no such file."""
    if Path(name).is_dir():
        path = Path(name) / filename
        return path if path.is_file() else None
    if not _HUB_ID.fullmatch(name) or Path(name).is_file():
        raise ModelError(f"{name!r} is neither a model folder nor a Hub id such as owner/model.")
    cached = huggingface_hub.try_to_load_from_cache(name, filename)
    if cached is not None:
        return Path(cached) if isinstance(cached, str) else None
    with explained(name):
        offline = not _can_connect(huggingface_hub.hf_hub_url(name, filename))
        try:
            return Path(huggingface_hub.hf_hub_download(name, filename, local_files_only=offline))
        except hub_errors.RemoteEntryNotFoundError:
            return None
        except hub_errors.LocalEntryNotFoundError:
            # Offline, a model that was downloaded earlier is taken to be whole.
            known = (huggingface_hub.try_to_load_from_cache(name, f) for f in _DEFINING_FILES)
            if any(isinstance(path, str) for path in known):
                return None
            raise


def _can_connect(url: str) -> bool:
    """Return whether the Hub answers. Its client would retry for 25 s even with no network."""
    for pause in (0, 1):
        time.sleep(pause)
        try:
            huggingface_hub.get_session().head(url, follow_redirects=False, timeout=5)
        except hub_errors.OfflineModeIsEnabled:
            break
        except httpx.ConnectError:
            continue
        except httpx.HTTPError:
            pass  # a slow or unsteady network is worth the retries
        return True
    return False


def model_json(name: str, filename: str) -> dict[str, Any]:
    """Return one of a model's JSON files; empty if it has none."""
    path = model_file(name, filename)
    with explained(name):
        return dict(json.loads(path.read_text(encoding="utf-8"))) if path else {}


def revision(name: str) -> str:
    """Return what changes with the model: a Hub commit, or a digest of a folder's files."""
    if not Path(name).is_dir():
        path = model_file(name, "config.json") or model_file(name, "adapter_config.json")
        return path.parent.name[:8] if path else ""
    whole = hashlib.sha256()
    for path in model_files(Path(name)):
        status = path.stat()
        # Large files take seconds. Small ones can change twice within one tick of their clock.
        digest = _file_digest if status.st_size > 1 << 24 else _file_digest.__wrapped__
        whole.update(digest(path.resolve(), status.st_ctime_ns, status.st_mtime_ns))
    return whole.hexdigest()[:8]


def model_files(folder: Path) -> list[Path]:
    """Return the files of a folder that decide what its model does."""
    is_pickled = not _has_safetensors(str(folder))
    return [
        path
        for path in sorted(folder.iterdir())
        if _MODEL_FILE.fullmatch(path.name) or (is_pickled and _PICKLED_FILE.fullmatch(path.name))
    ]


@lru_cache(maxsize=256)
def _file_digest(path: Path, *_times: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def cached_model(load: Callable[..., tuple[Loaded, int]]) -> Callable[..., Loaded]:
    """Cache `load(name, ...)` by revision. It returns a model and its size in bytes."""

    @wraps(load)
    def get(name: str, *settings: Any) -> Loaded:
        return MODELS.get((load, name, revision(name), *settings), lambda: load(name, *settings))

    return get


def load_config(name: str) -> Any:
    import transformers  # late here and below: it takes seconds, and stored weights do without it

    if model_file(name, "config.json") is None:
        raise ModelError(f"{name} is not a model: it has no config.json.")
    if model_json(name, "config.json").get("model_type") == NETWORK_TYPE:
        import_module("core.models.networks.architecture")  # which makes transformers know it
    with explained(name), quiet_transformers():
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


def is_classifier(config: Any, head: str = "sequence") -> bool:
    return any(f"For{head.title()}Classification" in kind for kind in config.architectures or ())


def load_weights(
    name: str, auto_class: Any, dtype: torch.dtype = torch.float32, labels: Sequence[str] = ()
) -> Any:
    """Load a model. With `labels` it gets a head for them, which is random unless one fits."""
    head: dict[str, Any] = {}
    if labels:
        numbers = {label: number for number, label in enumerate(labels)}
        head = {"id2label": dict(enumerate(labels)), "label2id": numbers}
        head["ignore_mismatched_sizes"] = True
    is_safe = _has_safetensors(name)
    with explained(name), quiet_transformers():
        model, report = auto_class.from_pretrained(
            name if is_safe else _pickled_folder(name),
            dtype=dtype,
            use_safetensors=is_safe,
            weights_only=True,
            trust_remote_code=False,
            output_loading_info=True,
            **head,
        )
    # transformers fills missing weights with random numbers and carries on.
    missing = sorted(key for key in report["missing_keys"] if not _OPTIONAL_WEIGHT.search(key))
    if labels:
        missing = [key for key in missing if key.startswith(f"{model.base_model_prefix}.")]
    if missing:
        raise ModelError(f"{name} is not this kind of model: it has no weights for {missing[0]}.")
    if has_shared_distances(model.config):
        use_distance_bias(model)
    return model.eval()


def _has_safetensors(name: str) -> bool:
    return any(model_file(name, filename) for filename in _SAFE_WEIGHTS)


def _pickled_folder(name: str) -> Path:
    """Return the folder of a model's .bin weights, downloaded if need be.

    Given the Hub id instead, transformers would ask another host to convert them.
    """
    files = ["pytorch_model.bin"]
    if not model_file(name, files[0]):
        shards = model_json(name, "pytorch_model.bin.index.json").get("weight_map", {})
        files = sorted(set(shards.values())) or files
    paths = [path for filename in files if (path := model_file(name, filename))]
    if len(paths) < len(files):
        raise ModelError(f"{name} has no safetensors or .bin weights, or they are not downloaded.")
    model_file(name, "generation_config.json")
    return paths[0].parent


def load_seq2seq(name: str, dtype: torch.dtype = torch.float32) -> Any:
    import transformers

    config = load_config(name)
    if not config.is_encoder_decoder:
        raise ModelError(
            f"{name} is a {config.model_type} model, which cannot summarize: "
            "use an encoder-decoder such as BART, PEGASUS or T5."
        )
    if is_classifier(config):
        raise ModelError(f"{name} is a classifier, not a summarizer.")
    return load_weights(name, transformers.AutoModelForSeq2SeqLM, dtype)


def weight_bytes(model: torch.nn.Module) -> int:
    return sum(weight.nbytes for weight in model.parameters())


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn the many ways in which loading fails into one sentence."""
    try:
        yield
    except (SummLabError, MemoryError):
        raise
    except Exception as error:
        reason = _reason(error)
        kind = Unreachable if reason == _OUT_OF_REACH else ModelError
        raise kind(f"Cannot load {name}: {reason}") from error


def _reason(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, hub_errors.GatedRepoError):
            return "it is gated. Accept its terms on the Hub and run `hf auth login`."
        if isinstance(cause, hub_errors.RepositoryNotFoundError):
            return "there is no such folder, and no such public model on the Hub."
        if isinstance(cause, hub_errors.LocalEntryNotFoundError):
            response = getattr(cause.__cause__, "response", None)
            if response is not None and response.status_code == 403:
                return "there is no such folder, and the Hub refuses access to that name."
            return _OUT_OF_REACH
        if isinstance(cause, pickle.UnpicklingError):
            return "its .bin file is damaged, or holds code beside the weights, which is never run."
        cause = cause.__cause__
    return (
        "there is too little free memory for it." if is_out_of_memory(error) else first_line(error)
    )


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide transformers' reports of unused heads and old configs. `load_weights` checks them."""
    import transformers

    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity(logging.ERROR)
    # This hides its bar for reading weights. Downloads have the Hub's own bar, which stays.
    hook = transformers.logging.set_tqdm_hook(
        lambda bar, arguments, options: bar(*arguments, **{**options, "disable": True})
    )
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)
        transformers.logging.set_tqdm_hook(hook)
