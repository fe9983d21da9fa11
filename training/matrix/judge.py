"""The measures of one summary in a study, and whether a network has learned."""

from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

from core.faithfulness.checker import RULES, FaithfulnessChecker
from core.metrics.registry import DETAIL_FIELDS, Metric, ScoreOptions, load_metric, needed_role
from core.metrics.rouge import rouge
from core.text.spans import word_spans
from training.matrix.config import MatrixConfig
from training.matrix.corpus import Document, digest


class CellScorer:
    """Bias and faithfulness are taken against the whole document, not the part that was read."""

    def __init__(self, config: MatrixConfig, device: str) -> None:
        self.options = ScoreOptions(faithfulness_model=config.faithfulness_model, device=device)
        names = (name.strip().lower() for name in config.metrics.split(","))
        self.roles = {
            n: needed_role(n, self.options) for n in names if n not in ("", "faithfulness")
        }
        self.checked_rows = config.faithfulness_rows
        self.checked_documents = self.checked_rows * len(config.datasets)
        checking = (self.checked_rows, config.faithfulness_model, RULES)
        self.key = digest(list(self.roles), checking if self.checked_rows else None)

    @property
    def signatures(self) -> list[str]:
        checking = [self._checker.signature] if self.checked_rows else []
        return [*(metric.signature for metric in self._metrics.values()), *checking]

    def measure(
        self, number: int, summary: str, document: Document, is_reference: bool
    ) -> dict[str, float | None]:
        texts = {"prediction": summary, "reference": document.reference, "document": document.whole}
        scores: dict[str, float | None] = {}
        for name, metric in self._metrics.items():
            if name == "bias":  # the document keeps its meter for the next system
                scores |= document.bias.measure(summary)
            elif not (is_reference and self.roles[name] == "reference"):
                scores |= {k: v for k, v in metric.measure(texts).items() if k not in DETAIL_FIELDS}
        if number < self.checked_rows:
            found = self._checker.check(summary, document.whole)
            scores |= {"faithfulness": found.score, "supported": found.supported}
        return {**scores, "words": len(word_spans(summary))}

    @cached_property
    def _metrics(self) -> dict[str, Metric]:
        return {name: load_metric(name, self.options) for name in self.roles}

    @cached_property
    def _checker(self) -> FaithfulnessChecker:
        # Every system is checked on the same documents, and often writes the same sentences.
        model, device = self.options.faithfulness_model, self.options.device
        return FaithfulnessChecker(model, device, kept_sources=self.checked_documents)


def failed_to_learn(summaries: Sequence[str], documents: Sequence[Document]) -> bool:
    """Return whether summaries are less than half as particular to their documents as Lead's.

    A network that learned only how summaries sound still gets some ROUGE, but it gets about as
    much against another document's reference.
    """
    references = [document.reference for document in documents]

    def gain(texts: Sequence[str]) -> float:
        matched, mismatched = (
            fmean(rouge(*pair, ("rouge1",))["rouge1"] for pair in zip(texts, order, strict=True))
            for order in (references, [*references[1:], references[0]])
        )
        return matched - mismatched

    openings = [" ".join(d.opening.split()[: len(d.reference.split())]) for d in documents]
    return gain(summaries) < gain(openings) / 2
