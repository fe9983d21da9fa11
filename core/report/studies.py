"""A cross-dataset study as HTML: its finding, heatmaps, standings and the summaries in a cell."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from markupsafe import Markup

from core.cross_dataset.beside import OURS, without_ours
from core.cross_dataset.study import (
    RANKINGS,
    ScoredSummary,
    Study,
    cell_examples,
    off_scale_systems,
)
from core.metrics import bias
from core.metrics.intervals import FEW_ROWS
from core.metrics.measures import HIGHER, LOWER, NEITHER, describe, format_score
from core.report import published_study
from core.report.document import Report, read_asset
from core.report.findings import counted, listed, lost_rows
from core.report.markup import (
    NOTHING,
    draw_card,
    draw_explained,
    draw_folded,
    draw_line,
    draw_section,
    draw_table,
    draw_text,
    join,
    tag,
)
from core.report.plots import draw_bars, draw_heatmap, draw_heatmaps, with_interval
from core.report.study_view import FAILED, View, cell_table, formatter, standings_table
from core.runs.gaps import gap_outcome

_TIE_SHARE = 0.025  # A user's scores may have any scale, so a tie is within this share of the best.
_GUIDE = (
    "Each row is a model trained on one data set, and each column a test set. Outlined cells are "
    "at home. A * marks a gap whose 95% interval leaves out 0. Intervals are over test "
    "documents, not over training runs."
)
_RANKED_BY = {
    "in_dataset": "at home (in-dataset)",
    "stiffness": "over all cells (stiffness)",
    "stableness": "in how well it holds its score on other data (stableness)",
}


def study_findings(view: View) -> list[str]:
    """Return the sentences that say which system is ahead, and what limits that result."""
    about, findings = describe(view.measure), []
    if about.better == NEITHER:
        findings.append(f"{about.title} only describes summaries, so no system is ranked by it.")
    cells = (cell for row in view.matrix.cells for cell in row if cell and cell.n)
    if 0 < (most := max((cell.n or 0 for cell in cells), default=0)) < FEW_ROWS:
        few = f"No cell has more than {counted(most, 'row')}: too few rows to name a winner."
        return [few, *_failures(view)]
    leaders = {}
    rankings = RANKINGS if about.better == HIGHER else RANKINGS[:2]
    for by in rankings if len(view.study.datasets) > 1 else RANKINGS[:1]:  # one set has no "away"
        if len(ranks := view.ranks(by)) < 2:
            continue
        leaders[by] = first, *tied = [system for system, rank in ranks.items() if rank == 1]
        show = formatter(view, by)
        means = listed(show(mean.mean) for s in leaders[by] if (mean := view.mean(s, by)))
        means += " percent" if by == "stableness" else ""
        if tied:
            findings.append(
                f"{listed(leaders[by])} {_tie_wording(view, by, first, tied)}, at {means}."
            )
        else:
            second = list(ranks)[1]
            pair = (second, first) if about.better == LOWER else (first, second)
            gap = with_interval(view.gap(*pair, by), show)
            findings.append(
                f"{first} is ahead {_RANKED_BY[by]}, at {means}: {gap} better than {second}."
            )
    home, overall = (view.mean(view.system, by) for by in RANKINGS[:2])
    if home and overall and not leaders:
        findings.append(
            f"{view.system} scores {with_interval(home, view.format_raw)} at home, and "
            f"{with_interval(overall, view.format_raw)} over all cells."
        )
    if "stiffness" in leaders and set(leaders["in_dataset"]).isdisjoint(leaders["stiffness"]):
        findings.insert(
            0, f"In {about.title}, the best system at home is not the best away from it."
        )
    runs = without_ours(view.study).runs
    lost = [f"On {test}: {said}" for test, run in runs.items() if (said := lost_rows(run))]
    return [*lost[:1], *findings, *_weakest_transfer(view), *_failures(view), *_caveats(view)]


def _tie_wording(view: View, by: str, first: str, others: Sequence[str]) -> str:
    """Say whether systems that share the first rank are tied, or only too close to call."""
    best, gaps = view.mean(first, by), [view.gap(first, other, by) for other in others]
    margin = _TIE_SHARE * abs(best.mean) if best else 0
    if all(gap and (not gap.n or gap_outcome(gap.low, gap.high, margin) == "tied") for gap in gaps):
        return f"are tied {_RANKED_BY[by]}"
    return f"need more test documents to be told apart {_RANKED_BY[by]}"


def _weakest_transfer(view: View) -> Iterator[str]:
    """Yield a sentence on the cell in which the system on show loses most, if any."""
    matrix, datasets = view.study.matrix(view.system, view.measure), view.study.datasets
    if describe(view.measure).better != HIGHER or not view.study.has_ratios(view.measure):
        return
    failed = set(view.study.failed_to_learn(view.system))
    away = [
        (cell.mean, train, test)
        for train, row in zip(datasets, matrix.normalised().cells, strict=True)
        for test, cell in zip(datasets, row, strict=True)
        if cell and train != test and failed.isdisjoint((train, test))
    ]
    if away and min(away)[0] < 99.5:
        share, train, test = min(away)
        yield (
            f"{view.system} travels worst from {train} to {test}, where it has {share:.0f}% of "
            f"the score that training on {test} gives."
        )


def _failures(view: View) -> Iterator[str]:
    if failed := list(filter(view.study.failed_to_learn, view.systems)):
        yield (
            f"{listed(failed)} failed to learn from some data sets. Those rows are marked {FAILED} "
            "and are not findings. To rank such a system, leave those data sets out."
        )


def _caveats(view: View) -> Iterator[str]:
    if off_scale := off_scale_systems(view.study, view.measure):
        yield (
            f"The scores of {listed(off_scale)} lie between 0 and 1, far below the others. They "
            "may be on another scale, so they are not ranked."
        )
    means = [view.mean(system, "stiffness") for system in view.systems]
    if not any(means):
        yield "No system has every cell, so none is ranked. Choose fewer data sets."
    elif any(mean and not mean.n for mean in means):
        yield "Some scores came without their rows, so nothing shows whether their gaps are chance."


def study_report(view: View, every_system: bool = False) -> Report:
    """Return a view's report. With `every_system`, it has the other systems' heatmaps too."""
    study, about = view.study, describe(view.measure)
    difference = _heatmap(view, of_difference=True) if view.against else None
    others = [replace(view, system=s) for s in study.systems if s != view.system and every_system]
    header, lines = standings_table(view)
    plots = (
        draw_bars(
            describe(by).title,
            describe(by).meaning,
            {view.name(system): view.mean(system, by) for system in view.in_rank_order(by)},
            formatter(view, by),
        )
        for by in RANKINGS
    )
    described = _system_descriptions(study)
    chosen = (f"{s}: {described[s]}" for s in (view.system, view.against) if s in described)
    body = join(
        draw_section(
            "Cells",
            tag("p", draw_explained(about.title, about.explanation)),
            map(draw_line, chosen),
            draw_heatmaps(_heatmap(view), difference),
            draw_line(f"{_GUIDE} {_invitation(view)}"),
            draw_folded("The same, with intervals", draw_table(*cell_table(view))),
            draw_folded("The other systems", map(draw_heatmaps, map(_heatmap, others)))
            if others
            else None,
        ),
        draw_section(
            "Standings",
            tag("div.plots", plots),
            draw_line("In order of stiffness. Systems share a rank if their gap may be chance."),
            draw_table(header, lines, "standings"),
        ),
        _beside_the_paper(without_ours(study)),
        _descriptions(view),
        _profiles(view),
    )
    settings = [f"{k}: {v}" for k, v in study.settings.items() if not isinstance(v, dict)]
    title = f"{about.title} across {listed(study.datasets)}"
    return Report(title, body, study_findings(view), study.notes, [", ".join(settings)])


def _invitation(view: View) -> str:
    """Say what selecting a cell shows, which is no more than the study holds."""
    if any(_examples(view, *pair) for pair in product(view.study.datasets, repeat=2)):
        return "Select a cell for its interval, and its best and worst summaries."
    has_rows = any(cell and cell.n for row in view.matrix.cells for cell in row)
    return "Select a cell for its interval." if has_rows else ""


def _heatmap(view: View, of_difference: bool = False) -> Markup:
    """Draw a system's cells, or their differences from those of `view.against`."""
    matrix = (of_difference and view.difference) or view.matrix
    title = view.difference_title if of_difference else view.title
    detail, names = partial(_examples, view), view.row_names(of_difference)
    return draw_heatmap(
        title, matrix.datasets, matrix.cells, view.format, of_difference, detail, names
    )


def _examples(view: View, train: str, test: str) -> Markup:
    """Draw the best and the worst summaries of one cell, if the study has their texts."""
    highest, lowest = cell_examples(view.study, view.system, train, test, view.measure)
    if not highest:
        return NOTHING
    about = describe(view.measure)
    titles = {HIGHER: ("Best", "Worst"), LOWER: ("Worst", "Best"), NEITHER: ("Highest", "Lowest")}

    def draw(example: ScoredSummary) -> Markup:
        texts = example.texts
        return tag(
            "li",
            tag("b", f"{about.title} {view.format_raw(example.score)}"),
            draw_text(texts.get("prediction", "")),
            (
                draw_line(f"{role.title()}: {texts[role]}")
                for role in ("reference", "document")
                if role in texts
            ),
        )

    cards = (
        draw_card(f"{title} by {view.system}", tag("ul.examples", map(draw, examples)))
        for title, examples in zip(titles[about.better], (highest, lowest), strict=True)
        if examples
    )
    return tag("div.cards", cards)


def _beside_the_paper(study: Study) -> Markup:
    header, lines = published_study.verdicts_table(study)
    table = draw_line(published_study.GUIDE), draw_table(header, lines, "verdicts")
    return draw_folded("Beside the paper's Table 4", *table) if lines else NOTHING


def _system_descriptions(study: Study) -> dict[str, str]:
    """Return a sentence or two on each system whose kind is known."""
    kinds, described = json.loads(read_asset("study_terms.json"))["kinds"], {}
    systems = study.settings.get("systems", {})
    for system, settings in systems.items():
        kind, base = settings.get("kind"), settings.get("start_from")
        rivals = [
            name
            for name, other in systems.items()
            if (other.get("kind"), other.get("start_from")) == ("seq2seq", base)
            and other.get("variant") != "likelihood"
            and name.endswith(OURS) == system.endswith(OURS)
        ]
        if base and rivals and settings.get("variant") == "likelihood":
            kind = "control"
        if kind in kinds:
            described[system] = kinds[kind].format(
                model=settings.get("model") or base or "A model",
                variant=settings.get("variant"),
                rivals=" and ".join(rivals),
            )
    return described


def _descriptions(view: View) -> Markup:
    """Draw tables that explain the systems and data sets, where their kinds are known."""
    study, known = view.study, json.loads(read_asset("study_terms.json"))
    described = _system_descriptions(study)
    lines = [[system, described[system]] for system in view.systems if system in described]
    datasets = [
        [name, known["datasets"][name]] for name in study.datasets if name in known["datasets"]
    ]
    tables = {"System": lines, "Data set": datasets}
    drawn = [
        draw_table([title, "What it is"], rows, "wordy") for title, rows in tables.items() if rows
    ]
    return draw_section("Systems and data sets", drawn) if drawn else NOTHING


def _profiles(view: View) -> Markup:
    """Draw the bias measures of each data set's reference summaries."""
    profiles = {name: view.study.profile(name) for name in view.study.datasets}
    plots = [
        draw_bars(
            describe(measure).title,
            describe(measure).meaning,
            {name: profile.get(measure) for name, profile in profiles.items()},
            partial(format_score, measure),
        )
        for measure in bias.MEASURES
        if any(measure in profile for profile in profiles.values())
    ]
    title = "How each data set's own references are written"
    return draw_folded(title, tag("div.plots", plots)) if plots else NOTHING
