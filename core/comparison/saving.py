"""The report on any result."""

import os

from core.attack.replay import ReplayReport
from core.attack.report import AttackReport
from core.comparison.result import Comparison
from core.comparison.scores import Scores
from core.cross_dataset.study import Study
from core.errors import InputError
from core.probe.report import ProbeReport
from core.report.attacks import attack_report
from core.report.document import report_path
from core.report.junit import write_junit
from core.report.probes import probe_report
from core.report.replays import replay_report
from core.report.studies import study_report
from core.report.study_view import first_view
from core.report.systems import comparison_report


def save_report(
    result: Comparison | Scores | AttackReport | ProbeReport | ReplayReport | Study,
    path: str | os.PathLike[str],
) -> None:
    """Write one HTML file with a result's findings, plots and rows. It opens offline.

    Args:
        result: From `compare_systems`, `score`, `score_file`, `attack_file`, `score_probes` or
            `load_study`.
        path: A file that ends in .html, or in .xml for JUnit. One that exists is replaced.

    Raises:
        InputError: The result is of another kind, or the path is not an HTML file's.
    """
    if str(path).lower().endswith(".xml") and hasattr(result, "run"):
        write_junit([result.run], report_path(path, [".xml"]))
        return
    if isinstance(result, Comparison):
        report = result.report
    elif isinstance(result, Scores):
        if not any("prediction" in row for row in result.run.inputs):
            raise InputError("These scores hold no summaries: report on those of one system.")
        report = comparison_report(result.run)
    elif isinstance(result, AttackReport):
        report = attack_report(result)
    elif isinstance(result, ProbeReport):
        report = probe_report(result)
    elif isinstance(result, ReplayReport):
        report = replay_report(result)
    elif isinstance(result, Study):
        report = study_report(first_view(result), every_system=True)
    else:
        raise InputError(f"There is no report on a {type(result).__name__}.")
    report.save(report_path(path))
