"""A study as Plotly figures. Plotly reads tags in its labels, so all names are escaped."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from plotly import graph_objects
from plotly.subplots import make_subplots

from core.cross_dataset.matrix import Measured
from core.cross_dataset.study import RANKINGS, Study
from core.metrics import bias
from core.metrics.intervals import Estimate
from demo.cross_dataset.view import (
    RANKING_TITLES,
    Formatter,
    View,
    format_percent,
    formatter,
    with_interval,
)
from demo.labels import measure_title

# Okabe and Ito's colours, and ColorBrewer's scales, which people with colour blindness can read.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
_GREY = "#a0a7b1"
_LAYOUT = {"template": "plotly_white", "margin": {"t": 50, "b": 40, "l": 20, "r": 20}}

Figure = Any


def heatmap(
    title: str,
    datasets: Sequence[str],
    cells: Sequence[Sequence[Measured | None]],
    format_value: Formatter,
    diverging: bool = False,
) -> Figure:
    names = list(map(_plain, datasets))
    means = [[cell.mean if cell else None for cell in row] for row in cells]
    known = [mean for row in means for mean in row if mean is not None] or [0]
    reach = max(map(abs, known)) or 1
    low, high = (-reach, reach) if diverging else (min(known), max(known))
    hovers = [
        [
            f"Trained on {train}, tested on {test}<br>{_hover(cell, format_value)}"
            for test, cell in zip(names, row, strict=True)
        ]
        for train, row in zip(names, cells, strict=True)
    ]

    def is_dark(mean: float) -> bool:
        return (abs(mean) / reach if diverging else (mean - low) / (high - low or 1)) > 0.6

    def label(row: int, column: int, cell: Measured | None) -> dict[str, Any]:
        mean = cell.mean if cell else None
        text = format_value(mean) + ("*" if diverging and _excludes_zero(cell) else "")
        return {
            "x": column,
            "y": row,
            "text": f"<b>{text}</b>" if row == column else text,
            "showarrow": False,
            "font": {"color": "white" if cell and is_dark(cell.mean) else "black", "size": 13},
        }

    trace = graph_objects.Heatmap(
        z=means, zmin=low, zmax=high if high > low else low + 1, xgap=2, ygap=2,
        colorscale="RdBu" if diverging else "Blues", colorbar={"thickness": 12},
        hovertext=hovers, hoverinfo="text", hoverongaps=True,
    )  # fmt: skip
    axis = {**_ticks(names), "showgrid": False, "zeroline": False, "automargin": True}
    span = [-0.5, len(names) - 0.5]
    layout = {
        "title": {"text": _plain(title), "font": {"size": 15}},
        "height": max(380, 36 * len(names) + 140),
        "xaxis": {**axis, "title": "Tested on", "range": span},
        "yaxis": {**axis, "title": "Trained on", "range": span[::-1]},
        "annotations": [
            label(r, c, cell) for r, row in enumerate(cells) for c, cell in enumerate(row)
        ],
    }
    return graph_objects.Figure(trace, {**_LAYOUT, **layout})


def standings(view: View) -> Figure:
    study = view.study
    matrices = {system: study.matrix(system, view.measure) for system in study.systems}
    colours = [_colour(study, system) for system in matrices]
    panels = {
        RANKING_TITLES[by]: ([getattr(m, by) for m in matrices.values()], formatter(view, by))
        for by in ("stiffness", "stableness")
    }
    return bar_panels(list(map(view.name, matrices)), panels, colours)


def profiles(study: Study) -> Figure | None:
    found = [study.profile(name) for name in study.datasets]
    panels = {
        measure_title(measure): ([profile.get(measure) for profile in found], format_percent)
        for measure in bias.MEASURES
        if any(measure in profile for profile in found)
    }
    if not panels:
        return None
    title = {"text": "The bias of each data set's references", "font": {"size": 15}}
    figure = bar_panels(study.datasets, panels, [_COLOURS[4]] * len(found))
    return figure.update_layout(title=title, margin_t=80)


def bar_panels(
    names: Sequence[str],
    panels: Mapping[str, tuple[Sequence[Measured | Estimate | None], Formatter]],
    colours: Sequence[str],
) -> Figure:
    """A panel for each title, with a bar for each name."""
    figure = make_subplots(1, len(panels), shared_yaxes=True, subplot_titles=list(panels))
    for column, (estimates, format_value) in enumerate(panels.values(), 1):
        values = [
            Measured(value.mean, value.low, value.high, value.n) if value else None
            for value in estimates
        ]
        above, below = zip(*map(_reaches, values), strict=True)
        bar = graph_objects.Bar(
            x=[value.mean if value else 0 for value in values], orientation="h",
            marker_color=list(colours),
            error_x={"array": above, "arrayminus": below, "thickness": 1, "color": "#333"},
            text=["" if value else "n/a" for value in values], textposition="outside",
            hovertext=[_hover(value, format_value) for value in values], hoverinfo="text",
        )  # fmt: skip
        figure.add_trace(bar, 1, column)
    figure.update_yaxes(**_ticks(list(map(_plain, names))), autorange="reversed", automargin=True)
    figure.update_annotations(font_size=14)
    return figure.update_layout(**_LAYOUT, height=max(300, 32 * len(names) + 110), showlegend=False)


def ranking_shift(view: View) -> Figure:
    ranks = view.study.rankings(view.measure)
    lines = [
        graph_objects.Scatter(
            x=[RANKING_TITLES[by].removesuffix(" %") for by in RANKINGS],
            y=[ranks[by].get(system) for by in RANKINGS],
            name=_plain(system), mode="lines+markers", marker_size=11,
            line={"color": _colour(view.study, system), "width": 3},
        )
        for system in ranks["in_dataset"]
    ]  # fmt: skip
    layout = {
        "title": {"text": "How the ranking shifts", "font": {"size": 15}},
        "yaxis": {"autorange": "reversed", "dtick": 1, "title": "Rank", "automargin": True},
        "height": max(300, 32 * len(view.study.systems) + 110),
        "showlegend": True,
    }
    return graph_objects.Figure(lines, {**_LAYOUT, **layout})


def as_page(figures: Sequence[Figure]) -> str:
    """One HTML file that needs no network."""
    parts = (f.to_html(full_html=False, include_plotlyjs=n == 0) for n, f in enumerate(figures))
    return f'<!doctype html><meta charset="utf-8"><title>Cross-dataset</title>{"".join(parts)}'


def _hover(value: Measured | None, format_value: Formatter) -> str:
    size = f", n = {value.n:,}" if value and value.n else ""
    return with_interval(value, format_value) + size


def _excludes_zero(value: Measured | None) -> bool:
    return value is not None and value.low is not None and (value.low > 0 or (value.high or 0) < 0)


def _reaches(value: Measured | None) -> tuple[float | None, float | None]:
    if value is None or value.low is None or value.high is None:
        return None, None
    return value.high - value.mean, value.mean - value.low


def _colour(study: Study, system: str) -> str:
    return (
        _GREY if system in study.ceilings else _COLOURS[study.systems.index(system) % len(_COLOURS)]
    )


def _ticks(names: Sequence[str]) -> dict[str, Any]:
    """By position, or Plotly would take "007" for a number."""
    return {"tickvals": list(range(len(names))), "ticktext": list(names)}


def _plain(text: str) -> str:
    return escape(text, quote=False)
