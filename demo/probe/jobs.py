"""The Probe tab's work: one sentence, or a whole file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import core
from core.data.table import Table, counted
from core.errors import check_stop
from core.probe.reading import read_targets
from core.report.document import command_line
from core.report.probes import Verdicts
from core.runs.rows import ResultRow
from core.runs.run import LostRow
from core.text.edits import Edit
from demo.inputs import systems
from demo.jobs import Job, in_page_words
from demo.uploads import FileJob

_MOST_NAMED = 10  # rows without a result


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
        """Make the probes, and ask each model. A model that fails gets its error as its verdict."""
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


def stored_probing(rows: Sequence[ResultRow], verdicts: Verdicts) -> Probing:
    """Return the finished job whose probes `probe_rows` turned into these rows."""
    probes = tuple(
        core.Probe(
            row["strategy"],
            row["sentence"],
            core.Aspect(row["from"], row["to"], row["polarity"]),
            tuple(Edit(**edit) for edit in row["edits"]),
        )
        for row in rows
    )
    options = core.ProbeOptions()
    made = core.ProbeSet(probes, rows[0]["skipped"], options.signature())
    return Probing([*verdicts], options, probes[0].sentence, made=made, verdicts=dict(verdicts))


@dataclass(kw_only=True)
class FileProbing(FileJob):
    options: core.ProbeOptions
    judge: Mapping[str, Any]  # a model, or a column of predictions

    report: core.ProbeReport | None = None
    generated_from: int = 0  # the file's number of rows, if its probes were made here
    unprobed: dict[str, LostRow] = field(default_factory=dict)  # of those rows, by id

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
            errors = {str(row["id"]): row["error"] for row in source if "error" in row}
            self.unprobed = {
                str(target.id): LostRow(target.number - 1, target.id, "", errors[str(target.id)])
                for target in targets
                if str(target.id) in errors
            }
            reading, self.generated_from, self.unit = {}, len(targets), "originals and probes"
        self.report = core.score_probes(source, on_row=self.on_row, **self.judge, **reading)

    def unprobed_finding(self) -> Iterator[str]:
        """Name the file's rows that gave no probes, by their numbers in the file."""
        if self.unprobed:
            named = " ".join(map(str, list(self.unprobed.values())[:_MOST_NAMED]))
            size = counted(self.generated_from, "row")
            yield f"There is no result for {len(self.unprobed):,} of the file's {size}. {named}"

    def command(self) -> str:
        name = self.file.name
        if not self.generated_from:
            return command_line(["probe", "score", name], **self.judge, **self.flags)
        probes = "probes.jsonl"
        options = replace(
            self.options, topics=self.options.topics and Path(self.options.topics).name
        )
        first = command_line(["probe", "generate", name], options, **self.flags, out=probes)
        return f"{first}\n{command_line(['probe', 'score', probes], **self.judge)}"
