"""What an instance allows its visitors: which models, and how much input."""

import os
import pkgutil
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module

import core
from core.data.table import Table
from core.errors import InputError
from core.metrics.registry import ScoreOptions
from core.models.names import DOMAIN_MODELS, SHIPPED, resolve
from core.models.writer import DEFAULT_WRITER

_LOOPBACK = ("127.0.0.1", "localhost", "::1", "[::1]")
_YES = ("1", "true", "t", "yes")

# These are the architectures of our models.
_ARCHITECTURES = ("bart", "bert", "deberta_v2", "distilbert", "gpt2", "roberta", "t5")

MOST_MODELS = 4  # side by side


def is_public() -> bool:
    """Say whether other machines can reach the app. SUMMLAB_PUBLIC overrides the answer."""
    if "SUMMLAB_PUBLIC" in os.environ:
        return os.environ["SUMMLAB_PUBLIC"].lower() not in ("0", "false", "no")
    exposed = os.environ.get("GRADIO_SERVER_NAME", _LOOPBACK[0]) not in _LOOPBACK
    return exposed or "SPACE_ID" in os.environ or _is_set("GRADIO_SHARE")


def is_zero_gpu() -> bool:
    return _is_set("SPACES_ZERO_GPU")


def import_model_code() -> None:
    """Import the models' code now, so that no forked worker spends GPU time on that."""
    ours = [module.name for module in pkgutil.walk_packages(core.__path__, "core.")]
    theirs = [f"transformers.models.{kind}.modeling_{kind}" for kind in _ARCHITECTURES]
    for name in (*ours, *theirs, "peft", "transformers.models.auto.tokenization_auto"):
        import_module(name)


class ModelMenu:
    """The models of one kind on offer: ours, and those that the owner lists in `variable`."""

    def __init__(self, shipped: Mapping[str, str], variable: str) -> None:
        self.shipped, self.variable = shipped, variable

    @property
    def titles(self) -> dict[str, str]:
        listed = filter(None, map(str.strip, os.environ.get(self.variable, "").split(",")))
        return {**self.shipped, **{name: name for name in listed if name not in self.shipped}}

    def dropdown(self, info: str = "") -> dict[str, object]:
        """Return the arguments for a `gr.Dropdown` of these models."""
        hint = (
            ""
            if is_public()
            else " For your own, type a Hub id, a folder or openai:MODEL@URL, then Enter."
        )
        return {
            "choices": [(title, name) for name, title in self.titles.items()],
            "allow_custom_value": not is_public(),
            "info": (info + hint).strip() or None,
        }

    def allowed(self, given: Iterable[object] | None, most: int = 1) -> list[str]:
        """Return the chosen models' names. One that this instance forbids raises `InputError`."""
        typed = filter(None, (str(name or "").strip() for name in given or ()))
        names = list(dict.fromkeys(map(self._named, typed)))
        if len(names) > most:
            raise InputError(f"Choose at most {most} models.")
        for name in names:
            if is_public() and name not in self.titles:
                raise InputError(f"This public instance offers only {', '.join(self.titles)}.")
            if name not in self.titles and resolve(name).named_kind == "function":
                raise InputError(
                    f"The page runs a file only if {self.variable} lists it when the app starts."
                )
        return names

    def may_be_linked(self, name: str) -> bool:
        """Say whether a link may choose this model. An unlisted endpoint or file it may not."""
        if name in self.titles:
            return True
        with suppress(InputError, OSError):
            return not is_public() and resolve(name, "summarizer").named_kind in (None, "lead")
        return False

    def _named(self, typed: str) -> str:
        """Return the name of the model whose title was typed, such as bart for BART."""
        spellings = {s.casefold(): name for name, t in self.titles.items() for s in (t, name)}
        if typed in self.titles or os.path.isdir(typed):  # noqa: PTH112
            return typed
        is_lead = re.fullmatch(r"(?i)lead-\d+", typed)
        return spellings.get(typed.casefold(), typed.lower() if is_lead else typed)


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in _YES


@dataclass(frozen=True)
class Limits:
    characters: int
    upload_mb: int
    unpacked_mb: int
    rows: int
    job_seconds: float


_PRIVATE = Limits(1_000_000, 200, 2000, 1_000_000, float("inf"))

_PUBLIC = Limits(200_000, 50, 200, 20_000, 900)


def limits() -> Limits:
    return _PUBLIC if is_public() else _PRIVATE


def check_length(*texts: str | None) -> None:
    if max(len(text or "") for text in texts) > (most := limits().characters):
        raise InputError(f"The app takes {most:,} characters; the command has no limit.")


def check_table(table: Table) -> None:
    rows, most = table.rows, limits().rows
    if len(rows) > most:
        raise InputError(
            f"The app takes {most:,} rows: ask for the first ones, or use the command."
        )
    check_length(
        "", *(cell for row in rows for cell in row.values.values() if isinstance(cell, str))
    )


# The domain adapters' drafts often invent, so they are only for those who ask for them by name.
_SUMMARIZERS = {n: title for n, title in SHIPPED["summarizer"].items() if n not in DOMAIN_MODELS}
SUMMARIZERS = ModelMenu(_SUMMARIZERS, "SUMMLAB_SUMMARIZERS")

CHECKERS = ModelMenu({ScoreOptions.faithfulness_model: "Our checker"}, "SUMMLAB_CHECKERS")
JUDGES = ModelMenu({}, "SUMMLAB_JUDGES")
CHECK_FUNCTIONS = ModelMenu({}, "SUMMLAB_CHECK_FUNCTIONS")

VICTIMS = ModelMenu(
    {**SHIPPED["victim"], "simmcs": "Summarizer: SimMCS", "bart": "Summarizer: BART"},
    "SUMMLAB_VICTIMS",
)
REWRITERS = ModelMenu({DEFAULT_WRITER: "Our writer"}, "SUMMLAB_WRITERS")
RULES = "rules"  # in the menu of writers, for no writer
PROBE_WRITERS = ModelMenu({RULES: "The rules", **REWRITERS.shipped}, "SUMMLAB_WRITERS")

ASPECT_MODELS = ModelMenu(SHIPPED["aspect"], "SUMMLAB_ASPECT_MODELS")
