"""The `summlab-train` command. Each checks its data first, and only then waits for torch."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from core.console import (
    Columns,
    Device,
    Encoding,
    Limit,
    Sample,
    Version,
    new_command,
    run_command,
    with_flags,
)
from core.settings import flag
from core.text.labels import parse_label_map
from training.absa.rows import AspectSettings, split_sentences
from training.checker.rows import CheckerSettings, split_documents
from training.classifier.rows import ClassifierSettings, split_rows
from training.dry_run import dry_run
from training.matrix.config import load_config
from training.matrix.corpus import read_corpus
from training.schedule import advise_on_size
from training.substitutes.rows import JudgeSettings, split_targets
from training.summarizer.examples import read_examples, split_examples
from training.summarizer.recipe import VARIANTS, Recipe, load_recipe

command = new_command(
    "Fine-tune summarizers, classifiers, aspect models and checkers, and run studies."
)


def _folder(description: str) -> Any:
    return typer.Option(help=description, callback=lambda path: path and path.expanduser())


Data = Annotated[
    str | None,
    typer.Argument(help="A file of documents and summaries, or hf:OWNER/NAME[:CONFIG]:SPLIT."),
]
RunOut = Annotated[Path, _folder("The run's folder. The model goes in OUT/best.")]
Validation = Annotated[
    str | None, typer.Option(help="Without it, a tenth of the rows is held out.")
]
Validations = Annotated[
    list[str] | None, typer.Option(help="Repeatable. Without it, a tenth is held out.")
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", help="KEY=VALUE, in place of the file's. Repeatable.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Time a few steps, forecast the run, and keep nothing.")
]
Seed = Annotated[
    int | None, typer.Option(min=0, help="Seeds --sample, the order, masks and negatives.")
]


@dataclass(frozen=True)
class RecipeFlags:
    recipe: Annotated[
        str, flag("few-shot, truthful, cnndm, xsum, dialogue, writer, or a TOML file.")
    ] = "few-shot"
    overrides: Overrides = None
    model: Annotated[str | None, flag("A BART, PEGASUS or T5: Hub id or folder.")] = None
    limit: Limit = None
    sample: Sample = None
    seed: Seed = None
    document_column: Annotated[str | None, flag("Its name, if it is an unusual one.")] = None
    reference_column: Annotated[str | None, flag("Its name, if it is an unusual one.")] = None
    encoding: Encoding = None

    def load(self, variant: str, **more: Any) -> Recipe:
        given = {k: v for k, v in vars(self).items() if k not in ("recipe", "overrides")}
        return load_recipe(self.recipe, variant, self.overrides or (), **given, **more)


@contextmanager
def _processes(
    precision: str, device: str, out: Path, settings: Any, is_dry: bool, locks: bool = True
) -> Iterator[tuple[Any, Path]]:
    """Yield the accelerator and the folder to write in, which in a dry run is a scratch one."""
    from training.loop import start_processes
    from training.processes import one_writer

    accelerator = start_processes(precision, device)
    with (
        dry_run(out, settings, accelerator) if is_dry else nullcontext(out) as folder,
        one_writer(folder, accelerator) if locks else nullcontext(),
    ):
        yield accelerator, folder
    accelerator.end_training()


@command.callback()
def start(version: Version = False) -> None:
    pass


@command.command()
@with_flags
def candidates(
    data: Data = None,
    *,
    out: Annotated[Path, _folder("The folder for the candidates.")],
    flags: RecipeFlags,
    device: Device = "auto",
    dry: DryRun = False,
) -> None:
    """Write diverse candidates for each document, and rank them. Run it again to resume."""
    recipe = flags.load("simmcs", data=data)
    examples = read_examples(recipe.data, recipe, recipe.limit, recipe.sample)
    from training.summarizer.candidates import ensure_candidates, rehearse_candidates

    with _processes(recipe.precision, device, out, recipe, dry, False) as (accelerator, out):
        (rehearse_candidates if dry else ensure_candidates)(examples, recipe, out, accelerator)


@command.command()
@with_flags
def train(
    data: Data = None,
    *,
    out: RunOut,
    validation: Validation = None,
    candidates: Annotated[Path | None, _folder("Use these, in place of OUT/candidates.")] = None,
    variant: Annotated[str, typer.Option(help=", ".join(VARIANTS) + ".")] = "simmcs",
    flags: RecipeFlags,
    device: Device = "auto",
    dry: DryRun = False,
) -> None:
    """Fine-tune a summarizer, making any candidates that are missing. Run it again to resume."""
    recipe = flags.load(variant, data=data, validation_data=validation)
    split = split_examples(recipe)
    from training.summarizer import trainer

    with _processes(recipe.precision, device, out, recipe, dry) as (accelerator, out):
        folder = candidates if candidates and not dry else out / "candidates"
        trainer.train(recipe, split, out, folder, accelerator)


@command.command()
@with_flags
def classifier(
    data: Annotated[str, typer.Argument(help="A file of texts, or pairs, with labels.")],
    *,
    out: RunOut,
    validation: Validation = None,
    settings: ClassifierSettings,
    columns: Annotated[dict, Columns("text", "text_pair", "label")],
    device: Device = "auto",
    dry: DryRun = False,
) -> None:
    """Fine-tune a classifier that `summlab attack` can load. Run it again to resume."""
    settings = replace(settings, data=data, validation_data=validation, columns=columns)
    rows, held_out, labels = split_rows(settings)
    advise_on_size(len(rows), len(held_out))
    from training.classifier.networks import classifier_learner

    with _processes("auto", device, out, settings, dry) as (accelerator, out):
        learner = classifier_learner(settings, labels, rows, accelerator.device)
        learner.train(rows, held_out, out, accelerator)


@command.command()
@with_flags
def absa(
    data: Annotated[list[str], typer.Argument(help="Files of sentences, terms and polarities.")],
    *,
    out: RunOut,
    validation: Validations = None,
    adversarial: Annotated[
        int, typer.Option(min=0, help="Add up to N of our probes for each training sentence.")
    ] = 0,
    unprobed: Annotated[
        list[str] | None, typer.Option(help="Repeatable. Add a file's sentences without probes.")
    ] = None,
    label_map: Annotated[str, typer.Option(help="As in 0=negative,1=neutral,2=positive.")] = "",
    settings: AspectSettings,
    columns: Annotated[dict, Columns("sentence", "term", "polarity")],
    device: Device = "auto",
    dry: DryRun = False,
) -> None:
    """Fine-tune a model of aspect sentiment for `summlab probe`. Run it again to resume."""
    settings = replace(
        settings,
        data=data,
        validation_data=validation or (),
        probes=adversarial,
        unprobed=unprobed or (),
        label_map=parse_label_map(label_map),
        columns=columns,
    )
    split = split_sentences(settings)
    from training.absa.learner import train_aspect_model

    with _processes("auto", device, out, settings, dry) as (accelerator, out):
        train_aspect_model(settings, split, out, accelerator)


@command.command()
@with_flags
def checker(
    data: Annotated[list[str], typer.Argument(help="Files with document, claim and label.")],
    *,
    out: RunOut,
    validation: Validations = None,
    settings: CheckerSettings,
    device: Device = "auto",
    dry: DryRun = False,
) -> None:
    """Fine-tune and calibrate a model for --faithfulness-model. Run it again to resume."""
    settings = replace(settings, data=data, validation_data=validation or ())
    documents, held_out = split_documents(settings)
    from training.checker.learner import train_checker

    # The checker's network casts its own weights, to bf16 on a GPU.
    with _processes("fp32", device, out, settings, dry) as (accelerator, out):
        train_checker(settings, documents, held_out, out, accelerator)


@command.command()
@with_flags
def substitutes(
    data: Annotated[list[str], typer.Argument(help="Files of words with rated substitutes.")],
    *,
    out: RunOut,
    settings: JudgeSettings,
    device: Device = "auto",
    dry: DryRun = False,
) -> None:
    """Fine-tune a judge for `summlab attack --substitute-judge`. Run it again to resume."""
    settings = replace(settings, data=data)
    targets, held_out = split_targets(settings)
    from training.substitutes.learner import train_judge

    with _processes("fp32", device, out, settings, dry) as (accelerator, out):
        train_judge(settings, targets, held_out, out, accelerator)


@command.command()
@with_flags
def matrix(
    config: Annotated[
        str, typer.Argument(help="quick, few-shot, networks, dialogsum, paper, or a TOML file.")
    ],
    *,
    out: Annotated[Path, _folder("The study's folder.")] = Path("runs/matrix"),
    data: Annotated[
        Path | None, _folder("A folder of NAME/SPLIT.* files, for the data sets.")
    ] = None,
    system: Annotated[list[str] | None, typer.Option(help="Only this system. Repeatable.")] = None,
    train_on: Annotated[
        list[str] | None, typer.Option(help="Only this training set. Repeatable.")
    ] = None,
    overrides: Overrides = None,
    limit: Annotated[int | None, typer.Option(min=2, help="At most N rows of each split.")] = None,
    sample: Annotated[
        int | None, typer.Option(min=2, help="The same, but drawn at random from files too.")
    ] = None,
    seed: Seed = None,
    device: Device = "auto",
    dry: DryRun = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Run functions and endpoints again.")
    ] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Keep their finished cells.")] = False,
) -> None:
    """Train each system on each data set, and test it on all. Run it again to resume."""
    settings = load_config(config, overrides or (), data, limit, seed, sample)
    corpora = {
        name: read_corpus(name, dataset, settings) for name, dataset in settings.datasets.items()
    }
    from training.matrix.runner import Runner

    with _processes("auto", device, out, settings, dry, False) as (accelerator, out):
        Runner(settings, corpora, out, accelerator).run(
            system or (), train_on or (), overwrite, resume
        )


def main() -> None:
    run_command(command)
