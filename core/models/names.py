"""The one resolver of model names: what kind of model a name stands for, and where it is."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from core.errors import FunctionFailed, InputError, SummLabError, first_line, is_out_of_memory
from core.models.functions import FileFunction
from core.text.language import require_english

SHIPPED_FOLDER = Path(str(resources.files("assets") / "models"))
CHECKER_FILE = "checker.json"  # its calibration, which also marks an adapter as a checker's
EXTRACTOR_FILE = "extractor.json"
NETWORK_FILE = "network.json"

DOMAIN_MODELS = {
    "simmcs-xsum": "News in one sentence",
    "simmcs-reddit-tifu": "Forum TL;DR",
    "simmcs-us-patents": "Patent abstract",
}
# Titles by role and name. A name counts only in its role, so `plain` can be a user's summarizer.
SHIPPED = {
    "summarizer": {
        "auto": "Auto",
        "bart": "BART",
        "simmcs": "SimMCS",
        "dialogue": "Dialogue",
        "notices": "Notices",
        "lead": "Lead-3",
        **DOMAIN_MODELS,
    },
    "victim": {
        "sentiment": "Sentiment (SST-2)",
        "topic": "News topic (AG News)",
        "inference": "Inference (SNLI)",
    },
    "aspect": {name: name for name in ("robust", "plain", "sentence-only")},
    "tagger": {"tagger": "tagger"},
    "checker": {"checker": "Checker"},
    "writer": {"writer": "Writer"},
    "substitute_judge": {"substitutes": "Judge of substitutes"},
}
_HUB_IDS = {  # the other shipped names are folders in SHIPPED_FOLDER
    "bart": "facebook/bart-large-cnn",
    "sentiment": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
}
_LEAD = re.compile(r"lead(?:-([1-9]\d{0,2}))?")

_FUNCTION = re.compile(r"(.+\.py)(?::(\w*))?")

# The class behind each kind of language model. "chat" is local weights. Any other kind is remote,
# and its models are named KIND:MODEL.
LANGUAGE_MODELS = {
    "chat": "core.models.chat:ChatModel",
    "openai": "core.models.endpoint:Endpoint",
}


@dataclass(frozen=True)
class ModelRef:
    """A resolved name, with what its kind of model needs in order to load."""

    name: str
    location: str = ""  # a Hub id, a folder, or an endpoint's name for its model
    named_kind: str | None = None  # None for weights, whose files tell their kind
    url: str | None = None  # an endpoint's, if the name gives one
    function: Callable[[list[Any]], Any] | None = None
    sentences: int = 0  # how many Lead takes
    is_shipped: bool = False  # Our own models read only English.

    @cached_property
    def kind(self) -> str:
        """The `named_kind`, or else extractor, network, seq2seq, encoder or chat."""
        if self.named_kind:
            return self.named_kind
        for kind, file in (("extractor", EXTRACTOR_FILE), ("network", NETWORK_FILE)):
            if (Path(self.location) / file).is_file():
                return kind
        # torch takes seconds to import, and neither the page nor Lead should wait for it.
        from core.models.adapters import find_adapter
        from core.models.loading import is_classifier, load_config, model_json

        adapter = find_adapter(self.location)
        base = adapter.base if adapter else self.location
        config = SimpleNamespace(**{"architectures": (), **model_json(base, "config.json")})
        if not getattr(config, "is_encoder_decoder", False):  # the file may leave it to a default
            config = load_config(base)
        if is_classifier(config) or (adapter and "CLS" in str(adapter.config.get("task_type"))):
            return "encoder"
        if config.is_encoder_decoder:
            return "seq2seq"
        generates = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
        return "chat" if (config.architectures or [""])[0].endswith(generates) else "encoder"

    @property
    def is_language_model(self) -> bool:
        return self.kind in LANGUAGE_MODELS

    @property
    def takes_prompt(self) -> bool:
        """Whether it is told its task in words, as chat models and the T5 family are."""
        if self.kind != "seq2seq":
            return self.is_language_model
        from core.models.loading import model_json

        base = model_json(self.location, "adapter_config.json").get("base_model_name_or_path")
        return "t5" in model_json(base or self.location, "config.json").get("model_type", "")

    @property
    def is_remote(self) -> bool:
        return self.named_kind in LANGUAGE_MODELS

    @property
    def code_revision(self) -> str | None:
        """A digest of the file that holds a function, if it was named as file.py:function."""
        return self.function.revision if isinstance(self.function, FileFunction) else None

    def require_language(self, text: str) -> None:
        """Refuse to run one of our English models on a text in another language."""
        if self.is_shipped:
            require_english(
                text, self.name, "Use a model of your own, a chat model or an endpoint."
            )

    def call(self, inputs: list[Any]) -> Any:
        """Run the user's function. An array that it returns becomes a list."""
        assert self.function is not None
        try:
            answer = self.function(inputs)
        except Exception as error:
            if isinstance(error, SummLabError) or is_out_of_memory(error):
                raise
            cause = f"{type(error).__name__}: {first_line(error)}"
            raise FunctionFailed(f"{self.name} raised {cause}") from error
        return answer.tolist() if hasattr(answer, "tolist") else answer

    @property
    def has_revision(self) -> bool:
        """Whether a signature would show that the model has changed."""
        return self.named_kind in (None, "lead", "dialogue", "auto")


ModelName = str | Path | Callable[[list[Any]], Any] | ModelRef

DIALOGUE = ModelRef("dialogue", str(SHIPPED_FOLDER / "dialogue"), "dialogue", is_shipped=True)
NOTICES = ModelRef("notices", str(SHIPPED_FOLDER / "notices"), is_shipped=True)
_COMPOSED = {"dialogue": DIALOGUE, "auto": ModelRef("auto", named_kind="auto", is_shipped=True)}


def resolve(model: ModelName, *roles: str) -> ModelRef:
    """Parse a model's name, loading nothing. `roles` are the keys of SHIPPED whose names count."""
    if isinstance(model, ModelRef):
        return model
    if callable(model):
        name = getattr(model, "__name__", type(model).__name__)
        return ModelRef(name, named_kind="function", function=model)
    if not (name := str(model).strip()):
        raise InputError("The model's name is empty.")
    if isinstance(model, str):  # a Path is always a folder
        kind, _, rest = name.partition(":")
        if kind in LANGUAGE_MODELS and kind != "chat" and ":" in name:
            served, url = _model_and_url(kind, rest)
            return ModelRef(name, served, kind, url)
        if (function := _FUNCTION.fullmatch(name)) and not Path(name).is_dir():
            if not function[2]:
                raise InputError(f"Name the function too, as in {function[1]}:predict.")
            return ModelRef(name, named_kind="function", function=FileFunction(*function.groups()))
        if "summarizer" in roles and (lead := _LEAD.fullmatch(name)):
            return ModelRef(name, named_kind="lead", sentences=int(lead[1] or 3))
        # People name their runs like the domain models, so a folder of that name comes first.
        is_hidden = name in (*DOMAIN_MODELS, "dialogue", "notices") and Path(name).is_dir()
        if any(name in SHIPPED[role] for role in roles) and not is_hidden:
            location = _HUB_IDS.get(name) or str(SHIPPED_FOLDER / name)
            return _COMPOSED.get(name) or ModelRef(name, location, is_shipped=True)
    folder = Path(name).expanduser()
    if (folder / "run.json").is_file():  # a training run stands for its best model
        return ModelRef(name, str(folder / "best"))
    return ModelRef(name, str(folder) if folder.is_dir() else name)


def _model_and_url(kind: str, name: str) -> tuple[str, str | None]:
    """Return the model and its address. A model's own name may hold colons and @ signs."""
    model, *address = re.split(r"(?i)@(?=https?://)", name, maxsplit=1)
    if not model or "://" in model or re.search(r"@(localhost|[\w.-]+:\d+)", model):
        raise InputError(f"Write {kind}:MODEL, or {kind}:MODEL@http://HOST:PORT/v1.")
    return model, checked_url(address[0]) if address else None


def checked_url(url: str) -> str:
    """Return an address, or refuse one that holds a secret, since addresses stand in results."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("An endpoint's address must look like http://HOST:PORT/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            "An endpoint's address may hold no password or query. Set its key in OPENAI_API_KEY "
            "or SUMMLAB_API_KEYS."
        )
    return url.strip().rstrip("/")


def weights_of(model: ModelName, *roles: str) -> str:
    """Return the Hub id or folder behind a name, for uses that need the weights themselves."""
    if (ref := resolve(model, *roles)).named_kind:
        raise InputError(f"{ref.name} has no weights: give a Hub id or a folder.")
    return ref.location


def model_title(name: str) -> str:
    return SHIPPED["summarizer"].get(name, name)
