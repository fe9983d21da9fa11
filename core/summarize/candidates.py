"""Diverse candidate summaries, and how models rank them, which is what SimMCS trains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from core.errors import InputError, StopCheck, stoppable
from core.metrics.rouge import rouge
from core.models.seq2seq.model import Seq2Seq
from core.summarize.abstractive import fit_to_source
from core.summarize.losses import sequence_score
from core.summarize.summarizer import Summarizer
from core.text.cleaning import one_line, require_text


def diverse_candidates(
    model: Seq2Seq,
    documents: Sequence[str],
    count: int = 16,
    diversity_penalty: float = 1.0,
    source_limit: int | None = None,
) -> list[list[str]]:
    """Return `count` summaries of each document by diverse beam search. Some may be equal."""
    defaults = model.rules
    # BART would spend its diversity on repeating <s>, which leaves the text the same.
    silent = tuple(zip(model.tokenizer.opening[: model.forced_tokens]))
    rules = replace(
        defaults,
        beams=1,
        groups=count,
        diversity_penalty=diversity_penalty,
        max_length=min(defaults.max_length, model.tokenizer.window),
        banned_sequences=defaults.banned_sequences + silent,
    )
    sources = [model.source(model.encode(one_line(text)), source_limit) for text in documents]
    found = model.search(sources, [fit_to_source(rules, len(s)) for s in sources])
    return [[model.tokenizer.decode(done.tokens) for done in groups] for groups in found]


@dataclass(frozen=True, kw_only=True)
class CandidateRanking:
    """Candidate summaries with each model's scores, in the same order. Higher is better."""

    texts: tuple[str, ...]  # the distinct candidates
    requested: int
    written_by: str
    scores: Mapping[str, tuple[float, ...]]
    rouge1: tuple[float, ...] | None
    correlations: Mapping[str, float | None]  # Spearman's, with ROUGE-1

    def to_pandas(self) -> pd.DataFrame:
        """Return a DataFrame with a row for each candidate, and a column for each model."""
        return pd.DataFrame({"text": self.texts, "rouge1": self.rouge1, **self.scores})


def rank_candidates(
    document: str,
    summarizers: Sequence[Summarizer],
    reference: str | None = None,
    *,
    count: int = 16,
    should_stop: StopCheck | None = None,
) -> CandidateRanking:
    """Write `count` diverse summaries with the first model, and score them with each.

    Returns:
        The distinct candidates, scored as each model's beam search would score them.

    Raises:
        InputError: The document is empty, or no summarizer is an encoder-decoder.
    """
    document = require_text(document, "document")
    writers = (summarizer.for_document(document) for summarizer in summarizers)
    models = {s.name: s.model for s in writers if s.model}
    if not models:
        raise InputError("Candidates need a model that writes, such as bart.")
    if not 1 <= count <= 100:
        raise InputError(f"count must be from 1 to 100, not {count}.")
    writer = next(iter(models))
    with stoppable(should_stop):
        (found,) = diverse_candidates(models[writer], [document], count)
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
        correlations={name: spearman(values, rouge1 or ()) for name, values in scores.items()},
    )


def search_scores(model: Seq2Seq, document: str, texts: Sequence[str]) -> tuple[float, ...]:
    """Return the length-normalised log-probability of each text as the document's summary."""
    source = model.source(model.encode(one_line(document)))
    return tuple(
        float(sequence_score(log_probs, model.rules.length_penalty, model.forced_tokens))
        for log_probs in model.log_probs(source, [model.target(text) for text in texts])
    )


def spearman(first: Sequence[float], second: Sequence[float]) -> float | None:
    if len(set(first)) < 2 or len(set(second)) < 2:
        return None
    return float(pd.Series(first).rank().corr(pd.Series(second).rank()))
