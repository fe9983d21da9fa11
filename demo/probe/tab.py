"""The Probe tab's inputs, layout and events."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import gradio as gr

import core
from core.data.table import Table
from core.errors import InputError
from core.models.names import SHIPPED
from core.models.prompts import ASPECT
from core.probe.aspects import POLARITIES
from core.probe.files import probe_rows
from core.probe.generation import corrected_aspects, reworded
from core.probe.probes import MOST_ADDED, STRATEGIES, ProbeOptions
from core.probe.reading import read_targets
from core.probe.report import build_report, corrected_probe
from core.probe.topics import DOMAINS
from core.report.document import Report
from core.report.markup import NOTHING, draw_line
from core.report.probes import STRATEGY_NAMES, Verdicts, probe_report, strategy_title, unit_report
from core.runs.corrections import Corrections
from core.runs.rows import ResultRow
from demo import hosting
from demo.address import Choices
from demo.hosting import check_length
from demo.inputs import Values, fill_on, probe_examples, prompt_box, systems
from demo.jobs import connect_job
from demo.probe.jobs import FileProbing, Probing, stored_probing
from demo.probe.leaderboard import draw_leaderboard
from demo.results import STORED, Result, ResultView, html_view, purpose, stored_example
from demo.uploads import UploadPanel

# From the boxes and the unit on show, to what is to be probed: the rest of a Probing's fields.
Step = Callable[[Values, Probing | None], dict[str, Any]]

_MODELS = (
    "robust was trained on probes too, and plain only on ordinary reviews. sentence-only is never "
    "told the target, so it shows what guessing from the mood earns."
)


def build() -> Choices:
    purpose(
        "See whether a sentiment model judges the aspect that it is asked about, or only follows "
        "the mood of the whole sentence (ARTS, Xing et al., 2020)."
    )
    example = stored_example("probe")
    controls = ProbeControls(example["rows"][0]["sentence"])
    _add_one_sentence(controls, example)
    with gr.Accordion("Probe a whole file, with the first model above", open=False):
        _add_whole_file(controls)
    with gr.Accordion("Leaderboard on the ARTS test sets", open=False):
        html_view(draw_leaderboard(), elem_id="leaderboard")
    chosen = {"models": controls.models, "combined": controls.combined, "domain": controls.domain}
    return Choices(chosen, {"models": hosting.ASPECT_MODELS})


class ProbeControls:
    def __init__(self, sentence: str) -> None:
        with gr.Row(equal_height=False):
            with gr.Column(scale=3):
                self._add_sentence(sentence)
            with gr.Column(scale=2):
                self._add_models()

    def add_corrections(self) -> None:
        """Add the panels that correct the target and edit the probes."""
        with gr.Accordion("Correct the target", open=False):
            with gr.Row():
                self.term = gr.Textbox(label="Term")
                self.start = gr.Number(None, label="It starts at", precision=0, minimum=0)
                self.polarity = gr.Dropdown(POLARITIES, value=None, label="Its polarity")
                self.opinions = gr.Textbox(label="Its opinions", placeholder="one, another one")
            self.correct = gr.Button("Make the probes again", size="sm")
        self.probes = {}
        with gr.Accordion("Edit the probes", open=False, elem_id="probe-edits"):
            for strategy in STRATEGIES[1:]:
                title, short = strategy_title(strategy), STRATEGY_NAMES[strategy][0]
                with gr.Row():
                    box = gr.Textbox(
                        label=title, placeholder="None. Write one.", scale=4, min_width=300
                    )
                    expected = gr.Dropdown(POLARITIES, value=None, label=f"Expected of {short}")
                self.probes[strategy] = box, expected
            self.rescore = gr.Button("Score these probes", size="sm")

    @property
    def fields(self) -> list[Any]:
        boxes = [box for pair in self.probes.values() for box in pair]
        return [self.target, self.term, self.start, self.polarity, self.opinions, *boxes]

    @property
    def settings(self) -> set[Any]:
        variations = (self.added, self.combined, self.seed, self.domain, self.topics, self.check)
        return {self.models, self.prompt, self.writer, *variations}

    def model_names(self, values: Values) -> list[str]:
        if not (names := hosting.ASPECT_MODELS.allowed(values[self.models], hosting.MOST_MODELS)):
            raise InputError("Choose a model.")
        return names

    def options(self, values: Values) -> ProbeOptions:
        writer = "".join(hosting.PROBE_WRITERS.allowed([values[self.writer]]))
        return ProbeOptions(
            added_aspects=int(values[self.added] or 0) or None,
            combined=bool(values[self.combined]),
            seed=int(values[self.seed] or 0),
            domain=values[self.domain] or "auto",
            writer=None if writer in ("", hosting.RULES) else writer,
            topics=values[self.topics] or None,
            check=bool(values[self.check]),
        )

    def filled(self, unit: Probing) -> dict[Any, Any]:
        """Return the updates that put a job's aspects, target and probes in the boxes."""
        aspects, probes = unit.aspects, unit.probes.probes
        sentence, target = probes[0].sentence, probes[0].target
        choices = [(f"{a.span.of(sentence)} ({a.polarity})", str(a.start)) for a in aspects]
        updates = {
            self.target: gr.update(choices=choices, value=str(target.start), visible=True),
            self.term: probes[0].term,
            self.start: target.start,
            self.polarity: target.polarity,
            self.opinions: ", ".join(span.of(sentence) for span in target.opinion_spans),
        }
        made = {probe.strategy: probe for probe in probes}
        for strategy, (box, expected) in self.probes.items():
            updates[box] = made[strategy].sentence if strategy in made else ""
            updates[expected] = made.get(strategy, probes[0]).target.polarity
        return updates

    def _add_sentence(self, sentence: str) -> None:
        self.sentence = gr.Textbox(
            sentence,
            label="Sentence",
            placeholder="Type a sentence from a review, or pick an example.",
            elem_id="probe-sentence",
        )
        with gr.Row(elem_classes="sources"):
            self.examples = [
                (gr.Button(f"{example['title']} example", size="sm", min_width=90), example["text"])
                for example in probe_examples()
            ]
        self.target = gr.Radio(
            [],
            label="Target",
            info="The aspect that the models are asked about.",
            visible=False,
            elem_id="probe-target",
        )

    def _add_models(self) -> None:
        self.models = gr.Dropdown(
            value=list(SHIPPED["aspect"]),
            multiselect=True,
            max_choices=hosting.MOST_MODELS,
            label="Aspect models",
            elem_id="aspect-models",
            **hosting.ASPECT_MODELS.dropdown(_MODELS),
        )
        with gr.Accordion("Prompt, for chat models", open=False):
            self.prompt = prompt_box(ASPECT, "aspect-prompt")
        with gr.Accordion("Variations", open=False):
            self.added = gr.Slider(0, MOST_ADDED, 0, step=1, label="Aspects to add (0: 1 to 3)")
            self.combined = gr.Checkbox(label="Also combine the three strategies")
            self.domain = gr.Dropdown(
                [("Guess it for each sentence", "auto"), *((d.title(), d) for d in DOMAINS)],
                value="auto",
                label="Domain of the added aspects",
            )
            self.writer = gr.Dropdown(
                value=hosting.RULES,
                label="Writer of the probes",
                elem_id="probe-writer",
                **hosting.PROBE_WRITERS.dropdown(),
            )
            self.topics = gr.File(
                label="Your own topics: a table of term, positive and negative clause",
                height=130,
                elem_id="probe-topics",
            )
            self.check = gr.Checkbox(True, label="Keep only reversals that pass the checks")
            self.seed = gr.Number(0, label="Seed", minimum=0, precision=0)
        self.run = gr.Button("Probe", variant="primary")


def _unit_result(rows: Sequence[ResultRow], verdicts: Verdicts) -> Result:
    answers = {f"prediction of {m}": v for m, v in verdicts.items() if not isinstance(v, str)}
    judged = [{**row, **{k: v[n] for k, v in answers.items()}} for n, row in enumerate(rows)]
    return Result(unit_report(rows, verdicts), judged)


def _add_one_sentence(controls: ProbeControls, example: Values) -> None:
    stored = _unit_result(example["rows"], example["verdicts"])
    results = ResultView("probes", "probes", replace(stored, remark=STORED))
    results.belongs_to([controls.sentence], controls.settings, ["probe-target", "probe-edits"])
    controls.add_corrections()
    latest = gr.State(stored_unit := stored_probing(example["rows"], example["verdicts"]))
    for box, value in controls.filled(stored_unit).items():
        if box is not controls.target:  # The stored rows do not have the sentence's other aspects.
            box.value = value

    def find(values: Values, _unit: Probing | None) -> dict[str, Any]:
        return {"sentence": values[controls.sentence] or ""}

    def pick(values: Values, unit: Probing | None) -> dict[str, Any]:
        unit = _require(unit)
        chosen = (a for a in unit.aspects if str(a.start) == values[controls.target])
        target = next(chosen, unit.original.target)
        others = [aspect for aspect in unit.aspects if aspect != target]
        return {"sentence": unit.original.sentence, "target": target, "others": others}

    def correct(values: Values, unit: Probing | None) -> dict[str, Any]:
        sentence = values[controls.sentence] or ""
        known = unit.aspects if unit and unit.original.sentence == sentence else []
        term = (values[controls.term] or "").strip()
        boxes = controls.start, controls.polarity, controls.opinions
        start, polarity, opinions = (values[box] for box in boxes)
        if unit and (sentence, term) != (unit.original.sentence, unit.original.term):
            # What is left in the boxes from the old target does not hold for the new one.
            old = controls.filled(unit)
            start, polarity, opinions = (None if values[b] == old[b] else values[b] for b in boxes)
        target, others = corrected_aspects(sentence, known, term, start, polarity, opinions or "")
        return {"sentence": sentence, "target": target, "others": others}

    def rewrite(values: Values, unit: Probing | None) -> dict[str, Any]:
        unit = _require(unit)
        made, probes = {probe.strategy: probe for probe in unit.probes.probes}, [unit.original]
        for strategy, boxes in controls.probes.items():
            sentence, polarity = (values[box] or "" for box in boxes)
            old = made.get(strategy, unit.original)
            if strategy in made and (sentence, polarity) == (old.sentence, old.target.polarity):
                probes.append(old)
            elif sentence.strip():
                probes.append(
                    reworded(unit.original, strategy, sentence, polarity, old.target.start)
                )
        written = replace(unit.probes, probes=tuple(probes), skipped={})
        return {"sentence": unit.original.sentence, "made": written}

    def start(step: Step, values: Values) -> Probing | None:
        unit = values[latest]
        if step is pick and unit and values[controls.target] == str(unit.original.target.start):
            return None  # filling the boxes again would undo what was typed since
        check_length(*(value for value in values.values() if isinstance(value, str)))
        job = Probing(controls.model_names(values), controls.options(values), **step(values, unit))
        job.prompts = values[controls.prompt] or ""
        job.replaces = unit if unit and unit.sentence == job.sentence else None
        return job

    def shown(unit: Probing) -> dict[Any, Any]:
        rows = probe_rows("1", unit.probes, "tagger or user")
        return results.show(replace(_unit_result(rows, unit.verdicts), made_from=unit.made_from))

    def finish(unit: Probing, whole: bool) -> dict[Any, Any]:
        if whole:
            unit.replaces = None
            return {latest: unit, **shown(unit), **controls.filled(unit)}
        if unit.replaces:  # after an error, the boxes stay as they were typed
            return shown(unit.replaces)
        problem = results.show_only(draw_line(unit.problem, "note.error"))
        return {latest: None, **problem, controls.target: gr.update(choices=[], value=None)}

    inputs = {controls.sentence, latest, *controls.settings, *controls.fields}
    outputs = [*results.outputs, latest, *controls.fields]
    chosen = [
        fill_on(button.click, {controls.sentence: text}).then for button, text in controls.examples
    ]
    triggers: Mapping[Step, Sequence[Any]] = {
        find: [controls.run.click, controls.sentence.submit, *chosen],
        pick: [controls.target.input],
        correct: [controls.correct.click],
        rewrite: [controls.rescore.click],
    }
    for step, events in triggers.items():
        connect_job(
            events,
            inputs,
            outputs,
            start=partial(start, step),
            finish=finish,
            progress=lambda job, waiting: results.busy(waiting or job.timed("Probing")),
        )


def _require(unit: Probing | None) -> Probing:
    if unit is None:
        raise core.InputError("Probe a sentence first.")
    return unit


def _add_whole_file(controls: ProbeControls) -> None:
    panel = UploadPanel(
        "probe",
        "Sentences, with or without aspects: a table, or a file of SemEval, ARTS, PyABSA or ASTE",
        {role: role.title() for role in ("sentence", "term", "polarity", "id")},
        mapping="0=neg,1=neu,2=pos",
    )
    with panel.preview.column_row:
        predictions = panel.preview.menu("Column of predictions", blank="None: run the model")
    panel.add_buttons("Probe the file")
    panel.add_results("probe-batch", "probe-set")

    def start(values: Values, **upload: Any) -> FileProbing:
        column = values[predictions]
        judge: dict[str, Any] = {"predictions": column}
        if not column:
            first, *_ = systems(controls.model_names(values)[:1], values[controls.prompt], "aspect")
            judge = {"model": first.model, "prompt": first.prompt}
        return FileProbing(options=controls.options(values), judge=judge, **upload)

    def result(job: FileProbing, corrections: Corrections) -> Result:
        if not job.report:
            unfinished = Report("An unfinished run", NOTHING, notes=job.ended_early())
            return Result(unfinished, list(job.rows))
        rows, run = [corrected_probe(row, corrections) for row in job.rows], job.report.run
        probed = [row for row in rows if str(row["source_id"]) not in job.unprobed]
        basis = replace(run.basis, size=len(probed))
        if not (scored := build_report(probed, run.seed, run.cut_units, basis)):
            raise core.InputError("Every original is rejected, so nothing is left to score.")
        report = probe_report(scored)
        findings = [*job.unprobed_finding(), *report.findings]
        report = replace(report, findings=findings, command=job.command())
        return Result(report, rows, replace(run, rows={"": rows}))

    def describe(table: Table, reading: dict[str, Any], values: Values) -> str:
        named = [values[predictions]] if values[predictions] else []
        return read_targets(table, needs_place=not named, also_used=named, **reading).description

    panel.connect(start, result, {*controls.settings}, describe)
