"""The report on any result."""

import os
from collections.abc import Sequence

from core.attack.report import AttackReport
from core.cross_dataset.study import Study
from core.data.runner import ResultRow
from core.errors import InputError
from core.metrics.scoring import Scores
from core.probe.report import ProbeReport
from core.report.attacks import attack_report
from core.report.comparison import Comparison
from core.report.document import Report, report_path
from core.report.probes import probe_report
from core.report.score_table import ScoreTable
from core.report.studies import study_report
from core.report.study_view import first_view
from core.report.systems import comparison_report
from core.text.spans import word_spans


def save_report(
    result: Comparison | Scores | AttackReport | ProbeReport | Study, path: str | os.PathLike[str]
) -> None:
    """Write one HTML file with a result's findings, plots and rows. It opens offline.

    Args:
        result: From `compare_systems`, `score`, `score_file`, `attack_file`, `score_probes` or
            `load_study`.
        path: A file that ends in .html. One that exists is replaced.

    Raises:
        InputError: The result is of another kind, or the path is not an HTML file's.
    """
    if isinstance(result, Comparison):
        report = comparison_report(result._table)
    elif isinstance(result, Scores):
        report = scores_report(result)
    elif isinstance(result, AttackReport):
        report = attack_report(result)
    elif isinstance(result, ProbeReport):
        report = probe_report(result)
    elif isinstance(result, Study):
        report = study_report(first_view(result), every_system=True)
    else:
        raise InputError(f"There is no report on a {type(result).__name__}.")
    report.save(report_path(path))


def scores_report(scores: Scores, name: str = "This system", seed: int = 0) -> Report:
    """With the systems that it was scored against, whose rows are paired by id."""
    if len(scores._texts) != len(scores.rows):
        raise InputError("These scores hold no summaries: report on those of one system.")
    rows = {name: (ours := _scored_rows(scores))}
    for other, (theirs, _) in scores.comparisons.items():
        by_id = {str(row["id"]): row for row in _scored_rows(theirs)}
        absent = {"error": "It has no row with this id."}
        paired = [by_id.get(str(row["id"]), {"id": row["id"], **absent}) for row in ours]
        rows[f"{other} (again)" if other == name else other] = paired
    table = ScoreTable(rows=rows, signatures=scores.signatures, remarks=scores.notes, seed=seed)
    return comparison_report(table)


def _scored_rows(scores: Scores) -> Sequence[ResultRow]:
    ids = scores.ids or range(1, len(scores.rows) + 1)
    return [
        {"id": row_id, **texts, **row, **details, "words": len(word_spans(texts["prediction"]))}
        for row_id, texts, row, details in zip(
            ids, scores._texts, scores.rows, scores._details, strict=True
        )
    ]
