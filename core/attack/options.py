"""An attack's settings."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated

from core.attack.neighbours import WORDNET, neighbours_name
from core.attack.recipes import RECIPES
from core.attack.transformations import NO_JUDGE
from core.errors import InputError
from core.settings import check_settings, flag, one_of
from core.signature import Signature


@dataclass(frozen=True, kw_only=True)
class AttackOptions:
    """The settings of an attack. Each field is a flag of `summlab attack`.

    Raises:
        InputError: A value is of the wrong type or out of range.
    """

    preset: Annotated[str, flag(f"One of {', '.join(RECIPES)}."), one_of(RECIPES)] = "guarded"
    kinds: Annotated[
        Sequence[str],
        flag(f"Only these kinds of edit. everyday has {', '.join(RECIPES['everyday'].kinds)}."),
    ] = ()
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
    substitute_judge: Annotated[
        str | None,
        flag(f"Judges synonyms: substitutes, yours or {NO_JUDGE}. Default: the preset's."),
    ] = None
    neighbours: Annotated[
        str, flag("textfooler and genetic: a file of word neighbours or vectors.")
    ] = WORDNET
    seed: Annotated[int, flag("Seeds --sample, intervals, typos and random edits.", ge=0)] = 0

    def __post_init__(self) -> None:
        phrases = [self.protect] if isinstance(self.protect, str) else self.protect
        object.__setattr__(self, "protect", tuple(filter(None, map(str.strip, phrases))))
        given = [self.kinds] if isinstance(self.kinds, str) else self.kinds
        kinds = {part.strip() for kind in given for part in str(kind).split(",")} - {""}
        object.__setattr__(self, "kinds", tuple(sorted(kinds)))
        check_settings(self, from_python=True)
        if unknown := kinds - set(known := RECIPES[self.preset].kinds):
            raise InputError(
                f"The preset {self.preset} has no edit of the kind {min(unknown)!r}. Its kinds "
                f"are {', '.join(known)}."
            )

    @property
    def guarded(self) -> bool:
        """Whether the preset is `guarded`."""
        return self.preset == "guarded"

    @property
    def similarity_floor(self) -> float:
        """`min_similarity`, or else the preset's."""
        return (
            RECIPES[self.preset].min_similarity
            if self.min_similarity is None
            else self.min_similarity
        )

    @property
    def judge(self) -> str:
        """`substitute_judge`, or else the preset's."""
        return self.substitute_judge or RECIPES[self.preset].judge

    def edits_allowed(self, words: int) -> int:
        """The most edits to a text of so many words. One is always allowed."""
        most = self.max_edits or RECIPES[self.preset].most_edits(words)
        return min(max(1, math.floor(self.max_changed * words + 1e-9)), max(1, most))

    def signature(self) -> Signature:
        """The settings on one line, without those that only other presets use."""
        unused = (
            set().union(*(other.settings for other in RECIPES.values()))
            - RECIPES[self.preset].settings
        )
        chosen = {**asdict(self), "min_similarity": self.similarity_floor}
        chosen["kinds"] = "+".join(self.kinds) or None
        # Left out if there is none, so that runs from before there were judges resume.
        chosen["substitute_judge"] = None if self.judge == NO_JUDGE else self.judge
        if "neighbours" not in unused:
            chosen["neighbours"] = neighbours_name(self.neighbours)
        return Signature(**{k: v for k, v in chosen.items() if k not in unused and v != ()})
