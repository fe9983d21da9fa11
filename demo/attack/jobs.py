"""The Attack tab's work: one text, or a whole file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import core
from core.attack.results import Attack, attack_fields
from core.attack.victims import load_any_victim
from core.data.table import Table
from demo.jobs import Job
from demo.uploads import FileJob

_CHARACTERS_A_GPU_SECOND = 50


@dataclass
class Search(Job):
    victim: str
    options: core.AttackOptions
    text: str
    text_pair: str
    label: str
    reference: str
    about_victim: Mapping[str, Any] = field(default_factory=dict)  # its task, labels and prompt
    best: Attack | None = field(default=None, init=False)

    def gpu_seconds(self) -> float:
        return min(
            10 + len(self.text) / _CHARACTERS_A_GPU_SECOND, self.options.time_limit or math.inf
        )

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

    def work(self, table: Table) -> None:
        core.attack_file(
            table,
            victim=self.victim,
            options=self.options,
            on_row=self.on_row,
            **self.about_victim,
            **self.reading,
        )
