"""The report that compares summarizers: means, gaps, slices, rows and a blind vote."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
from markupsafe import Markup

from core.metrics.measures import NEITHER, describe, format_estimate, format_score
from core.report.browser import BrowserRow, draw_browser, draw_opener
from core.report.document import Report
from core.report.findings import counted, listed
from core.report.markup import (
    NOTHING,
    draw_columns,
    draw_correcting,
    draw_folded,
    draw_glossary,
    draw_line,
    draw_measure,
    draw_section,
    draw_table,
    draw_text,
    join,
    tag,
)
from core.report.plots import draw_bars
from core.report.slices import Slices, run_slices
from core.report.suite_view import draw_checks, suite_filters
from core.report.summaries import (
    CARD_MEASURES,
    Card,
    draw_failed_checks,
    draw_side_by_side,
    draw_summary,
)
from core.report.system_findings import (
    RANKED,
    comparison_findings,
    comparison_notes,
    ranked_systems,
)
from core.runs.run import Run
from core.runs.summaries import judged_text, summary_digest

_MINOR = ("rougeL", "novel1", "novel3", "novel4", "supported", "reference_faithfulness")
_PLOTTED = ("rouge1", "any_unsupported", "conveyed", "bertscore", "bartscore", "novel2", "words")
_OPENING = 160  # characters of a document, as its row's title
_MOST_LOST = 100  # rows without a result that a full report keeps before all others
_JUDGED = {"draft": "before mending", "own choice": "by the judge that mended it"}
_CORRECTING = "Open a row to mark a verdict that is wrong. Marks are kept in this browser."
_GUIDE = (
    "Brackets hold 95% intervals. Select any mean to see its rows, the worst first. Each is "
    "marked by its gap to the best: behind, tied, or unsettled if the gap may be chance."
)


def comparison_report(run: Run) -> Report:
    slices = run_slices(run)
    plotted = [measure for measure in _PLOTTED if measure in run.measures]
    major = [measure for measure in run.measures if measure not in _MINOR]
    minor = [measure for measure in run.measures if measure in _MINOR]
    figures = draw_section(
        "Means",
        tag("div.plots", (_plot(run, measure) for measure in plotted[:3])),
        draw_line(_GUIDE),
        _means(run, major),
        draw_folded("More measures", _means(run, minor)) if minor else None,
        _gaps(run, major),
        _slices(
            run, slices, [measure for measure in plotted if measure in RANKED][:2] or plotted[:1]
        ),
    )
    terms = [measure for measure in CARD_MEASURES if measure in run.measures]
    signatures = {s: rows[0].get("signature") for s, rows in run.rows.items() if rows}
    return Report(
        title=f"{listed(run.rows)} on {counted(run.size, 'document')}",
        body=join(draw_checks(run), figures),
        rows=join(
            _vote(run),
            _browser(run, slices),
            draw_correcting(_CORRECTING) if "faithfulness" in terms else None,
            draw_glossary(terms),
        ),
        findings=comparison_findings(run),
        notes=comparison_notes(run),
        signatures=[
            *(f"{s}: {line}" for s, line in signatures.items() if line),
            *run.basis.signatures.values(),
        ],
        command=run.command,
    )


def _plot(run: Run, measure: str) -> Markup:
    about, means = describe(measure), {}
    for system, found in run.means.items():
        judged = _JUDGED.get(judged_text(run, system, measure) or "")
        means[f"{system} ({judged})" if judged else system] = found.get(measure)
    return draw_bars(about.title, about.explanation, means, partial(format_score, measure))


def _opener(run: Run, text: str, measure: str, system: str, **choices: str) -> Markup:
    """Draw one system's figure as a button that shows its rows, the worst first."""
    position = list(run.rows).index(system)
    if measure == "any_unsupported":
        return draw_opener(
            text, "faithfulness", str(position), filter=f"unsupported-{position}", **choices
        )
    return draw_opener(text, measure, str(position), **choices)


def _means(run: Run, measures: list[str]) -> Markup:
    def line(measure: str) -> Iterator[Markup | str]:
        yield draw_measure(measure)
        standings = _standings(run, measure)
        for system, means in run.means.items():
            if not (mean := means.get(measure)):
                yield "n/a"
                continue
            judged = _JUDGED.get(judged_text(run, system, measure) or "")
            marks = filter(None, [standings.get(system), judged, f"n = {mean.n:,}"])
            text = _opener(run, format_estimate(measure, mean, brief=True), measure, system)
            is_best = standings.get(system) == "best"
            yield join(
                tag("span.best", text) if is_best else text, " ", tag("small", " · ".join(marks))
            )

    return draw_table(["Measure", *run.rows], (list(line(m)) for m in measures), "means")


def _standings(run: Run, measure: str) -> dict[str, str]:
    """Return "best", "behind", "tied" or "unsettled" by system. Times get none, as they vary."""
    systems = ranked_systems(run, measure)
    if len(systems) < 2 or describe(measure).better == NEITHER or measure == "seconds":
        return {}
    gaps = {other: run.gap(systems[0], other, measure) for other in systems[1:]}
    outcomes = {other: gap.outcome if gap else "unsettled" for other, gap in gaps.items()}
    words = {other: "behind" if word == "sure" else word for other, word in outcomes.items()}
    closest = next((word for word in ("unsettled", "tied") if word in words.values()), "best")
    return {systems[0]: closest, **words}


def _gaps(run: Run, measures: list[str]) -> Markup:
    systems = list(run.rows)
    if not (pairs := list(combinations(range(len(systems)), 2))):
        return NOTHING

    def cell(measure: str, first: int, second: int) -> Markup | str:
        if not (gap := run.gap(systems[first], systems[second], measure)):
            return "n/a"
        figure = format_estimate(measure, gap.estimate, brief=True)
        marks = tag("small", f"n = {gap.estimate.n:,} · {gap.outcome}")
        return join(draw_opener(figure, measure, f"{first}-{second}"), " ", marks)

    header = ["Measure", *(f"{systems[a]} minus {systems[b]}" for a, b in pairs)]
    lines = ([describe(m).title, *(cell(m, *pair) for pair in pairs)] for m in measures)
    return draw_folded("The gap between each two systems", draw_table(header, lines, "means"))


def _slices(run: Run, slices: Slices, measures: list[str]) -> Markup:
    def cell(measure: str, system: str, indices: list[int], name: str) -> Markup | str:
        if not (mean := run.mean(system, measure, indices)):
            return "n/a"
        return _opener(run, format_estimate(measure, mean, brief=True), measure, system, slice=name)

    def lines(number: int, groups: dict[str, list[int]]) -> Iterator[list[Markup | str]]:
        for measure in measures:
            for part, (group, indices) in enumerate(groups.items()):
                cells = (cell(measure, s, indices, f"slice-{number}-{part}") for s in run.rows)
                yield [describe(measure).title, group, f"{len(indices):,}", *cells]

    return join(
        draw_folded(
            f"Sliced by: {name}",
            draw_table(["Measure", name, "Rows", *run.rows], lines(number, groups), "means"),
        )
        for number, (name, groups) in enumerate(slices.items())
    )


def _browser(run: Run, slices: Slices) -> Markup:
    tags: list[list[str]] = [[] for _ in run.inputs]
    systems, filters, titles = list(run.rows), suite_filters(run, tags), {}
    for number, (name, groups) in enumerate(slices.items()):
        for part, (group, indices) in enumerate(groups.items()):
            titles[key := f"slice-{number}-{part}"] = f"{name}: {group}"
            for index in indices:
                tags[index].append(key)
    if "any_unsupported" in run.measures:
        filters["unsupported"] = "With an unsupported sentence"
        for number, system in enumerate(systems):
            filters[f"unsupported-{number}"] = f"Unsupported by {system}"
            for index in np.flatnonzero(run.values(system, "any_unsupported") > 0).tolist():
                tags[index] += ["unsupported", f"unsupported-{number}"]
    for lost in run.lost():
        filters["error"] = "Without a result"
        tags[lost.row_index].append("error")

    def draw_row(index: int) -> BrowserRow:
        return _row(run, index, tags[index])

    # The sort is stable, so the rows that newly fail come first, and then those that fail.
    order = sorted(
        _worst_first(run),
        key=lambda i: [name not in tags[i] for name in ("newly_failing", "fails")],
    )
    opening = "newly_failing" if "newly_failing" in filters else ""
    return draw_browser(draw_row, order, run.measures, filters, titles, systems, opening)


def _worst_first(run: Run) -> list[int]:
    """Return the rows' indices, by the worst rank that each has for any system and measure."""
    worst = np.full(run.size, float(run.size))
    for measure in (measure for measure in RANKED if measure in run.measures):
        for system in run.rows:
            scores = describe(measure).better * run.values(system, measure)
            ranks = np.argsort(np.argsort(scores, kind="stable"))
            # A row that shares the best score is not among the worst, whatever its rank.
            worst = np.where(scores < np.fmax.reduce(scores), np.minimum(worst, ranks), worst)
    worst[[lost.row_index for lost in run.lost()][:_MOST_LOST]] = -1
    return list(np.argsort(worst, kind="stable").tolist())


def _row(run: Run, index: int, tags: list[str]) -> BrowserRow:
    rows = {system: rows[index] for system, rows in run.rows.items()}
    cards = [Card(system, row) for system, row in rows.items()]
    earlier = [
        Card(f"{system}, in the baseline", row["baseline"])
        for system, row in rows.items()
        if row.get("baseline") and row["baseline"].get("prediction") != row.get("prediction")
    ]
    repeats = [
        Card(f"{system}, repeat {number}", {**repeat, "id": row["id"]})
        for system, row in rows.items()
        for number, repeat in enumerate(row.get("repeats") or (), 2)
    ]
    given = run.inputs[index]
    document, reference = given.get("document") or "", given.get("reference") or ""

    def preview(card: Card) -> Markup:
        row = card.row or {}
        name = tag("b", card.title), tag("span.score")
        if card.text is None:
            return tag("div", name, draw_line(row.get("error", ""), "note"))
        digest = summary_digest(row) if card in cards else None  # Only these can be voted on.
        return tag(
            "div", name, draw_text(draw_summary(row)), draw_failed_checks(row), data_digest=digest
        )

    def score(system: str, measure: str) -> float | None:
        value = float(run.values(system, measure)[index])
        return None if math.isnan(value) else value

    return BrowserRow(
        str(given["id"]),
        (document or reference)[:_OPENING],
        list(map(preview, [*cards, *earlier])),
        [
            draw_columns(given, run.columns),
            draw_side_by_side(document, reference, [*cards, *earlier, *repeats]),
        ],
        {measure: [score(system, measure) for system in run.rows] for measure in run.measures},
        tags,
    )


def _vote(run: Run) -> Markup:
    """Draw the empty ballot of the blind vote, which report.js fills in."""
    if len(run.rows) < 2:
        return NOTHING
    choices = {"0": "A is better", "1": "B is better", "draw": "About equal", "skip": "Skip"}
    choices["end"] = "End the vote"
    summaries = (
        tag("section.card", tag("h3", f"Summary {letter}"), draw_text("", "choice"))
        for letter in "AB"
    )
    ballot = tag(
        "div.ballot",
        tag(
            "section.card",
            tag("h3", "Source"),
            tag("div.prose-text.source", dir="auto", tabindex=0),
        ),
        tag("div.cards", summaries),
        tag("div.actions", (tag("button", text, data_vote=key) for key, text in choices.items())),
        hidden=True,
    )
    actions = {"start": "Start voting", "undo": "Undo the last vote", "export": "Export the votes"}
    return draw_section(
        "Blind vote",
        draw_line(
            "Read two summaries without their names, and choose. The rows are hidden meanwhile. "
            "Votes stay in this browser. To add exported ones to a report, give them to summlab "
            "compare --votes."
        ),
        tag(
            "div.vote",
            ballot,
            tag("div.tally", role="status"),
            tag(
                "div.actions", (tag("button", text, data_vote=key) for key, text in actions.items())
            ),
        ),
    )
