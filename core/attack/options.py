"""An attack's options, and what follows from them: its parts and its signature."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated

from core.attack.attacker import Attacker
from core.attack.constraints import Similarity
from core.attack.meter import Meter
from core.attack.neighbours import neighbours_name
from core.attack.recipes import RECIPES
from core.attack.results import count_words
from core.attack.settings import NO_JUDGE, AttackSettings, AttackSetup, AttackTask
from core.errors import InputError
from core.settings import check_settings, flag, one_of
from core.signature import Signature
from core.text.labels import may_be_sentiment
from core.text.language import ENGLISH, language_of, require_english

_KINDS_OF_ANY_LANGUAGE = {"typo", "case", "punctuation"}


@dataclass(frozen=True, kw_only=True)
class AttackOptions(AttackSettings):
    """The settings of an attack. Each field is a flag of `summlab attack`.

    Raises:
        InputError: A value is of the wrong type or out of range.
    """

    preset: Annotated[str, flag(f"One of {', '.join(RECIPES)}."), one_of(RECIPES)] = "everyday"
    kinds: Annotated[
        Sequence[str],
        flag(
            f"Only these kinds of edit. everyday has {', '.join(RECIPES['everyday'].kinds)}. "
            "rewording is slow, and runs only if it is named."
        ),
    ] = ()

    def __post_init__(self) -> None:
        phrases = [self.protect] if isinstance(self.protect, str) else self.protect
        object.__setattr__(self, "protect", tuple(filter(None, map(str.strip, phrases))))
        listed = [self.kinds] if isinstance(self.kinds, str) else self.kinds
        kinds = {part.strip() for kind in listed for part in str(kind).split(",")} - {""}
        object.__setattr__(self, "kinds", tuple(sorted(kinds)))
        check_settings(self, from_python=True)
        if unknown := kinds - set(offered := RECIPES[self.preset].kinds):
            raise InputError(
                f"The preset {self.preset} has no edit of the kind {min(unknown)!r}. Its kinds "
                f"are {', '.join(offered)}."
            )

    @property
    def similarity_floor(self) -> float:
        """The least similarity that is allowed: `min_similarity`, or else the preset's."""
        default = RECIPES[self.preset].min_similarity
        return default if self.min_similarity is None else self.min_similarity

    @property
    def judge(self) -> str:
        """The model that judges synonyms: `substitute_judge`, or else the preset's."""
        return self.substitute_judge or RECIPES[self.preset].judge

    def edits_allowed(self, words: int) -> int:
        """Return the most edits allowed in a text of so many words, which is at least one."""
        most = self.max_edits or RECIPES[self.preset].most_edits(words)
        return min(max(1, math.floor(self.max_changed * words + 1e-9)), max(1, most))

    def for_language_of(self, text: str) -> "AttackOptions":
        """Return the options without the kinds of edit that would put English in a foreign text.

        Raises:
            NotEnglish: No kind is left.
        """
        if language_of(text) == ENGLISH:
            return self
        if not (kinds := set(self.kinds or RECIPES[self.preset].kinds) & _KINDS_OF_ANY_LANGUAGE):
            require_english(text, "changing words", "Use --preset typos, or everyday.")
        return replace(self, kinds=tuple(kinds))

    def signature(self) -> Signature:
        """Return the settings on one line, without those that only other presets use."""
        optional = set().union(*(recipe.settings for recipe in RECIPES.values()))
        unused = optional - RECIPES[self.preset].settings
        fields = {**asdict(self), "min_similarity": self.similarity_floor}
        fields["kinds"] = "+".join(self.kinds) or None
        fields["writer"] = self.writer if "rewording" in self.kinds else None
        fields["version"] = RECIPES[self.preset].version
        fields["substitute_judge"] = None if self.judge == NO_JUDGE else self.judge
        if "neighbours" not in unused:
            fields["neighbours"] = neighbours_name(self.neighbours)
        return Signature(**{k: v for k, v in fields.items() if k not in unused and v != ()})


def attack_signature(victim: str, options: AttackOptions, labels: Sequence[str] = ()) -> Signature:
    transformations, constraints = RECIPES[options.preset].parts(options.kinds)
    guards = [guard for part in transformations for guard in part.guards]
    if may_be_sentiment(labels):
        guards += [guard for part in transformations for guard in part.sentiment_guards]
    guards += [*(constraint.name for constraint in constraints), Similarity.name]
    return Signature(victim, options.signature(), guards="+".join(dict.fromkeys(guards)))


def build_attacker(text: str, options: AttackOptions, device: str, task: AttackTask) -> Attacker:
    """Make the preset's parts for one text, and load their models."""
    from core.models.hardware import choose_device  # torch takes seconds to import

    meter, device = Meter(options.max_queries, options.time_limit), choose_device(device)
    setup = AttackSetup(text, options, meter, device, task, options.judge, options.similarity_floor)
    parts = RECIPES[options.preset].parts(options.kinds)
    return Attacker(setup, *parts, options.edits_allowed(count_words(text)))
