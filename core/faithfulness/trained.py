"""The calibrated judges: one that `summlab-train checker` makes, and one for other languages."""

import json
import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from core.data.journal import write_atomically
from core.errors import ModelError
from core.faithfulness.judges import EntailmentJudge, Judge, Judgement, Question, sigmoid, weighted
from core.faithfulness.network import CheckerNetwork, LowRank, Pair, extra_tensors, weakest
from core.faithfulness.source import Source
from core.models.adapters import find_adapter
from core.models.batching import Batcher, batched
from core.models.hardware import Hardware, choose_hardware, exact_hardware
from core.models.loading import (
    cached_model,
    explained,
    load_weights,
    model_json,
    revision,
)
from core.models.names import CHECKER_FILE, SHIPPED_FOLDER
from core.models.weights import open_weights
from core.signature import Signature
from core.text.spans import Span

FORMAT = 2  # Format 1 has no weight for conversations, which is the same as a weight of 0.
MULTILINGUAL_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
MULTILINGUAL_FOLDER = SHIPPED_FOLDER / "multilingual"

_SURE = 1e-4  # Nearer to 0 or 1 than this, a probability says nothing more.


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What a checker needs beside its adapter.

    Attributes:
        embedder: The sentence encoder that finds evidence by meaning.
        weights: Of the signals that `CalibratedJudge.read` gives. Their sum is the log-odds.
    """

    embedder: str
    weights: Mapping[str, float] = field(default_factory=lambda: {"claim": 1.0})

    def save(self, folder: Path) -> None:
        text = json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n"
        write_atomically(folder / CHECKER_FILE, text.encode())

    @classmethod
    def load(cls, location: str) -> "Calibration":
        stored = model_json(location, CHECKER_FILE)
        if stored.pop("format", None) not in (1, FORMAT):
            raise ModelError(f"The checker {location} is in another format: upgrade SummLab.")
        with explained(location):
            return cls(**stored)


class Assessment(NamedTuple):
    """What the network makes of one claim."""

    signals: dict[str, float]
    doubtful: tuple[Span, ...]


class CalibratedJudge(Judge):
    """A judge whose support is a logistic model of the signals that it reads."""

    def __init__(self, location: str, hardware: Hardware) -> None:
        self.calibration, self.hardware = Calibration.load(location), hardware
        self.embed = self._embed

    @abstractmethod
    def read(self, source: Source, questions: Sequence[Question]) -> list[Assessment]:
        """Return each claim's signals, and its least supported words."""

    def _embed(self, texts: Sequence[str]) -> torch.Tensor:
        from core.models.encoders import load_embedder  # it imports transformers

        return load_embedder(self.calibration.embedder, self.hardware.exact).embed(texts)

    def verdicts(self, source: Source, questions: Sequence[Question]) -> list[Judgement]:
        return [
            Judgement(sigmoid(weighted(self.calibration.weights, signals)), doubtful)
            for signals, doubtful in self.read(source, questions)
        ]


class MultilingualJudge(CalibratedJudge):
    """An entailment model of many languages, with a calibration on English claims."""

    def __init__(self, device: str) -> None:
        super().__init__(str(MULTILINGUAL_FOLDER), exact_hardware(device))
        self.model = EntailmentJudge(MULTILINGUAL_MODEL, MULTILINGUAL_MODEL, self.hardware)
        self.signature = self.model.signature

    def read(self, source: Source, questions: Sequence[Question]) -> list[Assessment]:
        assessments = []
        for question in questions:
            entailed = min(max(self.model.probability(source, question), _SURE), 1 - _SURE)
            signals = {
                "constant": 1.0,
                "claim": math.log(entailed / (1 - entailed)),
                "missing_numbers": float(any(fact.is_number for fact in question.missing)),
            }
            assessments.append(Assessment(signals, ()))
        return assessments


class TrainedJudge(CalibratedJudge):
    """DeBERTa with our adapter. It reads each claim with its evidence."""

    def __init__(self, name: str, location: str, device: str, precision: str = "auto") -> None:
        hardware = choose_hardware(device, precision)
        super().__init__(location, hardware)
        self.network, self.low_rank = _load(location, hardware)
        model = Signature(model=name, revision=revision(location))
        self.signature = Signature(model, str(hardware))

    @batched
    @torch.inference_mode()
    def _logits(self, pairs: Sequence[Pair]) -> list[torch.Tensor]:
        work = partial(self.network.logits, low_rank=self.low_rank)
        batcher = Batcher(self.network.hardware.batch_tokens)
        return batcher.map(work, pairs, [len(pair.ids) for pair in pairs])

    def read(self, source: Source, questions: Sequence[Question]) -> list[Assessment]:
        pairs = [
            self.network.pair(source.prose(question.evidence.wide), question.claim, question.before)
            for question in questions
        ]
        found = self._logits(pairs)
        assessments = []
        for question, pair, logits in zip(questions, pairs, found, strict=True):
            if not logits.isfinite().all():
                raise ModelError("The checker's scores are not numbers: its weights are damaged.")
            by_word = pair.word_logits(logits)
            signals = {
                "constant": 1.0,
                "claim": float(logits[0]),
                "words": float(weakest(by_word)),
                "missing_facts": float(bool(question.missing)),
                "conversation": float(source.is_conversation),
            }
            doubtful = least_supported(pair.words, by_word.tolist())
            assessments.append(Assessment(signals, doubtful))
        return assessments


def least_supported(words: Sequence[Span], logits: Sequence[float]) -> tuple[Span, ...]:
    """Return the words whose log-odds are in the lowest quarter of the claim's range."""
    limit = min(logits) + (max(logits) - min(logits)) / 4
    return tuple(word for word, logit in zip(words, logits, strict=False) if logit <= limit)


@cached_model
def _load(location: str, hardware: Hardware) -> tuple[tuple[CheckerNetwork, LowRank], int]:
    adapter = find_adapter(location)
    if adapter is None or (updates := adapter.low_rank_updates()) is None:
        raise ModelError(f"{location} is not a trained checker: it is not a plain LoRA adapter.")

    def whole() -> Any:
        import transformers

        return load_weights(adapter.base, transformers.AutoModelForSequenceClassification)

    weights = open_weights(adapter.base, hardware, whole, extra_tensors)
    low_rank = {
        name: (down.to(hardware.device), up.to(hardware.device))
        for name, (down, up) in updates.items()
    }
    return (CheckerNetwork(weights), low_rank), weights.nbytes
