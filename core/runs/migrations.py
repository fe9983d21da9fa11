"""Opening what earlier releases stored. Each function returns its argument in today's format."""

import hashlib
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from core.data.journal import read_journal
from core.errors import InputError, SummLabError
from core.models.names import SHIPPED, resolve
from core.runs.rows import FORMAT, ResultRow, user_columns
from core.runs.run import Basis
from core.signature import Fields, Signature

_HARDWARE = re.compile(r"(cpu|cuda|mps)(:\d+)?:(fp32|bf16|int8)")
_REVISED = re.compile(r"(.+)@([0-9a-f.+]{8,})")
_METRICS_BY_TAG = {"rouge-f1": "rouge", "novel-ngrams": "novelty", "bertscore-f1": "bertscore"}
_METRICS_BY_TAG |= {name: name for name in ("bartscore", "faithfulness", "omissions", "bias")}
_NEXT_METRIC = re.compile(rf" (?=(?:{'|'.join(_METRICS_BY_TAG)})\|)")


def is_current(stored_format: Any, name: object = "This file") -> bool:
    """Return whether nothing needs migrating. Raise InputError for a later release's format."""
    if isinstance(stored_format, int) and stored_format > FORMAT:
        raise InputError(f"{name} has format {stored_format}, which needs a newer SummLab.")
    return stored_format == FORMAT


# Result rows, comparisons and baselines.


def upgrade_row(row: ResultRow) -> ResultRow:
    """Add the fields that a row of format 1 lacks, by parsing its signature's text."""
    if is_current(row.get("format")) or not isinstance(row.get("signature"), str):
        return row
    parts = [_signature(text) for text in _NEXT_METRIC.split(row["signature"])]
    by_metric = {_METRICS_BY_TAG.get(part.partition("|")[0], ""): part for part in parts}
    settings = dict((parts[0] if "" in by_metric else Signature.of_metrics(by_metric)).fields)
    if settings.get("long_documents") == "sections+opening":
        settings["long_documents"] = "sections"
    elif "beams" in settings and row.get("reading") == "sections":
        settings["long_documents"] = "sections without the opening"
    upgraded = {**row, "settings": settings, "format": FORMAT}
    if (checker := settings.get("prefer_supported")) and "prediction" in row:
        upgraded["checked_by"] = checker.rpartition("@")[0] or checker
    return upgraded


@lru_cache(maxsize=64)
def _signature(text: str) -> Signature:
    fields: dict[str, str | None] = {}
    for part in text.split("|"):
        name, colon, value = part.partition(":")
        if not colon or _HARDWARE.fullmatch(part):
            fields[part] = None
        elif name in ("model", "victim", "function") and (named := _REVISED.fullmatch(value)):
            fields |= {name: named[1], "revision": upgrade_revision(named[2], named[1])}
        else:
            fields[name] = value
    return Signature(fields)


def upgrade_comparison_rows(stored: Mapping[str, Any], folder: Path) -> dict[str, list[ResultRow]]:
    """Read each system's rows. Format 1 kept the user's columns apart from them."""
    rows = {
        system: read_journal(folder / Path(name).name) for system, name in stored["files"].items()
    }
    if is_current(stored["format"]):
        return rows
    judge = _signature(stored["signatures"].get("faithfulness", "")).fields.get("model")
    for system_rows in rows.values():
        for index, old in enumerate(system_rows):
            cells = {name: column[index] for name, column in stored["columns"].items()}
            system_rows[index] = row = upgrade_row(old) | user_columns(cells)
            if judge and row.get("checked_by") == judge:
                row["judged"] = "own choice"
    return rows


def upgrade_figures(figures: dict[str, Any], path: Path) -> dict[str, Any]:
    """Add to a `--json` of format 1 its missing rows, and what its figures rested on."""
    if is_current(figures.get("format"), path):
        return figures
    size, inputs = figures.get("n", 0), ""
    signatures = figures.get("signatures", {})
    measured_with: dict[str, Fields] = {
        name: _signature(text).fields for name, text in signatures.items() if name != "intervals"
    }
    missing = size if figures.get("failures") else figures.get("counts", {}).get("invalid", 0)
    for note in figures.get("notes", ()):
        if lost := re.search(r"([\d,]+) of ([\d,]+) rows (are left out|could not be)", note):
            missing = max(missing, int(lost[1].replace(",", "")))
            size = int(lost[2].replace(",", ""))
    upgraded = {**figures, "missing": missing, "measured_with": measured_with}
    if signatures:
        for means in (figures, *figures.get("systems", {}).values()):
            for mean in means.values():
                if isinstance(mean, dict) and "mean" in mean:
                    mean["missing"] = size - mean["n"]
    if "files" in figures:  # It lies in a comparison's folder, beside the rows.
        rows = next(iter(upgrade_comparison_rows(figures, path.parent).values()))
        inputs = Basis.of_summaries(rows, {}).inputs if rows else ""
        upgraded |= {"columns": list(user_columns(figures["columns"])), "check_tables": {}}
    return {**upgraded, "inputs": inputs, "input_rows": size}


# Revisions of models.


def upgrade_revision(stored: str, model: str) -> str:
    """Return the revision that format 1 recorded for a model's name, as `revision` gives it now.

    A folder was known by a digest of samples of its files, and later by that and today's digest.
    """
    if all("." in part for part in stored.split("+")):
        return "+".join(part.partition(".")[2] for part in stored.split("+"))
    try:
        ref = resolve(model, *SHIPPED.keys() - {"writer"})  # In format 1 that was a folder's name.
        if ref.named_kind or not Path(ref.location).is_dir():
            return stored
        from core.models.adapters import find_adapter  # These two import torch.
        from core.models.loading import revision

        adapter = find_adapter(ref.location)
    except SummLabError:
        return stored
    folders = [ref.location, *([adapter.base] if adapter else [])]
    now = {_sampled_digest(Path(name)): revision(name) for name in folders if Path(name).is_dir()}
    return "+".join(part.partition(".")[2] or now.get(part, part) for part in stored.split("+"))


def _sampled_digest(folder: Path) -> str:
    from core.models.loading import model_files

    samples = hashlib.sha256()
    for path in model_files(folder):
        if path.suffix in (".json", ".safetensors"):
            with path.open("rb") as file:
                for position in range(0, path.stat().st_size, 1 << 20):
                    file.seek(position)
                    samples.update(file.read(1 << 14))
    return samples.hexdigest()[:8]


# Training runs, candidates and studies.


def upgrade_training_run(stored: dict[str, Any], examples: str) -> dict[str, Any]:
    """Upgrade `run.json`. `examples` is the text of today's rows, of which it holds a digest.

    The result has `method_changed` if today's trainer may use other rows than that run did.
    """
    if is_current(stored.get("format"), "run.json"):
        return stored
    unrecorded = {
        "sample": 0 if "candidates" in stored else None,
        "clean_references": False,
        "support_first": False,
        "prompt": "",
        "checker": "checker",
        "consistency": 0.0,
        "kind": "encoder",
        "vectors": "sentence-transformers/all-MiniLM-L6-v2",
    }
    run = {**unrecorded, **stored, "format": FORMAT}
    run["unprobed"] = [*filter(None, [run.get("mams")]), *run.get("unprobed", ())]
    # The digest covers the names of the rows' classes, and two of them have been renamed.
    renamed = examples.replace("LabelledText(", "Labelled(").replace("RatedWord(", "Target(")
    old, new = (hashlib.sha256(text.encode()).hexdigest()[:16] for text in (renamed, examples))
    if run.get("examples") == old:
        run["examples"] = new
    # A classifier trained on its validation texts, and a summarizer took the Hub's first rows.
    validation = str(run.get("validation_data") or "")
    took_first_rows = validation.startswith("hf:") and not run.get("sample_hub_data")
    is_checker = "dialogues" in run  # Its evidence and invented claims have changed.
    has_new_rows = is_checker or run.get("probes")  # The rules for probes have changed too.
    changed = took_first_rows or (validation and "adversarial" in run) or has_new_rows
    return {**run, "method_changed": changed}


def upgrade_candidate_settings(stored: dict[str, Any], model: str) -> dict[str, Any]:
    if is_current(stored.get("format"), "settings.json") or "revision" not in stored:
        return stored
    return {**stored, "format": FORMAT, "revision": upgrade_revision(stored["revision"], model)}


def upgrade_study_cells(
    folder: Path,
    cells: list[ResultRow],
    models: Mapping[Any, Path],
    locate: Callable[[Any, list[str] | None], tuple[Path, str]],
) -> list[ResultRow]:
    """Return a format 1 study's cells, with those that it set aside, under today's keys.

    A key covers the revision of a model's folder, which `models` gives by cell. `locate` gives a
    cell's outputs and key under an earlier revision, or under today's for None.
    """
    from core.models.loading import revision

    cells = [*read_journal(folder / "superseded.jsonl"), *cells]
    keys = {}
    for cell, model in models.items():
        (outputs, key), sampled = locate(cell, None), _sampled_digest(model)
        revisions = [[f"{sampled}.{revision(str(model))}"], [sampled]]
        if any(f"{sampled}|" in row["signatures"][0] for row in cells if row["system"] == cell[0]):
            revisions.append([])  # The first release had it only in the signature.
        for old_outputs, old_key in (locate(cell, earlier) for earlier in revisions):
            keys[old_key] = key
            if old_outputs.exists() and not outputs.exists():
                old_outputs.rename(outputs)
    return [{**row, "key": keys.get(row["key"], row["key"])} for row in cells]
