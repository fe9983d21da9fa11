"""The candidates of one document, and how training changed their order."""

import json
from collections.abc import Iterator, Sequence

from markupsafe import Markup

import core
from core.metrics.intervals import Estimate, format_interval
from core.models.names import model_title
from core.report.document import Report, read_asset
from core.report.findings import listed
from core.report.markup import draw_line, draw_table, draw_text, join, tag

_CORRELATION = (
    "The correlation says how well a model's order agrees with ROUGE-1's: 1 is the same order, 0 "
    "is chance and -1 is the reverse. It swings widely from one document to the next."
)


def ranking_report(ranking: "core.CandidateRanking") -> Report:
    ranks = {name: _ranks(scores) for name, scores in ranking.scores.items()}
    writer = ranking.written_by
    columns: dict[str, Sequence[Markup]] = {"Candidate": list(map(draw_text, ranking.texts))}
    if ranking.rouge1:
        pairs = zip(_ranks(ranking.rouge1), ranking.rouge1, strict=True)
        columns["Rank by ROUGE-1"] = [_cell(rank, f"{score:.1f}") for rank, score in pairs]
    for name, order in ranks.items():
        moves = map(_move, ranks[writer], order) if name != writer else [""] * len(order)
        columns[f"Rank by {model_title(name)}"] = list(map(_cell, order, moves))
    quality = ranking.rouge1 or ranking.scores[writer]
    rows = sorted(
        zip(quality, zip(*columns.values(), strict=True), strict=True), key=lambda r: -r[0]
    )
    caption = (
        f"{len(ranking.texts)} distinct of {ranking.requested}, written by {model_title(writer)} "
        "from as much of the document as fits its window. A model ranks them by their probability, "
        "as its beam search would. Arrows show the places moved from the writer's order."
    )
    table = draw_table(list(columns), (cells for _, cells in rows), "ranking")
    body = join(table, draw_line(caption))
    return Report("How models rank candidates", body, list(_findings(ranking, ranks)))


def _ranks(values: Sequence[float]) -> list[int]:
    return [1 + sum(other > value for other in values) for value in values]


def _move(before: int, after: int) -> str:
    return "" if before == after else f"{'↑' if after < before else '↓'} {abs(after - before)}"


def _cell(rank: int, remark: str) -> Markup:
    return join(tag("span.best" if rank == 1 else "span", f"#{rank}"), " ", tag("small", remark))


def _findings(ranking: "core.CandidateRanking", ranks: dict[str, list[int]]) -> Iterator[str]:
    if rouge1 := ranking.rouge1:
        picks = (
            f"{model_title(name)}'s first choice scores {rouge1[order.index(1)]:.1f}"
            for name, order in ranks.items()
        )
        yield f"In ROUGE-1, {listed(picks)}. The best candidate scores {max(rouge1):.1f}."
    else:
        yield "Give a reference to see which model ranks them better."
    if found := {name: v for name, v in ranking.correlations.items() if v is not None}:
        each = listed(f"{value:+.2f} for {model_title(name)}" for name, value in found.items())
        yield f"On this one document, the rank correlation is {each}. {_CORRELATION}"
    measured = json.loads(read_asset("results/rank_correlation.json"))
    bart, simmcs = (Estimate(**measured[name]["spearman"]) for name in ("bart", "simmcs"))
    gain = Estimate(**measured["simmcs"]["minus_first"])
    yield (
        f"Over {gain.n} news articles it averages {format_interval(bart, '.2f')} for BART and "
        f"{format_interval(simmcs, '.2f')} for SimMCS's first stage. That training gains "
        f"{format_interval(gain, '.2f')}{'' if gain.low > 0 else ', which may be chance'}."
    )
