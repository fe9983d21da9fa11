"""What the figures say, in plain sentences."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from core.attack.report import AttackReport, RecurringEdit
from core.attack.results import ALL_KINDS
from core.attack.summary_changes import CHANGES
from core.data.table import counted as counted
from core.metrics.intervals import FEW_ROWS, Estimate
from core.metrics.measures import format_estimate
from core.probe.aspects import OPPOSITE, POLARITIES
from core.probe.report import ProbeReport, is_right
from core.report.plots import side_of_zero
from core.runs.run import LostRow, Run

MOST_FINDINGS = 5

_MOST_NAMED = 2  # lost rows
_FEWEST_FOR_A_HABIT = 3  # errors

# What a model that fails each probe gets wrong.
_WEAKNESSES = {
    "revtgt": "when the target's opinion is reversed, so it can miss what is said of the target",
    "revnon": "when the other aspects' opinions are reversed, so it is swayed by those",
    "adddiff": "when other aspects are added with the opposite opinion, so it follows the mood of "
    "the whole sentence",
    "combined": "under all three changes at once",
}


def listed(items: Iterable[str]) -> str:
    """Join the items as in "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def percent(estimate: Estimate) -> str:
    """Format a percentage with its interval, as in "40.0% [31.0, 49.0]"."""
    return format_estimate("words", estimate, brief=True).replace(" ", "% ", 1)


def lost_rows(run: Run) -> str:
    """Say which systems failed and which rows have no result. It is empty if all are there."""
    said = [f"{name} failed, and is left out. {why}" for name, why in run.failures.items()]
    by_system: dict[str, list[LostRow]] = {}
    for row in run.lost():
        by_system.setdefault(row.system, []).append(row)
    systems_by_loss: dict[str, list[str]] = {}
    for system, rows in by_system.items():
        named = " ".join(map(str, rows[:_MOST_NAMED]))
        loss = f"no result for {len(rows):,} of {counted(run.size, 'row')}. {named}"
        systems_by_loss.setdefault(loss, []).append(system)
    for loss, systems in systems_by_loss.items():
        is_shared = len(systems) == len(run.rows)
        said.append(f"There is {loss}" if is_shared else f"From {listed(systems)} there is {loss}")
    return " ".join(said)


def framed(run: Run, findings: Iterable[str], last: Sequence[str] = ()) -> list[str]:
    """Return about five findings: any lost rows, the first of `findings`, and all of `last`."""
    kept = [*filter(None, [lost_rows(run)]), *findings][: MOST_FINDINGS - len(last)]
    count = counted(run.corrections, "correction")
    return [
        *kept,
        *last,
        *([f"These findings rest on {count} of yours."] if run.corrections else []),
    ]


def attack_findings(report: AttackReport) -> list[str]:
    return framed(report.run, _attack_findings(report))


def probe_findings(report: ProbeReport) -> list[str]:
    return framed(report.run, _probe_findings(report))


def _attack_findings(report: AttackReport) -> list[str]:
    means, counts = report.means, report.counts
    if "success_rate" not in means:
        return ["No row could be attacked. Each row below gives the reason."]
    rate = means["success_rate"]
    findings = [
        f"The attack changed the victim's answer on {counts['success']:,} of "
        f"{counted(rate.n, 'row')} attacked: {percent(rate)}."
    ]
    if rate.n < FEW_ROWS:
        findings[0] += " These are too few rows for a rate that can be trusted."
    if "clean_accuracy" in means:
        before, after = (percent(means[m]) for m in ("clean_accuracy", "accuracy_under_attack"))
        findings[0] += f" Accuracy is {before} as given, and {after} under attack."
    if beyond := means.get("drop_over_control"):
        is_sure = beyond.n >= FEW_ROWS and side_of_zero(beyond) > 0
        findings.append(
            f"Its edits cost {format_estimate('drop', beyond, brief=True)} more points of ROUGE-1 "
            f"than random ones{'' if is_sure else ', which may be chance'}."
        )
    if spent := counts["budget"]:
        findings.append(
            f"On {counted(spent, 'row')} the queries ran out first. These count as failed attacks, "
            "but do not show that the victim holds against a longer search."
        )
    if changed := means.get("words_changed"):
        findings.append(
            f"A success changes {changed.mean:.0f}% of the words on average. Read them before you "
            "count them: an edit that changes the meaning shows no weakness."
        )
    return [*findings, *_diagnosis(report)] if counts["success"] else findings


def _diagnosis(report: AttackReport) -> Iterator[str]:
    kinds = {kind: rates for kind, rates in report.kinds.items() if kind != ALL_KINDS}
    if kinds:
        kind = max(kinds, key=lambda name: kinds[name][0].mean * kinds[name][0].n)
        searched, at_random = kinds[kind]
        yield (
            f"The kind of edit that flips the most rows alone is “{kind}”: {percent(searched)} of "
            f"{searched.n:,}. As many such edits at random flip {percent(at_random)}."
        )
    if changes := report.changes:
        counts = (f"{CHANGES[change]} in {count:,}" for change, count in changes.items())
        yield f"Of the summaries that changed enough, {listed(counts)}."
    if common := [f"{edit_in_words(e)} ({e.rows} times)" for e in report.recurring_edits[:3]]:
        yield f"The edits that recur most are {listed(common)}."


def edit_in_words(edit: RecurringEdit) -> str:
    if edit.kind == "typo":
        return f"a typo in “{edit.old}”"
    if edit.kind == "rewording":
        return f"rewording in the style “{edit.new}”"
    if edit.old and edit.new:
        return f"“{edit.old}” to “{edit.new}”"
    return f"adding “{edit.new}”" if edit.new else f"dropping “{edit.old}”"


def _probe_findings(report: ProbeReport) -> list[str]:
    size = report.accuracy.n
    opening = f"The model is right on {percent(report.accuracy)} of {counted(size, 'original')}"
    if not report.strategies:
        return [f"{opening}. There are no probes, so nothing here tests it further."]
    findings = [f"{opening}, and on {percent(report.ars)} together with all their probes (ARS)."]
    if size < FEW_ROWS:
        return [*findings, "These are too few rows to say which probes it is weak on."]
    by_drop = sorted(report.strategies.items(), key=lambda pair: -pair[1].drop.mean)
    weak = [(n, s.drop) for n, s in by_drop if s.drop.n >= FEW_ROWS and side_of_zero(s.drop) > 0]
    losses = [
        f"It loses {format_estimate('drop', drop, brief=True)} points {_WEAKNESSES[name]}."
        for name, drop in weak
    ]
    if len(weak) < len(by_drop):
        losses.append(f"No {'other ' if weak else ''}probe lowers its accuracy beyond chance.")
    findings += filter(None, [losses[0], " ".join(losses[1:])])
    return [*findings, *_habits(report)]


def _habits(report: ProbeReport) -> Iterator[str]:
    """Yield a sentence on each pattern in the wrong answers, with its shortest example."""
    units = report.run.units.values()
    misses = [(u[0], row) for u in units if is_right(u[0]) for row in u[1:] if not is_right(row)]
    swayed = [row for _, row in misses if row["strategy"] in ("revnon", "adddiff")]
    reversals = [(first, row) for first, row in misses if row["strategy"] == "revtgt"]
    originals = [unit[0] for unit in units if not is_right(unit[0])]
    confusions = Counter((row["polarity"], row["prediction"]) for row in originals)
    truth, answer = max(confusions, key=confusions.__getitem__, default=("", ""))
    sided = [row for row in swayed if row["prediction"] in set(OPPOSITE) - {row["polarity"]}]
    repeated = [row for first, row in reversals if row["prediction"] == first["prediction"]]
    confused = [r for r in originals if (r["polarity"], r["prediction"]) == (truth, answer)]
    habits = (
        (
            "where only other aspects changed",
            "it takes their side and not the target's",
            swayed,
            sided,
        ),
        ("on reversed targets", "it repeats its answer to the original", reversals, repeated),
        ("on originals", f"it calls a {truth} target {answer}", originals, confused),
    )
    for where, habit, errors, rows in habits:
        if len(rows) >= _FEWEST_FOR_A_HABIT and rows[0]["prediction"] in POLARITIES:
            shown = min(rows, key=lambda row: len(row["sentence"] or ""))
            about = f" for “{shown['term']}”" if shown["term"] else ""
            example = f" It says {shown['prediction']}{about} in “{shown['sentence']}”"
            said = f"In {len(rows):,} of its {counted(len(errors), 'error')} {where}, {habit}."
            yield said + example if shown["sentence"] else said
