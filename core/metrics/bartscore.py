"""BARTScore (Yuan et al., 2021): the mean token log-probability of one text given another."""

from typing import Any

import torch

from core.models.cache import MODELS
from core.models.hardware import choose_device
from core.models.loading import load_seq2seq, revision, weight_bytes
from core.models.tokenizer import Tokenizer
from core.text.cleaning import one_line


class BartScore:
    """Always in fp32, through transformers, so that a score does not depend on the hardware."""

    def __init__(self, name: str, device: str = "auto") -> None:
        device = choose_device(device)

        def load() -> tuple[tuple[Any, Tokenizer], int]:
            model = load_seq2seq(name).to(device)
            return (model, Tokenizer(name, model.config)), weight_bytes(model)

        self.model, self.tokenizer = MODELS.get(("bartscore", name, revision(name), device), load)
        self.signature = f"bartscore|model:{name}@{revision(name)}|fp32|higher_is_better"

    def cuts(self, text: str) -> bool:
        return len(self.tokenizer.encode(one_line(text))) > self.tokenizer.room

    @torch.inference_mode()
    def __call__(self, text: str, given: str) -> float:
        output = self.model(input_ids=self._ids(given), labels=self._ids(text), use_cache=False)
        return -float(output.loss)

    def _ids(self, text: str) -> torch.Tensor:
        tokens = self.tokenizer.frame(self.tokenizer.encode(one_line(text)))
        return torch.tensor([tokens], device=self.model.device)
