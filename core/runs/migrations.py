"""Opening what earlier releases stored. Each function returns its argument in today's format."""

import hashlib
import re
from collections.abc import Mapping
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
_NEXT_METRIC = re.compile(
    r" (?=(?:rouge-f1|novel-ngrams|bertscore-f1|bartscore|faithfulness|omissions|bias)\|)"
)


def is_current(stored_format: Any, name: object = "This file") -> bool:
    """Return whether nothing needs migrating. Raise InputError for a later release's format."""
    if isinstance(stored_format, int) and stored_format > FORMAT:
        raise InputError(f"{name} has format {stored_format}, which needs a newer SummLab.")
    return stored_format == FORMAT


# Result rows, comparisons and baselines.


def upgrade_row(row: ResultRow) -> ResultRow:
    """Format 1 had only the text of a row's signature, and kept no draft of a mended summary."""
    if is_current(row.get("format")) or not isinstance(row.get("signature"), str):
        return row
    is_scores = "notes" in row and "prediction" not in row
    parts = [_signature(text) for text in _NEXT_METRIC.split(row["signature"])]
    is_scores = is_scores or bool(_NEXT_METRIC.match(f" {row['signature']}"))
    settings = dict(Signature.of_metrics(parts).fields if is_scores else parts[0].fields)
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
    """Format 1 of `--json` did not say what its figures rested on, nor count its missing rows."""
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
            missing, size = (
                max(missing, int(lost[1].replace(",", ""))),
                int(lost[2].replace(",", "")),
            )
    upgraded = {**figures, "missing": missing, "measured_with": measured_with}
    if signatures:
        for means in (figures, *figures.get("systems", {}).values()):
            for mean in means.values():
                if isinstance(mean, dict) and "mean" in mean:
                    mean["missing"] = size - mean["n"]
    if "files" in figures:  # It lies in a comparison's folder, beside the rows.
        rows = next(iter(upgrade_comparison_rows(figures, path.parent).values()))
        inputs = Basis.of_summaries(rows, {}).inputs if rows else ""
        upgraded["columns"] = list(user_columns(figures["columns"]))
    return {**upgraded, "inputs": inputs, "input_rows": size}


# Revisions of models.


def upgrade_revision(stored: str, model: str) -> str:
    """Return the revision that format 1 recorded for a model's name, as `revision` gives it now.

    A folder was known by a digest of samples of its files, and later by that and today's digest.
    """
    if all("." in part for part in stored.split("+")):
        return "+".join(part.partition(".")[2] for part in stored.split("+"))
    try:
        ref = resolve(model, *SHIPPED)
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
