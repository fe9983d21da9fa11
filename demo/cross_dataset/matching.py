"""The controls that ask which of a user's data sets and measures are ours, and on what scale."""

from dataclasses import dataclass, field
from typing import Any

import gradio as gr

import core
from core.cross_dataset.beside import MeasureMatch, beside, guess_measure, has_scale_choice
from core.metrics.measures import measure_title
from demo.inputs import Values

_NONE = ("None of them", "")
_SCALES = {"Fractions: 0.4 means 40": True, "Points out of 100": False}


@dataclass
class UserStudy:
    """A study that a visitor uploaded or ran, with their answers on how it matches ours."""

    name: str
    study: core.Study
    ours: core.Study
    datasets: dict[str, str]  # their name for each of ours
    is_upload: bool = False
    arguments: dict[str, Any] | None = None  # of the command that reads the same, if one does
    matches: dict[str, MeasureMatch] = field(default_factory=dict)  # by their measure

    def match(self, measure: str) -> MeasureMatch:
        return self.matches.get(measure) or guess_measure(self.ours, self.study, measure)

    def beside_ours(self, measure: str) -> core.Study:
        return beside(self.ours, self.study, measure, self.match(measure), self.datasets)


class MatchingControls:
    def __init__(self, ours: core.Study) -> None:
        with gr.Row():
            self._datasets = {
                name: gr.Dropdown([_NONE], value="", label=f"Your name for {name}", min_width=150)
                for name in ours.datasets
            }
        with gr.Row():
            measures = [_NONE, *((measure_title(name), name) for name in ours.measures)]
            self._measure = gr.Dropdown(measures, value="", label="Our name for your measure")
            self._scale = gr.Radio(
                list(_SCALES), label="Your scores from 0 to 1 are", elem_id="study-scale"
            )
        self.boxes = [*self._datasets.values(), self._measure, self._scale]

    def store(self, values: Values, user: UserStudy, measure: str) -> None:
        """Keep the controls' values in `user`, as the answers for the measure on show."""
        given = {name: values[menu] for name, menu in self._datasets.items()}
        user.datasets = {
            k: name if name in user.study.datasets else "" for k, name in given.items()
        }
        name = values[self._measure] if values[self._measure] in user.ours.measures else ""
        user.matches[measure] = MeasureMatch(name, _SCALES.get(values[self._scale]))

    def filled(self, user: UserStudy, measure: str) -> dict[Any, Any]:
        """Return the updates that show the answers, or our guesses, for one measure."""
        match, choices = user.match(measure), [_NONE, *user.study.datasets]
        scale = next((title for title, v in _SCALES.items() if v is match.are_fractions), None)
        is_asked = has_scale_choice(user.study, measure, match)
        return {
            **{
                menu: gr.update(choices=choices, value=user.datasets[name])
                for name, menu in self._datasets.items()
            },
            self._measure: gr.update(value=match.ours, label=f"Our name for “{measure}”"),
            self._scale: gr.update(value=scale, interactive=is_asked),
        }
