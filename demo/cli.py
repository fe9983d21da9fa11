"""The `summlab` command."""

import json
import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

import core
from core.console import Column, Device, Encoding, Limit, new_command, progress_bar, run_command
from core.data.journal import json_line
from core.data.results import ResultRow
from core.metrics.catalog import METRICS, ScoreOptions
from core.summarize.catalog import DEFAULT_MODEL, SHIPPED_MODELS
from demo.labels import format_estimate, measure_title

log = logging.getLogger(__name__)

command = new_command("Summarize text and score summaries. With no command, start the app.")

Input = Annotated[
    str,
    typer.Argument(
        metavar="INPUT", help="A file, a folder of texts, - or hf:OWNER/NAME[:CONFIG]:SPLIT."
    ),
]
Out = Annotated[
    Path | None, typer.Option(help="A .jsonl, .csv, .tsv or .xlsx file. Run again to resume.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace --out, do not resume it.")]


@command.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"summlab {core.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from demo.page import launch

        launch()


@command.command()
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
    with _row_reporter("Summarizing", echo=out is None) as on_row:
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


@command.command()
def score(
    source: Input,
    metrics: Annotated[
        str | None,
        typer.Option(help=f"Any of {','.join(METRICS)}. Default: the first two, where they apply."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(help="Another system's file, for a paired comparison by id.")
    ] = None,
    out: Out = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    rouge_accents: Annotated[
        bool, typer.Option("--rouge-accents", help="Keep accented words whole.")
    ] = False,
    bertscore_model: str = ScoreOptions.bertscore_model,
    bertscore_layer: Annotated[int | None, typer.Option(help="Default: bert-score's.")] = None,
    bertscore_rescale: Annotated[
        bool, typer.Option("--bertscore-rescale", help="Rescale with the English baseline.")
    ] = False,
    bartscore_model: str = ScoreOptions.bartscore_model,
    bartscore_direction: Annotated[
        str, typer.Option(help="both, precision, recall or document.")
    ] = ScoreOptions.bartscore_direction,
    device: Device = "auto",
    limit: Limit = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the bootstrap.")] = 0,
    prediction_column: Column = None,
    reference_column: Column = None,
    document_column: Column = None,
    id_column: Column = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
) -> None:
    """Score summaries, with 95% intervals. It reads what `summarize` wrote."""
    options = ScoreOptions(
        rouge_accents=rouge_accents,
        bertscore_model=bertscore_model,
        bertscore_layer=bertscore_layer,
        bertscore_rescale=bertscore_rescale,
        bartscore_model=bartscore_model,
        bartscore_direction=bartscore_direction,
        device=device,
        seed=seed,
    )
    columns = {
        "prediction": prediction_column,
        "reference": reference_column,
        "document": document_column,
        "id": id_column,
    }
    with _row_reporter("Scoring", echo=False) as on_row:
        scores = core.score_file(
            source,
            out,
            metrics=metrics,
            against=against,
            options=options,
            limit=limit,
            columns=columns,
            encoding=encoding,
            overwrite=overwrite,
            on_row=on_row,
        )
    for note in scores.notes:
        log.warning("%s", note)
    if as_json:
        print(json.dumps(scores.to_dict(), indent=2))
    else:
        _print_scores(scores)


@contextmanager
def _row_reporter(description: str, echo: bool) -> Iterator[Callable[[ResultRow, int], None]]:
    done = 0
    with progress_bar(description) as progress:

        def on_row(row: ResultRow, total: int) -> None:
            nonlocal done
            done += 1
            progress(done, total)
            if echo:
                sys.stdout.write(json_line(row))
                sys.stdout.flush()

        yield on_row


def _print_scores(scores: "core.Scores") -> None:
    systems = {
        "Mean [95%]": scores,
        "Other system": scores.against,
        "Difference": scores.difference,
    }
    shown = {title: system for title, system in systems.items() if system}
    table = Table("Measure", *(f"{t}\nn = {len(s.rows)}" for t, s in shown.items()), box=None)
    for measure in scores.means:
        cells = (format_estimate(measure, system.means.get(measure)) for system in shown.values())
        table.add_row(measure_title(measure), *cells)
    Console(width=120).print(table)
    print("", *scores.signatures.values(), sep="\n")


def main() -> None:
    run_command(command)
