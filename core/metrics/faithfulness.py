"""The faithfulness check and the search for omissions, each as one call."""

from core.errors import InputError, StopCheck, stoppable
from core.faithfulness.results import Faithfulness
from core.metrics.omissions import Omissions, measure_omissions
from core.metrics.registry import ScoreOptions, load_checker
from core.text.cleaning import require_text


def check_faithfulness(
    summary: str,
    document: str,
    options: ScoreOptions | None = None,
    *,
    should_stop: StopCheck | None = None,
) -> Faithfulness:
    """Check each sentence of a summary against its document.

    Args:
        summary: Prose or a list. Titles and lines such as "Here is a summary:" are passed over.
        document: Of any length.
        options: Its `faithfulness_model` is the judge.
        should_stop: Asked often. Once it returns true, `Stopped` is raised.

    Returns:
        Each sentence's support, evidence and doubtful words.

    Raises:
        InputError: A text is empty, or the document has no words.
        ModelError: The model cannot be loaded, or cannot judge.
    """
    summary, document = require_text(summary, "summary"), require_text(document, "document")
    return load_checker(options or ScoreOptions()).check(summary, document, should_stop)


def find_omissions(
    summary: str,
    document: str | None = None,
    reference: str | None = None,
    options: ScoreOptions | None = None,
    *,
    should_stop: StopCheck | None = None,
) -> Omissions:
    """Find what a summary leaves out of its document, of its reference, or of both.

    `options` and `should_stop` are as in `check_faithfulness`.

    Returns:
        The parts of each text that were left out, and their shares.

    Raises:
        InputError: A text is empty, or there is neither a document nor a reference.
        ModelError: The model cannot be loaded, or cannot judge.
    """
    if document is None and reference is None:
        raise InputError("Give a document or a reference to find omissions from.")
    summary = require_text(summary, "summary")
    document = None if document is None else require_text(document, "document")
    reference = None if reference is None else require_text(reference, "reference")
    with stoppable(should_stop):
        checker = load_checker(options or ScoreOptions())
        return measure_omissions(checker, summary, document, reference)
