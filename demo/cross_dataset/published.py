"""CDEvalSumm's Table 4 as it was published, beside the same differences in our study."""

import gradio as gr
from markupsafe import Markup

from core.cross_dataset.matrix import Measured
from core.cross_dataset.study import Study
from core.report.markup import draw_line, draw_table, join
from core.report.plots import draw_heatmap, draw_heatmaps
from core.report.published_study import pairs, published_table
from core.report.study_view import format_percent
from demo.jobs import QUICK_EVENT
from demo.results import html_view, in_page


def add_published(study: Study) -> None:
    table, ours = published_table(), dict(pairs(study))
    entries = table["differences"]

    def side_by_side(pair: str, key: str, scale: str) -> Markup:
        cells = [list(map(Measured, row)) for row in entries[pair][key]]
        published = draw_heatmap(
            f"Published: {pair}, {scale}", table["datasets"], cells, format_percent, diverging=True
        )
        if not (view := ours.get(pair)):
            return draw_heatmaps(published)
        gaps = view.study.difference(view.system, view.against or "", normalised=key != "raw")
        measured = draw_heatmap(
            f"Ours: {view.system} minus {view.against}, {scale}",
            gaps.datasets,
            gaps.cells,
            format_percent,
            diverging=True,
            row_names=view.row_names(of_difference=True),
        )
        return draw_heatmaps(published, measured)

    def draw(pair: str) -> Markup:
        scales = ("raw", "ROUGE-1"), ("normalised", "normalised")
        return join(*(side_by_side(pair, *scale) for scale in scales))

    credit = f"Published in {table['source']}, on whole data sets and without intervals."
    html_view(draw_line(f"{credit} Ours learn from far less, so compare signs and not sizes."))
    chosen = gr.Dropdown(list(entries), label="Pair of systems")
    shown = html_view(draw(next(iter(entries))), elem_id="published")
    lines = (
        [name, *(f"{v:.2f}" for v in entry.values())] for name, entry in table["systems"].items()
    )
    html_view(draw_table(("Published system", "Stiffness in ROUGE-1", "Stableness %"), lines))
    chosen.input(lambda pair: in_page(draw(pair)), chosen, shown, **QUICK_EVENT)
