"""Bars and heatmaps in plain HTML, so that they follow the theme, print and take the keyboard."""

import math
from collections.abc import Callable, Mapping, Sequence

from markupsafe import Markup

from core.cross_dataset.matrix import Measured
from core.metrics.intervals import Estimate
from core.report.markup import draw_later, draw_line, tag

Formatter = Callable[[float | None], str]
Value = Measured | Estimate | None


def has_interval(value: Value) -> bool:
    return value is not None and value.low is not None and math.isfinite(value.low)


def side_of_zero(value: Value) -> int:
    """Return 1 or -1 if the whole interval lies on that side of 0, and otherwise 0."""
    if value is None or value.low is None or value.high is None:
        return 0
    return (value.low > 0) - (value.high < 0)


def with_interval(value: Value, format_value: Formatter) -> str:
    if value is None or not has_interval(value):
        return format_value(value.mean if value else None)
    return f"{format_value(value.mean)} [{format_value(value.low)}, {format_value(value.high)}]"


def draw_bars(
    title: str, explanation: str, values: Mapping[str, Value], format_value: Formatter
) -> Markup:
    """Draw a bar from 0 for each value, with its interval. A title with % makes it run to 100."""
    spans = {
        name: (value.low or 0, value.high or 0) if has_interval(value) else (value.mean,) * 2
        for name, value in values.items()
        if value
    }
    ends = [0, 100 if "%" in title else 0, *(end for span in spans.values() for end in span)]

    def piece(kind: str, *span: float) -> Markup:
        low, high = sorted((end - min(ends)) / (max(ends) - min(ends) or 1) for end in span)
        return tag(f"span.{kind}", style=f"left:{low:.1%};width:{high - low:.1%}")

    def bar(name: str, value: Value) -> Markup:
        pieces = value and [
            piece("fill", 0, value.mean),
            has_interval(value) and piece("interval", *spans[name]),
        ]
        return tag(
            "div.bar",
            tag("span.name", name),
            tag("span.value", with_interval(value, format_value)),
            tag("span.track", pieces, aria_hidden="true"),
        )

    axis = tag("div.axis", (tag("small", format_value(end)) for end in (min(ends), max(ends))))
    bars = (bar(*pair) for pair in values.items())
    return tag("figure.plot", tag("figcaption", title), draw_line(explanation), bars, axis)


def draw_heatmap(
    title: str,
    datasets: Sequence[str],
    cells: Sequence[Sequence[Measured | None]],
    format_value: Formatter,
    diverging: bool = False,
    detail: Callable[[str, str], Markup] | None = None,
    row_names: Sequence[str] = (),
) -> Markup:
    """Draw a matrix. Selecting a cell shows its interval, and `detail(train, test)`."""
    known = [cell.mean for row in cells for cell in row if cell] or [0]
    low, high = (0, max(map(abs, known))) if diverging else (min(known), max(known))

    def draw_cell(train: str, test: str, cell: Measured | None) -> Markup:
        mean = cell.mean if cell else None
        size = f", n = {cell.n:,}" if cell and cell.n else ""
        about = f"Trained on {train}, tested on {test}: {with_interval(cell, format_value)}{size}"
        depth = 0 if mean is None else abs(mean - low) / (high - low or 1)
        classes = ".home" if train == test else ""
        classes += ".below" if diverging and (mean or 0) < 0 else ""
        button = tag(
            f"button.cell{classes}",
            format_value(mean) + ("*" if diverging and side_of_zero(cell) else ""),
            style=f"--depth:{depth:.2f}",
            title=about,
            aria_label=about,
        )
        return tag("td", button, draw_later(tag("h3", about), detail and detail(train, test)))

    head = tag(
        "tr",
        tag("td", tag("div", "Tested on →"), tag("div", "Trained on ↓")),
        (tag("th", tag("span", name), scope="col") for name in datasets),
    )
    body = (
        tag(
            "tr",
            tag("th", name, scope="row"),
            (draw_cell(train, *pair) for pair in zip(datasets, row, strict=True)),
        )
        for train, name, row in zip(datasets, row_names or datasets, cells, strict=True)
    )
    table = tag("div.scroll", tag("table", tag("thead", head), tag("tbody", body)))
    size = f"--columns:{len(datasets)}"
    return tag("figure.plot.heatmap", tag("figcaption", title), table, style=size)


def draw_heatmaps(*heatmaps: Markup | None) -> Markup:
    """Draw heatmaps side by side, above the panel in which a selected cell opens."""
    return tag("div.heatmaps", tag("div.plots", heatmaps), tag("div.cell-view", aria_live="polite"))
