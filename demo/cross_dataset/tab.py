"""The Cross-dataset tab's layout and events."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import parse_qs

import gradio as gr

import core
from core.cross_dataset.beside import OURS, guess_datasets
from core.cross_dataset.layout import HEADER_NAMES, TableLayout
from core.cross_dataset.loading import MARK
from core.data.table import Table
from core.metrics.measures import measure_title
from core.report.document import command_line
from core.report.markup import draw_busy, draw_line
from core.report.studies import study_report
from core.report.study_view import FAILED, View, first_view
from demo.address import PRIVATE_VIEW, Choices
from demo.cross_dataset import jobs
from demo.cross_dataset.matching import MatchingControls, UserStudy
from demo.cross_dataset.published import add_published
from demo.inputs import Values
from demo.jobs import QUICK_EVENT, Job, connect_job, in_page_words
from demo.previews import Preview
from demo.results import Result, ResultView, html_view, in_page, purpose
from demo.visits import VISITS, Visit

_ROLES = ("system", "train", "test", "prediction", "reference")
_STORED = "This is our study, stored from a real run."
_SCALE = "Normalised gives each cell as a share of the score at home on its test set."
_FAILED = (
    "Their summaries fit another document's reference almost as well as their own, so their "
    "scores are not findings."
)
_SYSTEMS = (
    "One a line. For each training set of a system: its name, that data set's file without the "
    "suffix, and the model. A model alone stands in every row."
)
_NOT_IN_LINK = "This link was made on someone's own results, which it cannot carry. These are ours."
# A menu's value may be of the study that was on show a moment ago, which Gradio would refuse.
_UNCHECKED: dict[str, Any] = {**QUICK_EVENT, "preprocess": False, "trigger_mode": "always_last"}


def build() -> Choices:
    purpose(
        "See how well a summarizer that was trained on one kind of text does on other kinds "
        "(CDEvalSumm, Chen et al., 2020)."
    )
    tab = StudyTab()
    with gr.Accordion("The paper's Table 4, beside our differences", open=False):
        add_published(tab.ours)
    return Choices(tab.controls, is_private=tab.is_private)


class StudyTab:
    """Shows our study, or else the visitor's own beside it."""

    def __init__(self) -> None:
        self.ours, self.visits, self.user = core.load_study(), VISITS.get(), gr.State()
        self.is_private = gr.Checkbox(visible="hidden")
        self.drawn = gr.State()  # the controls' values that the result on show was drawn for
        upload_panel = gr.Accordion("Your own results, beside ours", open=False)
        run_panel = gr.Accordion("Run a small study of your own systems", open=False)
        self.status = html_view(elem_id="study-status")
        with gr.Column(elem_id="study-matching"):
            self.matching = MatchingControls(self.ours)
            back = gr.Button("Show only our study", size="sm")
        self._add_controls()
        first = self._result(None, {name: box.value for name, box in self.controls.items()})
        self.results = ResultView("study", "cross-dataset", first)
        self.outputs = [
            *(self.user, self.drawn, self.is_private, self.status, *self.controls.values()),
            *(*self.matching.boxes, *self.results.outputs),
        ]
        with upload_panel:
            self._add_upload()
        with run_panel:
            self._add_run()
        back.click(partial(self._show, None), self.visits.box, self.outputs, **QUICK_EVENT)
        self._connect_controls()

    def _add_controls(self) -> None:
        offers = self._offers(None)
        with gr.Row():
            titles = {"measure": "Measure", "system": "System", "against": "Minus"}
            self.controls: dict[str, Any] = {
                name: gr.Dropdown(label=title, elem_id=name, min_width=200, **offers[name])
                for name, title in titles.items()
            }
        with gr.Row():
            self.controls |= {
                "datasets": gr.CheckboxGroup(label="Data sets", **offers["datasets"]),
                "scale": gr.Radio(["Raw", "Normalised"], value="Raw", label="Scale", info=_SCALE),
            }
        label = "Show the systems that failed to learn"
        self.controls["failed"] = gr.Checkbox(label=label, info=_FAILED)

    def _connect_controls(self) -> None:
        def redraw(is_forced: bool, values: Values) -> Any:
            chosen = {name: values[box] for name, box in self.controls.items()}
            if chosen == values[self.drawn] and not is_forced:
                return gr.skip()
            if not chosen["datasets"]:
                advice = draw_line("Choose a data set.", "note.error")
                return {self.drawn: chosen, **self.results.show_only(advice)}
            result = self._result(values[self.user], chosen)
            return {self.drawn: chosen, **self.results.show(result)} if result else gr.skip()

        def rematch(is_answer: bool, values: Values) -> Any:
            user, measure = values[self.user], values[self.controls["measure"]]
            if not user or measure not in user.study.measures:
                return gr.skip()
            if is_answer:
                self.matching.store(values, user, measure)
            offers, updates = self._offers(user, measure), self.matching.filled(user, measure)
            for name in ("system", "against"):
                menu, offer = self.controls[name], offers[name]
                is_kept = values[menu] in [system for _, system in offer["choices"]]
                updates[menu] = gr.update(**offer | ({"value": values[menu]} if is_kept else {}))
            return updates

        def restore(visit: str, search: str) -> Any:
            """A link to this tab shows our study, unless it was made on the visitor's own."""
            query, kept = parse_qs(search[1:]), self.visits.runs(Visit.parse(visit), "study")
            if kept and (PRIVATE_VIEW in query or query.get("tab") != ["cross-dataset"]):
                return self._show(kept[0], visit)
            note = in_page(draw_line(_NOT_IN_LINK, "note"))
            return {self.status: note} if PRIVATE_VIEW in query else gr.skip()

        inputs = {*self.controls.values(), self.user, self.drawn}
        results = [*self.results.outputs, self.drawn]
        changes = [control.change for control in self.controls.values()]
        gr.on(changes, partial(redraw, False), inputs, results, **_UNCHECKED)
        boxes = [*self.matching.boxes, self.controls["system"], self.controls["against"]]
        answers = [box.input for box in self.matching.boxes]
        gr.on(answers, partial(rematch, True), {*inputs, *boxes}, boxes, **_UNCHECKED).then(
            partial(redraw, True), inputs, results, **_UNCHECKED
        )
        self.controls["measure"].input(partial(rematch, False), inputs, boxes, **_UNCHECKED)
        self.visits.opened.then(
            restore,
            [self.visits.box, gr.Textbox(visible=False)],
            self.outputs,
            js="(visit) => [visit, summlabPage.opening]",
            **QUICK_EVENT,
        )

    def _add_upload(self) -> None:
        label = "results.jsonl, or a table of system, train, test, and scores or summaries"
        preview = Preview("study", label, {role: role.title() for role in _ROLES}, HEADER_NAMES)

        def describe(table: Table, values: Values) -> str:
            if MARK in table.columns:
                return f"Read {table.name}: a study that SummLab ran."
            with suppress(core.InputError):  # The refusal below gives the reason.
                columns = preview.columns(values)
                joined = jobs.with_like_sheets(preview.file(values), table, columns)
                return TableLayout(joined, columns).description
            return ""

        def start(values: Values) -> jobs.Opening | None:
            if not values[preview.upload]:
                return None
            return jobs.Opening(preview.file(values), preview.columns(values))

        def finish(job: jobs.Opening, _whole: bool) -> dict[Any, Any]:
            if job.study:
                user = self._user_study(job.file.name, job.study)
                return self._show(
                    replace(user, is_upload=True, arguments=job.arguments), self._visit(job)
                )
            refusal = draw_line(f"{job.file.name} was not used. {job.problem}", "note.error")
            removed = {} if job.has_choices else {preview.upload: None, **preview.cleared()}
            return {**self._show(None, self._visit(job)), **removed, self.status: in_page(refusal)}

        opening = connect_job(
            [event.success for event in preview.connect(describe)],
            {*preview.inputs, self.visits.box},
            [*self.outputs, preview.upload, *preview.cleared()],
            start=start,
            progress=lambda _, waiting: self._busy(waiting or "Reading and scoring"),
            finish=finish,
            trigger_mode="always_last",
        )
        self._leave_on(preview.upload.clear, opening.all, is_upload=True)

    def _add_run(self) -> None:
        label = "Your data sets: for each, a table of documents and references"
        files = gr.File(label=label, file_count="multiple", height=140, elem_id="study-datasets")
        example = "mine, news, ./trained-on-news\nmine, chats, ./trained-on-chats\nlead-3"
        systems = gr.Textbox(label="Systems", info=_SYSTEMS, placeholder=example, lines=3)
        with gr.Row():
            columns = {
                role: gr.Textbox(label=f"{role.title()} column", placeholder="Found by its name")
                for role in ("document", "reference")
            }
            limit = gr.Slider(1, jobs.MOST_DOCUMENTS, 20, step=1, label="First rows of each")
        with gr.Row():
            run = gr.Button("Run the study", variant="primary", scale=0, min_width=200)
            stop = gr.Button("Stop", scale=0, elem_id="stop-study")

        def start(values: Values) -> jobs.StudyRun:
            datasets = jobs.dataset_files(values[files] or ())
            named = {role: (values[box] or "").strip() for role, box in columns.items()}
            chosen = jobs.parse_systems(values[systems] or "", list(datasets))
            return jobs.StudyRun(datasets, chosen, int(values[limit]), named)

        def finish(job: jobs.StudyRun, _whole: bool) -> dict[Any, Any]:
            problem = job.problem
            if job.rows:
                try:
                    name = f"Your study of {', '.join(job.files)}"
                    return self._show(self._user_study(name, job.study()), self._visit(job))
                except core.InputError as error:
                    problem = in_page_words(job.rows[0]["error"] or error)
            refusal = draw_line(f"The study gave no scores. {problem}", "note.error")
            return {**self._show(None, self._visit(job)), self.status: in_page(refusal)}

        running = connect_job(
            [run.click],
            {files, systems, limit, *columns.values(), self.visits.box},
            self.outputs,
            start=start,
            progress=lambda job, waiting: self._busy(waiting or job.timed(job.status)),
            finish=finish,
            stop=stop.click,
        )
        for listen in (files.clear, files.delete):
            self._leave_on(listen, running.all, is_upload=False)

    def _visit(self, job: Job) -> str:
        """Return the text of the visit in which a job was started."""
        return str((job.made_from or {})[self.visits.box._id])

    def _leave_on(self, listen: Any, running: list[Any], is_upload: bool) -> None:
        """When a file is removed, end its job and go back to our study if it was on show."""

        def leave(user: UserStudy | None, visit: str) -> dict[Any, Any]:
            return self._show(user if user and user.is_upload != is_upload else None, visit)

        listen(leave, [self.user, self.visits.box], self.outputs, cancels=running, **QUICK_EVENT)

    def _busy(self, status: str) -> dict[Any, Any]:
        return {self.status: in_page(draw_busy(status)), **self.results.show_only()}

    def _user_study(self, name: str, study: core.Study) -> UserStudy:
        return UserStudy(name, study, self.ours, guess_datasets(self.ours, study))

    def _show(self, user: UserStudy | None, visit: str) -> dict[Any, Any]:
        """Return the updates that open the visitor's study, or ours if `user` is None."""
        self.visits.keep_only(Visit.parse(visit), "study", user)
        offers = self._offers(user)
        chosen = {name: offer["value"] for name, offer in offers.items()}
        result = self._result(user, chosen)
        assert result is not None
        note = f"{user.name} is below. Check how its names match ours." if user else ""
        return {
            **{self.controls[name]: gr.update(**offer) for name, offer in offers.items()},
            **(self.matching.filled(user, chosen["measure"]) if user else {}),
            **self.results.show(result),
            self.user: user,
            self.drawn: chosen,
            self.is_private: bool(user),
            self.status: in_page(draw_line(note, "verdict.yours")),
        }

    def _offers(self, user: UserStudy | None, measure: str = "") -> dict[str, dict[str, Any]]:
        """Return each control's choices and first value. A user's study opens on their systems."""
        study = user.study if user else self.ours
        first = first_view(study, measure)
        shown = user.beside_ours(first.measure) if user else study
        added = [s for s in shown.systems if s not in (*study.systems, *shown.ceilings)]
        systems = [
            (f"{system} {FAILED}" if shown.failed_to_learn(system) else system, system)
            for system in sorted(shown.systems, key=lambda s: bool(shown.failed_to_learn(s)))
        ]
        measures = [(measure_title(name), name) for name in study.measures]
        against = first.against or (added[-1] if added else "")
        return {
            "measure": {"choices": measures, "value": first.measure},
            "system": {"choices": systems, "value": first.system},
            "against": {"choices": [("Nothing", ""), *systems], "value": against},
            "datasets": {"choices": list(study.datasets), "value": list(study.datasets)},
            "scale": {"value": "Raw"},
            "failed": {"value": False},
        }

    def _result(self, user: UserStudy | None, chosen: Values) -> Result | None:
        """Return the report on the controls' values, or None if some are of another study."""
        study = user.study if user else self.ours
        measure, datasets = chosen["measure"], chosen["datasets"]
        if measure not in study.measures or not {*datasets} <= {*study.datasets}:
            return None
        shown = user.beside_ours(measure) if user else study
        if chosen["system"] not in shown.systems or chosen["against"] not in ("", *shown.systems):
            return None
        view = View(
            shown.only(name for name in study.datasets if name in datasets),
            (user and user.match(measure).ours) or measure,
            chosen["system"],
            chosen["against"],
            normalised=chosen["scale"] == "Normalised",
            shows_failed=bool(chosen["failed"]),
        )
        report = replace(study_report(view), command=_command(user, view, measure))
        return Result(report, view.rows(), remark="" if user else _STORED)


def _command(user: UserStudy | None, view: View, measure: str) -> str:
    """Return the command that gives the view, without our added systems. It is "" if none does."""
    if user and user.arguments is None:
        return ""
    system, against = (
        s if s and not s.endswith(OURS) else None for s in (view.system, view.against)
    )
    return command_line(
        ["matrix", user.name] if user else ["matrix"],
        measure=measure,
        **(user and user.arguments) or {},
        system=system,
        against=system and against,
        normalised=view.normalised or None,
        datasets=",".join(view.study.datasets),
        html="report.html",
    )
