"""What is particular to a run of summaries: who judged them, and the readers' votes."""

import zlib
from collections import Counter
from typing import Any

from core.metrics.registry import CHECKED_MEASURES
from core.runs.rows import ResultRow
from core.runs.run import Run


def judged_text(run: Run, system: str, measure: str) -> str | None:
    """Return what was scored, if the judge of this measure also chose the system's sentences.

    It is "draft" for the summaries before mending. It is "own choice" for the mended ones, as in
    files of format 1, and such a figure is never ranked or gated.
    """
    if measure not in CHECKED_MEASURES:
        return None
    kinds = {row.get("judged") for row in run.rows[system]}
    return next((kind for kind in ("own choice", "draft") if kind in kinds), None)


def summary_figure(run: Run, measure: str, system: str, minus: str | None = None) -> dict[str, Any]:
    """Return a system's mean, or its gap to another, as `--json` prints it."""
    if minus is None:
        figure = run.figure(run.means[system][measure], measure)
        rows = run.rows[system] if "missing" in figure else ()
        blank = (row for row in rows if not (row.get("prediction") or "").strip())
        if unanswered := sum(row.get(measure) is None for row in blank):
            figure["unanswered"] = unanswered
    else:
        gap = run.gap(system, minus, measure)
        assert gap is not None
        figure = run.figure(gap.estimate, measure, is_gap=True)
    judged = {judged_text(run, name, measure) for name in (system, minus) if name is not None}
    flags = {"before_mending": "draft" in judged, "self_judged": "own choice" in judged}
    return figure | {name: True for name, is_set in flags.items() if is_set}


def summary_digest(row: ResultRow) -> str:
    return f"{zlib.crc32(ascii(row.get('prediction')).encode()):08x}"


def preferences(run: Run) -> dict[tuple[str, str], Counter[str | None]]:
    """Count each system's wins in each pair. Votes on summaries that changed are ignored."""
    tallies: dict[tuple[str, str], Counter[str | None]] = {}
    if not run.votes:
        return tallies
    written = {(str(row["id"]), row["system"], summary_digest(row)) for row in run.all_rows()}
    for vote in run.votes:
        if all((vote["id"], *pair) in written for pair in vote["summaries"].items()):
            first, second = (system for system in run.rows if system in vote["summaries"])
            tallies.setdefault((first, second), Counter())[vote["winner"]] += 1
    return tallies
