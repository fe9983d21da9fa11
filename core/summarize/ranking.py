"""How several models rank the same candidates, which is what contrastive training changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from core.errors import InputError
from core.metrics.rouge import rouge
from core.summarize.abstractive import AbstractiveSummarizer
from core.summarize.candidates import diverse_candidates
from core.summarize.engine.model import Seq2Seq
from core.summarize.losses import sequence_score
from core.summarize.summarizer import StopCheck, Summarizer
from core.text.cleaning import one_line, require_text


@dataclass(frozen=True, kw_only=True)
class CandidateRanking:
    """Scores follow `texts`, and higher is better. ROUGE and correlations need a reference."""

    texts: tuple[str, ...]  # the distinct candidates
    requested: int
    written_by: str
    scores: Mapping[str, tuple[float, ...]]
    rouge1: tuple[float, ...] | None
    correlations: Mapping[str, float | None]  # Spearman's, with ROUGE-1


def rank_candidates(
    document: str,
    summarizers: Sequence[Summarizer],
    reference: str | None = None,
    *,
    count: int = 16,
    should_stop: StopCheck | None = None,
) -> CandidateRanking:
    """The first summarizer writes the candidates, and each scores them as its beam search would."""
    document = require_text(document, "document")
    models = {s.name: s.model for s in summarizers if isinstance(s, AbstractiveSummarizer)}
    if not models:
        raise InputError("Candidates need a model that writes, such as bart.")
    if not 1 <= count <= 100:
        raise InputError(f"count must be from 1 to 100, not {count}.")
    writer = next(iter(models))
    (found,) = diverse_candidates(models[writer], [document], count, should_stop=should_stop)
    texts = tuple(dict.fromkeys(found))
    scores = {name: search_scores(model, document, texts) for name, model in models.items()}
    rouge1 = None
    if reference and one_line(reference):
        rouge1 = tuple(rouge(text, reference, ("rouge1",))["rouge1"] for text in texts)
    return CandidateRanking(
        texts=texts,
        requested=count,
        written_by=writer,
        scores=scores,
        rouge1=rouge1,
        correlations={name: spearman(own, rouge1 or ()) for name, own in scores.items()},
    )


def search_scores(model: Seq2Seq, document: str, texts: Sequence[str]) -> tuple[float, ...]:
    source = model.source(model.encode(one_line(document)))
    return tuple(
        float(sequence_score(log_probs, model.rules.length_penalty, model.forced_tokens))
        for log_probs in model.log_probs(source, [model.target(text) for text in texts])
    )


def spearman(first: Sequence[float], second: Sequence[float]) -> float | None:
    if len(set(first)) < 2 or len(set(second)) < 2:
        return None
    return float(pd.Series(first).rank().corr(pd.Series(second).rank()))
