"""The report on stored attacks that were tried on today's model."""

from core.attack.replay import ReplayReport
from core.metrics.measures import ESTIMATE_HEADER, estimate_lines
from core.report.browser import BrowserRow, draw_browser
from core.report.document import Report
from core.report.findings import counted, framed
from core.report.markup import draw_columns, draw_section, draw_table, draw_text, draw_verdict
from core.runs.suite import row_verdict

_TITLES = {"fails": "Wrong", "passes": "Right throughout"}


def replay_findings(report: ReplayReport) -> list[str]:
    wrong = [row for row in report.rows if row_verdict(report.run, row) == "fails"]
    originals = sum(not row["cases"][0]["is_right"] for row in wrong)
    said = f"The model fails {len(wrong):,} of {counted(report.run.size, 'stored row')}."
    if wrong:
        said += (
            f" It is wrong on the original text of {originals:,}, and only on edited texts of "
            f"{len(wrong) - originals:,}."
        )
    return framed(report.run, [said])


def replay_report(report: ReplayReport) -> Report:
    run = report.run
    rows = sorted(report.rows, key=lambda row: row_verdict(run, row) == "passes")

    def draw_row(index: int) -> BrowserRow:
        row, verdict = rows[index], row_verdict(run, rows[index])
        cases = row.get("cases") or ()
        lines = ([c["text"], row["label"], draw_verdict(c["answer"], c["is_right"])] for c in cases)
        return BrowserRow(
            str(row["id"]),
            run.problem(row) or _TITLES[str(verdict)],
            draw_text(next(iter(run.faults(row)), "")),
            [
                draw_table(("Text", "Expected", "Answer"), lines, "unit"),
                draw_columns(row, run.columns),
            ],
            tags=[verdict] if verdict else [],
        )

    return Report(
        title=f"A replay of {counted(run.size, 'stored row')}",
        body=draw_section(
            "Means", draw_table(ESTIMATE_HEADER, estimate_lines(report.means), "means")
        ),
        rows=draw_browser(draw_row, range(len(rows)), filters=_TITLES),
        findings=replay_findings(report),
        signatures=[report.rows[0]["signature"]],
    )
