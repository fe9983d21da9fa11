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

    @property
    def is_conversation(self) -> bool:
        return any(signals.get("conversation") for signals in self.signals)


def calibrate(judge: CalibratedJudge, documents: Sequence[Labelled], folder: Path) -> None:
    """Fit the weights of the judge's signals, and store them in its folder."""
    weights = fit_weights(*read_held_out(judge, documents))
    replace(judge.calibration, weights=weights).save(folder)


def read_held_out(
    judge: CalibratedJudge, documents: Sequence[Labelled]
) -> tuple[list[HeldOut], list[HeldOut]]:
    """Return the judge's signals for the labelled sentences, and for the labelled summaries."""
    sentences, summaries = [], []
    with progress_bar("Calibrating") as progress:
        for done, labelled in enumerate(documents, 1):
            summary_claims = [list(map(_key, find_claims(s.text))) for s in labelled.summaries]
            sentence_keys = [(example.text, example.before) for example in labelled.examples]
            wanted = [*sentence_keys, *(key for keys in summary_claims for key in keys)]
            found = _signals(judge, Source(labelled.document, judge.embed), wanted)
            sentences += [
                HeldOut(labelled.file, example.supported, [found[key]])
                for example, key in zip(labelled.examples, sentence_keys, strict=True)
                if key in found
            ]
            summaries += [
                HeldOut(labelled.file, summary.supported, [found[k] for k in keys if k in found])
                for summary, keys in zip(labelled.summaries, summary_claims, strict=True)
            ]
            progress(done, len(documents))
    return sentences, summaries


def fit_weights(sentences: Sequence[HeldOut], summaries: Sequence[HeldOut]) -> dict[str, float]:
    """Return the signals' weights, fitted on sentences, with the pass mark set on summaries."""
    if len({row.supported for row in sentences}) < 2:
        log.warning("The held-out claims are too few to calibrate on, or are copies.")
        return {"claim": 1.0}
    names = [name for name in sentences[0].signals[0] if name != "conversation"]
    signals = np.array([[row.signals[0][name] for name in names] for row in sentences])
    labels = np.array([row.supported for row in sentences])
    weights = dict(zip(names, fit_logistic(signals, labels, _shares(sentences)), strict=True))
    prose = [row for row in summaries if not row.is_conversation]
    weights["constant"] += _best_shift(weights, prose or summaries)
    return with_conversation_mark(weights, summaries)


def with_conversation_mark(weights: Signals, summaries: Sequence[HeldOut]) -> dict[str, float]:
    """Return the weights with one more, which sets the pass mark for conversations.

    The network is surer of claims about conversations than it should be. Without both true and
    false summaries of some, the mark stays that of other texts.
    """
    weights = {name: weight for name, weight in weights.items() if name != "conversation"}
    conversations = [row for row in summaries if row.is_conversation]
    if len({row.supported for row in conversations}) == 2:
        weights["conversation"] = _best_shift(weights, conversations)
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
    """Return the shift in log-odds with the best balanced accuracy that spares long true rows."""
    weakest = np.array(
        [min((weighted(weights, s) for s in row.signals), default=np.inf) for row in summaries]
    )
    true = np.array([row.supported for row in summaries])
    passes = special.expit((weakest + _SHIFTS[:, None]) / _SOFTNESS)
    accuracy = np.where(true, passes, 1 - passes) @ _shares(summaries)
    long = true & np.array([len(row.signals) >= _SEVERAL for row in summaries])
    if long.any():
        allowed = passes[:, long].mean(1) >= _TRUE_THAT_PASS
        accuracy = np.where(allowed, accuracy, -1) if allowed.any() else accuracy
    return float(_SHIFTS[accuracy.argmax()])


def _shares(rows: Sequence[HeldOut]) -> np.ndarray:
    """Return row weights under which each label of each file counts equally."""
    counts = Counter((row.file, row.supported) for row in rows)
    return np.array([1 / counts[row.file, row.supported] / len(counts) for row in rows])


def _key(claim: Claim) -> tuple[str, str]:
    return claim.text, claim.before


def _signals(
    judge: CalibratedJudge, source: Source, claims: Sequence[tuple[str, str]]
) -> dict[tuple[str, str], Signals]:
    """Return signals by a claim's text and the sentence before it. Copies are left out."""
    cases = (prepare(Claim(Span(0, len(c[0])), *c), source) for c in dict.fromkeys(claims))
    asked = [(_key(case.claim), case.question) for case in cases if case.question]
    found: dict[tuple[str, str], Signals] = {}
    for first in range(0, len(asked), judge.at_once):
        keys, questions = zip(*asked[first : first + judge.at_once], strict=True)
        for key, assessment in zip(keys, judge.read(source, questions), strict=True):
            found[key] = assessment.signals
    return found
