"""A run's checks and regressions, as findings and as HTML."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from core.metrics.intervals import Estimate
from core.metrics.measures import format_estimate
from core.report.browser import draw_opener
from core.report.findings import counted, listed, percent
from core.report.markup import (
    NOTHING,
    draw_explained,
    draw_line,
    draw_section,
    draw_table,
    join,
    tag,
)
from core.runs.run import Run
from core.runs.suite import Suite, is_suite

FILTERS = {
    "newly_failing": "Newly failing",
    "newly_passing": "Newly passing",
    "new_rows": "New since the baseline",
    "flaky": "Flaky",
    "fails": "Failing",
}
_MOST_NAMED = 8


def suite_findings(run: Run) -> Iterator[str]:
    """Say what changed from the baseline, which rows are flaky, and which checks fail."""
    if not is_suite(run):
        return
    # The systems of `score --against` have neither checks nor a baseline.
    reviewed = [
        system
        for system, rows in run.rows.items()
        if any("checks" in row or "baseline" in row for row in rows)
    ]
    suite = Suite(run, reviewed)
    flaky = _rows(suite, "flaky", "Some repeats fail and some pass on")
    if run.removed_rows is not None:
        failing, new_and_failing = suite.indices("fails"), suite.indices("new_rows", "fails")
        counts = {
            "newly passing": len(suite.indices("newly_passing")),
            "new": len(suite.indices("new_rows")),
            "new and failing": len(new_and_failing),
            "still failing": len({*failing} - {*suite.indices("newly_failing"), *new_and_failing}),
            "removed": run.removed_rows,
        }
        others = [f"{count:,} {kind}" for kind, count in counts.items() if count]
        worse = _rows(suite, "newly_failing", "Since the baseline, there are new failures on")
        rest = f"Other rows: {listed(others)}." if others else ""
        yield " ".join(filter(None, [worse or "No row of the baseline newly fails.", flaky, rest]))
    elif flaky:
        yield flaky
    if run.checks and reviewed:
        yield " ".join(_check_sentence(run, system) for system in reviewed)


def _rows(suite: Suite, row_tag: str, opening: str) -> str:
    """Return `opening` followed by the ids of the rows that have this tag, or "" if none has."""
    if not (ids := list(map(str, suite.ids(row_tag)))):
        return ""
    more = [f"{len(ids) - _MOST_NAMED:,} more"] if len(ids) > _MOST_NAMED else []
    return f"{opening} {counted(len(ids), 'row')}: {listed([*ids[:_MOST_NAMED], *more])}."


def _check_sentence(run: Run, system: str) -> str:
    suite, subject = Suite(run, [system]), system if len(run.rows) > 1 else "The system"
    failed = [
        f"“{name}” on {_failures(rate):,} of {counted(rate.n, 'row')}, or {percent(rate)}"
        for name in run.checks
        if (rate := suite.failure_rate(name)) and rate.mean
    ]
    said = f"{subject} fails {listed(failed)}." if failed else f"{subject} fails no check."
    unanswered = [f"“{name}”" for name in run.checks if not suite.failure_rate(name)]
    return f"{said} No row has an answer to {listed(unanswered)}." if unanswered else said


def _failures(rate: Estimate) -> int:
    return round(rate.mean * rate.n / 100)


def suite_filters(run: Run, tags: Sequence[list[str]]) -> dict[str, str]:
    """Append to each row's `tags` how it fared, and return a title for each tag in use."""
    if not is_suite(run):
        return {}
    suite, filters = Suite(run), {}
    wanted = {name: (suite.indices(name), title) for name, title in FILTERS.items()}
    for position, system in enumerate(run.rows):
        of_system = Suite(run, [system])
        subject = f"{system} fails" if len(run.rows) > 1 else "Fails"
        for number, name in enumerate(run.checks):
            failing = of_system.indices(f"check:{name}")
            wanted[f"check-{number}-{position}"] = failing, f"{subject} “{name}”"
    for key, (indices, title) in wanted.items():
        for index in indices:
            tags[index].append(key)
            filters[key] = f"{title} ({len(indices):,})"
    return filters


def draw_checks(run: Run) -> Markup:
    if not run.checks:
        return NOTHING
    suites = [Suite(run, [system]) for system in run.rows]

    def cell(number: int, name: str, position: int) -> Markup | str:
        if not (rate := suites[position].failure_rate(name)):
            return "n/a"
        text, failed = format_estimate("", rate, brief=True), _failures(rate)
        shown = draw_opener(text, filter=f"check-{number}-{position}") if failed else text
        return join(shown, " ", tag("small", f"{failed:,} of {rate.n:,}"))

    lines = (
        [
            draw_explained(name, "".join(f"{kind}: {value}" for kind, value in table.items())),
            *(cell(number, name, position) for position in range(len(suites))),
        ]
        for number, (name, table) in enumerate(run.checks.items())
    )
    guide = draw_line("The percentage of rows that fail each check. Select one to see those rows.")
    return draw_section("Checks", guide, draw_table(["Check", *run.rows], lines, "means"))
