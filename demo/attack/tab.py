"""The Attack tab's layout."""

import gradio as gr

from demo.attack import one_text, whole_file
from demo.attack.controls import Controls


def build() -> None:
    controls = Controls()
    one_text.build(controls)
    with gr.Accordion("Attack a whole file, with the victim and settings above", open=False):
        whole_file.build(controls)
