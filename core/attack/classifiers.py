"""Attacking a classifier: changing a few words until its label flips."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from core.attack.base_victim import Context, Victim
from core.attack.label_flip import LabelFlip
from core.attack.options import AttackOptions, attack_signature, build_attacker
from core.attack.recipes import RECIPES
from core.attack.results import ClassifierAttack, count_words
from core.attack.victims import load_victim, refuse_single_text
from core.errors import StopCheck, stoppable
from core.models.names import ModelName
from core.text.cleaning import require_text

_REMOTE_QUERIES = 200


def attack_classifier(
    text: str,
    victim: ModelName | Victim,
    options: AttackOptions | None = None,
    *,
    label: str | int | None = None,
    text_pair: str | None = None,
    protect: Sequence[tuple[int, int]] = (),
    device: str = "auto",
    on_progress: Callable[[ClassifierAttack], None] | None = None,
    should_stop: StopCheck | None = None,
) -> ClassifierAttack:
    """Change a few words of a text so that a classifier changes its answer.

    Args:
        victim: As in `load_victim`, or what that returns.
        label: The true label. Without it, the victim's first answer is attacked.
        text_pair: The second text of a pair.
        protect: Character spans of the attacked text that must not change.
        on_progress: Gets the best result so far, with the status that a stop would leave it.
        should_stop: Asked before each step. Once it returns true, `Stopped` is raised.

    Returns:
        The edits and the probabilities. `status` says whether the label flipped.

    Raises:
        InputError: A text is empty, or `label` is not the victim's.
        ModelError: The victim or one of the attack's models cannot be loaded or run.
    """
    options, context = options or AttackOptions(), Context()
    require_text(text)
    if text_pair is not None:
        require_text(text_pair, "second text")
        text, other = (text_pair, text) if options.side == "hypothesis" else (text, text_pair)
        context = Context(other, options.side)
    victim = load_victim(victim, device=device)
    if text_pair is None:
        refuse_single_text(victim)
    victim.ref.require_language(text)
    options = with_budget(options, victim).for_language_of(text)
    if victim.language_model:
        victim.language_model.announce(options.max_queries or 0)
    start = ClassifierAttack(
        text=text,
        context=context.other,
        side=context.side,
        words=count_words(text),
        label=None if label is None else str(label),
        signature=attack_signature(victim.signature, options, victim.labels),
    )
    attacker = build_attacker(text, options, device, "classify" if text_pair is None else "pair")
    goal, recipe = LabelFlip(attacker, start, protect, on_progress), RECIPES[options.preset]
    goal.victim, goal.context = victim, context

    def sign(labels: Sequence[str]) -> str:
        return attack_signature(goal.victim.signature, options, labels)

    with stoppable(should_stop):
        return goal.pursue(lambda: goal.search(recipe.search, sign), recipe.advice)


def with_budget(options: AttackOptions, victim: Victim) -> AttackOptions:
    """Return the options with a query budget if the victim is remote, since each query costs."""
    if victim.ref.is_remote and not options.max_queries:
        return replace(options, max_queries=_REMOTE_QUERIES)
    return options
