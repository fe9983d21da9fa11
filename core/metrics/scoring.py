"""Scoring one summary at a time by several metrics."""

from collections.abc import Collection, Mapping, Sequence

from core.errors import InputError, check_stop
from core.metrics.registry import DETAIL_FIELDS, ScoreOptions, Texts, load_metric, needed_role
from core.metrics.rouge import length_problem
from core.text.cleaning import is_blank, marks_as_lines, mend_unicode

RowScores = Mapping[str, float | None]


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
        """Return one row's scores by measure, and any caveats about them."""
        check_stop()
        if problem := self.problem(texts):
            raise InputError(problem)
        scores: dict[str, float | None] = {}
        caveats = ["empty prediction"] if is_blank(texts["prediction"]) else []
        for name, metric in self.metrics.items():
            role = needed_role(name, self.options, texts)
            if role not in texts:
                caveats.append(f"no {role}, so no {name}")
                continue
            targets = [text for key, text in texts.items() if key.partition(" ")[0] == role]
            try:
                results = [metric.measure({**texts, role: text}) for text in targets]
            except InputError as error:
                caveats.append(f"no {name}. {str(error).rstrip('.')}")
                continue
            scores.update(results[0] if len(results) == 1 else _best(results))
            if len(results) > 1:
                caveats.append("several references, of which the best counts")
            if any(map(metric.mishandles, (texts["prediction"], *targets))):
                caveats.append(metric.caveat)
        return scores, list(dict.fromkeys(caveats))

    def problem(self, texts: Texts) -> str | None:
        """Return why the row cannot be scored, or None if it can."""
        if "rouge" not in self.metrics or "reference" not in texts:
            return None
        return length_problem({role: text for role, text in texts.items() if role != "document"})


def present_texts(**texts: str | Sequence[str | None] | None) -> Texts:
    """Return the texts by role, without blank references and documents.

    Several references get the roles "reference", "reference 2" and so on.
    """
    by_role = {}
    for role, value in texts.items():
        listed = [value] if isinstance(value, str) else value or ()
        kept = [t for t in listed if t is not None and (role == "prediction" or not is_blank(t))]
        for number, text in enumerate(map(mend_unicode, kept), 1):
            plain = text if role == "document" else marks_as_lines(text)
            by_role[role if number == 1 else f"{role} {number}"] = plain
    return by_role


def _best(results: Sequence[RowScores]) -> RowScores:
    """Return each measure's highest value over the references, as rouge-score does."""
    best: dict[str, float | None] = {}
    for row in results:
        for measure, value in row.items():
            if measure in DETAIL_FIELDS or value is None:
                continue
            if (held := best.get(measure)) is None or value > held:
                # Details, such as what was left out, are of the reference that scored best.
                best |= {measure: value, **{k: row[k] for k in DETAIL_FIELDS if k in row}}
    return best


def _metric_names(
    metrics: str | Sequence[str] | None, roles: Collection[str], options: ScoreOptions
) -> list[str]:
    if metrics is None:
        names = [name for name in ("rouge", "novelty") if needed_role(name, options) in roles]
        if not names:
            raise InputError("There is nothing to score against: give references or documents.")
        return names
    listed = metrics.split(",") if isinstance(metrics, str) else metrics
    names = list(dict.fromkeys(name.strip().lower() for name in listed if name.strip()))
    if not names:
        raise InputError("No metric is named.")
    for name in names:
        if (role := needed_role(name, options, roles)) not in roles:
            raise InputError(f"{name} needs a {role}, and no row has one.")
    return names
