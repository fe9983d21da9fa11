"""The report that compares summarizers: means, gaps, slices, rows and a blind vote."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations

from markupsafe import Markup

from core.metrics.measures import NEITHER, describe, format_estimate, format_score
from core.report.browser import BrowserRow, draw_browser, draw_opener
from core.report.document import Report
from core.report.findings import RANKED, comparison_findings, counted, listed
from core.report.markup import (
    NOTHING,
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
from core.report.plots import draw_bars, side_of_zero
from core.report.score_table import ScoreTable, summary_digest
from core.report.summaries import CARD_MEASURES, Card, draw_side_by_side, draw_summary

_MINOR = ("rougeL", "novel1", "novel3", "novel4", "supported", "reference_faithfulness")
_PLOTTED = ("rouge1", "any_unsupported", "conveyed", "bertscore", "bartscore", "novel2", "words")
_OPENING = 160  # characters of a document, as its row's title
_GUIDE = (
    "Brackets hold 95% intervals. Select any mean to see its rows, the worst first. Systems "
    "share a rank if their gap may be chance."
)


def comparison_report(table: ScoreTable, most_characters: float = math.inf) -> Report:
    """`most_characters` bounds the HTML of the rows."""
    plotted = [measure for measure in _PLOTTED if measure in table.scores]
    major = [measure for measure in table.scores if measure not in _MINOR]
    minor = [measure for measure in table.scores if measure in _MINOR]
    figures = draw_section(
        "Means",
        tag("div.plots", (_plot(table, measure) for measure in plotted[:3])),
        draw_line(_GUIDE),
        _means(table, major),
        draw_folded("More measures", _means(table, minor)) if minor else None,
        _gaps(table, major),
        _slices(table, [measure for measure in plotted if measure in RANKED][:2] or plotted[:1]),
    )
    terms = [measure for measure in CARD_MEASURES if measure in table.scores]
    own = {s: rows[0].get("signature") for s, rows in table.rows.items() if rows}
    return Report(
        title=f"{listed(table.rows)} on {counted(len(table.inputs), 'document')}",
        body=join(figures, _browser(table, most_characters), _vote(table), draw_glossary(terms)),
        findings=comparison_findings(table),
        notes=table.notes,
        signatures=[
            *(f"{s}: {line}" for s, line in own.items() if line),
            *table.signatures.values(),
        ],
        command=table.command,
    )


def _plot(table: ScoreTable, measure: str) -> Markup:
    about, means = describe(measure), {s: found.get(measure) for s, found in table.means.items()}
    return draw_bars(about.title, about.explanation, means, partial(format_score, measure))


def _opener(table: ScoreTable, text: str, measure: str, system: str, **choices: str) -> Markup:
    place = list(table.rows).index(system)
    if measure == "any_unsupported":
        return draw_opener(
            text, "faithfulness", str(place), filter=f"unsupported-{place}", **choices
        )
    return draw_opener(text, measure, str(place), **choices)


def _means(table: ScoreTable, measures: list[str]) -> Markup:
    def line(measure: str) -> Iterator[Markup | str]:
        ranks = table.ranks(measure)
        yield draw_measure(measure)
        for system, means in table.means.items():
            if not (mean := means.get(measure)):
                yield "n/a"
                continue
            marks = [f"n = {mean.n:,}"]
            # Times depend on the machine's load, so they get no rank.
            if len(ranks) > 1 and describe(measure).better != NEITHER and measure != "seconds":
                is_tied = list(ranks.values()).count(ranks[system]) > 1
                marks.insert(0, f"rank {ranks[system]}" + ", tied" * is_tied)
            text = _opener(table, format_estimate(measure, mean, brief=True), measure, system)
            is_best = marks[0] == "rank 1"
            yield join(
                tag("span.best", text) if is_best else text, " ", tag("small", " · ".join(marks))
            )

    return draw_table(["Measure", *table.rows], (list(line(m)) for m in measures), "means")


def _gaps(table: ScoreTable, measures: list[str]) -> Markup:
    systems = list(table.rows)
    if not (pairs := list(combinations(range(len(systems)), 2))):
        return NOTHING

    def cell(measure: str, first: int, second: int) -> Markup | str:
        if not (gap := table.difference(systems[first], systems[second], measure)):
            return "n/a"
        text = draw_opener(format_estimate(measure, gap, brief=True), measure, f"{first}-{second}")
        return join(text, " ", tag("small", f"n = {gap.n:,}" + " · tie" * (not side_of_zero(gap))))

    header = ["Measure", *(f"{systems[a]} minus {systems[b]}" for a, b in pairs)]
    lines = ([describe(m).title, *(cell(m, *pair) for pair in pairs)] for m in measures)
    return draw_folded("The gap between each two systems", draw_table(header, lines, "means"))


def _slices(table: ScoreTable, measures: list[str]) -> Markup:
    def cell(measure: str, system: str, places: list[int], name: str) -> Markup | str:
        if not (mean := table.mean(system, measure, places)):
            return "n/a"
        return _opener(
            table, format_estimate(measure, mean, brief=True), measure, system, slice=name
        )

    def lines(number: int, groups: dict[str, list[int]]) -> Iterator[list[Markup | str]]:
        for measure in measures:
            for part, (group, places) in enumerate(groups.items()):
                cells = (cell(measure, s, places, f"slice-{number}-{part}") for s in table.rows)
                yield [describe(measure).title, group, f"{len(places):,}", *cells]

    return join(
        draw_folded(
            f"Sliced by: {name}",
            draw_table(["Measure", name, "Rows", *table.rows], lines(number, groups), "means"),
        )
        for number, (name, groups) in enumerate(table.slices.items())
    )


def _browser(table: ScoreTable, most_characters: float) -> Markup:
    systems, filters, slices = list(table.rows), {}, {}
    tags: list[list[str]] = [[] for _ in table.inputs]
    for number, (name, groups) in enumerate(table.slices.items()):
        for part, (group, places) in enumerate(groups.items()):
            slices[key := f"slice-{number}-{part}"] = f"{name}: {group}"
            for place in places:
                tags[place].append(key)
    if "any_unsupported" in table.scores:
        filters["unsupported"] = "With an unsupported sentence"
        filters |= {f"unsupported-{n}": f"Unsupported by {s}" for n, s in enumerate(systems)}
    for number, rows in enumerate(table.rows.values()):
        for place, row in enumerate(rows):
            if row.get("any_unsupported"):
                tags[place] += ["unsupported", f"unsupported-{number}"]
            if "error" in row:
                filters["error"] = "With an error"
                tags[place].append("error")
    drawn = (_row(table, place, found) for place, found in enumerate(tags))
    return draw_browser(drawn, list(table.scores), filters, slices, systems, most_characters)


def _row(table: ScoreTable, place: int, tags: list[str]) -> BrowserRow:
    given = table.inputs[place]
    document, reference = given.get("document") or "", given.get("reference") or ""
    cards = [
        Card(system, rows[place]) if place < len(rows) else Card(system, status="Not run.")
        for system, rows in table.rows.items()
    ]

    def preview(card: Card) -> Markup:
        row = card.row or {}
        name = tag("b", card.title), tag("span.score")
        if card.text is None:
            return tag("div", name, draw_line(row.get("error", card.status), "note"))
        return tag("div", name, draw_text(draw_summary(row)), data_digest=summary_digest(row))

    values = {
        measure: [None if math.isnan(of[place]) else float(of[place]) for of in scores.values()]
        for measure, scores in table.scores.items()
    }
    return BrowserRow(
        str(given["id"]), (document or reference)[:_OPENING], list(map(preview, cards)),
        draw_side_by_side(document, reference, cards), values, tags,
    )  # fmt: skip


def _vote(table: ScoreTable) -> Markup:
    """report.js fills it in, and keeps the votes in the browser."""
    if len(table.rows) < 2:
        return NOTHING
    choices = {"0": "A is better", "1": "B is better", "draw": "About equal", "skip": "Skip"}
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
            "Read two summaries without their names, and choose. Votes stay in this browser. To "
            "add exported ones to a report, give them to summlab compare --votes."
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
