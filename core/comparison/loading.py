"""Opening a finished comparison, and adding votes, corrections or a baseline to it."""

from dataclasses import replace
from pathlib import Path

from core.comparison.baselines import Baseline, baseline_run
from core.comparison.folder import ComparisonFolder, VoteFiles, is_comparison, load_run, read_votes
from core.comparison.result import Comparison
from core.errors import InputError
from core.runs.corrections import Corrections, CorrectionSource
from core.runs.review import reviewed_run
from core.runs.run import OnStart
from core.runs.store import locked


def load_comparison(
    folder: str | Path,
    *,
    votes: VoteFiles = (),
    corrections: CorrectionSource | None = None,
    baseline: Baseline | None = None,
    on_start: OnStart | None = None,
) -> Comparison:
    """Open what `compare_systems` saved. No model is loaded.

    Args:
        votes: Files that a report's blind vote exported. They are added to the folder, and its
            report is written again.
        corrections: As in `compare_systems`. They take the place of those that the folder has.
        baseline: As in `compare_systems`. It changes the result, but not the folder.

    Raises:
        InputError: The folder holds no finished comparison, or a file holds no votes.
    """
    path = Path(folder).expanduser()
    if not is_comparison(path):
        raise InputError(f"{path} holds no finished comparison.")
    run, files = load_run(path)
    if on_start:
        on_start(run.basis)
    loaded = None if corrections is None else Corrections(corrections)
    run = reviewed_run(replace(run, votes=read_votes(votes, path)), loaded)
    # A baseline can be refused, so it is paired before anything is saved.
    paired = run if baseline is None else reviewed_run(run, loaded, baseline_run(baseline))
    if votes or loaded is not None:
        with locked(path):
            ComparisonFolder(path, files).save(Comparison(run))
    return Comparison(paired)
