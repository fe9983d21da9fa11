"""What the figures say, in plain sentences. A gap whose paired interval includes 0 is a tie."""

from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import fmean

from core.attack.report import AttackReport, RecurringEdit
from core.attack.results import ALL_KINDS
from core.attack.summary_changes import CHANGES
from core.data.runner import ResultRow
from core.metrics.intervals import FEW_ROWS, Estimate, percentage
from core.metrics.measures import HIGHER, describe, format_estimate, format_score
from core.metrics.registry import OMITTED
from core.probe.aspects import OPPOSITE, POLARITIES
from core.probe.report import ProbeReport, group_units, is_right
from core.report.plots import side_of_zero
from core.report.score_table import ScoreTable

# The measures that get a sentence on who is ahead. The table marks the others' ties.
RANKED = ("rouge1", "rouge2", "rougeLsum", "bertscore", "bartscore", "conveyed", "any_unsupported")

_SUBJECTS = {  # in place of a title, with the unit
    "conveyed": ("how much of the reference a summary conveys", "%"),
    "any_unsupported": ("how few summaries have an unsupported sentence", "%"),
}
_FEWEST_FOR_A_HABIT = 3  # errors
_LONGER = 1.25  # a ratio of lengths that sways the scores
_UNTOUCHED = 0.9  # of a part's characters; the spaces between sentences belong to none

# What a model that fails each probe gets wrong.
_WEAKNESSES = {
    "revtgt": "when the target's opinion is reversed, so it can miss what is said of the target",
    "revnon": "when the other aspects' opinions are reversed, so it is swayed by those",
    "adddiff": "when other aspects are added with the opposite opinion, so it follows the mood of "
    "the whole sentence",
    "combined": "under all three changes at once",
}


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _share(estimate: Estimate) -> str:
    return format_estimate("words", estimate, brief=True).replace(" ", "% ", 1)


def comparison_findings(table: ScoreTable) -> list[str]:
    findings = [f"{name} failed, and is left out. {why}" for name, why in table.failures.items()]
    size = len(table.inputs)
    findings += [
        f"{system} has no summary for {blank:,} of {counted(size, 'row')}, so its figures say less."
        for system in table.rows
        if (blank := table.unanswered(system))
    ]
    ranked = [measure for measure in RANKED if measure in table.scores]
    most = max((mean.n for means in table.means.values() for mean in means.values()), default=0)
    if most < FEW_ROWS:
        findings.append(too_few_rows(most))
    if most >= FEW_ROWS or len(table.rows) == 1:
        findings += [_standing(table, measure) for measure in ranked]
    if not any((row.get("reference") or "").strip() for row in table.inputs):
        findings.append(
            "There are no references, so nothing here says which summaries pick what matters. "
            "Add a column of references, or vote on pairs."
        )
    findings += [*_unsupported(table), *_omissions(table), *_lengths(table), *_times(table)]
    return [*findings, *_preferences(table)]


def too_few_rows(count: int) -> str:
    return (
        f"With {counted(count, 'row')}, there are too few rows to trust these figures or to name a "
        f"winner. It takes at least {FEW_ROWS}, and about 100 to show a gap of two points in ROUGE."
    )


def _standing(table: ScoreTable, measure: str) -> str:
    about, means = describe(measure), _having(table, measure)
    title, unit = _SUBJECTS.get(measure, (about.title, ""))
    if len(means) == 1:
        ((system, mean),) = means.items()
        figure = _share(mean) if unit else format_estimate(measure, mean, brief=True)
        return f"On {title}, {system} scores {figure}, over {counted(mean.n, 'row')}."
    order = [system for system in table.ranks(measure) if means[system].n >= FEW_ROWS]
    if len(order) < 2:
        return f"On {title}, too few rows have a score to compare the systems."
    first, *others = order

    def gap(other: str) -> str:
        pair = (first, other) if about.better == HIGHER else (other, first)
        return format_estimate(measure, table.difference(*pair, measure), brief=True)

    tied = [system for system in others if not table.beats(first, system, measure)]
    behind = [f"{s} by {gap(s)}{' points' * bool(unit)}" for s in others if s not in tied]
    scores = listed(format_score(measure, means[s].mean) + unit for s in [first, *tied])
    if not tied:
        return f"{first} is ahead on {title}, at {scores}. It beats {listed(behind)}."
    size = f"The gap of {gap(tied[0])} may be chance"
    if len(tied) > 1:
        size = f"Their gaps to {first} may be chance"
    elif (same := table.difference(first, tied[0], measure)) and same.low == same.high == 0:
        size = "Every row has the same score"
    rest = f" {first} beats {listed(behind)}." if behind else ""
    return f"{listed([first, *tied])} are tied on {title}, at {scores}. {size}.{rest}"


def _having(table: ScoreTable, measure: str) -> dict[str, Estimate]:
    return {system: means[measure] for system, means in table.means.items() if measure in means}


def _unsupported(table: ScoreTable) -> Iterator[str]:
    if shares := _having(table, "any_unsupported"):
        each = listed(f"{_share(share)} for {system}" for system, share in shares.items())
        yield (
            f"The share of summaries that state something unsupported is {each}. The check can "
            "err either way, so read the rows that it marks."
        )
        signed = {s: [row.get("signature") or "" for row in table.rows[s]] for s in shares}
        if guarded := [s for s in shares if any("|prefer_supported:" in own for own in signed[s])]:
            yield (
                f"A check also chose the sentences of {listed(guarded)}, so that share is likely "
                "too low. Read some of the rows, or measure with another judge."
            )
    elif any(row.get("document") for row in table.inputs):
        yield "Faithfulness was not checked, so a summary can score well here and still be false."


def _omissions(table: ScoreTable) -> Iterator[str]:
    conveyed, untouched = _having(table, "conveyed"), _having(table, "untouched")
    for system, rows in table.rows.items():
        parts = []
        if system in conveyed:
            parts.append(
                f"all or part of {100 - conveyed[system].mean:.0f}% of the references' sentences"
            )
        if system in untouched:
            parts.append(f"{untouched[system].mean:.0f}% of an average document")
        if not parts:
            continue
        ends = [_skips_the_end(row) for row in rows if row.get("untouched") is not None]
        end = f" It draws nothing from the last third in {sum(ends):,} of {len(ends):,} rows."
        yield f"{system} leaves out {', and '.join(parts)}.{end * any(ends)}"


def _skips_the_end(row: ResultRow) -> bool:
    size = len(row["document"].rstrip())
    spans = (part["span"] for part in row[OMITTED]["source"])
    return bool(sum(max(0, b - max(a, 2 * size / 3)) for a, b in spans) >= _UNTOUCHED * size / 3)


def _lengths(table: ScoreTable) -> Iterator[str]:
    if not (lengths := {s: mean.mean for s, mean in _having(table, "words").items()}):
        return
    each = listed(
        f"{counted(round(length), 'word')} for {system}" for system, length in lengths.items()
    )
    references = [len(text.split()) for row in table.inputs if (text := row.get("reference"))]
    beside = f", beside about {fmean(references):.0f} for a reference" if references else ""
    differ = max(lengths.values()) > _LONGER * min(lengths.values())
    yield f"An average summary has {each}{beside}." + " Length alone can move the scores." * differ


def _times(table: ScoreTable) -> Iterator[str]:
    def seconds(mean: Estimate) -> str:
        return "under 0.1 s" if mean.mean < 0.1 else f"{mean.mean:.1f} s"

    if times := _having(table, "seconds"):
        yield f"A summary takes {listed(f'{seconds(t)} with {s}' for s, t in times.items())}."


def _preferences(table: ScoreTable) -> Iterator[str]:
    for pair, wins in table.preferences.items():
        first, second = sorted(pair, key=lambda system: -wins[system])
        tally = (
            f"In blind votes, {first} beat {second} {counted(wins[first], 'time')}, lost "
            f"{wins[second]:,} and drew {wins[None]:,}"
        )
        decided = [True] * wins[first] + [False] * wins[second]
        if len(decided) < FEW_ROWS:
            yield f"{tally}: too few votes to tell."
        else:
            share = percentage(decided)
            verdict = f"{first} is preferred" if share.low > 50 else "they are tied"
            yield f"{tally}. With {_share(share)} of the wins, {verdict}."


def attack_findings(report: AttackReport) -> list[str]:
    means, counts = report.means, report.counts
    if "success_rate" not in means:
        return ["No row could be attacked. Each row below gives the reason."]
    rate = means["success_rate"]
    findings = [
        f"The attack changed the victim's answer on {counts['success']:,} of "
        f"{counted(rate.n, 'row')} attacked: {_share(rate)}."
        + " These are too few rows for a rate that can be trusted."
        * (rate.n < FEW_ROWS)
    ]
    if "clean_accuracy" in means:
        before, after = (_share(means[m]) for m in ("clean_accuracy", "accuracy_under_attack"))
        findings.append(f"Accuracy is {before} as given, and {after} under attack.")
    if beyond := means.get("drop_over_control"):
        is_sure = beyond.n >= FEW_ROWS and side_of_zero(beyond) > 0
        findings.append(
            f"Its edits cost {format_estimate('drop', beyond, brief=True)} more points of ROUGE-1 "
            f"than random ones{'' if is_sure else ', which may be chance'}."
        )
    if undecided := counts["budget"] + counts["timeout"]:
        findings.append(
            f"On {counted(undecided, 'row')} the queries or the time ran out first. These count "
            "as failed attacks, but do not show that the victim holds."
        )
    if counts["success"]:
        findings += [
            f"A success changes {means['words_changed'].mean:.0f}% of the words on average. Read "
            "them before you count them: an edit that changes the meaning shows no weakness.",
            *_diagnosis(report),
        ]
    return findings


def _diagnosis(report: AttackReport) -> Iterator[str]:
    kinds = {kind: rates for kind, rates in report.kinds.items() if kind != ALL_KINDS}
    if kinds:
        kind = max(kinds, key=lambda name: kinds[name][0].mean * kinds[name][0].n)
        searched, at_random = kinds[kind]
        yield (
            f"The kind of edit that flips the most rows alone is “{kind}”: {_share(searched)} of "
            f"{searched.n:,}. As many such edits at random flip {_share(at_random)}."
        )
    if changes := report.changes:
        counts = (f"{CHANGES[change]} in {count:,}" for change, count in changes.items())
        yield f"Of the summaries that changed enough, {listed(counts)}."
    if common := [f"{edit_in_words(e)} ({e.rows} times)" for e in report.recurring_edits[:3]]:
        yield f"The edits that recur most are {listed(common)}."


def edit_in_words(edit: RecurringEdit) -> str:
    if edit.kind == "typo":
        return f"a typo in “{edit.old}”"
    if edit.old and edit.new:
        return f"“{edit.old}” to “{edit.new}”"
    return f"adding “{edit.new}”" if edit.new else f"dropping “{edit.old}”"


def probe_findings(report: ProbeReport) -> list[str]:
    size = report.accuracy.n
    opening = f"The model is right on {_share(report.accuracy)} of {counted(size, 'original')}"
    if not report.strategies:
        return [f"{opening}. There are no probes, so nothing here tests it further."]
    findings = [f"{opening}, and on {_share(report.ars)} together with all their probes (ARS)."]
    if size < FEW_ROWS:
        return [*findings, "These are too few rows to say which probes it is weak on."]
    by_drop = sorted(report.strategies.items(), key=lambda pair: -pair[1].drop.mean)
    weak = [(n, s.drop) for n, s in by_drop if s.drop.n >= FEW_ROWS and side_of_zero(s.drop) > 0]
    findings += [
        f"It loses {format_estimate('drop', drop, brief=True)} points {_WEAKNESSES[name]}."
        for name, drop in weak
    ]
    if len(weak) < len(by_drop):
        findings.append(f"No {'other ' * bool(weak)}probe lowers its accuracy beyond chance.")
    return [*findings, *_habits(report)]


def _habits(report: ProbeReport) -> Iterator[str]:
    """What the wrong answers have in common, each with the shortest example."""
    units = group_units(report.rows)
    misses = [(u[0], row) for u in units if is_right(u[0]) for row in u[1:] if not is_right(row)]
    swayed = [row for _, row in misses if row["strategy"] in ("revnon", "adddiff")]
    reversals = [(first, row) for first, row in misses if row["strategy"] == "revtgt"]
    originals = [unit[0] for unit in units if not is_right(unit[0])]
    confusions = Counter((row["polarity"], row["prediction"]) for row in originals)
    truth, answer = max(confusions, key=confusions.__getitem__, default=("", ""))
    habits = (
        (
            "where only other aspects changed", "it takes their side and not the target's", swayed,
            [row for row in swayed if row["prediction"] in set(OPPOSITE) - {row["polarity"]}],
        ),
        (
            "on reversed targets", "it repeats its answer to the original", reversals,
            [row for first, row in reversals if row["prediction"] == first["prediction"]],
        ),
        (
            "on originals", f"it calls a {truth} target {answer}", originals,
            [r for r in originals if (r["polarity"], r["prediction"]) == (truth, answer)],
        ),
    )  # fmt: skip
    for where, habit, errors, rows in habits:
        if len(rows) >= _FEWEST_FOR_A_HABIT and rows[0]["prediction"] in POLARITIES:
            shown = min(rows, key=lambda row: len(row["sentence"] or ""))
            about = f" for “{shown['term']}”" if shown["term"] else ""
            example = f" It says {shown['prediction']}{about} in “{shown['sentence']}”"
            yield (
                f"In {len(rows):,} of its {counted(len(errors), 'error')} {where}, {habit}."
                + example * bool(shown["sentence"])
            )
