"""Attacking every row of a file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from core.attack.classifiers import attack_classifier, with_budget
from core.attack.options import AttackOptions, attack_signature
from core.attack.rejections import corrected_attack
from core.attack.report import AttackReport, build_report
from core.attack.results import TEXT_FIELDS, attack_fields, invalid_fields
from core.attack.rewording import MOST_WRITER_REQUESTS
from core.attack.summarizers import ONE_WINDOW, attack_summarizer, most_queries
from core.attack.victims import Victim, load_any_victim, refuse_single_text, victim_task
from core.data.export import output_path
from core.data.reader import DataSource, require_source
from core.data.records import Record, read_records
from core.errors import InputError, StopCheck
from core.models.names import ModelName
from core.models.processes import process_device, rows_in_flight
from core.models.writer import load_writer
from core.runs.corrections import Corrections, CorrectionSource
from core.runs.rows import OnRow, ResultRow
from core.runs.run import Basis, OnStart
from core.runs.runner import run_task
from core.runs.task import Task, column_names
from core.settings import with_seed
from core.summarize.summarizer import Summarizer
from core.text.cleaning import require_text
from core.text.labels import check_label_names, map_label, plain_label, require_label

log = logging.getLogger(__name__)

_EARLY_WARNING_ROWS = 20
_ROLES: dict[str, tuple[str, ...]] = {
    "classify": ("label", "text_pair"),
    "summarize": ("reference",),
}
_ROLES["auto"] = _ROLES["classify"] + _ROLES["summarize"]


def attack_file(
    source: DataSource,
    out: str | Path | None = None,
    *,
    victim: ModelName | Victim | Summarizer,
    options: AttackOptions | None = None,
    task: str = "auto",
    labels: Sequence[str] = (),
    prompt: str | None = None,
    label_map: Mapping[str, str] | None = None,
    corrections: CorrectionSource | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int | None = None,
    columns: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    precision: str = "auto",
    device: str = "auto",
    on_row: OnRow | None = None,
    should_stop: StopCheck | None = None,
    on_start: OnStart | None = None,
) -> AttackReport:
    """Attack every row of a table, as `summlab attack` does. Call it again to resume.

    `victim`, `labels` and `prompt` are as in `load_victim`, or `victim` is a summarizer. For a
    model that could be either, `task` says "classify" or "summarize". `label_map` turns the table's
    labels into the victim's. `corrections` has rows of `id`, `sentence` and `rejected`, for
    examples that are unfair. The other arguments and the errors are those of `summarize_file`.

    Returns:
        The rows, and the paper's table of figures about them.
    """
    settings, device = with_seed(options or AttackOptions(), seed), process_device(device)
    path, rejections = output_path(out, source, corrections), Corrections(corrections)
    require_source(source)  # before the wait for a model
    task = victim_task(victim, task, labels)
    unmapped = read_records(
        source,
        required=("text",),
        optional=_ROLES[task],
        columns=columns,
        limit=limit,
        sample=sample,
        seed=settings.seed,
        encoding=encoding,
    )
    records = [
        replace(r, label=map_label(r.label, label_map or {})) if r.label else r for r in unmapped
    ]
    texts = ((r.text, r.text_pair, r.label, r.reference) for r in records)
    basis = Basis.of(texts, {"attack": settings.signature()})
    if on_start:
        on_start(basis)
    stripped = filter(None, ((record.label or "").strip() for record in records))
    data_labels = {plain_label(label): label for label in stripped}
    if not data_labels.keys() <= {"-1", "1"}:
        data_labels.pop("-1", None)  # it marks an unlabelled row
    first = next(record for record in records if not record.problem)
    model = load_any_victim(
        victim,
        first.text or "",
        task,
        labels,
        sorted(data_labels.values()),
        text_pair=first.text_pair or None,
        precision=precision,
        device=device,
        prompt=prompt,
    )
    if isinstance(model, Victim):
        settings = with_budget(settings, model)
        records = _checked(records, model)
        classes = model.labels or getattr(model, "expected_labels", ())
        signature = attack_signature(model.signature, settings, classes)
    else:
        signature = attack_signature(model.signature(ONE_WINDOW).of_victim(), settings)

    writer = load_writer(settings.writer, device) if "rewording" in settings.kinds else None

    def attack(record: Record) -> ResultRow:
        text = record.text or ""
        if isinstance(model, Summarizer):
            reference = record.reference
            result = attack_summarizer(text, model, settings, reference=reference, device=device)
            return attack_fields(result)
        flip = attack_classifier(
            text, model, settings, label=record.label, text_pair=record.text_pair, device=device
        )
        return {**attack_fields(flip), "label_given": record.label is not None}

    def announce(wanted: Sequence[Record]) -> None:
        if model.language_model:
            model.language_model.announce(len(wanted) * most_queries(settings), always=True)
        if writer:
            writer.announce(len(wanted) * MOST_WRITER_REQUESTS, always=True)

    seen: list[ResultRow] = []

    def watch(row: ResultRow, total: int) -> None:
        seen.append(row)
        if len(seen) == _EARLY_WARNING_ROWS < total:
            for note in build_report(seen).notes:
                log.warning("So far: %s", note)
        if on_row:
            on_row(row, total)

    job = Task(
        records=records,
        signature=signature,
        work=lambda batch: map(attack, batch),
        failure=invalid_fields,
        is_text=TEXT_FIELDS.__contains__,
        review=lambda _record, row: corrected_attack(row, rejections),
        announce=announce,
        model=model.ref,
        rows_in_flight=1 if settings.time_limit else rows_in_flight(model.ref, device),
        limit=limit,
        sharded=True,
    )
    rows = run_task(job, path, overwrite, resume, watch, should_stop)
    return build_report(rows, settings.seed, basis, column_names(records))


def _checked(records: Sequence[Record], victim: Victim) -> list[Record]:
    """Return the records, with `problem` set where a label or a second text is unusable."""
    data_labels = [r.label for r in records if r.label and r.label.strip()]
    if not data_labels:
        records = [replace(record, label=None) for record in records]
    elif victim.labels:
        check_label_names(data_labels, victim.labels)
    labels = victim.labels or getattr(victim, "expected_labels", ()) or tuple(data_labels)
    paired = any(record.text_pair and record.text_pair.strip() for record in records)
    if not paired:
        refuse_single_text(victim)

    def checked(record: Record) -> Record:
        try:
            if paired:
                require_text(record.text_pair, "second text")
            if record.label is not None:
                require_label(require_text(record.label, "label"), labels)
        except InputError as error:
            return replace(record, problem=record.problem or str(error))
        return record if paired else replace(record, text_pair=None)

    return list(map(checked, records))
