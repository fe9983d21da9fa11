"""A result row: the fields that SummLab writes, and the user's own columns beside them."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from core.data.records import NOT_REACHED
from core.metrics.measures import MEASURES
from core.text.cleaning import mend_unicode, without_soft_hyphens

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2

ResultRow = dict[str, Any]
OnRow = Callable[[ResultRow, int], None]
RowStatus = Literal["done", "failed", "missing"]
Item = TypeVar("Item")

STAMP_FIELDS = ("id", "error", "retry", "signature", "settings", "input_digest", "format")
# A user's column of one of these names would be taken for a result.
_OUR_FIELDS = frozenset(
    """
    system model prediction document reference references reading ending notes caveats language
    section_summaries draft checked_by judged draft_sentences faithfulness_sentences omitted
    requests status reason text adversarial label edits by_kind change change_in_words before
    after label_given side context summary adversarial_summary rouge needed_drop control_edits
    control_summary unlabelled_replies sampled_replies checks repeats baseline corrections
    uncorrected rejected document_digest reference_digest cases refusals
    """.split()  # noqa: SIM905
).union(STAMP_FIELDS, MEASURES)


class Rows(list[Item]):
    """A list of results that can also become a table."""

    def to_pandas(self) -> "pd.DataFrame":
        """Return a DataFrame with one row for each result."""
        import pandas as pd

        return pd.DataFrame([asdict(row) if is_dataclass(row) else row for row in self])  # type: ignore[arg-type]


class HasRows:
    """Gives `to_pandas` to a report that has `rows`."""

    rows: Sequence[ResultRow]

    def to_pandas(self) -> "pd.DataFrame":
        """Return a DataFrame of `rows`."""
        return Rows(self.rows).to_pandas()


def row_status(row: ResultRow) -> RowStatus:
    """Return "done", "failed" for a row with an error, or "missing" if it was not reached."""
    if "error" not in row:
        return "done"
    return "missing" if row["error"].startswith(NOT_REACHED) else "failed"


def missing_rows(done: int, total: int) -> list[ResultRow]:
    """Return a row for each one that a stopped run did not reach."""
    return [{"id": str(number + 1), "error": NOT_REACHED} for number in range(done, total)]


def user_columns(cells: Mapping[str, Any]) -> ResultRow:
    """Return an input row's unused cells as they stand in a result.

    A name that SummLab uses gets the prefix `input_`, unless SummLab wrote that cell itself.
    """
    is_ours = "input_digest" in cells
    return {
        result_column(name): json_value(cell)
        for name, cell in cells.items()
        if not (is_ours and name in _OUR_FIELDS)
    }


def result_column(name: str) -> str:
    return f"input_{name}" if name in _OUR_FIELDS else name


def json_value(cell: Any) -> Any:
    """Return a cell as JSON can hold it: a date becomes text, and NaN becomes None."""
    if isinstance(cell, str):
        return mend_unicode(cell)
    text = json.dumps(cell, ensure_ascii=False, default=str)
    return json.loads(mend_unicode(text), parse_constant=lambda _: None)


def digest(value: Any) -> str:
    """Return twelve hexadecimal digits that change with any value that JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def text_digest(text: str | None) -> str:
    """Return a digest of a text's words alone, since a spreadsheet may change its spaces."""
    return digest(" ".join(without_soft_hyphens(text or "").split()))


def document_digest(row: Mapping[str, Any]) -> str:
    """Return the digest of what a row summarizes: its document or, failing that, its reference."""
    return row.get("document_digest") or text_digest(row.get("document") or row.get("reference"))


def reference_digest(row: Mapping[str, Any]) -> str:
    return row.get("reference_digest") or text_digest(row.get("reference"))
