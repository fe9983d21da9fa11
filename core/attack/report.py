"""The paper's table, from the rows of an attack on a file."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from core.attack.rejections import examples_of
from core.attack.results import ALL_KINDS, STATUSES, added_text
from core.attack.summary_changes import CHANGES
from core.data.table import counted
from core.metrics.intervals import Estimate, percentage
from core.runs.rows import HasRows, ResultRow
from core.runs.run import Basis, Run
from core.text.labels import unlabelled_note

_ROWS_TO_JUDGE_CHANCE = 10
_NEAR_CHANCE = 10  # points
_MOST_RECURRING = 10
_MOST_REFUSED = 0.1  # of a row's queries. Past that, its holding shows too little.


class KindRates(NamedTuple):
    """Holds how often one kind of edit flips the rows to which it can be applied."""

    success_rate: Estimate
    random_rate: Estimate  # of as many edits, drawn at random


class RecurringEdit(NamedTuple):
    kind: str
    old: str
    new: str  # empty for a typo, whose letters differ from row to row; a rewording's style
    rows: int


class AttackRun(Run):
    """Scores each attack's row. A figure covers only the rows that it applies to."""

    measures_every_row = False

    def row_scores(self, system: str) -> list[dict[str, float]]:
        return list(map(_scores, self.rows[system]))

    def problem(self, row: ResultRow) -> str | None:
        """Return why a row has no verdict: an error, too few answers, or a stop."""
        if "error" in row or row["status"] == "success":
            return row.get("error")
        if replies := row.get("unlabelled_replies"):
            return f"A reply of the victim names no label: {replies[0][:80]!r}."
        if len(refusals := row.get("refusals") or []) > _MOST_REFUSED * row["queries"]:
            return f"The victim refused {len(refusals)} of {row['queries']} texts. {refusals[0]}"
        return row["reason"] if row["status"] in ("timeout", "stopped") else None

    def faults(self, row: ResultRow) -> list[str]:
        if row["status"] == "skipped":
            return [row["reason"]]
        return [f"The answer changes for “{example.text}”" for example in examples_of(row)]


def _scores(row: ResultRow) -> dict[str, float]:
    """Return an attack row's scores by measure, with only those that apply to its status."""
    status, scores = row["status"], {}
    if status in ("invalid", "stopped"):
        return {}
    if row.get("label_given") and row["before"]:
        scores["clean_accuracy"] = 100.0 * (status != "skipped")
        scores["accuracy_under_attack"] = 100.0 * (status not in ("skipped", "success"))
    if status == "skipped":
        return scores
    scores["success_rate"] = 100.0 * (status == "success")
    scores |= {name: row[name] for name in ("queries", "seconds")}
    if row.get("control_drop") is not None:
        scores |= {name: row[name] for name in ("drop", "control_drop")}
        scores["drop_over_control"] = row["drop"] - row["control_drop"]
    if status == "success":
        scores |= {name: row[name] for name in ("words_changed", "similarity")}
    return scores


@dataclass(frozen=True)
class AttackReport(HasRows):
    """The rows of an attack on a table, and their means. A measure that no row has is left out."""

    rows: Sequence[ResultRow]
    means: Mapping[str, Estimate]
    signature: str
    notes: tuple[str, ...] = ()
    run: Run = field(kw_only=True, repr=False, compare=False)

    @property
    def counts(self) -> dict[str, int]:
        """The number of rows that ended with each status."""
        counts = Counter(row["status"] for row in self.rows)
        return {status: counts[status] for status in STATUSES}

    @property
    def kinds(self) -> dict[str, KindRates]:
        """The flip rates of each kind of edit alone, highest first. `any` is all together."""
        flips = defaultdict(list)
        for row in self.rows:
            for kind, result in (row.get("by_kind") or {}).items():
                flips[kind].append((bool(result["edits"]), result["random_flips"]))
        rates = {k: KindRates(*map(percentage, zip(*v, strict=True))) for k, v in flips.items()}
        order = sorted(rates, key=lambda k: (k != ALL_KINDS, -rates[k].success_rate.mean, k))
        return {kind: rates[kind] for kind in order}

    @property
    def recurring_edits(self) -> list[RecurringEdit]:
        """The commonest edits that helped to flip two rows or more."""
        counts = Counter(edit for row in self.rows for edit in sorted(_flipping_edits(row)))
        return [RecurringEdit(*e, n) for e, n in counts.most_common(_MOST_RECURRING) if n > 1]

    @property
    def changes(self) -> dict[str, int]:
        """The number of successes that changed a summary in each way."""
        counts = Counter(row.get("change") for row in self.rows if row["status"] == "success")
        return {change: counts[change] for change in CHANGES if counts[change]}

    def to_dict(self) -> dict[str, Any]:
        """Return what `summlab attack --json` prints."""
        means = {measure: mean.to_dict() for measure, mean in self.means.items()}
        about = {"signature": self.signature, "notes": list(self.notes)}
        diagnosis = {
            "kinds": {
                kind: {name: rate.to_dict() for name, rate in rates._asdict().items()}
                for kind, rates in self.kinds.items()
            },
            "recurring_edits": [edit._asdict() for edit in self.recurring_edits],
            "changes": self.changes,
        }
        filled = {name: part for name, part in diagnosis.items() if part}
        return {**self.run.description(), **means, "counts": self.counts, **filled, **about}


def _flipping_edits(row: ResultRow) -> set[tuple[str, str, str]]:
    """Return the (kind, old, new) of a row's successful edits, normalized for counting."""

    def plain(edit: Mapping[str, Any]) -> tuple[str, str, str]:
        kind, old, new = edit.get("kind", ""), edit["old"].strip(), edit["new"].strip()
        if added := added_text(kind, old, new):
            return kind, "", added.lower()
        if kind in ("case", "name"):
            return kind, old, new
        return kind, old.lower(), "" if kind == "typo" else new.lower()

    edits = [edit for example in examples_of(row) for edit in example.edits]
    styles = (style for edit in edits for style in edit.get("style", "").split("+") if style)
    return {plain(e) for e in edits if "style" not in e} | {("rewording", "", s) for s in styles}


def build_report(
    rows: Sequence[ResultRow],
    seed: int = 0,
    basis: Basis | None = None,
    columns: Sequence[str] = (),
) -> AttackReport:
    run = AttackRun(rows={"": rows}, basis=basis or Basis(len(rows)), columns=columns, seed=seed)
    # Time comes last in an attack's table.
    means = dict(sorted(run.means[""].items(), key=lambda pair: pair[0] == "seconds"))
    valid = [row for row in rows if row["status"] != "invalid"]
    labelled = [row for row in valid if row.get("label_given") and len(row["before"]) > 1]
    notes = []
    if len(labelled) >= _ROWS_TO_JUDGE_CHANCE and "clean_accuracy" in means:
        accuracy, chance = means["clean_accuracy"].mean, 100 / len(labelled[0]["before"])
        if accuracy <= chance + _NEAR_CHANCE:
            notes.append(
                f"Clean accuracy is {accuracy:.0f}%, and chance is {chance:.0f}%: check that the "
                "victim fits this task and that the labels are mapped rightly."
            )
    if replies := [reply for row in valid for reply in row.get("unlabelled_replies", ())]:
        notes.append(
            f"{unlabelled_note(replies, sum(row['queries'] for row in valid))} None counts as a "
            "success, and one to an original text counts as a wrong answer."
        )
    if refusals := [reason for row in valid for reason in row.get("refusals") or ()]:
        count = counted(len(refusals), "edited text")
        notes.append(f"The victim refused {count}, which the search passed over. {refusals[0]}")
    if len(valid) < len(rows):
        notes.append(f"{len(rows) - len(valid)} of {len(rows)} rows are invalid, and are left out.")
    signature = rows[0].get("signature", "") if rows else ""
    return AttackReport(rows, means, signature, tuple(notes), run=run)
