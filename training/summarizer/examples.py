"""The documents and references of a run, and the negatives drawn from them."""

import hashlib
import logging
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from core.data.reader import is_on_hub
from core.data.records import Record, read_records
from core.errors import InputError
from core.text.cleaning import is_link_line, marks_as_lines, one_line
from core.text.spans import sentences, words
from training.schedule import hold_out
from training.summarizer.recipe import PairColumns, Recipe

log = logging.getLogger(__name__)

_DRAWS_A_NEGATIVE = 10
_FLAG = re.compile(r"^(?:NEW|EXCLUSIVE|BREAKING)\b ?: *")


@dataclass(frozen=True)
class Example:
    id: str | int
    document: str
    reference: str

    @cached_property
    def key(self) -> str:
        """Names the content, so that caches outlive a change of file, order or ids."""
        return hashlib.sha256(f"{self.document}\0{self.reference}".encode()).hexdigest()[:24]


def read_pairs(
    source: str, settings: PairColumns, limit: int = 0, sample: int = 0, seed: int = 0
) -> list[Record]:
    """Read documents with their references. A blank setting, or an amount of 0, is ignored."""
    return read_records(
        source,
        required=("document", "reference"),
        optional=(),
        columns={
            "document": settings.document_column or None,
            "reference": settings.reference_column or None,
        },
        limit=limit or None,
        sample=sample or None,
        seed=seed,
        encoding=settings.encoding or None,
    )


def read_examples(source: str, recipe: Recipe, limit: int = 0, sample: int = 0) -> list[Example]:
    if not source:
        raise InputError("Name a file of documents and summaries: this recipe has no data.")
    records = read_pairs(source, recipe, limit, sample, recipe.seed)
    for record in records:
        if record.problem:
            log.warning("%s is left out: %s", record.row_label, record.problem)
    cleaned = without_boilerplate if recipe.clean_references else str
    return [
        Example(record.id, one_line(record.document), cleaned(record.reference))
        for record in records
        if record.document and record.reference and not record.problem
    ]


def without_boilerplate(reference: str) -> str:
    """Return a reference less the links and flags of news highlights, unless nothing is left."""
    lines = marks_as_lines(reference).splitlines()
    kept = (part for line in lines for part in sentences(line) if not is_link_line(part))
    return "\n".join(_FLAG.sub("", part) for part in kept) or reference


ExampleSplit = tuple[list[Example], list[Example]]  # for training, and for validation


def split_examples(recipe: Recipe) -> ExampleSplit:
    """Return training and validation examples. With no validation data, a tenth is held out."""
    examples = read_examples(recipe.data, recipe, recipe.limit, recipe.sample)
    validation: list[Example] | int = min(recipe.validation_rows, round(len(examples) * 0.1))
    if recipe.validation_data:
        is_drawn = recipe.sample or is_on_hub(recipe.validation_data)
        amount = {"sample" if is_drawn else "limit": recipe.validation_rows}
        validation = read_examples(recipe.validation_data, recipe, **amount)
    return hold_out(examples, validation, lambda example: example.document, recipe.seed)


def pick_negatives(example: Example, others: Sequence[Example], count: int, seed: int) -> list[str]:
    """Draw other references, and return those that share the fewest words with this one."""
    drawn = random.Random(seed).sample(others, min(len(others), count * _DRAWS_A_NEGATIVE))
    references = dict.fromkeys(
        other.reference
        for other in drawn
        if other.document != example.document and other.reference != example.reference
    )
    ours = set(words(example.reference))

    def overlap(reference: str) -> float:
        theirs = set(words(reference))
        return len(ours & theirs) / max(1, len(ours | theirs))

    return sorted(references, key=overlap)[:count]
