"""A search whose drafts begin with given words."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from core.errors import explained_memory
from core.summarize.engine.decoders import BeamStep, CachedDecoder, Decoder
from core.summarize.engine.model import Seq2Seq
from core.summarize.engine.rules import SearchRules
from core.summarize.engine.search import Hypothesis, search


class _ForcedDecoder:
    """Makes each group of one document's beams write its opening before it chooses any token."""

    def __init__(self, decoder: Decoder, openings: Sequence[list[int]]) -> None:
        self.decoder, self.position = decoder, 0
        self.openings = openings  # one for each live beam

    def step(self, steps: Sequence[BeamStep]) -> Tensor:
        logits = self.decoder.step(steps).clone()
        if self.position:
            self.openings = [self.openings[parent] for parent in steps[0].parents]
        for row, opening in enumerate(self.openings):
            if self.position < len(opening):
                logits[row] = -torch.inf
                logits[row, opening[self.position]] = 0
        self.position += 1
        return logits


@explained_memory()
@torch.inference_mode()
def search_from(
    model: Seq2Seq, source: Sequence[int], openings: Sequence[list[int]], rules: SearchRules
) -> list[Hypothesis]:
    """Return the finished beams of each opening in turn. They share one reading of the source."""
    decoder = _ForcedDecoder(CachedDecoder(model.network, [source]), openings)
    return search(decoder, [replace(rules, groups=len(openings))])[0]
