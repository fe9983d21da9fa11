"""One system's scores as a view of a run, and the calls that score lists of texts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from core.comparison.scoring import scored_row, text_roles
from core.data.records import Record
from core.errors import InputError, StopCheck, stoppable
from core.metrics.intervals import RESAMPLES, Estimate
from core.metrics.registry import ScoreOptions
from core.metrics.scoring import Scorer, present_texts
from core.runs.rows import Rows
from core.runs.run import Basis, Run
from core.runs.suite import Suite
from core.runs.summaries import summary_figure
from core.signature import Signature

if TYPE_CHECKING:
    import pandas as pd

THIS_SYSTEM = "This system"


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One system's scores, or their differences from another's.

    Attributes:
        rows: Each row's measures, with None where one does not apply.
        difference: This system minus the last other one, on the rows that both have.
        comparisons: By other system, its scores and this system's differences from them.
        ids: Those of the rows, if they came from a table.
        run: Every input row, also those that have no scores.
    """

    rows: tuple[Mapping[str, float | None], ...]
    means: Mapping[str, Estimate]
    signatures: Mapping[str, str]
    notes: tuple[str, ...] = ()
    difference: "Scores | None" = None
    comparisons: Mapping[str, "tuple[Scores, Scores]"] = field(default_factory=dict)
    ids: tuple[str | int, ...] = ()
    run: Run = field(repr=False, compare=False)
    systems: tuple[str, ...] = field(repr=False, compare=False)  # two, for a difference

    def to_dict(self) -> dict[str, Any]:
        """Return what `summlab score --json` prints."""
        others = {
            name: {"against": theirs._figures(), "difference": difference._figures()}
            for name, (theirs, difference) in self.comparisons.items()
        }
        last = [*others.values()][-1] | {"comparisons": others} if others else {}
        suite = Suite(self.run, self.systems[:1]).figures() if len(self.systems) == 1 else {}
        return {**self.run.description(), **self._figures(), **suite, **last}

    def _figures(self) -> dict[str, Any]:
        figures = {m: summary_figure(self.run, m, *self.systems) for m in self.means}
        about = {"signatures": dict(self.signatures), "notes": list(self.notes)}
        return {"n": len(self.rows), **figures, **about}

    def to_pandas(self) -> "pd.DataFrame":
        """Return a DataFrame of `rows`, indexed by their ids if they have any."""
        table = Rows(self.rows).to_pandas()
        return table.set_axis(list(self.ids)).rename_axis("id") if self.ids else table


def scores_of(run: Run, system: str, minus: str | None = None, from_table: bool = True) -> Scores:
    """View one system of a run, or one minus another. A table's rows that failed are left out."""
    systems = (system,) if minus is None else (system, minus)
    kept = [
        index
        for index in range(run.size)
        if not (from_table and any("error" in run.rows[name][index] for name in systems))
    ]
    fields = {name for index in kept for name in run.rows[system][index]}
    measures = [name for name in run.score_fields if name in fields and name != "words"]
    values = {measure: run.values(system, measure) for measure in measures}
    means = {measure: run.means[system].get(measure) for measure in measures}
    if minus is not None:
        values = {measure: values[measure] - run.values(minus, measure) for measure in measures}
        means = {m: gap.estimate for m in measures if (gap := run.gap(system, minus, m))}
    columns = {m: np.where(np.isnan(scores), None, scores).tolist() for m, scores in values.items()}  # type: ignore[call-overload]
    method = "bootstrap" if minus is None else "paired_bootstrap"
    intervals = Signature({method: str(RESAMPLES)}, level=95, seed=run.seed)
    return Scores(
        rows=tuple({measure: columns[measure][index] for measure in measures} for index in kept),
        means={measure: mean for measure, mean in means.items() if mean},
        signatures={**run.basis.signatures, "intervals": intervals},
        notes=_notes(run, system) if minus is None else (),
        ids=tuple(run.rows[system][index]["id"] for index in kept) if from_table else (),
        run=run,
        systems=systems,
    )


def _notes(run: Run, system: str) -> tuple[str, ...]:
    scored = [row for row in run.rows[system] if "error" not in row]
    counts = Counter(caveat for row in scored for caveat in row.get("caveats", ()))
    notes = [f"{count} of {len(scored)} rows: {caveat}." for caveat, count in counts.items()]
    if lost := run.size - len(scored):
        cause = next(row["error"] for row in run.rows[system] if "error" in row)
        notes.append(f"{lost} of {run.size} rows could not be scored, and are left out. {cause}")
    if any(row.get("judged") for row in scored):
        notes.append(
            "This judge chose the summaries' sentences, so their drafts are scored instead."
        )
    return tuple(notes)


def score(
    predictions: str | Iterable[str],
    references: str | Iterable[str | Sequence[str] | None] | None = None,
    documents: str | Iterable[str | None] | None = None,
    *,
    metrics: str | Sequence[str] | None = None,
    options: ScoreOptions | None = None,
    should_stop: StopCheck | None = None,
) -> Scores:
    """Score summaries against their references or documents.

    Args:
        predictions: One summary, or several. `references` and `documents` follow their order.
        references: For each prediction a text, or a list of them, of which the best counts.
        metrics: Names such as "rouge,faithfulness". The default is ROUGE if there are references,
            and novelty if there are documents.
        should_stop: Asked often. Once it returns true, `Stopped` is raised.

    Returns:
        Each row's measures, and their means with 95% intervals.

    Raises:
        InputError: The lists differ in length, or a metric lacks the texts that it needs.
        ModelError: A metric's model cannot be loaded.
    """
    records = _records({"prediction": predictions, "reference": references, "document": documents})
    scorer = Scorer(metrics, text_roles(records), options or ScoreOptions())
    with stoppable(should_stop):
        rows = [scored_row(record, scorer, {}) for record in records]
    if all("error" in row for row in rows):
        raise InputError(rows[0]["error"])
    basis = Basis.of_summaries(rows, scorer.signatures)
    run = Run(rows={THIS_SYSTEM: rows}, basis=basis, seed=scorer.options.seed)
    return scores_of(run, THIS_SYSTEM, from_table=False)


def compare(ours: Scores, theirs: Scores, *, seed: int = 0) -> Scores:
    """Subtract one system's scores from another's, row by row.

    Returns:
        Ours minus theirs. An interval that leaves out 0 marks a real difference.

    Raises:
        InputError: The two have different numbers of rows, or different settings.
    """
    if len(ours.rows) != len(theirs.rows):
        raise InputError(f"Cannot pair {len(ours.rows)} rows with {len(theirs.rows)}.")
    if ours.ids and theirs.ids and ours.run.size == theirs.run.size:
        sides = [side.run.statuses(side.systems[0]) for side in (ours, theirs)]
        if [status == "done" for status in sides[0]] != [status == "done" for status in sides[1]]:
            raise InputError("The two systems lost different rows: pair them with `against`.")
    signatures = ours.run.basis.signatures
    for name, signature in theirs.run.basis.signatures.items():
        if signatures.get(name, signature).fields != signature.fields:
            raise InputError(f"The two systems' {name} scores have different settings.")
    rows = {
        name: [{"id": number, **row} for number, row in enumerate(side.rows, 1)]
        for name, side in (("ours", ours), ("theirs", theirs))
    }
    run = Run(rows=rows, basis=Basis(len(ours.rows), signatures=signatures), seed=seed)
    return scores_of(run, "ours", "theirs", from_table=False)


def _records(columns: Mapping[str, str | Iterable[Any] | None]) -> list[Record]:
    if any(hasattr(t, "columns") or isinstance(t, Mapping) for t in columns.values()):
        raise InputError("score takes lists of texts. Give a whole table to score_file.")
    lists = {
        role: [texts] if isinstance(texts, str) else list(texts)
        for role, texts in columns.items()
        if texts is not None
    }
    count = len(lists.get("prediction", ()))
    if not count:
        raise InputError("There are no predictions to score.")
    for role, texts in lists.items():
        if len(texts) != count:
            raise InputError(f"There are {count} predictions but {len(texts)} {role}s.")
        for number, text in enumerate(texts, 1):
            several = role == "reference" and isinstance(text, list | tuple)
            is_text = all(isinstance(one, str) for one in (text if several else [text]))
            if not is_text and (text is not None or role == "prediction"):
                raise InputError(f"The {role} of row {number} is not a string.")
    return [_record(n + 1, {role: lists[role][n] for role in lists}) for n in range(count)]


def _record(number: int, texts: Mapping[str, Any]) -> Record:
    references = list(present_texts(reference=texts.get("reference")).values())
    return Record(
        number=number,
        id=number,
        prediction=texts["prediction"],
        document=texts.get("document"),
        reference=next(iter(references), None),
        other_references=tuple(references[1:]),
    )
