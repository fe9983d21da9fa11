"""The controls and figures of one study."""

from typing import Any

import gradio as gr

import core
from demo.cross_dataset import figures
from demo.cross_dataset.view import View, cell_table, profile_table, standings_table
from demo.inputs import Values
from demo.labels import measure_title
from demo.markup import draw_line, draw_table

_PLOTS = ("matrix", "difference", "standings", "ranking", "profiles")
_GUIDE = (
    "Bold cells are in-dataset. Stiffness is the mean of all cells; stableness is their mean as "
    "percentages of each column's bold cell. * marks a difference whose 95% interval leaves out 0. "
    "Intervals are over test documents, not over training runs."
)


class Explorer:
    """It is built with its first view in place, so the tab opens with nothing to wait for."""

    def __init__(self, study: core.Study) -> None:
        first, choices = first_view(study), _choices(study)
        drawn, texts = draw_figures(first), _draw_texts(first)
        with gr.Row():
            self.controls = {
                "measure": gr.Dropdown(label="Measure", elem_id="measure", **choices["measure"]),
                "system": gr.Dropdown(label="System", elem_id="system", **choices["system"]),
                "against": gr.Dropdown(label="Minus", elem_id="against", **choices["against"]),
                "scale": gr.Radio(["Raw", "Normalised"], label="Scale", **choices["scale"]),
            }
        self.controls["datasets"] = gr.CheckboxGroup(label="Data sets", **choices["datasets"])
        self.plots: dict[str, gr.Plot] = {}
        self.texts: dict[str, gr.HTML] = {}

        def plots(*names: str) -> None:
            with gr.Row():
                for name in names:
                    self.plots[name] = gr.Plot(
                        drawn[name], show_label=False, visible=drawn[name] is not None,
                        min_width=360, elem_id=f"plot-{name}",
                    )  # fmt: skip

        def text(name: str) -> None:
            self.texts[name] = gr.HTML(
                texts[name], padding=False, apply_default_css=False, elem_id=f"study-{name}"
            )

        plots("matrix", "difference")
        text("notes")
        plots("standings", "ranking")
        plots("profiles")
        with gr.Accordion("The same as tables, with intervals", open=False):
            text("tables")

    @property
    def outputs(self) -> list[Any]:
        return [*self.plots.values(), *self.texts.values()]

    def view(self, study: core.Study, values: Values) -> View:
        chosen = {name: values[control] for name, control in self.controls.items()}
        datasets = [name for name in study.datasets if name in (chosen["datasets"] or ())]
        normalised = chosen["scale"] == "Normalised"
        return View(
            study.only(datasets), chosen["measure"], chosen["system"], chosen["against"], normalised
        )

    def show(self, view: View) -> dict[Any, Any]:
        drawn, texts = draw_figures(view), _draw_texts(view)
        return {
            **{self.plots[n]: gr.update(value=f, visible=f is not None) for n, f in drawn.items()},
            **{self.texts[name]: html for name, html in texts.items()},
        }

    def open(self, study: core.Study) -> dict[Any, Any]:
        controls = {
            self.controls[name]: gr.update(**arguments)
            for name, arguments in _choices(study).items()
        }
        return {**controls, **self.show(first_view(study))}


def first_view(study: core.Study) -> View:
    """The last two systems that have all their cells, which in our study build on each other."""
    measure = study.measures[0]
    ranked = [system for system in study.systems if system not in study.ceilings]
    whole = [system for system in ranked if study.matrix(system, measure).stiffness]
    system, *rest = (whole or list(study.systems))[::-1]
    return View(study, measure, system, rest[0] if rest else "")


def draw_figures(view: View) -> dict[str, Any]:
    datasets, difference = view.study.datasets, view.difference
    drawn = [
        figures.heatmap(view.title, datasets, view.matrix.cells, view.format),
        difference
        and figures.heatmap(view.difference_title, datasets, difference.cells, view.format, True),
        figures.standings(view),
        figures.ranking_shift(view),
        figures.profiles(view.study),
    ]
    return dict(zip(_PLOTS, drawn, strict=True))


def _draw_texts(view: View) -> dict[str, str]:
    matrices = {view.title: view.matrix, view.difference_title: view.difference}
    tables = [
        draw_line(title, "verdict") + draw_table(*cell_table(matrix, view.format))
        for title, matrix in matrices.items()
        if matrix
    ]
    tables += [
        draw_table(*table)
        for table in (standings_table(view), profile_table(view.study))
        if table[1]
    ]
    notes = [draw_line(note, "note") for note in view.study.notes]
    return {"notes": "".join([draw_line(_GUIDE), *notes]), "tables": "".join(tables)}


def _choices(study: core.Study) -> dict[str, dict[str, Any]]:
    first, systems = first_view(study), [(name, name) for name in study.systems]
    return {
        "measure": {
            "choices": [(measure_title(m), m) for m in study.measures],
            "value": first.measure,
        },
        "system": {"choices": systems, "value": first.system},
        "against": {"choices": [("Nothing", ""), *systems], "value": first.against},
        "scale": {"value": "Raw"},
        "datasets": {"choices": list(study.datasets), "value": list(study.datasets)},
    }
