"""The faithfulness check as one call."""

from collections.abc import Callable

from core.metrics.faithfulness.checker import FaithfulnessChecker
from core.metrics.faithfulness.results import Faithfulness
from core.metrics.registry import ScoreOptions
from core.text.cleaning import require_text


def check_faithfulness(
    summary: str,
    document: str,
    options: ScoreOptions | None = None,
    *,
    should_stop: Callable[[], bool] | None = None,
) -> Faithfulness:
    """Each sentence's support in a document of any length, and the evidence for it."""
    options = options or ScoreOptions()
    summary, document = require_text(summary, "summary"), require_text(document, "document")
    checker = FaithfulnessChecker(options.faithfulness_model, options.device)
    return checker.check(summary, document, should_stop)
