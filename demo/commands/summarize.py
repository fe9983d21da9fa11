"""`summlab summarize`."""

import logging
from collections import Counter
from typing import Annotated

import typer

import core
from core.console import Columns, Device, Language, Sample, progress_bar, with_flags
from core.models.names import SHIPPED
from core.summarize.loading import DEFAULT_MODEL
from core.summarize.progress import watching
from demo.commands.shared import (
    OTHER_MODELS,
    BatchSize,
    FileFlags,
    Input,
    PairedLineFlags,
    Precision,
    PromptFlag,
    Resume,
    row_reporter,
)

log = logging.getLogger(__name__)


@with_flags
def summarize(
    source: Input,
    *,
    model: Annotated[
        str, typer.Option(help=f"{', '.join(SHIPPED['summarizer'])}, lead-K, {OTHER_MODELS}.")
    ] = DEFAULT_MODEL,
    prompt: PromptFlag = None,
    files: FileFlags,
    sample: Sample = None,
    lines: PairedLineFlags,
    resume: Resume = False,
    language: Language = None,
    batch_size: BatchSize = None,
    options: core.SummaryOptions,
    precision: Precision = "auto",
    device: Device = "auto",
    seed: Annotated[int, typer.Option(help="Seeds --sample.")] = 0,
    columns: Annotated[dict, Columns("document", "reference", "references", "id")],
) -> None:
    """Summarize each document. Settings that are not given are the model's own."""
    with (
        row_reporter("Summarizing", echo=files.out is None) as on_row,
        progress_bar("Sections") as sections,
        watching(lambda progress: progress.sections and sections(*progress.sections)),
    ):
        rows = core.summarize_file(
            lines.source(source),
            model=model,
            options=options,
            batch_size=batch_size,
            columns=columns,
            prompt=prompt,
            resume=resume,
            precision=precision,
            device=device,
            on_row=on_row,
            sample=sample,
            seed=seed,
            **vars(files),
        )
    for field, usual in (("reading", "whole"), ("ending", "complete")):
        for value, count in Counter(row.get(field) or usual for row in rows).items():
            if value != usual:
                log.info("%d of %d rows have %s %r.", count, len(rows), field, value)
