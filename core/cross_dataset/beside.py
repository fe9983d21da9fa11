"""Setting a user's study beside ours, under matching names and on one scale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from core.cross_dataset.cells import Cell
from core.cross_dataset.layout import known_measure
from core.cross_dataset.study import Study, fraction_systems, off_scale_systems, top_scores
from core.data.columns import plain_name
from core.metrics.measures import describe, measure_title

OURS = " (ours)"  # after the names of our systems

_DATASET_SPELLINGS = {
    "cnndm": ("cnndailymail", "cnnanddailymail", "cnndailymail300"),
    "xsum": ("bbcxsum", "extremesummarization"),
    "reddit_tifu": ("reddit", "tifu"),
    "us_patents": ("pap2pat",),
}
_ROUGHLY = (
    "The systems marked (ours) are few-shot runs, scored on our own samples of these data sets. "
    "Unless yours had the same documents, compare the two only roughly."
)


@dataclass(frozen=True)
class MeasureMatch:
    """How a measure of the user's relates to ours.

    Attributes:
        ours: Our name for the measure, or "" if we do not have it.
        are_fractions: Whether its scores from 0 to 1 are to be multiplied by 100. None if unknown.
    """

    ours: str
    are_fractions: bool | None = None


def guess_datasets(ours: Study, theirs: Study) -> dict[str, str]:
    """Return the user's name for each of our data sets, or "" if they do not seem to have it."""
    by_spelling = {plain_name(name): name for name in theirs.datasets}

    def their_name(dataset: str) -> str:
        spellings = (plain_name(dataset), *_DATASET_SPELLINGS.get(dataset, ()))
        return next((by_spelling[s] for s in spellings if s in by_spelling), "")

    return {dataset: their_name(dataset) for dataset in ours.datasets}


def guess_measure(ours: Study, theirs: Study, measure: str) -> MeasureMatch:
    """Match a measure by its name. Only ROUGE that never passes 1 is surely given as fractions."""
    name = known_measure(measure)
    is_sure = name.startswith("rouge") and not off_scale_systems(theirs, measure)
    return MeasureMatch(name if name in ours.measures else "", True if is_sure else None)


def has_scale_choice(theirs: Study, measure: str, match: MeasureMatch) -> bool:
    """Say whether scores from 0 to 1 are to stand beside scores that run to 100."""
    if describe(match.ours).bounds == (0, 100):
        return bool(fraction_systems(theirs, measure))
    return bool(off_scale_systems(theirs, measure))


def beside(
    ours: Study, theirs: Study, measure: str, match: MeasureMatch, datasets: Mapping[str, str]
) -> Study:
    """Return the user's study with our systems added, and with `measure` under our name for it.

    Args:
        datasets: The user's name for each of our data sets, as `guess_datasets` returns them.

    Returns:
        The user's systems alone, with a note that says why, if nothing matches or the scale is
        unknown.
    """

    def alone(study: Study, reason: str) -> Study:
        return replace(study, notes=(*study.notes, f"Our systems are not shown: {reason}"))

    is_unclear = has_scale_choice(theirs, measure, match) and match.are_fractions is None
    theirs = _on_our_scale(theirs, measure, match, is_unclear)
    shared = {name: their_name for name, their_name in datasets.items() if their_name}
    if not match.ours:
        return alone(theirs, f"if “{measure}” is a measure of ours, choose it above.")
    if not shared:
        return alone(theirs, "if a data set of yours is one of ours, choose it above.")
    if len(set(shared.values())) < len(shared):
        return alone(theirs, "one data set of yours is chosen for two of ours.")
    if is_unclear:
        return alone(theirs, "say above what your scores from 0 to 1 mean.")
    return _with_ours(ours, theirs, match.ours, shared)


def without_ours(study: Study) -> Study:
    """Return a study without the systems that `beside` added to it."""
    systems = tuple(system for system in study.systems if not system.endswith(OURS))
    if systems == study.systems:
        return study
    cells = [cell for cell in study._cells if not cell.system.endswith(OURS)]
    return replace(study, systems=systems, _cells=cells, _samples={})


def _on_our_scale(theirs: Study, measure: str, match: MeasureMatch, is_unclear: bool) -> Study:
    """Return the study with `measure` renamed and rescaled, and with a note on any rescaling."""
    name, factor, systems = match.ours or measure, 1.0, []
    if match.are_fractions and has_scale_choice(theirs, measure, match):
        factor, systems = 100, fraction_systems(theirs, measure)
    elif describe(name).bounds == (0, 1):
        factor, systems = 0.01, [s for s, top in top_scores(theirs, measure).items() if top > 1]

    def rescaled(cell: Cell) -> Cell:
        scores = {other: values for other, values in cell.scores.items() if other != name}
        if measure in cell.scores:
            multiplier = factor if cell.system in systems else 1
            scores[name] = [score and score * multiplier for score in cell.scores[measure]]
        return replace(cell, scores=scores)

    note = (
        f"The scores of {', '.join(systems)} are multiplied by {factor:g}, to put all of "
        f"{measure_title(name)} on one scale."
    )
    return replace(
        theirs,
        notes=(*theirs.notes, note) if systems else theirs.notes,
        _has_given_scores=is_unclear,
        _cells=list(map(rescaled, theirs._cells)),
        _samples={},
    )


def _with_ours(ours: Study, theirs: Study, measure: str, shared: Mapping[str, str]) -> Study:
    """Add our systems' cells on the `shared` data sets, which are given the user's names."""
    theirs = without_ours(theirs)  # They are there already in a table that the page wrote.
    cells = [
        replace(
            cell,
            system=cell.system + OURS,
            train=cell.train and shared[cell.train],
            test=shared[cell.test],
            # The documents are not known to be the user's, so they must not be paired by id.
            ids=[f"ours:{document}" for document in cell.ids],
        )
        for cell in ours._cells
        if cell.system in ours.systems and measure in cell.scores
        if cell.test in shared and cell.train in (None, *shared)
    ]
    notes = [*theirs.notes, _ROUGHLY]
    if lacking := [name for name in theirs.datasets if name not in shared.values()]:
        notes.append(f"Ours have no scores on {', '.join(lacking)}, and no rank while that is on.")
    described = {system + OURS: about for system, about in ours.settings["systems"].items()}
    scored = {cell.system for cell in cells}
    return replace(
        theirs,
        systems=(*(s + OURS for s in ours.systems if s + OURS in scored), *theirs.systems),
        ceilings=(*(system + OURS for system in ours.ceilings), *theirs.ceilings),
        settings={**theirs.settings, "systems": described | theirs.settings.get("systems", {})},
        notes=tuple(notes),
        _cells=[*theirs._cells, *cells],
        _samples={},
    )
