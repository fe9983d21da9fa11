"""Rows to sort, filter, search and open. assets/report.js does that, with no server."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from markupsafe import Markup

from core.metrics.measures import HIGHER, describe
from core.report.markup import draw_later, draw_line, draw_section, join, tag

PAGE = 20  # rows on show at first; report.js adds as many at a time
MOST_BYTES = 6_000_000  # of the rows' texts, so that a report can be sent by e-mail


@dataclass(frozen=True)
class BrowserRow:
    id: str
    title: Any
    preview: Any  # shown while the row is closed
    detail: Any
    values: Mapping[str, Sequence[float | None]] = field(default_factory=dict)  # one a series
    tags: Sequence[str] = ()  # the filters and slices that it belongs to


def draw_opener(text: Any, measure: str = "", series: str = "0", **choices: str) -> Markup:
    """Draw a figure that shows its rows when selected. `choices` sets the rows' controls."""
    order = "ascending" if describe(measure).better == HIGHER else "descending"
    shown = {"sort": measure, "series": series, "order": order, "filter": "", "slice": ""}
    return tag("button.opener", text, data_show=shown | choices, title="Show its rows")


def draw_browser(
    draw_row: Callable[[int], BrowserRow],
    worst_first: Sequence[int],
    measures: Sequence[str] = (),
    filters: Mapping[str, str] | None = None,
    slices: Mapping[str, str] | None = None,
    series: Sequence[str] = (),
    opening: str = "",
) -> Markup:
    """Draw rows by their indices, the worst first, until the report is full. They stand in order.

    `filters` and `slices` have a title for each tag. `series` names the systems of `values`.
    `opening` is the filter that is chosen at first.
    """
    kept: dict[int, tuple[BrowserRow, Markup]] = {}
    size = 0
    for index in worst_first:
        row = draw_row(index)
        kept[index] = row, (content := _content(row))
        if (size := size + len(content.encode(errors="replace"))) > MOST_BYTES:
            break
    matching = [index for index in sorted(kept) if not opening or opening in kept[index][0].tags]
    shown = matching[:PAGE]
    drawn = [_row(*kept[i], position, i in shown) for position, i in enumerate(sorted(kept))]
    is_cut = len(kept) < len(worst_first)
    names = {str(number): name for number, name in enumerate(series)}
    gaps = {f"{a}-{b}": f"{names[a]} minus {names[b]}" for a, b in combinations(names, 2)}
    sorts = (
        tag("option", m.title, value=name, data_digits=m.digits, data_better=m.better or None)
        for name, m in zip(measures, map(describe, measures), strict=True)
    )
    orders = {"ascending": "Lowest first", "descending": "Highest first"}
    controls = [
        tag("label", "Search", tag("input", type="search", name="search")),
        _select("Sort by", "sort", {"": "Row"}, sorts) if measures else None,
        _select("Of", "series", names | gaps) if gaps else None,
        _select("Order", "order", orders) if measures else None,
        _select("Show", "filter", {"": "All rows", **filters}, chosen=opening) if filters else None,
        _select("Slice", "slice", {"": "All", **slices}) if slices else None,
    ]
    cut = (
        f"Only the {len(drawn):,} worst of {len(worst_first):,} rows are here. The figures above "
        "are of all the rows, and so are the result files."
    )
    browser = tag(
        "div.browser",
        tag("div.controls", controls),
        draw_line(cut, "note") if is_cut else None,
        tag(
            "p.count.caption",
            f"{len(matching):,} of {len(drawn):,} rows. Select one to open it.",
            role="status",
        ),
        tag("div.rows", drawn),
        tag("button.more", "Show more rows", hidden=len(matching) <= PAGE),
        data_series=list(series),
    )
    return draw_section("Rows", browser)


def _select(
    title: str, name: str, options: Mapping[str, str], *more: Any, chosen: str = ""
) -> Markup:
    drawn = (
        tag("option", text, value=value, selected=bool(chosen) and value == chosen)
        for value, text in options.items()
    )
    return tag("label", title, tag("select", drawn, more, name=name))


def _content(row: BrowserRow) -> Markup:
    heading = tag("span.heading", tag("b", row.id), tag("span.title", row.title), tag("span.gap"))
    return join(tag("summary", heading, tag("div.preview", row.preview)), draw_later(row.detail))


def _row(row: BrowserRow, content: Markup, position: int, is_shown: bool) -> Markup:
    values = {
        measure: [value and round(value, 4) for value in scores]
        for measure, scores in row.values.items()
    }
    return tag(
        "details.row" if is_shown else "details.row.beyond",
        content,
        data_id=row.id,
        data_position=position,
        data_values=values,
        data_tags=" ".join(row.tags),
    )
