"""A training run's curves, as line plots in inline SVG."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from core.report.document import Report
from core.report.markup import draw_line, tag

Curve = Sequence[tuple[float, float]]  # steps and their values

_WIDTH, _HEIGHT, _MARGIN = 300, 170, 75
_LINE = "fill:none;stroke:var(--accent);stroke-linecap:round;stroke-linejoin:round"


def curves_report(curves: Mapping[str, Curve]) -> Report:
    plots = (_draw_curve(title, curve) for title, curve in curves.items() if curve)
    return Report("Training curves", tag("div.plots", plots))


def _draw_curve(title: str, curve: Curve) -> Markup:
    steps, values = zip(*curve, strict=True)
    first, last, low, high = steps[0], steps[-1], min(values), max(values)
    points = [
        f"{_WIDTH * (step - first) / (last - first or 1):.1f},"
        f"{_HEIGHT * (high - value) / (high - low or 1):.1f}"
        for step, value in (curve[0], *curve)  # so that a single step shows as a dot
    ]
    plot = tag(
        "svg",
        tag("path", d=f"M0,0V{_HEIGHT}H{_WIDTH}", style="fill:none;stroke:var(--line)"),
        tag(
            "polyline",
            points=" ".join(points),
            style=_LINE,
            stroke_width=1.5 if len(curve) > 1 else 8,
        ),
        tag("text", f"{high:.3g}", x=-5, y=4),
        tag("text", f"{low:.3g}", x=-5, y=_HEIGHT + 4) if low < high else None,
        viewBox=f"{-_MARGIN} -8 {_WIDTH + _MARGIN + 5} {_HEIGHT + 16}",
        style="fill:var(--quiet);font-size:15px;text-anchor:end",
    )
    span = draw_line(f"Steps {first:,} to {last:,}. The last value is {values[-1]:.4g}.")
    return tag("figure.plot", tag("figcaption", title), plot, span)
