"""Reversing one aspect of a sentence by rule, with all that hangs on its opinion."""

from collections.abc import Sequence
from itertools import pairwise

from core.probe.aspects import OPPOSITE, Aspect
from core.probe.probes import Probe, Unsound, touches
from core.probe.rules.conjunctions import extent, fix_conjunctions
from core.probe.rules.negation import is_finite_verb
from core.probe.rules.opinions import reverse_opinions
from core.probe.rules.scope import closing_remark, require_free_standing, share_an_opinion
from core.probe.rules.tokens import Tokens
from core.text.edits import Edit
from core.text.spans import Span


def reversal_by_rule(probe: Probe, aspect: Aspect) -> list[Edit]:
    """Return the edits that reverse the aspect, or raise `Unsound`."""
    tokens = Tokens.of(probe.sentence)
    edits = reverse_opinions(tokens, aspect.opinion_spans, aspect.polarity or "")
    touched = [Span(edit.start, edit.end) for edit in edits]
    rest = [other for other in probe.aspects if not share_an_opinion(other, aspect)]
    remark = _remark(tokens, probe, [extent(aspect), *touched], rest)
    left = Tokens.of(probe.sentence[: remark.start]) if remark else tokens
    require_free_standing(left, aspect, rest, touched)
    if aspect != probe.target and _governs_both(tokens, aspect, probe.target):
        raise Unsound("The opinion's verb may have the target for its object too.")
    edits = sorted([*edits, remark] if remark else edits)
    if any(first.end > second.start for first, second in pairwise(edits)):
        raise Unsound("The opinions overlap.")
    polarities = [
        a.polarity if a in rest else OPPOSITE.get(a.polarity or "") for a in probe.aspects
    ]
    joints = fix_conjunctions(tokens, probe.aspects, polarities)
    return sorted({*edits, *(e for e in joints if not touches(edits, Span(e.start, e.end)))})


def _remark(
    tokens: Tokens, probe: Probe, changed: Sequence[Span], rest: Sequence[Aspect]
) -> Edit | None:
    """Return an edit that deletes a closing remark, unless another aspect needs it."""
    end = max(span.end for span in changed)
    if any(extent(other).end > end for other in rest if other.opinions):
        return None
    kept = [a for a in probe.aspects if a.opinions or a == probe.target]
    return closing_remark(tokens, max(end, *(extent(aspect).end for aspect in kept)))


def _governs_both(tokens: Tokens, other: Aspect, target: Aspect) -> bool:
    """Say whether the other's opinion is a verb before both, as in "I like tea and cake"."""
    start = min(other.start, target.start)
    leading = (tokens.indices(span) for span in other.opinion_spans if span.end <= start)
    return any(is_finite_verb(tokens, indices[0]) for indices in leading if indices)
