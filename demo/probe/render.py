"""Probes, verdicts and scores, as tables of text and as HTML in which all text is escaped."""

import json
from collections.abc import Mapping, Sequence
from html import escape
from importlib import resources
from typing import Any

import core
from core.data.runner import ResultRow
from core.metrics.intervals import Estimate
from core.models.names import SHIPPED
from core.probe.report import ProbeReport, group_units, is_right
from core.probe.rules.strategies import Probe
from core.text.spans import Span
from demo.labels import ESTIMATE_HEADER, format_estimate
from demo.markup import Markup, draw_line, draw_marks, draw_table

STRATEGY_TITLES = {
    "original": "Original",
    "revtgt": "RevTgt",
    "revnon": "RevNon",
    "adddiff": "AddDiff",
    "combined": "Combined",
}
_OTHER_ASPECTS = {
    "none": "there is no other aspect",
    "agree": "the other aspects agree",
    "differ": "the other aspects differ",
    "mixed": "the other aspects are mixed",
}
_STRATEGY_HEADER = ("Strategy", "n", "Originals %", "Probes %", "ARS", "Drop", "Welch's p")

EMPTY = draw_line("The probes appear here, with each model's verdict.", "placeholder")

Verdicts = Mapping[str, Sequence[str] | str]  # by model: a polarity a probe, or what went wrong

_SHOWN_UNITS = 200

_DOMAINS = ("restaurant", "laptop")


def report_tables(report: ProbeReport) -> list[tuple[Sequence[str], list[list[str]]]]:
    overall = {"Accuracy on originals %": report.accuracy, "ARS": report.ars}
    for kind, accuracy in report.other_aspects.items():
        overall[f"Accuracy % where {_OTHER_ASPECTS[kind]}"] = accuracy
    lines = [
        [title, format_estimate("", scores), str(scores.n)] for title, scores in overall.items()
    ]
    by_strategy = [
        [
            STRATEGY_TITLES[name],
            str(scores.accuracy.n),
            *(
                format_estimate("", e)
                for e in (scores.original_accuracy, scores.accuracy, scores.ars, scores.drop)
            ),
            f"{scores.p_value:.3f}" if scores.p_value >= 0.001 else "< 0.001",
        ]
        for name, scores in report.strategies.items()
    ]
    tables = [(ESTIMATE_HEADER, lines), (_STRATEGY_HEADER, by_strategy)]
    return [(header, rows) for header, rows in tables if rows]


def draw_unit(probes: Sequence[Probe], skipped: Mapping[str, str], verdicts: Verdicts) -> str:
    judged = {model: answers for model, answers in verdicts.items() if not isinstance(answers, str)}
    rows: list[list[str | Markup]] = [
        [
            STRATEGY_TITLES[probe.strategy],
            _changes(probes[0], probe),
            probe.target.polarity or "",
            *(
                _verdict(answers[n], answers[n] == probe.target.polarity)
                for answers in judged.values()
            ),
        ]
        for n, probe in enumerate(probes)
    ]
    expected = [probe.target.polarity for probe in probes]
    passes = (list(answers) == expected for answers in judged.values())
    rows.append(["Unit", "", "", *(_verdict("passes" if p else "fails", p) for p in passes)])
    failures = (
        f"{model}: {answers}" for model, answers in verdicts.items() if isinstance(answers, str)
    )
    return "".join(
        [
            draw_table(("Probe", "Sentence", "Expected", *judged), rows, "unit attacked"),
            *(draw_line(failure, "note error") for failure in failures),
            *(draw_line(f"No {STRATEGY_TITLES[name]}: {why}") for name, why in skipped.items()),
        ]
    )


def draw_failures(units: Sequence[Sequence[ResultRow]]) -> str:
    rows: list[list[str | Markup]] = [
        [
            str(row["source_id"]) if row is unit[0] else "",
            STRATEGY_TITLES[row["strategy"]],
            _with_term(row),
            row["polarity"],
            _verdict(row["prediction"], is_right(row)),
        ]
        for unit in units
        for row in unit
    ]
    return draw_table(("Unit", "Probe", "Sentence", "Expected", "Verdict"), rows, "unit failures")


def _changes(original: Probe, probe: Probe) -> Markup:
    marks = [
        (Span(edit.start, edit.end), _tag("del", edit.old) + _tag("ins", edit.new))
        for edit in probe.edits
    ]
    if not any(span.overlaps(original.target.span) for span, _ in marks):
        marks.append((original.target.span, _tag("mark", original.term)))
    return Markup(draw_marks(original.sentence, marks))


def _with_term(row: ResultRow) -> str | Markup:
    start, end = row.get("from"), row.get("to")
    if not isinstance(start, int) or not isinstance(end, int):
        return f"{row['sentence']} ({row['term']})" if row["term"] else str(row["sentence"])
    span = Span(start, end)
    return Markup(draw_marks(row["sentence"], [(span, _tag("mark", span.of(row["sentence"])))]))


def _verdict(text: str, right: bool) -> Markup:
    sign, kind = ("✓", "right") if right else ("✗", "wrong")
    return Markup(f'<span class="{kind}">{sign} {escape(text)}</span>')


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>" if text else ""


def draw_chart(report: core.ProbeReport) -> Any:
    from plotly import graph_objects

    by_strategy = {f"With {STRATEGY_TITLES[name]}": s.ars for name, s in report.strategies.items()}
    bars = {"Originals alone": report.accuracy, **by_strategy, "With all (ARS)": report.ars}
    means = [score.mean for score in bars.values()]
    above, below = zip(*((e.high - e.mean, e.mean - e.low) for e in bars.values()), strict=True)
    bar = graph_objects.Bar(
        x=[f"{title}<br>n = {score.n:,}" for title, score in bars.items()],
        y=means,
        error_y={"array": above, "arrayminus": below},
        marker_color="#56b4e9",
        hovertemplate="%{y:.1f}%<extra></extra>",
    )
    layout = {"template": "plotly_white", "height": 320, "margin": {"t": 20, "b": 50, "r": 20}}
    axis = {"range": [0, 100], "title": "Right throughout, %"}
    return graph_objects.Figure(bar, {**layout, "yaxis": axis})


def draw_report(report: core.ProbeReport) -> str:
    failed = [unit for unit in group_units(report.rows) if not all(map(is_right, unit))]
    shown = f" The first {_SHOWN_UNITS} are shown." if len(failed) > _SHOWN_UNITS else ""
    parts = [
        *(draw_line(note, "note") for note in report.notes),
        *(draw_table(header, lines) for header, lines in report_tables(report)),
        draw_line(report.signature),
        draw_line(f"{len(failed):,} of {report.ars.n:,} units fail.{shown}", "verdict"),
    ]
    return "".join(parts) + (draw_failures(failed[:_SHOWN_UNITS]) if failed else "")


def draw_leaderboard() -> str:
    published = _results("published")
    ours = {name: _results(name) for name in SHIPPED["aspect"]}
    ranked = [
        (
            measured["restaurant"]["ars"]["mean"],
            [name, "Measured here"]
            + [
                format_estimate("", Estimate(**measured[d][m]))
                for d in _DOMAINS
                for m in ("accuracy", "ars")
            ],
        )
        for name, measured in ours.items()
    ]
    ranked += [
        (ars, [name, "Published", *(f"{x:.2f}" for d in _DOMAINS for x in published[d][name])])
        for name, (_, ars) in published["restaurant"].items()
    ]
    titles = [
        f"{domain.title()} {measure}" for domain in _DOMAINS for measure in ("accuracy", "ARS")
    ]
    sizes = " and ".join(f"{ours['robust'][domain]['ars']['n']:,}" for domain in _DOMAINS)
    best = " and ".join(f"{published['best_after_adversarial_training'][d]:.2f}" for d in _DOMAINS)
    rows = [row for _, row in sorted(ranked, reverse=True)]
    return draw_table(("Model", "Source", *titles), rows) + draw_line(
        f"On {sizes} originals, with 95% intervals. The published figures are those of Xing et al. "
        f"(2020), whose best ARS after adversarial training is {best}."
    )


def _results(name: str) -> Any:
    return json.loads((resources.files("assets") / "results" / f"arts_{name}.json").read_bytes())
