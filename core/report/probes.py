"""Probes as HTML: one sentence's, and the report on a file."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from markupsafe import Markup

from core.metrics.intervals import Estimate
from core.metrics.measures import ESTIMATE_HEADER, describe, format_estimate, format_score
from core.probe.report import ProbeReport, ProbeRun, group_units, is_right
from core.report.browser import BrowserRow, draw_browser, draw_opener
from core.report.document import Report
from core.report.findings import counted, listed, probe_findings
from core.report.markup import (
    draw_correcting,
    draw_correction,
    draw_explained,
    draw_line,
    draw_marks,
    draw_measure,
    draw_section,
    draw_table,
    draw_text,
    draw_verdict,
    join,
    tag,
)
from core.report.plots import draw_bars
from core.runs.rows import ResultRow, text_digest
from core.text.spans import Span

# The paper's name for each strategy, a plain one, and what a sound model does.
STRATEGY_NAMES = {
    "original": ("Original", "The sentence as written", "The target is underlined."),
    "revtgt": ("RevTgt", "Reverse the target's opinion", "The answer should flip."),
    "revnon": ("RevNon", "Reverse the other opinions", "The answer should stay."),
    "adddiff": ("AddDiff", "Add opposite opinions", "The answer should stay."),
    "combined": ("Combined", "All three at once", "The answer should flip."),
}
_OTHER_ASPECTS = {
    "none": "there is no other aspect",
    "agree": "the other aspects agree",
    "differ": "the other aspects differ",
    "mixed": "the other aspects are mixed",
}
_STRATEGY_HEADER = ("Strategy", "n", "Originals %", "Probes %", "ARS", "Drop", "Welch's p")

Verdicts = Mapping[str, Sequence[str] | str]  # by model: a polarity a probe, or what went wrong


def strategy_title(strategy: str) -> str:
    short, plain, _ = STRATEGY_NAMES[strategy]
    return short if strategy == "original" else f"{plain} ({short})"


def report_tables(report: ProbeReport) -> list[tuple[Sequence[str], list[list[str]]]]:
    """Return the header and the lines of each table that the terminal shows."""
    overall = {"Accuracy on originals %": report.accuracy, "ARS": report.ars}
    for kind, accuracy in report.other_aspects.items():
        overall[f"Accuracy % where {_OTHER_ASPECTS[kind]}"] = accuracy
    lines = [[title, format_estimate("", mean), str(mean.n)] for title, mean in overall.items()]
    by_strategy = [
        [
            STRATEGY_NAMES[name][0],
            str(s.accuracy.n),
            *(format_estimate("", e) for e in (s.original_accuracy, s.accuracy, s.ars, s.drop)),
            f"{s.p_value:.3f}" if s.p_value >= 0.001 else "< 0.001",
        ]
        for name, s in report.strategies.items()
    ]
    tables = [(ESTIMATE_HEADER, lines), (_STRATEGY_HEADER, by_strategy)]
    return [(header, rows) for header, rows in tables if rows]


def unit_report(rows: Sequence[ResultRow], verdicts: Verdicts) -> Report:
    """Return the report on one sentence's `probe_rows`, with each model's answers."""
    judged = {model: answers for model, answers in verdicts.items() if not isinstance(answers, str)}
    lines: list[list[Any]] = [
        [
            _strategy(row["strategy"]),
            _changes(rows[0], row),
            row["polarity"] or "",
            *(
                draw_verdict(answers[n], answers[n] == row["polarity"])
                for answers in judged.values()
            ),
        ]
        for n, row in enumerate(rows)
    ]
    missed = {
        model: [row for row, answer in zip(rows, answers, strict=True) if answer != row["polarity"]]
        for model, answers in judged.items()
    }
    whole = draw_explained("All together", "ARS is the share of sentences that pass.")
    lines.append(
        [whole, "", "", *(draw_verdict("fails" if m else "passes", not m) for m in missed.values())]
    )
    said = [
        f"{model} is wrong on {listed(STRATEGY_NAMES[row['strategy']][0] for row in wrong)}."
        if wrong
        else f"{model} is right throughout."
        for model, wrong in missed.items()
    ]
    body = join(
        draw_line(f"About “{rows[0]['term']}”: {' '.join(said)}", "verdict") if said else None,
        draw_table(("Probe", "Sentence", "Expected", *judged), lines, "unit.attacked"),
        (draw_line(f"{m}: {why}", "note.error") for m, why in verdicts.items() if m not in judged),
        (draw_line(f"No {STRATEGY_NAMES[s][0]}: {why}") for s, why in rows[0]["skipped"].items()),
    )
    return Report("Probes of one sentence", body, signatures=[rows[0]["signature"]])


def _strategy(strategy: str) -> Markup:
    return draw_explained(strategy_title(strategy), STRATEGY_NAMES[strategy][2])


def _changes(original: ResultRow, probe: ResultRow) -> Markup:
    """Draw the original sentence with the probe's edits and the target marked."""
    marks = [
        (
            Span(e["start"], e["end"]),
            join(e["old"] and tag("del", e["old"]), e["new"] and tag("ins", e["new"])),
        )
        for e in probe["edits"]
    ]
    target = Span(original["from"], original["to"])
    if not any(span.overlaps(target) for span, _ in marks):
        marks.append((target, tag("mark", original["term"])))
    return draw_marks(original["sentence"], marks)


def _with_term(row: ResultRow) -> Markup:
    """Draw the row's sentence with its target marked."""
    start, end = row.get("from"), row.get("to")
    if not isinstance(start, int) or not isinstance(end, int):
        return join(row["sentence"], f" ({row['term']})" if row["term"] else None)
    span = Span(start, end)
    return draw_marks(row["sentence"], [(span, tag("mark", span.of(row["sentence"])))])


def probe_report(report: ProbeReport) -> Report:
    def opener(mean: Estimate, shown: str) -> Markup:
        return draw_opener(format_estimate("", mean, brief=True), filter=shown)

    overall = [
        [draw_measure(name), opener(mean, shown), f"{mean.n:,}"]
        for name, mean, shown in (
            ("accuracy", report.accuracy, "original"),
            ("ars", report.ars, "fails"),
        )
    ]
    overall += [
        [f"Accuracy % where {_OTHER_ASPECTS[kind]}", opener(mean, "original"), f"{mean.n:,}"]
        for kind, mean in report.other_aspects.items()
    ]
    by_strategy = [
        [
            _strategy(name),
            f"{s.accuracy.n:,}",
            opener(s.original_accuracy, "original"),
            *(opener(mean, name) for mean in (s.accuracy, s.drop)),
        ]
        for name, s in report.strategies.items()
    ]
    header = ("Probe", "n", "Right on the originals %", "Right on the probes %", "Drop, in points")
    bars = {
        "Originals alone": report.accuracy,
        **{strategy_title(name): scores.ars for name, scores in report.strategies.items()},
        "With all probes (ARS)": report.ars,
    }
    plot = draw_bars(
        "Right throughout, %",
        "On an original and on that probe of it. Higher is better.",
        bars,
        partial(format_score, ""),
    )
    run = report.run
    whole = (unit for unit in group_units(report.rows) if unit[0]["source_id"] not in run.cut_units)
    units = sorted(whole, key=lambda unit: not any(map(run.faults, unit)))
    filters = {"fails": "Wrong anywhere", "original": "Wrong on the original"}
    filters |= {name: f"Wrong on {STRATEGY_NAMES[name][0]}" for name in report.strategies}
    body = draw_section(
        "Means",
        plot,
        draw_line("Brackets hold 95% intervals. Select any figure to see the rows that fail."),
        draw_table(ESTIMATE_HEADER, overall, "means"),
        draw_table(header, by_strategy, "means") if by_strategy else None,
    )
    rows = join(
        draw_browser(
            lambda index: _unit_row(run, units[index]), range(len(units)), filters=filters
        ),
        draw_correcting(
            "Open a row to reject a probe that is unfair. Marks are kept in this browser."
        ),
    )
    title = f"{describe('ars').title} on {counted(report.ars.n, 'sentence')}"
    return Report(title, body, probe_findings(report), report.notes, [report.signature], rows=rows)


def _rejector(row: ResultRow) -> Markup:
    correction = {"id": str(row["id"]), "sentence": row["sentence"], "rejected": True}
    correction["document_digest"] = text_digest(row["sentence"])
    return draw_correction("Reject", correction, bool(row.get("rejected")))


def _unit_row(run: ProbeRun, unit: Sequence[ResultRow]) -> BrowserRow:
    """Return the row of the report for an original and its probes."""
    wrong = [row for row in unit if run.faults(row)]
    lines = (
        [
            _strategy(r["strategy"]),
            _with_term(r),
            r["polarity"],
            draw_verdict(r["prediction"], is_right(r)),
            _rejector(r),
        ]
        for r in unit
    )
    failed = [STRATEGY_NAMES[row["strategy"]][0] for row in wrong]
    shown = (wrong or unit)[0]
    answer = draw_verdict(shown["prediction"], is_right(shown))
    return BrowserRow(
        str(unit[0]["source_id"]),
        f"Wrong on {listed(failed)}" if wrong else "Right throughout",
        draw_text([_with_term(shown), " ", answer], "unit"),
        draw_table(("Probe", "Sentence", "Expected", "Answer", "Unfair?"), lines, "unit"),
        tags=["fails", *(row["strategy"] for row in wrong)] if wrong else [],
    )
