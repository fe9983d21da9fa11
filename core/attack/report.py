"""The paper's table, from the rows of an attack on a file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from core.attack.results import STATUSES
from core.data.runner import ResultRow, Rows
from core.metrics.intervals import Estimate, estimate, percentage
from core.text.labels import unlabelled_note

if TYPE_CHECKING:
    import pandas as pd

_ROWS_TO_JUDGE_CHANCE = 10
_NEAR_CHANCE = 10  # points


@dataclass(frozen=True)
class AttackReport:
    """The rows of an attack on a table, and their means. A measure that no row has is left out."""

    rows: Sequence[ResultRow]
    means: Mapping[str, Estimate]
    signature: str
    notes: tuple[str, ...] = ()

    @property
    def counts(self) -> dict[str, int]:
        """How many rows ended with each status."""
        found = Counter(row["status"] for row in self.rows)
        return {status: found[status] for status in STATUSES}

    def to_pandas(self) -> "pd.DataFrame":
        """A DataFrame of `rows`."""
        return Rows(self.rows).to_pandas()

    def to_dict(self) -> dict[str, Any]:
        """What `summlab attack --json` prints."""
        means = {measure: mean.to_dict() for measure, mean in self.means.items()}
        about = {"signature": self.signature, "notes": list(self.notes)}
        return {"n": len(self.rows), **means, "counts": self.counts, **about}


def build_report(rows: Sequence[ResultRow], seed: int = 0) -> AttackReport:
    valid = [row for row in rows if row["status"] != "invalid"]
    attacked = [row for row in valid if row["status"] != "skipped"]
    won = [row for row in attacked if row["status"] == "success"]
    labelled = [row for row in valid if row.get("label_given") and row["before"]]
    controlled = [row for row in attacked if row.get("control_drop") is not None]
    shares = {
        "clean_accuracy": [row["status"] != "skipped" for row in labelled],
        "accuracy_under_attack": [row["status"] not in ("skipped", "success") for row in labelled],
        "success_rate": [row["status"] == "success" for row in attacked],
    }
    values = {
        "drop": [row["drop"] for row in controlled],
        "control_drop": [row["control_drop"] for row in controlled],
        "drop_over_control": [row["drop"] - row["control_drop"] for row in controlled],
        "words_changed": [row["words_changed"] for row in won],
        "queries": [row["queries"] for row in attacked],
        "similarity": [row["similarity"] for row in won],
        "seconds": [row["seconds"] for row in attacked],
    }
    means = {name: percentage(hits) for name, hits in shares.items() if hits}
    means |= {name: estimate(sample, seed) for name, sample in values.items() if sample}
    notes = []
    if len(labelled) >= _ROWS_TO_JUDGE_CHANCE:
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
    if len(valid) < len(rows):
        notes.append(f"{len(rows) - len(valid)} of {len(rows)} rows are invalid, and are left out.")
    return AttackReport(rows, means, rows[0]["signature"] if rows else "", tuple(notes))
