"""What a comparison of summarizers shows: who is better, on how many rows, and how surely."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from core.metrics.intervals import FEW_ROWS, percentage
from core.metrics.measures import HIGHER, describe, format_estimate, format_score
from core.report.findings import counted, framed, listed, percent
from core.report.suite_view import suite_findings
from core.runs.gaps import Gap
from core.runs.rows import ResultRow
from core.runs.run import Run
from core.runs.summaries import judged_text, preferences

# These always get a finding, in this order. Truth comes before likeness to a reference.
_MAIN = ("any_unsupported", "conveyed", "rouge1")
# These get one if they show a sure winner that the main ones do not.
_OTHERS = ("faithfulness", "bertscore", "bartscore", "rouge2", "rougeLsum", "repetition")
RANKED = (*_MAIN, *_OTHERS)

_SUBJECTS = {  # Each stands in place of a title, and is a percentage.
    "conveyed": "how much of the reference it conveys",
    "any_unsupported": "how few summaries state something unsupported",
}
_READINGS = {
    "sections": "the document was read in sections",
    "cut": "only the start of the document was read",
    "too_short": "the document is too short to summarize, and is returned unchanged",
}
_FEW_DIFFERENCES = 20  # rows on which two systems differ
_MOST_RIVALS = 3  # in one finding
_LONGER = 1.25  # a ratio of lengths that sways the scores


class Standing(NamedTuple):
    measure: str
    sentence: str
    sure_wins: frozenset[tuple[str, str]] = frozenset()  # pairs of a winner and a loser
    differs: bool = True  # whether any row has different scores


def comparison_findings(run: Run) -> list[str]:
    """Return about five sentences or short paragraphs, the one that matters most first."""
    findings, standings = list(suite_findings(run)), _standings(run)
    most = max((mean.n for means in run.means.values() for mean in means.values()), default=0)
    if most < FEW_ROWS and (most < 2 or len(run.rows) == 1 or not standings):
        findings.append(
            f"With {counted(most, 'row')}, there are too few rows to trust these figures or to "
            f"name a winner. It takes at least {FEW_ROWS}."
        )
    findings += [standing.sentence for standing in standings[:1]]
    findings += [*_preferences(run), *(standing.sentence for standing in standings[1:])]
    return framed(run, [*findings, *_lengths(run)], list(_blind_spots(run)))


def ranked_systems(run: Run, measure: str) -> list[str]:
    """Return the systems that a measure is evidence on, the best first, by their paired gaps."""
    systems = [
        system
        for system, means in run.means.items()
        if measure in means and judged_text(run, system, measure) != "own choice"
    ]

    def lead(system: str) -> float:
        gaps = (run.gap(system, other, measure) for other in systems)
        return describe(measure).better * sum(gap.estimate.mean for gap in gaps if gap)

    return sorted(systems, key=lead, reverse=True)


def _standings(run: Run) -> list[Standing]:
    """Return a finding for each measure that matters: truth first, and then the sure gaps."""
    found: list[Standing] = []
    for measure in RANKED:
        if standing := _standing(run, measure):
            known = {pair for earlier in found for pair in earlier.sure_wins}
            if measure in _MAIN or standing.sure_wins - known or not found:
                found.append(standing)

    def urgency(standing: Standing) -> tuple[bool, bool, bool]:
        is_truth = standing.measure == "any_unsupported" and standing.differs
        return is_truth, bool(standing.sure_wins), standing.differs

    return sorted(found, key=urgency, reverse=True)


def _standing(run: Run, measure: str) -> Standing | None:
    """Return the finding on which system leads by one measure, or None if none has it."""
    if not (systems := ranked_systems(run, measure)):
        return None
    leader, *others = systems
    subject = _SUBJECTS.get(measure, describe(measure).title)
    gaps = {other: gap for other in others if (gap := run.gap(leader, other, measure))}

    def name(system: str) -> str:
        return f"{system} (before mending)" if judged_text(run, system, measure) else system

    def mean(system: str) -> str:
        unit = "%" if measure in _SUBJECTS else ""
        return format_score(measure, run.means[system][measure].mean) + unit

    if not gaps:
        alone = run.means[leader][measure]
        figure = percent(alone) if measure in _SUBJECTS else format_estimate(measure, alone, True)
        size = counted(alone.n, "row")
        if measure == "any_unsupported":
            said = f"{figure} of the summaries by {name(leader)} state something unsupported"
            return Standing(measure, f"{said}, over {size}.")
        return Standing(measure, f"On {subject}, {name(leader)} scores {figure}, over {size}.")
    beaten = [other for other, gap in gaps.items() if _is_sure_win(gap)]
    differs = any(gap.wins or gap.losses for gap in gaps.values())
    # The closest rivals say how safe the lead is, and the last says how far the others trail.
    shown = list(dict.fromkeys([*gaps][: _MOST_RIVALS - 1] + [*gaps][-1:]))
    figures = listed(f"{mean(system)} for {name(system)}" for system in (leader, *shown))
    if len(beaten) == len(gaps):
        opening = f"{leader} is ahead on {subject}: {figures}."
    elif any(gap.outcome == "tied" or not gap.estimate.mean for gap in gaps.values()):
        opening = f"No system is alone ahead on {subject}: {figures}."
    else:
        opening = f"{leader} may be ahead on {subject}: {figures}."
    clauses = [_rival(leader, other, gaps[other], len(gaps) > 1) for other in shown]
    if unsettled := [gaps[other] for other in shown if gaps[other].outcome == "unsettled"]:
        needed = max(gap.rows_to_settle for gap in unsettled)
        clauses.append(f"About {needed:,} rows would settle it.")
    sure_wins = frozenset((leader, other) for other in beaten)
    return Standing(measure, " ".join([opening, *clauses]), sure_wins, differs)


def _is_sure_win(gap: Gap) -> bool:
    return gap.outcome == "sure" and gap.estimate.mean * describe(gap.measure).better > 0


def _rival(leader: str, other: str, gap: Gap, names_leader: bool) -> str:
    """Say how one system compares with the leader. `gap` is the leader minus that system."""
    about = describe(gap.measure)
    lead = gap.estimate if about.better == HIGHER else gap.reversed().estimate
    size = f"the gap of {format_estimate(gap.measure, lead, brief=True)}"
    if gap.outcome == "tied":
        return f"{other} is tied with {leader}: {size} is too small to matter."
    if not (gap.wins or gap.losses):
        rows = counted(gap.estimate.n, "row")
        return f"{other} scores as {leader} does on {rows}; too few to rule out a gap."
    worse = f"worse than {leader}" if names_leader else "worse"
    rows = f"{other} is {worse} on {counted(gap.wins, 'row')} and better on {gap.losses or 'none'}"
    if gap.outcome == "sure":
        return f"{rows}, and {size} is beyond chance."
    if gap.wins + gap.losses < _FEW_DIFFERENCES:
        return f"{rows}; too few to be sure."
    return f"{rows}, but {size} may be chance."


def _blind_spots(run: Run) -> Iterator[str]:
    """Say what was not measured."""
    if not any((row.get("reference") or "").strip() for row in run.inputs):
        yield (
            "There are no references, so nothing here says which summaries pick what matters. "
            f"Add a column of references{', or vote on pairs' if len(run.rows) > 1 else ''}."
        )
    if steered := [s for s in run.rows if judged_text(run, s, "faithfulness") == "own choice"]:
        yield (
            f"The judge chose the sentences of {listed(steered)}, so it is no judge of them. "
            "Summarize again, or judge with another model."
        )
    elif "faithfulness" not in run.measures and any(row.get("document") for row in run.inputs):
        yield "Faithfulness was not checked, so a summary can score well here and still be false."


def _lengths(run: Run) -> Iterator[str]:
    """Yield a warning if one system's summaries are much longer than another's."""
    lengths = {s: means["words"].mean for s, means in run.means.items() if "words" in means}
    if lengths and max(lengths.values()) > _LONGER * min(lengths.values()):
        each = listed(f"{counted(round(n), 'word')} for {system}" for system, n in lengths.items())
        yield f"Length alone can move these scores, and an average summary has {each}."


def _preferences(run: Run) -> Iterator[str]:
    """Yield the outcome of the blind votes on each pair of systems."""
    for pair, wins in preferences(run).items():
        first, second = sorted(pair, key=lambda system: -wins[system])
        tally = (
            f"In blind votes, {first} beat {second} {counted(wins[first], 'time')}, lost "
            f"{wins[second]:,} and drew {wins[None]:,}"
        )
        decided = [True] * wins[first] + [False] * wins[second]
        if len(decided) >= FEW_ROWS and (share := percentage(decided)).low > 50:
            yield f"{tally}. With {percent(share)} of the wins, {first} is preferred."
        else:
            yield f"{tally}: too few votes to tell."


def comparison_notes(run: Run) -> list[str]:
    """Return the caveats on the figures, other than the rows that are lost."""
    notes = []
    for system, rows in run.rows.items():
        caveats = Counter(caveat for row in rows for caveat in _caveats(row))
        notes += [f"{system}, {n:,} of {len(rows):,} rows: {c}." for c, n in caveats.items()]
        if judged_text(run, system, "faithfulness") == "draft":
            notes.append(
                f"The judge helped to mend the summaries of {system}, so its figures of "
                "faithfulness are those of the drafts, before mending. To score the mended "
                "summaries, use another judge."
            )
    ids = Counter(str(row["id"]) for row in run.inputs)
    if repeated := [name for name, count in ids.items() if count > 1]:
        notes.append(f"Some ids, such as {repeated[0]!r}, stand on several rows. All are counted.")
    if uncounted := len(run.votes) - sum(tally.total() for tally in preferences(run).values()):
        verb = "is" if uncounted == 1 else "are"
        notes.append(
            f"{counted(uncounted, 'vote')} on other summaries than these {verb} not counted."
        )
    return [*notes, *run.remarks]


def _caveats(row: ResultRow) -> Sequence[str]:
    return [*row.get("caveats", ()), *filter(None, [_READINGS.get(row.get("reading", ""))])]
