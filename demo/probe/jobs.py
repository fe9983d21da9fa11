"""The Probe tab's work: one sentence, or a whole file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import core
from core.data.table import Table
from core.errors import check_stop
from core.probe.reading import read_targets
from core.report.document import command_line
from demo.inputs import systems
from demo.jobs import Job, in_page_words
from demo.uploads import FileJob


@dataclass
class Probing(Job):
    models: Sequence[str]
    options: core.ProbeOptions
    sentence: str
    target: str | core.Aspect | None = None
    others: Sequence[core.Aspect] = ()
    made: core.ProbeSet | None = None  # given if the user wrote the probes
    verdicts: dict[str, Sequence[str] | str] = field(default_factory=dict)
    prompts: str = ""
    replaces: "Probing | None" = None  # to show again if this fails

    def gpu_seconds(self) -> float:
        return len(self.models)

    def run(self) -> None:
        """One model that fails does not spoil the others' verdicts."""
        self.made = self.made or core.make_probes(
            self.sentence, self.target, self.options, others=self.others
        )
        questions = [(probe.sentence, *probe.target.span) for probe in self.made.probes]
        for system in systems(self.models, self.prompts, "aspect"):
            check_stop()
            try:
                model = core.load_aspect_model(system.ref("aspect"), prompt=system.prompt)
                self.verdicts[system.name] = model.predict(questions)
            except core.ModelError as error:
                self.verdicts[system.name] = in_page_words(error)

    @property
    def probes(self) -> core.ProbeSet:
        assert self.made is not None
        return self.made

    @property
    def original(self) -> core.Probe:
        return self.probes.probes[0]

    @property
    def aspects(self) -> list[core.Aspect]:
        return sorted([self.original.target, *self.original.others], key=lambda a: a.span)


@dataclass(kw_only=True)
class FileProbing(FileJob):
    options: core.ProbeOptions
    judge: Mapping[str, Any]  # a model, or a column of predictions

    report: core.ProbeReport | None = None
    has_generated: bool = False

    def needs_model(self) -> bool:
        return "model" in self.judge

    def work(self, table: Table) -> None:
        def on_progress(done: int, total: int) -> None:
            self.status = f"Making probes: {done / total:.0%}"

        source: Any = table
        reading, targets = self.reading, read_targets(table, needs_place=False, **self.reading)
        if "model" in self.judge and all(target.strategy == "original" for target in targets):
            source = core.generate_probes(
                source, options=self.options, on_progress=on_progress, **reading
            )
            reading, self.has_generated = {}, True
        self.report = core.score_probes(source, on_row=self.on_row, **self.judge, **reading)

    def command(self) -> str:
        name = self.file.name
        if not self.has_generated:
            return command_line(["probe", "score", name], **self.judge, **self.flags)
        probes = "probes.jsonl"
        options = replace(
            self.options, topics=self.options.topics and Path(self.options.topics).name
        )
        first = command_line(["probe", "generate", name], options, **self.flags, out=probes)
        return f"{first}\n{command_line(['probe', 'score', probes], **self.judge)}"
