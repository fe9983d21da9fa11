"""Fine-tuning an encoder-decoder on one data set, with that set's summary lengths."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from accelerate import Accelerator
from transformers import AutoTokenizer

from core.data.journal import write_journal
from core.text.cleaning import as_prose
from training.matrix.config import MatrixConfig, SystemConfig
from training.matrix.corpus import Corpus, Document
from training.processes import publish
from training.run_folder import RunFolder, copy_model
from training.summarizer import trainer
from training.summarizer.examples import split_examples

log = logging.getLogger(__name__)

_LENGTH_QUANTILES = (0.1, 0.95)
_CONTROL_TOKENS = 3


def fit_seq2seq(
    system: SystemConfig,
    start: Path | None,
    corpus: Corpus,
    config: MatrixConfig,
    folder: Path,
    accelerator: Accelerator,
) -> None:
    """Fine-tune a system into `folder`. The run is kept beside it, with its curves."""
    run, train = folder.with_name(folder.name + "-run"), corpus.train[: system.rows or None]
    files = {"data": train, "validation_data": corpus.validation}
    if accelerator.is_main_process:
        run.mkdir(parents=True, exist_ok=True)
        for name, documents in files.items():
            rows = (
                {"id": d.id, "document": d.opening, "reference": d.reference} for d in documents
            )
            write_journal(run / f"{name}.jsonl", rows)
    accelerator.wait_for_everyone()
    paths = {name: str(run / f"{name}.jsonl") for name in files}
    recipe = system.load_recipe(model=str(start or system.model), seed=config.seed, **paths)
    trainer.train(recipe, split_examples(recipe), run, run / "candidates", accelerator)

    def fill(draft: Path) -> None:
        finished = RunFolder(run)
        kept = finished.checkpoint() if system.keep == "last" else None
        log.info("The study keeps the %s model.", system.keep)
        copy_model(kept or finished.best, draft)
        _set_search(draft, corpus.train, recipe.summary_tokens, system.beams)

    publish(folder, fill, accelerator)


def _set_search(folder: Path, train: Sequence[Document], most_tokens: int, beams: int) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    lengths = [len(tokenizer.tokenize(as_prose(d.reference))) + _CONTROL_TOKENS for d in train]
    short, long = np.quantile(lengths, _LENGTH_QUANTILES).round().astype(int).tolist()
    longest = min(long, most_tokens)
    search = {"min_length": min(short, longest * 2 // 3), "max_length": longest}
    path = folder / "generation_config.json"
    settings = {**json.loads(path.read_text()), **search, **({"num_beams": beams} if beams else {})}
    path.write_text(json.dumps(settings, indent=2))
