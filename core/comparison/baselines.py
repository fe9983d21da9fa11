"""Opening an earlier run, and preparing the review that `score` and `compare` share."""

import os
from collections.abc import Sequence
from pathlib import Path

from core.comparison.folder import is_comparison, load_run
from core.comparison.result import Comparison
from core.comparison.scores import THIS_SYSTEM, Scores, scores_of
from core.data.export import EXPORT_SUFFIXES, read_export
from core.data.journal import read_journal, unfinished_marker
from core.data.records import Record
from core.errors import InputError
from core.metrics.measures import MEASURES
from core.metrics.registry import DETAILS, DRAFT_DETAILS
from core.metrics.scoring import Scorer
from core.runs.checks import Checks, CheckSource
from core.runs.corrections import Corrections, CorrectionSource
from core.runs.gates import FIGURES_FILE, Figures, read_figures
from core.runs.review import Review
from core.runs.run import Basis, Run
from core.runs.task import column_names
from core.signature import Signature

Baseline = str | os.PathLike[str] | Comparison | Scores | Run

_EVERY_ROW_HAS = ("words", "seconds", "prompt_tokens", "completion_tokens")
_JSON_FIELDS = (*MEASURES, DETAILS, DRAFT_DETAILS, "checks", "uncorrected", "settings")


def holds_rows(path: Path) -> bool:
    """Return whether a baseline is an earlier `--out`, and not just the figures of `--json`."""
    return path.expanduser().is_dir() or path.suffix.lower() in EXPORT_SUFFIXES


def refuse_to_replace_baseline(out: str | Path | None, baseline: Baseline | None) -> None:
    """Raise InputError if `out` is the baseline, since a rerun would then pass its failures."""
    if out and isinstance(baseline, str | os.PathLike):
        written = Path(out).expanduser().resolve()
        if Path(baseline).expanduser().resolve() in (written, written / FIGURES_FILE):
            raise InputError(f"--out would replace the baseline {baseline}: name another.")


def baseline_run(baseline: Baseline) -> Run:
    """Return the run in a comparison's folder, in a file of `score`, or in a result."""
    if isinstance(baseline, Run):
        return baseline
    if isinstance(baseline, Comparison | Scores):
        return baseline.run
    if is_comparison(path := Path(baseline).expanduser()):
        return load_run(path)[0]
    if not path.is_file() or unfinished_marker(path).exists():
        raise InputError(f"There is no finished baseline {path}.")
    if path.suffix.lower() == ".jsonl":
        rows = read_journal(path)
    else:
        rows = read_export(path, lambda name: name not in _JSON_FIELDS)
    if not rows or not all(row.get("document_digest") for row in rows):
        raise InputError(
            f"The baseline {path} must be the --out of this release's score, or of compare."
        )
    measured = Signature.by_metric(rows[0]["settings"])
    return Run(rows={THIS_SYSTEM: rows}, basis=Basis.of_summaries(rows, measured))


def baseline_figures(path: Path) -> Figures:
    """Return what an earlier run printed with `--json`, from that or from its `--out`."""
    if path.suffix.lower() not in EXPORT_SUFFIXES:
        return read_figures(path)
    return scores_of(baseline_run(path), THIS_SYSTEM).to_dict()


def prepare_review(
    records: Sequence[Record],
    scorer: Scorer,
    checks: CheckSource | None,
    corrections: CorrectionSource | None,
    baseline: Baseline | None,
) -> Review:
    """Load the checks, corrections and baseline, so that a mistake shows before any work."""
    measures = [measure for metric in scorer.metrics.values() for measure in metric.measures]
    ready = None
    if checks is not None:
        ready = Checks(checks, scorer.options, [*measures, *_EVERY_ROW_HAS], column_names(records))
    earlier = None if baseline is None else baseline_run(baseline)
    return Review(ready.tables if ready else {}, ready, Corrections(corrections), earlier)
