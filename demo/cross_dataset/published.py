"""CDEvalSumm's Table 4, as it was published."""

import json

import gradio as gr
from markupsafe import Markup

from core.cross_dataset.matrix import Measured
from core.report.document import read_asset
from core.report.markup import draw_line, draw_table
from core.report.plots import draw_heatmap, draw_heatmaps
from core.report.study_view import format_percent
from demo.jobs import QUICK_EVENT
from demo.results import html_view, in_page


def add_published() -> None:
    table = json.loads(read_asset("results/cross_dataset_published.json"))
    pairs = {f"{entry['first']} minus {entry['second']}": entry for entry in table["differences"]}

    def draw(pair: str) -> Markup:
        heatmaps = (
            draw_heatmap(
                f"Published: {pair}, {scale}",
                table["datasets"],
                [list(map(Measured, row)) for row in pairs[pair][key]],
                format_percent,
                diverging=True,
            )
            for key, scale in (("raw", "ROUGE-1"), ("normalised", "normalised"))
        )
        return draw_heatmaps(*heatmaps)

    credit = f"Published in {table['source']}, on whole data sets and without intervals."
    html_view(draw_line(f"{credit} Our few-shot figures cannot be set beside these."))
    chosen = gr.Dropdown(list(pairs), label="Pair of systems")
    view = html_view(draw(next(iter(pairs))), elem_id="published")
    lines = (
        [name, *(f"{v:.2f}" for v in entry.values())] for name, entry in table["systems"].items()
    )
    html_view(draw_table(("Published system", "Stiffness in ROUGE-1", "Stableness %"), lines))
    chosen.input(lambda pair: in_page(draw(pair)), chosen, view, **QUICK_EVENT)
