"""The Attack tab's inputs, layout and events."""

import json
from dataclasses import replace
from typing import Any

import gradio as gr

from core.attack.options import AttackOptions
from core.attack.recipes import RECIPES
from core.data.records import read_records
from core.data.table import Table
from core.errors import InputError
from core.models.names import SHIPPED
from core.models.prompts import CLASSIFY
from core.report.attack_view import draw_attack, text_report
from core.report.attacks import attack_report
from core.report.document import command_line
from core.report.markup import draw_line
from core.runs.corrections import Corrections
from core.text.cleaning import require_text
from core.text.labels import parse_labels
from core.text.spans import Span
from demo import hosting
from demo.address import Choices
from demo.attack.jobs import FileAttack, SingleAttack
from demo.hosting import check_length
from demo.inputs import Values, attack_examples, fill_on, prompt_box, systems
from demo.jobs import connect_job
from demo.results import STORED, Result, ResultView, purpose, stored_example
from demo.uploads import UploadPanel

# The shipped victims that read one text. Of any other, only its user knows.
_SINGLE_TEXT = [
    *(example["victim"] for example in attack_examples() if "text_pair" not in example),
    *SHIPPED["summarizer"],
]
_PRESET_TITLES = {"paper": "As in the paper", "textfooler": "TextFooler"}
_KINDS, _DEFAULT_KINDS = RECIPES["everyday"].kinds, RECIPES["everyday"].default_kinds


def build() -> Choices:
    purpose(
        "Find small edits that keep a text's meaning but change a model's answer "
        "(after BERT-Attack, Li et al., 2020)."
    )
    example = stored_example("attack")
    controls = AttackControls(example["row"]["text"])
    _add_one_text(controls, example)
    with gr.Accordion("Attack a whole file, with the victim and settings above", open=False):
        _add_whole_file(controls)
    chosen = {"victim": controls.victim, "preset": controls.preset}
    return Choices(chosen, {"victim": hosting.VICTIMS})


class AttackControls:
    def __init__(self, text: str) -> None:
        with gr.Row(equal_height=False):
            with gr.Column(scale=3):
                self._add_texts(text)
            with gr.Column(scale=2):
                self._add_victim()
                self._add_limits()
                with gr.Row():
                    self.run = gr.Button("Attack", variant="primary", scale=2, elem_id="run-attack")
                    self.stop = gr.Button("Stop", scale=1, min_width=80, elem_id="stop-attack")
        boxes = [self.victim, self.text, self.text_pair, self.label, self.reference]
        for button, example in self.examples:
            values = [example["victim"], example["text"], example.get("text_pair", ""), "", ""]
            fill_on(button.click, dict(zip(boxes, values, strict=True)))
        show_pair = (
            "(name) => { document.getElementById('text-pair')?.classList.toggle("
            f"'unseen', {json.dumps(_SINGLE_TEXT)}.includes(name)); }}"
        )
        self.victim.change(None, self.victim, js=show_pair, api_visibility="private")
        self.text_boxes = boxes[1:]
        self.settings = {
            *(self.victim, self.preset, self.kinds, self.writer, self.protect, self.side),
            *(self.top_k, self.max_queries, self.time_limit, self.max_edits, self.seed),
            *(self.task, self.labels, self.prompt),
        }

    def victim_name(self, values: Values) -> str:
        if not (names := hosting.VICTIMS.allowed([values[self.victim]])):
            raise InputError("Choose a victim.")
        return names[0]

    def about_victim(self, values: Values) -> dict[str, Any]:
        """Return the task, labels and prompt that were typed, or {} for a shipped victim."""
        name, roles = self.victim_name(values), ("victim", "summarizer")
        check_length(values[self.labels])
        system, *others = systems([name], values[self.prompt], *roles)
        if others:
            raise InputError("An attack takes one prompt at a time.")
        if name in SHIPPED["victim"] or name in SHIPPED["summarizer"]:
            return {}
        labels = parse_labels(values[self.labels] or "")
        return {"task": values[self.task], "labels": labels, "prompt": system.prompt}

    def options(self, values: Values) -> AttackOptions:
        recipe, kinds = RECIPES.get(values[self.preset]), values[self.kinds] or []
        chooses = recipe is not None and recipe.kinds == _KINDS
        if chooses and not kinds:
            raise InputError("Choose at least one kind of edit.")
        return AttackOptions(
            preset=values[self.preset],
            kinds=kinds if chooses and set(kinds) != set(_DEFAULT_KINDS) else (),
            writer="".join(hosting.REWRITERS.allowed([values[self.writer]]))
            or AttackOptions.writer,
            side=values[self.side],
            protect=(values[self.protect] or "").split(","),
            top_k=int(values[self.top_k] or 0),
            max_queries=int(values[self.max_queries] or 0) or None,
            time_limit=values[self.time_limit] or None,
            max_edits=int(values[self.max_edits] or 0) or None,
            seed=int(values[self.seed] or 0),
        )

    def _add_texts(self, text: str) -> None:
        self.text = gr.Textbox(
            text,
            label="Text",
            placeholder="Type a sentence or paste an article, or pick an example.",
            lines=5,
            max_lines=9,
            autoscroll=False,
            elem_id="attack-text",
        )
        self.text_pair = gr.Textbox(
            label="Second text",
            placeholder="Only for pairs: the hypothesis.",
            max_lines=3,
            elem_id="text-pair",
            elem_classes="unseen",
        )
        with gr.Row(elem_classes="sources"):
            self.examples = [
                (gr.Button(f"{example['title']} example", size="sm", min_width=90), example)
                for example in attack_examples()
            ]

    def _add_victim(self) -> None:
        self.victim = gr.Dropdown(
            value=next(iter(SHIPPED["victim"])),
            label="Victim",
            elem_id="victim",
            **hosting.VICTIMS.dropdown("The model under attack."),
        )
        self.preset = gr.Radio(
            [(_PRESET_TITLES.get(name, name.title()), name) for name in RECIPES],
            value=AttackOptions.preset,
            label="Preset",
            info="Everyday makes the changes that real writers make, and guarded only swaps "
            "synonyms. The published attacks often change the meaning.",
        )

    def _add_limits(self) -> None:
        with gr.Accordion("Kinds of edit", open=False):
            self.kinds = gr.CheckboxGroup(
                _KINDS, value=_DEFAULT_KINDS, label="For everyday and random"
            )
            self.writer = gr.Dropdown(
                value=AttackOptions.writer,
                label="Writer of rewordings",
                elem_id="writer",
                **hosting.REWRITERS.dropdown(),
            )
        with gr.Accordion("For a chat model, an endpoint or a function", open=False):
            self.labels = gr.Textbox(label="Its classes", placeholder="negative, positive")
            self.task = gr.Radio(
                [
                    ("Classify if it has classes", "auto"),
                    ("Classify", "classify"),
                    ("Summarize", "summarize"),
                ],
                value="auto",
                label="Its task",
            )
            self.prompt = prompt_box(CLASSIFY, "attack-prompt", several=False)
        with gr.Accordion("Label, protected words, limits and seed", open=False):
            self.label = gr.Textbox(label="True label", placeholder="The victim's own answer")
            self.reference = gr.Textbox(label="Reference, for a summarizer", max_lines=4)
            self.protect = gr.Textbox(label="Words to leave alone", placeholder="one, another one")
            self.side = gr.Radio(
                [("The second text", "hypothesis"), ("The first", "premise")],
                value=AttackOptions.side,
                label="In a pair, change",
            )
            self.top_k = gr.Slider(1, 96, AttackOptions.top_k, step=1, label="Substitutes a word")
            with gr.Row():
                self.max_queries = gr.Number(0, label="Queries (0: any)", minimum=0, precision=0)
                self.time_limit = gr.Number(0, label="Seconds (0: any)", minimum=0)
            with gr.Row():
                self.max_edits = gr.Number(0, label="Edits (0: as preset)", minimum=0, precision=0)
                self.seed = gr.Number(0, label="Seed", minimum=0, precision=0)


def _add_one_text(controls: AttackControls, example: Values) -> None:
    row, importance = example["row"], {Span(*s): weight for *s, weight in example["importance"]}
    stored = Result(text_report(row, importance), [row], remark=STORED)
    results = ResultView("attack", "attack", stored)
    results.belongs_to(controls.text_boxes, controls.settings)
    reword = gr.Button("Try rewordings (slow)", size="sm", elem_id="reword")

    def start(values: Values) -> SingleAttack:
        text, text_pair, label, reference = (values[box] or "" for box in controls.text_boxes)
        check_length(text, text_pair, label, reference, values[controls.protect])
        require_text(text)
        victim = controls.victim_name(values)
        return SingleAttack(
            victim,
            controls.options(values),
            text,
            "" if victim in _SINGLE_TEXT else text_pair,
            label,
            reference,
            controls.about_victim(values),
        )

    def start_rewording(values: Values) -> SingleAttack:
        return start({**values, controls.preset: "everyday", controls.kinds: ["rewording"]})

    def progress(job: SingleAttack, waiting: str) -> dict[Any, Any]:
        if job.best is None:
            return results.busy(waiting or job.timed("Loading the models"))
        return results.show_only(
            draw_attack(job.row(), job.best.importance, job.timed(job.activity))
        )

    def finish(job: SingleAttack, _whole: bool) -> dict[Any, Any]:
        if job.best is None:
            return results.show_only(draw_line(job.problem, "note.error"))
        report = text_report(row := job.row(), job.best.importance)
        return results.show(Result(report, [row], made_from=job.made_from))

    for button, make_job in ((controls.run, start), (reword, start_rewording)):
        connect_job(
            [button.click],
            {*controls.text_boxes, *controls.settings},
            results.outputs,
            start=make_job,
            progress=progress,
            finish=finish,
            stop=controls.stop.click,
        )


def _add_whole_file(controls: AttackControls) -> None:
    panel = UploadPanel(
        "attack",
        "Texts, with or without labels: CSV, xlsx, JSONL, Parquet, or one a line",
        {"text": "Text", "text_pair": "Second text", "label": "Label", "id": "Id"},
        mapping="0=negative,1=positive",
    )
    panel.add_buttons("Attack the file")
    panel.add_results("attack-batch", "file-attacks")

    def start(values: Values, **upload: Any) -> FileAttack:
        return FileAttack(
            victim=controls.victim_name(values),
            options=controls.options(values),
            about_victim=controls.about_victim(values),
            **upload,
        )

    def result(job: FileAttack, corrections: Corrections) -> Result:
        found = job.result(corrections)
        flags = {**job.about_victim, "labels": ",".join(job.about_victim.get("labels", ()))}
        command = command_line(
            ["attack", job.file.name], job.options, victim=job.victim, **flags, **job.flags
        )
        return Result(replace(attack_report(found), command=command), found.rows, found.run)

    def describe(table: Table, reading: dict[str, Any], _values: Values) -> str:
        return read_records(
            table,
            required=("text",),
            optional=("label", "text_pair", "reference"),
            columns=reading["columns"],
            limit=reading["limit"],
        ).description

    panel.connect(start, result, controls.settings, describe)
