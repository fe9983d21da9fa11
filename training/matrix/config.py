"""A study's data sets, systems and sizes, read from TOML and checked before any work starts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, SkipValidation

from core.cross_dataset.cells import REFERENCES
from core.data.reader import HUB_PREFIX
from core.errors import InputError
from core.metrics.registry import ScoreOptions
from core.settings import Count, Whole, check_settings, one_of
from training.settings import check_names, parse_override, read_toml
from training.summarizer.recipe import PairColumns, Recipe, load_recipe

SPLITS = ("train", "validation", "test")
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_NAME = re.compile(r"\w[\w.+-]*")  # it becomes a folder's name


@dataclass(frozen=True)
class Kind:
    """A kind of system. systems.py has its writer under the same name."""

    settings: tuple[str, ...] = ()
    starts_from: str = ""  # the kind that `start_from` must name
    needs_one_of: tuple[str, ...] = ()
    learns: bool = True
    is_ceiling: bool = False  # it sees the references, and so is not ranked
    from_scratch: bool = False  # it gets `network_rows`, and may fail to learn


WORD_EXTRACTORS = ("lstm-non", "trans-non", "trans-auto")
WRITING_NETWORKS = ("l2l", "l2l-ptr", "l2l-ptr-cov", "t2t", "be2t")
_WRITING = ("vectors", "width", "vocabulary", "epochs", "beams")

KINDS = {
    "lead": Kind(),
    "extractor": Kind(("encoder",)),
    "matcher": Kind(("start_from",), "extractor"),
    **dict.fromkeys(WORD_EXTRACTORS, Kind(("vectors",), from_scratch=True)),
    **dict.fromkeys(WRITING_NETWORKS[:-1], Kind(_WRITING, from_scratch=True)),
    "be2t": Kind((*_WRITING, "encoder"), from_scratch=True),
    "seq2seq": Kind(
        ("model", "start_from", "variant", "recipe", "rows", "beams", "keep"),
        starts_from="seq2seq",
        needs_one_of=("model", "start_from"),
    ),
    "pretrained": Kind(
        ("model", "models", "beams", "prompt"), needs_one_of=("model", "models"), learns=False
    ),
    "oracle": Kind(learns=False, is_ceiling=True),
}

Config = TypeVar("Config", "DatasetConfig", "SystemConfig", "MatrixConfig")


@dataclass(frozen=True, kw_only=True)
class DatasetConfig(PairColumns):
    train: str = ""
    validation: str = ""  # without these two, they are taken from the start of `train`
    test: str = ""
    more_train: Sequence[str] = ()  # for the networks that learn from scratch
    spare_rows: Whole = 0  # read beyond those needed, for data in which many rows are unusable


@dataclass(frozen=True, kw_only=True)
class SystemConfig:
    kind: str = ""
    model: str = ""
    models: Mapping[str, str] = field(default_factory=dict)  # by training set
    prompt: str = ""  # for a chat model or an endpoint
    encoder: str = _MINILM
    vectors: str = _MINILM  # a GloVe file, or a model whose embeddings serve
    width: Annotated[int, Field(ge=8, multiple_of=4)] = 128
    vocabulary: Count = 5000
    epochs: Count = 4
    start_from: str = ""
    variant: str = "likelihood"
    recipe: Mapping[str, Any] = field(default_factory=dict)
    rows: Whole = 0  # 0 takes all the training rows
    beams: Annotated[int, Field(ge=0, le=100)] = 0
    keep: Annotated[str, one_of(("best", "last"))] = "best"

    @property
    def learns(self) -> bool:
        return KINDS[self.kind].learns or bool(self.models)

    def ready_model(self, train: str | None) -> str:
        """Return the name of the user's model, for a system that is not trained here."""
        return "" if KINDS[self.kind].learns else self.models.get(train or "", self.model)

    def settings_of_kind(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("kind", *KINDS[self.kind].settings)}

    def load_recipe(self, **flags: Any) -> Recipe:
        return load_recipe("few-shot", self.variant, **{**self.recipe, **flags})


@dataclass(frozen=True, kw_only=True)
class MatrixConfig:
    """docs/cross-dataset.md explains each setting."""

    train_rows: Annotated[int, Field(ge=2)] = 170
    network_rows: Whole = 0  # 0 is the same rows as the other systems get
    validation_rows: Count = 30
    test_rows: Count = 100
    faithfulness_rows: Whole = 30
    document_words: Annotated[int, Field(ge=10)] = 400
    metrics: str = "rouge,bias"
    faithfulness_model: str = ScoreOptions.faithfulness_model
    keep_examples: bool = True
    sampled: Annotated[str, one_of(("hub", "all", "none"))] = "hub"
    seed: Whole = 0
    note: str = ""
    datasets: SkipValidation[Mapping[str, DatasetConfig]] = field(default_factory=dict)
    systems: SkipValidation[Mapping[str, SystemConfig]] = field(default_factory=dict)


def load_config(
    name: str,
    overrides: Sequence[str] = (),
    data: Path | None = None,
    limit: int | None = None,
    seed: int | None = None,
    sample: int | None = None,
) -> MatrixConfig:
    """Read a study's config. NAME/SPLIT.* files in the folder `data` replace its sources."""
    given = _read(name)
    datasets = _section(DatasetConfig, given.pop("datasets"), "datasets")
    systems = _section(SystemConfig, given.pop("systems"), "systems")
    given.update(parse_override(text, MatrixConfig) for text in overrides)
    config = replace(_build(MatrixConfig, given, name), datasets=datasets, systems=systems)
    if data is not None:
        found = {
            entry: _in_folder(data, entry, dataset) for entry, dataset in config.datasets.items()
        }
        config = replace(config, datasets=found)
    if sample:
        config, limit = replace(config, sampled="all"), min(sample, limit or sample)
    for split in (*SPLITS, "faithfulness", "network") if limit else ():
        size: dict[str, Any] = {f"{split}_rows": min(limit or 0, getattr(config, f"{split}_rows"))}
        config = replace(config, **size)
    config = replace(config, seed=config.seed if seed is None else seed)
    _check(config)
    return config


def _read(name: str, seen: Sequence[str] = ()) -> dict[str, Any]:
    if name in seen:
        raise InputError(f"{name} extends itself.")
    loaded = read_toml(name, resources.files("training.matrix") / "presets", "config")
    folder = Path(name).parent if Path(name).is_file() else None
    parent = _beside(str(loaded.pop("extends", "")), folder)
    base = _read(parent, (*seen, name)) if parent else {"datasets": {}, "systems": {}}
    for section in ("datasets", "systems"):
        entries = loaded.get(section, {})
        if not isinstance(entries, dict):
            raise InputError(f"In {name}, write each of the {section} as [{section}.NAME].")
        merged = dict(base[section])
        for entry, settings in entries.items():
            if settings is False:
                merged.pop(entry, None)
                # They could not run without it, and a preset may gain such systems.
                for other in set(merged) - set(entries):
                    if merged[other].get("start_from") == entry:
                        del merged[other]
            elif isinstance(settings, dict):
                merged[entry] = {**merged.get(entry, {}), **_with_paths(settings, folder)}
            else:
                raise InputError(f"In {name}, write {entry} as [{section}.{entry}].")
        loaded[section] = merged
    return {**base, **loaded}


def _with_paths(settings: Mapping[str, Any], folder: Path | None) -> dict[str, Any]:
    paths = (*SPLITS, "model", "encoder", "vectors")
    found = {k: _beside(v, folder) for k, v in settings.items() if k in paths}
    if isinstance(more := settings.get("more_train"), list):
        found["more_train"] = [_beside(source, folder) for source in more]
    if isinstance(models := settings.get("models"), dict):
        found["models"] = {train: _beside(model, folder) for train, model in models.items()}
    return {**settings, **found}


def _beside(path: Any, folder: Path | None) -> Any:
    """Return a config's path as found beside the config, if it is there."""
    if not (folder and path and isinstance(path, str)) or path.startswith(HUB_PREFIX):
        return path
    return str(folder / path) if (folder / re.sub(r"(?<=\.py):\w+$", "", path)).exists() else path


def _section(kind: type[Config], entries: Mapping[str, Any], title: str) -> dict[str, Config]:
    return {
        _checked_name(name): _build(kind, settings, f"{title}.{name}")
        for name, settings in entries.items()
    }


def _build(kind: type[Config], settings: Mapping[str, Any], where: str) -> Config:
    known = [setting.name for setting in fields(kind)]
    if kind is SystemConfig:
        if str(settings.get("kind")) not in KINDS:
            raise InputError(f"{where} needs a kind, out of {', '.join(KINDS)}.")
        known = ["kind", *KINDS[settings["kind"]].settings]
    check_names(settings, known, f" in {where}")
    check_settings(built := kind(**settings), f" in {where}")
    return built


def _checked_name(name: str) -> str:
    if not _NAME.fullmatch(name) or name == REFERENCES:
        raise InputError(
            f"{name!r} cannot be a name: use letters, digits and -, but not 'references'."
        )
    return name


def _in_folder(data: Path, name: str, dataset: DatasetConfig) -> DatasetConfig:
    found = {split: str(min((data / name).glob(f"{split}.*"), default="")) for split in SPLITS}
    if not found["train"] and not dataset.train:
        raise InputError(f"There is no {data / name / 'train'}.* file.")
    more = sorted(map(str, (data / name).glob("train_*.*")))
    return DatasetConfig(**found, more_train=more) if found["train"] else dataset  # type: ignore[arg-type]


def _check(config: MatrixConfig) -> None:
    if not config.datasets or not config.systems:
        raise InputError("The config needs a [datasets.NAME] and a [systems.NAME].")
    check_settings(config)
    for name, dataset in config.datasets.items():
        if not dataset.train:
            raise InputError(
                f"{name} has no source: pass --data FOLDER, with {name}/train.* in it."
            )
    earlier: dict[str, str] = {}
    for name, system in config.systems.items():
        _check_system(name, system, earlier, config)
        earlier[name] = system.kind


def _check_system(
    name: str, system: SystemConfig, earlier: Mapping[str, str], config: MatrixConfig
) -> None:
    kind = KINDS[system.kind]
    if kind.needs_one_of and sum(bool(getattr(system, key)) for key in kind.needs_one_of) != 1:
        raise InputError(f"{name} needs either {' or '.join(kind.needs_one_of)}.")
    if kind.starts_from and not system.model and earlier.get(system.start_from) != kind.starts_from:
        raise InputError(
            f"start_from in {name} must name an earlier system of kind {kind.starts_from}."
        )
    check_names(system.models, list(config.datasets), f" among the models of {name}")
    system.load_recipe()
