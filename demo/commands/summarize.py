"""`summlab summarize`."""

import logging
from collections import Counter
from typing import Annotated

import typer

import core
from core.console import Column, Device, Encoding, Limit
from core.summarize.catalog import DEFAULT_MODEL, SHIPPED_MODELS
from demo.commands.shared import Input, Out, Overwrite, row_reporter

log = logging.getLogger(__name__)


def summarize(
    source: Input,
    model: Annotated[
        str, typer.Option(help=f"{', '.join(SHIPPED_MODELS)}, lead-K, a Hub id or a folder.")
    ] = DEFAULT_MODEL,
    out: Out = None,
    batch_size: Annotated[int, typer.Option(min=1, help="Documents searched at once.")] = 4,
    beams: Annotated[int | None, typer.Option(help="Beam width.")] = None,
    min_tokens: Annotated[int | None, typer.Option(help="The shortest summary.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The longest summary.")] = None,
    length_penalty: Annotated[float | None, typer.Option(help="Higher favours longer.")] = None,
    no_repeat_ngram: Annotated[int | None, typer.Option(help="0 allows any repeat.")] = None,
    long_documents: Annotated[
        str, typer.Option(help="sections reads to the end; cut reads one window.")
    ] = "sections",
    precision: Annotated[str, typer.Option(help="auto, fp32, bf16 or int8.")] = "auto",
    device: Device = "auto",
    limit: Limit = None,
    seed: Annotated[int, typer.Option(help="Has no effect: the search is deterministic.")] = 0,
    document_column: Column = None,
    reference_column: Column = None,
    id_column: Column = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
) -> None:
    """Summarize each document. Settings that are not given are the model's own."""
    options = core.SummaryOptions(
        beams=beams,
        min_tokens=min_tokens,
        max_tokens=max_tokens,
        length_penalty=length_penalty,
        no_repeat_ngram=no_repeat_ngram,
        long_documents=long_documents,
    )
    with row_reporter("Summarizing", echo=out is None) as on_row:
        rows = core.summarize_file(
            source,
            out,
            model=model,
            options=options,
            batch_size=batch_size,
            limit=limit,
            columns={"document": document_column, "reference": reference_column, "id": id_column},
            encoding=encoding,
            overwrite=overwrite,
            precision=precision,
            device=device,
            on_row=on_row,
        )
    for field, usual in (("reading", "whole"), ("ending", "complete")):
        for value, count in Counter(row.get(field, usual) for row in rows).items():
            if value != usual:
                log.info("%d of %d rows have %s %r.", count, len(rows), field, value)
