"""Scoring summaries, and comparing two systems on the same rows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from core.data.records import Record
from core.data.runner import Rows
from core.errors import InputError, StopCheck, check_stop, stoppable
from core.metrics.intervals import RESAMPLES, Estimate, bootstrap_mean, estimate, percentage
from core.metrics.measures import SHARES
from core.metrics.registry import DETAIL_FIELDS, ScoreOptions, Texts, load_metric, needed_role
from core.metrics.rouge import length_problem
from core.signature import Signature
from core.text.cleaning import marks_as_lines, mend_unicode, one_line

if TYPE_CHECKING:
    import pandas as pd

RowScores = Mapping[str, float | None]


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One system's scores. `rows` holds each row's measures, with None where one does not apply."""

    rows: tuple[RowScores, ...]
    means: Mapping[str, Estimate]
    signatures: Mapping[str, str]
    notes: tuple[str, ...] = ()
    against: "Scores | None" = None  # the last other system, on the rows that both have
    difference: "Scores | None" = None  # this system minus that one
    comparisons: Mapping[str, "tuple[Scores, Scores]"] = field(default_factory=dict)  # by system
    ids: tuple[str | int, ...] = ()  # of the rows, if they came from a table
    # For a report: each row's texts, and its evidence and omissions.
    _texts: tuple[Texts, ...] = field(default=(), repr=False, compare=False)
    _details: tuple[Mapping[str, Any], ...] = field(default=(), repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """What `summlab score --json` prints."""
        paired = {"against": self.against, "difference": self.difference}
        others = {
            name: {"against": theirs.to_dict(), "difference": difference.to_dict()}
            for name, (theirs, difference) in self.comparisons.items()
        }
        return {
            "n": len(self.rows),
            **{measure: self._figure(measure) for measure in self.means},
            "signatures": dict(self.signatures),
            "notes": list(self.notes),
            **{name: scores.to_dict() for name, scores in paired.items() if scores},
            **({"comparisons": others} if others else {}),
        }

    def to_pandas(self) -> "pd.DataFrame":
        """A DataFrame of `rows`, indexed by their ids if they have any."""
        table = Rows(self.rows).to_pandas()
        return table.set_axis(list(self.ids)).rename_axis("id") if self.ids else table

    def _figure(self, measure: str) -> dict[str, Any]:
        """`unanswered` counts the empty summaries that the mean leaves out."""
        pairs = zip(self.rows, self._texts, strict=False)
        blank = sum(row[measure] is None and not text["prediction"].strip() for row, text in pairs)
        found = self.means[measure].to_dict(self._scale(measure))
        return found | ({"unanswered": blank} if blank else {})

    def _scale(self, measure: str) -> tuple[float | None, float | None]:
        if measure in ("bartscore", "copy_length"):
            return None, None
        top = 1 if measure.endswith(("bertscore", "faithfulness")) else 100
        is_signed = measure == "bertscore" or "paired" in self.signatures.get("intervals", "")
        return -top if is_signed else 0, top


class Scorer:
    """Some metrics, loaded and ready to score one row at a time."""

    def __init__(
        self, metrics: str | Sequence[str] | None, roles: Collection[str], options: ScoreOptions
    ) -> None:
        self.options = options
        names = _metric_names(metrics, roles, options)
        self.metrics = {name: load_metric(name, options) for name in names}
        self.signatures = {name: metric.signature for name, metric in self.metrics.items()}

    def row(self, texts: Texts) -> tuple[RowScores, list[str]]:
        """The row's measures, and whatever makes them less than they seem."""
        check_stop()
        if problem := self.problem(texts):
            raise InputError(problem)
        scores: dict[str, float | None] = {}
        flags = [] if one_line(texts["prediction"]) else ["empty prediction"]
        for name, metric in self.metrics.items():
            role = needed_role(name, self.options, texts)
            if role not in texts:
                flags.append(f"no {role}, so no {name}")
                continue
            others = [text for key, text in texts.items() if key.partition(" ")[0] == role]
            try:
                each = [metric.measure({**texts, role: text}) for text in others]
            except InputError as error:
                flags.append(f"no {name}. {str(error).rstrip('.')}")
                continue
            scores.update(each[0] if len(each) == 1 else _best(each))
            if len(each) > 1:
                flags.append("several references, of which the best counts")
            if any(map(metric.mishandles, (texts["prediction"], *others))):
                flags.append(metric.caveat)
        return scores, list(dict.fromkeys(flags))

    def problem(self, texts: Texts) -> str | None:
        """Why the row cannot be scored, if `row` would refuse it."""
        if "rouge" not in self.metrics or "reference" not in texts:
            return None
        return length_problem({role: text for role, text in texts.items() if role != "document"})

    def gather(self, rows: Sequence[tuple[RowScores, Sequence[str]]]) -> Scores:
        counts = Counter(flag for _, flags in rows for flag in flags)
        notes = [f"{count} of {len(rows)} rows: {flag}." for flag, count in counts.items()]
        seed = self.options.seed
        intervals = Signature(bootstrap=RESAMPLES, level=95, seed=seed)
        signatures = {**self.signatures, "intervals": intervals}
        gathered = _gather([scores for scores, _ in rows], signatures, notes, seed)
        shares = {
            name: percentage([bool(row[name]) for row in gathered.rows if row[name] is not None])
            for name in gathered.means.keys() & SHARES
        }
        return replace(gathered, means={**gathered.means, **shares})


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
    texts = _aligned({"prediction": predictions, "reference": references, "document": documents})
    scorer = Scorer(metrics, {role for row in texts for role in row}, options or ScoreOptions())
    with stoppable(should_stop):
        return replace(scorer.gather(list(map(scorer.row, texts))), _texts=tuple(texts))


def present_texts(**texts: str | Sequence[str | None] | None) -> Texts:
    """A blank reference or document counts as absent; a blank prediction is scored.

    Several references get the roles "reference", "reference 2" and so on.
    """
    found = {}
    for role, given in texts.items():
        listed = [given] if isinstance(given, str) else given or ()
        kept = [t for t in listed if t is not None and (role == "prediction" or one_line(t))]
        for number, text in enumerate(map(mend_unicode, kept), 1):
            plain = text if role == "document" else marks_as_lines(text)
            found[role if number == 1 else f"{role} {number}"] = plain
    return found


def record_texts(record: Record) -> Texts:
    return present_texts(
        prediction=record.prediction, reference=record.references, document=record.document
    )


def _best(each: Sequence[RowScores]) -> RowScores:
    """Each measure's highest value, as rouge-score and bert-score treat several references."""
    best: dict[str, float | None] = {}
    for row in each:
        for measure, value in row.items():
            if measure in DETAIL_FIELDS or value is None:
                continue
            if (held := best.get(measure)) is None or value > held:
                # Details, such as what was left out, are of the reference that scored best.
                best |= {measure: value, **{k: row[k] for k in DETAIL_FIELDS if k in row}}
    return best


def compare(ours: Scores, theirs: Scores, *, seed: int = 0) -> Scores:
    """Subtract one system's scores from another's, row by row.

    Returns:
        Ours minus theirs. An interval that leaves out 0 marks a real difference.

    Raises:
        InputError: The two have different numbers of rows, or different settings.
    """
    if len(ours.rows) != len(theirs.rows):
        raise InputError(f"Cannot pair {len(ours.rows)} rows with {len(theirs.rows)}.")
    for name, signature in ours.signatures.items():
        if name != "intervals" and theirs.signatures.get(name, signature) != signature:
            raise InputError(f"The two systems' {name} scores have different settings.")
    rows = [
        {
            measure: value - other
            for measure, value in row.items()
            if value is not None and (other := their_row.get(measure)) is not None
        }
        for row, their_row in zip(ours.rows, theirs.rows, strict=True)
    ]
    intervals = Signature(paired_bootstrap=RESAMPLES, level=95, seed=seed)
    # A system set against itself differs by exactly 0, however few the rows.
    mean = bootstrap_mean if len(rows) > 1 and ours.rows == theirs.rows else estimate
    return _gather(rows, {**ours.signatures, "intervals": intervals}, [], seed, mean)


def _metric_names(
    metrics: str | Sequence[str] | None, roles: Collection[str], options: ScoreOptions
) -> list[str]:
    if metrics is None:
        names = [name for name in ("rouge", "novelty") if needed_role(name, options) in roles]
        if not names:
            raise InputError("There is nothing to score against: give references or documents.")
        return names
    given = metrics.split(",") if isinstance(metrics, str) else metrics
    names = list(dict.fromkeys(name.strip().lower() for name in given if name.strip()))
    if not names:
        raise InputError("No metric is named.")
    for name in names:
        if (role := needed_role(name, options, roles)) not in roles:
            raise InputError(f"{name} needs a {role}, and no row has one.")
    return names


def _aligned(columns: Mapping[str, str | Iterable[Any] | None]) -> list[Texts]:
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
    return [present_texts(**{role: lists[role][i] for role in lists}) for i in range(count)]


def _gather(
    rows: Sequence[RowScores],
    signatures: Mapping[str, str],
    notes: Sequence[str],
    seed: int,
    mean: Callable[[Sequence[float], int], Estimate] = estimate,
) -> Scores:
    measures = dict.fromkeys(name for row in rows for name in row if name not in DETAIL_FIELDS)
    samples = {m: [value for row in rows if (value := row.get(m)) is not None] for m in measures}
    return Scores(
        rows=tuple({measure: row.get(measure) for measure in measures} for row in rows),
        means={measure: mean(values, seed) for measure, values in samples.items() if values},
        signatures=signatures,
        notes=tuple(notes),
        _details=tuple({name: row[name] for name in DETAIL_FIELDS if name in row} for row in rows),
    )
