"""SummLab's library. The names below are its public API; every submodule is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from core.errors import InputError, ModelError, Stopped, SummLabError
    from core.metrics.catalog import ScoreOptions
    from core.metrics.files import score_file
    from core.metrics.intervals import Estimate
    from core.metrics.scoring import Scores, compare, score
    from core.summarize.catalog import load_summarizer
    from core.summarize.files import summarize_file
    from core.summarize.ranking import CandidateRanking, rank_candidates
    from core.summarize.summarizer import Summarizer, Summary, SummaryOptions

__version__ = "0.1.0"

__all__ = [
    "CandidateRanking",
    "Estimate",
    "InputError",
    "ModelError",
    "ScoreOptions",
    "Scores",
    "Stopped",
    "SummLabError",
    "Summarizer",
    "Summary",
    "SummaryOptions",
    "compare",
    "load_summarizer",
    "rank_candidates",
    "score",
    "score_file",
    "summarize_file",
]

# Loaded on first use, since some take seconds to import.
_MODULES = {
    "errors": ("InputError", "ModelError", "Stopped", "SummLabError"),
    "metrics.catalog": ("ScoreOptions",),
    "metrics.files": ("score_file",),
    "metrics.intervals": ("Estimate",),
    "metrics.scoring": ("Scores", "compare", "score"),
    "summarize.catalog": ("load_summarizer",),
    "summarize.files": ("summarize_file",),
    "summarize.ranking": ("CandidateRanking", "rank_candidates"),
    "summarize.summarizer": ("Summarizer", "Summary", "SummaryOptions"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"core.{module}"), name)
    raise AttributeError(f"module 'core' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
