"""Making the probes of a table's rows, and scoring a model or a column of predictions on them."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from core.data.columns import column_named
from core.data.export import export_rows, output_path, refuse_to_replace
from core.data.reader import DataSource
from core.data.records import NOT_REACHED
from core.data.table import check_amounts, draw
from core.errors import InputError, StopCheck, check_stop, stoppable
from core.models.language_model import Usage
from core.models.names import ModelName
from core.models.processes import process_device
from core.probe.aspects import NO_LABEL, POLARITIES, Aspect
from core.probe.generation import completed_aspects, original_of, probe_maker, require_probeable
from core.probe.models import AspectModel, load_aspect_model
from core.probe.probes import Probe, ProbeOptions, ProbeSet
from core.probe.reading import Target, aspects_by_sentence, polarity_names, probe_id, read_targets
from core.probe.report import ProbeReport, build_report, corrected_probe
from core.probe.topics import read_topics
from core.runs.corrections import Corrections, CorrectionSource
from core.runs.migrations import upgrade_row
from core.runs.rows import FORMAT, STAMP_FIELDS, OnRow, ResultRow, Rows, json_value
from core.runs.run import Basis, OnStart
from core.runs.runner import run_task
from core.runs.store import Store
from core.runs.task import Task
from core.settings import with_seed
from core.signature import Signature
from core.text.edits import edit_fields
from core.text.labels import label_in_reply
from core.text.replies import NoAnswer, answer_in

log = logging.getLogger(__name__)

_JSON_FIELDS = ("from", "to", "edits", "skipped", "retry", "seconds", *vars(Usage()))
_QUESTIONS_AT_ONCE = 256


def generate_probes(
    source: DataSource,
    out: str | Path | None = None,
    *,
    options: ProbeOptions | None = None,
    label_map: Mapping[str, str] | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int | None = None,
    columns: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    on_progress: Callable[[int, int], None] | None = None,
    should_stop: StopCheck | None = None,
) -> Rows[ResultRow]:
    """Make the probes of every row of a table, as `summlab probe generate` does.

    In a row without a term, every aspect is a target. `label_map` turns the table's labels into
    polarities, and `on_progress` gets the work done so far and in all. `seed` replaces that
    of `options`. The other arguments and the errors are those of `summarize_file`.

    Returns:
        Each original's row, followed by those of its probes.
    """
    options = with_seed(options or ProbeOptions(), seed)
    if path := output_path(out, source):
        refuse_to_replace(path, overwrite)
    read = read_targets(
        source, columns=columns, label_map=label_map, limit=limit, encoding=encoding
    )
    originals = list(map(_with_language_problem, _without_probes(read)))
    # The rows outside a sample still tell which other aspects its sentences have.
    targets, named = draw(originals, sample, options.seed), aspects_by_sentence(originals)
    stated = {t.sentence: named.get(t.sentence, []) for t in targets if not t.problem}

    def halfway(done: int, total: int) -> None:
        if on_progress:
            on_progress(done * len(targets) // max(1, total), 2 * len(targets))

    # Stored probes depend on the topics' content, and a fault in it should not wait for the tagger.
    settings = (options, read_topics(options.topics)) if options.topics else options
    # The work is kept in this file until all the rows are written, so that a run can resume.
    cache = path and Path(f"{path}.tagged.jsonl")
    rows: Rows[ResultRow] = Rows()
    with stoppable(should_stop):
        known = completed_aspects(stated, options.tagger, device, halfway, cache)
        units = [_originals_of_row(target, known) for target in targets]
        keys = [[_key(entry, settings) for entry in unit] for unit in units]
        store = Store(cache)
        missing = {
            key: entry
            for key, entry in zip(chain(*keys), chain(*units), strict=True)
            if key not in store.rows
        }
        maker = probe_maker(known, options, device)
        made = maker.probe_all([original for _, original, _ in missing.values()])
        for done, (target, unit) in enumerate(zip(targets, keys, strict=True), 1):
            check_stop()
            rows += [] if unit else [_failed(target, options)]
            for key in unit:
                if key not in store.rows:
                    source_id, _, labelled_by = missing[key]
                    new_rows = probe_rows(source_id, next(made), labelled_by)
                    store.put([{"key": key, "rows": new_rows}])
                rows += store.rows[key]["rows"]
            if on_progress:
                on_progress(len(targets) + done, 2 * len(targets))
    if path and cache:
        export_rows(rows, path)
        cache.unlink(missing_ok=True)
    return rows


def _key(entry: tuple[str, Probe, str], settings: object) -> str:
    return hashlib.sha256(ascii((entry, settings)).encode()).hexdigest()[:24]


def _originals_of_row(
    target: Target, known: Mapping[str, Sequence[Aspect]]
) -> list[tuple[str, Probe, str]]:
    """Return a row's originals, each as (id, unchanged probe, who labelled it)."""
    aspects = [] if target.problem else known[target.sentence]
    if aspects and (stated := target.aspect):
        # Another row may give the same term another polarity.
        aspects = [
            replace(a, polarity=stated.polarity or a.polarity) if a.span == stated.span else a
            for a in aspects
        ]
        original = original_of(target.sentence, stated.span, aspects)
        return [(str(target.id), original, "input" if stated.polarity else "tagger")]
    return [
        (f"{target.id}_{number}", original_of(target.sentence, aspect.span, aspects), "tagger")
        for number, aspect in enumerate(aspects)
    ]


def _with_language_problem(target: Target) -> Target:
    try:
        require_probeable(target.sentence)
    except InputError as error:
        return replace(target, problem=target.problem or str(error))
    return target


def _without_probes(targets: Sequence[Target]) -> list[Target]:
    kept = [target for target in targets if target.strategy == "original" or target.problem]
    if not kept:
        raise InputError("Every row is a probe already.")
    if len(kept) < len(targets):
        log.warning("%d rows are probes already, and are passed over.", len(targets) - len(kept))
    return kept


def _failed(target: Target, options: ProbeOptions) -> ResultRow:
    problem = target.problem or "No aspect was found in the sentence."
    log.warning("%s: %s", target.row_label, problem)
    return {
        "id": target.id,
        "source_id": target.id,
        "strategy": "original",
        "sentence": target.sentence or None,
        "term": target.term,
        "from": None,
        "to": None,
        "polarity": target.polarity,
        "error": problem,
        "signature": options.signature(),
        "format": FORMAT,
    }


def probe_rows(source_id: str, probe_set: ProbeSet, labelled_by: str) -> list[ResultRow]:
    return [
        {
            "id": probe_id(source_id, probe.strategy),
            "source_id": source_id,
            "strategy": probe.strategy,
            "sentence": probe.sentence,
            "term": probe.term,
            "from": probe.target.start,
            "to": probe.target.end,
            "polarity": probe.target.polarity,
            "labelled_by": labelled_by,
            "edits": edit_fields(probe.edits),
            "skipped": dict(probe_set.skipped) if probe.strategy == "original" else {},
            "signature": probe_set.signature,
            "settings": probe_set.signature.fields,
            "format": FORMAT,
        }
        for probe in probe_set.probes
    ]


def score_probes(
    source: DataSource,
    out: str | Path | None = None,
    *,
    model: ModelName | AspectModel | None = None,
    predictions: str | None = None,
    model_labels: Sequence[str] = (),
    corrections: CorrectionSource | None = None,
    prompt: str | None = None,
    label_map: Mapping[str, str] | None = None,
    limit: int | None = None,
    sample: int | None = None,
    columns: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    seed: int = 0,
    device: str = "auto",
    on_row: OnRow | None = None,
    should_stop: StopCheck | None = None,
    on_start: OnStart | None = None,
) -> ProbeReport:
    """Score a model on a table of probes, as `summlab probe score` does. Call it again to resume.

    Give a `model` with `model_labels` or `prompt`, as in `load_aspect_model`, or else a column of
    `predictions`. `sample` counts originals, each of which keeps all its probes.
    `corrections` has rows of `id`, `sentence` and `rejected`, for probes that are unfair. The other
    arguments and the errors are those of `summarize_file`.

    Returns:
        The rows with their predictions, accuracy, and the Aspect Robustness Score.
    """
    if (model is None) == (predictions is None):
        raise InputError("Give either a model (--model) or a column (--predictions).")
    check_amounts(limit=limit, sample=sample)
    path, rejections = output_path(out, source, corrections), Corrections(corrections)
    # All the rows are read, to know which units the limit cuts.
    every = read_targets(
        source,
        required=("polarity",) if model is None else ("polarity", "term"),
        needs_place=model is not None,
        columns=columns,
        label_map=label_map,
        encoding=encoding,
        also_used=[predictions] if predictions else [],
    )
    targets, scorer = every[:limit], None
    partial = {target.source_id for target in every[len(targets) :]}
    unreached = [target for target in every if (target.problem or "").startswith(NOT_REACHED)]
    if unreached:  # The run that wrote the file may have ended inside its last unit.
        partial.add(every[-len(unreached) - 1].source_id)
    if sample:
        units = dict.fromkeys(t.source_id for t in targets if t.source_id not in partial)
        drawn = set(draw(list(units), sample, seed))
        targets = [target for target in targets if target.source_id in drawn or target in unreached]
    basis = Basis.of(((t.sentence, t.term, t.polarity) for t in targets), {})
    if on_start:
        on_start(basis)
    if model is None:
        targets = _with_predictions(targets, predictions or "", label_map or {})
    else:
        scorer = load_aspect_model(
            model, labels=model_labels, prompt=prompt, device=process_device(device)
        )
        settings = upgrade_row(dict(targets[0].cells)).get("settings")
        authors = map(settings.get, ("label_model", "writer")) if isinstance(settings, dict) else ()
        if scorer.name in authors:
            advice = "make them again with another --label-model or --writer."
            warning = "%s helped to make these probes, which flatters its score: %s"
            log.warning(warning, scorer.name, advice)

    prompted = scorer.language_model if scorer else None

    def work(batch: Sequence[Target]) -> Iterator[ResultRow]:
        questions = [(t.sentence, *t.aspect.span) for t in batch if t.aspect]
        ready_made = [{"prediction": target.prediction} for target in batch]
        answers = scorer.result_fields(questions) if scorer else ready_made
        return (_fields(t) | answer for t, answer in zip(batch, answers, strict=True))

    def announce(wanted: Sequence[Target]) -> None:
        if prompted:
            prompted.announce(len(wanted), always=True)

    task = Task(
        records=targets,
        signature=scorer.signature if scorer else Signature(predictions=predictions),
        work=work,
        failure=_fields,
        is_text=lambda name: name not in _JSON_FIELDS,
        batch_size=1 if prompted else _QUESTIONS_AT_ONCE,
        review=lambda _target, row: corrected_probe(row, rejections),
        announce=announce,
        model=scorer.ref if scorer else None,
        language_model=prompted,
        limit=limit,
        sharded=True,
    )
    rows = run_task(task, path, overwrite, resume, on_row, should_stop)
    if (report := build_report(rows, seed, partial, basis)) is None:
        raise InputError("No original is there whose own row and probes are all valid.")
    return report


def _with_predictions(
    targets: Sequence[Target], column: str, label_map: Mapping[str, str]
) -> list[Target]:
    """Return the targets with the predictions in `column`, mapped to polarities."""
    names = list(dict.fromkeys(name for target in targets for name in target.cells))
    if (match := column_named(column, names)) is None:
        listing = ", ".join(map(repr, names))
        raise InputError(f"There is no column {column!r}. The columns are: {listing}.")
    read = [_with_reply(target, target.cells.get(match)) for target in targets]
    predicted = [target.prediction or "" for target in read]
    gold = [target.given_label for target in targets]  # they may show that the numbers are signed
    replies = {label: label for label in predicted if label.startswith(NO_LABEL.strip())}
    known = replies | polarity_names(
        [*(g for g in predicted if g not in replies), *gold], label_map
    )
    # Leaving out an answer such as "unsure" would raise ARS.
    return [
        replace(target, prediction=known.get(label, NO_LABEL + label)) if label else target
        for target, label in zip(read, predicted, strict=True)
    ]


def _with_reply(target: Target, cell: object) -> Target:
    """Return the target with the label that a cell's reply gives, or with a `problem`."""
    try:
        answer = answer_in("" if cell is None else str(cell))
    except NoAnswer as error:
        return replace(target, problem=target.problem or str(error))
    if not answer:
        return replace(target, problem=target.problem or "The prediction is missing.")
    label = None if answer.startswith(NO_LABEL.strip()) else label_in_reply(answer, POLARITIES)
    return replace(target, prediction=label or answer)


def _fields(target: Target) -> ResultRow:
    """Return a result row's input cells, with what was read from them under our names."""
    cells = json_value(dict(target.cells))
    left_out = (*STAMP_FIELDS, "key", "corrections", "uncorrected", "rejected")
    offsets = {"from": target.aspect.start, "to": target.aspect.end} if target.aspect else {}
    return {
        **{name: cell for name, cell in cells.items() if name not in left_out},
        "source_id": target.source_id,
        "strategy": target.strategy,
        "sentence": target.sentence or None,
        "term": target.term,
        **offsets,
        "polarity": target.polarity,
        "prediction": None,
    }
