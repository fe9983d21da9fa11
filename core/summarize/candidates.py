"""Diverse candidate summaries, which SimMCS learns to rank."""

from collections.abc import Sequence
from dataclasses import replace

from core.summarize.abstractive import fit_to_source
from core.summarize.engine.model import Seq2Seq
from core.summarize.summarizer import StopCheck
from core.text.cleaning import one_line


def diverse_candidates(
    model: Seq2Seq,
    documents: Sequence[str],
    count: int = 16,
    diversity_penalty: float = 1.0,
    source_limit: int | None = None,
    should_stop: StopCheck | None = None,
) -> list[list[str]]:
    """`count` candidates a document, one from each group of one beam. Some may be equal."""
    own = model.rules
    # BART would spend its diversity on repeating <s>, which leaves the text the same.
    silent = tuple(zip(model.tokenizer.opening[: model.forced_tokens]))
    rules = replace(
        own,
        beams=1,
        groups=count,
        diversity_penalty=diversity_penalty,
        max_length=min(own.max_length, model.tokenizer.window),
        banned_sequences=own.banned_sequences + silent,
    )
    sources = [model.source(model.encode(one_line(text)), source_limit) for text in documents]
    found = model.search(sources, [fit_to_source(rules, len(s)) for s in sources], should_stop)
    return [[model.tokenizer.decode(done.tokens) for done in groups] for groups in found]
