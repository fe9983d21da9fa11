"""Our aspect models beside the published ones, on the ARTS test sets."""

import json
from contextlib import suppress
from typing import Any

from markupsafe import Markup

from core.metrics.intervals import Estimate
from core.metrics.measures import describe, format_estimate
from core.models.names import SHIPPED
from core.report.document import read_asset
from core.report.markup import draw_line, draw_table, join

_DOMAINS = ("restaurant", "laptop")


def draw_leaderboard() -> Markup:
    published = _results("published")
    ours = {name: _results(name) for name in SHIPPED["aspect"]}

    ranked = [
        (measured["restaurant"]["ars"]["mean"], [[name, "Measured here", *_cells(measured)]])
        for name, measured in ours.items()
    ]
    for name, (_, ars) in published["restaurant"].items():
        rows = [[name, "Published", *(f"{x:.2f}" for d in _DOMAINS for x in published[d][name])]]
        with suppress(FileNotFoundError):
            rows.append([name, "Rebuilt here", *_cells(_results(published["kinds"][name]))])
        ranked.append((ars, rows))
    titles = [f"{d.title()} {measure}" for d in _DOMAINS for measure in ("accuracy", "ARS")]
    sizes = " and ".join(f"{ours['robust'][domain]['ars']['n']:,}" for domain in _DOMAINS)
    best = " and ".join(f"{published['best_after_adversarial_training'][d]:.2f}" for d in _DOMAINS)
    caption = (
        f"On {sizes} originals, with 95% intervals. The published figures are those of Xing et al. "
        f"(2020), whose best ARS after adversarial training is {best}. A rebuilt model is our "
        "own small version of theirs, trained once on the same sentences."
    )
    rows = [row for _, group in sorted(ranked, reverse=True) for row in group]
    table = draw_table(("Model", "Source", *titles), rows, "means")
    return join(draw_line(describe("ars").explanation), table, draw_line(caption))


def _cells(measured: Any) -> list[str]:
    return [
        format_estimate("", Estimate(**measured[d][m]), brief=True) if d in measured else "n/a"
        for d in _DOMAINS
        for m in ("accuracy", "ars")
    ]


def _results(name: str) -> Any:
    return json.loads(read_asset(f"results/arts_{name}.json"))
