"""Turning a trained checker's signals into a support, on documents that it has not seen."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from core.console import progress_bar
from core.faithfulness.checker import prepare
from core.faithfulness.judges import weighted
from core.faithfulness.source import Source
from core.faithfulness.trained import CalibratedJudge
from core.text.claims import Claim, find_claims
from core.text.spans import Span
from training.checker.rows import Labelled

log = logging.getLogger(__name__)

Signals = Mapping[str, float]

_RIDGE = 1e-3
_SHIFTS = np.linspace(-4, 4, 161)
_SOFTNESS = 0.25  # log-odds; a summary this near the mark counts partly, which steadies the choice
_TRUE_THAT_PASS = 0.7  # at least, of the true summaries with several sentences
_SEVERAL = 4


class HeldOut(NamedTuple):
    """A labelled sentence or summary, with the signals of each sentence that is not a copy."""

    file: str
    supported: bool
    signals: list[Signals]


def calibrate(judge: CalibratedJudge, documents: Sequence[Labelled], folder: Path) -> None:
    """Fit the weights of the judge's signals, and store them in its folder."""
    weights = fit_weights(*read_held_out(judge, documents))
    replace(judge.calibration, weights=weights).save(folder)


def read_held_out(
    judge: CalibratedJudge, documents: Sequence[Labelled]
) -> tuple[list[HeldOut], list[HeldOut]]:
    """The documents' labelled sentences and their labelled summaries, as the check reads them."""
    sentences, summaries = [], []
    with progress_bar("Calibrating") as progress:
        for done, own in enumerate(documents, 1):
            summary_claims = [list(map(_key, find_claims(s.text))) for s in own.summaries]
            labelled = [(example.text, example.before) for example in own.examples]
            wanted = [*labelled, *(key for keys in summary_claims for key in keys)]
            found = _signals(judge, Source(own.document, judge.embed), wanted)
            sentences += [
                HeldOut(own.file, example.supported, [found[key]])
                for example, key in zip(own.examples, labelled, strict=True)
                if key in found
            ]
            summaries += [
                HeldOut(own.file, summary.supported, [found[key] for key in keys if key in found])
                for summary, keys in zip(own.summaries, summary_claims, strict=True)
            ]
            progress(done, len(documents))
    return sentences, summaries


def fit_weights(sentences: Sequence[HeldOut], summaries: Sequence[HeldOut]) -> dict[str, float]:
    """Sentences decide how the signals are weighed, and whole summaries where the mark lies."""
    if len({own.supported for own in sentences}) < 2:
        log.warning("The held-out claims are too few to calibrate on, or are copies.")
        return {"claim": 1.0}
    names = list(sentences[0].signals[0])
    signals = np.array([[own.signals[0][name] for name in names] for own in sentences])
    labels = np.array([own.supported for own in sentences])
    weights = dict(zip(names, fit_logistic(signals, labels, _shares(sentences)), strict=True))
    weights["constant"] += _best_shift(weights, summaries)
    return {name: round(weight, 4) for name, weight in weights.items()}


def fit_logistic(
    signals: np.ndarray, labels: np.ndarray, shares: np.ndarray | None = None, ridge: float = _RIDGE
) -> list[float]:
    """Return the weights of a ridge logistic regression. `shares` weigh the rows."""

    def loss(weights: np.ndarray) -> float:
        losses = -special.log_expit((2 * labels - 1) * (signals @ weights))
        return float(np.average(losses, weights=shares) + ridge * weights @ weights)

    return list(optimize.minimize(loss, np.zeros(signals.shape[1])).x.tolist())


def _best_shift(weights: Signals, summaries: Sequence[HeldOut]) -> float:
    """The best balanced accuracy on whole summaries, at which long true ones seldom fail."""
    weakest = np.array(
        [min((weighted(weights, s) for s in own.signals), default=np.inf) for own in summaries]
    )
    true = np.array([own.supported for own in summaries])
    passes = special.expit((weakest + _SHIFTS[:, None]) / _SOFTNESS)
    accuracy = np.where(true, passes, 1 - passes) @ _shares(summaries)
    long = true & np.array([len(own.signals) >= _SEVERAL for own in summaries])
    if long.any():
        allowed = passes[:, long].mean(1) >= _TRUE_THAT_PASS
        accuracy = np.where(allowed, accuracy, -1) if allowed.any() else accuracy
    return float(_SHIFTS[accuracy.argmax()])


def _shares(rows: Sequence[HeldOut]) -> np.ndarray:
    """Each file's true rows count as much as its false ones, and as any other file's."""
    counts = Counter((own.file, own.supported) for own in rows)
    return np.array([1 / counts[own.file, own.supported] / len(counts) for own in rows])


def _key(claim: Claim) -> tuple[str, str]:
    return claim.text, claim.before


def _signals(
    judge: CalibratedJudge, source: Source, claims: Sequence[tuple[str, str]]
) -> dict[tuple[str, str], Signals]:
    """By a claim's text and the sentence before it. Copies have none."""
    cases = (prepare(Claim(Span(0, len(c[0])), *c), source) for c in dict.fromkeys(claims))
    asked = [(_key(case.claim), case.question) for case in cases if case.question]
    found: dict[tuple[str, str], Signals] = {}
    for first in range(0, len(asked), judge.at_once):
        keys, questions = zip(*asked[first : first + judge.at_once], strict=True)
        found.update(zip(keys, (own.signals for own in judge.read(source, questions)), strict=True))
    return found
