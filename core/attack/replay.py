"""Stored attacks as a test suite: their texts are tried on the same victim, or on another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.attack.base_victim import Context, Victim, is_right
from core.attack.stored import StoredAttack, TextPair, read_attacks
from core.attack.victims import load_any_victim
from core.data.export import output_path
from core.data.reader import DataSource
from core.errors import StopCheck
from core.metrics.intervals import Estimate
from core.models.names import ModelName
from core.runs.corrections import Corrections, CorrectionSource
from core.runs.rows import HasRows, OnRow, ResultRow
from core.runs.run import Basis, OnStart, Run
from core.runs.runner import run_task
from core.runs.suite import Suite
from core.runs.task import Task, column_names
from core.signature import Signature
from core.text.labels import map_label


class ReplayRun(Run):
    """Holds rows whose `cases` are the original and each adversarial text, with answers."""

    measures_every_row = False

    def row_scores(self, system: str) -> list[dict[str, float]]:
        return [_scores(row.get("cases") or ()) for row in self.rows[system]]

    def problem(self, row: ResultRow) -> str | None:
        replies = (case["answer"] for case in row.get("cases") or () if not case["names_label"])
        unlabelled = next((f"A reply names no label: {reply[:80]!r}." for reply in replies), None)
        return row.get("error") or unlabelled

    def faults(self, row: ResultRow) -> list[str]:
        wrong = (case for case in row.get("cases") or () if not case["is_right"])
        return [f"“{case['text']}” is {row['label']}, but gets {case['answer']}." for case in wrong]


def _scores(cases: Sequence[ResultRow]) -> dict[str, float]:
    if not cases:
        return {}
    original, attacked = cases[0]["is_right"], cases[:2][-1]["is_right"]
    scores = {"clean_accuracy": 100.0 * original, "accuracy_under_attack": 100.0 * attacked}
    return scores | ({"transfer_rate": 100.0 * (not attacked)} if original and cases[1:] else {})


@dataclass(frozen=True)
class ReplayReport(HasRows):
    """Get one from `replay_file`. A row is `failing` if the victim is wrong on any of its texts."""

    run: ReplayRun
    rows: Sequence[ResultRow]  # one for each stored attack, with its `cases` or else an `error`

    @property
    def means(self) -> dict[str, Estimate]:
        """These are the three figures that `replay_attacks` describes."""
        return self.run.means[""]

    @property
    def failing(self) -> list[Any]:
        """The ids of the rows that fail."""
        return Suite(self.run).ids("fails")

    def to_dict(self) -> dict[str, Any]:
        """Return what `summlab replay --json` prints."""
        means = {measure: mean.to_dict() for measure, mean in self.means.items()}
        return {**self.run.description(), **means, **Suite(self.run).failing()}


def replay_file(
    source: DataSource,
    out: str | Path | None = None,
    *,
    victim: ModelName | Victim,
    labels: Sequence[str] = (),
    prompt: str | None = None,
    label_map: Mapping[str, str] | None = None,
    corrections: CorrectionSource | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    resume: bool = False,
    device: str = "auto",
    on_row: OnRow | None = None,
    should_stop: StopCheck | None = None,
    on_start: OnStart | None = None,
) -> ReplayReport:
    """Try each row of `attack_file` on a classifier, as `summlab replay` does.

    A row's original text and all its examples are tried, so a row that was wrong from the start
    is a test too. The arguments are those of `attack_file`.

    Raises:
        InputError: The rows are not attacks on a classifier, or their labels are not the victim's.
        ModelError: The victim cannot be loaded or run.
    """
    path = output_path(out, source, corrections)
    attacks = read_attacks(source, limit, sample, seed, Corrections(corrections))
    basis = Basis.of((attack.inputs for attack in attacks), {})
    if on_start:
        on_start(basis)
    usable = [attack for attack in attacks if not attack.problem]
    truth = {attack.label: map_label(attack.label, label_map or {}) for attack in usable}
    settings = {"precision": "fp32", "device": device, "prompt": prompt}
    text, pair = usable[0].original
    model = load_any_victim(
        victim, text, "classify", labels, sorted({*truth.values()}), text_pair=pair, **settings
    )
    assert isinstance(model, Victim)

    def case(texts: TextPair, label: str) -> ResultRow:
        model.ref.require_language(texts[0])
        (verdict,) = model.query([texts[0]], Context(texts[1], "premise"), exact=True)
        return {
            "text": " | ".join(filter(None, texts)),
            "answer": verdict.label or verdict.unlabelled_reply or "",
            "names_label": verdict.label is not None,
            "is_right": is_right(verdict, label),
        }

    def fields(attack: StoredAttack) -> ResultRow:
        label = truth[attack.label]
        cases = [case(texts, label) for texts in (attack.original, *attack.examples)]
        return {"label": label, "cases": cases}

    def announce(wanted: Sequence[StoredAttack]) -> None:
        if model.language_model:
            model.language_model.announce(sum(1 + len(a.examples) for a in wanted), always=True)

    task = Task(
        records=attacks,
        signature=Signature(model.signature, labels=",".join(truth[k] for k in sorted(truth))),
        work=lambda batch: map(fields, batch),
        failure=lambda _attack: {},
        is_text=lambda name: name == "label",
        review=lambda attack, row: {**row, "corrections": list(attack.rejected)},
        announce=announce,
        model=model.ref,
        language_model=model.language_model,
        limit=limit,
    )
    rows = run_task(task, path, overwrite, resume, on_row, should_stop)
    run = ReplayRun(rows={"": rows}, basis=basis, columns=column_names(usable), seed=seed)
    return ReplayReport(run, rows)


def replay_attacks(
    source: DataSource,
    victim: ModelName | Victim,
    *,
    label_map: Mapping[str, str] | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    device: str = "auto",
    labels: Sequence[str] = (),
    prompt: str | None = None,
) -> dict[str, Estimate]:
    """Return the means of `replay_file`, which takes the same arguments.

    Returns:
        `clean_accuracy`; `accuracy_under_attack`, with each success in its original's place; and
        `transfer_rate`, the share of successes that fool this victim, of those whose original
        it gets right.
    """
    report = replay_file(
        source,
        victim=victim,
        labels=labels,
        prompt=prompt,
        label_map=label_map,
        limit=limit,
        sample=sample,
        seed=seed,
        device=device,
    )
    return report.means
