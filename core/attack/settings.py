"""The settings that an attack's parts read, and the `AttackSetup` that they are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from core.attack.meter import Meter
from core.models.writer import DEFAULT_WRITER
from core.settings import flag, one_of
from core.text.spans import Span

if TYPE_CHECKING:
    from core.models.hardware import Hardware

NO_JUDGE = "none"
WORDNET = "wordnet"

AttackTask = Literal["classify", "pair", "summarize"]


@dataclass(frozen=True, kw_only=True)
class AttackSettings:
    """The fields of `AttackOptions`, which checks the first two against the table of presets."""

    preset: str
    kinds: Sequence[str]
    top_k: Annotated[int, flag("Substitutes to try for each word.", ge=1)] = 48
    subwords: Annotated[bool, flag("paper: change words of several pieces.")] = True
    max_changed: Annotated[float, flag("The largest share of words to change.", gt=0, le=1)] = 0.4
    max_edits: Annotated[int | None, flag("Default: the preset's.", ge=1)] = None
    max_queries: Annotated[int | None, flag("Texts to score for each row.", ge=1)] = None
    time_limit: Annotated[float | None, flag("Seconds a row.", gt=0, allow_inf_nan=False)] = None
    side: Annotated[
        str, flag("The half of a pair to change."), one_of(("hypothesis", "premise"))
    ] = "hypothesis"
    protect: Annotated[Sequence[str], flag("A word or phrase to leave alone. Repeatable.")] = ()
    min_similarity: Annotated[float | None, flag("Default: the preset's.", ge=-1, le=1)] = None
    min_drop: Annotated[float, flag("The share of ROUGE-1 a summary must lose.", gt=0, le=1)] = 0.25
    masked_lm: Annotated[str, flag("Proposes substitutes.")] = "google-bert/bert-base-uncased"
    similarity_model: Annotated[str, flag("An embedder.")] = (
        "sentence-transformers/all-MiniLM-L6-v2"
    )
    entailment_model: Annotated[str, flag("Guards meaning.")] = "cross-encoder/nli-deberta-v3-base"
    fluency_model: Annotated[str, flag("Guards fluency.")] = "openai-community/gpt2"
    writer: Annotated[str, flag("Drafts rewordings: ours, or a chat model.")] = DEFAULT_WRITER
    substitute_judge: Annotated[
        str | None,
        flag(f"Judges synonyms: substitutes, yours or {NO_JUDGE}. Default: the preset's."),
    ] = None
    neighbours: Annotated[
        str, flag("textfooler and genetic: a file of word neighbours or vectors.")
    ] = WORDNET
    seed: Annotated[int, flag("Seeds --sample, intervals, typos and random edits.", ge=0)] = 0


@dataclass
class AttackSetup:
    """Holds one text under attack, with the values that `options` leaves to its preset."""

    text: str
    options: AttackSettings
    meter: Meter
    device: str
    task: AttackTask
    judge: str
    similarity_floor: float
    labels: Sequence[str] = ()  # known after the victim's first answer
    protected: Sequence[Span] = ()  # set by the goal

    @property
    def hardware(self) -> "Hardware":
        """Where the small models that propose and check edits run."""
        from core.models.hardware import exact_hardware  # torch takes seconds to import

        return exact_hardware(self.device)
