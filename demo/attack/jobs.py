"""The Attack tab's work: one text, or a whole file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import core
from core.attack.rejections import corrected_attack
from core.attack.report import build_report
from core.attack.results import Attack, attack_fields, invalid_fields
from core.attack.victims import load_any_victim
from core.data.records import Record
from core.data.table import Table
from core.runs.corrections import Corrections
from core.runs.rows import missing_rows
from demo.jobs import Job
from demo.uploads import FileJob

_CHARACTERS_A_GPU_SECOND = 50
_WRITER_GPU_SECONDS = 20


@dataclass
class SingleAttack(Job):
    """Attacks one text. `best` is the attack so far."""

    victim: str
    options: core.AttackOptions
    text: str
    text_pair: str
    label: str
    reference: str
    about_victim: Mapping[str, Any] = field(default_factory=dict)  # its task, labels and prompt
    best: Attack | None = field(default=None, init=False)

    def gpu_seconds(self) -> float:
        seconds = 10 + len(self.text) / _CHARACTERS_A_GPU_SECOND
        seconds += _WRITER_GPU_SECONDS if "rewording" in self.options.kinds else 0
        return min(seconds, self.options.time_limit or math.inf)

    def row(self) -> dict[str, Any]:
        assert self.best is not None
        return {**attack_fields(self.best), "signature": self.best.signature}

    @property
    def activity(self) -> str:
        assert self.best is not None
        if isinstance(self.best, core.SummarizerAttack):
            return "Writing summaries" if self.best.edits else "Trying single edits"
        return "Trying edits" if self.best.importance else "Ranking the words"

    def run(self) -> None:
        def show(attack: Attack) -> None:
            self.best = attack

        text_pair = self.text_pair if self.text_pair.strip() else None
        victim = load_any_victim(self.victim, self.text, text_pair=text_pair, **self.about_victim)
        if isinstance(victim, core.Summarizer):
            core.attack_summarizer(
                self.text, victim, self.options, reference=self.reference, on_progress=show
            )
        else:
            label = self.label.strip() or None
            core.attack_classifier(
                self.text, victim, self.options, label=label, text_pair=text_pair, on_progress=show
            )


@dataclass(kw_only=True)
class FileAttack(FileJob):
    victim: str
    options: core.AttackOptions
    about_victim: Mapping[str, Any] = field(default_factory=dict)
    columns: Sequence[str] = ()

    def work(self, table: Table) -> None:
        report = core.attack_file(
            table,
            victim=self.victim,
            options=self.options,
            on_row=self.on_row,
            **self.about_victim,
            **self.reading,
        )
        self.columns = report.run.columns

    def result(self, corrections: Corrections) -> core.AttackReport:
        """Return the report, with a missing row for each one that a stop left undone."""
        rows = [corrected_attack(row, corrections) for row in list(self.rows)]
        blank = invalid_fields(Record(number=0, id=""))
        rows += [blank | row for row in missing_rows(len(rows), self.total)]
        report = build_report(rows, self.options.seed, columns=self.columns)
        return replace(report, notes=(*self.ended_early(), *report.notes))
