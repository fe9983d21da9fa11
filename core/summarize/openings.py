"""A search whose drafts begin with given words."""

from collections.abc import Sequence
from dataclasses import replace

from core.summarize.engine.model import Seq2Seq
from core.summarize.engine.rules import SearchRules
from core.summarize.engine.search import Hypothesis


def search_from(
    model: Seq2Seq, source: Sequence[int], openings: Sequence[list[int]], rules: SearchRules
) -> list[Hypothesis]:
    """Return the finished beams of each opening in turn. They share one reading of the source."""
    rules = replace(rules, groups=len(openings), openings=tuple(map(tuple, openings)))
    return model.search([source], [rules])[0]
