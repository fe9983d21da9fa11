"""Attacking every row of a file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from core.attack.classifiers import attack_classifier
from core.attack.options import AttackOptions
from core.attack.recipes import attack_signature
from core.attack.report import AttackReport, build_report
from core.attack.results import TEXT_FIELDS, attack_fields, invalid_fields
from core.attack.summarizers import ONE_WINDOW, attack_summarizer
from core.attack.victims import Victim, load_any_victim
from core.data.export import output_path
from core.data.reader import Source, require_source
from core.data.records import Record, read_records
from core.data.runner import OnRow, ResultRow, Task, run_task
from core.errors import InputError, StopCheck
from core.models.names import ModelName
from core.models.processes import process_device
from core.summarize.summarizer import Summarizer
from core.text.cleaning import require_text
from core.text.labels import check_label_names, map_label, require_label

log = logging.getLogger(__name__)

_EARLY_WARNING_ROWS = 20


def attack_file(
    source: Source,
    out: str | Path | None = None,
    *,
    victim: ModelName | Victim | Summarizer,
    options: AttackOptions | None = None,
    label_map: Mapping[str, str] | None = None,
    limit: int | None = None,
    columns: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    precision: str = "auto",
    device: str = "auto",
    on_row: OnRow | None = None,
    should_stop: StopCheck | None = None,
) -> AttackReport:
    """Attack every row of a table, as `summlab attack` does. Call it again to resume.

    `victim` is a classifier or a summarizer, and `label_map` turns the table's labels into its own.
    The other arguments and the errors are those of `summarize_file`.

    Returns:
        The rows, and the paper's table of figures about them.
    """
    chosen, device, path = (
        options or AttackOptions(),
        process_device(device),
        output_path(out, source),
    )
    require_source(source)  # before the wait for a model
    target = load_any_victim(victim, precision, device)
    optional = ("label", "text_pair") if isinstance(target, Victim) else ("reference",)
    records = read_records(
        source,
        required=("text",),
        optional=optional,
        columns=columns,
        limit=limit,
        encoding=encoding,
    )
    if isinstance(target, Victim):
        records = _checked(records, target.labels, label_map or {})
        signature = attack_signature(target.signature, chosen, target.labels)
    else:
        signature = attack_signature(target.signature(ONE_WINDOW).of_victim(), chosen)

    def attack(record: Record) -> ResultRow:
        text = record.text or ""
        if isinstance(target, Summarizer):
            changed = attack_summarizer(
                text, target, chosen, reference=record.reference, device=device
            )
            return attack_fields(changed)
        flipped = attack_classifier(
            text, target, chosen, label=record.label, text_pair=record.text_pair, device=device
        )
        return {**attack_fields(flipped), "label_given": record.label is not None}

    seen: list[ResultRow] = []

    def watch(row: ResultRow, total: int) -> None:
        seen.append(row)
        if len(seen) == _EARLY_WARNING_ROWS < total:
            for note in build_report(seen).notes:
                log.warning("So far: %s", note)
        if on_row:
            on_row(row, total)

    task = Task(
        records=records, signature=signature, work=lambda usable: map(attack, usable),
        failure=invalid_fields, is_text=TEXT_FIELDS.__contains__, model=target.ref, limit=limit,
        sharded=True,
    )  # fmt: skip
    return build_report(run_task(task, path, overwrite, resume, watch, should_stop), chosen.seed)


def _checked(
    records: Sequence[Record], labels: Sequence[str], label_map: Mapping[str, str]
) -> list[Record]:
    """With the victim's names for the labels, and a problem on each row that it cannot take."""
    mapped = [replace(r, label=map_label(r.label, label_map)) if r.label else r for r in records]
    given = [record.label for record in mapped if record.label and record.label.strip()]
    if not given:
        mapped = [replace(record, label=None) for record in mapped]
    elif not labels:
        raise InputError("To match a file's labels, name the function's: load_victim(f, labels=).")
    check_label_names(given, labels)
    paired = any(record.text_pair and record.text_pair.strip() for record in mapped)

    def checked(record: Record) -> Record:
        try:
            if paired:
                require_text(record.text_pair, "second text")
            if record.label is not None:
                require_label(require_text(record.label, "label"), labels)
        except InputError as error:
            return replace(record, problem=record.problem or str(error))
        return record if paired else replace(record, text_pair=None)

    return list(map(checked, mapped))
