"""The Summarize tab's layout."""

import gradio as gr

from demo.summarize import candidates, side_by_side, whole_file
from demo.summarize.controls import Controls


def build() -> None:
    controls = Controls()
    side_by_side.build(controls)
    with gr.Accordion("16 candidates: what contrastive training changes", open=False):
        candidates.build(controls)
    with gr.Accordion("A whole file, with the models and settings above", open=False):
        whole_file.build(controls)
