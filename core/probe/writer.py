"""Probes that a chat model writes. Its replies must leave alone what a strategy may not touch."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate

from core.errors import InputError
from core.models.language_model import RequestFailed, load_language_model
from core.models.names import resolve
from core.models.prompts import Prompt
from core.probe.aspects import OPPOSITE, Aspect
from core.probe.rules.scope import with_own_opinions
from core.probe.rules.strategies import NEUTRAL_TARGET, Probe, ProbeOptions, ProbeSet, carried_over
from core.probe.rules.tokens import Tokens, Unsound
from core.text.edits import Edit
from core.text.spans import Span

_TASKS = {
    "revtgt": "Reverse the opinion on “{term}”, so that it is {opposite}. Leave every opinion on "
    "anything else as it is.",
    "revnon": "Reverse the opinions on {others}. Leave the opinion on “{term}” as it is.",
    "adddiff": "Keep all its words, and add at its end {count} short {opposite} opinions on "
    "aspects that suit its subject and that it does not mention.",
}
_FRAME = (
    "Rewrite a sentence from a review. {task} Keep the words “{term}”, change as little as you "
    "can, and reply with the new sentence alone.\n\nSentence: {sentence}"
)
_SPARE_TOKENS = 80  # in a reply, beyond the sentence's own


def written_probes(
    originals: Sequence[Probe], options: ProbeOptions, device: str
) -> Iterator[ProbeSet]:
    ref = resolve(options.writer or "")
    if not ref.is_language_model:
        raise InputError(f"{ref.name} cannot write probes: only a chat model or an endpoint can.")
    model = load_language_model(ref, device=device)
    model.announce(len(_TASKS) * len(originals))

    def write(original: Probe) -> ProbeSet:
        probes, skipped = [original], {}
        length = len(model.split(original.sentence)) + _SPARE_TOKENS
        for strategy in _TASKS:
            try:
                reply = model.answer(_prompt(original, strategy, options), length, may_be_cut=True)
                if reply.is_cut:
                    raise Unsound("The chat model gave no whole sentence.")
                probes.append(_read_reply(original, strategy, reply.text))
            except (Unsound, RequestFailed) as reason:
                skipped[strategy] = str(reason)
        return ProbeSet(tuple(probes), skipped, options.signature())

    return model.map(write, originals)


def edits_between(before: str, after: str) -> tuple[Edit, ...]:
    old, new = (re.findall(r"\w+|\W", text) for text in (before, after))
    starts = [0, *accumulate(map(len, old))]
    return tuple(
        Edit(starts[a], starts[b], "".join(old[a:b]), "".join(new[c:d]))
        for kind, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if kind != "equal"
    )


def _prompt(original: Probe, strategy: str, options: ProbeOptions) -> str:
    if strategy != "adddiff" and original.target.polarity not in OPPOSITE:
        raise Unsound(NEUTRAL_TARGET)
    others = [f"“{a.span.of(original.sentence)}”" for a in _independent(original)[1]]
    if strategy == "revnon" and not others:
        raise Unsound("No other aspect has an opinion of its own.")
    return Prompt(_FRAME.replace("{task}", _TASKS[strategy])).fill(
        sentence=original.sentence,
        term=original.term,
        opposite=OPPOSITE.get(original.target.polarity or "", "negative"),
        others=" and ".join(others),
        count=str(options.added_aspects or "one to three"),
    )


def _independent(original: Probe) -> tuple[Aspect, list[Aspect]]:
    """Return the target, and the other aspects that have opinions and share none with it."""
    aspects = [original.target, *original.others]
    target, *others = with_own_opinions(Tokens.of(original.sentence), aspects)
    return target, [
        other
        for other in others
        if other.polarity in OPPOSITE and other.opinions
        if not any(a.overlaps(b) for a in other.opinion_spans for b in target.opinion_spans)
    ]


def _read_reply(original: Probe, strategy: str, reply: str) -> Probe:
    """Turn the chat model's reply into a probe, or raise `Unsound` if it broke a rule."""
    sentence = re.sub(r"(?i)^(new )?sentence:\s*", "", reply.strip())
    if original.sentence.lstrip()[:1] not in '"“':
        sentence = re.sub(r'^["“](.*)["”]$', r"\1", sentence)
    if sentence.count("\n") > original.sentence.count("\n"):
        raise Unsound("The chat model gave more than one sentence.")
    edits, (target, others) = edits_between(original.sentence, sentence), _independent(original)
    if not any(re.search(r"\w", edit.old + edit.new) for edit in edits):
        raise Unsound("The chat model changed no word.")

    def touches(spans: Sequence[Span]) -> bool:
        return any(span.overlaps(Span(e.start, e.end)) for span in spans for e in edits)

    fixed = {
        "revtgt": [span for other in others for span in other.opinion_spans],
        "revnon": target.opinion_spans,
        "adddiff": [Span(0, len(re.sub(r"\W+$", "", original.sentence)))],
    }
    if touches([target.span, *fixed[strategy]]):
        raise Unsound("The chat model changed words that had to stay.")
    flipped = {"revtgt": [target], "revnon": others, "adddiff": []}[strategy]
    aspects = [
        replace(a, polarity=OPPOSITE[a.polarity or ""]) if a in flipped else a
        for a in (target, *others)
    ]
    new_target, *new_others = carried_over(aspects, edits)
    return Probe(strategy, sentence, new_target, edits, tuple(new_others))
